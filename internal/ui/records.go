package ui

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"swarm/internal/doctor"
	"swarm/internal/redact"
	"swarm/internal/runlog"
	"swarm/internal/ui/display"
	"swarm/protocol"
	"swarm/protocol/event"
)

// Unreadable is the status in a list of a run whose log is damaged.
const Unreadable event.Status = "unreadable"

// Listed is one run in `swarm runs --json`.
type Listed struct {
	Run        string       `json:"run"`
	Status     event.Status `json:"status"`
	Mode       event.Mode   `json:"mode"`
	Title      string       `json:"title"`
	Started    time.Time    `json:"started"`
	DurationMS int64        `json:"duration_ms"`
	Threads    int          `json:"threads"`
	Merged     int          `json:"merged"`
	Landed     bool         `json:"landed"`
	Undone     bool         `json:"undone,omitzero"`
	Usage      event.Total  `json:"usage"`
	Error      string       `json:"error,omitzero"`
}

// Summarize reads what a list shows of a run.
func Summarize(run runlog.Run, now time.Time) Listed {
	return runlog.Summary(run, func() Listed { return summarize(run, now) })
}

func summarize(run runlog.Run, now time.Time) Listed {
	r, err := Read(run, forLists())
	if err != nil {
		return Listed{Run: run.ID, Status: Unreadable, Started: run.Started, Error: "to see why: swarm show " + run.ID}
	}
	return listed(run, r, now)
}

func forLists() display.Options {
	return display.Options{Redact: redact.New(os.Environ()).String, Limit: 300, Brief: true}
}

// KeepSummary spares Summarize the log of a run that this process works on. Call stop after closing that log.
func KeepSummary(run runlog.Run) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var keeping sync.WaitGroup
	keeping.Go(func() {
		r := display.New(forLists())
		runlog.KeepSummary(ctx, run, func(e event.Event) { r.Add(e) }, func(running bool) Listed {
			if !running {
				r.Stop()
			}
			return listed(run, r, time.Now())
		})
	})
	return func() {
		cancel()
		keeping.Wait()
	}
}

func listed(run runlog.Run, r *display.Run, now time.Time) Listed {
	whole := Describe(r, now)
	listed := Listed{
		Run: run.ID, Status: whole.Status, Mode: whole.Mode, Title: whole.Title, Started: whole.Started, DurationMS: whole.DurationMS,
		Threads: len(whole.Threads), Landed: whole.Landed, Undone: whole.Undone, Usage: whole.Usage, Error: whole.Error,
	}
	for _, t := range whole.Threads {
		if t.Merged {
			listed.Merged++
		}
	}
	return listed
}

// Record is `swarm show --json`: the fields of a result, also for a run that has none yet, and some more.
type Record struct {
	event.Result
	Threads    []ThreadRecord `json:"threads"`
	Mode       event.Mode     `json:"mode"`
	Title      string         `json:"title"`
	Started    time.Time      `json:"started"`
	DurationMS int64          `json:"duration_ms"`
	Attempts   int            `json:"attempts"`
	Undone     bool           `json:"undone,omitzero"`
}

// ThreadRecord is one thread in a Record. Only `swarm show --thread` fills in the last four fields.
type ThreadRecord struct {
	event.ThreadReport
	Commit     string      `json:"commit,omitzero"`
	Doing      string      `json:"doing,omitzero"`
	DurationMS int64       `json:"duration_ms"`
	Usage      event.Total `json:"usage"`

	Request    *protocol.Task      `json:"request,omitzero"`
	Output     string              `json:"output,omitzero"`
	Rejection  *protocol.Rejection `json:"rejection,omitzero"`
	Transcript []*display.Entry    `json:"transcript,omitzero"`
}

// Describe returns where a run stands.
func Describe(run *display.Run, now time.Time) Record {
	r := Record{
		Mode: run.Meta.Mode, Title: run.Title(), Started: run.Started(), DurationMS: run.Took(now).Milliseconds(),
		Attempts: len(run.Attempts), Undone: run.Undone != nil,
	}
	if run.Result != nil {
		r.Result = *run.Result
	} else {
		r.Landed, r.Next = len(run.Landed) > 0 && run.Undone == nil, run.Next()
	}
	r.Run, r.Status, r.Usage = run.ID(), run.Status(), event.Total(run.Spent())
	for _, t := range run.Standing() {
		r.Threads = append(r.Threads, describeThread(t, now))
	}
	return r
}

// DescribeThread returns all that is known of a thread.
func DescribeThread(t *display.Thread, now time.Time) ThreadRecord {
	r := describeThread(t, now)
	r.Request, r.Output, r.Rejection, r.Transcript = &t.Task, t.Output, t.Rejection, t.Transcript
	return r
}

func describeThread(t *display.Thread, now time.Time) ThreadRecord {
	return ThreadRecord{ThreadReport: t.Report(), Commit: t.Commit, Doing: t.Doing, DurationMS: t.Took(now).Milliseconds(), Usage: event.Total(t.Usage)}
}

// WriteJSON prints v on one line.
func WriteJSON[T []Listed | []doctor.Finding | Record | ThreadRecord | Reviewed | Pulls](w io.Writer, v T) error {
	line, err := protocol.Marshal(v)
	if err != nil {
		return err
	}
	_, err = w.Write(append(line, '\n'))
	return err
}
