package worktree

import (
	"context"
	"path/filepath"
	"strings"

	"swarm/internal/text"
)

// A Span is two commits to compare.
type Span struct{ From, To string }

// Patches returns the patch of each span, from one run of git. Those that would take them all past limit bytes are "".
func (d *Diffs) Patches(ctx context.Context, spans []Span, limit int) ([]string, error) {
	if len(spans) == 0 {
		return nil, nil
	}
	pairs := make([]string, len(spans))
	for i, s := range spans {
		pairs[i] = s.To + " " + s.From // a commit, and what is to count as its parent
	}
	cmd := d.git.Command("diff-tree", "--stdin", "--always", "-r", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color").
		Index(filepath.Join(d.git.GitDir, "no-index")).Feed(pairs, "\n")
	out := &text.Buffer{Head: limit}
	cmd.Stdout = out
	if err := cmd.Do(ctx); err != nil {
		return nil, err
	}
	all, dropped, _ := out.Parts()
	// Each patch follows a line with its commit, which no line of a patch can be.
	patches, n, start, at := make([]string, len(spans)), 0, 0, 0
	for line := range strings.Lines(all) {
		if n < len(spans) && line == spans[n].To+"\n" {
			if n > 0 {
				patches[n-1] = all[start:at]
			}
			n, start = n+1, at+len(line)
		}
		at += len(line)
	}
	if n > 0 && dropped == 0 {
		patches[n-1] = all[start:]
	}
	return patches, nil
}

// Renames returns the former path of each file that git takes to have moved.
func (d *Diffs) Renames(ctx context.Context, from, to string) (map[string]string, error) {
	changes, err := d.objects.Diff(ctx, from, to)
	if !mayMove(changes) {
		return nil, err
	}
	fields, err := d.diffTree(from, to, "-z", "--name-status", "--find-renames", "--diff-filter=R").List(ctx)
	former := map[string]string{}
	for ; len(fields) >= 3; fields = fields[3:] {
		former[fields[2]] = fields[1]
	}
	return former, err
}

// Between returns the commits that one has, and its base has not.
func (d *Diffs) Between(ctx context.Context, base, commit string) ([]string, error) {
	out, err := d.git.Command("rev-list", commit, "^"+base, "--").Text(ctx)
	return strings.Fields(out), err
}
