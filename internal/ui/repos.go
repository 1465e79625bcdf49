package ui

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"swarm/internal/redact"
	"swarm/internal/text"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/protocol/event"
)

// redrawEvery limits how often a thread's progress draws the table again.
const redrawEvery = 100 * time.Millisecond

// Repos shows a set while it runs: on a terminal its table, and otherwise a line as each repository ends.
type Repos struct {
	out  *os.File
	hide func(string) string

	mu      sync.Mutex
	reports []event.RepoReport
	places  map[string]int
	drawn   int // lines
	drawnAt time.Time
}

// NewRepos returns a view that writes to out.
func NewRepos(out *os.File) *Repos {
	return &Repos{out: out, hide: redact.New(os.Environ()).String, places: map[string]int{}}
}

// Update takes a repository's new state.
func (v *Repos) Update(r event.RepoReport) {
	v.mu.Lock()
	defer v.mu.Unlock()
	i, known := v.places[r.Repo]
	if !known {
		v.places[r.Repo], v.reports = len(v.reports), append(v.reports, r)
		return
	}
	changed := v.reports[i].Status != r.Status
	v.reports[i] = r
	width, height, err := term.GetSize(v.out.Fd())
	switch {
	case err != nil || os.Getenv("TERM") == "dumb":
		if changed && r.Status != event.Running {
			fmt.Fprintf(v.out, "%s: %s, %s\n", text.Line(v.hide(r.Repo), 200), r.Status, outcome(r, v.hide))
		}
	case changed || time.Since(v.drawnAt) > redrawEvery:
		v.draw(width, height)
	}
}

// draw puts those that are running first, if there is no room for all.
func (v *Repos) draw(width, height int) {
	shown, room := slices.Clone(v.reports), max(height-4, 1)
	if len(shown) > room {
		rank := map[event.Status]int{event.Running: -1, event.Done: 1, event.NotStarted: 2}
		slices.SortStableFunc(shown, func(a, b event.RepoReport) int { return rank[a.Status] - rank[b.Status] })
		shown = shown[:room]
	}
	lines := text.Lines(repoTable(shown, painter(v.out), v.hide) + tally(v.reports))
	frame := v.erase()
	for _, line := range lines {
		frame += ansi.Truncate(line, width-1, "…") + "\n"
	}
	v.drawn, v.drawnAt = len(lines), time.Now()
	fmt.Fprint(v.out, frame)
}

func (v *Repos) erase() string {
	if v.drawn == 0 {
		return ""
	}
	return "\r" + ansi.CursorUp(v.drawn) + ansi.EraseScreenBelow
}

// Close takes the table off the terminal.
func (v *Repos) Close() { fmt.Fprint(v.out, v.erase()) }

// ShowRepos prints where a set stands.
func ShowRepos(out *os.File, result *event.Result) error {
	p, hide := painter(out), redact.New(os.Environ()).String
	about := []display.Fact{{Label: "Repositories", Text: tally(result.Repos)}, {Label: "Cost", Text: format.Spend(event.Usage(result.Usage))}}
	if s := result.Sample; s != nil {
		about = append(about, display.Fact{Label: "Sample", Text: "nothing was delivered; " + display.Estimate(event.Usage(s.Whole))})
	}
	if result.Error != "" {
		about = append(about, display.Fact{Label: "Error", Text: text.Line(hide(result.Error), 2000), Style: format.Bad})
	}
	about = append(about, display.Fact{Label: "Next", Text: cmp.Or(result.Next, "swarm review "+result.Run), Style: format.Active})
	_, err := fmt.Fprintf(out, "%s\n%s %s\n%s", repoTable(result.Repos, p, hide), p.Paint(format.Bold, "Run "+result.Run+":"), p.Show(display.BadgeOf(result.Status)), facts(about, p))
	return err
}

func repoTable(reports []event.RepoReport, p format.Painter, hide func(string) string) string {
	t := table{header: []string{"REPOSITORY", "STATE", "RUN", "THREADS", "COST", "RESULT"}}
	for _, r := range reports {
		name := strings.TrimSuffix(strings.TrimSuffix(strings.ReplaceAll(r.Repo, ":", "/"), "/"), ".git")
		state := display.BadgeOf(r.Status)
		if r.Status == event.NotStarted {
			state = format.Faint.Of(string(r.Status))
		}
		t.add(text.Line(hide(path.Join(path.Base(path.Dir(name)), path.Base(name))), 60), state, cmp.Or(r.Run, "-"),
			fmt.Sprintf("%d/%d", r.Ended, r.Threads), format.Cost(event.Usage(r.Usage)), outcome(r, hide))
	}
	return t.String(p)
}

func outcome(r event.RepoReport, hide func(string) string) string {
	var parts []string
	switch files := text.Count(r.Files, "file"); {
	case len(r.Parts) > 0:
		parts = append(parts, "would push "+text.List(r.Parts, 10))
	case len(r.Pulls) > 0 && r.Undelivered:
		parts = append(parts, "has changed since "+text.List(r.Pulls, 3))
	case len(r.Pulls) > 0:
		parts = append(parts, text.List(r.Pulls, 3))
	case r.Landed:
		parts = append(parts, files+" landed")
	case r.Files > 0:
		parts = append(parts, files+" changed, not delivered")
	case r.Status == event.Done:
		parts = append(parts, "no change")
	}
	if r.Error != "" {
		parts = append(parts, r.Error)
	}
	return text.Line(hide(strings.Join(parts, "; ")), 300)
}

func tally(reports []event.RepoReport) string {
	counts, parts := map[event.Status]int{}, []string{}
	for _, r := range reports {
		counts[r.Status]++
	}
	for _, r := range reports {
		if n := counts[r.Status]; n > 0 {
			parts, counts[r.Status] = append(parts, fmt.Sprint(text.Number(n), " ", r.Status)), 0
		}
	}
	return strings.Join(parts, ", ")
}
