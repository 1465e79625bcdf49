package ui

import (
	"slices"
	"strings"
	"time"

	"swarm/internal/failure"
	"swarm/internal/text"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/protocol/event"
)

const (
	// manyThreads is where threads that succeed are counted, no longer listed.
	manyThreads = 100
	// manyFailures is the same for threads that fail, and fewFailures for queries and rejections.
	manyFailures = 50
	fewFailures  = 10
	countEvery   = 2 * time.Second
)

// progress prints a line for each thing that matters, and counts what comes in crowds.
type progress struct {
	*console
	run     *display.Run
	greeted bool
	counted time.Time
	behind  bool // something has ended that no line has counted yet
}

// handle takes an event that the run's state has already seen and scrubbed.
func (p *progress) handle(e event.Event) {
	if _, ended := e.Body.(*event.Result); !p.greeted && p.run.Busy() && !ended {
		p.greeted, p.counted = true, e.Time
		p.say("Run %s: %s", p.run.ID(), p.run.Title())
	}
	tally := p.run.Progress
	switch b := e.Body.(type) {
	case *event.ThreadStarted:
		if t := p.run.Thread(e.Thread); t.Task.Command == "" && tally.Threads <= manyThreads {
			p.say("%s: started", t.Label())
		}
	case *event.ThreadFinished:
		if b.Status == event.ThreadPlanned || b.Status == event.ThreadHeld {
			return // the run tells of these itself
		}
		t, ok := p.run.Thread(e.Thread), b.Status == event.ThreadDone
		if ok && tally.Threads <= manyThreads || !ok && !t.Skipped() && tally.ThreadsFailed <= manyFailures {
			p.threadEnded(t)
		} else {
			p.tick(e.Time)
		}
	case *event.QueryFinished:
		if b.Error != "" && tally.QueriesFailed <= fewFailures {
			p.say("a query %s: %s", p.paint.Paint(format.Bad, "failed"), text.Line(b.Error, 300))
		}
		p.tick(e.Time)
	case *event.CellStarted:
		if b.Depth == 0 && !b.Replayed && b.Intent != "" && p.run.Meta.Mode == event.ModeDo {
			p.say("turn %d: %s", b.Turn, text.Line(b.Intent, 300))
		}
	case *event.CellFinished:
		if b.Depth == 0 && !b.Replayed {
			p.cellEnded(b)
		}
	case *event.Refused:
		p.say("%s: %s (%s)", strings.TrimSpace(e.Thread+" refused"), text.Line(b.Command, 100), text.Line(b.Reason, 200))
	case *event.MergeStarted, *event.Result:
		p.count(e.Time)
	case *event.MergeFinished:
		p.merged(b)
	case *event.VerifyStarted:
		if b.Regenerates != "" {
			p.say("regenerating %s: %s", text.Line(b.Regenerates, 100), text.Line(b.Command, 100))
		} else {
			p.say("verifying %s: %s", format.Commit(b.Commit), text.Line(b.Command, 100))
		}
	case *event.VerifyFinished:
		p.verified(b)
	}
}

func (p *progress) threadEnded(t *display.Thread) {
	outcome := p.paint.Show(t.Badge()) + strings.TrimPrefix(t.Problem(), t.Badge().Text)
	var details []string
	switch {
	case len(t.FilesChanged) > 0:
		details = append(details, text.Count(len(t.FilesChanged), "file"))
	case t.Status == event.ThreadDone:
		details = append(details, "changed nothing")
	}
	switch {
	case t.Replayed:
		details = append(details, "from the log")
	case t.Start.IsZero():
		details = append(details, "not started")
	default:
		details = append(details, format.Duration(t.Took(t.End)))
	}
	if format.Used(t.Usage) {
		details = append(details, "cost "+format.Cost(t.Usage))
	}
	tally := p.run.Progress
	p.say("[%d/%d] %s: %s (%s)", tally.ThreadsEnded, tally.Threads, t.Label(), outcome, strings.Join(details, ", "))
}

func (p *progress) cellEnded(b *event.CellFinished) {
	outcome := "ran"
	if b.Failure != "" {
		outcome = p.paint.Paint(format.Warn, b.Failure) + ": " + text.Line(b.Error, 120)
	}
	p.say("turn %d, cell %d: %s (%s, cost so far %s)", b.Turn, b.Cell, outcome, format.Duration(time.Duration(b.DurationMS)*time.Millisecond), format.Cost(p.run.Usage))
}

func (p *progress) tick(now time.Time) {
	if p.behind = true; now.Sub(p.counted) >= countEvery {
		p.count(now)
	}
}

func (p *progress) count(now time.Time) {
	if !p.behind {
		return
	}
	p.behind, p.counted = false, now
	p.say("%s", p.run.Counts())
}

func (p *progress) merged(b *event.MergeFinished) {
	for _, r := range b.Rejected[:min(len(b.Rejected), fewFailures)] {
		if !r.Together && !slices.Contains(b.Untried, r.ID) {
			p.say("%s: %s: %s", p.run.Thread(r.ID).Label(), p.paint.Paint(format.Bad, "rejected"), display.Rejected(r))
		}
	}
	if len(b.Rejected) > 0 {
		p.say("merged %s, rejected %s", text.Count(len(b.Merged), "thread"), text.Number(len(b.Rejected)))
	} else if len(b.Merged) > 0 {
		p.say("merged %s", text.Count(len(b.Merged), "thread"))
	}
}

func (p *progress) verified(b *event.VerifyFinished) {
	took := format.Duration(time.Duration(b.DurationMS) * time.Millisecond)
	what, outcome := "verify", p.paint.Paint(format.Bad, "failed")
	if b.Regenerates != "" {
		what = "regenerating"
	}
	if b.Flaky {
		took += "; it is flaky, since this tree has failed before"
	}
	if b.OK {
		outcome = p.paint.Paint(format.Good, "passed")
	}
	if p.say("%s %s on %s (%s)", what, outcome, format.Commit(b.Commit), took); b.OK {
		return
	}
	for _, line := range text.Lines(failure.Excerpt(b.Output, 8)) {
		p.say("  | %s", line)
	}
}
