package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/runlog"
	"swarm/internal/text"
	"swarm/orchestrator"
	"swarm/worktree/pool"
)

func (a *app) cleanCommand() *cobra.Command {
	var age time.Duration
	var force bool
	cmd := &cobra.Command{
		Use:   "clean [RUN]",
		Short: "Free worktrees, merged branches and old runs",
		Long: `Clean removes this repository's idle worktrees, the branches of runs that your branch already holds,
and the logs of finished runs that are old. Unmerged work and unfinished runs stay, unless --force is given.
A run that is named, or --force, needs no age.`,
		Example: `  swarm clean
  swarm clean --older-than 24h
  swarm clean k3f9qa --force`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("older-than") && (force || len(args) > 0) {
				age = 0
			}
			return a.clean(cmd.Context(), args, orchestrator.CleanOptions{Before: time.Now().Add(-age), Force: force})
		},
	}
	cmd.Flags().DurationVar(&age, "older-than", 7*24*time.Hour, "the age at which a run's log goes")
	cmd.Flags().BoolVarP(&force, "force", "f", false, "also delete unmerged branches and unfinished runs")
	return cmd
}

func (a *app) clean(ctx context.Context, args []string, options orchestrator.CleanOptions) error {
	p, runs, err := a.runsToClean(ctx, args)
	if err != nil {
		return err
	}
	var worktrees, branches, removed int
	if p.repo != nil {
		// This comes first: it commits what killed threads left, which the branches then hold.
		idle := pool.New(p.repo, filepath.Join(p.poolDir(), p.repo.Key), pool.Options{})
		worktrees, err = idle.Clean(ctx)
		if err := errors.Join(err, idle.Close()); err != nil {
			return err
		}
	}
	for _, run := range runs {
		cleaned, failure := orchestrator.Clean(ctx, p.repo, run, options)
		err = errors.Join(err, failure)
		branches += len(cleaned.Deleted)
		switch {
		case cleaned.Removed:
			removed++
		case cleaned.Active:
			a.say(fmt.Sprintf("kept run %s: it is running", run.ID))
		case len(cleaned.Kept) > 0:
			a.say(fmt.Sprintf("kept unmerged work on %s. To delete it, run: swarm clean %s --force", text.List(cleaned.Kept, 3), run.ID))
		}
	}
	a.say(fmt.Sprintf("removed worktrees: %d, branches: %d, runs: %d", worktrees, branches, removed))
	return err
}

func (a *app) runsToClean(ctx context.Context, args []string) (*place, []runlog.Run, error) {
	p, err := a.here(ctx)
	if err != nil {
		return nil, nil, err
	}
	runs, err := p.store.List()
	if err != nil || len(args) == 0 {
		return p, runs, err
	}
	for _, run := range runs {
		if run.ID == args[0] {
			return p, []runlog.Run{run}, nil
		}
	}
	return nil, nil, fmt.Errorf("there is no run %q here. List them with: swarm runs", args[0])
}
