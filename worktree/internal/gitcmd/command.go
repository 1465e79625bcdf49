// Package gitcmd starts the git program. [Command.Run] is the one function in
// swarm that does, so every git runs without hooks (but see [Command.AsUser]), and without the variables
// that would point it at another repository. A [Repo] makes the commands for one
// repository, and decides where the user's filters may start.
package gitcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A Command is one run of the git program. Its methods return changed copies.
type Command struct {
	Dir    string   // where it starts
	Args   []string // the subcommand and its arguments
	Env    []string
	Stdin  io.Reader
	Stdout io.Writer // nil collects the output
	// MayPrompt leaves git on the user's terminal, for a signing key's passphrase.
	MayPrompt bool

	asUser bool
	index  string
	global []string // options that go before the subcommand
}

// Run starts git and waits for it. It returns the output even when git fails.
func (c Command) Run(ctx context.Context) ([]byte, error) {
	if !c.asUser {
		// By default git syncs neither, and a power cut leaves empty files that it then takes for objects and refs.
		c = c.set("core.hooksPath="+os.DevNull, "core.fsync=loose-object,reference")
	}
	c = c.set(
		"core.fsmonitor=false",
		"gc.auto=0",
		"maintenance.auto=false",
		"submodule.recurse=false",
		"core.quotePath=false",
		"core.safecrlf=false",
		"core.filesRefLockTimeout=2000",
		"core.packedRefsTimeout=10000",
	)
	cmd := exec.CommandContext(ctx, "git", slices.Concat(c.global, c.Args)...)
	cmd.Dir = c.Dir
	cmd.Env = append(environment(), c.Env...)
	cmd.Stdin = c.Stdin
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if c.Stdout != nil {
		cmd.Stdout = c.Stdout
	}
	// In a session of its own, git does not get the terminal's Ctrl-C, so work
	// can still be saved after one. SIGTERM lets it remove its lock files.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !c.MayPrompt}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	endWithParent(cmd.SysProcAttr)
	runtime.LockOSThread() // the kernel takes the starting thread for the parent
	defer runtime.UnlockOSThread()

	err := cmd.Run()
	var exit *exec.ExitError
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		err = ErrNoGit
	case errors.As(err, &exit):
		err = &Error{Subcommand: c.Args[0], Status: exit.ExitCode(), Stderr: strings.TrimSpace(stderr.String())}
	default:
		err = fmt.Errorf("git %s: %w", c.Args[0], err)
	}
	return stdout.Bytes(), err
}

// Do runs the command for its effect.
func (c Command) Do(ctx context.Context) error {
	_, err := c.Run(ctx)
	return err
}

// Text returns the output without its last line end.
func (c Command) Text(ctx context.Context) (string, error) {
	out, err := c.Run(ctx)
	return strings.TrimSuffix(string(out), "\n"), err
}

// List returns the fields of NUL-terminated output.
func (c Command) List(ctx context.Context) ([]string, error) {
	out, err := c.Run(ctx)
	if err != nil || len(out) == 0 {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"), nil
}

// AsUser returns the command set to reach a remote as the user's own git does. It may ask for a key's passphrase, takes
// settings from the environment, and runs their hooks: Git LFS uploads from one, and a scanner may refuse a push.
func (c Command) AsUser() Command {
	c.asUser, c.MayPrompt = true, true
	if count := os.Getenv("GIT_CONFIG_COUNT"); count != "" {
		c.Env = append(slices.Clip(c.Env), "GIT_CONFIG_COUNT="+count)
	}
	return c
}

// SyncingOnce returns the command set to sync all its new objects together. That costs more for a few.
func (c Command) SyncingOnce() Command { return c.set("core.fsyncMethod=batch") }

// With returns the command set to run the given subcommand.
func (c Command) With(args ...string) Command {
	c.Args = args
	return c
}

// Index returns the command set to use the given index file.
func (c Command) Index(file string) Command {
	c.Env, c.index = append(slices.Clip(c.Env), "GIT_INDEX_FILE="+file), file
	return c
}

// IndexFile returns what Index was given.
func (c Command) IndexFile() string { return c.index }

// Feed returns the command with the items on its input, each followed by end.
func (c Command) Feed(items []string, end string) Command {
	var in bytes.Buffer
	for _, item := range items {
		in.WriteString(item)
		in.WriteString(end)
	}
	c.Stdin = &in
	return c
}

// set returns the command with "key=value" settings that override the user's.
func (c Command) set(pairs ...string) Command {
	c.global = slices.Clip(c.global)
	for _, pair := range pairs {
		c.global = append(c.global, "-c", pair)
	}
	return c
}

// environment is this process's, less what would point git at another
// repository or index (as when swarm is started from a hook) or change how it
// reads arguments and writes output.
func environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		switch name {
		case "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR", "GIT_CONFIG", "GIT_CONFIG_COUNT",
			"GIT_CONFIG_PARAMETERS", "GIT_DIR", "GIT_GRAFT_FILE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE",
			"GIT_INTERNAL_SUPER_PREFIX", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX", "GIT_REPLACE_REF_BASE",
			"GIT_SHALLOW_FILE", "GIT_WORK_TREE", "GIT_NAMESPACE", "GIT_QUARANTINE_PATH", "GIT_ATTR_SOURCE",
			"GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_DIFF_OPTS",
			"GIT_EXTERNAL_DIFF", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE":
			return true
		}
		return false
	})
	return append(env, "LANGUAGE=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0",
		"GIT_LITERAL_PATHSPECS=1", "GIT_NO_REPLACE_OBJECTS=1")
}

// Exited reports whether err is git ending with the given status.
func Exited(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

// ErrNoGit means that the git program is not on PATH.
var ErrNoGit = errors.New("git is not installed, or not on PATH: install git 2.38 or later")

// Error is a failure of the git program.
type Error struct {
	Subcommand string
	Status     int // -1 if a signal ended it
	Stderr     string
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: exit status %d", e.Subcommand, e.Status)
	}
	return fmt.Sprintf("git %s: %s", e.Subcommand, e.Stderr)
}
