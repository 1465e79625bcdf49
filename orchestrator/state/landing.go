package state

import (
	"slices"

	"swarm/protocol/event"
)

// Landings is what the run has done to the user's branch.
type Landings struct {
	// Landed are the landings that stand, oldest first.
	Landed []*event.Landed
	// Landing is one whose end was not logged, or nil. Git says whether it took place.
	Landing *event.Landed
	// Undone is the last undo, or nil if there has been a landing since.
	Undone *event.Undone
	// Reverted is set if an undo has left the run's commits in the user's history.
	Reverted bool
	// InBase counts the first of Landed, which came before a rebase. BaseUndone is set once any of those is undone.
	InBase     int
	BaseUndone bool
}

// LastLanded returns the latest landing that stands, or nil.
func (l *Landings) LastLanded() *event.Landed {
	if len(l.Landed) == 0 {
		return nil
	}
	return l.Landed[len(l.Landed)-1]
}

func (r *Run) applyToLanding(body event.Body) {
	switch b := body.(type) {
	case *event.Landing:
		r.Landing = (*event.Landed)(b)
	case *event.Landed:
		r.Landings = Landings{Landed: append(r.Landed, b), InBase: r.InBase}
		result := r.Result
		awaited := result != nil && slices.Contains([]Action{Land, Mend, Rebase}, r.Next(result).Action)
		if r.landMended(b); awaited && len(r.FailingTogether()) == 0 {
			result.Next = ""
		}
		if result != nil {
			result.Landed, result.NotLanded, result.FailsVerify, result.Diverged = true, "", false, false
		}
	case *event.Undone:
		r.Landings = Landings{Landed: r.Landed[:min(b.Remaining, len(r.Landed))], Undone: b, Reverted: r.Reverted || b.Reverted,
			InBase: min(r.InBase, b.Remaining), BaseUndone: r.BaseUndone || b.Remaining < r.InBase}
		if result := r.Result; result != nil {
			result.Landed, result.Next = b.Remaining > 0, ""
		}
	}
}

// landMended counts as merged the threads that failed together, if the user has mended and landed them.
func (r *Run) landMended(b *event.Landed) {
	for _, id := range b.Threads {
		if t := r.byID[id]; t != nil && t.Rejection != nil && t.Rejection.Together {
			t.Merged, t.Rejection, r.Best.Threads = true, nil, append(slices.Clip(r.Best.Threads), t)
		}
	}
}
