package schedule

import (
	"context"
	"fmt"
	"strings"

	"swarm/internal/text"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// A summary is read by a model, perhaps among hundreds, so each part is short.
const (
	summaryDiff  = 1200
	summaryWords = 600
)

// describe fills in what git says of a thread's commit, and the summary.
func (s *Scheduler) describe(ctx context.Context, r *request, f *event.ThreadFinished) error {
	if f.Replayed {
		return nil
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s (%s): %s", r.ID, r.Title(), f.Status)
	if f.Error != "" && f.Error != string(f.Status) {
		fmt.Fprintf(&out, ": %s", text.Clip(f.Error, summaryWords))
	}
	if f.Commit == f.Base {
		out.WriteString("\nno files changed")
	} else {
		changes, patch, more, err := s.Repo.Diffs.Describe(ctx, f.Base, f.Commit, summaryDiff)
		if err != nil {
			return err
		}
		f.FilesChanged = changes.Paths()
		fmt.Fprintf(&out, "\n%s: %s\n%s", changes.Stat(), text.List(f.FilesChanged, state.Names), strings.TrimRight(patch, "\n"))
		if more {
			out.WriteString("\n[the diff goes on]")
		}
		if f.Concerns = s.concerns(ctx, f, changes); len(f.Concerns) > 0 {
			out.WriteString("\n" + strings.Join(f.Concerns, "; "))
		}
	}
	if words := strings.TrimSpace(f.Output); words != "" {
		fmt.Fprintf(&out, "\noutput: %s", text.Tail(words, summaryWords))
	}
	f.Summary = out.String()
	return nil
}

func commitMessage(run string, t *state.Thread) string {
	if strings.TrimSpace(t.Task.Message) != "" {
		return t.Task.Message
	}
	message := t.Title()
	if body := strings.ReplaceAll(text.Clip(strings.TrimSpace(t.Task.Prompt+t.Task.Command), 2000), "\x00", ""); body != message {
		message += "\n\n" + body
	}
	return fmt.Sprintf("%s\n\nSwarm-Thread: %s/%s\n", message, run, t.ID)
}
