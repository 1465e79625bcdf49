package browse

import (
	"cmp"
	"fmt"
	"slices"

	"swarm/internal/edits"
	"swarm/internal/patch"
	"swarm/internal/text"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/internal/ui/highlight"
)

// A row is one thing to look at. Any of its functions may be nil.
type row struct {
	name, figure string
	why          []string // it is unusual
	threads      []string // that the keys act on
	lines        func() []string
	open, file   func() *pane
}

// A pane is a list of rows or, if it has none, a page of its own row's lines.
type pane struct {
	title string
	rows  []row
	page  row

	cursor, top int
	// lines are those of the selected row, for the cursor and width in drawn.
	lines []string
	drawn [2]int
}

func (p *pane) selected() row {
	if p.rows == nil {
		return p.page
	}
	return p.rows[p.cursor]
}

func (p *pane) move(by int) {
	if p.rows == nil {
		p.top = max(0, p.top+by)
	} else {
		p.cursor = min(max(0, p.cursor+by), len(p.rows)-1)
	}
}

func (m *model) draw(p *pane, room int) (out []string) {
	room = max(room, 1)
	selected := p.selected()
	if now := [2]int{p.cursor, m.Width}; now != p.drawn && selected.lines != nil {
		p.lines, p.drawn = selected.lines(), now
	}
	place := func(first, last, all int) string {
		return fmt.Sprintf("%s (%s-%s of %s)", p.title, text.Number(first+1), text.Number(last), text.Number(all))
	}
	if p.rows == nil {
		p.top = max(0, min(p.top, len(p.lines)-room+1))
		end := min(len(p.lines), p.top+room-1)
		if end-p.top == len(p.lines) {
			return append([]string{m.Rule(format.Faint, p.title)}, p.lines...)
		}
		return append([]string{m.Rule(format.Faint, place(p.top, end, len(p.lines)))}, p.lines[p.top:end]...)
	}
	visible := min(len(p.rows), max(1, room/3))
	p.top = min(max(p.top, p.cursor-visible+1), p.cursor, len(p.rows)-visible)
	out = append(out, m.Rule(format.Faint, place(p.top, p.top+visible, len(p.rows))))
	for i := p.top; i < p.top+visible; i++ {
		out = append(out, m.drawRow(p.rows[i], i == p.cursor))
	}
	style := format.Faint
	if len(selected.why) > 0 {
		style = format.Warn
	}
	out = append(out, m.Rule(style, cmp.Or(display.Why(selected.why), "diff")))
	if left := room - len(out); len(p.lines) > left && left > 0 {
		return append(append(out, p.lines[:left-1]...), m.Paint.Paint(format.Faint, "… enter opens the rest"))
	}
	return append(out, p.lines...)
}

func (m *model) drawRow(r row, selected bool) string {
	cursor, flag, name := "  ", "  ", r.name
	if selected {
		cursor, name = m.Paint.Paint(format.Active, "▸ "), m.Paint.Paint(format.Bold, name)
	}
	all := func(marked func(id string) bool) bool {
		return len(r.threads) > 0 && !slices.ContainsFunc(r.threads, func(id string) bool { return !marked(id) })
	}
	switch {
	case all(func(id string) bool { return m.Reject[id] }):
		flag = m.Paint.Paint(format.Bad, "x ")
	case all(func(id string) bool { return m.Redo[id] != "" }):
		flag = m.Paint.Paint(format.Active, "r ")
	case len(r.why) > 0:
		flag = m.Paint.Paint(format.Warn, "! ")
	}
	return m.Spread(cursor+flag+name, m.Paint.Paint(format.Faint, text.Line(r.figure, max(10, m.Width/2))))
}

// list makes a pane of rows. One with none says so.
func (m *model) list(title string, rows []row) *pane {
	return &pane{title: title, rows: rows, page: row{lines: func() []string { return []string{"There are none."} }}}
}

func (m *model) groupList() *pane {
	var rows []row
	for _, g := range m.review.Groups {
		r := m.hunkRow(g.Hunks[0])
		if r.name, r.figure, r.why, r.threads = g.Edit, display.Reach(g), g.Why, g.Threads; len(g.Hunks) > 1 {
			r.open = func() *pane { return m.hunkList(g.Edit, g.Hunks) }
		}
		rows = append(rows, r)
	}
	return m.list("groups", rows)
}

// hunkList has the flagged hunks first.
func (m *model) hunkList(title string, hunks []*edits.Hunk) *pane {
	var rows []row
	for _, h := range hunks {
		rows = append(rows, m.hunkRow(h))
	}
	slices.SortStableFunc(rows, func(a, b row) int { return len(b.why) - len(a.why) })
	return m.list(title, rows)
}

func (m *model) hunkRow(h *edits.Hunk) row {
	file := func() *pane { return m.filePage(h.File, h.Threads, h.At) }
	return row{name: display.Place(h), figure: display.By(h.Threads), why: h.Flags, threads: h.Threads, open: file, file: file, lines: func() []string { return m.hunkLines(h) }}
}

// hunkLines are as much of a hunk as a screen could show.
func (m *model) hunkLines(h *edits.Hunk) []string {
	lines, stretch := []string{m.Paint.Paint(format.Active, display.Place(h))}, h.Around(3)
	stretch.End = min(stretch.End, stretch.At+500)
	for _, l := range highlight.Lines(stretch) {
		lines = append(lines, l.Paint(m.Paint))
	}
	return m.Break(lines)
}

// filePage is a file's diff, from just above one of its lines.
func (m *model) filePage(f *patch.File, threads []string, at int) *pane {
	lines := highlight.Paint(m.Paint, f)
	return &pane{title: f.Name, top: len(m.Break(lines[:max(0, at-3)])), page: row{threads: threads, lines: func() []string { return m.Break(lines) }}}
}

func (m *model) fileList() *pane {
	var rows []row
	authors := m.review.ThreadsOf()
	for _, f := range m.review.Files {
		file := func() *pane { return m.filePage(f, authors[f], 0) }
		rows = append(rows, row{
			name: f.Name, figure: fmt.Sprintf("+%d -%d  %s", f.Added, f.Deleted, display.By(authors[f])), threads: authors[f], open: file, file: file,
			lines: func() []string { return m.Break(highlight.Paint(m.Paint, f)[1:]) },
		})
	}
	return m.list("files", rows)
}

// allThreads has the unusual first, then those that are not in the result.
func (m *model) allThreads() (ids []string) {
	rank := map[string]int{}
	for _, t := range m.run.Standing() {
		if ids = append(ids, t.ID); t.Problem() != "" {
			rank[t.ID] = -1
		}
	}
	for _, f := range m.review.Unusual {
		rank[f.Thread] = -2
	}
	slices.SortStableFunc(ids, func(a, b string) int { return rank[a] - rank[b] })
	return ids
}

func (m *model) threadList(title string, ids []string) *pane {
	why, hunks := map[string][]string{}, map[string][]*edits.Hunk{}
	for _, f := range m.review.Unusual {
		why[f.Thread] = f.Why
	}
	for _, h := range m.review.Hunks {
		for _, id := range h.Threads {
			hunks[id] = append(hunks[id], h)
		}
	}
	var rows []row
	for _, id := range ids {
		t, own := m.run.Thread(id), hunks[id]
		r := row{name: t.Label(), figure: t.Badge().Text, why: why[id], threads: []string{id}, open: func() *pane { return m.transcript(id) }}
		if t.Task.Name != "" { // threads' paths differ at their end, which a label cuts off
			r.name = id + " (" + text.Line(t.Task.Name, 200) + ")"
		}
		if r.lines = func() []string { return m.Wrap(t.Lines()) }; t.Problem() != "" {
			r.why = []string{t.Problem()}
		}
		if len(own) > 0 {
			r.open, r.file = func() *pane { return m.hunkList(t.Label(), own) }, m.hunkRow(own[0]).file
			r.lines = func() (lines []string) {
				for _, h := range own[:min(len(own), 50)] {
					lines = append(lines, m.hunkLines(h)...)
				}
				return lines
			}
		}
		rows = append(rows, r)
	}
	return m.list(title, rows)
}

func (m *model) transcript(id string) *pane {
	t := m.run.Thread(id)
	return &pane{title: t.Label(), page: row{threads: []string{id}, lines: func() []string { return m.Wrap(t.Lines()) }}}
}
