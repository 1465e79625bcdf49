// Package loop has a model write the plan, a few cells a turn: the Recursive
// Language Model of Zhang, Kraska and Khattab (arXiv 2512.24601).
//
// The large input stays in the runtime. The model gets a Brief, which gives the
// input's size and a preview. Split finds the cells in its reply, a notebook runs
// them, and a Report tells it how they went. A Conversation holds all that, and
// keeps every request within the model's window. All that the model is told is in prompts/.
//
// # Resume
//
// Each reply is in the log, synced, before its cells run. A resume rebuilds the
// runtime by running the logged cells again, and their calls find their answers
// as a plan's do. Once a turn has been reported to the model, it has built on
// what it saw: so the same cells run, what failed fails again, and the model is
// not asked anew. Only the latest turn is live. That is why a loop stops,
// without telling the model, when a cap or a missing grant cuts a turn short:
// the resume that lifts it must find that turn still open.
//
// # The user
//
// What the user writes is an event, and goes to the model with its next report.
// A loop does not end while there is any that it has not read, so a resume of
// a finished run with one more message is the next request of a conversation.
package loop

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"swarm/internal/budget"
	"swarm/internal/policy"
	"swarm/internal/text"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// The versions of LoopReply.Rules. The first release logged none.
const (
	// echoRules print a cell's last bare expression, and withdraw a Final beside output that the model has not seen.
	echoRules    = 1
	currentRules = echoRules
)

// loop is one model at work on one task.
type loop struct {
	*Loops
	event.InLoop
	brief    Brief
	model    string
	input    *os.File // may be nil
	planOnly *event.PlanOnly

	saved        *state.Loop
	conversation *Conversation
	cells        *notebook
	turns        int
	heard        int // the number of the user's last message in the conversation
	outOfTurns   bool
}

// Run has a model carry out Meta.Task, as Meta.Mode says. input is what swarm.Context
// returns, and may be nil. With planOnly, the model writes a plan for the task instead.
func (ls *Loops) Run(ctx context.Context, input *os.File, planOnly *event.PlanOnly) state.Ending {
	l := &loop{Loops: ls, model: ls.Settings.Model, input: input, planOnly: planOnly, brief: Brief{Job: Ask, Task: ls.Meta.Task}}
	if planOnly != nil {
		l.brief.Job = WritePlan
	} else if ls.Meta.Mode == event.ModeDo {
		l.brief.Job = Do
	}
	var end state.Ending
	if end.Answer, end.Err = l.run(ctx); errors.As(end.Err, new(*budget.ExceededError)) {
		end.Err, end.Cap = nil, end.Err
	}
	if planOnly != nil && end.Answer != nil {
		return l.savePlan(end)
	}
	return end
}

// run runs the loop from its start to its end. It returns no error only if the
// model has called Final, or has run out of turns, which the log then says.
func (l *loop) run(ctx context.Context) (answer *string, err error) {
	l.Recorder.Update(func(run *state.Run, emit recorder.Emit) {
		l.saved = cmp.Or(run.Loop(l.Loop), &state.Loop{})
		emit("", &event.LoopStarted{InLoop: l.InLoop, Model: l.model, PlanOnly: l.planOnly})
	})
	l.cells = newNotebook(l)
	answer, err = l.converse(ctx)
	l.cells.close()

	finished := &event.LoopFinished{InLoop: l.InLoop, Turns: l.turns, Provisional: l.outOfTurns || recorder.Read(l.Recorder, (*state.Run).Provisional)}
	if l.outOfTurns {
		who := "the model"
		if l.Depth > 0 {
			who = "a child loop"
		}
		finished.OutOfTurns = fmt.Sprintf("%s did not finish in %s; raise --max-iterations to go on", who, text.Count(l.Settings.MaxIterations, "turn"))
	}
	l.Recorder.Emit(finished)
	return answer, err
}

func (l *loop) converse(ctx context.Context) (answer *string, err error) {
	first, err := l.begin(ctx)
	if err != nil {
		return nil, err
	}
	next, reminded := &event.LoopReply{Told: first}, l.saved.Reminded
	for limit := l.Settings.MaxIterations; ; {
		reply, err := l.nextReply(ctx, next)
		if err != nil {
			return nil, err
		}
		if reply.Heard > 0 {
			limit, answer = reply.Turn-1+l.Settings.MaxIterations, nil
		}
		turn, err := l.cells.play(ctx, reply)
		if err != nil {
			return nil, err
		}
		answer = cmp.Or(turn.answer, answer)
		if l.saved.Reported(reply.Turn) {
			continue
		}
		if err := l.cutShort(); err != nil {
			return turn.answer, err
		}
		unread := l.messages(l.heard)
		if len(unread) > 0 {
			limit = reply.Turn + l.Settings.MaxIterations
		}
		if reply.Last && reply.Turn > limit {
			l.outOfTurns = true
			return cmp.Or(turn.answer, turn.prose, answer), nil
		}

		report := turn.report
		if turn.answer != nil && !reply.Last && len(unread) == 0 {
			report.Reminder = l.unresolved()
			if reminded || len(report.Reminder) == 0 {
				return answer, nil
			}
			reminded = true
		}
		if reply.Last {
			report.Notes = append(report.Notes, "You have been given more turns, so carry on with the task.")
		}
		// A reminder gets its turn even at the limit: the work may be one merge from done.
		report.TurnsLeft, report.Last = max(1, limit-reply.Turn), reply.Turn >= limit && len(report.Reminder) == 0
		report.Withdrawn = report.Withdrawn || turn.answer != nil
		next = &event.LoopReply{Last: report.Last, Reminder: strings.Join(report.Reminder, "\n"), Failed: l.cells.calls.addTo(report)}
		if len(unread) > 0 {
			next.Heard, next.FollowUp = unread[len(unread)-1].Number, turn.answer != nil
			report.FollowUp, report.Revised, reminded = next.FollowUp, l.revised(), reminded && !next.FollowUp
		}
		if next.Told, err = report.Text(); err != nil {
			return nil, err
		}
	}
}

// begin fills in the brief, opens the conversation, and returns its first message.
func (l *loop) begin(ctx context.Context) (string, error) {
	b := &l.brief
	b.Repo, b.Verify, b.Turns, b.Recursion = l.Repo != nil, l.Settings.Verify, l.Settings.MaxIterations, l.Depth < l.Settings.MaxDepth
	if l.input != nil {
		info, err := l.input.Stat()
		if err != nil {
			return "", err
		}
		b.Context = io.NewSectionReader(l.input, 0, info.Size())
	}
	if b.AboutRepo() {
		head, err := l.Branches.Head()
		if err != nil {
			return "", err
		}
		if b.Files, err = l.Repo.Objects.Files(ctx, head, nil); err != nil {
			return "", err
		}
		b.Guidelines = l.guidelines(ctx, head)
		// The result's own commits are swarm's, and no example.
		if users := recorder.Read(l.Recorder, func(run *state.Run) string { return run.Origin.Head }); users != "" && b.Job != Ask {
			if b.Subjects, err = l.Repo.Refs.Subjects(ctx, users, 10); err != nil {
				return "", err
			}
		}
	}
	if b.Job == Do {
		b.StartFailure, b.StartFails = l.Queue.Verifier.StartFailure(ctx)
	}
	sub, err := l.Models.Resolve(l.Settings.SubModel)
	if err != nil {
		return "", err
	}
	const bytesPerToken = 3 // of dense text
	b.QueryBytes = (sub.Window - sub.MaxOutput) * bytesPerToken

	system, err := b.System()
	if err != nil {
		return "", err
	}
	l.conversation = &Conversation{Client: l.Models, Model: l.model, Meter: l.Scheduler.Host("").Meter, Events: l.Recorder}
	l.conversation.Begin(system)
	return b.Opening()
}

// guidelines returns the repository's AGENTS.md, or "".
func (l *loop) guidelines(ctx context.Context, head string) string {
	content, _ := l.Repo.Objects.ReadFile(ctx, head, "AGENTS.md") // most have none
	for _, name := range l.brief.Files {
		if len(content) > 0 && policy.IsSecret(name) { // AGENTS.md may be a link to it
			if secret, _ := l.Repo.Objects.ReadFile(ctx, head, name); bytes.Equal(secret, content) {
				return ""
			}
		}
	}
	return strings.NewReplacer("\r\n", "\n", "\x00", "").Replace(string(text.Decode(content)))
}

// nextReply takes the next turn from the log, or else has the model complete next.
func (l *loop) nextReply(ctx context.Context, next *event.LoopReply) (*event.LoopReply, error) {
	if l.turns < len(l.saved.Replies) {
		next = l.saved.Replies[l.turns]
		l.conversation.Recall(next.Told, next.Text, l.hear(next)...)
	} else {
		next.InLoop, next.Turn, next.Rules = l.InLoop, l.turns+1, currentRules
		if err := l.WithModel(ctx, l.model, func() (err error) {
			next.Text, next.Truncated, err = l.conversation.Ask(ctx, next.Told, l.hear(next)...)
			return err
		}); err != nil {
			return nil, err
		}
		if err := l.Recorder.Record(next); err != nil {
			return nil, err
		}
	}
	l.turns++
	return next, nil
}

// messages returns what the user has written after the message with this number. A child loop gets none.
func (l *loop) messages(after int) []*event.Message {
	if l.Depth > 0 {
		return nil
	}
	return recorder.Read(l.Recorder, func(run *state.Run) []*event.Message { return run.Messages.To("", after) })
}

// hear returns the messages that come with a turn.
func (l *loop) hear(turn *event.LoopReply) []*event.Message {
	heard := slices.DeleteFunc(l.messages(l.heard), func(m *event.Message) bool { return m.Number > turn.Heard })
	l.heard = max(l.heard, turn.Heard)
	return heard
}

// revised describes the threads that the user has rejected, or has had redone.
func (l *loop) revised() (lines []string) {
	l.Recorder.View(func(run *state.Run) {
		for _, t := range run.Current {
			if t.TurnedDown {
				lines = append(lines, fmt.Sprintf("%s (%s): rejected, so its work is not in the result", t.ID, t.Title()))
			} else if len(t.Feedback) > 0 {
				lines = append(lines, fmt.Sprintf("%s (%s): redone, for: %s", t.ID, t.Title(), text.Line(strings.Join(t.Feedback, "; "), 300)))
			}
		}
	})
	return lines
}

// cutShort says why the turn has to wait for a resume, if it does.
func (l *loop) cutShort() error {
	if err := l.Stopped(); err != nil || l.brief.Job != Do {
		return err
	}
	if len(recorder.Read(l.Recorder, (*state.Run).Waiting)) > 0 {
		return state.ErrWaiting
	}
	return nil
}

// unresolved describes the threads that would make the run partial.
func (l *loop) unresolved() (lines []string) {
	if l.brief.Job == Do {
		l.Recorder.View(func(run *state.Run) {
			for _, t := range run.Unresolved() {
				lines = append(lines, describe(t))
			}
		})
	}
	return lines
}

// describe says in a line where a thread stands.
func describe(t *state.Thread) string {
	where := string(t.Status)
	switch {
	case t.Merged:
		where = "merged"
	case t.Discarded:
		where = "discarded"
	case t.Rejection != nil:
		where = "rejected by a merge (" + t.Rejection.Reason + ")"
	case !t.Ended():
		where = "still running"
	case t.Done() && t.HasWork():
		where = "done, not merged"
	case t.Error != "":
		where += ": " + text.Clip(strings.Join(strings.Fields(t.Error), " "), 120)
	}
	return fmt.Sprintf("%s (%s): %s", t.ID, t.Title(), where)
}
