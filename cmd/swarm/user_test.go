package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"swarm/protocol/event"
)

// failer is the part of testing.T and rapid.T that a user needs.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// user is someone with a repository, for tests that a script cannot express.
type user struct {
	t         failer
	dir, repo string
	env       []string
}

// newUser makes a repository in dir with one commit of the files.
func newUser(t failer, dir string, files map[string]string) *user {
	t.Helper()
	u := &user{t: t, dir: dir, repo: filepath.Join(dir, "repo")}
	var err error
	u.env, err = userEnv(dir)
	u.must(errors.Join(err, os.Mkdir(u.repo, 0o755)))
	for name, text := range files {
		u.write(name, text)
	}
	u.sh("git init -q && git add -A && git commit -q --allow-empty -m start")
	return u
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatalf("%v", err)
	}
}

// write and read take paths relative to the repository.
func (u *user) write(name, text string) {
	u.t.Helper()
	u.must(os.WriteFile(filepath.Join(u.repo, name), []byte(text), 0o644))
}

func (u *user) read(name string) string {
	u.t.Helper()
	text, err := os.ReadFile(filepath.Join(u.repo, name))
	u.must(err)
	return string(text)
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = u.repo, u.env
	return cmd
}

// sh runs a script that must succeed, and returns all that it printed.
func (u *user) sh(script string) string {
	u.t.Helper()
	out, err := u.command("sh", "-c", script).CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// swarm runs a command with --json, and returns its result.
func (u *user) swarm(command string, args ...string) *event.Result {
	u.t.Helper()
	cmd := u.command(binary, append([]string{command, "--json"}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, _ := cmd.Output() // the status is checked below
	events := u.decode(out)
	result := last[*event.Result](events)
	if result == nil || result.Status.ExitCode() != cmd.ProcessState.ExitCode() {
		u.t.Fatalf("swarm %s ended with %v and the result %+v\n%s", command, cmd.ProcessState, result, &stderr)
	}
	return result
}

// log returns the events of the user's only run so far.
func (u *user) log() []event.Event {
	u.t.Helper()
	paths, err := filepath.Glob(filepath.Join(u.dir, ".swarm/state/runs/*/*/log.jsonl"))
	u.must(err)
	var text []byte
	for _, path := range paths {
		more, err := os.ReadFile(path)
		u.must(err)
		text = append(text, more[:bytes.LastIndexByte(more, '\n')+1]...)
	}
	return u.decode(text)
}

func (u *user) decode(lines []byte) (events []event.Event) {
	u.t.Helper()
	decoder := event.NewDecoder()
	for line := range bytes.Lines(lines) {
		e, err := decoder.Decode(line)
		u.must(err)
		events = append(events, e)
	}
	return events
}

// last returns the latest event of a type, or nil.
func last[T event.Body](events []event.Event) (found T) {
	for _, e := range events {
		if b, ok := e.Body.(T); ok {
			found = b
		}
	}
	return found
}
