package worktree

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// FileChange is one path that differs between two commits. A rename is a
// deletion and an addition.
type FileChange struct {
	Path           string
	Status         string // "added", "modified" or "deleted"
	Added, Deleted int    // lines
	Binary         bool
	OldMode, Mode  string // as git spells them ("100644", "100755", "120000"); "" where there is no file
}

// Changes is the difference between two commits.
type Changes struct {
	Files          []FileChange // sorted
	Added, Deleted int          // lines
}

// Paths returns the changed paths, sorted.
func (c Changes) Paths() []string {
	paths := make([]string, len(c.Files))
	for i, file := range c.Files {
		paths[i] = file.Path
	}
	return paths
}

// Stat sums the changes up: "3 files changed, +10 -2".
func (c Changes) Stat() string {
	noun := "files"
	if len(c.Files) == 1 {
		noun = "file"
	}
	return fmt.Sprintf("%d %s changed, +%d -%d", len(c.Files), noun, c.Added, c.Deleted)
}

// diff is diffTrees for commits. "" is the empty tree.
func (r *Repo) diff(ctx context.Context, from, to string) ([]change, error) {
	trees, err := r.treesOf(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return r.objects.diffTrees(ctx, trees[0], trees[1])
}

func (r *Repo) treesOf(ctx context.Context, commits ...string) ([]string, error) {
	trees := make([]string, len(commits))
	for i, commit := range commits {
		var err error
		if trees[i], err = r.Tree(ctx, commit); err != nil {
			return nil, err
		}
	}
	return trees, nil
}

// ChangedFiles returns the sorted paths that differ. It starts no process.
func (r *Repo) ChangedFiles(ctx context.Context, from, to string) ([]string, error) {
	changes, err := r.diff(ctx, from, to)
	return pathsOf(changes), err
}

// diffTree returns a command that compares two commits, without the cost of
// reading the user's index.
func (r *Repo) diffTree(from, to string, options ...string) command {
	args := append([]string{"diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--no-color"}, options...)
	return r.git(append(args, from, to, "--")...).index(filepath.Join(r.GitDir, "no-index"))
}

// Changes returns the paths that differ between two commits, with line counts.
func (r *Repo) Changes(ctx context.Context, from, to string) (Changes, error) {
	changes, err := r.diff(ctx, from, to)
	if err != nil || len(changes) == 0 {
		return Changes{}, err
	}
	lines, err := r.diffTree(from, to, "--numstat", "--no-renames", "-z").list(ctx)
	if err != nil {
		return Changes{}, err
	}
	counts := map[string]FileChange{}
	for _, line := range lines {
		fields := strings.SplitN(line, "\t", 3)
		added, _ := strconv.Atoi(fields[0]) // "-" for a binary file
		deleted, _ := strconv.Atoi(fields[1])
		counts[fields[2]] = FileChange{Added: added, Deleted: deleted, Binary: fields[0] == "-"}
	}
	var result Changes
	for _, c := range changes {
		file := counts[c.path]
		file.Path, file.OldMode, file.Mode, file.Status = c.path, c.from.mode, c.to.mode, "modified"
		if c.from.absent() {
			file.Status = "added"
		} else if c.to.absent() {
			file.Status = "deleted"
		}
		result.Files = append(result.Files, file)
		result.Added += file.Added
		result.Deleted += file.Deleted
	}
	return result, nil
}

// Diff returns the patch between two commits, for the given paths or for all.
// With a limit above 0 it returns at most that many bytes, in whole lines, and
// whether there was more. Without one, the patch is complete enough for
// `git apply`: it holds binary files too.
func (r *Repo) Diff(ctx context.Context, from, to string, limit int, paths ...string) (patch string, truncated bool, err error) {
	if from == to {
		return "", false, nil
	}
	format := "--patch"
	if limit <= 0 {
		format = "--binary"
	}
	cmd := r.diffTree(from, to, format, "--find-renames")
	cmd.args = append(cmd.args, paths...)
	if limit <= 0 {
		out, err := cmd.run(ctx)
		return string(out), false, err
	}
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	out := &head{limit: limit, full: enough}
	cmd.stdout = out
	if err := cmd.do(ctx); len(out.data) <= limit {
		return string(out.data), false, err
	}
	return string(out.data[:bytes.LastIndexByte(out.data[:limit], '\n')+1]), true, nil
}

// head keeps the start of what is written to it, and calls full once that is over the limit.
type head struct {
	limit int
	full  func()
	data  []byte
}

func (h *head) Write(p []byte) (int, error) {
	if len(h.data) <= h.limit {
		h.data = append(h.data, p...)
	}
	if len(h.data) > h.limit {
		h.full()
	}
	return len(p), nil
}

// Log draws the last commits up to the given one as a graph, a line for each.
func (r *Repo) Log(ctx context.Context, commit string, limit int) (string, error) {
	return r.git("log", "--graph", "--no-color", "--no-show-signature", "--format=%h %s",
		"--max-count="+strconv.Itoa(limit), commit, "--").text(ctx)
}
