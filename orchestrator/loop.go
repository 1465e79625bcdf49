package orchestrator

// This file is the loop in which a model writes the plan, a few cells a turn.
//
// Each reply is in the log, synced, before its cells run. A resume rebuilds the
// runtime by running the logged cells again, and their calls find their answers
// as a plan's do. A turn that the model has been told about is settled: it built
// on what it saw, so the same cells run, what failed fails again (loophistory.go),
// and the model is not asked anew. Only the latest turn is live. That is why a
// loop stops, without telling the model, when a cap or a missing grant cuts a
// turn short: the resume that lifts it must find that turn still open.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"swarm/internal/budget"
	"swarm/internal/rlm"
	"swarm/protocol/event"
)

var errThreadWaits = errors.New("a thread waits for a grant or a higher cap")

// loops is what the loops of one attempt share. Run.mu guards it.
type loops struct {
	slots  map[int]*slots // for child loops, by depth
	capped error          // set once a loop has run out of turns
}

// loop is one model at work on one task.
type loop struct {
	event.InLoop
	run      *Run
	brief    rlm.Brief
	model    string
	input    *os.File // may be nil
	planOnly *event.PlanOnly

	past  *pastLoop
	talk  *rlm.Conversation
	cells *notebook
	calls *loopCalls
	turns int
}

// Loop has a model carry out Meta.Task, as Meta.Mode says, and reports how that
// went. input is what swarm.Context returns, and may be nil. With planOnly, the
// model writes a plan for the task instead. Ending ctx interrupts the run.
func (r *Run) Loop(ctx context.Context, input *os.File, planOnly *event.PlanOnly) *event.Result {
	l := &loop{run: r, model: r.Settings.Model, input: input, planOnly: planOnly, brief: rlm.Brief{Job: rlm.Ask, Task: r.Meta.Task}}
	if planOnly != nil {
		l.brief.Job = rlm.WritePlan
	} else if r.Meta.Mode == event.ModeDo {
		l.brief.Job = rlm.Do
	}
	return r.attempt(ctx, func(ctx context.Context) ending {
		end := l.work(ctx)
		if errors.As(end.err, new(*budget.ExceededError)) || errors.Is(end.err, errThreadWaits) {
			end.err = nil // judge finds the cause
		}
		if planOnly != nil && end.answer != nil {
			return r.savePlan(*planOnly, end)
		}
		return end
	})
}

// work runs the loop from its start to its end.
func (l *loop) work(ctx context.Context) ending {
	r := l.run
	r.Log.Emit(&event.LoopStarted{InLoop: l.InLoop, Model: l.model, PlanOnly: l.planOnly})
	l.past, l.calls = cmp.Or(r.past.loops[l.Loop], &pastLoop{}), newLoopCalls(l)
	l.cells = &notebook{loop: l, sources: map[string]string{}}

	end := l.converse(ctx)
	end.err = cmp.Or(end.err, l.cells.close())

	r.mu.Lock()
	provisional := r.loops.capped != nil || len(r.failedQueries) > 0
	r.mu.Unlock()
	r.Log.Emit(&event.LoopFinished{InLoop: l.InLoop, Turns: l.turns, Provisional: provisional})
	return end
}

func (l *loop) converse(ctx context.Context) ending {
	opening, err := l.begin(ctx)
	if err != nil {
		return ending{err: err}
	}
	next, reminded := &event.LoopReply{Told: opening}, l.past.reminded
	var best *string
	for limit := l.run.Settings.MaxIterations; ; {
		reply, err := l.nextReply(ctx, next)
		if err != nil {
			return ending{err: err}
		}
		turn, err := l.cells.play(ctx, reply)
		if err != nil {
			return ending{err: err}
		}
		if best = cmp.Or(turn.answer, best); l.past.settled(reply.Turn) {
			continue
		}
		if err := l.cutShort(); err != nil {
			return ending{answer: turn.answer, err: err}
		}
		if reply.Last && reply.Turn > limit {
			return l.outOfTurns(cmp.Or(turn.answer, turn.prose, best))
		}

		report := turn.report
		if turn.answer != nil && !reply.Last {
			if report.Reminder = l.looseThreads(); reminded || len(report.Reminder) == 0 {
				return ending{answer: turn.answer}
			}
			reminded = true
		}
		if reply.Last {
			report.Notes = append(report.Notes, "You have been given more turns, so carry on with the task.")
		}
		// A reminder gets its turn even at the limit: the work may be one merge from done.
		report.TurnsLeft, report.Last = max(1, limit-reply.Turn), reply.Turn >= limit && len(report.Reminder) == 0
		report.Withdrawn = report.Withdrawn || turn.answer != nil
		next = &event.LoopReply{Last: report.Last, Reminder: strings.Join(report.Reminder, "\n"), Failed: l.calls.tell(report)}
		if next.Told, err = report.Text(); err != nil {
			return ending{err: err}
		}
	}
}

// begin fills in the brief, opens the conversation, and returns its first message.
func (l *loop) begin(ctx context.Context) (string, error) {
	r, b := l.run, &l.brief
	b.Repo, b.Verify, b.Turns, b.Recursion = r.Repo != nil, r.Settings.Verify, r.Settings.MaxIterations, l.Depth < r.Settings.MaxDepth
	if l.input != nil {
		info, err := l.input.Stat()
		if err != nil {
			return "", err
		}
		b.Context = io.NewSectionReader(l.input, 0, info.Size())
	}
	if b.AboutRepo() {
		head, err := r.head()
		if err != nil {
			return "", err
		}
		if b.Files, err = r.Repo.Objects.Files(ctx, head, nil); err != nil {
			return "", err
		}
	}
	sub, err := r.Models.Resolve(r.Settings.SubModel)
	if err != nil {
		return "", err
	}
	const bytesPerToken = 3 // of dense text
	b.QueryBytes = (sub.Window - sub.MaxOutput) * bytesPerToken

	system, err := b.System()
	if err != nil {
		return "", err
	}
	l.talk = &rlm.Conversation{Client: r.Models, Model: l.model, Meter: r.host("").Meter, Events: r.Log}
	l.talk.Begin(system)
	return b.Opening()
}

// nextReply takes the next turn from the log, or else has the model complete next.
func (l *loop) nextReply(ctx context.Context, next *event.LoopReply) (*event.LoopReply, error) {
	r := l.run
	if l.turns < len(l.past.replies) {
		next = l.past.replies[l.turns]
		l.talk.Recall(next.Told, next.Text)
	} else {
		next.InLoop, next.Turn = l.InLoop, l.turns+1
		<-r.querySlots.ticket()
		err := r.mayCall(ctx, l.model)
		if err == nil {
			next.Text, next.Truncated, err = l.talk.Ask(ctx, next.Told)
		}
		r.querySlots.release()
		if err == nil {
			err = r.record(r.Log, next)
		}
		if err != nil {
			return nil, err
		}
	}
	l.turns++
	l.calls.told(next.Failed)
	return next, nil
}

// cutShort says why the turn has to wait for a resume, if it does.
func (l *loop) cutShort() error {
	r := l.run
	if err := r.stopped(); err != nil || l.brief.Job != rlm.Do {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.threads {
		if t.outcome != nil && (t.outcome.status == event.ThreadBudget || t.outcome.blockedOn != nil) {
			return errThreadWaits
		}
	}
	return nil
}

func (l *loop) outOfTurns(best *string) ending {
	who := "the model"
	if l.Depth > 0 {
		who = "a child loop"
	}
	err := fmt.Errorf("%s did not finish in %s; raise --max-iterations to go on", who, count(l.run.Settings.MaxIterations, "turn"))
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	l.run.loops.capped = err
	return ending{answer: best}
}

// looseThreads describes the threads that would make the run partial.
func (l *loop) looseThreads() (lines []string) {
	if l.brief.Job != rlm.Do {
		return nil
	}
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	for _, t := range l.run.threads {
		if t.open() && (!t.done() || t.hasWork()) {
			lines = append(lines, t.standing())
		}
	}
	return lines
}

// standing says in a line where a thread stands. The caller holds Run.mu.
func (t *threadState) standing() string {
	state := "still running"
	switch {
	case t.merged:
		state = "merged"
	case t.discarded:
		state = "discarded"
	case t.rejected != "":
		state = "rejected by a merge (" + t.rejected + ")"
	case t.done() && t.hasWork():
		state = "done, not merged"
	case t.outcome != nil:
		if state = string(t.outcome.status); t.outcome.err != "" {
			state += ": " + clip(strings.Join(strings.Fields(t.outcome.err), " "), 120)
		}
	}
	return fmt.Sprintf("%s (%s): %s", t.id, t.title(), state)
}
