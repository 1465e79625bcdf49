// Package random writes random programs in the dialect of plans, to be compared
// with what the Go compiler makes of them.
//
// A program's output is fixed by the language: an expression changes no variable,
// and cannot panic unless it is the one risky operation of its statement. Its
// own top-level names end in its seed, so many programs can be compiled as one.
package random

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// header starts every file.
const header = `package main

import ("fmt"; "maps"; "slices"; "sync")

var _, _, _, _ = fmt.Sprint, maps.Keys[map[int]int], slices.Sort[[]int], sync.OnceFunc

`

// prelude is the types and functions that all programs share.
//
//go:embed prelude.go.txt
var prelude string

// Program returns the program for a seed.
func Program(seed uint64) string {
	return header + prelude + declarations(seed) + fmt.Sprintf("\nfunc main() { run%d() }\n", seed)
}

// declarations returns what is particular to one program. In its templates, § stands for the seed.
func declarations(seed uint64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for _, t := range allTypes {
		name := g.newName("global") + "_§"
		g.line("var %s %s = %s", name, t, g.literal(t))
		g.variables = append(g.variables, variable{name, t})
	}
	for range 2 {
		g.function()
	}
	g.line("func run§() {\nvar later []func()")
	g.block(3, 14, "for _, f := range later { f() }")
	for _, v := range g.variables {
		g.print(v)
	}
	g.line("}")
	return strings.ReplaceAll(g.out.String(), "§", strconv.FormatUint(seed, 10))
}

// Compiled returns what each seed's program prints when Go compiles it.
func Compiled(ctx context.Context, seeds []uint64) ([]string, error) {
	const separator = "\x00\x00\x00"
	dir, err := os.MkdirTemp("", "swarm-random")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder

	files := map[string]string{"go.mod": "module random\n\ngo 1.26\n"}
	var calls strings.Builder
	for _, seed := range seeds {
		files[fmt.Sprintf("seed%d.go", seed)] = header + declarations(seed)
		fmt.Fprintf(&calls, "run%d()\nfmt.Print(%q)\n", seed, separator)
	}
	files["main.go"] = header + prelude + "func main() {\n" + calls.String() + "}\n"
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}

	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", "run", ".")
	cmd.Dir, cmd.Stderr = dir, &stderr
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go run: %w\n%s", err, &stderr)
	}
	return strings.Split(string(printed), separator)[:len(seeds)], nil
}
