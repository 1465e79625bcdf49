package orchestrator

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"swarm/protocol"
	"swarm/protocol/event"
)

// A summary is read by a model, perhaps among hundreds, so each part is short.
const (
	summaryNames = 20
	summaryDiff  = 1200
	summaryWords = 600
)

// describe fills in what git says of a thread's commit, and the summary.
func (r *Run) describe(ctx context.Context, t *threadState, f *event.ThreadFinished) error {
	if f.Replayed {
		return nil
	}
	var s strings.Builder
	fmt.Fprintf(&s, "%s (%s): %s", t.id, t.title(), f.Status)
	if f.Error != "" && f.Error != string(f.Status) {
		fmt.Fprintf(&s, ": %s", clip(f.Error, summaryWords))
	}
	if f.Commit == f.Base {
		s.WriteString("\nno files changed")
	} else {
		changes, err := r.Repo.Diffs.Changes(ctx, f.Base, f.Commit)
		if err != nil {
			return err
		}
		patch, more, err := r.Repo.Diffs.Diff(ctx, f.Base, f.Commit, summaryDiff)
		if err != nil {
			return err
		}
		f.FilesChanged = changes.Paths()
		fmt.Fprintf(&s, "\n%s: %s\n%s", changes.Stat(), list(f.FilesChanged), strings.TrimRight(patch, "\n"))
		if more {
			s.WriteString("\n[the diff goes on]")
		}
	}
	if words := strings.TrimSpace(f.Output); words != "" {
		fmt.Fprintf(&s, "\noutput: %s", tail(words, summaryWords))
	}
	f.Summary = s.String()
	return nil
}

func mergeSummary(merged, unchanged []string, rejected []protocol.Rejection, notes []string) string {
	lines := []string{"merged nothing"}
	if len(merged) > 0 {
		lines[0] = fmt.Sprintf("merged %s: %s", count(len(merged), "thread"), list(merged))
	}
	if len(unchanged) > 0 {
		lines = append(lines, "changed nothing: "+list(unchanged))
	}
	for _, rejection := range rejected {
		why := "conflict in " + list(rejection.Files)
		if rejection.Reason == reasonVerify {
			why = "verify fails with it"
		}
		lines = append(lines, fmt.Sprintf("rejected %s: %s", rejection.ID, why))
	}
	return strings.Join(append(lines, notes...), "\n")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func list(names []string) string {
	if len(names) <= summaryNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:summaryNames], ", "), len(names)-summaryNames)
}

// clip returns about the first n bytes of s, in whole characters.
func clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + "..."
}

// tail returns about the last n bytes of s, in whole characters.
func tail(s string, n int) string {
	if len(s) <= n {
		return s
	}
	at := len(s) - n
	for at < len(s) && !utf8.RuneStart(s[at]) {
		at++
	}
	return "..." + s[at:]
}
