package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	heads         = "refs/heads/"
	reflogMessage = "swarm"
)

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

// SetBranch creates or moves a branch of swarm's. It refuses to move one that
// is checked out. If the user has committed to it since swarm last did, their
// commit is kept on a branch named NAME-yours-COMMIT.
func (r *Repo) SetBranch(ctx context.Context, name, commit string) error {
	refs := map[string]string{heads + name: commit}
	if r.mayBeCheckedOut(name) {
		branches, err := r.Branches(ctx, name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(branches, func(b Branch) bool { return b.Name == name && b.checkedOut && b.Commit != commit }) {
			return fmt.Errorf("cannot move %s while you have it checked out. Switch to another branch, and try again", name)
		}
	}
	if theirs := r.usersTip(name); theirs != "" && theirs != commit {
		if held, err := r.IsAncestor(ctx, theirs, commit); err != nil {
			return err
		} else if !held {
			refs[heads+name+"-yours-"+theirs[:7]] = theirs
		}
	}
	return r.setRefs(ctx, refs)
}

// mayBeCheckedOut rules out most branches without starting git.
func (r *Repo) mayBeCheckedOut(name string) bool {
	dirs := []string{r.CommonDir}
	linked, _ := os.ReadDir(filepath.Join(r.CommonDir, "worktrees")) // usually absent
	for _, entry := range linked {
		dirs = append(dirs, filepath.Join(r.CommonDir, "worktrees", entry.Name()))
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		head, err := os.ReadFile(filepath.Join(dir, "HEAD"))
		target := strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: "+heads)
		return err != nil || target == name || target == ".invalid" // the last stands in for a reftable
	})
}

// usersTip returns a branch's commit if its reflog says that swarm did not put it there.
func (r *Repo) usersTip(name string) string {
	log, _ := os.ReadFile(filepath.Join(r.CommonDir, "logs", heads+name)) // a new branch has none
	text := strings.TrimSuffix(string(log), "\n")
	last := text[strings.LastIndexByte(text, '\n')+1:]
	if fields := strings.Fields(last); len(fields) > 2 && len(fields[1]) == len(r.zeroID()) && !strings.HasSuffix(last, "\t"+reflogMessage) {
		return fields[1]
	}
	return ""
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
	update := r.git("update-ref", "--no-deref", "-m", reflogMessage, "-z", "--stdin")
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
