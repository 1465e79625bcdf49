package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"

	"swarm/protocol/event"
)

const refactorTask = `Remove store.Get, which hides a missing key, and move every package over to store.Lookup.
Each package's Describe must then return (string, error). When a key is missing, the error wraps the store's, and its text starts
with the package's name and a colon. All else stays as it is. The tests already describe the result: do not edit them.`

// A project is a Go module whose tests fail until refactorTask is done.
type project struct {
	files    map[string]string
	packages int // with tests
}

const storeSource = `// Package store holds the shop's data.
package store

import "errors"

// ErrMissing is the error of a key that has no value.
var ErrMissing = errors.New("no such key")

var values = map[string]string{"a": "b", "b": "c"}

// Lookup returns the value of a key.
func Lookup(key string) (string, error) {
	if value, ok := values[key]; ok {
		return value, nil
	}
	return "", ErrMissing
}
`

const getSource = `package store

// Get returns the value of a key, or "".
func Get(key string) string { return values[key] }
`

// The test compiles only once the name Get is free.
const storeTest = `package store

import "testing"

func Get() {}

func TestLookup(t *testing.T) {
	if value, err := Lookup("a"); value != "b" || err != nil {
		t.Error(value, err)
	}
}
`

const packageTest = `package NAME

import (
	"errors"
	"strings"
	"testing"

	"shop/store"
)

func TestDescribe(t *testing.T) {
	if got, err := Describe("a"); got != "WANT" || err != nil {
		t.Error(got, err)
	}
	if _, err := Describe("MISSING"); !errors.Is(err, store.ErrMissing) || !strings.HasPrefix(err.Error(), "NAME:") {
		t.Error(err)
	}
}
`

func newProject(packages int, seed uint64) project {
	// Each use of Get needs another edit, so that no one substitution does the job.
	shapes := []struct{ body, want, missing string }{
		{`return "NAME " + store.Get(key)`, "NAME b", "z"},
		{`return store.Get(store.Get(key)) + " of NAME"`, "c of NAME", "b"},
		{"text := \"NAME\"\n\tfor range 2 {\n\t\tkey = store.Get(key)\n\t\ttext += \"-\" + key\n\t}\n\treturn text", "NAME-b-c", "b"},
		{"return quote(key) + \"NAME\"\n}\n\nfunc quote(key string) string {\n\treturn \"<\" + store.Get(key) + \">\"", "<b>NAME", "z"},
	}
	random := rand.New(rand.NewPCG(seed, 0))
	p := project{packages: packages + 1, files: map[string]string{
		"go.mod": "module shop\n\ngo 1.22\n", "store/store.go": storeSource, "store/get.go": getSource, "store/store_test.go": storeTest,
	}}
	for i := range packages {
		name, shape := fmt.Sprint("part", i+1), shapes[random.IntN(len(shapes))]
		source := "package NAME\n\nimport \"shop/store\"\n\n// Describe puts a key into words.\nfunc Describe(key string) string {\n\t" + shape.body + "\n}\n"
		test := strings.NewReplacer("WANT", shape.want, "MISSING", shape.missing).Replace(packageTest)
		p.files[name+"/"+name+".go"] = strings.ReplaceAll(source, "NAME", name)
		p.files[name+"/"+name+"_test.go"] = strings.ReplaceAll(test, "NAME", name)
	}
	return p
}

// create makes a repository of the project in dir, and returns its commit.
func (p project) create(ctx context.Context, dir string) (string, error) {
	if err := writeFiles(dir, p.files); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c",
		"git init -q && git add -A && git -c user.name=eval -c user.email=eval@example.com commit -qm start && git rev-parse HEAD")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("making a repository: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// score is the share of packages that a test's output calls ok.
func (p project) score(output string) float64 {
	return float64(strings.Count("\n"+output, "\nok ")) / float64(p.packages)
}

func (l *lab) compareRefactor(ctx context.Context, p project, report func(row)) error {
	for _, try := range []func(dir string) (row, error){
		func(dir string) (row, error) { return l.loop(ctx, dir, "do", refactorTask) },
		func(dir string) (row, error) {
			return l.swarm(ctx, "one agent", dir, "exec", refactorTask, "--allow", "delete")
		},
	} {
		dir, err := os.MkdirTemp(l.dir, "project")
		if err != nil {
			return err
		}
		start, err := p.create(ctx, dir)
		if err != nil {
			return err
		}
		r, err := try(dir)
		if err != nil {
			return err
		}
		// The judge takes the files as the user would find them, with the tests as they were.
		judge := fmt.Sprintf("find . -name '*_test.go' -delete && git checkout -q %s -- go.mod '*_test.go' && { %s; true; }", start, l.test)
		judged, err := l.swarm(ctx, "", dir, "run", l.path("command.go"), "--dirty", "--allow", "delete", "--", judge)
		if err != nil {
			return err
		}
		if judged.result.Status != event.Done {
			return fmt.Errorf("running the tests: %s", judged.result.Error)
		}
		r.score = p.score(judged.result.Answer)
		report(r)
	}
	return nil
}
