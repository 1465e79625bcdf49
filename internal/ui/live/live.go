// Package live is the full-screen view of a run that is under way.
//
// It draws a display.Run that someone else keeps up to date, ten times a second
// and after each key, so a flood of events never becomes a flood of frames.
// All that it keeps for itself is where the user is looking.
package live

import (
	"context"
	"os"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"swarm/internal/ui/canvas"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
)

const frameEvery = 100 * time.Millisecond

// Config is what the view shows and what it can do.
type Config struct {
	In, Out *os.File
	canvas.Canvas
	Redact func(string) string

	// Lock guards Run, Asks and Proposal.
	Lock     sync.Locker
	Run      *display.Run
	Asks     *[]*Ask
	Proposal **Proposal

	Controls
}

// Controls are what the view can ask of the run. They are called without the lock.
type Controls struct {
	// Interrupt is called for each Ctrl-C, which the view gets as a key and not
	// as a signal. The terminal is given back before the second call.
	Interrupt    func()
	CancelThread func(id string)
	// Tell sends a message to a thread's agent, or for "" to the planner.
	Tell func(id, text string) error
	// Diff is nil outside a repository.
	Diff func(ctx context.Context, from, to string, limit int) (patch string, truncated bool, err error)
}

// Run has the terminal until ctx ends or the user leaves, and then restores it.
// It reports whether the user left with a second Ctrl-C.
func Run(ctx context.Context, c Config) (again bool, err error) {
	m := newModel(ctx, c, time.Now)
	err = canvas.Run(m, c.In, c.Out)
	return m.interrupts > 1, err
}

type model struct {
	Config
	ctx context.Context
	now func() time.Time

	selected   *display.Thread // nil is the first row
	watching   bool            // selected had not ended when it was selected
	top        int             // the first row on the screen
	page       *page           // nil for the list of threads
	cancelling string          // the thread that one more c cancels
	interrupts int
	// shown is the ask on the screen. Keys answer no other.
	shown      *Ask
	shownSince time.Time
	// proposed is the same for a proposal.
	proposed      *Proposal
	proposedSince time.Time
	typing        *typing       // nil while keys are commands
	note          format.Styled // stays until the next key
}

func newModel(ctx context.Context, c Config, now func() time.Time) *model {
	c.Width, c.Height = 80, 24
	return &model{Config: c, ctx: ctx, now: now}
}

type tick struct{}

func nextTick() tea.Cmd { return tea.Tick(frameEvery, func(time.Time) tea.Msg { return tick{} }) }

func (m *model) Init() tea.Cmd { return tea.Batch(nextTick(), canvas.QuitWith(m.ctx)) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.Lock.Lock()
	defer m.Lock.Unlock()
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.Resize(msg)
	case tea.KeyPressMsg, tea.PasteMsg:
		if m.typing != nil {
			return m, m.edit(msg)
		} else if key, ok := msg.(tea.KeyPressMsg); ok {
			return m, m.press(key.String())
		}
	case told:
		m.noteTold(msg)
	case loadedDiff:
		msg.page.diff = &msg
	case tick:
		return m, tea.Batch(nextTick(), m.loadDiff())
	}
	return m, nil
}

func (m *model) View() tea.View {
	m.Lock.Lock()
	defer m.Lock.Unlock()
	view := tea.NewView(m.frame())
	view.AltScreen = true
	return view
}
