package orchestrator

import (
	"context"

	"swarm/internal/budget"
	"swarm/internal/event"
	"swarm/internal/llm"
	"swarm/protocol"
)

func (r *Run) acceptQuery(q *protocol.LLMQuery) work {
	// The model is no part of the key: a run may go on with another, and keeps what it has paid for.
	sum := digest("query", q.SubContext, q.Instruction, string(q.Schema))
	r.mu.Lock()
	k := r.keys.take(sum)
	delete(r.failedQueries, k.String())
	r.mu.Unlock()
	if answer, ok := r.past.answers[k.String()]; ok {
		return answered(&protocol.LLMResult{Result: answer})
	}

	turn := r.querySlots.ticket()
	return func(ctx context.Context) protocol.Response {
		<-turn
		finished, started := r.query(ctx, k, q)
		r.querySlots.release()
		if started {
			if err := r.record(r.Log, finished); err != nil {
				return &protocol.LLMResult{Answer: failure(err)}
			}
		}
		// A query that the plan did not wait for has not failed it.
		if finished.Error != "" && ctx.Err() == nil {
			r.mu.Lock()
			r.failedQueries[k.String()] = finished.Error
			r.keys.free(k)
			r.mu.Unlock()
		}
		return &protocol.LLMResult{Answer: protocol.Answer{Error: finished.Error}, Result: finished.Answer}
	}
}

func (r *Run) query(ctx context.Context, k key, q *protocol.LLMQuery) (finished *event.QueryFinished, started bool) {
	finished = &event.QueryFinished{Key: k.String()}
	model := r.Settings.SubModel
	err := r.mayCall(ctx, model)
	if started = err == nil; started {
		r.Log.Emit(&event.QueryStarted{Key: finished.Key, Model: model, Instruction: q.Instruction, ContextBytes: len(q.SubContext)})
		finished.Answer, err = r.Models.Query(ctx, llm.Query{
			Model: model, Context: q.SubContext, Instruction: q.Instruction, Schema: q.Schema, Meter: r.host("").Meter,
		})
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
