package mcp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/runlog"
	"swarm/internal/ui"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// A reply goes into a model's window, so it is bounded.
const (
	textLimit   = 20_000
	mostThreads = 50
	mostFiles   = 100
)

type reply interface {
	// failed reports whether the client should take the call for an error.
	failed() bool
}

type checkReply struct {
	OK       bool     `json:"ok"`
	Problems []string `json:"problems"`
}

type runReply struct {
	Run    string       `json:"run"`
	Status event.Status `json:"status"`
	// Summary is what `swarm run` prints at its end.
	Summary   string           `json:"summary"`
	Answer    string           `json:"answer,omitzero"`
	Output    string           `json:"output,omitzero"`
	Notices   []string         `json:"notices,omitzero"`
	Landed    bool             `json:"landed"`
	Branch    string           `json:"branch,omitzero"`
	Commit    string           `json:"commit,omitzero"`
	Threads   []threadLine     `json:"threads,omitzero"`
	Omitted   int              `json:"threads_omitted,omitzero"`
	BlockedOn *event.BlockedOn `json:"blocked_on,omitzero"`
	CostUSD   *float64         `json:"cost_usd"`
	Error     string           `json:"error,omitzero"`
	Next      string           `json:"next,omitzero"`
}

type threadLine struct {
	ID      string             `json:"id"`
	Name    string             `json:"name"`
	Status  event.ThreadStatus `json:"status"`
	Merged  bool               `json:"merged"`
	Problem string             `json:"problem,omitzero"`
}

type threadReply struct {
	Run string `json:"run"`
	threadLine
	Doing        string           `json:"doing,omitzero"`
	Summary      string           `json:"summary,omitzero"`
	Output       string           `json:"output,omitzero"`
	Branch       string           `json:"branch,omitzero"`
	FilesChanged []string         `json:"files_changed"`
	BlockedOn    *event.BlockedOn `json:"blocked_on,omitzero"`
	CostUSD      *float64         `json:"cost_usd"`
	Error        string           `json:"error,omitzero"`
}

func (checkReply) failed() bool  { return false }
func (r runReply) failed() bool  { return r.Status == event.Errored }
func (threadReply) failed() bool { return false }

// describe reads where a run stands, or one of its threads. j is nil if another process began the run.
func (s *server) describe(run runlog.Run, j *job, thread string) (reply, error) {
	ended := j != nil && j.ended()
	r, err := ui.Read(run, display.Options{Limit: textLimit})
	if err != nil {
		return nil, err
	}
	if thread != "" {
		t, err := ui.FindThread(r, thread)
		if err != nil {
			return nil, err
		}
		return describeThread(run.ID, t), nil
	}
	out := s.describeRun(r)
	// A landing is no attempt, so the log has no word of one that is under way or was refused.
	switch {
	case j == nil || !j.OnlyLands():
	case !ended:
		out.Status = display.Running
	case !j.result.Landed:
		out.Status, out.Error = j.result.Status, s.Redact(cmp.Or(j.result.Error, j.result.NotLanded))
	}
	return out, nil
}

func (s *server) describeRun(r *display.Run) runReply {
	clip := func(long string) string {
		short, _ := format.Scrubber{Redact: s.Redact, Limit: textLimit, KeepEnd: true}.String(long)
		return short
	}
	out := runReply{Run: r.ID(), Status: r.Status(), CostUSD: dollars(r.Spent()), Notices: r.Notices[:min(len(r.Notices), 2*mostThreads)]}
	if !display.WritesCells(r.Meta.Mode) {
		out.Output = clip(r.Output())
	}
	if result := r.Result; result != nil {
		out.Answer, out.Error, out.Next = result.Answer, clip(result.Error), result.Next
		out.Landed, out.Branch, out.Commit, out.BlockedOn = result.Landed, result.Branch, result.Commit, result.BlockedOn
	}
	lines := []string{r.Counts()}
	for _, f := range r.Summary(10) {
		lines = append(lines, strings.TrimPrefix(fmt.Sprintf("%s: %s", f.Label, f.Text), ":"))
	}
	out.Summary = strings.Join(lines, "\n")

	for _, t := range r.Standing() {
		out.Threads = append(out.Threads, lineOf(t))
	}
	if len(out.Threads) > mostThreads {
		slices.SortStableFunc(out.Threads, func(a, b threadLine) int { return min(len(b.Problem), 1) - min(len(a.Problem), 1) })
		out.Threads, out.Omitted = out.Threads[:mostThreads], len(out.Threads)-mostThreads
	}
	return out
}

func lineOf(t *display.Thread) threadLine {
	return threadLine{ID: t.ID, Name: t.Name(), Status: t.Status, Merged: t.Merged, Problem: t.Problem()}
}

func describeThread(run string, t *display.Thread) threadReply {
	out := threadReply{
		Run: run, threadLine: lineOf(t), Doing: t.Doing, Summary: t.Summary, Output: t.Output,
		FilesChanged: append([]string{}, atMost(t.FilesChanged, mostFiles)...), BlockedOn: t.BlockedOn, CostUSD: dollars(t.Usage), Error: t.Error,
	}
	if len(t.FilesChanged) > 0 {
		out.Branch = t.Branch
	}
	// To a client, a thread that waits for a slot is as unfinished as one that has it.
	if out.Status == state.Queued {
		out.Status, out.Doing = state.Running, "waiting for a slot"
	}
	return out
}

// dollars is nil for an unknown cost.
func dollars(u event.Usage) *float64 {
	if u.Unpriced {
		return nil
	}
	return &u.CostUSD
}
