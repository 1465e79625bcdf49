package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"swarm/internal/filetree"
	"swarm/protocol/event"
)

// A lab is a temporary folder with the swarm program, its runs and the tasks.
type lab struct {
	options
	dir string
}

// directPlan is the baseline for a question: the whole text in one call.
const directPlan = `package main

import "swarm"

func main() {
	answer, err := swarm.LLMQuery(swarm.Context(), swarm.Args()[0])
	if err != nil {
		swarm.Fail(err)
	}
	swarm.Final(answer)
}
`

// commandPlan runs a command in the sandbox, and gives its output.
const commandPlan = `package main

import "swarm"

func main() {
	result := swarm.Thread(swarm.Task{Command: swarm.Args()[0]})
	swarm.Discard(result.ID)
	if !result.OK {
		panic(result.Summary)
	}
	swarm.Final(result.Output)
}
`

func newLab(ctx context.Context, o options) (*lab, error) {
	dir, err := os.MkdirTemp("", "swarm-eval")
	if err != nil {
		return nil, err
	}
	l := &lab{o, dir}
	if out, err := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", l.path("swarm"), "swarm/cmd/swarm").CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("building swarm: %w\n%s", err, out), l.close())
	}
	if err := writeFiles(dir, map[string]string{"direct.go": directPlan, "command.go": commandPlan}); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) close() error { return filetree.RemoveAll(l.dir) }

// swarm runs a command in dir, and returns its row, with no score yet.
func (l *lab) swarm(ctx context.Context, method, dir, command string, args ...string) (row, error) {
	flags := []string{command, "--json", "--model", l.model}
	if l.budget > 0 {
		flags = append(flags, "--budget", fmt.Sprint(l.budget))
	}
	cmd := exec.CommandContext(ctx, l.path("swarm"), slices.Concat(flags, args)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "SWARM_HOME="+l.path("home"))
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	began := time.Now()
	out, err := cmd.Output()
	r := row{method: method, took: time.Since(began)}
	if ctx.Err() != nil {
		return r, ctx.Err()
	}
	out = bytes.TrimSpace(out)
	last, decodeErr := event.NewDecoder().Decode(out[bytes.LastIndexByte(out, '\n')+1:])
	if r.result, _ = last.Body.(*event.Result); r.result == nil {
		return r, fmt.Errorf("swarm %s gave no result: %w", command, errors.Join(err, decodeErr))
	}
	return r, nil
}

// loop runs `swarm ask` or `swarm do`. One that never reaches its model ends the evaluation, since no score would mean anything.
func (l *lab) loop(ctx context.Context, dir, command string, args ...string) (row, error) {
	if l.subModel != "" {
		args = append(args, "--sub-model", l.subModel)
	}
	r, err := l.swarm(ctx, "swarm "+command, dir, command, args...)
	if err == nil && r.result.Status == event.Errored && r.result.Usage.OutputTokens == 0 {
		err = errors.New(r.result.Error)
	}
	return r, err
}

func writeFiles(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
