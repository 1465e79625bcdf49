package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"swarm/protocol/event"
	"swarm/worktree"
	"swarm/worktree/checkout"
)

// landTries bounds how often landing starts over because the user committed again.
const landTries = 5

// refusal is why a result was left on its branch. It is no error of the run's.
type refusal string

func (r refusal) Error() string { return string(r) }

// deliver reports the attempt's result, and lands it if its status allows.
func (r *Run) deliver(ctx context.Context, result *event.Result) error {
	commit := r.result
	if !ranToItsEnd(result.Status) && r.branchAt == "" {
		commit = r.past.result // this attempt has got no further than an earlier one
	} else if commit != "" && commit != r.branchAt {
		if err := r.moveResultBranch(ctx, commit); err != nil {
			return err
		}
	}
	if commit == "" || r.Repo == nil {
		return nil
	}
	if changed, err := r.reportCommit(context.WithoutCancel(ctx), result, commit); !changed || err != nil {
		return err
	}
	switch {
	case r.Meta.DryRun:
		result.NotLanded = "this was a dry run"
	case result.Status != event.Done && (result.Status != event.Partial || !r.verifies()):
		result.NotLanded = fmt.Sprintf("the run is not finished. To take the result as it is, run: swarm land %s", r.Log.ID)
	case r.Settings.NoLand:
		result.NotLanded = "--no-land was given"
		return refused(result, r.mustPass(ctx, r.result, "the result"))
	default:
		return refused(result, r.land(ctx, result, ids(r.mergedThreads())))
	}
	return nil
}

// refused notes a refusal in the result, and passes on any other error.
func refused(result *event.Result, err error) error {
	if notLanded, ok := errors.AsType[*checkout.NotLanded](err); ok {
		err = refusal(notLanded.Error() + ". " + notLanded.Advice() + ", then run: swarm land " + result.Run)
	}
	if why, ok := errors.AsType[refusal](err); ok {
		result.Status, result.NotLanded = event.Partial, string(why)
		return nil
	}
	return err
}

// reportCommit names the result's commit and files, and reports whether there are any.
func (r *Run) reportCommit(ctx context.Context, result *event.Result, commit string) (bool, error) {
	base, err := r.startingCommit()
	if err != nil {
		return false, err
	}
	result.Branch, result.Commit = resultBranch(r.Log.ID), commit
	result.Evidence.FilesChanged, err = r.Repo.Diffs.ChangedFiles(ctx, base, commit)
	return len(result.Evidence.FilesChanged) > 0, err
}

// Land lands the result of earlier attempts as it is, finished or not. The
// verify command still has to pass. The Result is not logged: it describes the
// landing, and the run is no more finished than it was.
func (r *Run) Land(ctx context.Context) *event.Result {
	result := &event.Result{Run: r.Log.ID, Status: event.Done}
	r.tellOfSettings()
	if last := r.past.last; last != nil {
		result.Threads = last.Threads
	}
	err := refused(result, r.landAsItIs(ctx, result))
	switch {
	case err != nil && ctx.Err() != nil:
		result.Status = event.Interrupted
	case err != nil:
		result.Status, result.Error = event.Errored, err.Error()
	}
	r.addEvidence(result)
	return result
}

func (r *Run) landAsItIs(ctx context.Context, result *event.Result) error {
	nothing := fmt.Errorf("run %[1]s has merged no change, so there is nothing to land. See: swarm show %[1]s", r.Log.ID)
	if r.past.origin == nil {
		return nothing
	}
	o, err := r.reopen(ctx)
	if err != nil {
		return err
	}
	commit := r.past.resultAt(o.tips[resultBranch(r.Log.ID)])
	if commit == "" {
		return nothing
	}
	if changed, err := r.reportCommit(ctx, result, commit); !changed || err != nil {
		return cmp.Or(err, nothing)
	}
	// Asking again is how a user says that a failure had another cause.
	r.past.forgetFailedVerdicts()
	r.landingAgain = true
	return r.land(ctx, result, r.past.merged)
}

// reopen prepares to work on a run without executing its plan.
func (r *Run) reopen(ctx context.Context) (origin, error) {
	r.abort = func(error) {} // each error reaches the caller
	r.origin = sync.OnceValues(func() (origin, error) { return r.findOrigin(ctx) })
	return r.origin()
}

// land moves the user's branch to a tree that holds result.Commit and passes verify.
func (r *Run) land(ctx context.Context, result *event.Result, threads []string) error {
	o, err := r.origin()
	if err != nil {
		return err
	}
	var landed *event.Landed
	for range landTries {
		landed, err = r.tryLanding(ctx, o.Start, result.Commit, threads)
		if notLanded, ok := errors.AsType[*checkout.NotLanded](err); !ok || notLanded.Reason != checkout.Moved {
			break
		}
	}
	if err != nil {
		return err
	}
	result.Landed, result.Commit = true, landed.To
	if !landed.Uncommitted {
		r.dropMergedBranches(context.WithoutCancel(ctx), landed.To)
	}
	return nil
}

func (r *Run) tryLanding(ctx context.Context, start checkout.Start, commit string, threads []string) (*event.Landed, error) {
	user, err := checkout.Of(r.Repo).Position(ctx, start)
	if err != nil {
		return nil, err
	}
	since, err := r.alreadyLanded(ctx, start, user.Commit, threads)
	if err != nil {
		return nil, err
	}
	landed := &event.Landed{Branch: start.Branch, From: user.Commit, To: commit, Uncommitted: start.Dirty, Result: commit, Threads: threads}
	if !start.Dirty {
		if landed.To, err = r.target(ctx, user.Commit, commit, since); err != nil || landed.To == user.Commit {
			return landed, err
		}
	} else if since == commit && !r.landingAgain {
		return landed, nil
	}
	if err := r.verifyLanding(ctx, start, user, landed.To); err != nil {
		return nil, err
	}

	if err := r.record(r.Log, (*event.Landing)(landed)); err != nil {
		return nil, err
	}
	request := checkout.LandRequest{Start: start, Expect: user.Commit, Commit: landed.To, Since: since, Reflog: "swarm: land " + r.Log.ID}
	// Git cannot say whether uncommitted edits were kept. Asked to land again, make them all, unless they clash.
	if start.Dirty && r.landingAgain && since != "" {
		whole := request
		whole.Since = ""
		if err = checkout.Of(r.Repo).Land(ctx, whole); errors.As(err, new(*checkout.NotLanded)) {
			err = checkout.Of(r.Repo).Land(ctx, request)
		}
	} else {
		err = checkout.Of(r.Repo).Land(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	// If this is not stored, settleLanding finds it out later.
	r.Log.Emit(landed)
	return landed, nil
}

// verifyLanding tests what the user will have once commit has landed.
func (r *Run) verifyLanding(ctx context.Context, start checkout.Start, user checkout.Position, commit string) error {
	if !user.Moved || !r.verifies() {
		return r.mustPass(ctx, commit, "the result")
	}
	if start.Dirty {
		now, err := r.lookAtCheckout(ctx, true)
		if err != nil {
			return err
		}
		commit, err = r.Repo.Merger.Transplant(ctx, commit, start.Base, now.Base)
		if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
			err = &checkout.NotLanded{Reason: checkout.Edits, Files: conflict.Files}
		}
		if err := errors.Join(err, checkout.Of(r.Repo).Forget(ctx, now)); err != nil {
			return err
		}
	}
	return r.mustPass(ctx, commit, "the result merged with your new commits")
}

func (r *Run) mustPass(ctx context.Context, commit, what string) error {
	verdict, err := r.verify(ctx, commit)
	if err == nil && !verdict.OK {
		err = refusal(fmt.Sprintf("verify (%s) fails on %s:\n%s", verdict.Command, what, tail(verdict.Output, 1000)))
	}
	return err
}

// dropMergedBranches deletes the threads' branches that the user's branch now holds.
func (r *Run) dropMergedBranches(ctx context.Context, user string) {
	branches, err := r.Repo.Refs.Branches(ctx, BranchPrefix(r.Log.ID))
	if err == nil {
		names := slices.DeleteFunc(branchNames(branches), func(name string) bool { return name == resultBranch(r.Log.ID) })
		_, err = r.Repo.Refs.DeleteBranches(ctx, names, user, false)
	}
	if err != nil {
		r.notice("the result has landed, but its threads' branches are still there: %v. Remove them with: swarm clean", err)
	}
}

// settleLanding finds out whether a landing that was cut short took place.
func (r *Run) settleLanding(ctx context.Context, start checkout.Start) error {
	landed := (*event.Landed)(r.past.landing)
	if landed == nil || landed.Uncommitted { // making edits twice does no harm
		return nil
	}
	name := "HEAD"
	if start.Branch != "" {
		name = "refs/heads/" + start.Branch
	}
	user, err := r.Repo.Refs.Resolve(ctx, name)
	if err != nil {
		return err
	}
	stands, err := r.stands(ctx, landed, user)
	if stands {
		r.Log.Emit(landed)
		r.past.landed(landed)
	}
	return err
}

func branchNames(branches []worktree.Branch) []string {
	names := make([]string, len(branches))
	for i, b := range branches {
		names[i] = b.Name
	}
	return names
}
