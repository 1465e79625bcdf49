package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
	"swarm/worktree/internal/reffile"
)

// Refs reads and moves branches, and answers questions about history.
type Refs struct {
	git     *gitcmd.Repo
	objects *object.Store
}

// Branch is a local branch.
type Branch struct {
	Name   string // without "refs/heads/"
	Commit string

	checkedOut bool
}

// Resolve returns the commit that a name such as "HEAD" or a branch stands for,
// or "" if there is none.
func (r *Refs) Resolve(ctx context.Context, name string) (string, error) {
	if commit, known := r.fromFiles(name); known && commit == "" {
		return "", nil
	}
	commit, err := r.git.Command("rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}").Text(ctx)
	if gitcmd.Exited(err, 1) {
		return "", nil
	}
	return commit, err
}

// fromFiles reads a branch, by its full name, without starting git.
func (r *Refs) fromFiles(ref string) (commit string, known bool) {
	if !strings.HasPrefix(ref, gitcmd.Heads) {
		return "", false
	}
	return reffile.Dir(r.git.CommonDir).Read(ref)
}

// Head returns the user's branch ("" if detached) and commit ("" if unborn).
func (r *Refs) Head(ctx context.Context) (branch, commit string, err error) {
	head, _ := os.ReadFile(filepath.Join(r.git.GitDir, "HEAD")) // git says so if it is missing
	ref := strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: ")
	if commit, known := r.fromFiles(ref); known {
		return strings.TrimPrefix(ref, gitcmd.Heads), commit, nil
	}
	out, err := r.git.Command("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--").Text(ctx)
	if lines := strings.Split(out, "\n"); err == nil && len(lines) == 3 {
		if branch, onBranch := strings.CutPrefix(lines[1], gitcmd.Heads); onBranch {
			return branch, lines[0], nil
		}
		return "", lines[0], nil
	}
	// The branch is unborn, or something else is also named HEAD.
	if commit, err = r.Resolve(ctx, "HEAD"); err != nil {
		return "", "", err
	}
	ref, err = r.git.Command("symbolic-ref", "--quiet", "HEAD").Text(ctx)
	if gitcmd.Exited(err, 1) {
		err = nil
	}
	return strings.TrimPrefix(ref, gitcmd.Heads), commit, err
}

// Log lists the last commits up to the given one, a line for each.
func (r *Refs) Log(ctx context.Context, commit string, limit int) (string, error) {
	return r.git.Command("log", "--no-color", "--no-show-signature", "--format=%h %s",
		"--max-count="+strconv.Itoa(limit), commit, "--").Text(ctx)
}

// A Logged is a commit and its message.
type Logged struct{ Commit, Message string }

// Since returns the commits that lead to tip by first parents, and that none of the others holds, oldest first.
func (r *Refs) Since(ctx context.Context, tip string, others ...string) (commits []Logged, err error) {
	if len(others) == 1 {
		if line, straight := r.objects.Line(ctx, tip, others[0]); straight {
			for _, c := range slices.Backward(line) {
				commits = append(commits, Logged{c.ID, strings.TrimSpace(c.Message)})
			}
			return commits, nil
		}
	}
	fields, err := r.git.Command(slices.Concat([]string{"log", "-z", "--first-parent", "--reverse", "--ignore-missing", "--no-show-signature", "--format=%H %B", tip, "--not"}, others, []string{"--"})...).List(ctx)
	for _, field := range fields {
		commit, message, _ := strings.Cut(field, " ")
		commits = append(commits, Logged{commit, strings.TrimSpace(message)})
	}
	return commits, err
}

// Subjects returns those of the last commits up to the given one, newest first. It passes over merges.
func (r *Refs) Subjects(ctx context.Context, commit string, limit int) ([]string, error) {
	return r.git.Command("log", "-z", "--no-merges", "--no-show-signature", "--format=%s", "--max-count="+strconv.Itoa(limit), commit, "--").List(ctx)
}

// IsAncestor reports whether the first commit is the second, or in its history.
func (r *Refs) IsAncestor(ctx context.Context, ancestor, commit string) (bool, error) {
	if ancestor == commit {
		return true, nil
	}
	err := r.git.Command("merge-base", "--is-ancestor", ancestor, commit).Do(ctx)
	if gitcmd.Exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// SetBranch creates or moves a branch of swarm's. It refuses to move one that
// is checked out. If the user has committed to it since swarm last did, their
// commit is kept on a branch named NAME-yours-COMMIT.
func (r *Refs) SetBranch(ctx context.Context, name, commit string) error {
	refs := map[string]string{gitcmd.Heads + name: commit}
	if r.mayBeCheckedOut(name) {
		branches, err := r.Branches(ctx, name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(branches, func(b Branch) bool { return b.Name == name && b.checkedOut && b.Commit != commit }) {
			return fmt.Errorf("cannot move %s while you have it checked out. Switch to another branch, and try again", name)
		}
	}
	if theirs := r.usersTip(ctx, name); theirs != "" && theirs != commit {
		if held, err := r.IsAncestor(ctx, theirs, commit); err != nil {
			return err
		} else if !held {
			refs[gitcmd.Heads+name+"-yours-"+theirs[:7]] = theirs
		}
	}
	return r.objects.SetRefs(ctx, refs)
}

const pins = "refs/swarm/pins/"

// Pin keeps a commit from gc, with no branch, until its group is unpinned.
func (r *Refs) Pin(ctx context.Context, group, commit string) error {
	return r.objects.SetRefs(ctx, map[string]string{pins + group + "/" + commit: commit})
}

// Unpin lets gc have a group's commits.
func (r *Refs) Unpin(ctx context.Context, group string) error {
	out, err := r.git.Command("for-each-ref", "--format=%(refname)", pins+group+"/").Text(ctx)
	refs := map[string]string{}
	for ref := range strings.FieldsSeq(out) {
		refs[ref] = ""
	}
	if len(refs) == 0 {
		return err
	}
	return r.objects.SetRefs(ctx, refs)
}

// mayBeCheckedOut rules out most branches without starting git.
func (r *Refs) mayBeCheckedOut(name string) bool {
	if !reffile.Dir(r.git.CommonDir).HoldsFiles() {
		return true
	}
	dirs := []string{r.git.CommonDir}
	linked, _ := os.ReadDir(filepath.Join(r.git.CommonDir, "worktrees")) // usually absent
	for _, entry := range linked {
		dirs = append(dirs, filepath.Join(r.git.CommonDir, "worktrees", entry.Name()))
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		head, err := os.ReadFile(filepath.Join(dir, "HEAD"))
		target := strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: "+gitcmd.Heads)
		return err != nil || target == name
	})
}

// usersTip returns a branch's commit if its reflog says that swarm did not put it there.
func (r *Refs) usersTip(ctx context.Context, name string) string {
	if !reffile.Dir(r.git.CommonDir).HoldsFiles() {
		last, _ := r.git.Command("log", "--walk-reflogs", "--max-count=1", "--no-show-signature", "--format=%H %gs", gitcmd.Heads+name, "--").Text(ctx) // a new branch has none
		if commit, message, _ := strings.Cut(last, " "); message != gitcmd.ReflogMessage {
			return commit
		}
		return ""
	}
	log, _ := os.ReadFile(filepath.Join(r.git.CommonDir, "logs", gitcmd.Heads+name)) // a new branch has none
	text := strings.TrimSuffix(string(log), "\n")
	last := text[strings.LastIndexByte(text, '\n')+1:]
	if fields := strings.Fields(last); len(fields) > 2 && len(fields[1]) == len(r.git.ZeroID()) && !strings.HasSuffix(last, "\t"+gitcmd.ReflogMessage) {
		return fields[1]
	}
	return ""
}

// Branches lists the branches whose names start with prefix, sorted.
func (r *Refs) Branches(ctx context.Context, prefix string) ([]Branch, error) {
	return r.branches(ctx, prefix)
}

func (r *Refs) branches(ctx context.Context, prefix string, filters ...string) ([]Branch, error) {
	folder := gitcmd.Heads + prefix[:strings.LastIndex(prefix, "/")+1]
	args := []string{"for-each-ref", "--format=%(objectname) %(refname) %(if)%(worktreepath)%(then)out%(end)"}
	out, err := r.git.Command(slices.Concat(args, filters, []string{folder})...).Text(ctx)
	if err != nil {
		return nil, err
	}
	var branches []Branch
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		if name := strings.TrimPrefix(fields[1], gitcmd.Heads); strings.HasPrefix(name, prefix) {
			branches = append(branches, Branch{Name: name, Commit: fields[0], checkedOut: fields[2] != ""})
		}
	}
	return branches, nil
}

// DeleteBranches deletes those of the named branches whose commits are all
// reachable from the given commit or, with force, whatever they hold. A branch
// that is checked out is never deleted. It returns the names that it deleted.
func (r *Refs) DeleteBranches(ctx context.Context, names []string, reachableFrom string, force bool) ([]string, error) {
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
	asked, refs := pathset.Of(names), map[string]string{}
	var deleted []string
	for _, branch := range candidates {
		if asked[branch.Name] && !branch.checkedOut {
			refs[gitcmd.Heads+branch.Name] = ""
			deleted = append(deleted, branch.Name)
		}
	}
	if len(refs) == 0 {
		return nil, nil
	}
	if err := r.objects.SetRefs(ctx, refs); err != nil {
		return nil, err
	}
	return deleted, nil
}
