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
	"swarm/orchestrator/state"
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
	active, r := run.Active(), state.New()
	for e, err := range run.All() {
		if err != nil {
			return Listed{Run: run.ID, Status: Unreadable, Started: run.Started, Error: "to see why: swarm show " + run.ID}
		}
		if _, isStep := e.Body.(*event.AgentStep); !isStep { // they are most of a log, and only a resume needs them
			r.Apply(e)
		}
	}
	return listed(run.ID, r, active, now)
}

// KeepSummary spares Summarize the log of a run that this process works on. view shows its state. Call stop after closing the log.
func KeepSummary(run runlog.Run, view func(func(*state.Run))) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var keeping sync.WaitGroup
	keeping.Go(func() {
		runlog.KeepSummary(ctx, run, func(running bool) (l Listed) {
			view(func(r *state.Run) { l = listed(run.ID, r, running, time.Now()) })
			return l
		})
	})
	return func() {
		cancel()
		keeping.Wait()
	}
}

func listed(id string, r *state.Run, active bool, now time.Time) Listed {
	hide := redact.New(os.Environ()).String
	l := Listed{
		Run: id, Status: display.Killed, Mode: r.Meta.Mode, Started: r.Times.Started, DurationMS: r.Times.Took.Milliseconds(),
		Landed: len(r.Landed) > 0 && r.Undone == nil, Undone: r.Undone != nil, Usage: event.Total((&display.Run{Run: r}).Spent()),
	}
	l.Title = display.Title(r, hide)
	if result := r.Result; result != nil {
		l.Status, l.Landed, l.Error = result.Status, result.Landed, hide(result.Error)
	} else if active {
		l.Status, l.DurationMS = display.Running, (r.Times.Took + now.Sub(r.Times.Latest)).Milliseconds()
	}
	for _, t := range r.Current {
		if l.Threads++; t.Merged {
			l.Merged++
		}
	}
	return l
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
