package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"swarm/internal/budget"
	"swarm/internal/cluster"
	"swarm/internal/config"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/runlog"
	"swarm/internal/sandbox"
	"swarm/internal/thread"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/internal/mergeq"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/loop"
	"swarm/orchestrator/plan"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// A driver makes the calls of one attempt. They are cancelled when ctx ends.
type driver func(ctx context.Context, s *Session) state.Ending

// A deliverer takes a result where it is to go. Its error is a deliver.Refusal if it only could not.
type deliverer interface {
	Deliver(ctx context.Context, result state.Merged) (deliver.Receipt, error)
}

// Session is one attempt at a run, or a landing. Call Drive, once, and then Close.
type Session struct {
	taken
	overrides Overrides
	meta      *event.Meta
	settings  config.Settings
	driver    driver // nil for a landing
	// merges is set if the driver can start threads, and so may need the verify command.
	merges bool

	grants  *policy.RunGrants
	models  *llm.Client
	sandbox *sandbox.Sandbox
	input   *os.File // the context, or nil
	local   *thread.Local
	remote  *cluster.Runner // nil if threads run here
	runner  thread.Runner

	// Drive makes these.
	asker     policy.Asker
	origin    *deliver.Origin
	host      *plan.Host
	loops     *loop.Loops
	verifier  *mergeq.Verifier
	deliverer deliverer
}

// setDriver chooses what makes the session's calls.
func (s *Session) setDriver(r Request) {
	// Every way to start a thread has this word in its name.
	s.merges = r.Batch != nil || r.Meta.Mode == event.ModeDo && r.PlanOnly == nil || r.Plan != nil && strings.Contains(r.Plan.Source, "Thread")
	s.driver = driverFor(r)
}

func driverFor(r Request) driver {
	switch {
	case r.Meta.Mode == event.ModeExec:
		return driveExec
	case r.Batch != nil:
		return r.Batch.drive
	case r.Plan == nil:
		return func(ctx context.Context, s *Session) state.Ending { return s.loops.Run(ctx, s.input, r.PlanOnly) }
	}
	return func(ctx context.Context, s *Session) state.Ending {
		// Note where the user stands now, not when the plan first asks. A
		// failure matters only if it does ask, and is reported then.
		var early errgroup.Group
		early.Go(s.origin.Look)
		defer early.Wait() //nolint:errcheck // see above
		return s.host.Run(ctx, r.Plan, s.input)
	}
}

// ID is the run's.
func (s *Session) ID() string { return s.log.ID }

// Stored is where the run's log is.
func (s *Session) Stored() runlog.Run { return s.log.Run }

// View shows f the run's state, which f must not keep or change.
func (s *Session) View(f func(*state.Run)) { s.recorder.View(f) }

// Meta describes the attempt.
func (s *Session) Meta() event.Meta { return *s.meta }

// Earlier returns the events of earlier attempts.
func (s *Session) Earlier() []event.Event { return s.earlier }

// Engine is that of the place where the run works.
func (s *Session) Engine() *Engine { return s.engine }

// Cancel ends one thread. What it has done so far stays on its branch. Drive must have shown an event.
func (s *Session) Cancel(thread string) { s.host.Cancel(thread) }

// OnlyLands reports whether the session comes from Engine.Land.
func (s *Session) OnlyLands() bool { return s.driver == nil }

// Drive makes the attempt, and delivers its result. Ending ctx interrupts it.
// watch gets each event, from a Meta to the Result, and must not wait for the
// session. asker is nil if there is no one to ask.
func (s *Session) Drive(ctx context.Context, watch func(event.Event), asker policy.Asker) *event.Result {
	attempt, abort := context.WithCancelCause(ctx)
	s.asker = asker
	s.wire(attempt, abort)
	s.recorder.Watch(watch)
	var watcher errgroup.Group
	watcher.Go(func() error { return s.watchLog(attempt) })

	s.report(s.meta)
	for _, notice := range s.settings.Notices {
		s.recorder.Notice("%s", notice)
	}
	var result *event.Result
	if s.OnlyLands() {
		result = s.land(attempt)
	} else {
		result = s.attempt(attempt, ctx)
	}
	abort(nil)
	if err := errors.Join(watcher.Wait(), s.recorder.Sync()); err != nil && result.Status != event.Interrupted {
		result.Status, result.Error = event.Errored, err.Error()
	}
	if ctx.Err() != nil && result.Status == event.Errored {
		result.Status, result.Error = event.Interrupted, ""
	}
	s.finish(result)
	return result
}

// Abandon reports the result of an attempt that the process is about to leave
// unfinished. It waits for nothing, and a resume collects the threads' work.
func (s *Session) Abandon() {
	result := &event.Result{Status: event.Interrupted}
	s.recorder.View(func(run *state.Run) {
		result.Threads = run.Reports()
		if result.Commit = run.Built.Commit; result.Commit != "" {
			result.Branch, result.NotLanded = deliver.ResultBranch(s.ID()), "the run was interrupted"
		}
	})
	s.finish(result)
}

// report gives out a Meta or a Result. Those of a landing are not logged.
func (s *Session) report(b event.Body) {
	if s.OnlyLands() {
		s.recorder.Announce(b)
	} else {
		s.recorder.Emit(b)
	}
}

func (s *Session) finish(result *event.Result) {
	s.recorder.View(func(run *state.Run) {
		result.Run, result.Usage, result.Evidence.Commands, result.Evidence.Refused = s.ID(), event.Total(run.Usage), run.Commands, run.Refused
		if !s.OnlyLands() || result.Diverged {
			result.Next = run.Next(result).Command(s.ID())
		}
	})
	s.report(result)
}

// watchLog starts nothing more once the log is in trouble. Calls under way are
// paid for, so they may finish: the log has room in reserve for them.
func (s *Session) watchLog(ctx context.Context) error {
	select {
	case <-s.log.Broken():
		s.host.Budget.Stop(s.log.Sync().Error())
	case <-ctx.Done():
	}
	return nil
}

// attempt runs the driver and judges what it did. user is the context that only an interrupt ends.
func (s *Session) attempt(ctx, user context.Context) *event.Result {
	dismiss := func() {}
	if s.remote != nil {
		dismiss = s.remote.Collect(ctx, s.host.Host)
	}
	calls, cancel := context.WithCancel(ctx)
	if s.merges && s.settings.Verifies() && s.engine.Repo != nil && !s.meta.DryRun {
		s.verifier.VerifyStart(calls)
	}
	s.host.StopWith(cancel)
	if open := recorder.Read(s.recorder, func(run *state.Run) state.OpenSample { return run.OpenSample }); s.overrides.Sample > 0 {
		s.host.Sample(s.overrides.Sample)
	} else if open.Is && !s.meta.Revision {
		s.recorder.Notice("the sample was cut short, so this finishes it. The next resume does the rest")
		s.host.Sample(open.Left)
	}
	end := s.driver(calls, s)
	cancel()
	s.host.Wait()
	s.endSample(ctx, &end)
	dismiss()
	if ctx.Err() != nil {
		end.Err = context.Cause(ctx)
	}
	if blocked, ok := errors.AsType[*policy.BlockedError](end.Err); ok { // verify is, for want of a dependency
		end.Err, end.BlockedOn = nil, blocked.On()
	}
	end.Cap, end.Interrupted = cmp.Or(s.host.Stopped(), end.Cap), user.Err() != nil

	result := &event.Result{Evidence: event.Evidence{FilesChanged: end.FilesChanged}}
	if end.Answer != nil {
		result.Answer, result.HasAnswer = *end.Answer, true
	}
	var merged state.Merged
	var settles bool
	met, _ := errors.AsType[*budget.ExceededError](s.host.Stopped())
	used, largestCall := s.host.Budget.Used()
	s.recorder.View(func(run *state.Run) {
		verdict := run.Verdict(end)
		result.Status, result.Error, result.BlockedOn, result.Threads = verdict.Status, verdict.Error, verdict.BlockedOn, run.Reports()
		if result.Sample = sampling(run); verdict.Status == event.OverBudget || result.Sample != nil {
			result.Needs = needs(run, used, s.host.CappedQueries(), *cmp.Or(met, &budget.ExceededError{}))
		} else if verdict.Status == event.Interrupted && used+largestCall > run.Meta.BudgetUSD { // a plain resume would stop at once
			result.Needs = needs(run, used, 0, budget.ExceededError{CallUSD: largestCall})
		}
		if verdict.Status == event.OverBudget {
			result.Raise = raise(met, run, s.settings)
		}
		if settles = run.Settles(verdict.Status); settles {
			merged = run.Built
		} else if !run.Outdated {
			merged = run.Best
		}
	})
	if s.meta.DryRun {
		s.host.ListPlanned()
	}
	if err := s.conclude(ctx, result, merged, settles); err != nil && !end.Interrupted {
		fail(result, cmp.Or(end.Err, err))
	}
	return result
}

// conclude reports what the attempt has merged, and delivers it if its status allows.
func (s *Session) conclude(ctx context.Context, result *event.Result, merged state.Merged, settles bool) error {
	if s.engine.Repo == nil {
		return nil
	}
	if err := s.origin.KeepFailing(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	var outdated, sample bool
	s.recorder.View(func(run *state.Run) { outdated, sample = run.Outdated, run.Sampling || result.Sample != nil })
	if settles && (merged.Commit != "" || outdated) {
		if err := s.origin.MoveResult(ctx, merged.Commit); err != nil {
			return err
		}
	}
	if merged.Commit == "" {
		return nil
	}
	if changed, err := s.describe(context.WithoutCancel(ctx), result, merged.Commit); !changed || err != nil {
		return err
	}
	if why := s.whyHold(sample); why != "" {
		s.deliverer = deliver.Hold{Verifier: s.verifier, Why: why}
	}
	switch {
	case s.meta.DryRun:
		result.NotLanded = "this was a dry run"
	case result.Status == event.Done || result.Status == event.Sampled || result.Status == event.Partial && s.settings.Verifies():
		return s.deliver(ctx, result, merged)
	default:
		result.NotLanded = "the run is not finished. To take the result as it is, run: " + state.Next{Action: state.Land}.Command(s.ID())
	}
	return nil
}

// whyHold says why an attempt's result is to stay on its branch, or is "".
func (s *Session) whyHold(sample bool) string {
	switch {
	case sample, s.overrides.inSample:
		return "this was a sample"
	case s.overrides.inClone && s.meta.Pulls == nil:
		return "the repository is swarm's own clone"
	case s.meta.Revision:
		return "the result was built again, for you to look at"
	case s.meta.Pulls == nil && recorder.Read(s.recorder, func(run *state.Run) bool { return run.Pulls.Latest != nil && len(run.Landed) == 0 }):
		return "the run has gone out as pull requests"
	case s.meta.Pulls == nil && s.meta.Mode == event.ModeDo && recorder.Read(s.recorder, func(run *state.Run) bool { return run.Undone != nil }):
		return "the result holds the work that you undid. To leave threads out, use swarm reject"
	case s.settings.NoLand:
		return "--no-land was given"
	}
	return ""
}

// describe names the result's commit and files, and reports whether there are any.
func (s *Session) describe(ctx context.Context, result *event.Result, commit string) (_ bool, err error) {
	base := recorder.Read(s.recorder, func(run *state.Run) string { return run.Origin.Base })
	result.Branch, result.Commit = deliver.ResultBranch(s.ID()), commit
	result.Evidence.FilesChanged, err = s.engine.Repo.Diffs.ChangedFiles(ctx, base, commit)
	return len(result.Evidence.FilesChanged) > 0, err
}

func (s *Session) deliver(ctx context.Context, result *event.Result, merged state.Merged) error {
	receipt, err := s.deliverer.Deliver(ctx, merged)
	result.NotLanded, result.Landed, result.Commit = receipt.Held, receipt.Landed != "", cmp.Or(receipt.Landed, result.Commit)
	result.Pulls = receipt.Pulls
	if why, refused := errors.AsType[deliver.Refusal](err); refused {
		result.Status, result.NotLanded, result.FailsVerify = event.Partial, string(why), errors.Is(err, deliver.ErrResultFails)
		result.Diverged = errors.Is(err, deliver.ErrDiverged)
		return nil
	}
	return err
}

// land delivers the result of earlier attempts as it is. The verify command still has to pass.
func (s *Session) land(ctx context.Context) *event.Result {
	result := &event.Result{Status: event.Done}
	if err := s.landAsItIs(ctx, result); err != nil {
		fail(result, err)
	}
	return result
}

// fail ends a result with an error, which may be that it needs a grant.
func fail(result *event.Result, err error) {
	result.Status, result.Error = event.Errored, err.Error()
	if blocked, ok := errors.AsType[*policy.BlockedError](err); ok {
		result.Status, result.BlockedOn = event.Blocked, blocked.On()
	}
}

func (s *Session) landAsItIs(ctx context.Context, result *event.Result) error {
	nothing := fmt.Errorf("run %[1]s has merged no change, so there is nothing to land. See: swarm show %[1]s", s.ID())
	if recorder.Read(s.recorder, func(run *state.Run) bool { return run.Origin == nil }) {
		return nothing
	}
	if err := s.origin.Look(); err != nil {
		return err
	}
	var merged state.Merged
	s.recorder.View(func(run *state.Run) {
		merged = run.Best
		merged.Commit = run.ResultAt(s.origin.Tip(deliver.ResultBranch(s.ID())))
		if result.Threads = run.Reports(); len(run.FailingTogether()) > 0 {
			nothing = fmt.Errorf("the threads of run %s fail verify together, so there is nothing to land. Commit a fix on %s, switch back, and run this again", s.ID(), state.FailingBranch(s.ID()))
		}
	})
	merged, err := s.origin.WithMended(ctx, merged)
	if run := recorder.Read(s.recorder, func(run *state.Run) state.Run { return *run }); err == nil && merged.Commit == "" && s.meta.Pulls != nil && run.Pulls.Latest != nil {
		return s.deliver(ctx, result, state.Merged{Commit: run.Origin.Base}) // which closes the requests
	}
	if err != nil || merged.Commit == "" {
		return cmp.Or(err, nothing)
	}
	if changed, err := s.describe(ctx, result, merged.Commit); !changed || err != nil {
		return cmp.Or(err, nothing)
	}
	if err := s.deliver(ctx, result, merged); err != nil || !result.Landed || s.origin.Mended() == "" {
		return err
	}
	result.Threads = recorder.Read(s.recorder, (*state.Run).Reports)
	return s.origin.MoveResult(ctx, merged.Commit)
}
