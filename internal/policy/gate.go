package policy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"swarm/protocol/event"
)

// RefusedError is a call that will not run. The agent is told, and carries on.
type RefusedError struct {
	Command string
	Reason  string
}

func (e *RefusedError) Error() string { return "refused: " + e.Reason }

// BlockedError is a call that needs a grant which nobody is there to give. It ends the thread.
type BlockedError struct {
	Grant   Grant
	Reason  string
	Command string
}

func (e *BlockedError) Error() string {
	return fmt.Sprintf("needs the grant %q: %s", e.Grant, e.Reason)
}

// On returns the error as a result reports it.
func (e *BlockedError) On() *event.BlockedOn {
	return &event.BlockedOn{Grant: string(e.Grant), Reason: e.Reason, Command: e.Command}
}

// GateOptions configure a [Gate].
type GateOptions struct {
	Thread string // "" in swarm exec
	Grants *RunGrants
	Scope  Scope
	Events event.Sink
	Asker  Asker // nil if there is no terminal
}

// Gate judges one thread's tool calls. It is safe for concurrent use.
type Gate struct {
	options GateOptions
	auto    *auto // nil without auto approval
}

// NewGate returns a thread's gate.
func NewGate(options GateOptions) *Gate {
	if options.Grants == nil {
		options.Grants = NewRunGrants(nil)
	}
	return &Gate{options: options}
}

// Grants returns what the run's grants open for any command: the network and
// secrets. The other grants open the sandbox only for a call that needs them.
func (g *Gate) Grants() Grants { return g.options.Grants.List().Only(Network, Secrets) }

// OnHost is [Scope.OnHost] for the gate's scope.
func (g *Gate) OnHost(path string) string { return g.options.Scope.OnHost(path) }

// Check decides whether a call may go ahead, and returns the grants to run it
// with. The error is a [*RefusedError], which has been recorded, a
// [*BlockedError], or that of ctx.
func (g *Gate) Check(ctx context.Context, call Call) (Grants, error) {
	outside := g.auto != nil && g.auto.Outside
	v := g.options.Scope.judge(call, outside)
	if outside {
		// Its shell is not ours to insist on: someone may know better than the rules.
		if v.opaque != "" {
			v.doubt("shell", "%s", v.opaque)
			v.opaque = ""
		}
		v.needs = slices.Concat(v.needs, v.doubts)
	}
	if reason := cmp.Or(v.blocked, v.opaque); reason != "" {
		return nil, g.Refuse(call, reason)
	}

	held := g.options.Grants.List()
	missing := slices.DeleteFunc(slices.Clone(v.needs), func(n need) bool { return held.Has(n.grant) })
	var err error
	switch {
	case len(missing) > 0:
		err = g.settle(ctx, call, missing)
	case outside: // every ask of an outside agent is a decision
		err = g.Allow(call, "")
	}
	if err != nil {
		return nil, err
	}
	grants := g.Grants()
	for _, n := range v.needs {
		if grants = grants.With(n.grant); n.grant == Install || n.grant == Push {
			grants = grants.With(Network)
		}
	}
	return grants, nil
}

// Require gets one grant for a call, from the run's grants or from the person.
// It fails as [Gate.Check] does.
func (g *Gate) Require(ctx context.Context, call Call, grant Grant, reason string) error {
	if g.options.Grants.List().Has(grant) {
		return nil
	}
	return g.askPerson(ctx, call, grant, reason, "")
}

// settle gets the missing grants from the reviewer or the person, or says why not.
func (g *Gate) settle(ctx context.Context, call Call, missing []need) error {
	var aside, severity string
	if g.auto != nil {
		review := g.auto.review(ctx, call, missing)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		decision := event.Decision{By: event.ByModel, Grant: string(missing[0].grant), Severity: review.Severity, Reason: review.Reason}
		if review.Decision == ReviewDeny {
			return g.refuse(call, decision)
		}
		if aside = g.auto.objection(review, missing); aside == "" {
			decision.Outcome = event.Allowed
			return g.record(call, decision)
		}
		aside, severity = " ("+aside+")", review.Severity
	}
	for _, n := range missing {
		if err := g.askPerson(ctx, call, n.grant, n.reason+aside, severity); err != nil {
			return err
		}
	}
	return nil
}

// askPerson leaves a decision to the user. severity is the reviewer's rating, if it gave one.
func (g *Gate) askPerson(ctx context.Context, call Call, grant Grant, reason, severity string) error {
	decision := event.Decision{By: event.ByPerson, Grant: string(grant), Reason: reason, Severity: severity}
	if asker := g.options.Asker; asker != nil {
		answer, err := g.options.Grants.Ask(ctx, asker, Ask{Thread: g.options.Thread, Grant: grant, Reason: reason, Command: call.String()})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil: // nobody answered
		case answer == Once || answer == ForRun:
			decision.Outcome, decision.ForRun = event.Allowed, answer == ForRun
			return g.record(call, decision)
		default:
			decision.Reason = fmt.Sprintf("the user denied the grant %q: %s", grant, reason)
			return g.refuse(call, decision)
		}
	}
	decision.Outcome, decision.By = event.Waiting, event.ByRules
	if err := g.record(call, decision); err != nil {
		return err
	}
	return &BlockedError{Grant: grant, Reason: reason, Command: call.String()}
}

// Allow records that the caller lets a call run by a rule of its own.
func (g *Gate) Allow(call Call, reason string) error {
	return g.record(call, event.Decision{Outcome: event.Allowed, By: event.ByRules, Reason: reason})
}

// Refuse records that the caller will not let a call run, and returns the [*RefusedError].
func (g *Gate) Refuse(call Call, reason string) error {
	return g.refuse(call, event.Decision{By: event.ByRules, Reason: reason})
}

func (g *Gate) refuse(call Call, decision event.Decision) error {
	decision.Outcome = event.Denied
	if err := g.record(call, decision); err != nil {
		return err
	}
	g.emit(&event.Refused{Command: call.String(), Reason: decision.Reason})
	return &RefusedError{Command: call.String(), Reason: decision.Reason}
}

// record logs a decision. Under auto approval, what cannot be audited does not run.
func (g *Gate) record(call Call, decision event.Decision) error {
	decision.Tool, decision.Command = call.Tool, call.String()
	if g.auto == nil {
		// The result's evidence tells the rest.
		if decision.By == event.ByPerson {
			g.emit(&decision)
		}
		return nil
	}
	g.emit(&decision)
	return Audit(g.auto.AuditLog, g.options.Thread, decision)
}

func (g *Gate) emit(body event.Body) {
	if g.options.Events != nil {
		g.options.Events.Emit(body)
	}
}
