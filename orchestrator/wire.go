package orchestrator

// This file makes the parts of a session, and takes them down.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"swarm/internal/budget"
	"swarm/internal/cluster"
	"swarm/internal/config"
	"swarm/internal/input"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/redact"
	"swarm/internal/sandbox"
	"swarm/internal/text"
	"swarm/internal/thread"
	"swarm/orchestrator/internal/commits"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/internal/mergeq"
	"swarm/orchestrator/internal/publish"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/loop"
	"swarm/orchestrator/plan"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// keptContext is the size up to which a finished run keeps its copy of the context.
const keptContext = 32 << 20

// newSession resolves the settings of an attempt, and notes them in its Meta.
func (e *Engine) newSession(meta event.Meta, o Overrides, settingsFiles map[string][]byte) (*Session, error) {
	settings, err := e.settings(meta.Flags, settingsFiles)
	if err != nil {
		return nil, err
	}
	grants, err := policy.ParseGrants(settings.Allow)
	if err != nil {
		return nil, err
	}
	meta.Schema, meta.Version, meta.Folder, meta.Git = event.Schema, e.Version, e.Folder, e.Repo != nil
	meta.Model, meta.Verify = settings.Model, settings.Verify
	meta.MaxSteps, meta.MaxTokens, meta.BudgetUSD = settings.MaxSteps, settings.MaxTokens, settings.Budget
	meta.Grants, meta.Network, meta.Sandbox = grants.Strings(), grants.Has(policy.Network) || settings.NoSandbox, "on"
	box := sandbox.Options{Off: settings.NoSandbox, Parent: o.sandbox}
	if box.Off {
		meta.Sandbox = string(sandbox.Off)
	}
	if e.Repo != nil {
		box.CacheDir = e.buildCache()
	}
	return &Session{
		taken: taken{engine: e}, overrides: o, meta: &meta, settings: settings,
		grants: policy.NewRunGrants(grants), models: llm.New(llm.OptionsFrom(settings)), sandbox: sandbox.New(box),
	}, nil
}

func (e *Engine) buildCache() string { return filepath.Join(e.dirs.Builds(), e.Repo.Key) }

func (s *Session) checkModel(name string) error {
	_, err := s.models.Resolve(name)
	return err
}

// open makes what a driver needs.
func (s *Session) open(ctx context.Context) error {
	if s.meta.Mode != event.ModeExec {
		if err := s.openContext(ctx); err != nil {
			return err
		}
		if err := s.joinCluster(ctx); err != nil {
			return err
		}
	}
	return s.startRunner(ctx)
}

func (s *Session) scratchDir() string { return filepath.Join(s.log.Dir, "scratch") }
func (s *Session) auditLog() string   { return filepath.Join(s.log.Dir, policy.AuditFile) }

func (s *Session) startRunner(ctx context.Context) error {
	s.local = thread.NewLocal(thread.Options{
		Repo: s.engine.Repo, Settings: s.settings, Grants: s.grants, Models: s.models, Sandbox: s.sandbox, Events: s.recorder,
		PoolDir: s.engine.dirs.Worktrees(), ScratchDir: s.scratchDir(), KeptDir: filepath.Join(s.log.Dir, "kept"), AuditLog: s.auditLog(),
	})
	if s.runner = s.local; s.remote != nil {
		s.runner = s.remote
	}
	if !s.meta.Resumed || s.meta.Mode == event.ModeExec {
		return nil
	}
	return s.local.Salvage(ctx)
}

// openContext opens the run's copy of its context, if it has one. A new one replaces that first.
func (s *Session) openContext(ctx context.Context) (err error) {
	if source := s.overrides.Context; source != nil {
		source.Secrets = s.grants.List().Has(policy.Secrets)
		left, err := input.Store(ctx, *source, s.log.Dir)
		if err != nil {
			return err
		}
		tell := func(names []string, why string) {
			if len(names) > 0 {
				s.settings.Notices = append(s.settings.Notices, fmt.Sprintf("left %s out of the context: %s", text.List(names, 5), why))
			}
		}
		tell(left.Secret, "what may hold secrets needs --allow secrets")
		tell(left.Binary, "what is binary, or UTF-16 with no byte order mark, is not text")
	} else if s.meta.ContextBytes == 0 {
		return nil
	}
	if s.input, err = os.Open(input.Path(s.log.Dir)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("run %s has finished, and no longer keeps its large context. Give it again with --context", s.ID())
	} else if err != nil {
		return err
	}
	info, err := s.input.Stat()
	if err == nil {
		s.meta.ContextBytes = info.Size()
	}
	return err
}

// joinCluster hands the attempt's threads to workers, if it has been given a cluster.
func (s *Session) joinCluster(ctx context.Context) error {
	if s.overrides.Cluster.URL == "" || s.meta.DryRun {
		return s.leaveCluster()
	}
	conn, err := cluster.Connect(ctx, s.overrides.Cluster)
	if err != nil {
		return err
	}
	// The default is meant for one machine. Each worker has a -j of its own.
	chosen := slices.ContainsFunc(s.meta.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--jobs=") })
	if !chosen && s.settings.Jobs == config.Defaults().Jobs {
		s.settings.Jobs = max(s.settings.Jobs, s.settings.MaxThreads)
	}
	// A cluster knows a run by the folder in which it began, wherever that is now.
	meta := *s.meta
	meta.Folder = cmp.Or(s.log.Folder, meta.Folder)
	s.remote = cluster.NewRunner(conn, cluster.Options{
		Meta: &meta, Earlier: s.earlier, Repo: s.engine.Repo, Settings: s.settings, Grants: s.grants, Events: s.recorder,
		AuditLog: s.auditLog(), ScratchDir: s.scratchDir(),
	})
	return nil
}

// leaveCluster gives up what a killed attempt left with the workers. If that
// may have been paid for, the user has to ask for it.
func (s *Session) leaveCluster() error {
	left := cluster.UnderWay(s.earlier)
	if len(left) == 0 {
		return nil
	}
	if !s.overrides.NoCluster && slices.ContainsFunc(left, func(l *cluster.Leftover) bool { return l.Agent != "" }) {
		return fmt.Errorf("run %[1]s left threads with a cluster's workers, which may have finished them.\n"+
			"To collect their work, run: swarm resume %[1]s --cluster URL\n"+
			"To go on here from their last logged steps, run: swarm resume %[1]s --cluster none", s.ID())
	}
	for _, l := range left {
		for _, body := range l.WriteOff() {
			s.recorder.Thread(l.Thread).Emit(body)
			s.earlier = append(s.earlier, event.Event{Time: time.Now(), Thread: l.Thread, Body: body})
		}
	}
	s.settings.Notices = append(s.settings.Notices, "no cluster is given, so what the run had left with workers runs here")
	return nil
}

// wire makes the parts that live as long as ctx.
func (s *Session) wire(ctx context.Context, abort func(error)) {
	spend := s.overrides.Budget
	if spend == nil {
		spend = budget.New(budget.CapsFrom(s.settings), recorder.Read(s.recorder, func(run *state.Run) event.Usage { return run.Usage }))
		spend.Recall(s.earlier)
	}
	s.origin = deliver.NewOrigin(ctx, deliver.Options{
		Run: s.ID(), Recorder: s.recorder, Settings: s.settings, Repo: s.engine.Repo, NoRepo: s.engine.NoRepo, Rebase: s.overrides.Rebase, Abort: abort,
	})
	s.verifier = &mergeq.Verifier{Again: s.OnlyLands()}
	scheduler := schedule.New(schedule.Options{
		Recorder: s.recorder, Earlier: s.earlier, Meta: s.meta, Settings: s.settings, Repo: s.engine.Repo, Branches: s.origin,
		Runner: s.runner, Budget: spend, Limits: s.overrides.limits, Asker: s.asker, Ready: s.verifier.Ready, Abort: abort,
		CheckModel: s.checkModel,
	})
	s.verifier.Scheduler = scheduler
	queue := mergeq.Options{Scheduler: scheduler, Result: s.origin, Verifier: s.verifier, Repairs: !s.settings.NoRepair && !s.meta.DryRun}
	s.host = &plan.Host{Scheduler: scheduler, Queue: mergeq.New(queue), Models: s.models}
	s.loops = loop.New(s.host, s.log.Dir)
	writer := commits.Writer{Repo: s.engine.Repo, Settings: s.settings, Run: s.ID(), Goal: s.meta.Task, Verifier: s.verifier, Hook: s.local.CommitHook}
	s.deliverer = deliver.Landing{Origin: s.origin, Verifier: s.verifier, Commits: writer, Again: s.OnlyLands()}
	if s.meta.Pulls != nil {
		s.deliverer = publish.Publisher{Options: *s.meta.Pulls, Recorder: s.recorder, Verifier: s.verifier, Commits: writer, Hide: redact.New(os.Environ()).String, TryToken: s.OnlyLands()}
	}
}

// Close frees what the session holds, and lets another process open the run. A run that has logged nothing is removed.
func (s *Session) Close() (err error) {
	s.models.Close()
	if s.remote != nil {
		err = s.remote.Close()
	}
	if s.local != nil {
		err = errors.Join(err, s.local.Close())
	}
	if s.input != nil {
		err = errors.Join(err, s.input.Close())
	}
	if s.log == nil {
		return err
	}
	var empty, finished bool
	s.recorder.View(func(run *state.Run) {
		empty, finished = run.Attempts == 0, run.Result != nil && run.Result.Status == event.Done && run.Next(run.Result).Action == ""
	})
	if empty {
		return errors.Join(err, s.log.Remove())
	}
	if finished && s.meta.ContextBytes > keptContext {
		err = errors.Join(err, os.RemoveAll(input.Path(s.log.Dir)))
	}
	return errors.Join(err, s.log.Close())
}

func (s *Session) closeOnError(err *error) {
	if *err != nil {
		*err = errors.Join(*err, s.Close())
	}
}
