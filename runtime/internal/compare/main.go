// Command compare checks the interpreter against Go itself, at a scale too large
// for go test. It exits 1 if any program that was accepted went wrong.
//
//	go run ./runtime/internal/compare -random 3000   # generated programs, against go run
//	go run ./runtime/internal/compare -toolchain     # the "// run" tests under GOROOT/test
//	go run ./runtime/internal/compare -show 17       # print the program for one seed
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"swarm/protocol"
	"swarm/runtime"
	"swarm/runtime/internal/random"
)

// An outcome is how one program fared.
type outcome string

const (
	same    outcome = "same"
	refused outcome = "refused"
	limited outcome = "stopped at a limit"
	wrong   outcome = "WRONG"
)

func main() {
	ctx := context.Background()
	count := flag.Uint64("random", 0, "compare this many generated programs")
	first := flag.Uint64("seed", 1, "the first generated program's seed")
	show := flag.Uint64("show", 0, "print the program for this seed")
	toolchain := flag.Bool("toolchain", false, `run the toolchain's own "// run" tests`)
	verbose := flag.Bool("v", false, "say why each refused program was refused")
	flag.Parse()

	c := &comparison{verbose: *verbose, tally: map[outcome]int{}}
	var err error
	switch {
	case *show > 0:
		fmt.Print(random.Program(*show))
		return
	case *toolchain:
		err = c.toolchainTests(ctx)
	default:
		err = c.randomPrograms(ctx, *first, *first+*count)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.tally)
	if c.tally[wrong] > 0 {
		os.Exit(1)
	}
}

type comparison struct {
	verbose bool
	tally   map[outcome]int
}

func (c *comparison) randomPrograms(ctx context.Context, from, to uint64) error {
	const batch = 100
	for ; from < to; from += batch {
		var seeds []uint64
		for seed := from; seed < min(from+batch, to); seed++ {
			seeds = append(seeds, seed)
		}
		outputs, err := random.Compiled(ctx, seeds)
		if err != nil {
			return err
		}
		for i, seed := range seeds {
			if err := c.compare(ctx, fmt.Sprint("seed", seed), random.Program(seed), outputs[i]); err != nil {
				return err
			}
		}
		log.Print(c.tally)
	}
	return nil
}

// toolchainTests runs the tests where they lie. Each must print its .out file, or nothing.
func (c *comparison) toolchainTests(ctx context.Context) error {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return err
	}
	return filepath.WalkDir(filepath.Join(strings.TrimSpace(string(root)), "test"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		source, err := os.ReadFile(path)
		if err != nil || !strings.HasPrefix(string(source), "// run\n") {
			return nil // a folder, or another kind of test
		}
		want, err := os.ReadFile(strings.TrimSuffix(path, ".go") + ".out")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// These only steer the compiler, and would have the test refused.
		code := strings.NewReplacer("//go:noinline", "", "//go:registerparams", "", "//go:nosplit", "").Replace(string(source))
		return c.compare(ctx, path, code, string(want))
	})
}

func (c *comparison) compare(ctx context.Context, name, code, want string) error {
	var printed strings.Builder
	process, err := runtime.Start(ctx, runtime.Options{CPULimit: 3 * time.Second, Handle: func(m protocol.Message, _ func(protocol.Message)) {
		if output, ok := m.(*protocol.Output); ok {
			printed.WriteString(output.Text)
		}
	}})
	if err != nil {
		return err
	}
	done, err := process.Exec(ctx, name, code)
	result, detail := same, ""
	switch death, died := errors.AsType[*runtime.Death](err); {
	case died && (death.Cause == runtime.CPU || death.Cause == runtime.Memory || death.Cause == runtime.Recursion):
		result, detail = limited, string(death.Cause)
	case died:
		result, detail = wrong, death.Error()
	case done.Failure == protocol.Refused:
		result, detail = refused, strings.SplitN(done.Error, "\n", 2)[0]
	case done.Failure != "":
		result, detail = wrong, done.Error
	case printed.String() != want:
		result, detail = wrong, firstDifference(printed.String(), want)
	}
	c.tally[result]++
	if result != same && (result != refused || c.verbose) {
		fmt.Printf("%s: %s: %s\n", result, name, detail)
	}
	return process.Close()
}

func firstDifference(got, want string) string {
	gotLines, wantLines := strings.Split(got+"\n(the end)", "\n"), strings.Split(want+"\n(the end)", "\n")
	i := 0
	for i < min(len(gotLines), len(wantLines))-1 && gotLines[i] == wantLines[i] {
		i++
	}
	return fmt.Sprintf("line %d is %q, not %q", i+1, gotLines[i], wantLines[i])
}
