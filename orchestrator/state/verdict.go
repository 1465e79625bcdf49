package state

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"swarm/internal/text"
	"swarm/protocol/event"
)

// Names is how many threads or files a summary or an error lists.
const Names = 20

// ErrWaiting is the error of a driver that stopped because [Attempt.Waiting] named a thread.
var ErrWaiting = errors.New("the run stopped before its end, for a thread that needed a grant or a higher cap")

// Ending is how an attempt's driver ended, which the events do not say.
type Ending struct {
	Answer *string
	// Err is why the driver did not reach its end.
	Err error
	// Cap is the limit on the whole run that has been met, or nil.
	Cap error
	// BlockedOn is the grant that the driver itself needs, or nil.
	BlockedOn   *event.BlockedOn
	Interrupted bool
	// FilesChanged are the user's files that the driver itself has changed.
	FilesChanged []string
	// Shortfall is what the plan's own attempt lacked, if this one is a revision.
	Shortfall string
}

// Verdict is an attempt's status before its result is delivered, and what explains that.
type Verdict struct {
	Status    event.Status
	Error     string
	BlockedOn *event.BlockedOn
}

// Unresolved returns the threads that keep the attempt from being done: those
// that have not succeeded, or whose work is not merged, and that the plan has
// neither discarded nor replaced.
func (a *Attempt) Unresolved() []*Thread {
	return slices.DeleteFunc(slices.Clone(a.Current), func(t *Thread) bool { return !t.Unresolved() })
}

// Unresolved reports whether the thread keeps its attempt from being done.
func (t *Thread) Unresolved() bool {
	return t.Open() && (!t.Done() || t.Rejection != nil || t.HasWork())
}

// Waiting returns the unresolved threads, and their repairs, that need a grant or a higher cap.
// One whose outcome stands does not wait: a resume would only replay it.
func (a *Attempt) Waiting() (threads []*Thread) {
	for _, t := range a.Current {
		if (t.Status == event.ThreadBudget || t.BlockedOn != nil) && !t.Discarded && !t.stands() && cmp.Or(t.Repairs, t).Unresolved() {
			threads = append(threads, t)
		}
	}
	return threads
}

// Held returns the threads that a sample has left for a resume.
func (a *Attempt) Held() []*Thread {
	return slices.DeleteFunc(a.Unresolved(), func(t *Thread) bool { return t.Status != event.ThreadHeld })
}

// Verdict judges the attempt. Every call must have ended.
func (a *Attempt) Verdict(end Ending) Verdict {
	capped, blockedOn := a.OutOfTurns, end.BlockedOn
	if end.Cap != nil {
		capped = end.Cap.Error()
	}
	waiting := a.Waiting()
	for _, t := range waiting {
		if blockedOn = cmp.Or(blockedOn, t.BlockedOn); t.Status == event.ThreadBudget {
			capped = cmp.Or(capped, t.ID+": "+t.Error)
		}
	}
	failure := ""
	if end.Err != nil {
		failure = end.Err.Error()
	}
	// A plan that hands a cap's error on to Fail has no error of its own. Only the text comes back from its process.
	if capped != "" && strings.Contains(failure, capped) || errors.Is(end.Err, ErrWaiting) && len(waiting) > 0 {
		failure = ""
	}

	switch shortfall := a.shortfall(); {
	case end.Interrupted:
		return Verdict{event.Interrupted, "", blockedOn}
	case end.BlockedOn != nil:
		return Verdict{event.Blocked, failure, blockedOn}
	case failure != "":
		return Verdict{event.Errored, failure, blockedOn}
	case capped != "":
		return Verdict{event.OverBudget, capped, blockedOn}
	case blockedOn != nil:
		return Verdict{event.Blocked, "", blockedOn}
	case shortfall != "":
		return Verdict{event.Partial, shortfall, nil}
	case len(a.Held()) > 0:
		return Verdict{Status: event.Sampled}
	case end.Shortfall != "":
		return Verdict{event.Partial, end.Shortfall, nil}
	}
	return Verdict{Status: event.Done}
}

// shortfall says what was asked for and did not happen, or "".
func (a *Attempt) shortfall() string {
	var failed, together, rejected, unmerged, parts []string
	for _, t := range a.Unresolved() {
		switch {
		case t.Status == event.ThreadHeld:
		case !t.Done():
			failed = append(failed, t.ID)
		case t.Rejection != nil && t.Rejection.Together:
			together = append(together, t.ID)
		case t.Rejection != nil:
			rejected = append(rejected, t.ID)
		default:
			unmerged = append(unmerged, t.ID)
		}
	}
	say := func(ids []string, what string) {
		if len(ids) > 0 {
			parts = append(parts, text.List(ids, Names)+" "+what)
		}
	}
	say(failed, "did not succeed")
	say(together, "rejected together")
	say(rejected, "rejected")
	say(unmerged, "left unmerged (call swarm.MergeThreads or swarm.Discard)")
	return strings.Join(append(parts, a.faults()...), "; ")
}

// faults says what has gone wrong, apart from threads.
func (a *Attempt) faults() (parts []string) {
	if n := len(a.failedQueries); n > 0 {
		first := a.failedQueries[slices.Min(slices.Collect(maps.Keys(a.failedQueries)))]
		parts = append(parts, fmt.Sprintf("%s failed: %s", text.Count(n, "model call"), first.error))
	}
	return append(parts, a.Mistakes[:min(len(a.Mistakes), 3)]...)
}

// Action is a command that carries on from a result.
type Action string

// The actions. There may be none.
const (
	Resume  Action = "resume"
	Land    Action = "land"
	Rebase  Action = "rebase"
	Publish Action = "pr"
	Follow  Action = "pr status"
	Mend    Action = "mend" // go to a branch that fails verify
	Show    Action = "show" // look at a thread that a resume would only reject again
)

// Next is the step that carries on from a result.
type Next struct {
	Action Action
	// Grant is the one that a resume needs, or "".
	Grant string
	// Thread is the one to show.
	Thread string
	// Budget is the higher one that it needs, or 0.
	Budget float64
	// Raise is the flag that it needs for another cap, or "".
	Raise string
	// Branch is the one to mend. Aside is set if it holds the user's uncommitted edits, so that git would not switch to it.
	Branch string
	Aside  bool
}

// Next returns the step that carries on from the latest attempt's result, which is nil if that was killed.
func (r *Run) Next(result *event.Result) Next {
	switch {
	case result == nil:
		return Next{Action: Resume}
	case result.Status == event.Blocked:
		return Next{Action: Resume, Grant: result.BlockedOn.Grant}
	case result.Needs != nil:
		return Next{Action: Resume, Budget: result.Needs.BudgetUSD, Raise: result.Raise}
	case result.Sample != nil || result.Raise != "":
		return Next{Action: Resume, Raise: result.Raise}
	case result.Diverged:
		return Next{Action: Rebase}
	case result.Status == event.Errored && r.Meta.Mode != event.ModeExec && len(r.Current) == 0 && r.Usage == event.Usage{}:
		return Next{} // there is nothing to carry on from
	case result.Status == event.Partial && len(r.FailingTogether()) > 0:
		return Next{Action: Mend, Branch: FailingBranch(r.Meta.Run), Aside: r.Origin.Dirty}
	case result.FailsVerify && result.Error == "":
		return Next{Action: Mend, Branch: result.Branch, Aside: r.Origin.Dirty}
	case result.Status == event.Partial && r.onlyRejections():
		return Next{Action: Show, Thread: r.Unresolved()[0].ID}
	case !RanToItsEnd(result.Status) || r.Meta.DryRun || result.Error != "":
		return Next{Action: Resume}
	case result.NotLanded != "" && (r.Meta.Pulls != nil || r.Pulls.Latest != nil):
		return Next{Action: Publish}
	case result.NotLanded != "":
		return Next{Action: Land}
	case len(result.Pulls) > 0:
		return Next{Action: Follow}
	}
	return Next{}
}

// onlyRejections reports whether all that the attempt lacks is threads that were rejected, and that no repair is for.
func (a *Attempt) onlyRejections() bool {
	open := a.Unresolved()
	return len(open) > 0 && len(a.failedQueries)+len(a.Mistakes) == 0 && !slices.ContainsFunc(open, func(t *Thread) bool { return t.Rejection == nil || t.Repair != nil })
}

// FailingBranch holds a run's threads that fail verify together.
func FailingBranch(run string) string { return "swarm/" + run + "/failing" }

// Command is what the user would type, or "".
func (n Next) Command(run string) string {
	switch {
	case n.Action == "":
		return ""
	case n.Action == Mend && n.Aside:
		return fmt.Sprintf("git worktree add ../swarm-%s %s", run, n.Branch)
	case n.Action == Mend:
		return "git switch " + n.Branch
	case n.Action == Rebase:
		return fmt.Sprintf("swarm resume %s --rebase", run)
	case n.Action == Show:
		return fmt.Sprintf("swarm show %s --thread %s", run, n.Thread)
	case n.Budget > 0:
		return strings.TrimSpace(fmt.Sprintf("swarm %s %s --budget %g %s", n.Action, run, n.Budget, n.Raise))
	case n.Raise != "":
		return fmt.Sprintf("swarm %s %s %s", n.Action, run, n.Raise)
	case n.Grant != "":
		return fmt.Sprintf("swarm %s %s --allow %s", n.Action, run, n.Grant)
	}
	return fmt.Sprintf("swarm %s %s", n.Action, run)
}
