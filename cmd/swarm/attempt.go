package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/runlog"
	"swarm/internal/sandbox"
	"swarm/internal/thread"
	"swarm/internal/ui"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

// attempt is one go at a run: its first, a resume, or a landing.
type attempt struct {
	*place
	log      *runlog.Log
	earlier  []event.Event
	meta     *event.Meta
	settings config.Settings
	grants   policy.Grants
	budget   *budget.Budget // nil, unless it is shared with other runs
}

// prepare resolves the settings of an attempt, and notes them in its Meta.
func (a *app) prepare(p *place, meta *event.Meta) (*attempt, error) {
	settings, _, err := a.settings(p.root(), meta.Flags)
	if err != nil {
		return nil, err
	}
	grants, err := policy.ParseGrants(settings.Allow)
	if err != nil {
		return nil, err
	}
	meta.Schema, meta.Version, meta.Folder, meta.Git = event.Schema, version(), p.folder, p.repo != nil
	meta.Model, meta.Verify = settings.Model, settings.Verify
	meta.MaxSteps, meta.MaxTokens, meta.BudgetUSD = settings.MaxSteps, settings.MaxTokens, settings.Budget
	meta.Grants, meta.Network, meta.Sandbox = grants.Strings(), grants.Has(policy.Network) || settings.NoSandbox, "on"
	if settings.NoSandbox {
		meta.Sandbox = string(sandbox.Off)
		settings.Notices = append(settings.Notices, "the sandbox is OFF: commands run with all of your own access to files, secrets and the network")
	}
	return &attempt{place: p, meta: meta, settings: settings, grants: grants}, nil
}

// reopen takes a run that args name for another attempt. flags add to those that it had.
func (a *app) reopen(ctx context.Context, args, flags []string) (_ *attempt, err error) {
	run, err := a.findRun(ctx, args)
	if err != nil {
		return nil, err
	}
	log, earlier, err := run.Open()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, log.Close())
		}
	}()
	p, before, err := a.placeOf(ctx, run, earlier)
	if err != nil {
		return nil, err
	}
	meta := *before
	meta.Resumed, meta.DryRun, meta.Flags = true, false, slices.Concat(before.Flags, grantedForRun(earlier), flags)
	at, err := a.prepare(p, &meta)
	if err != nil {
		return nil, err
	}
	// The gate stays unless a flag lifts it, and the model unless another is set.
	if s := &at.settings; s.Verify == "" && !slices.Contains(meta.Flags, "--verify=") {
		s.Verify, meta.Verify = before.Verify, before.Verify
	} else if s.Verify != before.Verify && before.Verify != "" {
		s.Notices = append(s.Notices, fmt.Sprintf("the verify command was %q, and is now %q", before.Verify, s.Verify))
	}
	if s := &at.settings; s.Model == "" {
		s.Model, s.SubModel, s.ThreadModel = before.Model, cmp.Or(s.SubModel, before.Model), cmp.Or(s.ThreadModel, before.Model)
		meta.Model = s.Model
	}
	meta.Flags = slices.Concat(before.Flags, flags)
	at.log, at.earlier = log, earlier
	return at, nil
}

// grantedForRun returns, as flags, the grants that the user gave when asked.
func grantedForRun(events []event.Event) (flags []string) {
	for _, e := range events {
		if d, ok := e.Body.(*event.Decision); ok && d.ForRun && d.Grant != "" {
			flags = append(flags, "--allow="+d.Grant)
		}
	}
	return flags
}

// drive wires a run together, shows it, and hands it to do. It closes the log.
func (a *app) drive(ctx context.Context, at *attempt, do func(context.Context, *orchestrator.Run, ui.View) *event.Result) error {
	grants := policy.NewRunGrants(at.grants)
	remote, err := a.joinCluster(ctx, at, grants)
	if err != nil && at.meta.Resumed {
		return errors.Join(err, at.log.Close())
	} else if err != nil {
		return errors.Join(err, at.log.Remove())
	}
	models := llm.New(llm.OptionsFrom(at.settings))
	defer models.Close()
	local := thread.NewLocal(thread.Options{
		Repo: at.repo, Settings: at.settings, Grants: grants, Models: models, Events: at.log,
		Sandbox: sandbox.New(sandbox.Options{CacheDir: at.buildCache(), Off: at.settings.NoSandbox}),
		PoolDir: at.poolDir(), ScratchDir: filepath.Join(at.log.Dir, "scratch"), AuditLog: filepath.Join(at.log.Dir, policy.AuditFile),
	})
	if at.meta.Resumed {
		if err := local.Salvage(ctx); err != nil {
			return errors.Join(err, local.Close(), at.log.Close())
		}
	}

	runner, leave := thread.Runner(local), func() error { return nil }
	if remote != nil {
		runner, leave = remote, remote.Close
	}

	ctx, interrupts := watchInterrupts(ctx)
	defer interrupts.stop()
	var run *orchestrator.Run
	controls := ui.Controls{Interrupt: interrupts.raise, CancelThread: func(id string) { run.CancelThread(id) }}
	if at.repo != nil {
		controls.Diff = func(ctx context.Context, from, to string, limit int) (string, bool, error) {
			return at.repo.Diffs.Diff(ctx, from, to, limit)
		}
	}
	view := ui.New(ui.Options{
		Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr, JSON: a.json, Quiet: a.quiet, Earlier: at.earlier, Controls: controls,
	})
	run = orchestrator.New(orchestrator.Options{
		Log: at.log, Earlier: at.earlier, Meta: at.meta, Settings: at.settings,
		Repo: at.repo, NoRepo: at.noRepo, Models: models, Runner: runner, Asker: view.Asker(), SharedBudget: at.budget,
	})
	at.log.Watch(view.Handle)
	interrupts.onSecond(func() {
		run.Abandon()
		_ = view.Close() // there is no time left to report anything
	})

	result := do(ctx, run, view)
	code := result.Status.ExitCode()
	if err := view.Close(); err != nil {
		a.say(err.Error())
		code = cmp.Or(code, 1)
	}
	// The result stands whatever becomes of the tidying up.
	if err := errors.Join(leave(), local.Close(), at.dropLargeContext(result), at.log.Close()); err != nil {
		a.say("tidying up: " + err.Error())
	}
	return exitCode(code)
}
