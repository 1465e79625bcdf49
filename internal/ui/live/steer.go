package live

// This file is what the user says to the run's models: messages, and the answer to a proposal.

import (
	"cmp"
	"strconv"

	tea "charm.land/bubbletea/v2"

	"swarm/internal/text"
	"swarm/internal/ui/canvas"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
)

// UsualSample is the size that is offered for a sample.
const UsualSample = 3

// A Proposal is threads that a planner is about to start. Its lines are already safe to show.
type Proposal struct {
	Title    string
	Lines    []format.Styled
	Answered chan Verdict // with room for one
}

// A Verdict answers a Proposal. The zero value lets all of it start.
type Verdict struct {
	Sample   int
	Feedback string
}

// typing is a line that the user is writing, and what Enter does with it.
type typing struct {
	*canvas.Input
	send func(text string) tea.Cmd
}

// told is what came of sending a message.
type told struct {
	who string
	err error
}

func (m *model) edit(msg tea.Msg) tea.Cmd {
	t := m.typing
	switch key, _ := msg.(tea.KeyPressMsg); key.String() {
	case "enter":
		if m.typing = nil; t.Text() != "" {
			return t.send(t.Text())
		}
	case "esc", "ctrl+c":
		m.typing = nil
	default:
		t.Edit(msg)
	}
	return nil
}

func canTell(t *display.Thread) bool { return t != nil && !t.Ended() && t.Task.Agent == "builtin" }

func (m *model) hasPlanner() bool {
	return m.Run.Own.Doing != "" && display.WritesCells(m.Run.Meta.Mode)
}

// beginMessage is for a thread's agent, or for "" the planner.
func (m *model) beginMessage(id string) {
	who := cmp.Or(id, "the planner")
	m.typing = &typing{canvas.NewInput("Tell "+who+":", ""), func(text string) tea.Cmd {
		return func() tea.Msg { return told{who, m.Tell(id, text)} }
	}}
}

func (m *model) noteTold(t told) {
	if m.note = format.Good.Of("Sent. " + t.who + " reads it before its next step."); t.err != nil {
		m.note = format.Bad.Of("Not sent: " + text.Line(m.Redact(t.err.Error()), 300))
	}
}

// showProposal opens a new proposal's page, just before it is drawn, and closes that of one that is gone.
func (m *model) showProposal() {
	if *m.Proposal == m.proposed || m.typing != nil {
		return
	}
	if m.proposed, m.proposedSince = *m.Proposal, m.now(); m.proposed != nil {
		m.page = &page{tab: proposalTab}
	} else if m.page != nil && m.page.tab == proposalTab {
		m.page = nil
	}
}

// decide reports whether a key is for the proposal on the screen.
func (m *model) decide(key string) bool {
	proposed := m.proposed
	if proposed == nil || m.shown != nil || m.now().Sub(m.proposedSince) < readingTime {
		return false
	}
	answer := func(v Verdict) tea.Cmd {
		if *m.Proposal == proposed {
			proposed.Answered <- v
			*m.Proposal = nil
		}
		return nil
	}
	switch key {
	case "g", "y":
		answer(Verdict{})
	case "s":
		m.typing = &typing{canvas.NewInput("How many agents to try it with:", strconv.Itoa(UsualSample)), func(text string) tea.Cmd {
			if n, err := strconv.Atoi(text); err == nil && n > 0 {
				return answer(Verdict{Sample: n})
			}
			m.note = format.Bad.Of("A sample's size is a number, 1 or more.")
			return nil
		}}
	case "f", "n", "p":
		m.typing = &typing{canvas.NewInput("What should be different:", ""), func(text string) tea.Cmd { return answer(Verdict{Feedback: text}) }}
	case "v":
		m.page = &page{tab: proposalTab}
	default:
		return false
	}
	return true
}

func (m *model) proposalPane() []string {
	keys := []string{"g", "go", "s", "sample", "f", "feedback", "↑↓", "scroll", "ctrl-c", "stop"}
	if m.page == nil || m.page.tab != proposalTab {
		keys[6], keys[7] = "v", "see the tasks"
	}
	return []string{m.Rule(format.Warn, m.proposed.Title), m.Hints(keys...)}
}
