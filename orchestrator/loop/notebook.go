package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"swarm/internal/text"
	"swarm/orchestrator/plan"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/runtime"
	"swarm/runtime/syntax"
)

// planName is the file name in the problems of a plan that a model has written.
const planName = "plan.go"

// intentBytes is how much of what a reply says beside its cells goes into the first one's event.
const intentBytes = 1000

// notebook runs a loop's cells, in one runtime for as long as that lives.
type notebook struct {
	*loop
	calls      *calls
	process    *plan.Runtime // nil before the first cell, and after a death
	numbered   int
	sources    map[string]string // by name
	held, lost []protocol.Variable
	rules      int    // of the turn that is running
	seen       string // what the turn before printed

	mu                     sync.Mutex // guards the excerpts: goroutines may print after their cell has ended
	cellOutput, turnOutput Excerpt
}

func newNotebook(l *loop) *notebook {
	return &notebook{loop: l, calls: &calls{loop: l, cache: map[string][]*result{}}, sources: map[string]string{}}
}

// turn is what came of one reply.
type turn struct {
	report *Report
	answer *string // set if a cell called swarm.Final, and ran to its end
	prose  *string // what the reply says outside its cells, if that could be an answer
}

// ran is what came of one cell.
type ran struct {
	*event.CellFinished
	final *string
}

// play runs a reply's cells up to the first that fails or answers, and waits for their calls.
func (n *notebook) play(ctx context.Context, reply *event.LoopReply) (turn, error) {
	codes, prose := Split(reply.Text)
	t := turn{report: &Report{Job: n.brief.Job, Truncated: reply.Truncated, NoCell: len(codes) == 0}}
	if prose != "" && n.brief.Job != WritePlan {
		t.prose = &prose
	}
	if reply.Truncated {
		return t, nil
	}
	first, reported := n.numbered+1, n.saved.Reported(reply.Turn)
	n.numbered += len(codes)

	n.rules = reply.Rules
	n.calls.beginTurn(reply, prose)
	failure, printed, answered := "", "", false
	for i, code := range codes {
		cell := &event.CellStarted{InLoop: n.InLoop, Turn: reply.Turn, Cell: first + i, Code: code, Replayed: reply.Turn <= len(n.saved.Replies)}
		if i == 0 {
			cell.Intent = text.Clip(prose, intentBytes)
		}
		before := n.saved.Cells[cell.Cell]
		if reported && before == nil {
			break
		}
		now, err := n.runCell(ctx, cell, before, len(codes) > 1)
		if err != nil {
			return t, err
		}
		answered = now.final != nil && now.Failure == ""
		if reported {
			failure, printed = before.Failure, printed+before.Output
			n.compare(before, now)
			continue
		}
		printed += now.Output
		if failure = now.Failure; failure == string(protocol.Failed) {
			return t, gaveUp{errors.New(now.Error)}
		}
		if failure != "" {
			t.report.Failure, t.report.Skipped, t.report.Withdrawn = n.explain(now), len(codes)-i-1, now.final != nil
			break
		}
		if t.answer = now.final; t.answer != nil {
			if i < len(codes)-1 {
				t.report.Notes = append(t.report.Notes, "The cells after the one that called swarm.Final did not run.")
			}
			break
		}
	}

	// A model that writes a cell and its Final in one reply has guessed what the cell would print.
	// It may well send both again, so the turn's calls are kept as those of a failed one are.
	printed = strings.TrimSpace(printed)
	if answered && printed != "" && printed != n.seen && n.rules >= echoRules && !reply.Last {
		t.answer, t.report.Unseen, failure = nil, true, cmp.Or(failure, "unseen")
	}
	n.seen = printed

	if n.process != nil {
		n.process.AwaitCalls()
	}
	t.report.Threads = n.calls.endTurn(failure)
	n.mu.Lock()
	defer n.mu.Unlock()
	t.report.Output, n.turnOutput = n.turnOutput, Excerpt{}
	t.report.Held, t.report.Lost = n.held, n.lost
	return t, ctx.Err()
}

// runCell runs and logs one cell. before is how it ended, if its turn has been reported.
func (n *notebook) runCell(ctx context.Context, cell *event.CellStarted, before *event.CellFinished, labelled bool) (now ran, err error) {
	name, began := CellName(cell.Cell), time.Now()
	n.Recorder.Emit(cell)
	n.sources[name] = cell.Code
	n.mu.Lock()
	if n.cellOutput = (Excerpt{}); labelled {
		n.turnOutput.Line("[" + name + "]")
	}
	n.mu.Unlock()

	now.CellFinished = &event.CellFinished{InLoop: n.InLoop, Turn: cell.Turn, Cell: cell.Cell, Replayed: cell.Replayed}
	if n.brief.Job == WritePlan && syntax.IsProgram(cell.Code) {
		now.final = &cell.Code
	} else if err := n.exec(ctx, name, before, &now); err != nil {
		return now, err
	}
	if n.brief.Job == WritePlan && now.final != nil && now.Failure == "" {
		n.sources[planName] = *now.final
		if err := runtime.Check(ctx, planName, []byte(*now.final)); err != nil {
			now.Failure, now.Error, now.final = string(protocol.Refused), err.Error(), nil
		}
	}

	n.mu.Lock()
	now.Output, now.DurationMS = n.cellOutput.String(), time.Since(began).Milliseconds()
	n.mu.Unlock()
	n.Recorder.Emit(now.CellFinished)
	return now, nil
}

// exec has the runtime evaluate a cell. An error is the run's trouble, not the cell's.
func (n *notebook) exec(ctx context.Context, name string, before *event.CellFinished, now *ran) (err error) {
	if n.process == nil {
		n.process, err = n.Start(ctx, plan.RuntimeOptions{Input: n.input, Print: n.print, Accept: n.calls.accept, Child: n.Depth > 0})
		if err != nil {
			return err
		}
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	// A cell that is known to die runs only until it has made its calls again.
	dies := before != nil && before.Failure == event.CellDied
	if dies {
		n.calls.beginCell(before.Calls, stop)
	} else {
		n.calls.beginCell(0, nil)
	}
	done, err := n.process.Exec(running, name, n.sources[name], n.rules >= echoRules)
	now.Calls = n.calls.endCell()

	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case n.process.Stalled() != nil:
		return n.process.Stalled()
	case dies:
		now.Failure, now.Error = event.CellDied, before.Error
	case err != nil:
		now.Failure, now.Error = event.CellDied, err.Error()
	default:
		now.Failure, now.Error, now.final = string(done.Failure), done.Error, done.FinalValue
		n.held = done.Variables
		return nil
	}
	// The threads that it asked for are paid for, and go on to their end.
	n.process.AwaitCalls()
	n.close()
	n.lost, n.held = n.held, nil
	return nil
}

func (n *notebook) print(out *event.Output) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cellOutput.Add(out.Text)
	n.turnOutput.Add(out.Text)
}

func (n *notebook) explain(now ran) *Failure {
	f := &Failure{
		Name: CellName(now.Cell), Error: strings.TrimSpace(now.Error), Lines: QuoteLines(now.Error, n.sources),
		Refused: now.Failure == string(protocol.Refused), Died: now.Failure == event.CellDied,
	}
	if strings.HasPrefix(f.Error, planName) {
		f.Name = "The plan"
	}
	return f
}

// compare warns the model of a cell that no longer does what it was told that it did.
func (n *notebook) compare(before *event.CellFinished, now ran) {
	if now.Failure != "" && now.Failure != before.Failure {
		n.calls.note(fmt.Sprintf("The run was resumed, which runs your cells again. This time %s failed, so variables may be missing: %s",
			CellName(now.Cell), text.Clip(cmp.Or(now.Error, now.Failure), 300)))
	}
}

func (n *notebook) close() {
	if n.process != nil {
		n.process.Close()
		n.process = nil
	}
}
