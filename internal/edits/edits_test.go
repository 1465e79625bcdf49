package edits

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"

	"swarm/internal/patch"
	"swarm/internal/redact"
)

func parse(diff string) []*patch.File { return patch.Parse(diff, redact.New(nil).String) }

func diffOf(name, before, after string) string {
	return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\n%s", name, udiff.Unified("a", "b", before, after))
}

// sweep is a change whose threads have a file each.
type sweep struct {
	diff    strings.Builder
	threads []Thread
}

func (s *sweep) add(name, diff string, hints ...string) {
	s.diff.WriteString(diff)
	s.threads = append(s.threads, Thread{ID: fmt.Sprint("t", len(s.threads)+1), Files: []string{name}, Hints: hints})
}

func (s *sweep) edit(before, after string) {
	name := fmt.Sprint("f", len(s.threads)+1, ".go")
	s.add(name, diffOf(name, before, after))
}

func (s *sweep) review() *Review { return Of(parse(s.diff.String()), s.threads) }

func summary(r *Review) (lines []string) {
	for _, g := range r.Groups {
		lines = append(lines, fmt.Sprintf("%s (%d, %d)", g.Edit, len(g.Hunks), len(g.Threads)))
	}
	for _, f := range r.Unusual {
		lines = append(lines, f.Thread+": "+strings.Join(f.Why, "; "))
	}
	return lines
}

func want(t *testing.T, r *Review, lines ...string) {
	t.Helper()
	if got := summary(r); !reflect.DeepEqual(got, lines) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(lines, "\n"))
	}
}

func TestOneRenameAndThreeStrays(t *testing.T) {
	var s sweep
	for i := range 1000 {
		before := fmt.Sprintf([]string{"a\n\tx := oldName(%d)\nb\n", "return oldName(oldName, f%d)\n", "// oldName %d\noldName()\nc"}[i%3], i)
		after := strings.ReplaceAll(before, "oldName", "newName")
		switch i + 1 {
		case 7: // on the next line
			after = strings.Replace(after, "\nb", "\n\tos.Exit(1)\nb", 1)
		case 500: // on the same line
			after = strings.Replace(after, "f499", "nil", 1)
		case 900: // elsewhere
			after += "\nd\n"
		}
		s.edit(before, after)
	}
	want(t, s.review(), "+ os.Exit(1) (1, 1)", "f499 → nil (1, 1)", "+ d (1, 1)", "oldName → newName (1000, 1000)",
		"t7: an edit that 1 thread made: + os.Exit(1)", "t500: an edit that 1 thread made: f499 → nil", "t900: an edit that 1 thread made: + d")
}

func TestWhatIsTheSameEdit(t *testing.T) {
	for _, c := range []struct {
		same  bool
		edits [4]string // before and after, twice
	}{
		{true, [4]string{"f(a)\n", "f(ctx, a)\n", "\tx = g(b, c)\n", "\tx = g(ctx, b, c)\n"}},
		{true, [4]string{"a\n", "a\nif x {\n\ty()\n}\n", "b\n", "b\n\t\tif x {\n\t\t\ty()\n\t\t}\n"}},
		{true, [4]string{"old int\nb   int\n", "longer int\nb      int\n", "old()\n", "longer()\n"}},
		{true, [4]string{"old new old\n", "new new new\n", "old\r\n", "new\r\n"}},
		{false, [4]string{"a < b\n", "a <= b\n", "a < b\n", "a > b\n"}},
		{false, [4]string{"old()\n", "new()\n", "    old()\n", "new()\n"}},
		{false, [4]string{"old()\n", "new()\n", "old()\n", "new()\r\n"}},
		{false, [4]string{"old()\n", "new()\n", "old()\n", "new()"}},
		{false, [4]string{`old("a b")` + "\n", `new("a b")` + "\n", `old("a b")` + "\n", `new("a  b")` + "\n"}},
		{false, [4]string{"a\n", "a\nif x:\n  y\n  z\n", "a\n", "a\nif x:\n  y\nz\n"}},
		{false, [4]string{"old()\n", "new()\n", "old(sk-" + "test0123456789abcdefghij)\n", "new(sk-" + "else0123456789abcdefghij)\n"}},
	} {
		var s sweep
		s.edit(c.edits[0], c.edits[1])
		s.edit(c.edits[2], c.edits[3])
		if r := s.review(); (len(r.Groups) == 1) != c.same {
			t.Errorf("%q: %q", c.edits, summary(r))
		}
	}
}

func TestTwoCommonEditsInOneHunkAreNotUnusual(t *testing.T) {
	var s sweep
	for range 20 {
		s.edit("a()\n", "b()\n")
		s.edit("c()\n", "d()\n")
	}
	s.edit("a(c)\n", "b(d)\n")
	want(t, s.review(), "a → b (21, 21)", "c → d (21, 21)")
}

func TestAnEditReadsAsItWasMade(t *testing.T) {
	var s sweep
	s.edit("log.Printf(x)\n", "slog.Info(x)\n")
	s.edit("f(a)\n", "check(f(a))\n")
	s.edit("\tg()\n", "g()\n")
	want(t, s.review(), "log.Printf → slog.Info (1, 1)", "+ check( | + ) (1, 1)", `- "\t" (1, 1)`)
}

func TestNothingStandsOutWhereAllDiffer(t *testing.T) {
	var s sweep
	for i := range 9 {
		s.edit("import a\n\nx\n", fmt.Sprintf("import b\n\nx%d\n", i))
	}
	if r := s.review(); len(r.Unusual) > 0 || len(r.Groups) != 10 {
		t.Errorf("%q", summary(r))
	}
}

func TestWhatIsAlwaysUnusual(t *testing.T) {
	var s sweep
	s.add("api/a.go", diffOf("api/a.go", "old\n", "new\n"), "./api/")
	s.add("api/b.go", diffOf("api/b.go", "old\n", "new\n"), "**/b.go")
	s.add("db/c.go", diffOf("db/c.go", "old\n", "new\n"), "api")
	s.add("a_test.go", diffOf("a_test.go", "func Testold(t *T) {}\n", "func Testnew(t *T) {}\n"))
	s.add("b_test.go", diffOf("b_test.go", "x\nfunc TestB(t *T) {}\n", "x\n"))
	s.add("c_test.go", diffOf("c_test.go", "x\n", "x\nt.Skip()\n"))
	s.add("logo.png", "diff --git a/logo.png b/logo.png\nBinary files a/logo.png and b/logo.png differ\n")
	s.add("tests/x.json", "diff --git a/tests/x.json b/tests/x.json\ndeleted file mode 100644\n@@ -1 +0,0 @@\n-{}\n")
	s.add("lib/y", "diff --git a/src/y b/lib/y\nold mode 100644\nnew mode 100755\nrename from src/y\nrename to lib/y\n")
	s.diff.WriteString(diffOf("go.sum", "1\n", "2\n"))
	want(t, s.review(), "1 → 2 (1, 0)", "- func TestB(t *T) {} (1, 1)", "+ t.Skip() (1, 1)", "binary file: logo.png (1, 1)", "deletes a file: tests/x.json (1, 1)",
		"Testold → Testnew (1, 1)", "moves src → lib | mode 100644 → 100755 (1, 1)", "old → new (3, 3)",
		"t3: beyond its task's files: db/c.go", "t5: deletes tests: b_test.go", "t6: skips tests: c_test.go",
		"t7: binary: logo.png", "t8: deletes tests: tests/x.json")
}

func TestWhoMadeEachHunkOfASharedFile(t *testing.T) {
	const start = "old\n.\nold\n.\nx\n.\np\n"
	versions := [][2]string{
		{start, "new\n.\nold\n.\nx\n.\np\n"}, {start, "old\n.\nnew\n.\nx\n.\np\n"}, {start, "old\n.\nold\n.\ny\n.\np\n"},
		{"0\nnew\n.\nnew\n.\ny\n.\np\n", "0\nnew\n.\nnew\n.\nz\n.\np\n"}, {"0\n" + start, "0\nold\n.\nold\n.\nx\n.\nq\n"},
	}
	var threads []Thread
	for i, v := range versions {
		threads = append(threads, Thread{ID: fmt.Sprint("t", i+1), Files: []string{"f"}, Diff: parse(diffOf("f", v[0], v[1]))})
	}
	var got []string
	for _, h := range Of(parse(diffOf("f", start, "new\n.\nnew\n.\nz\n.\nq\n")), threads).Hunks {
		got = append(got, strings.Join(h.Threads, " "))
	}
	if !reflect.DeepEqual(got, []string{"t1", "t2", "t3 t4", "t5"}) {
		t.Errorf("%q", got)
	}
}

// Whatever the lines, a word that only one side of a hunk has is in the edit of one of its groups.
func TestNoChangeHidesInAGroup(t *testing.T) {
	content := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a ", "b ", "c ", "(", "\n", "\n\t", `"`}), 0, 12).Draw(t, "tokens"), "")
	})
	rapid.Check(t, func(t *rapid.T) {
		var s sweep
		for range 20 {
			if before, after := content.Draw(t, "before"), content.Draw(t, "after"); before != after {
				s.edit(before, after)
			}
		}
		r := s.review()
		out, in := map[*Hunk]string{}, map[*Hunk]string{}
		for _, g := range r.Groups {
			for _, h := range g.Hunks {
				for _, s := range g.swaps {
					out[h], in[h] = out[h]+s.out+".", in[h]+s.in
				}
			}
		}
		for _, h := range r.Hunks {
			for _, word := range []string{"a", "b", "c"} {
				had, has := strings.Count(h.Side(patch.Deleted), word), strings.Count(h.Side(patch.Added), word)
				if out[h] == "" || had > has && !strings.Contains(out[h], word) || has > had && !strings.Contains(in[h], word) {
					t.Fatalf("%s in %+v: %q", word, h.Lines(), summary(r))
				}
			}
		}
	})
}

// BenchmarkReview reads and groups 10,000 hunks of 1,000 threads.
func BenchmarkReview(b *testing.B) {
	for name, after := range map[string]string{
		"one rename": "\tresult%[1]d, err := newName(ctx, item.ID, %[2]d)\n",
		"all differ": "\tif got%[1]d := lookup(%[2]d, \"key\"); got%[1]d != nil {\n\t\treturn fmt.Errorf(\"item %[2]d: %%w\", err)\n\t}\n",
	} {
		var s sweep
		for file := range 1000 {
			var old, now string
			for n := range 10 {
				between := strings.Repeat("\t// Lines that stay as they are.\n", 8)
				old += fmt.Sprintf("\tresult%d, err := oldName(ctx, item.ID, %d)\n", file, n) + between
				now += fmt.Sprintf(after, file, n) + between
			}
			s.edit(old, now)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if n := len(s.review().Hunks); n != 10_000 {
					b.Fatal(n)
				}
			}
		})
	}
}
