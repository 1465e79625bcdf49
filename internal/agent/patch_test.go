package agent

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"swarm/protocol/event"
)

func TestApplyPatch(t *testing.T) {
	files := map[string]string{"f": "func a() {\n\treturn\n}\n\nfunc b() { \n\treturn\n}\n", "g": "g\n", "link": "-> g", ".git/config": "c"}
	const gone = ""
	type changes = map[string]string
	for _, c := range []struct {
		patch, said string
		want        changes
	}{
		{"*** Update File: f\n@@ func b() {\n-\treturn\n+\tpanic(1)", "wrote f", changes{"f": "func a() {\n\treturn\n}\n\nfunc b() { \n\tpanic(1)\n}\n"}},
		{"*** Update File: f\n@@ func b\n func b() {\n+\tb()", "", changes{"f": "func a() {\n\treturn\n}\n\nfunc b() { \n\tb()\n\treturn\n}\n"}},
		{"*** Update File: f\n@@ func a() {\n+\ta()", "", changes{"f": "func a() {\n\ta()\n\treturn\n}\n\nfunc b() { \n\treturn\n}\n"}},
		{"*** Update File: f\n@@ -2,1 +2,1 @@\n-\treturn\n\n@@\n-\treturn", "", changes{"f": "func a() {\n}\n\nfunc b() { \n}\n"}},
		{"*** Update File: f\n }\n\n-func b() {\n+func c() {", "", changes{"f": "func a() {\n\treturn\n}\n\nfunc c() {\n\treturn\n}\n"}},
		{"*** Update File: f\n-}\n+};\n*** End of File", "", changes{"f": "func a() {\n\treturn\n}\n\nfunc b() { \n\treturn\n};\n"}},
		{"*** Update File: f\n@@ func\n-\treturn\n@@ func\n }\n+// b\n \n", "", changes{"f": "func a() {\n}\n// b\n\nfunc b() { \n\treturn\n}\n"}},
		{"*** Add File: d/new\n+one\n\n+*** End Patch\n\n*** Delete File: f", "wrote d/new\ndeleted f", changes{"d/new": "one\n\n*** End Patch\n", "f": gone}},
		{"*** Update File: g\n*** Move to: d/h\n-g\n+h", "", changes{"g": gone, "link": gone, "d/h": "h\n"}},
		{"*** Delete File: link", "", changes{"link": gone}},
		{"*** Delete File: f\n*** Add File: f\n+new", "", changes{"f": "new\n"}},

		{"*** Add File: new\n+x\n*** Update File: f\n-  return", "hunk 1 does not apply: its lines are not in the file. The file has U+0009 TAB", changes{"new": gone}},
		{"*** Update File: f\n@@ func c() {\n-\treturn", `what follows @@: "func c() {"`, nil},
		{"*** Update File: f\n-func b() {\n@@\n-func a() {", "hunk 2 does not apply: its lines come earlier", nil},
		{"*** Update File: g\n+x\n*** Update File: link\n+y", "names link twice", nil},
		{"*** Update File: g\n*** Move to: f", "f exists", nil},
		{"*** Update File: nope\n+x", "nope: no such file", nil},
		{"*** Delete File: g\n*** Add File: ../x\n+x", "refused: ../x is outside the project", nil},
		{"*** Delete File: .git/config", "refused: .git is inside .git", nil},
		{"*** Delete File: .git", "not a file that a patch can delete", nil},
		{"*** Add File: new\nno mark", `line 3 of the patch is out of place: "no mark"`, changes{"new": gone}},
		{"--- a/g\n+++ b/g", "line 2 of the patch is out of place", nil},
	} {
		b := newBench(t, files, turns(calls(patchCall(c.patch))))
		said := b.use()
		if !strings.Contains(said, c.said) {
			t.Errorf("%q: %s", c.patch, said)
		}
		want := maps.Clone(files)
		want["link"] = files["g"]
		maps.Copy(want, c.want)
		for name, content := range want {
			if got := b.read(name); got != content {
				t.Errorf("%q left %s as %q (%s)", c.patch, name, got, said)
			}
		}
	}
}

func TestAMovedFileKeepsItsMode(t *testing.T) {
	b := newBench(t, map[string]string{"a": "a"}, turns(calls(patchCall("*** Update File: a\n*** Move to: b"))))
	b.check(os.Chmod(filepath.Join(b.dir, "a"), 0o751))
	said := b.use()
	if info, err := os.Stat(filepath.Join(b.dir, "b")); err != nil || info.Mode() != 0o751 || b.read("b") != "a" {
		t.Error(info, err, said)
	}
}

func TestAPatchWaitsWholeForAGrant(t *testing.T) {
	for _, part := range []string{"*** Update File: .env\n+B=2", "*** Update File: .env\n*** Move to: plain", "*** Delete File: .env"} {
		b := newBench(t, map[string]string{".env": "A=1\n"}, turns(calls(patchCall("*** Add File: new\n+x\n"+part))))
		_, err := b.attempt()
		if status, on := Outcome(err); status != event.ThreadBlocked || on.Grant != "secrets" || b.read("new") != "" {
			t.Errorf("%q: %v; new holds %q", part, err, b.read("new"))
		}
	}
}
