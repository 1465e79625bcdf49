package sandbox

import "testing"

func TestStrictScripts(t *testing.T) {
	f := newFixture(t, false, nil)
	f.thread.Strict = true
	for script, want := range map[string]int{
		"true\ntrue":                                     0,
		"(exit 3)\ntrue":                                 3,
		"false; true":                                    1,
		"(exit 3) | cat":                                 3,
		"(exit 3) && true\ntrue":                         3,
		"false || (exit 3) && true # why\ntrue":          3,
		"! true\ntrue":                                   1,
		"false && cat <<END\ntext\nEND\ntrue":            1,
		"for i in 1 2; do test $i = 2; done":             1,
		"false || true\ntrue":                            0,
		"if false; then false; fi":                       0,
		"true && true &\nwait":                           0,
		"set +e\nfalse && true\ntest $? = 1":             0,
		"seq 200000 | grep -q 1":                         0,
		"yes | head -1 >/dev/null":                       0,
		"seq 3 | grep 2 | grep -q 3":                     1,
		"(seq 200000; exit 3) | head -1":                 3,
		"test $(seq 200000 | head -1) = 1":               0,
		"! (echo bad; false) | grep bad":                 1,
		"! (echo good; false) | grep bad; true":          0,
		"if seq 200000 | grep -q 1; then exit 4; fi":     4,
		"(echo bad; false) | grep bad && exit 4 || true": 4,
		"PYTHONPATH=a sh -c 'test $PYTHONPATH = a'":      0,
		"if then": 2,

		"for i in 3 0; do (exit $i) && echo ok; done":               3,
		"for i in 1 2; do\n test $i = 2 && test $i\ndone":           1,
		"while read i; do ! test $i = 1; done < <(seq 2)":           1,
		"(test -e none && echo ok; true)":                           1,
		"for i in 1; do false && bad=1; done; true":                 0,
		"for i in 1; do false && { echo; exit 1; }; done; true":     0,
		"for i in 1; do [ -n \"$V\" ] && echo $i; done; true":       0,
		"f() { command -v none && none; true; }; f":                 0,
		"for i in 1; do (exit 3) && { true; } done":                 3,
		"(\n(exit 3) && true\ntrue\n)":                              3,
		"if true; then\n ! true\n true\nfi":                         1,
		"if false; then :; else (exit 3) && true; fi\ntrue":         3,
		"{ (exit 3) && true; }\ntrue":                               3,
		"f() { (exit 3) && true; true; }; f":                        3,
		"for i in 1 2; do [ $i = 2 ] && seq $i; done":               0,
		"for i in 1 2; do echo $i | grep -q 2 && break; true; done": 0,
		"if (false && true; true); then true; else exit 4; fi":      0,
	} {
		if output, code := f.run(f.thread, script); code != want {
			t.Errorf("%q: exit %d, want %d\n%s\n%s", script, code, want, strict(script), output)
		}
	}
}
