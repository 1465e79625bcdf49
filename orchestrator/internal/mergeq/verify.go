package mergeq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"swarm/internal/failure"
	"swarm/internal/policy"
	"swarm/internal/text"
	"swarm/internal/thread"
	"swarm/orchestrator/internal/gate"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// startPatience is how long paid work waits for the verdict on the start.
const startPatience = time.Minute

// Verifier runs the verify command, and those of [regenerate]. The log answers for the runs that
// earlier attempts have made. With no verify command, every commit passes.
type Verifier struct {
	*schedule.Scheduler
	// Again has a tree that failed in an earlier attempt tested again before a landing.
	Again bool

	passed sync.Map // the runs that this attempt has seen pass, by key

	started  chan struct{} // closed once the start has been tested; nil if it is not to be
	deadline time.Time
}

// VerifyStart tests the commit that the run starts from, in the background, and ends the run if no tree
// could pass on this machine. Call it before any other method, or not at all.
func (v *Verifier) VerifyStart(ctx context.Context) {
	v.started, v.deadline = make(chan struct{}), time.Now().Add(startPatience)
	aside := v.Order.SetAside()
	schedule.Go(v.Scheduler, func() error {
		defer close(v.started)
		defer aside()
		if err := v.verifyStart(ctx); err != nil && ctx.Err() == nil {
			v.Abort(err)
		}
		return nil
	})
}

func (v *Verifier) verifyStart(ctx context.Context) error {
	if _, err := v.Branches.Head(); err != nil {
		return err
	}
	run, err := v.run(ctx, v.start(), "", 0)
	switch {
	case err != nil || run.OK:
		return err
	case run.SetupFailed:
		return fmt.Errorf("the setup command (%s) fails before any change, so nothing could land. Mend it, then run again:\n%s",
			strings.TrimSpace(v.Settings.Setup), failure.Excerpt(run.Output, 20))
	case run.Missing != "" && (strings.Contains(run.Command, run.Missing) || !v.isAbout(run.Missing)):
		return fmt.Errorf("verify (%s) needs the program %s, which commands cannot find, so nothing could land. Install it, or see: swarm doctor", run.Command, run.Missing)
	}
	v.Recorder.Notice("verify (%s) fails before any change. The run goes on, and only a result that passes will land", run.Command)
	return nil
}

// isAbout reports whether the run's task names a program. It may then be to take that out of the script which calls it.
func (v *Verifier) isAbout(program string) bool {
	return recorder.Read(v.Recorder, func(run *state.Run) bool {
		return strings.Contains(run.Meta.Task+strings.Join(run.Meta.Args, " ")+cmp.Or(run.Plan, &event.Plan{}).Source, program)
	})
}

func (v *Verifier) start() string {
	return recorder.Read(v.Recorder, func(run *state.Run) string { return run.Origin.Base })
}

// Ready returns once the start has been tested, or paid work has waited long enough.
func (v *Verifier) Ready(ctx context.Context) error {
	if v.started != nil {
		select {
		case <-v.started:
		case <-time.After(time.Until(v.deadline)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// awaitStart is Ready without a limit.
func (v *Verifier) awaitStart(ctx context.Context) error {
	if v.started != nil {
		select {
		case <-v.started:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// StartFailure returns the error with which verify fails on the start, if it is known to by the time that Ready returns.
func (v *Verifier) StartFailure(ctx context.Context) (output string, fails bool) {
	if v.started == nil || v.Ready(ctx) != nil {
		return "", false
	}
	_, runs, _, _ := v.saved(ctx, v.start(), "") // an error has ended the run
	if len(runs) == 0 || runs[len(runs)-1].OK {
		return "", false
	}
	return failure.Excerpt(runs[0].Output, 40), true
}

// Command implements deliver.Verifier.
func (v *Verifier) Command() string { return v.Settings.Verify }

// Verify implements deliver.Verifier. A commit is refused only if it fails twice.
func (v *Verifier) Verify(ctx context.Context, commit string) (check gate.Check, err error) {
	_, runs, _, err := v.saved(ctx, commit, "")
	n, last := max(0, len(runs)-1), 1
	if v.Again && len(runs) > 0 && !runs[n].OK {
		n, last = n+1, n+2
	}
	for ; err == nil && !check.OK && n <= max(last, len(runs)-1); n++ {
		check, err = v.Check(ctx, commit, n)
	}
	return check, err
}

// Check returns a commit's nth run. If that passes, and changes tracked files that it leaves alone
// on the start, they were out of date: then the run is that of a commit that has those changes.
func (v *Verifier) Check(ctx context.Context, commit string, n int) (gate.Check, error) {
	if !v.Settings.Verifies() {
		return gate.Check{OK: true, Commit: commit}, nil
	}
	run, err := v.run(ctx, commit, "", n)
	if err != nil || !run.OK || run.Changed == "" {
		return checkOf(run, commit), err
	}
	onStart, err := v.run(ctx, v.start(), "", 0)
	var always []string
	if err == nil && onStart.Changed != "" {
		always, err = v.Repo.Diffs.ChangedFiles(ctx, onStart.Commit, onStart.Changed)
	}
	if err != nil {
		return gate.Check{}, err
	}
	check, err := v.keep(ctx, commit, run, "Update the files that verify regenerates", func(file string) bool { return !slices.Contains(always, file) })
	if err != nil || check.Commit == commit {
		return check, err
	}
	run, err = v.run(ctx, check.Commit, "", n)
	return checkOf(run, check.Commit), err
}

// Regenerate returns a commit with the files of a glob of [regenerate] made anew.
func (v *Verifier) Regenerate(ctx context.Context, commit, glob string, n int) (gate.Check, error) {
	run, err := v.run(ctx, commit, glob, n)
	if err != nil || !run.OK || run.Changed == "" {
		return checkOf(run, commit), err
	}
	return v.keep(ctx, commit, run, "Regenerate "+glob, func(file string) bool { return v.Settings.Regenerates(file) == glob })
}

func checkOf(run *event.VerifyFinished, commit string) gate.Check {
	if run == nil {
		return gate.Check{}
	}
	return gate.Check{OK: run.OK, Commit: commit, Output: run.Output}
}

// keep commits those of a run's changes that are wanted. A thread's code has run, so it must not reach what the thread could not.
func (v *Verifier) keep(ctx context.Context, commit string, run *event.VerifyFinished, message string, wanted func(string) bool) (gate.Check, error) {
	files, err := v.Repo.Diffs.ChangedFiles(ctx, commit, run.Changed)
	if files = slices.DeleteFunc(files, func(file string) bool { return !wanted(file) }); err != nil || len(files) == 0 {
		return gate.Check{OK: err == nil, Commit: commit}, err
	}
	if i := slices.IndexFunc(files, v.Settings.Protects); i >= 0 {
		return gate.Check{Commit: commit, Output: fmt.Sprintf("error: %s changes %s, which is protected", run.Command, files[i])}, nil
	}
	tree, err := v.Repo.Merger.Pick(ctx, commit, run.Changed, files)
	if err == nil {
		commit, err = v.Repo.Objects.Commit(ctx, tree, []string{commit}, message+"\n\n"+text.List(files, state.Names))
	}
	return gate.Check{OK: err == nil, Commit: commit}, err
}

// saved returns how a run on a commit begins, and those that the log has. glob is "" for the verify command.
func (v *Verifier) saved(ctx context.Context, commit, glob string) (blank event.VerifyFinished, runs []*event.VerifyFinished, failed bool, err error) {
	blank = event.VerifyFinished{Command: cmp.Or(v.Settings.Regenerate[glob], v.Settings.Verify), Commit: commit, Regenerates: glob}
	if blank.Tree, err = v.Repo.Objects.Tree(ctx, commit); err != nil {
		return blank, nil, false, err
	}
	blank.Key = protocol.Digest("verify", blank.Command, blank.Tree, glob, v.Settings.Setup, fmt.Sprint(v.Settings.Env))
	v.Recorder.View(func(run *state.Run) { runs, failed = run.Verified.Of(blank.Key) })
	return blank, runs, failed, nil
}

// run returns the nth run of a command on a commit's tree, or the one before it that passed.
func (v *Verifier) run(ctx context.Context, commit, glob string, n int) (*event.VerifyFinished, error) {
	run, runs, failed, err := v.saved(ctx, commit, glob)
	if err != nil {
		return nil, err
	}
	if _, passed := v.passed.Load(run.Key); n < len(runs) && !runs[n].OK && !passed {
		return runs[n], nil
	}
	if len(runs) > 0 && runs[len(runs)-1].OK {
		last := runs[len(runs)-1]
		if has, err := v.Repo.Objects.Has(ctx, cmp.Or(last.Changed, commit)); has || err != nil {
			v.passed.Store(run.Key, true)
			return last, err
		}
	}
	v.Recorder.Emit(&event.VerifyStarted{Command: run.Command, Commit: commit, Tree: run.Tree, Regenerates: glob})
	began := time.Now()
	out, err := v.Runner.Run(ctx, thread.Job{
		Key: schedule.Key(run.Key, len(runs)+1), Base: commit, Check: true, Regenerates: glob != "",
		Task: protocol.Task{Command: run.Command, TimeoutMS: v.Settings.VerifyTimeout.Milliseconds()},
	}, v.Host(""))
	switch {
	case err != nil:
		return nil, err
	case out.Status == event.ThreadCancelled:
		return nil, context.Canceled
	case out.BlockedOn != nil:
		return nil, &policy.BlockedError{Grant: policy.Grant(out.BlockedOn.Grant), Reason: out.BlockedOn.Reason, Command: out.BlockedOn.Command}
	}
	run.OK, run.TimedOut, run.SetupFailed, run.Missing = out.Status == event.ThreadDone, out.Status == event.ThreadTimeout, out.SetupFailed, out.Missing
	run.Output, run.DurationMS = strings.TrimSpace(out.Output+"\n"+out.Error), time.Since(began).Milliseconds()
	if run.OK {
		v.passed.Store(run.Key, true)
		if run.Flaky = failed; out.Commit != commit {
			run.Changed = out.Commit
		}
	}
	return &run, v.Recorder.Record(&run)
}
