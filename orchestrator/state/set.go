package state

import (
	"cmp"
	"slices"

	"swarm/protocol/event"
)

// Set is what the log of a run over several repositories adds up to. It is empty for any other run.
type Set struct{ event.RepoSet }

func (s *Set) apply(body event.Body) {
	switch b := body.(type) {
	case *event.RepoSet:
		s.RepoSet = *b
		s.Members = slices.Clone(b.Members)
	case *event.Member:
		if i := slices.IndexFunc(s.Members, func(m event.Member) bool { return m.Repo == b.Repo }); i >= 0 {
			s.Members[i] = *b
		}
	}
}

// ReportOn says where a member stands, given its run and that run's result. Either may be nil.
func ReportOn(m event.Member, run *Run, result *event.Result) event.RepoReport {
	r := event.RepoReport{Member: m, Status: event.NotStarted, Pulls: []string{}}
	if m.Error != "" {
		r.Status = event.Errored
	}
	if run == nil {
		return r
	}
	r.Usage, r.Landed, r.Threads = event.Total(run.Usage), len(run.Landed) > 0, len(run.Current)
	for _, t := range run.Current {
		if t.Ended() {
			r.Ended++
		}
	}
	all := run.Pulls.All()
	for _, p := range run.Pulls.InOrder() {
		if p.URL != "" && !all[p.Branch].Withdrawn {
			r.Pulls = append(r.Pulls, p.URL)
		}
	}
	switch {
	case m.Error != "":
	case result == nil:
		r.Status, r.Unfinished = event.Interrupted, true
	default:
		r.Status, r.Files, r.Error = result.Status, len(result.Evidence.FilesChanged), result.Error
		for _, p := range result.Pulls {
			if p.Number == 0 {
				r.Parts = append(r.Parts, p.Branch)
			}
		}
		r.Undelivered = r.Files > 0 && result.NotLanded != "" && !run.Pulls.hold(result.Commit)
		r.Diverged, r.Unfinished = result.Diverged, len(run.Unresolved()) > 0
		if result.Diverged && m.Cloned { // the message would have the user pull a clone that is swarm's
			r.Error = "its base has moved on, and the result no longer fits"
		} else if result.BlockedOn != nil {
			r.Grant = result.BlockedOn.Grant
			r.Error = cmp.Or(r.Error, "it needs --allow "+result.BlockedOn.Grant)
		} else if result.Status == event.Partial {
			r.Error = cmp.Or(r.Error, result.NotLanded)
		}
	}
	return r
}

// Worst returns the status that stands for several.
func Worst(statuses ...event.Status) event.Status {
	order := []event.Status{event.Done, event.Sampled, event.Partial, event.OverBudget, event.Blocked, event.Errored, event.Interrupted}
	worst := 0
	for _, s := range statuses {
		worst = max(worst, slices.Index(order, s))
	}
	return order[worst]
}
