package live

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"swarm/internal/policy"
	"swarm/internal/text"
	"swarm/internal/ui/format"
)

// Ask is a question on the screen. Its text is already redacted.
type Ask struct {
	policy.Ask
	answered chan policy.Answer
}

// NewAsk returns an ask to add to Config.Asks.
func NewAsk(q policy.Ask) *Ask { return &Ask{q, make(chan policy.Answer, 1)} }

// Answered delivers the answer.
func (a *Ask) Answered() <-chan policy.Answer { return a.answered }

func (a *Ask) title() string {
	who := cmp.Or(a.Thread, "The agent")
	if a.Grant == "" {
		return who + " asks for permission"
	}
	return text.Line(fmt.Sprintf("%s asks for the %s grant", who, a.Grant), 200)
}

// lines are the whole action, and why it needs the grant.
func (a *Ask) lines() []format.Styled {
	return append(format.Indented(format.Bold, "  ", a.Command), format.Indented(format.Faint, "  ", a.Reason)...)
}

// readingTime keeps a key that was pressed twice from answering the next ask too.
const readingTime = 50 * time.Millisecond

func (m *model) answer(a policy.Answer) {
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
	title := m.shown.title()
	if waiting := len(*m.Asks) - 1; waiting > 0 {
		title += fmt.Sprintf(" (%d more to come)", waiting)
	}
	var body []string
	if m.page == nil || m.page.tab != askTab {
		body = m.Wrap(m.shown.lines())
	}
	if room := max(2, m.Height/4); len(body) > room {
		more := fmt.Sprintf("  … and %s more: press v to read it all", text.Count(len(body)-room+1, "line"))
		body = append(body[:room-1], m.Paint.Paint(format.Warn, more))
	}
	return slices.Concat([]string{m.Rule(format.Warn, title)}, body, []string{m.Hints("y", "allow once", "r", "allow for this run", "n", "deny")})
}

func (m *model) isAsking(thread string) bool {
	return slices.ContainsFunc(*m.Asks, func(a *Ask) bool { return a.Thread == thread })
}
