package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/failure"
	"swarm/internal/thread"
	"swarm/orchestrator/internal/commits"
	"swarm/orchestrator/internal/gate"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
	"swarm/worktree/checkout"
)

// landTries bounds how often landing starts over because the user committed again.
const landTries = 5

// A Verifier says whether a commit passes the run's tests.
type Verifier interface {
	Verify(ctx context.Context, commit string) (gate.Check, error)
	Command() string
}

// A Receipt says where a result went.
type Receipt struct {
	// Landed is the commit that the user now has, or "".
	Landed string
	// Held says why the result stays on its branch, as the user wished.
	Held string
	// Pulls are the parts of a result that goes out as pull requests.
	Pulls []event.Pull
}

// A Refusal is why a result could not be delivered. It makes the run partial, and is no error of the run's.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrResultFails is part of a refusal that is for the result's own failure of verify.
var ErrResultFails = errors.New("the result fails verify")

// ErrDiverged is part of a refusal that a rebase of the run would mend.
var ErrDiverged = errors.New("the user's branch no longer fits the result")

func (l Landing) diverged(how string) error {
	return errors.Join(Refusal(fmt.Sprintf("%s. To go on from your branch as it is now, run: %s", how, state.Next{Action: state.Rebase}.Command(l.Run))), ErrDiverged)
}

// Hold delivers a result by testing it and leaving it on its branch.
type Hold struct {
	Verifier Verifier
	Why      string
}

// Deliver implements the session's Deliverer.
func (h Hold) Deliver(ctx context.Context, result state.Merged) (Receipt, error) {
	_, err := resultMustPass(ctx, h.Verifier, result.Commit)
	return Receipt{Held: h.Why}, err
}

// mustPass returns the commit that passed: the given one, or that with the files that verify regenerates.
func mustPass(ctx context.Context, v Verifier, commit, what string) (string, error) {
	check, err := v.Verify(ctx, commit)
	if err == nil && !check.OK {
		err = Refusal(strings.TrimSpace(fmt.Sprintf("verify (%s) fails on %s:\n%s", v.Command(), what, failure.Excerpt(check.Output, 10))))
	}
	return check.Commit, err
}

func resultMustPass(ctx context.Context, v Verifier, commit string) (string, error) {
	passed, err := mustPass(ctx, v, commit, "the result")
	if errors.As(err, new(Refusal)) {
		err = errors.Join(err, ErrResultFails)
	}
	return passed, err
}

// Landing delivers a result by moving the user's branch to a tree that holds it and passes verify.
type Landing struct {
	*Origin
	Verifier Verifier
	Commits  commits.Writer
	// Again is set if the user has asked for this landing, perhaps for a second time.
	Again bool
}

// Deliver implements the session's Deliverer. Look must have succeeded.
func (l Landing) Deliver(ctx context.Context, result state.Merged) (Receipt, error) {
	for try := 1; ; try++ {
		landed, err := l.try(ctx, result)
		notLanded, refused := errors.AsType[*checkout.NotLanded](err)
		switch {
		case refused && notLanded.Reason == checkout.Moved && try < landTries:
			continue
		case refused && notLanded.Reason == checkout.Reset && l.start.Branch != "" && notLanded.Detail != l.start.Branch:
			return Receipt{}, l.diverged(notLanded.Detail + " lacks the commit at which the run started")
		case refused && notLanded.Reason == checkout.Reset:
			return Receipt{}, l.diverged(notLanded.Error())
		case refused:
			return Receipt{}, Refusal(notLanded.Error() + ". " + notLanded.Advice() + ", then run: swarm land " + l.Run)
		case errors.Is(err, thread.ErrHookRefused):
			return Receipt{}, Refusal(fmt.Sprintf("%v\nTo give a message that it takes, run: swarm land %s -m MESSAGE. To land without it, add --no-hook", err, l.Run))
		case err != nil:
			return Receipt{}, err
		case !landed.Uncommitted:
			l.dropMergedBranches(context.WithoutCancel(ctx), landed.Result)
		}
		return Receipt{Landed: landed.To}, nil
	}
}

// destination is the run's start, on the branch that is to take the result. That is the one that the
// user is on, if they have asked for this landing or have landed the run there before.
func (l Landing) destination(ctx context.Context) (checkout.Start, error) {
	start := l.start
	on, _, err := l.Repo.Refs.Head(ctx)
	before := slices.ContainsFunc(l.landings().Landed, func(landed *event.Landed) bool { return landed.Branch == on })
	if on != "" && !strings.HasPrefix(on, BranchPrefix(l.Run)) && (l.Again || before) {
		start.Branch = on
	}
	return start, err
}

func (l Landing) try(ctx context.Context, result state.Merged) (*event.Landed, error) {
	start, err := l.destination(ctx)
	if err != nil {
		return nil, err
	}
	user, err := checkout.Of(l.Repo).Position(ctx, start)
	if err != nil {
		return nil, err
	}
	last, err := l.lastStanding(ctx, user.Commit)
	if err != nil {
		return nil, err
	}
	landed := &event.Landed{Branch: start.Branch, From: user.Commit, To: result.Commit, Uncommitted: start.Dirty, Result: result.Commit, Threads: state.IDs(result.Threads)}
	since := l.alreadyLanded(last, landed.Threads)
	switch {
	case !start.Dirty:
		if landed.To, err = l.target(ctx, user, result, since, last); landed.To == user.Commit {
			return landed, err
		}
	case since == result.Commit && !l.Again:
		return landed, nil
	default:
		_, err = l.verify(ctx, user, landed.To)
	}
	if err != nil {
		return nil, err
	}
	// No branch of the user's will hold the run's own commits, which a resume and the threads' diffs need.
	if err := l.Repo.Refs.Pin(ctx, l.Run, result.Commit); err != nil {
		return nil, err
	}
	if err := l.Recorder.Record((*event.Landing)(landed)); err != nil {
		return nil, err
	}
	if err := l.move(ctx, checkout.LandRequest{Start: start, Expect: user.Commit, Commit: landed.To, Since: since, Reflog: "swarm: land " + l.Run}); err != nil {
		return nil, err
	}
	l.Recorder.Emit(landed) // if this is not stored, settleLanding finds it out later
	return landed, nil
}

// target makes and tests the commits that the user's branch should gain, and returns the last.
func (l Landing) target(ctx context.Context, user checkout.Position, result state.Merged, since string, last *event.Landed) (string, error) {
	final, err := l.combine(ctx, user.Commit, result.Commit, since, last)
	if err != nil {
		return "", err
	}
	if user.Commit != "" {
		if same, err := l.Repo.Objects.SameTree(ctx, user.Commit, final); same || err != nil {
			return user.Commit, err
		}
	}
	if final, err = l.verify(ctx, user, final); err != nil {
		return "", err
	}
	request, err := l.request(ctx, user.Commit, final, result, since, last)
	if err != nil {
		return "", err
	}
	return l.Commits.Write(ctx, request)
}

func (l Landing) move(ctx context.Context, request checkout.LandRequest) error {
	// Git cannot say whether uncommitted edits were kept. Asked to land again, make them all, unless they clash.
	if request.Start.Dirty && l.Again && request.Since != "" {
		whole := request
		whole.Since = ""
		if err := checkout.Of(l.Repo).Land(ctx, whole); !errors.As(err, new(*checkout.NotLanded)) {
			return err
		}
	}
	return checkout.Of(l.Repo).Land(ctx, request)
}

// verify tests what the user will have once commit has landed.
func (l Landing) verify(ctx context.Context, user checkout.Position, commit string) (string, error) {
	if !user.Moved || !l.Settings.Verifies() {
		return resultMustPass(ctx, l.Verifier, commit)
	}
	if l.start.Dirty {
		now, err := l.lookAtCheckout(ctx, true)
		if err != nil {
			return "", err
		}
		commit, err = l.Repo.Merger.Transplant(ctx, commit, l.start.Base, now.Base)
		if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
			err = &checkout.NotLanded{Reason: checkout.Edits, Files: conflict.Files}
		}
		if err := errors.Join(err, checkout.Of(l.Repo).Forget(ctx, now)); err != nil {
			return "", err
		}
	}
	passed, err := mustPass(ctx, l.Verifier, commit, "the result merged with your new commits")
	if why, fails := errors.AsType[Refusal](err); fails {
		err = errors.Join(why+Refusal("\nTo have the threads repaired on your branch as it is now, run: "+state.Next{Action: state.Rebase}.Command(l.Run)), ErrDiverged)
	}
	return passed, err
}

// dropMergedBranches deletes the threads' branches that a landed result holds.
func (l Landing) dropMergedBranches(ctx context.Context, result string) {
	names, err := branchNames(ctx, l.Repo, l.Run)
	if err == nil {
		_, err = l.Repo.Refs.DeleteBranches(ctx, slices.DeleteFunc(names, func(name string) bool { return name == ResultBranch(l.Run) }), result, false)
	}
	if err != nil {
		l.Recorder.Notice("the result has landed, but its threads' branches are still there: %v. Remove them with: swarm clean", err)
	}
}
