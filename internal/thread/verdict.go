package thread

import (
	"context"
	"errors"
	"strings"

	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/internal/text"
	"swarm/worktree/pool"
)

// A run of the verify command gives a verdict. It has a sandbox.VerdictCache, so
// it finds nothing that a thread downloaded or built, and leaves nothing behind.

// check runs the run's verify command, which the orchestrator logs.
func (r *running) check(ctx context.Context) (Outcome, error) {
	printed := &text.Buffer{Tail: reportLimit}
	if r.setupDownloads() {
		// The worktree's own setup passed, but downloaded into the threads' cache.
		// So only verify can say whether a failure here matters.
		if _, err := r.shell(ctx, r.asSetup(r.place, &text.Buffer{}), r.host.Events); err != nil {
			return outcomeOf("", err), onlyFatal(ctx, err)
		}
	}
	status, err := r.shell(ctx, asCheck(r.place, r.Task.Command, printed), r.host.Events)
	if status != 0 && err == nil {
		err = &exitError{status: status}
	}
	return outcomeOf(printed.End(reportLimit), err), onlyFatal(ctx, err)
}

// setupDownloads reports whether there is a setup command, and it has the network.
func (l *Local) setupDownloads() bool {
	return strings.TrimSpace(l.Settings.Setup) != "" && len(l.Grants.List().Only(policy.Network, policy.Install)) > 0
}

// warmUp fills the cache that verdicts start with, once, so that each of them
// need not download and compile everything again. It works on the user's own
// commit. If it fails, verdicts are only slower.
func (l *Local) warmUp(ctx context.Context, verify string) {
	if l.Repo.Root == "" || l.Settings.NoSandbox {
		return
	}
	build := l.Sandbox.WarmUp(verify)
	if build == "" && !l.setupDownloads() {
		return
	}
	l.warm.Do(func() { _ = l.runTrusted(ctx, build) })
}

func (l *Local) runTrusted(ctx context.Context, build string) error {
	ctx, cancel := context.WithTimeout(ctx, l.Settings.VerifyTimeout.Duration)
	defer cancel()
	_, head, err := l.Repo.Refs.Head(ctx)
	if err != nil || head == "" {
		return err
	}
	tree, err := l.pool.Acquire(ctx, pool.Lease{Base: head})
	if err != nil {
		return err
	}
	defer tree.Release()
	place, unread := commandIn(tree.Dirs), &text.Buffer{}
	place.Cache = sandbox.TrustedCache
	if l.setupDownloads() {
		_, err = l.shell(ctx, l.asSetup(place, unread), l.Events)
	}
	if build != "" {
		_, buildErr := l.shell(ctx, withScript(place, build, unread, unread), l.Events)
		err = errors.Join(err, buildErr)
	}
	return err
}
