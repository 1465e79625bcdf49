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
	} {
		if output, code := f.run(f.thread, script); code != want {
			t.Errorf("%q: exit %d, want %d\n%s\n%s", script, code, want, strict(script), output)
		}
	}
}
