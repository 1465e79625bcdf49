package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"swarm/internal/inplace"
	"swarm/internal/text"
	"swarm/worktree"
)

func diffCommand(a *app) *cobra.Command {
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
	e, err := a.engine(ctx)
	if err != nil {
		return "", err
	}
	d, err := e.Diff(ctx, runID(args), threadID)
	switch {
	case err != nil:
		return "", err
	case d.Exec != nil && stat:
		return listChanges(*d.Exec), nil
	case d.Exec != nil:
		var patch strings.Builder
		for _, c := range d.Exec.Standing() {
			patch.WriteString(c.Diff)
		}
		return patch.String(), nil
	case d.From == d.To:
		return "", nil
	case stat:
		changes, err := d.Repo.Diffs.Changes(ctx, d.From, d.To)
		return statLines(changes), err
	}
	patch, _, err := d.Repo.Diffs.Diff(ctx, d.From, d.To, 0)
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

// listChanges numbers the changes of an exec run.
func listChanges(h inplace.History) string {
	var s strings.Builder
	for _, c := range h.Changes {
		kind := "modified"
		switch {
		case h.Undone[c.Change]:
			kind = "undone"
		case c.Before.Content == "":
			kind = "added"
		case c.After.Content == "":
			kind = "deleted"
		}
		fmt.Fprintf(&s, "%3d  %-8s  %s\n", c.Change, kind, c.Path)
	}
	return s.String()
}
