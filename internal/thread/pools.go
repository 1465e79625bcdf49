package thread

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"swarm/internal/deps"
	"swarm/internal/policy"
	"swarm/internal/text"
	"swarm/protocol/event"
	"swarm/worktree/pool"
)

// pools are a repository's worktrees. Each holds a copy of the checkout's dependency folders.
type pools struct {
	// threads have had the setup command run once. checks have not, since a
	// verdict runs it on its own tree. With no such command the two are one.
	threads, checks *pool.Pool
	installed       *deps.Set // nil if there is no checkout
}

func (l *Local) newPool(options pool.Options) *pool.Pool {
	options.SecretLike, options.Secrets = policy.IsSecret, l.Grants.List().Has(policy.Secrets)
	return pool.New(l.Repo, filepath.Join(l.PoolDir, l.Repo.Key), options)
}

// openPools returns the pools, which the first job makes. base is that job's.
func (l *Local) openPools(ctx context.Context, base string) (*pools, error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	if l.pools != nil {
		return l.pools, nil
	}
	p := &pools{}
	// A verdict may need a worktree while every thread has one. Where there are no overlays, doctor says why.
	copying := pool.Options{Keep: l.Settings.Jobs + 1}
	copying.Overlays, _ = l.Sandbox.Overlays(l.PoolDir)
	if l.Repo.Root != "" {
		tracked, err := l.Repo.Objects.Files(ctx, base, deps.Globs())
		if err != nil {
			return nil, err
		}
		if p.installed = deps.Find(l.Repo.Root, tracked); !p.installed.IsEmpty() {
			copying.SetupKey = p.installed.Key() + l.Sandbox.WorkDir("")
			copying.Setup = func(ctx context.Context, tree pool.Dirs) error { return l.addInstalled(ctx, p.installed, tree) }
		}
	}
	p.checks = l.newPool(copying)
	if p.threads = p.checks; l.hasSetup() {
		p.threads = l.newPool(pool.Options{
			Keep: copying.Keep, Overlays: copying.Overlays,
			SetupKey: fmt.Sprint(copying.SetupKey, l.Settings.Setup, l.Settings.Env),
			Setup: func(ctx context.Context, tree pool.Dirs) error {
				if copying.Setup != nil {
					if err := copying.Setup(ctx, tree); err != nil {
						return err
					}
				}
				return l.setup(ctx, tree)
			},
		})
	}
	// If the list cannot be made, Acquire fails in the same way and says so.
	if names, _ := p.threads.HeldBack(ctx); len(names) > 0 {
		l.Events.Emit(&event.Notice{Text: fmt.Sprintf(
			"held back %s: .worktreeinclude lists what may hold secrets, which needs --allow secrets", text.List(names, 10))})
	}
	l.pools = p
	return p, nil
}

func (l *Local) addInstalled(ctx context.Context, installed *deps.Set, tree pool.Dirs) error {
	err := installed.Copy(ctx, tree.Path)
	if err == nil && l.Sandbox.WorkDir(tree.Path) == tree.Path {
		err = installed.Relocate(tree.Path)
	}
	if err != nil {
		return fmt.Errorf("copying your dependency folders: %w", err)
	}
	return nil
}

func (l *Local) hasSetup() bool { return strings.TrimSpace(l.Settings.Setup) != "" }

func (p *pools) close() error {
	if p.checks == p.threads {
		return p.threads.Close()
	}
	return errors.Join(p.checks.Close(), p.threads.Close())
}
