package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"swarm/internal/filetree"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

// workspace is all that a worker keeps for one run. Runs share no repository,
// so a thread can read no history but its own run's.
type workspace struct {
	worker *Worker
	dir    string
	store  *store
	// runLife ends when the run announces its end.
	runLife context.Context
	end     context.CancelFunc

	// Under the worker's mu.
	users int
	heard time.Time // when the run last gave an order or called the roll

	fetching *semaphore.Weighted
	repo     *worktree.Repo // set once, by the first fetch

	mu     sync.Mutex
	locals map[string]*thread.Local // by terms, which a resume or an answer can change
	links  []*link
}

func newWorkspace(w *Worker, run string) *workspace {
	s := &workspace{worker: w, dir: filepath.Join(w.home(), newID()), fetching: semaphore.NewWeighted(1), locals: map[string]*thread.Local{}}
	s.store = &store{conn: w.conn, run: run, scratch: s.dir}
	s.runLife, s.end = context.WithCancel(context.Background())
	return s
}

// fetch returns the repository once it holds the commits.
func (s *workspace) fetch(ctx context.Context, format string, commits ...string) (_ *worktree.Repo, err error) {
	if err := s.fetching.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.fetching.Release(1)
	if s.repo == nil {
		if s.repo, err = worktree.InitBare(ctx, filepath.Join(s.dir, "repo.git"), format); err != nil {
			return nil, err
		}
	}
	for _, commit := range commits {
		if err := s.fetchChain(ctx, commit); err != nil {
			return nil, fmt.Errorf("fetching commit %s: %w", commit, err)
		}
	}
	return s.repo, nil
}

// fetchChain follows the bundles back to one whose commit is here, and takes in the rest.
func (s *workspace) fetchChain(ctx context.Context, commit string) error {
	var missing []string
	for commit != "" && !slices.Contains(missing, commit) {
		has, err := s.repo.Objects.Has(ctx, commit)
		if err != nil {
			return err
		}
		if has {
			break
		}
		missing = append(missing, commit)
		if commit, err = s.store.note(ctx, baseObject(commit)); err != nil {
			return err
		}
	}
	for _, commit := range slices.Backward(missing) {
		if err := s.store.getBundle(ctx, baseObject(commit), s.repo, commit, ""); err != nil {
			return err
		}
	}
	return nil
}

// local returns the runner for jobs under these terms. repo is nil for those that need none.
func (s *workspace) local(o order, repo *worktree.Repo, events event.Sink) (*thread.Local, error) {
	key, err := protocol.Marshal([]any{o.Terms, repo != nil})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if local := s.locals[string(key)]; local != nil {
		return local, nil
	}
	w := s.worker
	settings, grants := o.Terms.within(w.Settings, w.Grants)
	if withheld := slices.DeleteFunc(slices.Clone(o.Terms.Grants), grants.Has); len(withheld) > 0 {
		events.Emit(w.withheldNotice(withheld...))
	}
	box := sandbox.Options{Off: settings.NoSandbox}
	if isName(o.Repo) {
		box.CacheDir = filepath.Join(w.BuildDir, "worker-"+o.Repo)
	}
	local := thread.NewLocal(thread.Options{
		Repo: repo, Settings: settings, Grants: policy.NewRunGrants(grants), Events: s,
		Models: llm.New(llm.OptionsFrom(settings)), Sandbox: sandbox.New(box),
		PoolDir: filepath.Join(s.dir, "worktrees"), ScratchDir: filepath.Join(s.dir, "scratch"),
		KeptDir: filepath.Join(w.BuildDir, "kept", s.store.run),
	})
	s.locals[string(key)] = local
	return local, nil
}

func (w *Worker) withheldNotice(grants ...policy.Grant) *event.Notice {
	list := strings.Join(policy.Grants(grants).Strings(), ",")
	return &event.Notice{Text: fmt.Sprintf("worker %s does not give %s. To change that, start it with: --allow %s", w.Name, list, list)}
}

// join offers a job's link for the events that belong to no one job, such as the setup command's, until leave.
func (s *workspace) join(l *link) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links = append(s.links, l)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.links = slices.DeleteFunc(s.links, func(other *link) bool { return other == l })
	}
}

// Emit implements event.Sink. It uses the latest job, which is the likeliest to be waiting for the setup command.
func (s *workspace) Emit(b event.Body) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.links) > 0 {
		s.links[len(s.links)-1].Emit(b)
	}
}

// Sync implements event.Sink.
func (*workspace) Sync() error { return nil }

// remove deletes everything. No job may be using it.
func (s *workspace) remove() (err error) {
	s.end()
	for _, local := range s.locals {
		local.Models.Close()
		err = errors.Join(err, local.Close())
	}
	if s.repo != nil {
		err = errors.Join(err, s.repo.Close())
	}
	return errors.Join(err, filetree.RemoveAll(s.dir))
}
