package ui

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"swarm/internal/edits"
	"swarm/internal/text"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/internal/ui/highlight"
)

// exampleLines is the most lines of a hunk that stand for its group.
const exampleLines = 40

// Reviewed is `swarm review --json`.
type Reviewed struct {
	Groups  []ReviewedGroup `json:"groups"`
	Unusual []string        `json:"unusual"`
	// Why holds the reasons for each of those.
	Why map[string][]string `json:"why,omitempty"`
}

// ReviewedGroup is an edits.Group, with its first hunk for an example.
type ReviewedGroup struct {
	Edit    string   `json:"edit"`
	Hunks   int      `json:"hunks"`
	Threads []string `json:"threads"`
	Files   int      `json:"files"`
	Why     []string `json:"why,omitempty"`
	Example string   `json:"example"`
}

// DescribeReview returns the record of a review.
func DescribeReview(r *edits.Review) Reviewed {
	out := Reviewed{Groups: []ReviewedGroup{}, Unusual: []string{}, Why: map[string][]string{}}
	for _, g := range r.Groups {
		out.Groups = append(out.Groups, ReviewedGroup{g.Edit, len(g.Hunks), append([]string{}, g.Threads...), g.Files, g.Why, strings.Join(example(g, false), "\n")})
	}
	for _, f := range r.Unusual {
		out.Unusual, out.Why[f.Thread] = append(out.Unusual, f.Thread), f.Why
	}
	return out
}

func example(g *edits.Group, p format.Painter) []string {
	h := g.Hunks[0].Around(2)
	more := h.End - h.At - exampleLines
	h.End -= max(0, more)
	lines := []string{p.Paint(format.Active, display.Place(g.Hunks[0]))}
	for _, l := range highlight.Lines(h) {
		l.Clip(400)
		lines = append(lines, l.Paint(p))
	}
	if more > 0 {
		lines = append(lines, p.Paint(format.Faint, "… and "+text.Count(more, "more line")))
	}
	return lines
}

// PrintReview prints where a run stands, the threads to look at first, and each group once.
func PrintReview(out *os.File, run *display.Run, r *edits.Review, now time.Time) error {
	p := painter(out)
	about := slices.DeleteFunc(run.Summary(10), func(f display.Fact) bool { return f.Label == "Next" && strings.HasPrefix(f.Text, "swarm review") })
	if len(r.Files) > 0 {
		about = append([]display.Fact{{Label: "Change", Text: display.Size(r)}}, about...)
	}
	_, err := fmt.Fprintf(out, "%s\n%s%s", headline(run, p, now), facts(about, p), groups(run, r, len(r.Groups), p))
	return err
}

// PrintGroups prints all of the groups.
func PrintGroups(out *os.File, run *display.Run, r *edits.Review) {
	fmt.Fprint(out, groups(run, r, len(r.Groups), painter(out)))
}

// PrintSample prints the change that a sample has made.
func PrintSample(out *os.File, run *display.Run, r *edits.Review) {
	const fewGroups = 10
	fmt.Fprint(out, groups(run, r, fewGroups, painter(out)))
}

// labelOf also takes a thread of a set, which is in another run.
func labelOf(run *display.Run, id string) string {
	if t := run.Thread(id); t != nil {
		return t.Label()
	}
	return id
}

// groups prints the unusual threads and at most some of the groups.
func groups(run *display.Run, r *edits.Review, most int, p format.Painter) string {
	var b strings.Builder
	if len(r.Unusual) > 0 {
		fmt.Fprintf(&b, "\n%s\n", p.Paint(format.Bold, "Look first at"))
	}
	for _, f := range r.Unusual {
		fmt.Fprintf(&b, "  %s: %s\n", p.Paint(format.Warn, labelOf(run, f.Thread)), display.Why(f.Why))
	}
	for i, g := range r.Groups[:min(len(r.Groups), most)] {
		fmt.Fprintf(&b, "\n%s\n  %s", p.Paint(format.Bold, fmt.Sprintf("%d. %s", i+1, g.Edit)), display.Reach(g))
		if len(g.Why) > 0 {
			b.WriteString(": " + p.Paint(format.Warn, display.Why(g.Why)))
		}
		fmt.Fprintf(&b, "\n  %s\n", strings.Join(example(g, p), "\n  "))
	}
	if more := len(r.Groups) - most; more > 0 {
		fmt.Fprintf(&b, "\nFor %s, run: swarm review %s\n", text.Count(more, "more group"), run.ID())
	}
	return cmp.Or(b.String(), "\nThe result holds no change.\n")
}
