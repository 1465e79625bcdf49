// Package commits writes a result as history that can be pushed. It moves no branch.
//
// A run's own history is a merge commit for each thread, with prompts for messages, and only
// some of its trees have been tested. What leaves the run is a straight line of new commits:
// one for each merge, one for each thread, or one for all. The last has the very tree that
// the caller has tested. A merge that cannot stand by itself joins the next.
package commits

import (
	"context"
	"errors"
	"os"
	"strings"

	"swarm/internal/config"
	"swarm/internal/redact"
	"swarm/orchestrator/internal/gate"
	"swarm/orchestrator/state"
	"swarm/worktree"
)

// A Verifier gives a commit's nth verdict. One that it has given before costs nothing.
type Verifier interface {
	Check(ctx context.Context, commit string, n int) (gate.Check, error)
}

// Writer makes the commits of one run.
type Writer struct {
	Repo     *worktree.Repo
	Settings config.Settings
	// Run is its ID, and Goal the user's words for it, or "".
	Run, Goal string
	Verifier  Verifier
	// Hook returns a message as the user's commit-msg hook leaves it.
	Hook func(ctx context.Context, message string) (string, error)
}

// Request says which commits to make.
type Request struct {
	// Onto is the first one's parent, or "" for none. Final is a commit with the last one's tree.
	Onto, Final string
	// Merges are what Onto lacks, and Since is the commit of the run that they come after.
	Merges []state.Merge
	Since  string
}

// line is the commits so far.
type line struct {
	Writer
	tip string // "" if there is no commit yet
	// files is a commit with tip's tree.
	files    string
	redactor *redact.Redactor
}

// Write returns the last commit. It is Onto if there is nothing to change.
func (w Writer) Write(ctx context.Context, r Request) (string, error) {
	l := &line{Writer: w, tip: r.Onto, files: r.Onto, redactor: redact.New(os.Environ())}
	if r.Onto == "" {
		l.files = r.Since
	}
	start, first := l.files, 0
	one := w.Settings.Squash || strings.TrimSpace(w.Settings.Message) != ""
	for i := 0; i < len(r.Merges)-1 && !one; i++ {
		alone, err := w.alone(ctx, r.Merges[i].Commit, r.Since, start)
		if err == nil && alone != "" {
			err, first = l.add(ctx, r.Merges[first:i+1], alone, w.Settings.ByThread), i+1
		}
		if err != nil {
			return "", err
		}
	}
	err := l.add(ctx, r.Merges[first:], r.Final, w.Settings.ByThread && !one)
	return l.tip, err
}

// alone returns onto with the run's changes up to a merge, or "" if they conflict with it or fail verify there.
func (w Writer) alone(ctx context.Context, merge, since, onto string) (string, error) {
	if merge == "" {
		return "", nil
	}
	commit, err := w.Repo.Merger.Transplant(ctx, merge, since, onto)
	if errors.As(err, new(*worktree.Conflict)) {
		return "", nil
	}
	if err != nil || w.Settings.ByThread {
		return commit, err
	}
	check, err := w.Verifier.Check(ctx, commit, 0)
	if !check.OK {
		return "", err
	}
	return check.Commit, err
}

// add commits the merges, which lead to the tree of end.
func (l *line) add(ctx context.Context, merges []state.Merge, end string, byThread bool) error {
	if !byThread {
		return l.commit(ctx, end, merges)
	}
	var rest []state.Merge
	for _, m := range merges {
		if len(m.Work) == 0 {
			rest = append(rest, m)
		}
		for _, work := range m.Work {
			tree, err := l.with(ctx, work, end)
			if err != nil {
				return err
			}
			own := state.Merge{Work: []state.Work{work}}
			if work.Task.Message == "" {
				own.Message = m.Message
			}
			if err := l.commit(ctx, tree, []state.Merge{own}); err != nil {
				return err
			}
		}
	}
	return l.commit(ctx, end, rest) // what repairs and regenerated files add
}

// with returns the tree so far with a thread's work. Files in which that conflicts come from end, where they are resolved.
func (l *line) with(ctx context.Context, work state.Work, end string) (string, error) {
	tree, err := l.Repo.Merger.Replay(ctx, work.Base, work.Commit, l.files)
	conflict, ok := errors.AsType[*worktree.Conflict](err)
	if !ok {
		return tree, err
	}
	if err := l.Repo.Merger.Settle(ctx, conflict, func(string) bool { return false }); err != nil {
		return "", err
	}
	return l.Repo.Merger.Pick(ctx, conflict.Tree, end, conflict.Files)
}

// commit adds a commit of a tree, unless that would change nothing.
func (l *line) commit(ctx context.Context, tree string, merges []state.Merge) error {
	if same, err := l.Repo.Objects.SameTree(ctx, l.files, tree); same || err != nil {
		return err
	}
	message, err := l.message(ctx, tree, merges)
	if err == nil && l.Settings.Signoff {
		message, err = l.Repo.Objects.SignOff(ctx, message)
	}
	if err == nil && !l.Settings.NoHook {
		message, err = l.Hook(ctx, message)
	}
	if err != nil {
		return err
	}
	l.tip, err = l.Repo.Objects.Commit(ctx, tree, strings.Fields(l.tip), message)
	l.files = l.tip
	return err
}
