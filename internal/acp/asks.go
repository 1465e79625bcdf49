package acp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/internal/policy"
)

// rejectionDelay is how long no other ask must have been pending before a rejection
// goes out. The asks of calls made together do not arrive together.
const rejectionDelay = 300 * time.Millisecond

// asks answers one process's requests for permission.
type asks struct {
	*connection
	toAgent  io.Writer
	handlers sync.WaitGroup

	mu      sync.Mutex
	turn    context.Context // nil between turns, when nothing is allowed
	endTurn context.CancelFunc
	// pending holds the id of each ask, from when it is read until its answer has been sent.
	pending  map[string]bool
	delayed  atomic.Int32 // how many of those are rejections that wait for the rest
	changed  time.Time
	refusals []*policy.RefusedError
}

func (a *asks) beginTurn() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.turn, a.endTurn = context.WithCancel(a.alive)
}

// withdraw cancels the asks that are open, and all later ones of this turn.
func (a *asks) withdraw() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.turn != nil {
		a.endTurn()
		a.turn = nil
	}
}

// finishTurn returns the turn's refusals, once its asks are withdrawn.
func (a *asks) finishTurn() []*policy.RefusedError {
	a.withdraw()
	a.handlers.Wait()
	refusals := a.refusals
	a.refusals = nil
	return refusals
}

func (a *asks) arrived(id *json.RawMessage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending[idKey(id)], a.changed = true, time.Now()
}

// Write sends a message to the agent. If that answers an ask, the ask is no longer pending.
func (a *asks) Write(line []byte) (int, error) {
	n, err := a.toAgent.Write(line)
	var sent envelope
	if json.Unmarshal(line, &sent) == nil && sent.Method == "" {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.pending, idKey(sent.ID))
		a.changed = time.Now()
	}
	return n, err
}

// idKey is the same however an id is escaped.
func idKey(id *json.RawMessage) string {
	key, _ := json.Marshal(id)
	return string(key)
}

// ask is a session/request_permission.
type ask struct {
	SessionID sdk.SessionId          `json:"sessionId"`
	ToolCall  toolCall               `json:"toolCall"`
	Options   []sdk.PermissionOption `json:"options"`
}

// option finds an option by its kind. Their ids differ between agents and versions.
func (q ask) option(kind sdk.PermissionOptionKind) (sdk.RequestPermissionOutcome, bool) {
	i := slices.IndexFunc(q.Options, func(o sdk.PermissionOption) bool { return o.Kind == kind })
	if i < 0 {
		return sdk.NewRequestPermissionOutcomeCancelled(), false
	}
	return sdk.NewRequestPermissionOutcomeSelected(q.Options[i].OptionId), true
}

func (a *asks) answer(ctx context.Context, params json.RawMessage) (any, *sdk.RequestError) {
	var q ask
	if err := json.Unmarshal(params, &q); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	cancelled := sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeCancelled()}
	a.mu.Lock()
	turn := a.turn
	if turn != nil {
		a.handlers.Add(1)
		defer a.handlers.Done()
	}
	a.mu.Unlock()
	if turn == nil {
		return cancelled, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(turn, cancel)()

	err := a.decide(ctx, q)
	refusal, refused := errors.AsType[*policy.RefusedError](err)
	switch {
	case refused:
		a.mu.Lock()
		a.refusals = append(a.refusals, refusal)
		a.mu.Unlock()
		a.delayRejection(ctx)
		outcome, _ := q.option(sdk.PermissionOptionKindRejectOnce)
		reason, _ := sdk.NewMeta(object{"reason": refusal.Reason}) // a string
		return sdk.RequestPermissionResponse{Outcome: outcome, Meta: reason}, nil
	case ctx.Err() != nil, errors.Is(err, errPaused):
		return cancelled, nil
	case err != nil: // it needs a grant that nobody is there to give
		a.stop(err)
	}
	if !a.goOn() { // the agent hears of the cancel first, or it would take this for a rejection and go on
		return cancelled, nil
	}
	outcome, _ := q.option(sdk.PermissionOptionKindAllowOnce)
	return sdk.RequestPermissionResponse{Outcome: outcome}, nil
}

// decide judges an ask under the thread's task, whichever of its sessions it comes from.
func (a *asks) decide(ctx context.Context, q ask) error {
	q.ToolCall.asked, q.ToolCall.Status = true, ""
	tool, isNew := a.transcript.track(q.SessionID, q.ToolCall) // the ask may hold only a part of the call
	if isNew {
		a.stepped()
	}
	if !a.goOn() {
		return errPaused
	}
	call := tool.forPolicy()
	switch _, once := q.option(sdk.PermissionOptionKindAllowOnce); {
	case !once:
		return a.gate.Refuse(call, "it can only be allowed for good, and swarm allows one action at a time")
	case tool.Kind == sdk.ToolKindSwitchMode:
		return a.gate.Refuse(call, "the agent must stay in the mode in which it asks")
	case call.Write && a.job.Place.ReadOnly:
		return a.gate.Refuse(call, "this task is read-only")
	case tool.startsSubagent() && !a.subagentsAsk:
		return a.gate.Refuse(call, "a subagent would act without asking; do the work yourself")
	case tool.startsSubagent() && call.Unknown && call.Command == "":
		return a.gate.Allow(call, "the subagent's own actions will ask")
	}
	_, err := a.gate.Check(ctx, call)
	return err
}

// delayRejection waits until no other ask is pending: on a rejection,
// OpenCode cancels them all.
func (a *asks) delayRejection(ctx context.Context) {
	a.delayed.Add(1)
	defer a.delayed.Add(-1)
	for {
		a.mu.Lock()
		wait := rejectionDelay - time.Since(a.changed)
		if len(a.pending) > int(a.delayed.Load()) {
			wait = rejectionDelay
		}
		a.mu.Unlock()
		if wait <= 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}
