package live

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"swarm/internal/policy"
	"swarm/internal/ui/uitest"
	"swarm/protocol"
	"swarm/protocol/event"
)

// user sits in front of the view.
type user struct {
	*model
	log      *uitest.Log
	asks     []*Ask
	proposal *Proposal
	calls    []string
}

func sit(log *uitest.Log) *user {
	u := &user{log: log}
	u.model = newModel(context.Background(), Config{
		Lock: new(sync.Mutex), Run: log.State(), Asks: &u.asks, Proposal: &u.proposal, Redact: uitest.Redact,
		Controls: Controls{
			Interrupt:    func() { u.calls = append(u.calls, "interrupt") },
			CancelThread: func(id string) { u.calls = append(u.calls, "cancel "+id) },
			Tell: func(id, text string) error {
				u.calls = append(u.calls, "tell "+id+": "+text)
				return nil
			},
			Diff: func(context.Context, string, string, int) (string, bool, error) {
				return uitest.Diff + "+" + uitest.Hostile, false, nil
			},
		},
	}, func() time.Time { return log.Now })
	return u
}

// presses returns the screen after some keys.
func (u *user) presses(keys string) string {
	for key := range strings.FieldsSeq(keys) {
		u.frame()
		u.log.Wait(0.1)
		if cmd := u.press(key); cmd != nil {
			msg := cmd()
			if _, quit := msg.(tea.QuitMsg); quit {
				u.calls = append(u.calls, "quit")
			}
			u.Update(msg)
		}
	}
	return u.View().Content + "\n"
}

func TestScreens(t *testing.T) {
	for name, c := range map[string]struct {
		log           *uitest.Log
		width, height int
		keys          string
	}{
		"overview":   {uitest.Midway(), 80, 24, "down down down down"},
		"narrow":     {uitest.Midway(), 44, 12, ""},
		"crowd":      {uitest.Crowd(1000, 50), 80, 24, ""},
		"crowd-end":  {uitest.Crowd(1000, 0), 80, 24, "end"},
		"transcript": {uitest.Midway(), 80, 24, "down down enter"},
		"cells":      {uitest.Cells(), 80, 16, ""},
		"diff":       {uitest.Midway(), 80, 24, "enter tab"},
	} {
		u := sit(c.log)
		u.Update(tea.WindowSizeMsg{Width: c.width, Height: c.height})
		uitest.Golden(t, name, u.presses(c.keys))
	}
}

func TestEveryScreenFitsAndIsHarmless(t *testing.T) {
	wide := uitest.Midway().Add("", &event.Output{Text: strings.Repeat("日本語\t👩‍💻 ", 40) + uitest.Hostile})
	for _, log := range []*uitest.Log{wide, uitest.Poisoned(event.ModeDo), uitest.Crowd(120, 3), uitest.Start(event.ModeAsk)} {
		u := sit(log)
		u.Paint = true
		u.asks = []*Ask{NewAsk(policy.Ask{Thread: "t1", Grant: "network", Command: uitest.Redact(strings.Repeat(uitest.Hostile+"\n", 9))})}
		for key := range strings.FieldsSeq("c end enter pgdown tab end esc home d o up v esc n") {
			u.presses(key)
			for _, size := range [][2]int{{80, 24}, {200, 60}, {60, 9}, {20, 4}, {1, 1}} {
				u.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
				frame := u.frame()
				uitest.Harmless(t, "the screen after "+key, frame)
				lines := strings.Split(frame, "\n")
				if len(lines) != size[1] {
					t.Fatalf("%d lines at %v after %s", len(lines), size, key)
				}
				for _, line := range lines {
					if ansi.StringWidth(line) > size[0] {
						t.Fatalf("too wide for %v: %q", size, line)
					}
				}
			}
		}
	}
}

func TestNoColour(t *testing.T) {
	if screen := sit(uitest.Midway()).presses(""); strings.Contains(screen, "\x1b") {
		t.Errorf("%q", screen)
	}
}

func TestKeysThatActOnTheRun(t *testing.T) {
	for keys, want := range map[string]string{
		"end c c":       "[cancel t7]",
		"end c up c":    "[]",
		"c c":           "[]", // t1 has ended
		"ctrl+c":        "[interrupt]",
		"ctrl+c ctrl+c": "[interrupt quit]",
		"enter q":       "[]",
		"q":             "[quit]",
	} {
		u := sit(uitest.Midway())
		if u.presses(keys); fmt.Sprint(u.calls) != want {
			t.Errorf("%s: %v, want %s", keys, u.calls, want)
		}
	}
}

func TestAsks(t *testing.T) {
	u := sit(uitest.Midway())
	var asks []*Ask
	for _, id := range []string{"t5", "t6", "t7"} {
		asks = append(asks, NewAsk(policy.Ask{Thread: id, Grant: "network", Reason: "curl uses the network", Command: "curl localhost:8080/schema.json"}))
	}
	u.asks = append(u.asks, asks...)
	u.press("y") // nothing has been shown yet
	uitest.Golden(t, "ask", u.presses(""))
	u.presses("n")
	u.press("n") // a bounce
	u.presses("y r")
	for i, want := range []policy.Answer{policy.Deny, policy.Once, policy.ForRun} {
		if got := <-asks[i].Answered(); got != want {
			t.Errorf("answer %d is %v, want %v", i, got, want)
		}
	}
}

func TestAnOpenTranscriptFollowsItsThread(t *testing.T) {
	u := sit(uitest.Midway())
	u.presses("end up up enter")
	say := func(s string) string {
		u.Run.Add(event.Event{Thread: "t5", Body: &event.Text{Text: strings.Repeat("…\n", 40) + s}})
		return u.presses("")
	}
	if screen := say("first"); !strings.Contains(screen, "first") {
		t.Errorf("it did not follow:\n%s", screen)
	}
	u.presses("up")
	if screen := say("second"); strings.Contains(screen, "second") {
		t.Errorf("it moved while being read:\n%s", screen)
	}
}

func TestTheOutputPageFollowsWhatThePlanPrints(t *testing.T) {
	u := sit(uitest.Midway())
	u.presses("o")
	u.Run.Add(event.Event{Body: &event.Output{Text: "one more line\n"}})
	if screen := u.presses(""); !strings.Contains(screen, "one more line") {
		t.Errorf("\n%s", screen)
	}
}

func TestADiffThatIsCutSaysSo(t *testing.T) {
	u := sit(uitest.Midway())
	u.Diff = func(context.Context, string, string, int) (string, bool, error) {
		return strings.Repeat(uitest.Diff, 20), true, nil
	}
	for _, keys := range []string{"d", "end"} {
		if screen := u.presses(keys); !strings.Contains(screen, "cut at 1 MB") || !strings.Contains(screen, "--thread t1") {
			t.Errorf("after %s:\n%s", keys, screen)
		}
	}
}

// packages is a run of more threads than the screen holds, of which the first two are running.
func packages() *uitest.Log {
	log := uitest.Start(event.ModeRun)
	for i := 1; i <= 100; i++ {
		log.Queue(fmt.Sprint("t", i), protocol.Task{Name: fmt.Sprintf("services/billing/internal/file%d.go", i), Prompt: "Tidy."})
	}
	return log.Add("t1", &event.ThreadStarted{}).Add("t2", &event.ThreadStarted{})
}

func TestPathsKeepTheEndThatTellsThemApart(t *testing.T) {
	if screen := sit(packages()).presses(""); !strings.Contains(screen, "/file1.go") || !strings.Contains(screen, "/file12.go") {
		t.Errorf("\n%s", screen)
	}
}

func TestRunningThreadsStayInSightWhenTheSelectedOneEnds(t *testing.T) {
	u := sit(packages())
	u.presses("down enter")
	u.Run.Add(event.Event{Thread: "t2", Body: &event.ThreadFinished{Status: event.ThreadDone}})
	if screen := u.presses("tab esc"); !strings.Contains(screen, "▸ t1 ") {
		t.Errorf("the list followed the thread:\n%s", screen)
	}
	if screen := u.presses("end enter esc"); !strings.Contains(screen, "▸ t2 ") {
		t.Errorf("a thread that has ended cannot be selected:\n%s", screen)
	}
}

func BenchmarkFrameOf1000Threads(b *testing.B) {
	u := sit(uitest.Crowd(1000, 0))
	for b.Loop() {
		u.frame()
	}
}

// types sends keys as the terminal would, and returns the screen.
func (u *user) types(keys ...tea.Msg) string {
	for _, key := range keys {
		u.frame()
		u.log.Wait(0.1)
		if _, cmd := u.Update(key); cmd != nil {
			u.Update(cmd())
		}
	}
	return u.frame()
}

func letter(r rune) tea.Msg { return tea.KeyPressMsg{Code: r, Text: string(r)} }

func TestAMessageStaysWithItsThreadAndAnswersNoQuestion(t *testing.T) {
	u := sit(uitest.Midway().Add("t5", &event.ThreadQueued{Task: protocol.Task{Prompt: "Wrap it.", Agent: "builtin"}}))
	if screen := u.types(letter('m')); !strings.Contains(screen, "Only a built-in agent") {
		t.Errorf("a thread that has ended takes a message:\n%s", screen)
	}
	u.presses("down down down down")
	u.types(letter('m'))
	u.asks, u.proposal = []*Ask{NewAsk(policy.Ask{Thread: "t6"})}, &Proposal{Answered: make(chan Verdict, 1)}
	uitest.Harmless(t, "the screen", u.types(letter('y'), letter('g'), tea.PasteMsg{Content: "\rq\x1b[2J"}))
	u.types(tea.KeyPressMsg{Code: tea.KeyEnter})
	if len(u.calls) != 1 || u.calls[0] != "tell t5: yg\nq\x1b[2J" || len(u.asks) != 1 || u.proposal == nil {
		t.Errorf("%q, with %d asks and %v", u.calls, len(u.asks), u.proposal)
	}
}
