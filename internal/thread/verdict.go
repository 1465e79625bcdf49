package thread

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"swarm/internal/awake"
	"swarm/internal/deps"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/internal/text"
	"swarm/worktree/pool"
)

// A run of the verify command gives the verdict that a fresh clone would. Setup
// runs on its very tree, and copied dependencies count only while the manifests
// are the user's. It has a sandbox.VerdictCache, so it finds nothing that a
// thread downloaded or built, and leaves nothing behind.

// check runs setup and the run's verify command, which the orchestrator logs.
func (r *running) check(ctx context.Context) (Outcome, error) {
	again, err := r.reinstall(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if setup := cmp.Or(strings.TrimSpace(r.Settings.Setup), again.Install); setup != "" {
		if printed, err := r.judge(ctx, r.asSetup(r.place), again.Prepare+again.Activate+setup); err != nil {
			out := outcomeOf(printed, r.setupFailure(setup, again.Changed, err))
			out.SetupFailed = true
			return out, onlyFatal(ctx, err)
		}
	}
	printed, err := r.judge(ctx, r.place, again.Activate+r.Task.Command)
	out := outcomeOf(printed, err)
	if exit, ok := errors.AsType[*exitError](err); ok && (exit.status == notFound || strings.Contains(out.Output, "] Error 127")) { // make has a status of its own
		if out.Missing = r.missingProgram(ctx, out.Output); out.Missing == "" {
			out.Missing = r.missingDeeper(ctx, out.Output)
		}
	}
	return out, onlyFatal(ctx, err)
}

// regenerate runs a command of [regenerate], which may download as setup does.
func (r *running) regenerate(ctx context.Context) (Outcome, error) {
	place := r.asSetup(r.place)
	if r.hasSetup() { // it may bring the tool, and it may well fail on the lock file that is to be made
		_, _ = r.shell(ctx, asCheck(place, r.Settings.Setup, &text.Buffer{}), r.host.Events)
	}
	printed, err := r.judge(ctx, place, r.Task.Command)
	return outcomeOf(printed, err), onlyFatal(ctx, err)
}

// judge runs one of a verdict's commands, and returns what it printed.
func (r *running) judge(ctx context.Context, c sandbox.Command, script string) (string, error) {
	printed := checkOutput()
	c = asCheck(c, script, printed)
	status, err := r.shell(ctx, c, r.host.Events)
	if status != 0 && err == nil {
		err = &exitError{status: status}
		r.explain(ctx, c, wholeOf(printed))
	}
	return reportOf(printed), err
}

// reinstall drops the copied dependencies that do not fit the tree's manifests.
func (r *running) reinstall(ctx context.Context) (deps.Reinstall, error) {
	if r.pools.installed == nil || !r.pools.installed.CanGoStale() {
		return deps.Reinstall{}, nil
	}
	tracked, err := r.Repo.Objects.Files(ctx, r.Base, r.pools.installed.Globs())
	if err != nil {
		return deps.Reinstall{}, err
	}
	return r.pools.installed.Reinstall(r.tree.Path, tracked)
}

// setupFailure words the failure of a verdict's setup. changed are the manifests that made it install from nothing.
func (r *running) setupFailure(setup string, changed []string, err error) error {
	if len(changed) == 0 || r.mayDownload() || !errors.As(err, new(*exitError)) {
		return fmt.Errorf("setup (%s) failed, so verify did not run: %w", setup, err)
	}
	return &policy.BlockedError{Grant: policy.Install, Command: setup, Reason: fmt.Sprintf(
		"%s changed, and the dependencies cannot be installed from your caches. Add: --allow install", text.List(changed, 3))}
}

// mayDownload reports whether setup has the network.
func (l *Local) mayDownload() bool {
	return len(l.Grants.List().Only(policy.Network, policy.Install)) > 0
}

// warmUp fills the cache that verdicts start with, once, so that each of them
// need not download and compile everything again. It works on the user's own
// commit. If it fails, verdicts are only slower.
func (l *Local) warmUp(ctx context.Context, verify string) {
	if l.Repo.Root == "" || l.Settings.NoSandbox {
		return
	}
	build, download := l.Sandbox.WarmUp(verify), l.hasSetup() && l.mayDownload()
	if build != "" || download {
		l.warm.Do(func() { _ = l.runTrusted(ctx, download, build) })
	}
}

func (l *Local) runTrusted(ctx context.Context, setup bool, build string) error {
	ctx, cancel := awake.WithTimeout(ctx, l.Settings.VerifyTimeout.Duration)
	defer cancel()
	_, head, err := l.Repo.Refs.Head(ctx)
	if err != nil || head == "" {
		return err
	}
	pools, err := l.openPools(ctx, head)
	if err != nil {
		return err
	}
	tree, err := pools.checks.Acquire(ctx, pool.Lease{Base: head})
	if err != nil {
		return err
	}
	defer tree.Release()
	place, unread := commandIn(tree.Dirs), &text.Buffer{}
	place.Cache = sandbox.TrustedCache
	if setup {
		_, err = l.shell(ctx, asCheck(l.asSetup(place), l.Settings.Setup, unread), l.Events)
	}
	if build != "" {
		_, buildErr := l.shell(ctx, withScript(place, build, unread, unread), l.Events)
		err = errors.Join(err, buildErr)
	}
	return err
}
