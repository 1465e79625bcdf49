package eval_test

import (
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/rogpeppe/go-internal/txtar"

	"swarm/runtime/eval"
	"swarm/runtime/syntax"
)

func files(t testing.TB, path string) []txtar.File {
	return txtar.Parse([]byte(read(t, path))).Files
}

func TestRefusals(t *testing.T) {
	for _, file := range files(t, "testdata/refusals.txt") {
		t.Run(file.Name, func(t *testing.T) {
			problems, _ := errors.AsType[syntax.Problems](eval.Check(file.Name, file.Data))
			got := map[int]string{}
			for _, p := range problems {
				got[p.Position.Line] += p.Message
			}
			for i, line := range strings.Split(string(file.Data), "\n") {
				_, want, marked := strings.Cut(line, "// refused: ")
				if message := got[i+1]; marked != (message != "") || !regexp.MustCompile(want).MatchString(message) {
					t.Errorf("line %d: %s\ngot: %s", i+1, line, message)
				}
			}
		})
	}
}

func TestCells(t *testing.T) {
	out := &output{}
	sessions := map[string]*eval.Session{}
	all := files(t, "testdata/cells.txt")
	for i := 0; i < len(all); i += 2 {
		cell, want := all[i], string(all[i+1].Data)
		folder, name := path.Split(cell.Name)
		if sessions[folder] == nil {
			sessions[folder] = eval.NewSession(out, out)
		}
		if got := run(sessions[folder], out, name, string(cell.Data)); got != want {
			t.Errorf("%s printed:\n%s\nwant:\n%s", cell.Name, got, want)
		}
	}
}

func TestPlansAsPeopleSaveThem(t *testing.T) {
	const plan = "package main\n\nimport \"fmt\"\n\nfunc main() {\n\tfmt.Print(`é\n`)\n\tpanic(1)\n}\n"
	asUTF16 := func(text string) (saved string) {
		for _, unit := range utf16.Encode([]rune(text)) {
			saved += string([]byte{byte(unit), byte(unit >> 8)})
		}
		return saved
	}
	printed := func(line int) string { return fmt.Sprintf("é\npanic: 1\n\tat p.go:%d: panic(1)\n", line) }
	for name, test := range map[string]struct{ saved, want string }{
		"CRLF":               {strings.ReplaceAll(plan, "\n", "\r\n"), printed(8)},
		"BOM":                {"\ufeff" + plan, printed(8)},
		"UTF-16":             {asUTF16("\ufeff" + plan), printed(8)},
		"build tag":          {"//go:build ignore\n// +build ignore\n\n" + plan, printed(11)},
		"BOM and shebang":    {"\ufeff#!/usr/bin/env -S swarm run\r\n//go:build ignore\n" + plan, printed(10)},
		"CR":                 {strings.ReplaceAll(plan, "\n", "\r"), "p.go:1:1: the lines end in CR alone; save the plan with LF or CRLF line ends\n"},
		"Latin-1":            {strings.ReplaceAll(plan, "é", "\xe9"), "p.go:6:1: this line is not UTF-8 text; save the plan as UTF-8\n"},
		"UTF-16 with no BOM": {asUTF16(plan), "p.go:1:1: this line is not UTF-8 text; save the plan as UTF-8\n"},
	} {
		if got := runProgram("p.go", test.saved); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAbsurdSourcesAreRefused(t *testing.T) {
	inMain := func(body string) string { return "package main\nfunc main() {\n" + body + "\n}" }
	nested := func(open, middle, shut string, n int) string {
		return strings.Repeat(open, n) + middle + strings.Repeat(shut, n)
	}
	for name, test := range map[string]struct{ code, want string }{
		"size":        {inMain("//" + strings.Repeat("x", 1<<20)), "over 1 MB"},
		"parentheses": {inMain("_ = " + nested("(", "1", ")", 400_000)), "nested too deeply"},
		"blocks":      {inMain(nested("{", "", "}", 5000)), "nested too deeply"},
		"operators":   {inMain("_ = " + nested("1+", "1", "", 50_000)), "nested too deeply"},
		"types":       {inMain("var _ " + nested("[]", "int", "", 5000)), "nested too deeply"},
		"cell":        {nested("if true {", "", "}", 5000), "nested too deeply"},
	} {
		if got := runProgram("p.go", test.code); !strings.Contains(got, test.want) || len(got) > 200 {
			t.Errorf("%s: got %.300s", name, got)
		}
	}
}

// Whatever the source, compiling ends, in a unit or in problems that each have a
// position and blame the source.
func FuzzCompile(f *testing.F) {
	for _, file := range append(files(f, "testdata/refusals.txt"), files(f, "testdata/cells.txt")...) {
		f.Add(file.Data)
	}
	for _, path := range glob(f, "testdata/programs/[g-m]*.go") {
		f.Add([]byte(read(f, path)))
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		session := eval.NewSession(io.Discard, io.Discard)
		session.CheckOnly()
		_, err := session.Compile("fuzz.go", source)
		problems, ok := errors.AsType[syntax.Problems](err)
		if err != nil && !ok {
			t.Fatal(err)
		}
		for _, p := range problems {
			if p.Position.Filename != "fuzz.go" || p.Position.Line < 1 || strings.Contains(p.Message, "the interpreter cannot handle") {
				t.Errorf("%s: %s", p.Position, p.Message)
			}
		}
	})
}
