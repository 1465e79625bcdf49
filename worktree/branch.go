package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const heads = "refs/heads/"

// Branch is a local branch.
type Branch struct {
	Name   string // without "refs/heads/"
	Commit string

	checkedOut bool
}

// Resolve returns the commit that a name such as "HEAD" or a branch stands for,
// or "" if there is none.
func (r *Repo) Resolve(ctx context.Context, name string) (string, error) {
	commit, err := r.git("rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}").text(ctx)
	if exited(err, 1) {
		return "", nil
	}
	return commit, err
}

// IsAncestor reports whether the first commit is the second, or in its history.
func (r *Repo) IsAncestor(ctx context.Context, ancestor, commit string) (bool, error) {
	if ancestor == commit {
		return true, nil
	}
	err := r.git("merge-base", "--is-ancestor", ancestor, commit).do(ctx)
	if exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// SetBranch creates or moves a branch of swarm's. It touches no checkout.
func (r *Repo) SetBranch(ctx context.Context, name, commit string) error {
	return r.setRefs(ctx, map[string]string{heads + name: commit})
}

// setRefs moves refs in one transaction, and deletes those given "".
func (r *Repo) setRefs(ctx context.Context, refs map[string]string) error {
	var updates []string
	for ref, commit := range refs {
		if commit == "" {
			updates = append(updates, "delete "+ref+"\x00")
		} else {
			updates = append(updates, "update "+ref+"\x00"+commit+"\x00")
		}
	}
	update := r.git("update-ref", "--no-deref", "-m", "swarm", "-z", "--stdin")
	err := update.feed(updates, "\x00").do(ctx)
	if !exited(err, 128) {
		return err
	}
	// Only swarm writes these refs, and git has just waited for their locks: a
	// lock that is still there was left by a process that was killed.
	freed := false
	for ref := range refs {
		lock := filepath.Join(r.CommonDir, ref+".lock")
		if info, err := os.Stat(lock); err == nil && time.Since(info.ModTime()) > time.Second {
			freed = os.Remove(lock) == nil || freed
		}
	}
	if freed {
		return update.feed(updates, "\x00").do(ctx)
	}
	return err
}

// Branches lists the branches whose names start with prefix, sorted.
func (r *Repo) Branches(ctx context.Context, prefix string) ([]Branch, error) {
	return r.branches(ctx, prefix)
}

func (r *Repo) branches(ctx context.Context, prefix string, filters ...string) ([]Branch, error) {
	folder := heads + prefix[:strings.LastIndex(prefix, "/")+1]
	args := []string{"for-each-ref", "--format=%(objectname) %(refname) %(if)%(worktreepath)%(then)out%(end)"}
	out, err := r.git(slices.Concat(args, filters, []string{folder})...).text(ctx)
	if err != nil {
		return nil, err
	}
	var branches []Branch
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		if name := strings.TrimPrefix(fields[1], heads); strings.HasPrefix(name, prefix) {
			branches = append(branches, Branch{Name: name, Commit: fields[0], checkedOut: fields[2] != ""})
		}
	}
	return branches, nil
}

// DeleteBranches deletes those of the named branches whose commits are all
// reachable from the given commit or, with force, whatever they hold. A branch
// that is checked out is never deleted. It returns the names that it deleted.
func (r *Repo) DeleteBranches(ctx context.Context, names []string, reachableFrom string, force bool) ([]string, error) {
	if len(names) == 0 || reachableFrom == "" && !force {
		return nil, nil
	}
	var filters []string
	if !force {
		filters = []string{"--merged=" + reachableFrom}
	}
	prefix := names[0]
	for _, name := range names {
		for !strings.HasPrefix(name, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	candidates, err := r.branches(ctx, prefix, filters...)
	if err != nil {
		return nil, err
	}
	asked, refs := setOf(names), map[string]string{}
	var deleted []string
	for _, branch := range candidates {
		if asked[branch.Name] && !branch.checkedOut {
			refs[heads+branch.Name] = ""
			deleted = append(deleted, branch.Name)
		}
	}
	if len(refs) == 0 {
		return nil, nil
	}
	if err := r.setRefs(ctx, refs); err != nil {
		return nil, err
	}
	return deleted, nil
}
