package display

import (
	"fmt"
	"slices"
	"strings"

	"swarm/internal/edits"
	"swarm/internal/text"
)

// Size says in a line how large a change is, and how few edits it comes to.
func Size(r *edits.Review) string {
	return fmt.Sprintf("%s, +%s -%s: %s in %s", text.Count(len(r.Files), "file"), text.Number(r.Added), text.Number(r.Deleted),
		text.Count(len(r.Hunks), "hunk"), text.Count(len(r.Groups), "group"))
}

// Reach says how far a group reaches, as "12 hunks in 9 files, by 9 threads".
func Reach(g *edits.Group) string {
	reach := text.Count(len(g.Hunks), "hunk")
	if len(g.Hunks) > 1 {
		reach += " in " + text.Count(g.Files, "file")
	}
	if len(g.Threads) > 0 {
		reach += ", by " + By(g.Threads)
	}
	return reach
}

// By names a few threads, and counts more.
func By(threads []string) string {
	if len(threads) > 3 {
		return text.Count(len(threads), "thread")
	}
	return strings.Join(threads, ", ")
}

// Place is a hunk's file and line.
func Place(h *edits.Hunk) string {
	if line := h.Line(); line > 0 {
		return fmt.Sprintf("%s:%d", h.File.Name, line)
	}
	return h.File.Name
}

// Why puts a few reasons in one line.
func Why(reasons []string) string {
	if more := len(reasons) - 3; more > 0 {
		reasons = append(slices.Clone(reasons[:3]), "and "+text.Number(more)+" more")
	}
	return strings.Join(reasons, "; ")
}
