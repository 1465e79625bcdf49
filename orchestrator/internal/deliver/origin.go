// Package deliver is a run's side of the user's repository: where the user
// stood when it began, the run's branches, and moving the user's branch to its
// result and back.
//
// A run grows one commit, from where the user stood. Threads start from it, and
// the plan reads it. The user's branch moves at the very end, if at all, and
// only to a tree that has passed verify.
package deliver

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"swarm/internal/config"
	"swarm/internal/policy"
	"swarm/internal/redact"
	"swarm/internal/text"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
	"swarm/worktree/checkout"
)

// AllBranches starts the name of every branch of every run.
const AllBranches = "swarm/"

// BranchPrefix starts the name of every branch of a run.
func BranchPrefix(run string) string { return AllBranches + run + "/" }

// ResultBranch holds a run's result.
func ResultBranch(run string) string { return BranchPrefix(run) + "result" }

// Options say which run an Origin is of.
type Options struct {
	Run      string
	Recorder *recorder.Recorder
	Settings config.Settings
	// Repo is nil outside a repository, and NoRepo then says why.
	Repo   *worktree.Repo
	NoRepo error
	// Rebase has the run start anew from where the user stands.
	Rebase bool
	// Abort ends the attempt with an error.
	Abort func(error)
}

// Origin is the repository as an attempt found it.
type Origin struct {
	Options
	// Look reads the repository, the first time that it is called.
	Look func() error

	start checkout.Start
	// tips are the commits of the branches that earlier attempts left.
	tips        map[string]string
	warnOfEdits sync.Once
	redactor    func() *redact.Redactor
	// resultAt is where this attempt has put the result branch. Merges and the delivery take turns with it.
	resultAt string
}

// NewOrigin returns an Origin that has not yet looked. ctx is the attempt's.
func NewOrigin(ctx context.Context, options Options) *Origin {
	o := &Origin{Options: options, tips: map[string]string{}}
	o.redactor = sync.OnceValue(func() *redact.Redactor { return redact.New(os.Environ()) })
	o.Look = sync.OnceValue(func() error { return o.look(ctx) })
	return o
}

func startOf(o *event.Origin) checkout.Start {
	return checkout.Start{Branch: o.Branch, Head: o.Head, Base: o.Base, Dirty: o.Dirty}
}

func (o *Origin) look(ctx context.Context) (err error) {
	if o.Repo == nil {
		return fmt.Errorf("the plan works on files, so it needs a repository: %w. Run it in one, or name one with -C", o.NoRepo)
	}
	saved := recorder.Read(o.Recorder, func(run *state.Run) *event.Origin { return run.Origin })
	if saved == nil {
		if o.start, err = o.lookAtCheckout(ctx, o.Settings.Dirty); err != nil {
			return fmt.Errorf("reading the repository: %w", err)
		}
		o.Recorder.Emit(&event.Origin{Branch: o.start.Branch, Head: o.start.Head, Base: o.start.Base, Dirty: o.start.Dirty})
		return nil
	}

	o.start = startOf(saved)
	if has, err := o.Repo.Objects.Has(ctx, saved.Base); err != nil || !has && !o.Rebase {
		return cmp.Or(err, fmt.Errorf("run %[1]s began at commit %.12[2]s, which this repository no longer has. Run: swarm resume %[1]s --rebase", o.Run, saved.Base))
	}
	branches, err := o.Repo.Refs.Branches(ctx, BranchPrefix(o.Run))
	if err != nil {
		return err
	}
	for _, b := range branches {
		o.tips[b.Name] = b.Commit
	}
	if err := o.settleLanding(ctx); err != nil || !o.Rebase {
		return err
	}
	return o.rebase(ctx)
}

func (o *Origin) lookAtCheckout(ctx context.Context, dirty bool) (checkout.Start, error) {
	secrets := slices.Contains(o.Settings.Allow, string(policy.Secrets))
	return checkout.Of(o.Repo).Start(ctx, dirty, func(path string) bool { return !secrets && policy.IsSecret(path) })
}

func (o *Origin) landings() state.Landings {
	return recorder.Read(o.Recorder, func(run *state.Run) state.Landings { return run.Landings })
}

// settleLanding finds out whether a landing that was cut short took place.
func (o *Origin) settleLanding(ctx context.Context) error {
	landed := o.landings().Landing
	if landed == nil || landed.Uncommitted { // making edits twice does no harm
		return nil
	}
	name := "HEAD"
	if landed.Branch != "" {
		name = "refs/heads/" + landed.Branch
	}
	user, err := o.Repo.Refs.Resolve(ctx, name)
	if err != nil {
		return err
	}
	stands, err := holds(ctx, o.Repo, user, landed)
	if stands {
		o.Recorder.Emit(landed)
	}
	return err
}

// holds reports whether the user's commit holds a landing's change, and its result is still there.
func holds(ctx context.Context, repo *worktree.Repo, user string, l *event.Landed) (bool, error) {
	for _, commit := range []string{l.To, l.Result} {
		if has, err := repo.Objects.Has(ctx, commit); !has || user == "" || err != nil {
			return false, err
		}
	}
	return repo.Merger.Holds(ctx, user, l.From, l.To)
}

// Head returns the result so far. If there can be none, it ends the run.
func (o *Origin) Head() (string, error) {
	if err := o.Look(); err != nil {
		o.Abort(err)
		return "", err
	}
	o.warnOfEdits.Do(func() {
		if o.start.HasEdits && !o.start.Dirty {
			o.Recorder.Notice("you have uncommitted changes, which threads will not see (--dirty starts from them)")
		}
		if len(o.start.HeldBack) > 0 {
			o.Recorder.Notice("threads will not see %s, which may hold secrets (--allow secrets shows them)", text.List(o.start.HeldBack, state.Names))
		}
	})
	return recorder.Read(o.Recorder, (*state.Run).Head), nil
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// ThreadBranch names a thread's branch. A secret in a slug would get past redaction, so the title is redacted first.
func (o *Origin) ThreadBranch(id, title string) string {
	slug := strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(o.redactor().String(title)), "-"), "-")
	return BranchPrefix(o.Run) + "t/" + id + "-" + cmp.Or(strings.TrimRight(text.First(slug, 32), "-"), "thread")
}

// Tip returns the commit that an earlier attempt left on a branch, or "". Look must have succeeded.
func (o *Origin) Tip(branch string) string { return o.tips[branch] }

// Keep gives a branch's commit a branch of its own, because the first is about to move.
func (o *Origin) Keep(ctx context.Context, branch, commit string) error {
	kept := fmt.Sprintf("%sold/%.8s", BranchPrefix(o.Run), commit)
	o.Recorder.Notice("what %s held is now on %s", branch, kept)
	return o.Repo.Refs.SetBranch(ctx, kept, commit)
}

// MoveResult puts the result branch at a commit, or for "" removes it, also once ctx has ended. Look must have succeeded.
func (o *Origin) MoveResult(ctx context.Context, commit string) error {
	ctx, branch := context.WithoutCancel(ctx), ResultBranch(o.Run)
	if commit == o.resultAt && commit != "" {
		return nil
	}
	// The branch alone holds the user's own commits on it and, after an undo, the threads' work.
	tip := o.tips[branch]
	onlyCopy := recorder.Read(o.Recorder, func(run *state.Run) bool { return !run.Made(tip) || run.Undone != nil && !run.Revised })
	if o.resultAt == "" && tip != "" && tip != commit && onlyCopy {
		if err := o.Keep(ctx, branch, tip); err != nil {
			return err
		}
	}
	if o.resultAt = commit; commit == "" {
		_, err := o.Repo.Refs.DeleteBranches(ctx, []string{branch}, "", true)
		return err
	}
	return o.Repo.Refs.SetBranch(ctx, branch, commit)
}
