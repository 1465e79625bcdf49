package failure

import (
	"os"
	"strings"
	"testing"
)

// The files in testdata are what the real tools printed.
func TestTheErrorIsFoundAmongSuccessesAndWarnings(t *testing.T) {
	for name, c := range map[string]struct{ holds, lacks, excerpt string }{
		"go-test": {"calc_test.go:3: Add(2,2):", "x/g", "want 4"},
		"cargo":   {"--> src/b.rs:1:21", "src/a.rs", "1 argument was supplied"},
		"pytest":  {"test_calc.py:4: AssertionError", "test_error_free", "assert 0 == 4"},
		"tsc":     {"src/b.ts(2,3): error TS2554", "src/a.ts", "but got 1"},
	} {
		printed, err := os.ReadFile("testdata/" + name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		successes := strings.Repeat("ok  \tx/errors\t0.1s\n", 500)
		noise := strings.Repeat("Error: unknown flag, as this test expects\n", 20)
		for _, output := range []string{string(printed), successes + strings.ReplaceAll(string(printed), "\n", "\r\n") + successes, noise + string(printed)} {
			if lines := strings.Join(Lines(output), "\n"); !strings.Contains(lines, c.holds) || strings.Contains(lines, c.lacks) {
				t.Errorf("%s: the error is\n%s", name, lines)
			}
			excerpt := Excerpt(output, 8)
			if !strings.Contains(excerpt, c.excerpt) || strings.ContainsAny(excerpt, "\x1b\r") || strings.Contains(excerpt, "ok  ") || strings.Count(excerpt, "\n") >= 8 {
				t.Errorf("%s: the excerpt is\n%s", name, excerpt)
			}
		}
	}
}

func TestOutputWithNoMarkCountsWhole(t *testing.T) {
	for output, want := range map[string]string{"": "", "ok  x\nbad0\nexit status 1": "bad0", "10%\r100%\nwrong answer": "100%|wrong answer"} {
		if got := strings.Join(Lines(output), "|"); got != want {
			t.Errorf("Lines(%q) = %q, want %q", output, got, want)
		}
	}
}
