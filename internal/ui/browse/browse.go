// Package browse is the keyboard view of a review.
//
// It shows a stack of panes (panes.go): a list with its selected row's diff below
// it, or a page of text. It changes nothing. The user marks threads, and Run
// returns what they have chosen for its caller to carry out.
package browse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	tea "charm.land/bubbletea/v2"

	"swarm/internal/edits"
	"swarm/internal/text"
	"swarm/internal/ui/canvas"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
)

// An Action is what the user wants done on leaving the view.
type Action int

// The actions.
const (
	Leave Action = iota
	Revise
	Land
	Undo
)

// A Choice is an action, and the marks that Revise applies.
type Choice struct {
	Action Action
	Reject map[string]bool
	Redo   map[string]string // feedback, by thread
}

// Config is what the view shows.
type Config struct {
	In, Out *os.File
	Paint   format.Painter
	Run     *display.Run
	Review  *edits.Review
	// Marks are those to start with, and Note says what came of the last action.
	Marks Choice
	Note  string
}

// Run has the terminal until the user has chosen, or ctx ends.
func Run(ctx context.Context, c Config) (Choice, error) {
	m := newModel(ctx, c)
	err := canvas.Run(m, c.In, c.Out)
	return m.Choice, err
}

type model struct {
	canvas.Canvas
	Choice
	ctx    context.Context
	run    *display.Run
	review *edits.Review

	tabs  []*pane
	tab   int
	stack []*pane // opened from the tab

	note       string        // for the next frame
	confirming string        // the key that takes effect if it is pressed again
	input      *canvas.Input // feedback that is being typed, or nil
}

func newModel(ctx context.Context, c Config) *model {
	m := &model{Canvas: canvas.Canvas{Width: 80, Height: 24, Paint: c.Paint}, ctx: ctx, run: c.Run, review: c.Review, note: c.Note}
	m.Choice = Choice{Reject: map[string]bool{}, Redo: map[string]string{}}
	maps.Copy(m.Reject, c.Marks.Reject)
	maps.Copy(m.Redo, c.Marks.Redo)
	m.tabs = []*pane{m.groupList(), m.threadList("threads", m.allThreads()), m.fileList()}
	return m
}

func (m *model) Init() tea.Cmd { return canvas.QuitWith(m.ctx) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if size, ok := msg.(tea.WindowSizeMsg); ok {
		m.Resize(size)
	} else if m.input != nil {
		m.edit(msg)
	} else if key, ok := msg.(tea.KeyPressMsg); ok {
		return m, m.press(key.String())
	}
	return m, nil
}

func (m *model) pane() *pane {
	if len(m.stack) > 0 {
		return m.stack[len(m.stack)-1]
	}
	return m.tabs[m.tab]
}

func (m *model) press(key string) tea.Cmd {
	confirmed, selected := m.confirming == key, m.pane().selected()
	m.note, m.confirming = "", ""
	// confirm reports whether this is the key's second press, and after the first says what that would do.
	confirm := func(what string) bool {
		if !confirmed {
			m.note, m.confirming = fmt.Sprintf("Press %s again to %s.", key, what), key
		}
		return confirmed
	}
	marked := len(m.Reject)+len(m.Redo) > 0
	switch key {
	case "ctrl+c":
		return tea.Quit
	case "ctrl+z":
		return tea.Suspend
	case "q", "esc", "backspace", "left":
		if len(m.stack) > 0 {
			m.stack = m.stack[:len(m.stack)-1]
		} else if key == "q" && (!marked || confirm("leave without applying your marks")) {
			return tea.Quit
		}
	case "tab":
		m.tab, m.stack = (m.tab+1)%len(m.tabs), nil
	case "shift+tab":
		m.tab, m.stack = (m.tab+len(m.tabs)-1)%len(m.tabs), nil
	case "enter", "right":
		m.open(selected.open)
	case "f":
		m.open(selected.file)
	case "t":
		m.openThreads(selected.threads)
	case "x":
		m.reject(m.revisable(selected.threads))
	case "r":
		m.beginRedo(m.revisable(selected.threads))
	case "a":
		if marked {
			return m.leave(Revise)
		}
		m.note = "Nothing is marked. x marks a thread to reject, and r one to redo."
	case "l":
		if m.note = m.whyNotLand(marked); m.note == "" && confirm("land "+text.Count(len(m.review.Files), "file")) {
			return m.leave(Land)
		}
	case "u":
		if m.landed() && confirm("take the landing back") {
			return m.leave(Undo)
		}
	default:
		m.pane().move(m.Moves(key))
	}
	return nil
}

func (m *model) leave(to Action) tea.Cmd {
	m.Action = to
	return tea.Quit
}

func (m *model) open(next func() *pane) {
	if next != nil {
		m.stack = append(m.stack, next())
	}
}

func (m *model) openThreads(ids []string) {
	if len(ids) == 1 {
		m.stack = append(m.stack, m.transcript(ids[0]))
	} else if len(ids) > 1 {
		m.stack = append(m.stack, m.threadList(text.Count(len(ids), "thread"), ids))
	}
}

func (m *model) landed() bool { return len(m.run.Landed) > 0 }

const stillRunning = "The run is still going. Review it again when it has ended."

func (m *model) whyNotLand(marked bool) string {
	switch {
	case m.run.Status() == display.Running:
		return stillRunning
	case marked:
		return "Your marks are not in the result yet. Press a to apply them."
	case len(m.review.Files) == 0:
		return "The result holds no change."
	case m.run.Result != nil && m.run.Result.Landed:
		return "It has landed already."
	}
	return ""
}

// revisable returns the plan's threads behind these: a repair stands for the one that it mended. If there can be none, it says why.
func (m *model) revisable(ids []string) (threads []*display.Thread) {
	switch {
	case m.run.Status() == display.Running:
		m.note = stillRunning
		return nil
	case m.landed():
		m.note = "This has landed. Press u to undo that first."
		return nil
	}
	for _, id := range ids {
		t := m.run.Thread(id)
		if t.Repairs != nil {
			t = m.run.Thread(t.Repairs.ID)
		}
		if !slices.Contains(threads, t) {
			threads = append(threads, t)
		}
	}
	return threads
}

// reject marks the threads, or unmarks them if all are marked.
func (m *model) reject(threads []*display.Thread) {
	mark := slices.ContainsFunc(threads, func(t *display.Thread) bool { return !m.Reject[t.ID] })
	for _, t := range threads {
		delete(m.Redo, t.ID)
		if delete(m.Reject, t.ID); mark {
			m.Reject[t.ID] = true
		}
	}
}

func (m *model) beginRedo(threads []*display.Thread) {
	if i := slices.IndexFunc(threads, func(t *display.Thread) bool { return !t.ByAgent() || !t.Writes() }); i >= 0 {
		m.note = threads[i].ID + " has no agent that could redo it. Press x to reject it."
	} else if len(threads) > 0 {
		m.input = canvas.NewInput("Feedback for "+display.By(idsOf(threads))+":", m.Redo[threads[0].ID])
	}
}

func idsOf(threads []*display.Thread) (ids []string) {
	for _, t := range threads {
		ids = append(ids, t.ID)
	}
	return ids
}

// edit takes the feedback's keys. Empty feedback takes the mark away.
func (m *model) edit(msg tea.Msg) {
	switch key, _ := msg.(tea.KeyPressMsg); key.String() {
	case "enter":
		for _, t := range m.revisable(m.pane().selected().threads) {
			delete(m.Reject, t.ID)
			if delete(m.Redo, t.ID); m.input.Text() != "" {
				m.Redo[t.ID] = m.input.Text()
			}
		}
		m.input = nil
	case "esc", "ctrl+c":
		m.input = nil
	default:
		m.input.Edit(msg)
	}
}

func (m *model) View() tea.View {
	view := tea.NewView(m.Frame(m.header(), func(room int) []string { return m.draw(m.pane(), room) }, m.footer()))
	view.AltScreen = true
	return view
}

func (m *model) header() []string {
	status := m.Paint.Show(display.BadgeOf(m.run.Status()))
	if m.landed() {
		status += ", landed"
	} else {
		status += ", not landed"
	}
	var tabs string
	for i, tab := range m.tabs {
		if i == m.tab {
			tabs += m.Paint.Paint(format.Bold, "["+tab.title+"]") + " "
		} else {
			tabs += m.Paint.Paint(format.Faint, " "+tab.title+" ") + " "
		}
	}
	return []string{
		m.Spread(m.Paint.Paint(format.Bold, "swarm review "+m.run.ID())+"  "+m.run.Title(), status),
		tabs + " " + m.Paint.Paint(format.Faint, display.Size(m.review)),
	}
}

func (m *model) footer() (lines []string) {
	if m.input != nil {
		return append(m.input.Lines(m.Canvas), m.Hints("enter", "mark to redo", "esc", "cancel"))
	}
	marks := ""
	if len(m.Reject)+len(m.Redo) > 0 {
		marks = fmt.Sprintf("Marked: %d to reject, %d to redo. Press a to apply.", len(m.Reject), len(m.Redo))
	}
	lines = m.Wrap(format.Indented(format.Warn, "", cmp.Or(m.note, marks)))
	keys := []string{"enter", "open", "f", "file", "t", "transcript", "x", "reject", "r", "redo", "l", "land"}
	if m.landed() {
		keys = append(keys[:6], "u", "undo")
	}
	if len(m.stack) > 0 {
		return append(lines, m.Hints(append(keys, "esc", "back")...))
	}
	return append(lines, m.Hints(append(keys, "tab", "next", "q", "quit")...))
}
