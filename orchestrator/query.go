package orchestrator

import (
	"context"

	"swarm/internal/budget"
	"swarm/internal/llm"
	"swarm/protocol"
	"swarm/protocol/event"
)

// question is a query of any kind: what it has in common with the others is its key and its place in the log.
type question struct {
	// The model is no part of the digest: a run may go on with another, and keeps what it has paid for.
	digest       string
	instruction  string
	contextBytes int
	slots        *slots
	ask          func(ctx context.Context, key string) (string, error)
}

func (r *Run) plainQuestion(q *protocol.LLMQuery) question {
	return question{
		digest:      digest("query", q.SubContext, q.Instruction, string(q.Schema)),
		instruction: q.Instruction, contextBytes: len(q.SubContext), slots: r.querySlots,
		ask: func(ctx context.Context, _ string) (string, error) {
			return r.Models.Query(ctx, llm.Query{
				Model: r.Settings.SubModel, Context: q.SubContext, Instruction: q.Instruction, Schema: q.Schema, Meter: r.host("").Meter,
			})
		},
	}
}

func (r *Run) acceptQuestion(q question) work {
	r.mu.Lock()
	k := r.keys.take(q.digest)
	delete(r.failedQueries, k.String())
	earlier := r.past.recall(k.String())
	r.mu.Unlock()
	if earlier != nil {
		return func(ctx context.Context) protocol.Response {
			r.order.await(ctx, answeredStep(k.String()))
			defer r.order.take(answeredStep(k.String()))
			return r.answerQuery(ctx, k, earlier)
		}
	}
	r.order.take(answeredStep(k.String()))

	turn := q.slots.ticket()
	return func(ctx context.Context) protocol.Response {
		<-turn
		finished, started := r.query(ctx, k, q)
		q.slots.release()
		if started {
			if err := r.record(r.Log, finished); err != nil {
				return &protocol.LLMResult{Answer: failure(err)}
			}
		}
		return r.answerQuery(ctx, k, finished)
	}
}

func (r *Run) answerQuery(ctx context.Context, k key, finished *event.QueryFinished) protocol.Response {
	// A query that the plan did not wait for has not failed it.
	if finished.Error != "" && ctx.Err() == nil {
		r.mu.Lock()
		r.failedQueries[k.String()] = finished.Error
		r.keys.free(k)
		r.mu.Unlock()
	}
	return &protocol.LLMResult{Answer: protocol.Answer{Error: finished.Error}, Result: finished.Answer}
}

func (r *Run) query(ctx context.Context, k key, q question) (finished *event.QueryFinished, started bool) {
	finished = &event.QueryFinished{Key: k.String()}
	model := r.Settings.SubModel
	err := r.mayCall(ctx, model)
	if started = err == nil; started {
		r.Log.Emit(&event.QueryStarted{Key: finished.Key, Model: model, Instruction: q.instruction, ContextBytes: q.contextBytes})
		finished.Answer, err = q.ask(ctx, finished.Key)
	}
	finished.Error = failure(err).Error
	return finished, started
}

// mayCall says why a call to the model cannot start. A model that no call could reach ends the run.
func (r *Run) mayCall(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	model, err := r.Models.Resolve(name)
	if err == nil {
		err = model.CheckBudget(budget.CapsFrom(r.Settings))
	}
	if err != nil {
		r.abort(err)
		return err
	}
	return r.stopped()
}
