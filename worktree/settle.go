package worktree

import (
	"context"
	"path"
	"slices"
	"strings"

	"swarm/worktree/internal/object"
)

// Pick returns the tree of onto, with the paths as they are in from.
func (m *Merger) Pick(ctx context.Context, onto, from string, paths []string) (string, error) {
	source, err := m.objects.Tree(ctx, from)
	if err != nil {
		return "", err
	}
	edits := map[string]object.Entry{}
	for _, name := range paths {
		if edits[name], err = m.objects.Lookup(ctx, source, name); err != nil {
			return "", err
		}
	}
	if onto, err = m.objects.Tree(ctx, onto); err != nil {
		return "", err
	}
	return m.objects.Edit(ctx, onto, edits)
}

// Settle takes out of a conflict the files that need nobody's judgement: those for which it keeps
// our side, and changelogs that both sides only add lines to, of which it keeps all.
func (m *Merger) Settle(ctx context.Context, c *Conflict, keepOurs func(path string) bool) (err error) {
	var ours, rest []string
	for _, name := range c.Files {
		joined := false
		if !keepOurs(name) && isChangelog(name) {
			if joined, err = m.keepBoth(ctx, c, name); err != nil {
				return err
			}
		}
		if keepOurs(name) {
			ours = append(ours, name)
		} else if !joined {
			rest = append(rest, name)
		}
	}
	if c.Files = rest; len(ours) > 0 {
		c.Tree, err = m.Pick(ctx, c.Tree, c.ours, ours)
	}
	return err
}

func isChangelog(file string) bool {
	name, extension, _ := strings.Cut(strings.ToLower(path.Base(file)), ".")
	return slices.Contains([]string{"changelog", "changes", "history", "news", "release-notes", "release_notes", "releasenotes"}, name) &&
		slices.Contains([]string{"", "md", "rst", "txt", "adoc"}, extension)
}

// keepBoth removes a file's conflict markers, if neither side has changed or removed a line.
func (m *Merger) keepBoth(ctx context.Context, c *Conflict, name string) (_ bool, err error) {
	if c.base == "" {
		if c.base, err = m.git.Command("merge-base", c.ours, c.theirs).Text(ctx); err != nil {
			return false, ctx.Err() // the two have no base
		}
	}
	var versions [4][]string
	for i, commit := range []string{c.base, c.ours, c.theirs, c.Tree} {
		root, err := m.objects.Tree(ctx, commit)
		if err != nil {
			return false, err
		}
		content, err := m.textAt(ctx, root, name)
		if err != nil || content == "" && i > 0 {
			return false, err
		}
		versions[i] = slices.Collect(strings.Lines(content))
	}
	if !keepsLines(versions[0], versions[1]) || !keepsLines(versions[0], versions[2]) {
		return false, nil
	}
	var joined []byte
	inside := false
	for _, line := range versions[3] {
		switch {
		case isMarker(line, '<') || isMarker(line, '>'):
			inside = line[0] == '<'
		case !inside || !isMarker(line, '|') && strings.TrimSpace(line) != "=======":
			joined = append(joined, line...)
		}
	}
	// A heading's underline can look like a marker, and must not go with them.
	if lines := slices.Collect(strings.Lines(string(joined))); !keepsLines(versions[1], lines) || !keepsLines(versions[2], lines) {
		return false, nil
	}
	entry, err := m.objects.Lookup(ctx, c.Tree, name)
	if err != nil {
		return false, err
	}
	if entry.ID, err = m.objects.Write(ctx, "blob", joined); err != nil {
		return false, err
	}
	c.Tree, err = m.objects.Edit(ctx, c.Tree, map[string]object.Entry{name: entry})
	return err == nil, err
}

// keepsLines reports whether after holds every line of before, in order.
func keepsLines(before, after []string) bool {
	for _, line := range after {
		if len(before) > 0 && strings.TrimRight(line, "\r\n") == strings.TrimRight(before[0], "\r\n") {
			before = before[1:]
		}
	}
	return len(before) == 0
}
