package agent

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"swarm/internal/text"
)

func call(tool string, pairs ...string) string {
	args := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	encoded, _ := json.Marshal(args)
	return tool + " " + string(encoded)
}

func editCall(old, replacement string) string {
	return call("edit_file", "path", "f", "old_string", old, "new_string", replacement)
}

func patchCall(body string) string {
	return call("apply_patch", "patch", beginPatch+"\n"+body+"\n"+endPatch)
}

func TestEncodings(t *testing.T) {
	const latin1, shiftJIS = "a\xf1o = 1\nd\xedas ; v1\n", "\x95\\ = 1\n" // the backslash is half of a character
	for _, c := range []struct{ before, call, after, said string }{
		{"\xff\xfea\x00\r\x00\n\x00", `read_file {"path":"f"}`, "", "a\n"},
		{"\xfe\xff\x00a\x00\n", `search_code {"pattern":"^a$"}`, "", "f:1: a\n"},
		{"\xff\xfea\x00\r\x00\n\x00", editCall("a", "é\n😀"), "\xff\xfe\xe9\x00\r\x00\n\x00\x3d\xd8\x00\xde\r\x00\n\x00", "edited"},
		{"\xfe\xff\x00a", call("write_file", "path", "f", "content", "\ufeffb"), "\xfe\xff\x00b", "wrote"},
		{"\xff\xfe\x00\xd8a\x00", editCall("a", "b"), "", "not valid UTF-16"},
		{"\xff\xfea\x00b", editCall("a", "b"), "", "not valid UTF-16"},
		{"\xff\xfe\x00\x00a\x00\x00\x00", editCall("a", "b"), "", "binary"},
		{"\ufeff\ufeffa", editCall("a", "b"), "\ufeff\ufeffb", "edited"},
		{"\ufffd a", editCall("\ufffd a", "é"), "é", "edited"},
		{latin1, `read_file {"path":"f"}`, "", "not UTF-8 (line 1 has the byte 0xF1)"},
		{latin1, editCall("v1", "v2"), "a\xf1o = 1\nd\xedas ; v2\n", "edited"},
		{latin1, patchCall("*** Update File: f\n+x"), latin1 + "x\n", "wrote"},
		{latin1, editCall("d\ufffdas ; v1", "d\ufffdas ; v2"), "", "not UTF-8"},
		{latin1, editCall("v1", "versión"), "", "not UTF-8"},
		{latin1, call("write_file", "path", "f", "content", "ano = 2\n"), "", "not UTF-8"},
		{latin1, patchCall("*** Update File: f\n-a\ufffdo = 1\n+x"), "", "not UTF-8"},
		{shiftJIS, editCall(`\`, "/"), "", "not UTF-8"},
	} {
		b := newBench(t, map[string]string{"f": c.before}, turns(calls(c.call)))
		if c.after == "" {
			c.after = c.before
		}
		if said := b.use(); b.read("f") != c.after || !strings.Contains(said, c.said) {
			t.Errorf("%s on %q gave %q (%s)", c.call, c.before, b.read("f"), said)
		}
	}
}

func TestAMissNamesWhatIsHardToSee(t *testing.T) {
	long := strings.Repeat("Some words before. ", 20)
	for _, c := range []struct{ file, old, want string }{
		{"Total: 1\n" + long + "café\u00a0: 12\u202f€\n", "café : 12 €", "file has U+00A0 NO-BREAK SPACE, U+202F NARROW NO-BREAK SPACE there"},
		{"user\u200bname = 1\n", "username = 1", `U+200B ZERO WIDTH SPACE there, which yours lacks. With escapes, the file has "user\u200bname = 1"`},
		{"a b\n", "a\u00a0b", "Yours has U+00A0"},
		{"cafe\u0301 au lait\n", "café au lait", "U+0301 COMBINING ACUTE ACCENT"},
		{"it’s – here\n", "it's - here", "U+2019 RIGHT SINGLE QUOTATION MARK, U+2013 EN DASH"},
		{"x\np\u0430ssword = 1\n", "password = 1", "U+0430 CYRILLIC SMALL LETTER A"},
		{"{\n\treturn\n}\n", "{\n    return\n}", "U+0009 TAB"},
		{"one\rtwo\r", "one\ntwo", "U+000D CARRIAGE RETURN"},
		{"f()\n}\u2060\n", "f()\n}\n", "U+2060 WORD JOINER"},
		{"one \ntwo\n", "one\ntwo", `only in spaces (U+0020) or line breaks. With escapes, the file has "one \ntwo"`},
		{"", "one", "The closest text"},
	} {
		if got := explainMiss(c.file, c.old); !strings.Contains(got, c.want) {
			t.Errorf("%q in %q: %s", c.old, c.file, got)
		}
	}
	if got := explainMiss("\tx := a + b\n", "\tx := a - b"); strings.Contains(got, "U+") {
		t.Error("a plain difference was blamed on a character:", got)
	}
}

// Whichever tool replaces a line, and whatever the file's form, no other byte changes.
func TestEveryToolKeepsTheOtherLines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 60 {
		mark := []byte(pick("", "\ufeff", "\xff\xfe", "\xfe\xff"))
		ends := strings.Split(pick("\n", "\r\n", "\n,\r\n"), ",")
		lines := make([]string, 2+random.IntN(6))
		for i := range lines {
			lines[i] = fmt.Sprint("<", i, pick("", "é", "😀", "\t "), ">", pick(ends...))
		}
		at := random.IntN(len(lines) - 1)
		if random.IntN(2) == 0 {
			lines[len(lines)-1] = "no end"
		}
		before, old := strings.Join(lines, ""), strings.TrimRight(lines[at], "\r\n")
		next, end := strings.TrimRight(lines[at+1], "\r\n"), lines[at][len(old):]
		after := strings.Replace(before, old, "x"+end+"y", 1)
		for _, c := range []string{
			editCall(old+"\n"+next, "x\ny\n"+next),
			call("write_file", "path", "f", "content", plain(after)),
			patchCall("*** Update File: f\n@@\n-" + old + "\n+x\n+y\n " + next),
		} {
			b := newBench(t, map[string]string{"f": string(text.EncodeLike(mark, before))}, turns(calls(c)))
			if said := b.use(); b.read("f") != string(text.EncodeLike(mark, after)) {
				t.Fatalf("%s on %q after the mark %q gave %q (%s)", c, before, mark, b.read("f"), said)
			}
		}
	}
}
