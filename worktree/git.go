package worktree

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

// A command is one run of the git program.
type command struct {
	dir    string   // where it starts
	global []string // options that go before the subcommand
	args   []string // the subcommand and its arguments
	env    []string
	stdin  io.Reader
	stdout io.Writer // nil collects the output
	// mayPrompt leaves git on the user's terminal, for a signing key's passphrase.
	mayPrompt bool
}

// run starts git and waits for it. It returns the output even when git fails.
func (c command) run(ctx context.Context) ([]byte, error) {
	args := slices.Concat(settings(
		"core.hooksPath="+os.DevNull,
		"core.fsmonitor=false",
		"gc.auto=0",
		"maintenance.auto=false",
		"submodule.recurse=false",
		"core.quotePath=false",
		"core.safecrlf=false",
		"core.filesRefLockTimeout=2000",
		"core.packedRefsTimeout=10000",
	), c.global, c.args)
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = c.dir
	cmd.Env = append(environment(), c.env...)
	cmd.Stdin = c.stdin
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if c.stdout != nil {
		cmd.Stdout = c.stdout
	}
	// In a session of its own, git does not get the terminal's Ctrl-C, so work
	// can still be saved after one. SIGTERM lets it remove its lock files.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !c.mayPrompt}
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
		err = &GitError{Subcommand: c.args[0], Status: exit.ExitCode(), Stderr: strings.TrimSpace(stderr.String())}
	default:
		err = fmt.Errorf("git %s: %w", c.args[0], err)
	}
	return stdout.Bytes(), err
}

// do runs the command for its effect.
func (c command) do(ctx context.Context) error {
	_, err := c.run(ctx)
	return err
}

// text returns the output without its last line end.
func (c command) text(ctx context.Context) (string, error) {
	out, err := c.run(ctx)
	return strings.TrimSuffix(string(out), "\n"), err
}

// list returns the fields of NUL-terminated output.
func (c command) list(ctx context.Context) ([]string, error) {
	out, err := c.run(ctx)
	if err != nil || len(out) == 0 {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"), nil
}

// with returns the command set to run the given subcommand.
func (c command) with(args ...string) command {
	c.args = args
	return c
}

// index returns the command set to use the given index file.
func (c command) index(file string) command {
	c.env = append(slices.Clip(c.env), "GIT_INDEX_FILE="+file)
	return c
}

// feed returns the command with the items on its input, each followed by end.
func (c command) feed(items []string, end string) command {
	var in bytes.Buffer
	for _, item := range items {
		in.WriteString(item)
		in.WriteString(end)
	}
	c.stdin = &in
	return c
}

// settings turns "key=value" pairs into git's options.
func settings(pairs ...string) []string {
	options := make([]string, 0, 2*len(pairs))
	for _, pair := range pairs {
		options = append(options, "-c", pair)
	}
	return options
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

// exited reports whether err is git ending with the given status.
func exited(err error, status int) bool {
	var failure *GitError
	return errors.As(err, &failure) && failure.Status == status
}
