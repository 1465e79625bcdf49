package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"

	"swarm/internal/budget"
	"swarm/internal/cluster"
	"swarm/internal/doctor"
	"swarm/internal/inplace"
	"swarm/internal/input"
	"swarm/internal/runlog"
	"swarm/internal/sandbox"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/runtime"
)

// Overrides are what one attempt is given, beyond what its run has.
type Overrides struct {
	// Flags are settings, each as "--name=value". They add to the run's, and a resume inherits them.
	Flags []string
	// Context, if set, is what swarm.Context returns from now on.
	Context *input.Source
	// Cluster has no URL if threads are to run here. It is never logged, since a URL may hold a token.
	Cluster cluster.Address
	// NoCluster gives up what a killed attempt left with a cluster's workers.
	NoCluster bool
	// Sample, if above 0, is how many agents may run. Nothing then lands.
	Sample int
	// Rebase has a resume go on from the user's HEAD.
	Rebase bool
	// Budget, if set, stands in for the run's own, so that several runs keep to one.
	Budget *budget.Budget
	// Pulls, if set, has the result go out as pull requests.
	Pulls *event.PullOptions

	// A set checks its plan once, shares its limits and a sandbox among its runs, and keeps some results on their branches.
	planChecked       bool
	limits            *schedule.Limits
	sandbox           *sandbox.Sandbox
	inSample, inClone bool
}

// Request is a new run.
type Request struct {
	Overrides
	// Meta says what to do, in its fields Mode, Task, Plan, Args, DryRun, Originator, Parent and Exec.
	Meta event.Meta
	// A run of event.ModeRun has either a Plan or a Batch.
	Plan  *event.Plan
	Batch *Batch
	// PlanOnly has a run of event.ModeDo write a plan, and start no thread.
	PlanOnly *event.PlanOnly
}

// Start makes a run, and returns its first attempt. A request that cannot take its first step makes no run.
func (e *Engine) Start(ctx context.Context, r Request) (_ *Session, err error) {
	if r.Plan != nil && !r.planChecked {
		if err := runtime.Check(ctx, r.Plan.Name, []byte(r.Plan.Source)); err != nil {
			return nil, err
		}
	}
	r.Meta.Flags, r.Meta.Pulls, r.Meta.Seed = r.Flags, r.Pulls, rand.Uint32()
	s, err := e.newSession(r.Meta, r.Overrides, nil)
	if err != nil {
		return nil, err
	}
	defer s.closeOnError(&err)
	if err := s.checkRequest(ctx, r); err != nil {
		return nil, err
	}
	if err := s.checkPulls(ctx); err != nil {
		return nil, err
	}
	if s.log, err = e.store.Create(); err != nil {
		return nil, err
	}
	s.meta.Run, s.recorder = s.log.ID, recorder.New(s.log, nil)
	s.setDriver(r)
	if err := s.open(ctx); err != nil {
		return nil, err
	}
	if r.Meta.Mode != event.ModeRun {
		if _, err := s.models.Resolve(s.settings.Model); err != nil {
			return nil, err
		}
	}
	return s, e.mark(s.log.Run)
}

func (s *Session) checkRequest(ctx context.Context, r Request) error {
	switch {
	case r.Meta.Mode == event.ModeExec:
		return cmp.Or(inplace.ResolvePaths(s.meta), s.checkExec(ctx))
	case r.Meta.Mode == event.ModeDo && s.engine.Repo == nil:
		return fmt.Errorf("swarm do needs a repository: %w. Run it in one, or name one with -C", s.engine.NoRepo)
	}
	// A worker may have agents that this machine has not.
	if r.Cluster.URL != "" {
		return nil
	}
	return doctor.KnownAgent(s.settings)
}

// Resume returns another attempt at the run with this ID, or for "" at the latest.
func (e *Engine) Resume(ctx context.Context, id string, o Overrides) (_ *Session, err error) {
	s, run, err := e.reopen(ctx, id, o)
	if err != nil {
		return nil, err
	}
	defer s.closeOnError(&err)
	r := Request{Meta: *s.meta}
	switch root := run.Loop(""); {
	case r.Meta.Mode == event.ModeExec:
		err = s.checkExec(ctx)
	case r.Meta.Mode != event.ModeRun && root == nil: // it may have been --plan-only
		err = fmt.Errorf("run %s ended before it began, and holds nothing. Start it again", s.ID())
	case r.Meta.Mode != event.ModeRun:
		if r.PlanOnly = root.PlanOnly; r.PlanOnly != nil {
			r.PlanOnly = &event.PlanOnly{Path: s.engine.moved(root.PlanOnly.Path, run.Meta.Folder), Replaces: root.PlanOnly.Replaces}
		}
	case len(run.Batch) > 0:
		r.Batch = replayBatch(run.Batch)
	default:
		r.Plan, err = currentPlan(ctx, s.meta, run.Plan)
	}
	if err != nil {
		return nil, err
	}
	s.setDriver(r)
	if _, err := s.engine.cleanFormerPool(ctx, run.Meta.Folder); err != nil {
		return nil, err
	}
	return s, s.open(ctx)
}

// currentPlan is the plan's file as it is now or, if that is gone, as it last ran.
func currentPlan(ctx context.Context, meta *event.Meta, logged *event.Plan) (*event.Plan, error) {
	if info, err := os.Stat(meta.Plan); err != nil || !info.Mode().IsRegular() {
		if logged == nil {
			return nil, fmt.Errorf("run %s has not logged its plan, and %s is gone", meta.Run, meta.Plan)
		}
		return logged, nil
	}
	plan, err := ReadPlan(meta.Plan)
	if err != nil {
		return nil, err
	}
	if logged != nil {
		plan.Name = logged.Name
	}
	return plan, runtime.Check(ctx, plan.Name, []byte(plan.Source))
}

// ReadPlan reads a plan, or as much of a huge file as runtime.Check needs to refuse it.
func ReadPlan(path string) (*event.Plan, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the plan: %w", err)
	}
	defer file.Close() //nolint:errcheck // only read
	source, err := io.ReadAll(io.LimitReader(file, runtime.MaxSource+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the plan: %w", err)
	}
	return &event.Plan{Name: path, Source: string(source)}, nil
}

// Land returns a session that lands, or with o.Pulls publishes, what a run has merged, finished or not.
// It is no attempt: only the landing is logged, and the run is no more finished than it was.
func (e *Engine) Land(ctx context.Context, id string, o Overrides) (_ *Session, err error) {
	s, run, err := e.reopen(ctx, id, o)
	if err != nil {
		return nil, err
	}
	defer s.closeOnError(&err)
	if o.Pulls == nil {
		s.meta.Pulls = nil
	}
	if run.Outdated || run.BaseUndone {
		return nil, fmt.Errorf("the result of run %[1]s has not been built again since your last reject, redo, rebase or undo. Run: swarm resume %[1]s", s.ID())
	}
	return s, s.startRunner(ctx)
}

// taken is a run that this process has the log of.
type taken struct {
	engine   *Engine // the run's home
	log      *runlog.Log
	earlier  []event.Event
	recorder *recorder.Recorder
}

// take opens a run's log in order to change the run. The state that it returns is good until the next event.
func (e *Engine) take(ctx context.Context, id string) (t taken, run *state.Run, err error) {
	found, err := e.Find(ctx, id)
	if err != nil {
		return t, nil, err
	}
	if t.log, t.earlier, err = found.Open(); err != nil {
		return t, nil, err
	}
	t.recorder = recorder.New(t.log, t.earlier)
	t.recorder.View(func(r *state.Run) { run = r })
	t.engine, err = e.home(ctx, found, run)
	if home, marked := found.Home(); err == nil && (!marked || home != t.engine.Folder) {
		err = t.engine.mark(found)
	}
	if err != nil {
		return t, nil, errors.Join(err, t.log.Close())
	}
	return t, run, nil
}

// metaHere returns a run's Meta with its paths as they are now.
func (e *Engine) metaHere(meta event.Meta) event.Meta {
	if e.Repo != nil {
		meta.Plan, meta.Exec.LastMessageFile = e.moved(meta.Plan, meta.Folder), e.moved(meta.Exec.LastMessageFile, meta.Folder)
		meta.Folder = e.Folder
	}
	return meta
}

// reopen returns a session with the settings that a run had, and those that are added now.
func (e *Engine) reopen(ctx context.Context, id string, o Overrides) (*Session, *state.Run, error) {
	t, run, err := e.take(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	before, meta := run.Meta, t.engine.metaHere(run.Meta)
	meta.Resumed, meta.DryRun, meta.Revision, meta.Flags = true, false, false, slices.Clone(before.Flags)
	meta.Pulls = pullsFor(run, o.Pulls)
	for _, grant := range run.Granted {
		meta.Flags = append(meta.Flags, "--allow="+grant)
	}
	meta.Flags = append(meta.Flags, o.Flags...)
	if o.Rebase = o.Rebase || run.BaseUndone; o.Rebase {
		if err := deliver.CheckRebase(ctx, t.engine.Repo, t.log.ID, run); err != nil {
			return nil, nil, errors.Join(err, t.log.Close())
		}
	}
	files, err := t.engine.settingsBefore(ctx, run)
	if err != nil {
		return nil, nil, errors.Join(err, t.log.Close())
	}
	s, err := t.engine.newSession(meta, o, files)
	if err != nil {
		return nil, nil, errors.Join(err, t.log.Close())
	}
	s.taken, s.meta.Flags = t, slices.Concat(before.Flags, o.Flags)
	if meta.Set != "" && o.Budget == nil {
		if s.overrides.Budget, err = t.engine.budgetOfSet(meta.Set, s.settings); err != nil {
			return nil, nil, errors.Join(err, t.log.Close())
		}
	}

	// The gate stays unless a flag lifts it, and the model unless another is set.
	set := &s.settings
	if set.Verify == "" && !slices.Contains(meta.Flags, "--verify=") {
		set.Verify = before.Verify
	} else if set.Verify != before.Verify && before.Verify != "" {
		set.Notices = append(set.Notices, fmt.Sprintf("the verify command was %q, and is now %q", before.Verify, set.Verify))
	}
	if set.Model == "" {
		set.Model, set.SubModel, set.ThreadModel = before.Model, cmp.Or(set.SubModel, before.Model), cmp.Or(set.ThreadModel, before.Model)
	}
	s.meta.Verify, s.meta.Model = set.Verify, set.Model
	return s, run, nil
}
