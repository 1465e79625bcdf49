package patch

import (
	"reflect"
	"strings"
	"testing"

	"swarm/internal/redact"
)

func parse(diff string) []*File { return Parse(diff, redact.New(nil).String) }

func TestParse(t *testing.T) {
	got := parse("diff --git a/a b/c.txt b/a b/c.txt\nindex 1..2\n--- a/x\n+++ b/x\n@@ -7,2 +9 @@\n--- dashes\r\n same\n\\ No newline at end of file\n" +
		"diff --git \"a/caf\\303\\251\" \"b/caf\\303\\251\"\nnew file mode 100644\nBinary files differ\n" +
		"diff --git a/x b/y b/z\nrename from x b/y\nrename to z\n")
	want := []*File{
		{Name: "a b/c.txt", Deleted: 1, Lines: []Line{
			{Kind: Header, Text: "@@ -7,2 +9 @@"}, {Kind: Deleted, Text: "-- dashes", Old: 7, End: "\r\n"}, {Kind: Context, Text: "same", Old: 8, New: 9},
			{Kind: Info, Text: `\ No newline at end of file`},
		}},
		{Name: "café", NewMode: "100644", Binary: true, Lines: []Line{{Kind: Info, Text: "new file mode 100644"}, {Kind: Info, Text: "Binary files differ"}}},
		{Name: "z", From: "x b/y", Lines: []Line{{Kind: Info, Text: "rename from x b/y"}, {Kind: Info, Text: "rename to z"}}},
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Errorf("got %+v, want %+v", got[i], want[i])
		}
	}
}

func TestAKeyIsHiddenAndHidesNothingElse(t *testing.T) {
	const begin, end = "+-----BEGIN " + "PRIVATE KEY-----\n", "+-----END " + "PRIVATE KEY-----\n"
	files := parse("diff --git a/a b/a\n@@ -1 +1,5 @@\n first\n" + begin + "+c2VjcmV0\n" + end + "+last\n@@ -9 +9,2 @@\n" + begin + "+bW9yZQ\n" +
		"diff --git a/b b/b\n@@ -1 +1 @@\n+seen\n")
	var got []string
	for _, f := range files {
		for _, h := range f.Hunks() {
			got = append(got, strings.Fields(h.Side(Added))...)
		}
	}
	const mask = redact.Mask
	if want := []string{mask, mask, mask, "last", mask, mask, "seen"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}
