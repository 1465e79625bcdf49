package live

import (
	tea "charm.land/bubbletea/v2"

	"swarm/internal/policy"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/orchestrator/state"
)

func (m *model) press(key string) tea.Cmd {
	confirming := m.cancelling
	if m.cancelling, m.note = "", (format.Styled{}); m.decide(key) {
		return nil
	}
	switch key {
	case "ctrl+c":
		if m.interrupts++; m.interrupts > 1 {
			return tea.Quit
		}
		return do(m.Interrupt)
	case "ctrl+z":
		return tea.Suspend
	case "q":
		if m.page == nil {
			return tea.Quit
		}
		m.page = nil
	case "esc", "backspace":
		m.page = nil
	case "enter":
		m.open(transcriptTab)
	case "d":
		m.open(diffTab)
	case "tab", "left", "right":
		if m.page != nil && m.page.tab == transcriptTab {
			m.open(diffTab)
		} else if m.page != nil {
			m.open(transcriptTab)
		}
	case "o":
		m.page = &page{tab: outputTab, follow: true}
	case "v":
		if m.shown != nil {
			m.page = &page{tab: askTab}
		}
	case "c":
		return m.cancel(confirming)
	case "m":
		if t := m.thread(); canTell(t) {
			m.beginMessage(t.ID)
		} else {
			m.note = format.Warn.Of("Only a built-in agent that has not ended takes a message.")
		}
	case "p":
		if m.hasPlanner() {
			m.beginMessage("")
		}
	case "y":
		m.answer(policy.Once)
	case "r":
		m.answer(policy.ForRun)
	case "n":
		m.answer(policy.Deny)
	default:
		if by := m.Moves(key); by != 0 {
			m.move(by)
		}
	}
	return m.loadDiff()
}

// do calls f away from the lock, since what it does to the run comes back as events.
func do(f func()) tea.Cmd {
	return func() tea.Msg {
		f()
		return nil
	}
}

// thread is the one that keys act on, or nil.
func (m *model) thread() *display.Thread {
	if m.page != nil {
		return m.page.thread
	}
	if rows := m.rows(); len(rows) > 0 {
		return rows[m.cursor(rows)]
	}
	return nil
}

func (m *model) move(by int) {
	if m.page != nil {
		m.page.top, m.page.follow = max(0, m.page.top+by), false
	} else if rows := m.rows(); len(rows) > 0 {
		m.choose(rows[min(max(0, m.cursor(rows)+by), len(rows)-1)])
	}
}

func (m *model) open(to tab) {
	if t := m.thread(); t != nil {
		if t != m.selected {
			m.choose(t)
		}
		m.page = &page{tab: to, thread: t, follow: to == transcriptTab && t.Status == state.Running}
	}
}

// cancel takes two presses. The second acts on the thread that the first named, wherever its row has gone.
func (m *model) cancel(confirming string) tea.Cmd {
	if confirming != "" {
		return do(func() { m.CancelThread(confirming) })
	}
	if t := m.thread(); canCancel(t) {
		m.cancelling = t.ID
	}
	return nil
}

func canCancel(t *display.Thread) bool { return t != nil && !t.Ended() }
