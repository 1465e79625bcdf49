// Package report writes a run as one HTML page for review.
//
// The page has no script and loads nothing, and its content security policy
// forbids both. All that users, commands and models wrote goes through
// html/template as text: no value here is ever marked as HTML.
package report

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"swarm/internal/edits"
	"swarm/internal/patch"
	"swarm/internal/text"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/internal/ui/highlight"
	"swarm/protocol/event"
)

// What keeps the page small enough for a browser. The page says where it has left something out.
const (
	// TextLimit is for display.Options.Limit.
	TextLimit    = 20_000
	threadDiff   = 200 << 10
	allDiffs     = 8 << 20
	mostQueries  = 200
	mostUnfolded = 3
)

//go:embed page.html page.css
var files embed.FS

// Options are what the page needs beside the run.
type Options struct {
	// Diff returns at most limit bytes of the patch between two commits. It may be nil.
	Diff func(ctx context.Context, from, to string, limit int) (patch string, truncated bool, err error)
	// Between returns the commits that one has, and its base has not. It may be nil.
	Between func(ctx context.Context, base, commit string) ([]string, error)
	// Review is the run's result. If it is nil, NoReview may say why.
	Review   *edits.Review
	NoReview string
	Redact   func(string) string
	Now      time.Time
}

type page struct {
	*display.Run
	Now         time.Time
	Facts       []display.Fact
	Change      *change // nil if there is none
	NoChange    string
	Verifies    []verify
	Timeline    timeline
	Threads     []*thread
	Queries     []*display.Query
	QueriesLeft int
	ThreadCosts []cost
	ModelCosts  []cost
}

type thread struct {
	*display.Thread
	Unfolded bool
	Diff     []diffFile
	// InChange stands for Diff where the whole change shows the same, in a run of many threads.
	InChange []diffFile
	// Added and Deleted count the lines of either, if that is whole.
	Added, Deleted int
	// DiffNote says why the diff is missing or cut short.
	DiffNote string
}

type cost struct {
	Name, Anchor string
	event.Usage
	Share float64 // of the largest, in percent
}

// Write writes the page.
func Write(ctx context.Context, w io.Writer, run *display.Run, o Options) error {
	p := &page{Run: run, Now: o.Now, Facts: run.Summary(10), Change: newChange(o.Review), NoChange: o.Redact(o.NoReview), Timeline: newTimeline(run, o.Now)}
	for _, t := range run.Threads {
		p.Threads = append(p.Threads, &thread{Thread: t, Unfolded: len(run.Threads) <= mostUnfolded})
	}
	if err := p.readDiffs(ctx, o); err != nil {
		return err
	}
	p.readVerifies(ctx, o)
	p.pickQueries()
	p.addCosts()

	tmpl, err := template.New("page.html").Funcs(template.FuncMap{
		"text": text.Block, "line": text.Line, "count": text.Count, "number": text.Number, "duration": format.Duration,
		"cost": format.Cost, "used": format.Used, "commit": format.Commit, "tokens": func(n int64) string { return text.Number(int(n)) },
		"badge": display.BadgeOf, "rejected": display.Rejected, "source": highlight.Go, "linked": p.linked, "thread": run.Thread,
		"size": display.Size, "reach": display.Reach, "by": display.By, "why": display.Why,
		"diff": func(diff string) []diffFile { return diffsOf(patch.Parse(diff, o.Redact)) },
	}).ParseFS(files, "*")
	if err != nil {
		return err
	}
	return tmpl.Execute(w, p)
}

func (p *page) readDiffs(ctx context.Context, o Options) error {
	var group errgroup.Group
	group.SetLimit(4)
	var total atomic.Int64
	for _, t := range p.Threads {
		if len(t.FilesChanged) == 0 || t.Commit == "" {
			continue
		}
		if files := p.Change.holds(t.Thread); files != nil && len(p.Threads) > ownRows {
			t.InChange = files
			t.count(files)
			continue
		}
		group.Go(func() error {
			whole := fmt.Sprintf("git diff %s %s", format.Commit(t.Base), format.Commit(t.Commit))
			if o.Diff == nil || total.Load() > allDiffs {
				t.DiffNote = "The diff is not on this page. In the repository, run: " + whole
				return nil
			}
			diff, truncated, err := o.Diff(ctx, t.Base, t.Commit, threadDiff)
			total.Add(int64(len(diff)))
			if t.Diff = diffsOf(patch.Parse(diff, o.Redact)); err != nil {
				t.DiffNote = "The diff could not be read: " + o.Redact(err.Error())
			} else if truncated {
				t.DiffNote = "The diff goes on. For all of it, run: " + whole
			} else {
				t.count(t.Diff)
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (t *thread) count(files []diffFile) {
	for _, f := range files {
		t.Added, t.Deleted = t.Added+f.Added, t.Deleted+f.Deleted
	}
}

// pickQueries prefers the failed.
func (p *page) pickQueries() {
	var failed, answered []*display.Query
	for _, q := range p.Run.Queries {
		if q.Error != "" {
			failed = append(failed, q)
		} else {
			answered = append(answered, q)
		}
	}
	all := append(failed, answered...)
	p.Queries = all[:min(len(all), mostQueries)]
	p.QueriesLeft = len(all) - len(p.Queries)
}

func (p *page) addCosts() {
	for _, t := range p.Run.Threads {
		if format.Used(t.Usage) {
			p.ThreadCosts = append(p.ThreadCosts, cost{Name: t.Label(), Anchor: t.ID, Usage: t.Usage})
		}
	}
	if format.Used(p.OwnUsage) {
		p.ThreadCosts = append(p.ThreadCosts, cost{Name: "outside threads", Usage: p.OwnUsage})
	}
	for _, model := range slices.Sorted(maps.Keys(p.ByModel)) {
		p.ModelCosts = append(p.ModelCosts, cost{Name: text.Line(cmp.Or(model, "unnamed"), 100), Usage: p.ByModel[model]})
	}
	for _, costs := range [][]cost{p.ThreadCosts, p.ModelCosts} {
		slices.SortStableFunc(costs, func(a, b cost) int { return cmp.Compare(b.CostUSD, a.CostUSD) })
		for i := range costs {
			if costs[0].CostUSD > 0 {
				costs[i].Share = percent(costs[i].CostUSD / costs[0].CostUSD)
			}
		}
	}
}
