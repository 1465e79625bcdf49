package orchestrator

import (
	"maps"
	"slices"

	"swarm/protocol/event"
)

// history is what earlier attempts achieved. Only the merge queue and landing
// change it, and they take turns.
type history struct {
	origin  *event.Origin
	answers map[string]string      // by key
	threads map[string]*pastThread // by key
	lastID  int

	merges   map[string]string // the commit, by key
	verdicts map[verdictKey]*event.VerifyFinished
	// result is the last merge's commit, and merged the threads in it.
	result string
	merged []string
	// results are all the commits that swarm has put on the result branch.
	results map[string]bool

	// landings are those that stand. landing is one whose end was not logged.
	landings []*event.Landed
	landing  *event.Landing
	// undone is set after an undo, and reverted if that left the run's commits in the user's history.
	undone, reverted bool

	last *event.Result // nil if the last attempt was killed

	loopHistory
}

type pastThread struct {
	id   string
	base string // "" if it never started
	// done is its outcome if it succeeded; if not, steps are its events so far.
	done  *event.ThreadFinished
	steps []event.Event
	// failed is any other outcome. It becomes done once the plan has dealt with
	// it, or a loop's model has been told of it.
	failed  *event.ThreadFinished
	repairs string // the ID of the thread that it mends
	// useless is set on a repair that ended, but did not pass the gate.
	useless bool
	// blocked is its outcome if it waits for a grant, and blockedIn the attempt that found so.
	blocked   *event.ThreadFinished
	blockedIn *event.Meta
}

type verdictKey struct{ command, tree string }

// fold reads the events of earlier attempts. now describes the one to come.
func fold(events []event.Event, now *event.Meta) *history {
	h := &history{
		answers: map[string]string{}, threads: map[string]*pastThread{},
		merges: map[string]string{}, results: map[string]bool{}, verdicts: map[verdictKey]*event.VerifyFinished{},
		loopHistory: loopHistory{loops: map[string]*pastLoop{}, failures: map[string][]event.FailedQuery{}},
	}
	byID := map[string]*pastThread{}
	var meta *event.Meta
	var result string // of this attempt
	var merged []string
	for _, e := range events {
		h.addLoopEvent(e, byID)
		switch b := e.Body.(type) {
		case *event.Meta:
			h.begin(meta, b)
			meta, result, merged, h.last = b, "", nil, nil
		case *event.Origin:
			h.origin = b
		case *event.QueryFinished:
			if b.Error == "" {
				h.answers[b.Key] = b.Answer
			}
		case *event.ThreadQueued:
			if byID[e.Thread] == nil {
				byID[e.Thread] = &pastThread{id: e.Thread, repairs: b.Repairs}
				h.threads[b.Key] = byID[e.Thread]
				h.lastID = max(h.lastID, idNumber(e.Thread))
			}
			byID[b.Retries].dealtWith()
			byID[b.Task.From].dealtWith()
		case *event.ThreadDiscarded:
			byID[e.Thread].dealtWith()
		case *event.MergeFinished:
			if len(b.Merged) > 0 {
				result, merged = b.Commit, append(merged, b.Merged...)
				// Going over old ground does not take the result back.
				if !h.results[result] {
					h.result, h.merged = result, merged
				}
				h.merges[b.Key], h.results[result] = result, true
			}
		case *event.VerifyFinished:
			h.verdicts[verdictKey{b.Command, b.Tree}] = b
		case *event.Landing:
			h.landing = b
		case *event.Landed:
			h.landed(b)
		case *event.Undone:
			h.landings, h.landing = h.landings[:min(b.Remaining, len(h.landings))], nil
			h.undone, h.reverted = true, h.reverted || b.Reverted
		case *event.Result:
			if ranToItsEnd(b.Status) {
				h.result, h.merged = result, merged
			}
			h.end(b, byID)
		default:
			if t := byID[e.Thread]; t != nil {
				t.add(e, meta)
			}
		}
	}
	h.begin(meta, now)
	return h
}

func ranToItsEnd(status event.Status) bool { return status == event.Done || status == event.Partial }

// end closes an attempt. A resume after that is the user asking to try again.
func (h *history) end(result *event.Result, threads map[string]*pastThread) {
	h.last = result
	maps.DeleteFunc(h.verdicts, func(_ verdictKey, v *event.VerifyFinished) bool { return v.TimedOut })
	// If no tree has ever passed, the machine is the likely cause, and the user may mend it.
	if !slices.ContainsFunc(slices.Collect(maps.Values(h.verdicts)), func(v *event.VerifyFinished) bool { return v.OK }) {
		h.forgetFailedVerdicts()
	}
	stillOut := map[string]bool{}
	for _, report := range result.Threads { // a repair comes after the thread that it mends
		stillOut[report.ID] = report.Rejected != "" && !report.Discarded && report.ReplacedBy == ""
		if t := threads[report.ID]; t != nil && result.Status == event.Partial && report.Status == event.ThreadDone {
			t.useless = stillOut[t.repairs]
		}
	}
}

// begin starts an attempt. A tree that failed may pass with other grants.
func (h *history) begin(before, now *event.Meta) {
	if before != nil && (!slices.Equal(before.Grants, now.Grants) || before.Sandbox != now.Sandbox) {
		h.forgetFailedVerdicts()
	}
}

func (h *history) forgetFailedVerdicts() {
	maps.DeleteFunc(h.verdicts, func(_ verdictKey, v *event.VerifyFinished) bool { return !v.OK })
}

func (t *pastThread) add(e event.Event, attempt *event.Meta) {
	switch b := e.Body.(type) {
	case *event.ThreadStarted:
		t.base, t.done, t.blocked, t.useless = b.Base, nil, nil, false
		if b.Fresh {
			t.steps = nil
		}
	case *event.ThreadFinished:
		if b.Status == event.ThreadDone {
			t.base, t.done, t.steps = b.Base, b, nil
		} else {
			t.failed = b
		}
		if b.BlockedOn != nil {
			t.blocked, t.blockedIn = b, attempt
		}
	default:
		t.steps = append(t.steps, e)
	}
}

// dealtWith lets a failure stand, because the plan has gone on from it. Were the
// thread to succeed on a resume, what the plan did instead would be wasted. t may be nil.
func (t *pastThread) dealtWith() {
	if t != nil && t.failed != nil && failedByItself(t.failed.Status) {
		t.done, t.failed = t.failed, nil
	}
}

func (h *history) landed(l *event.Landed) {
	h.landings, h.landing, h.undone, h.reverted = append(h.landings, l), nil, false, false
}

// resultAt returns the run's result, given the tip of its branch. The log may
// be a step ahead of the branch, and the user may have committed on the branch.
func (h *history) resultAt(tip string) string {
	if tip == "" || h.results[tip] {
		return h.result
	}
	return tip
}

// lastLanding returns the latest landing that stands, or nil.
func (h *history) lastLanding() *event.Landed {
	if len(h.landings) == 0 {
		return nil
	}
	return h.landings[len(h.landings)-1]
}
