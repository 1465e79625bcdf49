package live

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"swarm/internal/text"
	"swarm/internal/ui/format"
	"swarm/orchestrator/state"
)

func (m *model) frame() string {
	m.showAsk()
	m.showProposal()
	body := m.overview
	if m.page != nil {
		body = m.pageLines
	}
	return m.Frame(m.header(), body, append(m.askPane(), m.bottom()...))
}

func (m *model) header() []string {
	run := m.Run
	right := format.Duration(run.Took(m.now()).Truncate(frameEvery))
	if format.Used(run.Usage) {
		right += "  " + m.spend()
	}
	lines := []string{m.Spread(m.Paint.Paint(format.Bold, "swarm "+run.ID())+"  "+run.Title(), right)}
	if run.Own.Doing != "" {
		lines = append(lines, fmt.Sprintf("turn %d: %s", run.Own.Step, m.Paint.Paint(format.Active, run.Own.Doing)))
	}
	if p := run.Progress; p.Threads > 0 {
		lines = append(lines, m.meter(p.ThreadsEnded, p.Threads, "threads", m.threadCounts()...))
	}
	if p := run.Progress; p.Queries > 0 {
		lines = append(lines, m.meter(p.QueriesEnded, p.Queries, "queries", m.some(format.Bad, p.QueriesFailed, "failed")))
	}
	return lines
}

func (m *model) spend() string {
	usage, budget := m.Run.Usage, m.Run.Meta.BudgetUSD
	if usage.Unpriced {
		used := text.Number(int(usage.InputTokens + usage.OutputTokens))
		if limit := m.Run.Meta.MaxTokens; limit > 0 {
			used += " of " + text.Number(int(limit))
		}
		return fmt.Sprintf("cost unknown, %s tokens", used)
	}
	style := format.Plain
	if usage.CostUSD+usage.UncertainUSD >= 0.8*budget {
		style = format.Warn
	}
	spent := m.Paint.Paint(style, format.Cost(usage)) + " of " + format.Dollars(budget)
	if cached := format.Cached(usage); cached != "" && m.Width >= 80 {
		spent += ", " + cached
	}
	return spent
}

func (m *model) threadCounts() []string {
	var running, queued int
	for _, t := range m.Run.Threads {
		switch t.Status {
		case state.Running:
			running++
		case state.Queued:
			queued++
		}
	}
	return []string{m.some(format.Active, running, "running"), m.some(format.Bad, m.Run.Progress.ThreadsFailed, "not done"), m.some(format.Faint, queued, "queued")}
}

func (m *model) meter(ended, all int, noun string, counts ...string) string {
	width := min(m.Width/5, 30)
	full := width * min(ended, all) / all
	bar := m.Paint.Paint(format.Good, strings.Repeat("█", full)) + m.Paint.Paint(format.Faint, strings.Repeat("░", width-full))
	return bar + " " + dotted(append([]string{fmt.Sprintf("%s/%s %s", text.Number(ended), text.Number(all), noun)}, counts...))
}

// some is "3 queued", or "" for none.
func (m *model) some(style format.Style, n int, what string) string {
	if n == 0 {
		return ""
	}
	return m.Paint.Paint(style, text.Number(n)+" "+what)
}

func dotted(parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " · ")
}

func (m *model) bottom() []string {
	if m.typing != nil {
		return append(m.typing.Lines(m.Canvas), m.Hints("enter", "send", "esc", "cancel"))
	}
	var note []string
	if m.note.Text != "" {
		note = m.Wrap([]format.Styled{m.note})
	}
	if m.proposed != nil && m.shown == nil && m.interrupts == 0 {
		return append(note, m.proposalPane()...)
	}
	return append(note, m.footer())
}

func (m *model) footer() string {
	switch {
	case m.interrupts > 0:
		return m.Paint.Paint(format.Warn, "Stopping, and saving the threads' work. Ctrl-C again quits at once.")
	case m.cancelling != "":
		return m.Paint.Paint(format.Warn, "Press c again to cancel "+m.Run.Thread(m.cancelling).Label())
	}
	var keys []string
	t := m.thread()
	switch {
	case m.page != nil && t != nil:
		keys = []string{"↑↓", "scroll", "tab", "transcript/diff", "esc", "back"}
	case m.page != nil:
		keys = []string{"↑↓", "scroll", "esc", "back"}
	case t != nil:
		keys = []string{"↑↓", "select", "enter", "open", "o", "output", "q", "hide"}
	default:
		keys = []string{"o", "output", "q", "hide"}
	}
	if canCancel(t) {
		keys = append(keys, "c", "cancel")
	}
	if canTell(t) {
		keys = append(keys, "m", "message")
	}
	if m.hasPlanner() {
		keys = append(keys, "p", "tell the planner")
	}
	keys = append(keys, "ctrl-c", "stop")
	for len(keys) > 2 && ansi.StringWidth(m.Hints(keys...)) > m.Width { // the first are the easiest to guess
		keys = keys[2:]
	}
	return m.Hints(keys...)
}
