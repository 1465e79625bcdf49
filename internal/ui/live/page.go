package live

import (
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"swarm/internal/patch"
	"swarm/internal/text"
	"swarm/internal/ui/canvas"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/internal/ui/highlight"
)

// diffLimit is the most bytes of a diff that the view holds.
const diffLimit = 1 << 20

type tab int

const (
	transcriptTab tab = iota
	diffTab
	outputTab
	askTab
	proposalTab
)

// page is text that scrolls.
type page struct {
	tab    tab
	thread *display.Thread // nil but for a transcript or a diff
	top    int
	follow bool // stay at the end as it grows

	loading bool
	diff    *loadedDiff

	lines []string
	drawn version
}

// version is all that a page's lines depend on.
type version struct {
	width, events, notices int
	state                  string
	diff                   *loadedDiff
}

type loadedDiff struct {
	page  *page
	lines []string // painted
}

// loadDiff asks git for the diff on the screen, once its thread has a commit.
func (m *model) loadDiff() tea.Cmd {
	p := m.page
	if p == nil || p.tab != diffTab || p.loading || m.Diff == nil || len(p.thread.FilesChanged) == 0 {
		return nil
	}
	p.loading = true
	from, to := p.thread.Base, p.thread.Commit
	whole := fmt.Sprintf("swarm diff %s --thread %s", m.Run.ID(), p.thread.ID)
	return func() tea.Msg {
		diff, truncated, err := m.Diff(m.ctx, from, to, diffLimit)
		if err != nil {
			return loadedDiff{p, []string{m.Paint.Paint(format.Bad, text.Line(m.Redact(err.Error()), 1000))}}
		}
		lines := highlight.Paint(m.Paint, patch.Parse(diff, m.Redact)...)
		if truncated {
			note := []string{m.Paint.Paint(format.Warn, "This diff is cut at 1 MB. For all of it, run: "+whole)}
			lines = slices.Concat(note, lines, note)
		}
		return loadedDiff{p, lines}
	}
}

func (m *model) pageLines(room int) []string {
	p := m.page
	now := version{width: m.Width, diff: p.diff}
	if p.thread != nil {
		now.events = p.thread.Events
		now.state = p.thread.Badge().Text
	} else {
		now.events, now.notices = m.Run.Own.Events, len(m.Run.Notices)
	}
	if now != p.drawn && p.diff != nil {
		p.lines, p.drawn = m.Break(p.diff.lines), now
	} else if now != p.drawn {
		p.lines, p.drawn = m.Wrap(m.content(p)), now
	}

	head := m.pageHead(p)
	room = max(0, room-len(head)-1)
	last := max(0, len(p.lines)-room)
	if p.follow || p.top > last {
		p.top, p.follow = last, p.tab == transcriptTab || p.tab == outputTab
	}
	end := min(len(p.lines), p.top+room)
	place := ""
	if last > 0 {
		place = fmt.Sprintf("lines %d-%d of %d", p.top+1, end, len(p.lines))
	}
	return append(append(head, canvas.Fill(p.lines[p.top:end], room)...), m.Spread("", m.Paint.Paint(format.Faint, place)))
}

func (m *model) pageHead(p *page) []string {
	switch p.tab {
	case outputTab:
		return []string{m.Rule(format.Faint, "Output")}
	case askTab:
		return []string{m.Rule(format.Faint, "The whole action")}
	case proposalTab:
		return []string{m.Rule(format.Faint, "What the planner intends")}
	}
	tabs := m.Paint.Paint(format.Bold, "[transcript]") + m.Paint.Paint(format.Faint, "  diff ")
	if p.tab == diffTab {
		tabs = m.Paint.Paint(format.Faint, " transcript  ") + m.Paint.Paint(format.Bold, "[diff]")
	}
	return []string{m.Rule(format.Faint, p.thread.Label()), m.Spread(tabs, m.Paint.Show(p.thread.Badge()))}
}

func (m *model) content(p *page) []format.Styled {
	note := func(s string) []format.Styled { return format.Indented(format.Faint, "", s) }
	switch {
	case p.tab == outputTab:
		return m.outputLines(&m.Run.Own, m.Run.Output())
	case p.tab == askTab:
		return m.shown.lines()
	case p.tab == proposalTab:
		return m.proposed.Lines
	case p.tab == transcriptTab:
		return p.thread.Lines()
	case !p.thread.Ended():
		lines := note("The diff appears when the thread ends.")
		for _, path := range p.thread.Written {
			lines = append(lines, format.Styled{Text: "written so far: " + path})
		}
		return lines
	case len(p.thread.FilesChanged) == 0:
		return note("The thread changed nothing.")
	case m.Diff == nil:
		return note("See it with: git show " + p.thread.Commit)
	}
	return note("Reading the diff…")
}
