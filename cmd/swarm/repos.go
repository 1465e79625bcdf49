package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/redact"
	"swarm/internal/ui"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

func (a *app) addReposFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.repos, "repos", "", "do it in each repository of a `FILE`, which has a path or a URL on each line")
}

// startSet is start, for each repository of --repos.
func (a *app) startSet(ctx context.Context, r orchestrator.Request) error {
	if r.PlanOnly != nil || r.Meta.Conversation {
		return errors.New("--repos needs a task to carry out in each repository, and no --plan-only")
	}
	if r.Meta.DryRun {
		return errors.New("--dry-run lists the threads of one repository. To try a plan on a few of a list, use --sample")
	}
	return a.driveSet(ctx, func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Set, error) {
		return e.StartSet(ctx, a.input(a.repos), r)
	})
}

// onSet resumes a set, or with delivers lands or publishes it. It reports false if the run is no set.
func (a *app) onSet(cmd *cobra.Command, args []string, delivers bool) (bool, error) {
	stored, err := a.findRun(cmd.Context(), args)
	if err != nil || !orchestrator.IsSet(stored) {
		return false, nil //nolint:nilerr // the caller meets it again
	}
	return true, a.driveSet(cmd.Context(), func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Set, error) {
		return e.ResumeSet(ctx, stored, a.overrides(cmd), delivers)
	})
}

func (a *app) driveSet(ctx context.Context, open func(context.Context, *orchestrator.Engine) (*orchestrator.Set, error)) error {
	e, err := a.engine(ctx)
	if err != nil {
		return err
	}
	ctx, interrupts := watchInterrupts(ctx)
	defer interrupts.stop()
	set, err := open(ctx, e)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if a.json {
		view := ui.New(ui.Options{Stdout: a.stdout, Stderr: a.stderr, JSON: true})
		view.Handle(event.Event{Time: time.Now(), Body: new(set.Meta())})
		result := set.Drive(ctx, func(event.RepoReport) {})
		view.Handle(event.Event{Time: time.Now(), Body: result})
		return cmp.Or[error](view.Close(), exitCode(result.Status.ExitCode()))
	}
	view := ui.NewRepos(a.stderr)
	result := set.Drive(ctx, func(r event.RepoReport) {
		if !a.quiet {
			view.Update(r)
		}
	})
	view.Close()
	return cmp.Or[error](ui.ShowRepos(a.stderr, result), exitCode(result.Status.ExitCode()))
}

// showSet reads each repository's own log, which may have moved on since the set's.
func (a *app) showSet(ctx context.Context, run *display.Run, asJSON bool) error {
	e, err := a.engine(ctx)
	if err != nil {
		return err
	}
	reports, err := e.Reports(run.Set.Members)
	if err != nil {
		return err
	}
	record, now := ui.Describe(run, time.Now()), orchestrator.ResultOf(run.ID(), reports)
	safe, _ := format.Scrubber{Redact: redact.New(os.Environ()).String}.Body(now)
	record.Repos, record.Usage, record.Landed = safe.(*event.Result).Repos, now.Usage, now.Landed
	if asJSON {
		return ui.WriteJSON(a.stdout, record)
	}
	return ui.ShowRepos(a.stdout, &record.Result)
}
