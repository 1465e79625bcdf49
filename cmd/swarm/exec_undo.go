package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"swarm/internal/inplace"
	"swarm/internal/text"
)

// undoExec takes back the numbered changes of an exec run, or all of them. With list it only shows them.
func (a *app) undoExec(ctx context.Context, at *attempt, numbers []int, list bool) (err error) {
	changes, err := inplace.Open(ctx, inplace.Options{
		Folder: at.meta.Folder, ExtraDirs: at.meta.Exec.AllowDirs, SwarmDirs: []string{at.dirs.State, at.dirs.Cache}, Repo: at.repo,
		RunDir: at.log.Dir, Events: at.log, Earlier: at.earlier,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, changes.Close()) }()
	if list {
		_, err := a.stdout.WriteString(text.Block(listChanges(changes.History)))
		return err
	}
	restored, err := changes.Undo(numbers...)
	if err != nil {
		return err
	}
	what := "its files were already as they had been before"
	if len(restored) > 0 {
		what = "reverted " + text.List(restored, 5)
	}
	a.say(fmt.Sprintf("undid changes of run %s: %s", at.log.ID, what))
	return nil
}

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

// diffExec is the patch of each change that stands, in order.
func diffExec(h inplace.History, stat bool) string {
	if stat {
		return listChanges(h)
	}
	var s strings.Builder
	for _, c := range h.Standing() {
		s.WriteString(c.Diff)
	}
	return s.String()
}
