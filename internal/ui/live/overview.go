package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"swarm/internal/text"
	"swarm/internal/ui/canvas"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// overview is the threads, then the merge queue and the latest output as far as there is room.
func (m *model) overview(room int) []string {
	rows, queue := m.rows(), m.mergeQueue()
	m.letGo(rows)
	if room < 8 {
		queue = nil
	}
	tableHeight := 0
	if len(rows) > 0 {
		tableHeight = len(rows) + 2
	}
	// The output gets what the table leaves, and a little even if that is nothing.
	output := m.latestOutput(max(room-len(queue)-tableHeight, min(room/4, 4)))
	tableHeight = room - len(queue) - len(output)
	if len(rows) == 0 {
		return slices.Concat(queue, output)
	}
	return slices.Concat(canvas.Fill(m.table(rows, tableHeight), tableHeight), queue, output)
}

// rows are in the plan's order while they fit on the screen. Past that, those that need an eye come first.
func (m *model) rows() []*display.Thread {
	rows := m.Run.Current()
	if !m.ranks(rows) {
		return rows
	}
	rank := func(t *display.Thread) int {
		switch style := t.Badge().Style; {
		case t.Status == state.Running:
			return 0
		case style == format.Bad || style == format.Warn:
			return 1
		case t.Status == state.Queued:
			return 2
		}
		return 3
	}
	slices.SortStableFunc(rows, func(a, b *display.Thread) int { return rank(a) - rank(b) })
	return rows
}

func (m *model) ranks(rows []*display.Thread) bool { return len(rows) > m.Height-12 }

func (m *model) choose(t *display.Thread) { m.selected, m.watching = t, !t.Ended() }

// letGo returns the cursor to the top when its thread has succeeded and sunk to
// the end of the list. To follow it would take the running threads off the screen.
func (m *model) letGo(rows []*display.Thread) {
	if m.watching && m.selected.Done() && m.ranks(rows) {
		m.selected, m.watching = nil, false
	}
}

func (m *model) cursor(rows []*display.Thread) int { return max(0, slices.Index(rows, m.selected)) }

func (m *model) table(rows []*display.Thread, height int) []string {
	cursor, visible := m.cursor(rows), max(1, height-2)
	m.top = max(0, min(max(m.top, cursor-visible+1), cursor, len(rows)-visible))
	shown := rows[m.top:min(len(rows), m.top+visible)]

	cols := m.columns(rows)
	place := ""
	if len(shown) < len(rows) {
		place = fmt.Sprintf("%s-%s of %s", text.Number(m.top+1), text.Number(m.top+len(shown)), text.Number(len(rows)))
	}
	lines := []string{
		m.Spread("", m.Paint.Paint(format.Faint, place)),
		m.Paint.Paint(format.Faint, "  "+cols.row("ID", "STATE", "NAME", "STEP", "FILES", "COST", "TIME")),
	}
	for i, t := range shown {
		lines = append(lines, m.row(cols, t, m.top+i == cursor))
	}
	return lines[min(max(0, len(lines)-height), 2):]
}

// columns are widths. A column of width zero is left out.
type columns struct{ id, state, name, step, files, cost, time int }

func (m *model) columns(rows []*display.Thread) columns {
	c := columns{id: 2, state: 9, files: 5, time: 6}
	for _, t := range rows {
		c.id = max(c.id, len(t.ID))
	}
	if format.Used(m.Run.Usage) {
		c.cost = 8
	}
	if m.Width < 60 {
		c.files, c.cost, c.time = 0, 0, 0
	}
	rest := m.Width - 2 - (c.id + 1) - (c.state + 1) - 2
	for _, w := range []int{c.files, c.cost, c.time} {
		rest -= w + min(w, 1)
	}
	c.name = min(rest*2/5, 40)
	c.step = rest - c.name
	return c
}

func (c columns) row(id, status, name, step, files, cost, took string) string {
	line := canvas.Cell(id, c.id) + " " + canvas.Cell(status, c.state) + " " + canvas.Cell(name, c.name) + "  " + canvas.Cell(step, c.step)
	for i, width := range []int{c.files, c.cost, c.time} {
		if width > 0 {
			line += fmt.Sprintf(" %*s", width, []string{files, cost, took}[i])
		}
	}
	return line
}

func (m *model) row(cols columns, t *display.Thread, selected bool) string {
	status := t.Badge()
	if m.isAsking(t.ID) {
		status = format.Warn.Of("asking")
	}
	var files, cost, took string
	if n := cmp.Or(len(t.FilesChanged), len(t.Written)); n > 0 {
		files = text.Number(n)
	}
	if format.Used(t.Usage) {
		cost = format.Cost(t.Usage)
	}
	if t.Status != state.Queued && !t.Start.IsZero() {
		took = format.Duration(t.Took(m.now()).Truncate(frameEvery))
	}
	mark, nameStyle := "  ", format.Plain
	if selected {
		mark, nameStyle = m.Paint.Paint(format.Active, "▸ "), format.Bold
	}
	return mark + cols.row(m.Paint.Paint(nameStyle, t.ID), m.Paint.Show(status), m.Paint.Paint(nameStyle, fitName(t, cols.name)), step(t), files, cost, took)
}

// fitName cuts a path at its start, since the threads of a plan differ at its end.
func fitName(t *display.Thread, width int) string {
	name := t.Task.Name
	if !strings.Contains(name, "/") || strings.Contains(name, " ") {
		return t.Name()
	}
	name = text.Line(name, 500)
	if over := ansi.StringWidth(name) - width; over > 0 {
		return ansi.TruncateLeft(name, over+1, "…")
	}
	return name
}

func step(t *display.Thread) string {
	switch {
	case t.Status == state.Running && t.Step > 0:
		return fmt.Sprintf("%d %s", t.Step, t.Doing)
	case t.Status == state.Running && t.Task.Command != "":
		return text.Line("$ "+t.Task.Command, 200)
	case t.Status == state.Running:
		return t.Doing
	case t.Unchanged():
		return "changed nothing"
	}
	return t.Detail()
}

func (m *model) mergeQueue() []string {
	var waiting, merging, merged, rejected int
	for _, t := range m.Run.Current() {
		switch word := t.Badge().Text; {
		case word == "merging":
			merging++
		case word == "merged":
			merged++
		case word == "rejected":
			rejected++
		case word == string(event.ThreadDone) && len(t.FilesChanged) > 0:
			waiting++
		}
	}
	counts := dotted([]string{
		m.some(format.Plain, waiting, "waiting"), m.some(format.Active, merging, "merging"),
		m.some(format.Good, merged, "merged"), m.some(format.Bad, rejected, "rejected"),
	})
	if n := len(m.Run.Verifies); n > 0 {
		v := m.Run.Verifies[n-1]
		verdict := m.Paint.Paint(v.Badge().Style, "verify "+v.Badge().Text)
		counts = dotted([]string{counts, fmt.Sprintf("%s (%s): %s", verdict, format.Duration(v.Took(m.now()).Truncate(frameEvery)), text.Line(v.Command, 200))})
	}
	if counts == "" {
		return nil
	}
	return []string{m.Rule(format.Faint, "Merge queue"), counts}
}

func (m *model) latestOutput(height int) []string {
	const enough = 8 << 10 // for any screen
	output := m.Run.LatestOutput(enough)
	own := m.Run.Own.Transcript
	recent := display.Activity{Transcript: own[max(0, len(own)-height/2):]} // each takes two lines or more
	all := m.outputLines(&recent, output)
	if len(all) == 0 || height < 2 {
		return nil
	}
	lines := m.Wrap(all[max(0, len(all)-height):])
	return append([]string{m.Rule(format.Faint, "Output")}, lines[max(0, len(lines)-height+1):]...)
}

// outputLines are the notices, then the cells if a model writes them, or else what the plan has printed.
func (m *model) outputLines(own *display.Activity, printed string) []format.Styled {
	var lines []format.Styled
	for _, notice := range m.Run.Notices {
		lines = append(lines, format.Indented(format.Warn, "", notice)...)
	}
	if lines = append(lines, own.Lines()...); display.WritesCells(m.Run.Meta.Mode) {
		return lines
	}
	return append(lines, format.Indented(format.Plain, "", printed)...)
}
