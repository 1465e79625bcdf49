package orchestrator

// This file runs one plan, or one task, over many repositories. Each gets an ordinary run, which holds all
// its work and spend. The set's own log only names those runs. They share a budget and their slots.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/disk"
	"swarm/internal/input"
	"swarm/internal/repolist"
	"swarm/internal/runlog"
	"swarm/internal/sandbox"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/runtime"
	"swarm/worktree"
)

// Set is one attempt at a run over many repositories, or one delivery of its results. Call Drive, once.
type Set struct {
	taken
	meta      event.Meta
	overrides Overrides
	plan      *event.Plan
	settings  config.Settings
	// delivers is set if it only lands or publishes what the runs have.
	delivers bool
	// urls holds each URL as it was written, by its name: a password is not logged.
	urls map[string]string
}

// StartSet makes a set, with the request for each repository in the list.
func (e *Engine) StartSet(ctx context.Context, list string, r Request) (_ *Set, err error) {
	repos, err := repolist.Read(list)
	if err != nil {
		return nil, err
	}
	if r.Plan != nil {
		if err := runtime.Check(ctx, r.Plan.Name, []byte(r.Plan.Source)); err != nil {
			return nil, err
		}
	}
	s := &Set{taken: taken{engine: e}, meta: r.Meta, overrides: r.Overrides, plan: r.Plan}
	s.meta.Mode, s.meta.Flags, s.meta.Pulls = event.ModeRepos, r.Flags, r.Pulls
	if err := s.resolve(); err != nil {
		return nil, err
	}
	if s.log, err = e.store.Create(); err != nil {
		return nil, err
	}
	set := &event.RepoSet{Mode: r.Meta.Mode}
	set.List, _ = filepath.Abs(list) // it has been read
	for i, repo := range repos {
		m := event.Member{Repo: repo.Name, Folder: repo.Name, Cloned: repo.URL != ""}
		if m.Cloned {
			m.Folder = filepath.Join(e.clonesOf(s.log.ID), fmt.Sprint(i+1, "-", strings.TrimSuffix(path.Base(repo.Name), ".git")))
		}
		set.Members = append(set.Members, m)
	}
	s.meta.Run, s.recorder, s.urls = s.log.ID, recorder.New(s.log, nil), urlsOf(repos)
	s.recorder.Emit(&s.meta)
	s.recorder.Emit(set)
	return s, s.begin(ctx)
}

// ResumeSet returns another attempt at a set or, with delivers, one that only lands or publishes its results.
func (e *Engine) ResumeSet(ctx context.Context, stored runlog.Run, o Overrides, delivers bool) (_ *Set, err error) {
	s := &Set{taken: taken{engine: e}, overrides: o, delivers: delivers}
	if s.log, s.earlier, err = stored.Open(); err != nil {
		return nil, err
	}
	s.recorder = recorder.New(s.log, s.earlier)
	run := recorder.Read(s.recorder, func(run *state.Run) *state.Run { return run })
	s.meta = run.Meta
	s.meta.Resumed, s.meta.DryRun, s.meta.Flags = true, false, slices.Concat(run.Meta.Flags, o.Flags)
	if !delivers {
		s.meta.Pulls, s.overrides.Sample = pullsFor(run, o.Pulls), cmp.Or(o.Sample, run.OpenSample.Left)
	}
	if err = s.resolve(); err == nil && run.Plan != nil && !delivers {
		s.plan, err = currentPlan(ctx, &s.meta, run.Plan)
	}
	if delivers && o.Pulls == nil && !slices.ContainsFunc(run.Set.Members, func(m event.Member) bool { return !m.Cloned }) {
		err = fmt.Errorf("run %[1]s has worked only in its own clones, so there is no branch of yours to land on. Run: swarm pr %[1]s", s.log.ID)
	}
	if err != nil {
		return nil, errors.Join(err, s.log.Close())
	}
	repos, _ := repolist.Read(run.Set.List) // without it, a URL is cloned by its name
	if s.urls = urlsOf(repos); delivers {
		return s, nil
	}
	s.recorder.Emit(&s.meta)
	return s, s.begin(ctx)
}

func urlsOf(repos []repolist.Repo) map[string]string {
	urls := map[string]string{}
	for _, repo := range repos {
		urls[repo.Name] = repo.URL
	}
	return urls
}

func (e *Engine) clonesOf(set string) string { return filepath.Join(e.dirs.Cache, "repos", set) }

// resolve finds the set's budget and slots, which no repository has a say in.
func (s *Set) resolve() (err error) {
	s.settings, err = config.Load(config.Sources{UserFile: s.engine.dirs.Config, Getenv: os.Getenv, Flags: s.meta.Flags})
	s.meta.Schema, s.meta.Version, s.meta.Folder, s.meta.BudgetUSD = event.Schema, s.engine.Version, s.engine.Folder, s.settings.Budget
	return err
}

// begin stores what runs that start later will need.
func (s *Set) begin(ctx context.Context) (err error) {
	if s.plan != nil {
		s.recorder.Emit(s.plan)
	}
	if s.overrides.Sample > 0 {
		s.recorder.Emit(&event.Sample{Size: s.overrides.Sample})
	}
	if source := s.overrides.Context; source != nil {
		source.Secrets = slices.Contains(s.settings.Allow, "secrets")
		_, err = input.Store(ctx, *source, s.log.Dir)
	}
	if err = cmp.Or(err, s.recorder.Sync()); err != nil {
		return errors.Join(err, s.log.Close())
	}
	return nil
}

// Meta describes the attempt.
func (s *Set) Meta() event.Meta { return s.meta }

// Drive works on each repository, and closes the set. watch is told, from many goroutines, whenever one's state changes.
func (s *Set) Drive(ctx context.Context, watch func(event.RepoReport)) *event.Result {
	set := recorder.Read(s.recorder, func(run *state.Run) event.RepoSet { return run.Set.RepoSet })
	o := s.overrides
	reports, err := s.engine.Reports(set.Members)
	if err == nil {
		o.Budget, err = s.engine.sharedBudget(set.Members, s.settings)
	}
	if err != nil { // what a run has spent would go uncounted
		return s.finish(&event.Result{Status: event.Errored, Error: err.Error()})
	}
	o.planChecked, o.limits, o.sandbox = true, schedule.NewLimits(s.settings), sandbox.New(sandbox.Options{})
	if o.Sample, o.Context, o.inSample = 0, nil, s.overrides.Sample > 0; disk.Exists(input.Path(s.log.Dir)) {
		o.Context = &input.Source{Path: input.Path(s.log.Dir)}
	}
	for _, r := range reports {
		watch(r)
	}
	var work, warming errgroup.Group
	if !s.delivers && !s.settings.NoSandbox { // while the first repositories are cloned
		warming.Go(func() error { o.sandbox.Survey(s.engine.dirs.Worktrees()); return nil })
	}
	work.SetLimit(s.settings.Jobs + s.settings.Jobs/2) // those that are being cloned or published use no slot
	for _, i := range s.chosen(reports) {
		work.Go(func() error {
			if ctx.Err() == nil && (s.delivers || o.Budget.Err() == nil) {
				reports[i] = s.driveOne(ctx, set.Mode, reports[i], o, watch)
				watch(reports[i])
			}
			return nil
		})
	}
	_, _ = work.Wait(), warming.Wait() // each returns nil
	if err := o.sandbox.Close(); err != nil {
		s.engine.sayf("tidying up: %v", err)
	}

	result := ResultOf(s.log.ID, reports)
	waiting := slices.DeleteFunc(slices.Clone(reports), func(r event.RepoReport) bool { return r.Status != event.NotStarted })
	switch capped := o.Budget.Err(); {
	case ctx.Err() != nil:
		result.Status = event.Interrupted
	case capped != nil:
		result.Status, result.Error = state.Worst(result.Status, event.OverBudget), capped.Error()
	case o.inSample:
		whole := event.Usage(result.Usage)
		times := float64(len(reports)) / float64(max(len(reports)-len(waiting), 1))
		whole.InputTokens, whole.OutputTokens = int64(times*float64(whole.InputTokens)), int64(times*float64(whole.OutputTokens))
		whole.CostUSD, whole.Estimated = times*whole.CostUSD, true
		result.Status, result.Sample = state.Worst(result.Status, event.Sampled), &event.Sampling{Held: len(waiting), Whole: event.Total(whole)}
	}
	result.Next = s.next(result, o.Budget).Command(s.log.ID)
	return s.finish(result)
}

func (s *Set) next(result *event.Result, spend *budget.Budget) state.Next {
	next, done, undelivered := state.Next{Action: state.Resume}, 0, false
	for _, r := range result.Repos {
		if r.Diverged {
			return state.Next{Action: state.Rebase}
		} else if r.Status == event.Done {
			done++
		}
		next.Grant, undelivered = cmp.Or(next.Grant, r.Grant), undelivered || r.Cloned && r.Undelivered
	}
	used, call := spend.Used()
	met, isMet := errors.AsType[*budget.ExceededError](spend.Err())
	if isMet {
		call = met.CallUSD
	}
	switch {
	case isMet && result.Status == event.OverBudget, result.Status == event.Interrupted && used+call > s.settings.Budget:
		// The rest will cost what those that are done did, and a call is reserved on top.
		whole := 1.25 * result.Usage.CostUSD * float64(len(result.Repos)) / float64(max(done, 1))
		next.Budget = math.Ceil(max(2*s.settings.Budget, whole+used-result.Usage.CostUSD+2*call))
	case result.Status == event.Done && undelivered:
		return state.Next{Action: state.Publish}
	case result.Status == event.Done || s.delivers:
		return state.Next{}
	}
	return next
}

func (s *Set) finish(result *event.Result) *event.Result {
	if result.Run = s.log.ID; !s.delivers {
		s.recorder.Emit(result)
	}
	if err := errors.Join(s.recorder.Sync(), s.log.Close()); err != nil {
		result.Status, result.Error = event.Errored, err.Error()
	}
	return result
}

// chosen returns the places of the members to work on. A sample is spread over them.
func (s *Set) chosen(reports []event.RepoReport) (places []int) {
	for i, r := range reports {
		delivered := r.Status == event.Done && !r.Undelivered && (r.Landed || len(r.Pulls) > 0)
		deliverable := r.Files+len(r.Pulls) > 0 && (s.overrides.Pulls != nil || !r.Cloned)
		if s.delivers && deliverable || !s.delivers && (!delivered || s.overrides.Rebase) {
			places = append(places, i)
		}
	}
	n, all := s.overrides.Sample, places
	if n == 0 || n >= len(all) {
		return all
	}
	places = nil
	for i := range n {
		places = append(places, all[i*len(all)/n])
	}
	return places
}

func (s *Set) driveOne(ctx context.Context, mode event.Mode, before event.RepoReport, o Overrides, watch func(event.RepoReport)) event.RepoReport {
	now := before
	now.Status, now.Error = event.Running, ""
	watch(now)
	m := now.Member
	session, err := s.open(ctx, mode, before, o)
	if err == nil {
		defer s.close(ctx, session, m)
		m.Run = session.ID()
		err = s.recorder.Record(new(m))
	}
	switch {
	case ctx.Err() != nil:
		return before
	case err != nil:
		if m.Error = err.Error(); !s.delivers {
			s.recorder.Emit(new(m))
		}
		before.Member, before.Status = m, event.Errored
		return before
	}
	now.Member, now.Threads, now.Ended = m, 0, 0
	result := session.Drive(ctx, func(e event.Event) {
		switch b := e.Body.(type) {
		case *event.ThreadQueued:
			now.Threads++
		case *event.ThreadFinished:
			now.Ended++
		case *event.Usage:
			(*event.Usage)(&now.Usage).Add(*b)
		default:
			return
		}
		watch(now)
	}, nil)
	now = recorder.Read(session.recorder, func(run *state.Run) event.RepoReport { return state.ReportOn(m, run, result) })
	if s.delivers && now.Status == event.Done && before.Unfinished { // delivering a run does not finish it
		now.Status, now.Error = before.Status, before.Error
	}
	return now
}

// close also frees a clone's worktrees, which no later run will use.
func (s *Set) close(ctx context.Context, session *Session, m event.Member) {
	err := session.Close()
	if m.Cloned && err == nil {
		_, err = session.engine.cleanPool(context.WithoutCancel(ctx), session.engine.Repo.Key)
	}
	if err = errors.Join(err, session.engine.Repo.Close()); err != nil {
		s.engine.sayf("tidying up %s: %v", m.Repo, err)
	}
}

// engineOf opens a member's repository, which it clones first if need be.
func (s *Set) engineOf(ctx context.Context, m event.Member) (*Engine, *worktree.Cloned, error) {
	if !m.Cloned || m.Run != "" || disk.Exists(m.Folder) {
		e, err := Open(ctx, m.Folder, s.engine.Config)
		return e, nil, err
	}
	repo, cloned, err := worktree.Clone(ctx, cmp.Or(s.urls[m.Repo], m.Repo), cmp.Or(s.meta.Pulls, &event.PullOptions{}).Base, m.Folder)
	if err != nil {
		return nil, nil, err
	}
	e := &Engine{Config: s.engine.Config, dirs: s.engine.dirs}
	e.use(repo)
	return e, cloned, nil
}

// open returns the session for one member.
func (s *Set) open(ctx context.Context, mode event.Mode, m event.RepoReport, o Overrides) (*Session, error) {
	e, cloned, err := s.engineOf(ctx, m.Member)
	switch {
	case err != nil:
		return nil, err
	case e.Repo == nil:
		return nil, e.NoRepo
	case e.Folder != m.Folder && !m.Cloned:
		return nil, fmt.Errorf("it is no repository of its own, but a folder of %s", e.Folder)
	case s.delivers:
		o.Context = nil
		return e.Land(ctx, m.Run, o)
	}
	o.Pulls, o.inClone = s.meta.Pulls, m.Cloned
	if m.Run != "" {
		if s.overrides.Context == nil {
			o.Context = nil
		}
		if o.Rebase && m.Cloned {
			if err := e.Repo.Remotes.Pull(ctx); err != nil {
				return nil, err
			}
		}
		return e.Resume(ctx, m.Run, o)
	}
	o.Flags, o.Rebase = s.meta.Flags, false
	session, err := e.Start(ctx, Request{Overrides: o, Plan: s.plan, Meta: event.Meta{Mode: mode, Set: s.log.ID, Task: s.meta.Task, Plan: s.meta.Plan, Args: s.meta.Args, DryRun: s.meta.DryRun}})
	// Over HTTP, only a forge is known to have sent nothing that no ref reaches.
	if err == nil && cloned != nil && (o.Pulls != nil || !strings.HasPrefix(m.Repo, "http")) {
		_ = sandbox.KeepCloned(e.buildCache(), e.Repo.CommonDir, cloned) // or else the first command makes a copy
	}
	return session, err
}
