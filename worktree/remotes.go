package worktree

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"swarm/worktree/internal/gitcmd"
)

// Remotes reaches other repositories as the user's own git would: with their credentials and their hooks.
type Remotes struct {
	git     *gitcmd.Repo
	objects *Objects
	cloned  atomic.Pointer[Cloned] // until a push
}

// For returns the remote that a local branch goes to, and its upstream branch there or "".
func (r *Remotes) For(branch string) (remote, upstream string, err error) {
	var all []string
	for key := range r.git.Config {
		if name, isURL := strings.CutSuffix(key, ".url"); isURL && strings.HasPrefix(name, "remote.") {
			all = append(all, strings.TrimPrefix(name, "remote."))
		}
	}
	switch remote = r.git.Config["branch."+branch+".remote"]; {
	case slices.Contains(all, remote):
		return remote, strings.TrimPrefix(r.git.Config["branch."+branch+".merge"], gitcmd.Heads), nil
	case len(all) == 1:
		return all[0], "", nil
	case slices.Contains(all, "origin"):
		return "origin", "", nil
	}
	return "", "", errors.New("the repository has no remote named origin. Add one with: git remote add origin URL")
}

// URLs returns a remote's address as git uses it, and then as it is written. Either may hold a password.
func (r *Remotes) URLs(ctx context.Context, remote string) ([]string, error) {
	written := r.git.Config["remote."+remote+".url"]
	if !r.git.Config.RewritesURLs() {
		return []string{written}, nil
	}
	url, err := r.git.Command("remote", "get-url", "--", remote).AsUser().Text(ctx)
	return []string{url, written}, err
}

// Branches returns the commits of a remote's branches that match the patterns, and the name of its default branch.
// A new clone answers by itself, with all the branches and no name.
func (r *Remotes) Branches(ctx context.Context, remote string, patterns ...string) (tips map[string]string, head string, err error) {
	if tips = r.cloned.Load().branches(remote); len(tips) > 0 {
		return tips, "", nil
	}
	args := []string{"ls-remote", "--symref", "--", remote, "HEAD"}
	for _, pattern := range patterns {
		args = append(args, gitcmd.Heads+pattern)
	}
	out, err := r.git.Command(args...).AsUser().Text(ctx)
	tips = map[string]string{}
	for line := range strings.Lines(out) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		target, symbolic := strings.CutPrefix(value, "ref: "+gitcmd.Heads)
		switch branch, isBranch := strings.CutPrefix(name, gitcmd.Heads); {
		case symbolic && name == "HEAD":
			head = target
		case name == "HEAD" && head != "":
			tips[head] = value
		case isBranch && !symbolic:
			tips[branch] = value
		}
	}
	return tips, head, err
}

// Fetch gets a remote's branch, unless its commit is here already.
func (r *Remotes) Fetch(ctx context.Context, remote, branch, commit string) error {
	if has, err := r.objects.Has(ctx, commit); has || err != nil {
		return err
	}
	return r.git.Command("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--", remote, gitcmd.Heads+branch).AsUser().Do(ctx)
}

// Pull brings the checkout's branch up to its upstream, if it has no commit of its own.
func (r *Remotes) Pull(ctx context.Context) error {
	return r.git.Command("pull", "--quiet", "--ff-only", "--no-rebase").AsUser().Do(ctx)
}

// A Push moves a remote's branch to Commit, if it is still at Expect. An Expect of "" means that there is no such branch.
type Push struct{ Branch, Commit, Expect string }

// Push makes them all at once, and sends nothing else. It returns why the remote has refused any, by branch.
func (r *Remotes) Push(ctx context.Context, remote string, pushes []Push) (refused map[string]string, err error) {
	if len(pushes) == 0 {
		return nil, nil
	}
	r.cloned.Store(nil)
	args, refs := []string{"push", "--porcelain", "--no-follow-tags", "--no-recurse-submodules"}, []string{"--", remote}
	for _, p := range pushes {
		args, refs = append(args, "--force-with-lease="+gitcmd.Heads+p.Branch+":"+p.Expect), append(refs, p.Commit+":"+gitcmd.Heads+p.Branch)
	}
	out, err := r.git.Command(slices.Concat(args, refs)...).AsUser().Text(ctx)
	refused = map[string]string{}
	for line := range strings.Lines(out) {
		if fields := strings.Split(strings.TrimSpace(line), "\t"); len(fields) == 3 && fields[0] == "!" {
			_, branch, _ := strings.Cut(fields[1], ":"+gitcmd.Heads)
			refused[branch] = cmp.Or(fields[2], "refused")
		}
	}
	if len(refused) > 0 && len(refused) < len(pushes) {
		return refused, nil
	}
	return nil, err // it has the remote's own words
}
