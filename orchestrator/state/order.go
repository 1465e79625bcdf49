package state

import "slices"

// A Step is one thing that happened to a call, in the same words in every attempt.
type Step struct {
	Kind StepKind
	// Key is the call's or, for a merge, its number.
	Key string
}

// StepKind is what happened.
type StepKind int

// The kinds of step.
const (
	ThreadAsked StepKind = iota
	ThreadAnswered
	QueryAnswered // or a Shell call
	MergeBegun
	MergeAnswered
)

// Order is what happened to the plan's calls. A step stands where the latest
// attempt took it, since that is the order on which the bases of its threads rest.
type Order struct {
	earlier, latest []Step
	taken           map[Step]bool // those in latest
}

func (o *Order) add(kind StepKind, key string) {
	if step := (Step{kind, key}); !o.taken[step] {
		o.latest, o.taken[step] = append(o.latest, step), true
	}
}

// Steps returns the order for the next attempt to keep to. A step that the
// latest attempt did not take stays before the one that followed it.
func (o *Order) Steps() (steps []Step) {
	before := map[Step][]Step{}
	var untaken []Step
	for _, step := range o.earlier {
		if o.taken[step] {
			before[step], untaken = untaken, nil
		} else {
			untaken = append(untaken, step)
		}
	}
	for _, step := range o.latest {
		steps = append(append(steps, before[step]...), step)
	}
	return append(steps, untaken...)
}

// forgetUntaken drops what a plan that ran to its end no longer does. Queries
// stay, because the first release did not log those that it replayed.
func (o *Order) forgetUntaken() {
	o.earlier = slices.DeleteFunc(o.earlier, func(step Step) bool { return !o.taken[step] && step.Kind != QueryAnswered })
}
