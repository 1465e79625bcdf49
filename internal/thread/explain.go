package thread

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/protocol/event"
)

// maxExplanations keeps a thousand failing threads from filling the screen.
const maxExplanations = 5

// explain tells the user, once, of each thing that a failed command seems to have missed in the sandbox.
func (l *Local) explain(ctx context.Context, c sandbox.Command, printed string) {
	c.Grants = c.Grants.With(l.Grants.List().Only(policy.Network, policy.Secrets)...)
	for _, advice := range append(l.Sandbox.Withheld(c, printed), l.missingFiles(ctx, c, printed)...) {
		l.explaining.Lock()
		if len(l.explained) < maxExplanations && !slices.Contains(l.explained, advice) {
			l.explained = append(l.explained, advice)
			l.Events.Emit(&event.Notice{Text: advice})
		}
		l.explaining.Unlock()
	}
}

// missingFiles advises on the files that a command named, and that are in the checkout but in no commit.
func (l *Local) missingFiles(ctx context.Context, c sandbox.Command, printed string) (advice []string) {
	if l.Repo.Root == "" {
		return nil
	}
	for _, path := range sandbox.PathsIn(c.Script + "\n" + printed) {
		name := filepath.Clean(strings.TrimPrefix(path, l.Sandbox.WorkDir(c.Dir)+"/"))
		if !filepath.IsLocal(name) || !strings.ContainsAny(path, "./") || !lexists(l.Repo.Root, name) || lexists(c.Dir, name) {
			continue
		}
		// The thread may have deleted it.
		if _, err := l.Repo.Objects.ReadFile(ctx, "HEAD", name); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		line := fmt.Sprintf("%s is in your checkout but not committed, so the worktree lacks it. If git ignores it, add to .worktreeinclude: /%[1]s", name)
		if policy.IsSecret(name) {
			line += "\nIt looks like a secret, so also add: --allow secrets"
		}
		advice = append(advice, line)
	}
	return advice
}

func lexists(dir, name string) bool { return disk.Exists(filepath.Join(dir, name)) }
