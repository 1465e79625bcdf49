package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
)

const defaultTimeout = 30 * time.Minute

func (r *Run) acceptThread(task protocol.Task) work {
	t := &threadState{task: r.withDefaults(task)}
	if t.usesWorktree() || r.Repo != nil {
		var err error
		if t.base, err = r.head(); err != nil {
			return nil // the run is ending
		}
	}
	invalid := r.enlist(t, taskDigest(task))
	turn := r.threadSlots.ticket()
	return func(ctx context.Context) protocol.Response {
		finished := r.runThread(ctx, t, turn, invalid)
		status := forPlan(finished.Status)
		result := &protocol.ThreadResult{
			Answer: protocol.Answer{Error: finished.Error}, Result: finished.Summary, Success: status == event.ThreadDone,
			FilesChanged: finished.FilesChanged, DurationMS: finished.DurationMS,
			Thread: t.id, Status: string(status), Output: finished.Output, Truncated: finished.Truncated,
			CostUSD: r.ledger.cost(t.id),
		}
		if finished.Commit != t.base {
			result.Branch = t.branch
		}
		return result
	}
}

// taskDigest covers the task as the plan gave it, so that changing a default
// such as --model does not make finished threads run again.
func taskDigest(t protocol.Task) string {
	return digest(append([]string{
		"thread", t.Name, t.Prompt, t.Command, t.Context, t.Agent, t.Model, t.Verify, t.From,
		strconv.FormatBool(t.ReadOnly), strconv.FormatInt(t.TimeoutMS, 10),
	}, t.Files...)...)
}

func (r *Run) withDefaults(t protocol.Task) protocol.Task {
	if t.Command == "" {
		t.Agent = cmp.Or(t.Agent, r.Settings.Agent)
		// An outside agent has a model of its own, and names models its own way.
		if t.Agent == thread.Builtin || t.Agent == thread.DirectLLM {
			t.Model = cmp.Or(t.Model, r.Settings.ThreadModel)
		}
	}
	t.TimeoutMS = cmp.Or(t.TimeoutMS, defaultTimeout.Milliseconds())
	return t
}

// enlist gives a thread its ID and its place. It returns what is wrong with its task.
func (r *Run) enlist(t *threadState, digest string) error {
	r.mu.Lock()
	t.key, t.number = r.keys.take(digest).String(), len(r.threads)+1
	t.digest, t.place = digest, t.number
	if t.past = r.past.threads[t.key]; t.past != nil {
		t.id = t.past.id
	} else {
		r.lastID++
		t.id = threadID(r.lastID)
	}
	t.branch = branchName(r.Log.ID, t.id, t.title())
	invalid := checkTask(t.task)
	if invalid == nil && t.task.From != "" {
		invalid = r.follow(t)
	}
	r.threads, r.byID[t.id] = append(r.threads, t), t
	queued := &event.ThreadQueued{Key: t.key, Task: t.task, Base: t.base, Branch: t.branch}
	// The same task after a failure is the plan trying again, so that one has not failed for good.
	if failed := r.failed[digest]; failed != nil {
		delete(r.failed, digest)
		queued.Retries, failed.successors = failed.id, append(failed.successors, t)
	}
	r.mu.Unlock()

	if t.repairs != nil {
		queued.Repairs = t.repairs.id
	}
	r.Log.Thread(t.id).Emit(queued)
	r.order.take(askedStep(t.key))
	return invalid
}

func checkTask(t protocol.Task) error {
	switch prompt, command := strings.TrimSpace(t.Prompt) != "", strings.TrimSpace(t.Command) != ""; {
	case prompt && t.Command != "":
		return errors.New("a task has a Prompt or a Command, not both")
	case !prompt && !command:
		return errors.New("a task needs a Prompt or a Command")
	case t.TimeoutMS < 0:
		return errors.New("a task's Timeout cannot be negative")
	}
	return nil
}

// follow applies Task.From. The caller holds r.mu.
func (r *Run) follow(t *threadState) error {
	from := r.byID[t.task.From]
	if from == nil || from.outcome == nil {
		return fmt.Errorf("the task's From is %q, which is not the ID of a thread that has ended", t.task.From)
	}
	t.from, t.base = from, from.outcome.commit
	if !t.task.ReadOnly && t.usesWorktree() {
		t.place, from.successors = from.place, append(from.successors, t)
	}
	return nil
}

// runThread waits for its turn, brings the thread to an end, and logs that.
func (r *Run) runThread(ctx context.Context, t *threadState, turn <-chan struct{}, invalid error) *event.ThreadFinished {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.mu.Lock()
	t.cancel = cancel
	r.mu.Unlock()

	<-turn
	finished, err := r.produce(ctx, t, invalid)
	r.threadSlots.release()
	if finished == nil {
		finished = &event.ThreadFinished{Status: event.ThreadFailed, Commit: t.base}
	}
	if finished.Replayed {
		r.order.await(ctx, answeredStep(t.key))
	}
	defer r.order.take(answeredStep(t.key))
	finished.Base, finished.Commit = t.base, cmp.Or(finished.Commit, t.base)
	// What a thread has left is described and logged whatever else is ending.
	if err = errors.Join(err, r.describe(context.WithoutCancel(ctx), t, finished)); err != nil {
		finished.Status, finished.Error = event.ThreadCancelled, "cancelled"
		switch cause := context.Cause(ctx); {
		case cause == nil:
			r.abort(err) // it is the run's error, and is told once
		case !errors.Is(err, ctx.Err()) && err.Error() != cause.Error():
			finished.Error = err.Error()
		}
	}
	if err := r.record(r.Log.Thread(t.id), finished); err != nil {
		finished = &event.ThreadFinished{Status: event.ThreadFailed, Commit: finished.Commit, FilesChanged: finished.FilesChanged, Error: err.Error()}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	t.cancel = nil
	t.outcome = &ended{finished.Status, finished.Commit, finished.FilesChanged, finished.Error, finished.BlockedOn}
	if invalid == nil && failedByItself(finished.Status) {
		r.failed[t.digest] = t
	}
	return finished
}

// produce takes the outcome from the log if it can, and runs the thread if it may.
func (r *Run) produce(ctx context.Context, t *threadState, invalid error) (*event.ThreadFinished, error) {
	if invalid != nil {
		return &event.ThreadFinished{Status: event.ThreadFailed, Error: invalid.Error()}, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if finished, err := r.replay(ctx, t); finished != nil || err != nil {
		return finished, err
	}
	r.order.take(answeredStep(t.key)) // nothing waits for a thread that has to run
	if r.Meta.DryRun {
		return &event.ThreadFinished{Status: event.ThreadPlanned}, nil
	}
	if err := r.admit(t); err != nil {
		return &event.ThreadFinished{Status: event.ThreadBudget, Error: err.Error()}, nil
	}

	job := thread.Job{ID: t.id, Key: t.key, Task: t.task, Base: t.base, Branch: t.branch, Message: t.message(r.Log.ID)}
	if err := r.carryOn(ctx, t, &job); err != nil {
		return nil, err
	}
	host, began := r.host(t.id), time.Now()
	started := &event.ThreadStarted{Base: t.base, Fresh: t.past != nil && job.Earlier == nil}
	if _, queued := r.Runner.(thread.Remote); !queued {
		host.Events.Emit(started)
	}
	host.Start = func(worker string) error {
		if err := r.budget.Err(); err != nil {
			return err
		}
		started.Worker, began = worker, time.Now()
		host.Events.Emit(started)
		return nil
	}
	out, err := r.Runner.Run(ctx, job, host)
	return &event.ThreadFinished{
		Status: out.Status, Commit: out.Commit, Output: out.Output, Truncated: out.Truncated,
		Error: out.Error, BlockedOn: out.BlockedOn, DurationMS: time.Since(began).Milliseconds(),
	}, err
}

// CancelThread ends one thread. What it has done so far stays on its branch.
func (r *Run) CancelThread(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.byID[id]; t != nil && t.cancel != nil {
		t.cancel()
	}
}

func (r *Run) acceptDiscard(ids []string) work {
	var problems []error
	for _, id := range ids {
		r.mu.Lock()
		t := r.byID[id]
		fresh := t != nil && !t.merged && !t.discarded
		if fresh {
			t.discarded = true
		}
		r.mu.Unlock()
		if t == nil {
			problems = append(problems, errors.New(r.mistake("Discard: there is no thread %q", id)))
		} else if fresh {
			r.Log.Thread(id).Emit(&event.ThreadDiscarded{})
		}
	}
	return answered(&protocol.DiscardResult{Answer: failure(errors.Join(problems...))})
}
