package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"swarm/internal/config"
	"swarm/internal/inplace"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/internal/solo"
	"swarm/internal/thread"
	"swarm/internal/ui"
	"swarm/protocol/event"
)

// maxTaskBytes is more than any model's window holds.
const maxTaskBytes = 8 << 20

func (a *app) execCommand() *cobra.Command {
	meta := &event.Meta{Mode: event.ModeExec}
	cmd := &cobra.Command{
		Use:   `exec "TASK"`,
		Short: "Run one agent on one task in this folder, for another program to call",
		Long: `Exec runs the built-in agent on your own files, and prints events as JSON lines. A TASK of - is read from stdin.
It exits 0 when done, 1 on an error, 2 when an action needs a grant, and 3 at a cap. swarm undo takes its changes back.`,
		Example: `  swarm exec "Fix the failing test in api/"
  swarm exec --read-only --output-last-message review.md "Review the uncommitted changes"
  swarm exec - < task.md`,
		Args:        cobra.MatchAll(wantArgs(1, 1), cobra.ExactArgs(1)),
		Annotations: map[string]string{printsEvents: "always"},
		RunE: func(cmd *cobra.Command, args []string) error {
			meta.Task, meta.Flags, meta.Parent = args[0], config.Given(cmd.Flags()), solo.Parent()
			at, err := a.beginExec(cmd.Context(), meta)
			if err != nil {
				return err
			}
			return a.driveExec(cmd.Context(), at)
		},
	}
	flags := cmd.Flags()
	config.AddFlags(flags, "model", "budget", "max-tokens", "max-output-tokens", "max-steps", "allow", "auto", "no-sandbox")
	flags.BoolVar(&meta.Exec.ReadOnly, "read-only", false, "give the agent only the tools that read")
	flags.StringArrayVar(&meta.Exec.AllowDirs, "allow-dir", nil, "let the agent use `DIR` too")
	flags.StringVar(&meta.Exec.LastMessageFile, "output-last-message", "", "write the agent's last message to `FILE`")
	flags.BoolVar(&meta.Exec.IncludeThinking, "include-thinking", false, "print the model's reasoning too")
	flags.StringVar(&meta.Originator, "originator", "", "the `NAME` of the calling program, for the log")
	flags.Bool("json", true, "has no effect: exec always prints events")
	return cmd
}

// beginExec checks what was asked, and resolves it against the working directory.
func (a *app) beginExec(ctx context.Context, meta *event.Meta) (*attempt, error) {
	if meta.Task == "-" {
		task, err := io.ReadAll(io.LimitReader(transform.NewReader(a.stdin, unicode.BOMOverride(transform.Nop)), maxTaskBytes+1))
		if err != nil {
			return nil, fmt.Errorf("reading the task: %w", err)
		}
		meta.Task = string(task)
	}
	if len(meta.Task) > maxTaskBytes {
		return nil, fmt.Errorf("the task is over %d MB. Put the bulk in a file, and name that in the task", maxTaskBytes>>20)
	}
	if strings.TrimSpace(meta.Task) == "" {
		return nil, errors.New(`the task is empty. Usage: swarm exec "TASK"`)
	}
	p, err := a.here(ctx)
	if err != nil {
		return nil, err
	}
	at, err := a.prepare(p, meta)
	if err != nil {
		return nil, err
	}
	return at, inplace.ResolvePaths(meta)
}

// driveExec makes an attempt at an exec run, and a new run if at has no log. It closes the log.
func (a *app) driveExec(ctx context.Context, at *attempt) (err error) {
	defer func() {
		if at.log == nil {
			return
		}
		if err := at.log.Close(); err != nil {
			a.say("tidying up: " + err.Error())
		}
	}()
	models := llm.New(llm.OptionsFrom(at.settings))
	defer models.Close()
	box := sandbox.New(sandbox.Options{CacheDir: at.buildCache(), Off: at.settings.NoSandbox})
	level, err := box.Level(ctx)
	if err := cmp.Or(thread.CheckModel(models, at.settings, at.meta.Model), err); err != nil {
		return err
	}
	at.meta.Sandbox = string(level)
	if at.log == nil {
		if at.log, err = at.store.Create(); err != nil {
			return err
		}
		at.meta.Run = at.log.ID
	}
	local := thread.NewLocal(thread.Options{
		Repo: at.repo, Settings: at.settings, Grants: policy.NewRunGrants(at.grants), Models: models, Sandbox: box,
		AuditLog: filepath.Join(at.log.Dir, policy.AuditFile),
	})
	job := thread.InPlaceJob{
		Task: at.meta.Task, Model: at.meta.Model, Folder: at.meta.Folder, Exec: at.meta.Exec,
		RunDir: at.log.Dir, SwarmDirs: []string{at.dirs.State, at.dirs.Cache}, Earlier: at.earlier,
	}

	ctx, interrupts := watchInterrupts(ctx)
	defer interrupts.stop()
	view := ui.New(ui.Options{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr, JSON: true, IncludeThinking: at.meta.Exec.IncludeThinking})
	at.log.Watch(view.Handle)
	interrupts.onSecond(func() {
		at.log.Emit(&event.Result{Run: at.log.ID, Status: event.Interrupted, Next: "swarm resume " + at.log.ID})
		_ = view.Close() // there is no time left to report anything
	})
	code := solo.Work(ctx, at.log, at.meta, local, job, view.Asker()).Status.ExitCode()
	if err := view.Close(); err != nil {
		a.say(err.Error())
		code = cmp.Or(code, 1)
	}
	return exitCode(code)
}
