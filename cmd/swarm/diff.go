package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"swarm/internal/inplace"
	"swarm/internal/text"
	"swarm/orchestrator"
	"swarm/protocol/event"
	"swarm/worktree"
)

func (a *app) diffCommand() *cobra.Command {
	var threadID string
	var stat bool
	cmd := &cobra.Command{
		Use:   "diff [RUN]",
		Short: "Print what a run, or one of its threads, changed",
		Example: `  swarm diff --stat
  swarm diff k3f9qa --thread t4 | git apply`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			out, err := a.diff(cmd.Context(), args, threadID, stat)
			if err != nil {
				return err
			}
			if out == "" {
				a.say("no changes")
			}
			if term.IsTerminal(int(a.stdout.Fd())) {
				out = text.Block(out)
			}
			_, err = a.stdout.WriteString(out)
			return err
		},
	}
	cmd.Flags().StringVar(&threadID, "thread", "", "the changes of the thread with this `ID`, merged or not")
	cmd.Flags().BoolVar(&stat, "stat", false, "list the files, with their line counts")
	return cmd
}

func (a *app) diff(ctx context.Context, args []string, threadID string, stat bool) (string, error) {
	run, err := a.findRun(ctx, args)
	if err != nil {
		return "", err
	}
	events, err := run.Events()
	if err != nil {
		return "", err
	}
	if meta := last[*event.Meta](events); meta != nil && meta.Mode == event.ModeExec {
		return diffExec(inplace.HistoryOf(events), stat), nil
	}
	p, _, err := a.placeOf(ctx, run, events)
	if err != nil || p.repo == nil {
		return "", err
	}
	from, to, err := orchestrator.Span(ctx, p.repo, run.ID, events, threadID)
	if err != nil || from == to {
		return "", err
	}
	if stat {
		changes, err := p.repo.Diffs.Changes(ctx, from, to)
		return statLines(changes), err
	}
	patch, _, err := p.repo.Diffs.Diff(ctx, from, to, 0)
	return patch, err
}

func statLines(changes worktree.Changes) string {
	var s strings.Builder
	for _, f := range changes.Files {
		size := fmt.Sprintf("+%d -%d", f.Added, f.Deleted)
		if f.Binary {
			size = "binary"
		}
		fmt.Fprintf(&s, "%-8s  %-12s  %s\n", f.Status, size, f.Path)
	}
	return s.String() + changes.Stat() + "\n"
}
