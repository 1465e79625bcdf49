// Package solo logs the start and the result of `swarm exec`, around thread.Local.InPlace.
package solo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"swarm/internal/budget"
	"swarm/internal/inplace"
	"swarm/internal/policy"
	"swarm/internal/redact"
	"swarm/internal/runlog"
	"swarm/internal/thread"
	"swarm/protocol/event"
)

// Work logs meta, lets the agent work, and logs and returns the Result.
func Work(ctx context.Context, log *runlog.Log, meta *event.Meta, local *thread.Local, job thread.InPlaceJob, asker policy.Asker) *event.Result {
	log.Emit(meta)
	for _, text := range local.Settings.Notices {
		log.Emit(&event.Notice{Text: text})
	}
	meter := budget.Logged(budget.New(budget.CapsFrom(local.Settings), tally(job.Earlier).Usage), log)
	out := local.InPlace(ctx, job, thread.Host{Events: log, Meter: meter, Asker: asker})
	writeErr := writeLastMessage(job.Exec.LastMessageFile, out.Output)
	events, readErr := log.Events()
	if err := cmp.Or(writeErr, log.Sync(), readErr); err != nil && out.Status == event.ThreadDone {
		out.Status, out.Error = event.ThreadFailed, err.Error()
	} else if writeErr != nil {
		out.Error += "\n" + writeErr.Error()
	}

	// Only the answer is the agent's word. The rest is what the log shows to have happened.
	t := tally(events)
	result := &event.Result{
		Run: log.ID, Answer: out.Output, HasAnswer: out.Output != "", Usage: event.Total(t.Usage),
		Evidence: event.Evidence{FilesChanged: inplace.HistoryOf(events).FilesChanged(), Commands: t.Commands, Refused: t.Refused},
		Status:   event.Errored, Error: out.Error, BlockedOn: out.BlockedOn, Next: "swarm resume " + log.ID,
	}
	switch out.Status {
	case event.ThreadDone:
		result.Status, result.Next = event.Done, ""
	case event.ThreadBlocked:
		result.Status, result.Next = event.Blocked, result.Next+" --allow "+out.BlockedOn.Grant
	case event.ThreadBudget:
		result.Status = event.OverBudget
	case event.ThreadCancelled:
		result.Status, result.Error = event.Interrupted, ""
	}
	log.Emit(result)
	return result
}

func tally(events []event.Event) (t event.Tally) {
	for _, e := range events {
		t.Add(e)
	}
	return t
}

// writeLastMessage writes even an empty answer, so that a caller never reads an earlier run's.
func writeLastMessage(path, answer string) error {
	if path == "" {
		return nil
	}
	if err := os.WriteFile(path, []byte(redact.New(os.Environ()).String(answer)), 0o666); err != nil {
		return fmt.Errorf("--output-last-message: %w", err)
	}
	return nil
}

// Parent names the process that started this one. It leaves out the arguments, which may hold secrets.
func Parent() string {
	pid := os.Getppid()
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)) // only Linux has it
	return strings.TrimSpace(fmt.Sprintf("%s (pid %d)", strings.TrimSpace(string(name)), pid))
}
