package worktree

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/text"
	"swarm/worktree/internal/gitcmd"
)

// Conflict is a merge that git could not finish.
type Conflict struct {
	Files []string
	Hunks string // git's messages, then each conflicting region with its markers
	Tree  string // the merge as far as it went, with markers in the files

	base, ours, theirs string // base is "" if history says what it is
}

func (c *Conflict) Error() string { return "conflict in " + text.List(c.Files, 5) }

// mergeTree has git merge two commits, and returns the tree.
func (m *Merger) mergeTree(ctx context.Context, ours, theirs string) (string, error) {
	// Histories are unrelated when the user made the first commit of a branch during a run.
	out, err := m.git.Command("merge-tree", "--write-tree", "-z", "--name-only", "--allow-unrelated-histories", ours, theirs).Run(ctx)
	fields := strings.Split(string(out), "\x00")
	if !gitcmd.Exited(err, 1) || len(fields) < 2 {
		return fields[0], err
	}
	// The tree, the conflicting files, an empty field, then for each message
	// a count, that many paths, a kind and a text.
	conflict := &Conflict{Tree: fields[0], ours: ours, theirs: theirs}
	end := slices.Index(fields, "")
	conflict.Files = slices.Clone(fields[1:end])
	var hunks strings.Builder
	for rest := fields[end+1:]; len(rest) > 0; {
		n, err := strconv.Atoi(rest[0])
		if err != nil || len(rest) < n+3 {
			break
		}
		if strings.HasPrefix(rest[n+1], "CONFLICT") {
			hunks.WriteString(strings.TrimSpace(rest[n+2]) + "\n")
			if end == 1 { // a conflict between folders marks no file
				conflict.Files = append(conflict.Files, rest[1:n+1]...)
			}
		}
		rest = rest[n+3:]
	}
	for _, name := range conflict.Files {
		content, err := m.textAt(ctx, conflict.Tree, name)
		if err != nil {
			return "", err
		}
		writeHunks(&hunks, name, content)
	}
	conflict.Hunks = hunks.String()
	return "", conflict
}

// writeHunks writes each marked region of a file, until out holds enough to read.
func writeHunks(out *strings.Builder, name, content string) {
	const enough = 64 << 10
	number, inside := 0, false
	for line := range strings.Lines(content) {
		if out.Len() > enough {
			return
		}
		number++
		if !inside && isMarker(line, '<') {
			inside = true
			fmt.Fprintf(out, "\n%s:%d\n", name, number)
		}
		if inside {
			out.WriteString(line[:min(len(line), enough)])
			inside = !isMarker(line, '>')
		}
	}
}

// ConflictCommit stores a conflict as a merge commit of both sides with the
// markers in it, for a repair to start from.
func (m *Merger) ConflictCommit(ctx context.Context, c *Conflict, message string) (string, error) {
	return m.objects.Commit(ctx, c.Tree, []string{c.ours, c.theirs}, message)
}

// HasMarkers returns those of the paths that hold a conflict marker in the commit.
func (m *Merger) HasMarkers(ctx context.Context, commit string, paths []string) ([]string, error) {
	root, err := m.objects.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	var marked []string
	for _, name := range paths {
		content, err := m.textAt(ctx, root, name)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(content) {
			if isMarker(line, '<') || isMarker(line, '>') {
				marked = append(marked, name)
				break
			}
		}
	}
	return marked, nil
}

// textAt returns the text of a file in a tree, or "" for anything else.
func (m *Merger) textAt(ctx context.Context, root, name string) (string, error) {
	e, err := m.objects.Lookup(ctx, root, name)
	if err != nil || !e.IsBlob() {
		return "", err
	}
	blob, err := m.objects.Read(ctx, e.ID)
	if err != nil || text.IsBinary(blob.Data) {
		return "", err
	}
	return string(blob.Data), nil
}

// isMarker reports whether a line opens or closes a conflict: seven or more of
// the sign, then a label.
func isMarker(line string, sign rune) bool {
	rest := strings.TrimLeft(line, string(sign))
	return len(line)-len(rest) >= 7 && strings.HasPrefix(rest, " ")
}
