package mcp

import (
	"context"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"swarm/internal/text"
	"swarm/orchestrator/state"
)

const (
	// usualWait is well within the minute after which clients give up on a call.
	usualWait = 10 * time.Second
	// longestStart is within it too: a client that never hears of a run's ID may start the run again.
	longestStart  = 50 * time.Second
	longestWait   = time.Hour
	progressEvery = time.Second
)

// patience is the argument that every slow tool has.
type patience struct {
	WaitSeconds *float64 `json:"wait_seconds,omitempty" jsonschema:"how long to wait for the end before answering with the status running; the work goes on either way"`
}

func (p patience) or(usual time.Duration) time.Duration {
	if p.WaitSeconds == nil {
		return usual
	}
	return time.Duration(min(max(*p.WaitSeconds, 0), longestWait.Seconds()) * float64(time.Second))
}

// atStart is how long a call that starts work waits.
func (p patience) atStart() time.Duration { return min(p.or(usualWait), longestStart) }

// wait returns when the job has ended, or the thread if one is named, or the
// time is up. It reports progress meanwhile. The error is ctx's: the
// client has cancelled the call, which it also does on a timeout, so the work goes on.
func (j *job) wait(ctx context.Context, call *sdk.CallToolRequest, thread string, limit time.Duration) error {
	timeUp := time.After(limit)
	// The protocol wants a number that only grows, and a plan's total is not known until it ends.
	for step := 1; ; step++ {
		message, over, changed := j.progress(thread)
		if token := call.Params.GetProgressToken(); token != nil {
			// A client that has gone is noticed through ctx.
			_ = call.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: float64(step), Message: message})
		}
		if over {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-j.done:
			return nil
		case <-timeUp:
			return nil
		case <-changed:
		case <-time.After(progressEvery):
		}
	}
}

func (j *job) progress(thread string) (message string, over bool, changed <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	message = fmt.Sprintf("run %s: %s", j.ID(), j.seen.Counts())
	if t := j.seen.Thread(thread); t != nil {
		over = t.Status != state.Queued && t.Status != state.Running
		message = fmt.Sprintf("run %s, %s: %s", j.ID(), t.Label(), t.Status)
		if t.Step > 0 && !over {
			message += ", step " + text.Number(t.Step)
		}
	}
	return message, over, j.changed
}
