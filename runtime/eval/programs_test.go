package eval_test

import (
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"swarm/runtime/eval"
	"swarm/runtime/internal/random"
)

// output collects what many goroutines print.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.text.Reset()
	return o.text.String()
}

// run returns what code prints to out, and then why it was refused or failed.
func run(session *eval.Session, out *output, name, code string) string {
	unit, err := session.Compile(name, []byte(code))
	if err == nil {
		err = unit.Start(func(error) {}).Wait()
	}
	if err != nil {
		return out.take() + session.Describe(err) + "\n"
	}
	return out.take()
}

func runProgram(name, code string) string {
	out := &output{}
	return run(eval.NewSession(out, out), out, name, code)
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func glob(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

// printedByGo returns what "go run" prints for a program: NAME.out, or a file
// such as NAME.go1.27.out from the release on whose libraries print something else.
func printedByGo(t testing.TB, program string) string {
	stem := strings.TrimSuffix(program, ".go")
	for _, release := range slices.Backward(build.Default.ReleaseTags) {
		if printed, err := os.ReadFile(stem + "." + release + ".out"); err == nil {
			return string(printed)
		}
	}
	return read(t, stem+".out")
}

// Every program must be accepted.
func TestProgramsPrintWhatGoPrints(t *testing.T) {
	for _, path := range glob(t, "testdata/programs/*.go") {
		name := strings.TrimSuffix(filepath.Base(path), ".go")
		t.Run(name, func(t *testing.T) {
			code, want := read(t, path), printedByGo(t, path)
			if err := eval.Check(name, []byte(code)); err != nil {
				t.Fatalf("refused:\n%v", err)
			}
			if got := runProgram(name, code); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

// "go run ./runtime/internal/compare -random N" does the same for thousands.
func TestRandomProgramsPrintWhatGoPrints(t *testing.T) {
	seeds := []uint64{1, 2, 3, 4, 5, 6, 7, 8}
	want, err := random.Compiled(t.Context(), seeds)
	if err != nil {
		t.Fatal(err)
	}
	for i, seed := range seeds {
		if got := runProgram("random.go", random.Program(seed)); got != want[i] {
			t.Errorf("seed %d printed:\n%s\nwant:\n%s", seed, got, want[i])
		}
	}
}
