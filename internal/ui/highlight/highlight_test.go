package highlight

import (
	"fmt"
	"testing"

	"swarm/internal/patch"
)

func TestPieces(t *testing.T) {
	for _, c := range [][4]string{
		{"f", "a é b", "a è b", "a [è] b"},
		{"f", "one", "two", "two"},
		{"f", "old(x, old)", "new(x, new)", "[new](x, [new])"},
		{"f.go", `return f(1) // why`, `return f(1, "if") // why`, `<keyword>return f(<literal>1[, ][<literal>"if"]) <comment>// why`},
		{"f.py", `if a: # it's`, `if b: # it's`, `<keyword>if [b]:<comment> # it's`},
	} {
		got := ""
		file := patch.Parse(fmt.Sprintf("diff --git a/%[1]s b/%[1]s\n@@ -1 +1 @@\n-%s\n+%s\n", c[0], c[1], c[2]), func(s string) string { return s })[0]
		for _, p := range File(file)[2].Pieces {
			if p.Class != "" {
				p.Text = "<" + p.Class + ">" + p.Text
			}
			if p.Changed {
				p.Text = "[" + p.Text + "]"
			}
			got += p.Text
		}
		if got != c[3] {
			t.Errorf("%q to %q: %q, want %q", c[1], c[2], got, c[3])
		}
	}
}
