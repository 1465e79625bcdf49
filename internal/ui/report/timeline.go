package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"swarm/internal/text"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
)

// ownRows is how many threads get a row each. More share rows, as they shared the -j slots.
const ownRows = 40

// timeline lays the attempts end to end, without the pauses between them.
type timeline struct {
	Rows    []row
	Ticks   []mark
	Resumes []mark

	attempts []display.Span
	now      time.Time
	length   time.Duration
}

type row struct {
	Label, Anchor string
	Thin          bool
	Bars          []bar
}

// bar and mark are placed in percent of the timeline's width.
type bar struct {
	Left, Width   float64
	Style         format.Style
	Title, Anchor string
}

type mark struct {
	Left  float64
	Label string
}

func percent(fraction float64) float64 { return math.Round(fraction*1e5) / 1e3 }

func newTimeline(run *display.Run, now time.Time) timeline {
	tl := timeline{attempts: run.Attempts, now: now, length: max(run.Took(now), time.Millisecond)}
	var threads, queries, merges, verifies []bar
	for _, t := range run.Threads {
		if t.Start.IsZero() {
			continue
		}
		b := tl.bar(t.Span, t.Badge().Style, t.Label()+": "+t.Badge().Text, "thread-"+t.ID)
		if len(run.Threads) <= ownRows {
			tl.Rows = append(tl.Rows, row{Label: t.ID + " " + t.Name(), Anchor: b.Anchor, Bars: []bar{b}})
		} else {
			threads = append(threads, b)
		}
	}
	for _, q := range run.Queries {
		queries = append(queries, tl.bar(q.Span, activeUnless(q.Error != "", format.Bad), text.Line(q.Instruction, 40), ""))
	}
	for _, m := range run.Merges {
		title := fmt.Sprintf("%d merged, %d rejected", len(m.Merged), len(m.Rejected))
		merges = append(merges, tl.bar(m.Span, activeUnless(len(m.Rejected) > 0 || !m.Finished, format.Warn), title, "merges"))
	}
	for _, v := range run.Verifies {
		verifies = append(verifies, tl.bar(v.Span, v.Badge().Style, format.Commit(v.Commit)+" "+v.Badge().Text, "verify"))
	}
	tl.pack("threads", threads)
	tl.pack("queries", queries)
	tl.pack("merges", merges)
	tl.pack("verify", verifies)
	tl.addMarks()
	return tl
}

func activeUnless(trouble bool, style format.Style) format.Style {
	if trouble {
		return style
	}
	return format.Active
}

func (tl *timeline) at(t time.Time) float64 {
	var offset time.Duration
	for _, a := range tl.attempts {
		offset += max(0, min(t.Sub(a.Start), a.Took(tl.now)))
	}
	return percent(float64(offset) / float64(tl.length))
}

func (tl *timeline) bar(s display.Span, style format.Style, title, anchor string) bar {
	took := s.Took(tl.now)
	left, right := tl.at(s.Start), tl.at(s.Start.Add(took))
	return bar{left, percent((right - left) / 100), style, fmt.Sprintf("%s (%s)", title, format.Duration(took)), anchor}
}

// pack puts each bar in the first row where it overlaps no other.
func (tl *timeline) pack(label string, bars []bar) {
	slices.SortStableFunc(bars, func(a, b bar) int { return int(math.Round((a.Left - b.Left) * 1e3)) })
	var rows []row
	for _, b := range bars {
		i := slices.IndexFunc(rows, func(r row) bool {
			last := r.Bars[len(r.Bars)-1]
			return last.Left+last.Width <= b.Left+1e-6
		})
		if i < 0 {
			i, rows = len(rows), append(rows, row{})
		}
		rows[i].Bars = append(rows[i].Bars, b)
	}
	for i := range rows {
		rows[i].Thin = len(rows) > 2
	}
	if len(rows) > 0 {
		rows[0].Label = label
	}
	tl.Rows = append(tl.Rows, rows...)
}

func (tl *timeline) addMarks() {
	const s, m, h = time.Second, time.Minute, time.Hour
	step := 24 * h
	for _, round := range []time.Duration{s / 100, s / 50, s / 20, s / 10, s / 5, s / 2, s, 2 * s, 5 * s, 10 * s, 30 * s, m, 2 * m, 5 * m, 10 * m, 30 * m, h, 3 * h} {
		if tl.length/round < 8 {
			step = round
			break
		}
	}
	for d := step; d < tl.length*24/25; d += step {
		tl.Ticks = append(tl.Ticks, mark{percent(float64(d) / float64(tl.length)), format.Duration(d)})
	}
	for i, a := range tl.attempts {
		if i > 0 {
			tl.Resumes = append(tl.Resumes, mark{tl.at(a.Start), "resumed"})
		}
	}
}
