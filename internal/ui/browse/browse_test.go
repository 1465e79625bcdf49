package browse

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"swarm/internal/ui/uitest"
	"swarm/protocol/event"
)

func open(t *testing.T, log *uitest.Log, diff string) *model {
	return newModel(t.Context(), Config{Run: log.State(), Review: uitest.Review(log, diff)})
}

// presses returns the screen after some keys, and whether the last ended the view.
func (m *model) presses(keys string) (screen string, left bool) {
	for key := range strings.FieldsSeq(keys) {
		m.View()
		left = m.press(key) != nil
	}
	return m.View().Content, left
}

func TestEveryScreenFitsAndIsHarmless(t *testing.T) {
	hostile := fmt.Sprintf("diff --git a/%[1]s.go b/%[1]s.go\n@@ -1 +1 @@ %[1]s\n-%[1]s\n+日本語\t%[1]s.\n", uitest.Hostile)
	for _, c := range []struct {
		log  *uitest.Log
		diff string
	}{{uitest.Partial(), uitest.Diff}, {uitest.Poisoned(event.ModeDo), hostile}, {uitest.Start(event.ModeRun), ""}} {
		m := open(t, c.log, c.diff)
		m.Paint = true
		for key := range strings.FieldsSeq("end enter pgdown t end esc esc x l tab down t esc f esc enter esc r tab enter home a") {
			m.presses(key)
			for _, size := range [][2]int{{80, 24}, {200, 60}, {20, 4}, {1, 1}} {
				m.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
				screen := m.View().Content
				uitest.Harmless(t, "the screen after "+key, screen)
				lines := strings.Split(screen, "\n")
				for _, line := range lines {
					if len(lines) != size[1] || ansi.StringWidth(line) > size[0] {
						t.Fatalf("%d lines at %v after %s: %q", len(lines), size, key, line)
					}
				}
			}
		}
	}
}

func TestMarks(t *testing.T) {
	if screen, _ := open(t, uitest.Repaired(), uitest.Diff).presses("x"); !strings.Contains(screen, "still going") {
		t.Errorf("a run that is going takes a mark:\n%s", screen)
	}
	m := open(t, uitest.Repaired().Add("", &event.Result{Status: event.Partial}), uitest.Diff)
	// The last thread is the repair of t2.
	if _, left := m.presses("x x tab end x l l q"); left || !maps.Equal(m.Reject, map[string]bool{"t2": true}) {
		t.Errorf("left %v, with %v", left, m.Reject)
	}
	if _, left := m.presses("a"); !left || m.Action != Revise {
		t.Errorf("left %v, to %v", left, m.Action)
	}
}
