package gate

import (
	"strings"
	"testing"
)

func TestOneErrorIsOneRepair(t *testing.T) {
	for name, c := range map[string]struct{ output, want string }{
		"compiler":           {"./a.go:3:2: undefined: x\n./b.go:9:2: undefined: y\n./a.go:7:1: missing return", "a b"},
		"rustc":              {"error[E0425]: cannot find x\n --> a.rs:1:21\nerror[E0425]: cannot find y\n --> b.rs:2:3", "a b"},
		"python":             {"Traceback:\n  File \"a.py\", line 3, in f\n    g()\n  File \"b.py\", line 9, in g\n    x\nNameError: x", "ab"},
		"pytest, short":      {"a.py:3: in <module>\n    import b\nb.py:13: in <module>\n    from c import x\nE   ImportError: no 'x' in 'c' (/src/c.py)", "ab"},
		"pytest, long":       {"a.py:5: \n_ _ _\nE   ValueError\nb.py:20: ValueError\nE   assert 1 == 2\nc.py:4: AssertionError", "ab c"},
		"two traces of node": {"TypeError: x\n    at f (/r/a.js:1:2)\n    at g (/r/b.js:3:4)\nTypeError: y\n    at h (/r/c.js:1:2)", "ab c"},
		"go panic":           {"panic: nil map\np.f()\n\t/r/b.go:12 +0x1d\np.g()\n\t/r/c.go:3 +0x2", "bc"},
		"a bundler":          {`ERROR a.js (4:36): "x" is not exported by "b.js"` + "\n    at error (/r/node_modules/parse.js:401:41)", "ab"},
		"no place":           {"error: a.go is not formatted\nerror: b.go is not formatted", "a b"},
	} {
		var parts []*Part
		for _, id := range []string{"a", "b", "c"} {
			parts = append(parts, &Part{ID: id, Files: []string{id + ".go", id + ".rs", id + ".py", id + ".js"}, Repairable: true})
		}
		var groups []string
		for _, r := range (&gate{bench: newWorld(0)}).repairsFor(readFailure("", c.output), parts) {
			group := ""
			for _, p := range r.Parts {
				group += p.ID
			}
			groups = append(groups, group)
		}
		if got := strings.Join(groups, " "); got != c.want {
			t.Errorf("%s: the repairs are for %q, want %q", name, got, c.want)
		}
	}
}
