package publish

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"swarm/internal/forge"
	"swarm/protocol/event"
	"swarm/worktree"
)

// A Target is where a run's requests go.
type Target struct {
	Remote string
	Site   forge.Site
	// Forge is nil in a dry run that has no token.
	Forge forge.Forge
	// Base is the branch that they are for. Until FindBase, it may be "".
	Base string

	local string // the branch that the run began on
}

// Aim finds the forge of a local branch's remote, and its token. It sends nothing.
func Aim(ctx context.Context, repo *worktree.Repo, branch string, o event.PullOptions, say func(string, ...any)) (t Target, err error) {
	t.local = strings.TrimPrefix(branch, "refs/heads/")
	if t.Remote, t.Base, err = repo.Remotes.For(t.local); err != nil {
		return t, err
	}
	t.Base = cmp.Or(o.Base, t.Base)
	urls, err := repo.Remotes.URLs(ctx, t.Remote)
	if err != nil {
		return t, err
	}
	for _, url := range urls {
		if t.Site, err = forge.Locate(url, o.Forge); err == nil {
			break
		}
	}
	if err != nil {
		err = fmt.Errorf("cannot open pull requests on the remote %s: %w", t.Remote, err)
	} else {
		t.Forge, err = t.Site.Open(ctx, say)
	}
	if err != nil && o.DryRun {
		t.Site.Kind, t.Forge, err = cmp.Or(t.Site.Kind, o.Forge), nil, nil
	}
	return t, err
}

// CheckToken asks the forge something that needs the token, so that no branch is pushed for a request that cannot be opened.
func (t *Target) CheckToken(ctx context.Context) error {
	if _, err := t.Forge.Find(ctx, t.Base); err != nil {
		return fmt.Errorf("%s does not show swarm its pull requests: %w", t.Site.Project, err)
	}
	return nil
}

// FindBase asks the remote for its base branch, and for any others that match the patterns. With no
// --base and no upstream, the base is the branch of the same name or else the remote's default.
func (t *Target) FindBase(ctx context.Context, repo *worktree.Repo, patterns ...string) (tips map[string]string, err error) {
	tips, head, err := repo.Remotes.Branches(ctx, t.Remote, append(patterns, cmp.Or(t.Base, t.local, "HEAD"))...)
	if err != nil {
		return nil, fmt.Errorf("reading the remote %s: %w", t.Remote, err)
	}
	if t.Base == "" && tips[t.local] != "" {
		t.Base = t.local
	}
	if t.Base = cmp.Or(t.Base, head); tips[t.Base] == "" {
		return nil, fmt.Errorf("the remote %s has no branch %q for the requests to go to. Name one with --base", t.Remote, t.Base)
	}
	return tips, nil
}
