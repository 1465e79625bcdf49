package display_test

import (
	"strings"
	"testing"

	"swarm/internal/ui/display"
	"swarm/internal/ui/uitest"
	"swarm/protocol/event"
)

func TestAKeyInSeveralOutputEventsIsRedacted(t *testing.T) {
	key := "ghp_" + strings.Repeat("Zq", 18)
	for cut := 1; cut < len(key); cut++ {
		run := uitest.Start(event.ModeRun).State()
		for _, body := range []event.Body{
			&event.Output{Stream: "stdout", Text: "key " + key[:cut]},
			&event.Output{Stream: "stderr", Text: "meanwhile\n"},
			&event.Output{Stream: "stdout", Text: key[cut:]},
			&event.Result{Status: event.Done},
		} {
			if run.Add(event.Event{Body: body}); strings.Contains(run.Output(), "gh") || strings.Contains(run.Output(), "q") {
				t.Fatalf("split at %d: %q", cut, run.Output())
			}
		}
		if got, want := run.Output(), "key meanwhile\n[redacted]"; got != want {
			t.Fatalf("split at %d: %q, want %q", cut, got, want)
		}
	}
}

func TestCuttingOutputLeavesNoHalfOfAKey(t *testing.T) {
	run := uitest.Start(event.ModeRun).State()
	lines := strings.Repeat("ghp_"+strings.Repeat("Zq", 18)+strings.Repeat(" .", 100)+"\n", 100)
	for range 30 {
		run.Add(event.Event{Body: &event.Output{Text: lines}})
	}
	for n := 8000; n < 8250; n++ {
		if got := run.LatestOutput(n); strings.Contains(got, "q") || !strings.HasPrefix(got, "…") || !strings.HasSuffix(got, ".\n") {
			t.Fatalf("the last %d bytes begin %.60q", n, got)
		}
	}
}

func TestACommandThatChangesFilesIsShownOnce(t *testing.T) {
	run := uitest.Start(event.ModeExec).Add("",
		&event.ToolStarted{Call: "c", Tool: "execute_command", Arguments: `{"command":"touch a"}`},
		&event.FileChanged{Change: 1, Path: "a"},
		&event.CommandFinished{Command: "touch a", OK: true},
		&event.ToolFinished{Call: "c", Tool: "execute_command", OK: true},
	).State()
	if got := run.Own.Transcript; len(got) != 2 {
		t.Errorf("%v", run.Own.Lines())
	}
}

func TestTitleTellsPlansApart(t *testing.T) {
	for plan, want := range map[string]string{"/repo/plans/slog/plan.go": "plans/slog/plan.go", "/elsewhere/plan.go": "plan.go"} {
		run := display.New(display.Options{})
		run.Meta = event.Meta{Folder: "/repo", Plan: plan}
		if got := run.Title(); got != want {
			t.Errorf("%s: %q, want %q", plan, got, want)
		}
	}
}
