package orchestrator

import (
	"context"
	"errors"
	"fmt"

	"swarm/internal/forge"
	"swarm/orchestrator/internal/publish"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// checkPulls refuses, before anything is paid for, a run whose requests could not be opened.
func (s *Session) checkPulls(ctx context.Context) error {
	repo := s.engine.Repo
	if s.meta.Pulls == nil || s.meta.DryRun {
		return nil
	} else if repo == nil {
		return fmt.Errorf("--pr needs a repository: %w", s.engine.NoRepo)
	}
	branch, head, err := repo.Refs.Head(ctx)
	if err != nil {
		return err
	}
	target, err := publish.Aim(ctx, repo, branch, *s.meta.Pulls, s.engine.sayf)
	if err != nil {
		return err
	}
	tips := map[string]string{target.Base: head}
	if isBase := s.overrides.inClone && head != "" && target.Base == branch; !isBase { // a new clone needs no second look
		if tips, err = target.FindBase(ctx, repo); err != nil {
			return err
		}
	}
	if err := target.CheckToken(ctx); err != nil || s.meta.Pulls.Split != "owners" {
		return err
	}
	if err := repo.Remotes.Fetch(ctx, target.Remote, target.Base, tips[target.Base]); err != nil {
		return err
	}
	_, err = publish.OwnersRules(ctx, repo, target.Site.Kind, tips[target.Base])
	return err
}

func (e *Engine) sayf(format string, args ...any) { e.Say(fmt.Sprintf(format, args...)) }

func (e *Engine) eachPublished(ctx context.Context, members []event.Member, f func(*Engine, memberRun) error) error {
	return e.eachMember(ctx, members, func(there *Engine, r memberRun) error {
		if r.State.Pulls.Latest == nil {
			return nil
		}
		return f(there, r)
	})
}

func (e *Engine) forgeOf(ctx context.Context, id string, pulls *state.Pulls) (forge.Forge, error) {
	if pulls.Latest == nil {
		return nil, fmt.Errorf("run %[1]s has no pull request. Open one with: swarm pr %[1]s", id)
	}
	return forge.Site(pulls.Latest.Site).Open(ctx, e.sayf)
}

// PullStatuses asks the forge about every request that a run has had.
func (e *Engine) PullStatuses(ctx context.Context, id string, run *state.Run) (statuses []forge.Status, _ error) {
	statuses = []forge.Status{}
	if run.Meta.Mode == event.ModeRepos {
		err := e.eachPublished(ctx, run.Set.Members, func(there *Engine, r memberRun) error {
			more, err := there.PullStatuses(ctx, r.Run, r.State)
			statuses = append(statuses, more...)
			return err
		})
		return statuses, err
	}
	f, err := e.forgeOf(ctx, id, &run.Pulls)
	if err != nil {
		return nil, err
	}
	for _, p := range run.Pulls.InOrder() {
		status := forge.Status{Branch: p.Branch, Title: p.Title, Checks: forge.NoChecks, Review: forge.NoReview}
		r, err := publish.Lookup(ctx, f, p)
		if r != nil && err == nil {
			status.Number, status.URL, status.State, status.Draft, status.Conflicts = r.Number, r.URL, r.State, r.Draft, r.Conflicts
			status.Title = r.Title
			status.Checks, status.Review, err = f.Progress(ctx, *r)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the request for %s: %w", p.Branch, err)
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// ClosePulls withdraws a run's open requests, and returns their addresses.
func (e *Engine) ClosePulls(ctx context.Context, id string) (closed []string, err error) {
	if stored, err := e.Find(ctx, id); err == nil && IsSet(stored) {
		events, err := stored.Events()
		err = errors.Join(err, e.eachPublished(ctx, state.New(events...).Set.Members, func(there *Engine, r memberRun) error {
			more, err := there.ClosePulls(ctx, r.Run)
			closed = append(closed, more...)
			return err
		}))
		return closed, err
	}
	t, run, err := e.take(ctx, id)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.log.Close()) }()
	f, err := e.forgeOf(ctx, t.log.ID, &run.Pulls)
	if err != nil {
		return nil, err
	}
	return publish.Withdraw(ctx, t.recorder, f, run.Pulls.InOrder())
}

// pullsFor returns how an attempt is to publish its result, or nil if it is to land it.
func pullsFor(run *state.Run, given *event.PullOptions) *event.PullOptions {
	if given == nil && run.Meta.Pulls == nil {
		return nil
	}
	return run.Pulls.Options(given, run.Meta.Pulls)
}
