package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"swarm/internal/event"
	"swarm/internal/ui/state"
	"swarm/internal/ui/text"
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
	return slices.Concat(fill(m.table(rows, tableHeight), tableHeight), queue, output)
}

// rows are in the plan's order while they fit on the screen. Past that, those that need an eye come first.
func (m *model) rows() []*state.Thread {
	rows := m.Run.Current()
	if !m.ranks(rows) {
		return rows
	}
	rank := func(t *state.Thread) int {
		switch _, tone := t.State(); {
		case t.Status == state.Working:
			return 0
		case tone == state.Bad || tone == state.Warn:
			return 1
		case t.Status == state.Queued:
			return 2
		}
		return 3
	}
	slices.SortStableFunc(rows, func(a, b *state.Thread) int { return rank(a) - rank(b) })
	return rows
}

func (m *model) ranks(rows []*state.Thread) bool { return len(rows) > m.height-12 }

func (m *model) choose(t *state.Thread) {
	m.selected, m.watched = t.ID, nil
	if t.Status == state.Working || t.Status == state.Queued {
		m.watched = t
	}
}

// letGo returns the cursor to the top when its thread has succeeded and sunk to
// the end of the list. To follow it would take the running threads off the screen.
func (m *model) letGo(rows []*state.Thread) {
	if m.watched != nil && state.Succeeded(m.watched.Status) && m.ranks(rows) {
		m.selected, m.watched = "", nil
	}
}

func (m *model) cursor(rows []*state.Thread) int {
	return max(0, slices.IndexFunc(rows, func(t *state.Thread) bool { return t.ID == m.selected }))
}

func (m *model) table(rows []*state.Thread, height int) []string {
	cursor, visible := m.cursor(rows), max(1, height-2)
	m.top = max(0, min(max(m.top, cursor-visible+1), cursor, len(rows)-visible))
	shown := rows[m.top:min(len(rows), m.top+visible)]

	cols := m.columns(rows)
	place := ""
	if len(shown) < len(rows) {
		place = fmt.Sprintf("%s-%s of %s", text.Number(m.top+1), text.Number(m.top+len(shown)), text.Number(len(rows)))
	}
	lines := []string{
		m.spread("", m.Paint.Paint(text.Faint, place)),
		m.Paint.Paint(text.Faint, "  "+cols.row("ID", "STATE", "NAME", "STEP", "FILES", "COST", "TIME")),
	}
	for i, t := range shown {
		lines = append(lines, m.row(cols, t, m.top+i == cursor))
	}
	return lines[min(max(0, len(lines)-height), 2):]
}

// columns are widths. A column of width zero is left out.
type columns struct{ id, state, name, step, files, cost, time int }

func (m *model) columns(rows []*state.Thread) columns {
	c := columns{id: 2, state: 9, files: 5, time: 6}
	for _, t := range rows {
		c.id = max(c.id, len(t.ID))
	}
	if text.Used(m.Run.Usage) {
		c.cost = 8
	}
	if m.width < 60 {
		c.files, c.cost, c.time = 0, 0, 0
	}
	rest := m.width - 2 - (c.id + 1) - (c.state + 1) - 2
	for _, w := range []int{c.files, c.cost, c.time} {
		rest -= w + min(w, 1)
	}
	c.name = min(rest*2/5, 40)
	c.step = rest - c.name
	return c
}

func (c columns) row(id, status, name, step, files, cost, took string) string {
	line := cell(id, c.id) + " " + cell(status, c.state) + " " + cell(name, c.name) + "  " + cell(step, c.step)
	for i, width := range []int{c.files, c.cost, c.time} {
		if width > 0 {
			line += fmt.Sprintf(" %*s", width, []string{files, cost, took}[i])
		}
	}
	return line
}

func (m *model) row(cols columns, t *state.Thread, selected bool) string {
	word, tone := t.State()
	if m.isAsking(t.ID) {
		word, tone = "asking", state.Warn
	}
	var files, cost, took string
	if n := cmp.Or(len(t.Files), len(t.Written)); n > 0 {
		files = text.Number(n)
	}
	if text.Used(t.Usage) {
		cost = text.Cost(t.Usage)
	}
	if t.Status != state.Queued && !t.Start.IsZero() {
		took = text.Duration(t.Took(m.now()).Truncate(frameEvery))
	}
	mark, nameStyle := "  ", text.Plain
	if selected {
		mark, nameStyle = m.Paint.Paint(text.Cyan, "▸ "), text.Bold
	}
	return mark + cols.row(m.Paint.Paint(nameStyle, t.ID), m.Paint.Paint(tone.Style(), word), m.Paint.Paint(nameStyle, fitName(t, cols.name)), step(t), files, cost, took)
}

// fitName cuts a path at its start, since the threads of a plan differ at its end.
func fitName(t *state.Thread, width int) string {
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

func step(t *state.Thread) string {
	switch {
	case t.Status == state.Working && t.Step > 0:
		return fmt.Sprintf("%d %s", t.Step, t.Doing)
	case t.Status == state.Working && t.Task.Command != "":
		return text.Line("$ "+t.Task.Command, 200)
	case t.Status == state.Working:
		return t.Doing
	case t.Unchanged():
		return "changed nothing"
	}
	return t.Detail()
}

func (m *model) mergeQueue() []string {
	var waiting, merging, merged, rejected int
	for _, t := range m.Run.Current() {
		switch word, _ := t.State(); {
		case word == "merging":
			merging++
		case word == "merged":
			merged++
		case word == "rejected":
			rejected++
		case word == string(event.ThreadDone) && len(t.Files) > 0:
			waiting++
		}
	}
	counts := dotted([]string{
		m.some(text.Plain, waiting, "waiting"), m.some(text.Cyan, merging, "merging"),
		m.some(text.Green, merged, "merged"), m.some(text.Red, rejected, "rejected"),
	})
	if n := len(m.Run.Verifies); n > 0 {
		v := m.Run.Verifies[n-1]
		verdict := m.Paint.Paint(v.Tone().Style(), "verify "+v.Verdict())
		counts = dotted([]string{counts, fmt.Sprintf("%s (%s): %s", verdict, text.Duration(v.Took(m.now()).Truncate(frameEvery)), text.Line(v.Command, 200))})
	}
	if counts == "" {
		return nil
	}
	return []string{m.rule(text.Faint, "Merge queue"), counts}
}

func (m *model) latestOutput(height int) []string {
	const enough = 8 << 10 // for any screen
	output := m.Run.LatestOutput(enough)
	own := m.Run.Own.Transcript
	recent := state.Activity{Transcript: own[max(0, len(own)-height/2):]} // each takes two lines or more
	all := m.outputLines(&recent, output)
	if len(all) == 0 || height < 2 {
		return nil
	}
	lines := m.wrap(all[max(0, len(all)-height):])
	return append([]string{m.rule(text.Faint, "Output")}, lines[max(0, len(lines)-height+1):]...)
}

// outputLines are the notices, then the cells if a model writes them, or else what the plan has printed.
func (m *model) outputLines(own *state.Activity, printed string) []text.Styled {
	var lines []text.Styled
	for _, notice := range m.Run.Notices {
		lines = append(lines, text.Indented(text.Yellow, "", notice)...)
	}
	if lines = append(lines, own.Lines()...); state.WritesCells(m.Run.Meta.Mode) {
		return lines
	}
	return append(lines, text.Indented(text.Plain, "", printed)...)
}
