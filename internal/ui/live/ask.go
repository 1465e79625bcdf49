package live

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"swarm/internal/ui/text"
)

// Question is an action that waits for a grant. Its text is already redacted.
type Question struct {
	Thread, Grant, Reason, Command string
}

// Title says who wants what.
func (q Question) Title() string {
	return text.Line(fmt.Sprintf("%s asks for the %s grant", cmp.Or(q.Thread, "The agent"), q.Grant), 200)
}

// Lines are the whole action, and why it needs the grant.
func (q Question) Lines() []text.Styled {
	return append(text.Indented(text.Bold, "  ", q.Command), text.Indented(text.Faint, "  ", q.Reason)...)
}

// Answer is what the user decides.
type Answer int

// The answers.
const (
	Deny Answer = iota
	Once
	ForRun
)

// Ask is a Question on the screen.
type Ask struct {
	Question
	answered chan Answer
}

// NewAsk returns an ask to add to Config.Asks.
func NewAsk(q Question) *Ask { return &Ask{q, make(chan Answer, 1)} }

// Answered delivers the answer.
func (a *Ask) Answered() <-chan Answer { return a.answered }

// readingTime keeps a key that was pressed twice from answering the next ask too.
const readingTime = 50 * time.Millisecond

func (m *model) answer(a Answer) {
	if i := slices.Index(*m.Asks, m.shown); i >= 0 && m.now().Sub(m.shownSince) >= readingTime {
		m.shown.answered <- a
		*m.Asks = slices.Delete(*m.Asks, i, i+1)
	}
}

// showAsk brings shown up to date, just before it is drawn.
func (m *model) showAsk() {
	var first *Ask
	if len(*m.Asks) > 0 {
		first = (*m.Asks)[0]
	}
	if first == m.shown {
		return
	}
	m.shown, m.shownSince = first, m.now()
	if m.page != nil && m.page.tab == askTab {
		m.page = nil
	}
}

func (m *model) askPane() []string {
	if m.shown == nil {
		return nil
	}
	title := m.shown.Title()
	if waiting := len(*m.Asks) - 1; waiting > 0 {
		title += fmt.Sprintf(" (%d more to come)", waiting)
	}
	var body []string
	if m.page == nil || m.page.tab != askTab {
		body = m.wrap(m.shown.Lines())
	}
	if room := max(2, m.height/4); len(body) > room {
		more := fmt.Sprintf("  … and %s more: press v to read it all", text.Count(len(body)-room+1, "line"))
		body = append(body[:room-1], m.Paint.Paint(text.Yellow, more))
	}
	return slices.Concat([]string{m.rule(text.Yellow, title)}, body, []string{m.hints("y", "allow once", "a", "allow for this run", "n", "deny")})
}

func (m *model) isAsking(thread string) bool {
	return slices.ContainsFunc(*m.Asks, func(a *Ask) bool { return a.Thread == thread })
}
