package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"swarm/internal/pathset"
	"swarm/internal/text"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// Diffs compares commits.
type Diffs struct {
	git     *gitcmd.Repo
	objects *object.Store
	// last is the latest whole patch that Describe has made. A result that one thread made is shown as that thread was.
	last atomic.Pointer[treePatch]
}

type treePatch struct {
	trees []string // from and to
	text  string
}

// FileChange is one path that differs between two commits. A rename is a
// deletion and an addition.
type FileChange struct {
	Path           string
	Status         string // "added", "modified" or "deleted"
	Added, Deleted int    // lines
	Binary         bool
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

// ChangedFiles returns the sorted paths that differ. It starts no process.
func (d *Diffs) ChangedFiles(ctx context.Context, from, to string) ([]string, error) {
	changes, err := d.objects.Diff(ctx, from, to)
	return object.Paths(changes), err
}

// SameIn reports whether each path has the same content and mode in both commits.
func (d *Diffs) SameIn(ctx context.Context, a, b string, paths []string) (bool, error) {
	changes, err := d.objects.Diff(ctx, a, b)
	asked := pathset.Of(paths)
	return err == nil && !slices.ContainsFunc(changes, func(c object.Change) bool { return asked.Covers(c.Path) }), err
}

// diffTree returns a command that compares two commits, without the cost of
// reading the user's index.
func (d *Diffs) diffTree(from, to string, options ...string) gitcmd.Command {
	args := append([]string{"diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--no-color"}, options...)
	return d.git.Command(append(args, from, to, "--")...).Index(filepath.Join(d.git.GitDir, "no-index"))
}

// Changes returns the paths that differ between two commits, with line counts.
func (d *Diffs) Changes(ctx context.Context, from, to string) (Changes, error) {
	changes, err := d.objects.Diff(ctx, from, to)
	if err != nil || len(changes) == 0 {
		return Changes{}, err
	}
	lines, err := d.diffTree(from, to, "--numstat", "--no-renames", "-z").List(ctx)
	if err != nil {
		return Changes{}, err
	}
	return counted(changes, lines), nil
}

// counted joins changes with the records of --numstat.
func counted(changes []object.Change, lines []string) Changes {
	counts := map[string]FileChange{}
	for _, line := range lines {
		fields := strings.SplitN(line, "\t", 3)
		added, _ := strconv.Atoi(fields[0]) // "-" for a binary file
		deleted, _ := strconv.Atoi(fields[1])
		counts[fields[2]] = FileChange{Added: added, Deleted: deleted, Binary: fields[0] == "-"}
	}
	var result Changes
	for _, c := range changes {
		file := counts[c.Path]
		file.Path, file.Status = c.Path, "modified"
		if c.From.Absent() {
			file.Status = "added"
		} else if c.To.Absent() {
			file.Status = "deleted"
		}
		result.Files = append(result.Files, file)
		result.Added += file.Added
		result.Deleted += file.Deleted
	}
	return result
}

// Describe returns what Changes and Diff with a limit do. Unless a file may have moved, that takes one run of git.
func (d *Diffs) Describe(ctx context.Context, from, to string, limit int) (_ Changes, patch string, truncated bool, err error) {
	changes, err := d.objects.Diff(ctx, from, to)
	if err != nil || len(changes) == 0 {
		return Changes{}, "", false, err
	}
	if mayMove(changes) {
		stat, err := d.Changes(ctx, from, to)
		if err == nil {
			patch, truncated, err = d.Diff(ctx, from, to, limit)
		}
		return stat, patch, truncated, err
	}
	room := limit + 1
	for _, c := range changes {
		room += len(c.Path) + 32 // for its two counts
	}
	out, truncated, err := firstOutput(ctx, d.diffTree(from, to, "--numstat", "--patch", "--no-renames", "-z"), room)
	records, patch, _ := strings.Cut(out, "\x00\x00")
	if err != nil {
		return Changes{}, "", false, err
	}
	if truncated = truncated || len(patch) > limit; truncated {
		patch = wholeLines(patch[:min(len(patch), limit)])
	} else if trees, err := d.objects.TreesOf(ctx, from, to); err == nil {
		d.last.Store(&treePatch{trees, patch})
	}
	return counted(changes, strings.FieldsFunc(records, func(r rune) bool { return r == 0 })), patch, truncated, nil
}

// mayMove reports whether git could take any of the changes for a rename.
func mayMove(changes []object.Change) bool {
	return slices.ContainsFunc(changes, func(c object.Change) bool { return c.To.Absent() })
}

// Diff returns the patch between two commits.
// With a limit above 0 it returns at most that many bytes, in whole lines, and
// whether there was more. Without one, the patch is complete enough for
// `git apply`: it holds binary files too.
func (d *Diffs) Diff(ctx context.Context, from, to string, limit int) (patch string, truncated bool, err error) {
	if from == to {
		return "", false, nil
	}
	if limit <= 0 {
		out, err := d.diffTree(from, to, "--binary", "--find-renames").Run(ctx)
		return string(out), false, err
	}
	if last := d.last.Load(); last != nil && len(last.text) <= limit {
		if trees, err := d.objects.TreesOf(ctx, from, to); err == nil && slices.Equal(trees, last.trees) {
			return last.text, false, nil
		}
	}
	if patch, truncated, err = firstOutput(ctx, d.diffTree(from, to, "--patch", "--find-renames"), limit); truncated {
		patch = wholeLines(patch)
	}
	return patch, truncated, err
}

// firstOutput runs a command until it has printed limit bytes, and reports whether there was more.
func firstOutput(ctx context.Context, cmd gitcmd.Command, limit int) (output string, truncated bool, err error) {
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	out := &text.Buffer{Head: limit, Full: enough}
	cmd.Stdout = out
	err = cmd.Do(ctx)
	output, dropped, _ := out.Parts()
	if dropped > 0 {
		return output, true, nil
	}
	return output, false, err
}

func wholeLines(s string) string { return s[:strings.LastIndexByte(s, '\n')+1] }
