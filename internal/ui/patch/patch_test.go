package patch

import (
	"reflect"
	"testing"
)

func TestParse(t *testing.T) {
	got := Parse("diff --git a/a b/c.txt b/a b/c.txt\nindex 1..2\n--- a/x\n+++ b/x\n@@ -7,2 +9 @@\n--- dashes\r\n same\n\\ No newline at end of file\n" +
		"diff --git \"a/caf\\303\\251\" \"b/caf\\303\\251\"\nBinary files differ\n")
	want := []*File{
		{Name: "a b/c.txt", Deleted: 1, Lines: []Line{
			{Hunk, "@@ -7,2 +9 @@", 0, 0}, {Deleted, "-- dashes", 7, 0}, {Context, "same", 8, 9}, {Info, `\ No newline at end of file`, 0, 0},
		}},
		{Name: "café", Lines: []Line{{Info, "Binary files differ", 0, 0}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %+v", got[0], got[1:])
	}
}
