package state

import (
	"cmp"
	"fmt"
	"strings"

	"swarm/internal/event"
	"swarm/internal/ui/text"
)

// Fact is one line of a summary. A Fact with no Label goes on from the one before.
type Fact struct {
	Label, Text string
	Tone        Tone
}

// Summary says what landed, what did not and why, the cost and the next
// command. It names at most few threads of a kind, and is fit for a terminal.
func (r *Run) Summary(few int) []Fact {
	var facts []Fact
	add := func(label string, tone Tone, lines ...string) {
		for _, line := range lines {
			if line != "" {
				facts, label = append(facts, Fact{label, text.Line(line, 2000), tone}), ""
			}
		}
	}
	result := cmp.Or(r.Result, &event.Result{Usage: event.Total(r.Usage)})
	merged, left, unchanged, discarded := r.sortThreads()

	if r.Landed != nil {
		merged = cmp.Or(merged, len(r.Landed.Threads))
	}
	switch work := describeWork(merged, result); {
	case r.Undone != nil && r.Undone.Remaining > 0:
		add("Undone", Warn, "in part; not taken back: "+text.Count(r.Undone.Remaining, "landing"))
	case r.Undone != nil && r.Undone.Reverted:
		add("Undone", Warn, "reverted by commit "+text.Commit(r.Undone.Commit))
	case r.Undone != nil:
		add("Undone", Warn, "the run's changes were taken back")
	case result.Landed || r.Result == nil && r.Landed != nil:
		add("Landed", Good, work+r.landedWhere())
	case r.Meta.Mode == event.ModeExec:
		add("Changed", Good, text.List(result.Evidence.FilesChanged, few))
		if r.ChangesUndone > 0 {
			add("Undone", Warn, text.Count(r.ChangesUndone, "change"))
		}
	case r.Meta.DryRun:
		add("Dry run", Idle, "no thread was started")
	case r.Status() == Running:
	case merged > 0 && result.Branch != "":
		add("Not landed", Warn, append(text.Lines(result.NotLanded), "the result, "+work+", is on "+result.Branch)...)
	case result.NotLanded != "":
		add("Not landed", Warn, text.Lines(result.NotLanded)...)
	case len(r.Threads) > 0:
		add("Not landed", Idle, "nothing was merged")
	}
	if len(left) > few+1 {
		left = append(left[:few], fmt.Sprintf("and %s more: swarm show %s", text.Number(len(left)-few), r.ID()))
	}
	add("Not merged", Bad, left...)
	add("Changed nothing", Warn, text.List(unchanged, 2*few))
	add("Discarded", Idle, text.List(discarded, few))
	if p := r.Progress; p.QueriesFailed > 0 {
		add("Queries", Bad, fmt.Sprintf("%s of %s failed", text.Number(p.QueriesFailed), text.Number(p.Queries)))
	}
	if b := result.BlockedOn; b != nil {
		add("Blocked", Warn, fmt.Sprintf("the %s grant is needed for: %s", b.Grant, text.Line(b.Command, 200)), b.Reason)
	}
	add("Cost", Idle, text.Spend(r.Spent()))
	add("Next", Active, r.Next())
	return facts
}

// Counts says in one line how far the last attempt has come.
func (r *Run) Counts() string {
	var parts []string
	part := func(noun string, all, ended, failed int) {
		if all == 0 {
			return
		}
		s := fmt.Sprintf("%s of %s ended", text.Number(ended), text.Count(all, noun))
		if failed > 0 {
			s += fmt.Sprintf(" (%s not done)", text.Number(failed))
		}
		parts = append(parts, s)
	}
	p := r.Progress
	part("thread", p.Threads, p.ThreadsEnded, p.ThreadsFailed)
	part("query", p.Queries, p.QueriesEnded, p.QueriesFailed)
	if text.Used(r.Usage) {
		parts = append(parts, "cost "+text.Cost(r.Usage))
	}
	return cmp.Or(strings.Join(parts, ", "), "no thread or query")
}

// Spent is the usage of the whole run.
func (r *Run) Spent() event.Usage {
	if r.Result != nil && !text.Used(r.Usage) {
		return event.Usage(r.Result.Usage)
	}
	return r.Usage
}

// Next is the command that carries on from here, or "".
func (r *Run) Next() string {
	switch {
	case r.Status() == Running:
		return ""
	case r.Result == nil:
		return "swarm resume " + r.ID()
	case r.Result.Next == "" && r.Result.Landed:
		return "swarm diff " + r.ID()
	case r.Result.Next == "" && r.Undone == nil && len(r.Threads) > 0:
		return "swarm show " + r.ID()
	}
	return r.Result.Next
}

// Standing returns the threads that count towards the run's outcome: not those that an edited plan no longer asks for.
func (r *Run) Standing() []*Thread {
	if r.Result == nil || len(r.Result.Threads) == 0 {
		return r.Current()
	}
	threads := make([]*Thread, len(r.Result.Threads))
	for i, report := range r.Result.Threads {
		threads[i] = r.thread(report.ID)
	}
	return threads
}

func (r *Run) sortThreads() (merged int, left, unchanged, discarded []string) {
	for _, t := range r.Standing() {
		why := t.Problem()
		switch {
		case t.Unchanged():
			unchanged = append(unchanged, t.Label())
		case t.Merged:
			merged++
		case t.Discarded:
			discarded = append(discarded, t.Label())
		case why == "" && (t.ReplacedBy != "" || t.Status == event.ThreadPlanned || r.Status() == Running):
		default:
			line := t.Label() + ": " + cmp.Or(why, "done, but left unmerged")
			if len(t.Files) > 0 && t.Branch != "" {
				line += "; its work is on " + t.Branch
			}
			left = append(left, line)
		}
	}
	return merged, left, unchanged, discarded
}

func describeWork(merged int, result *event.Result) string {
	work := text.Count(merged, "thread")
	if n := len(result.Evidence.FilesChanged); n > 0 {
		work += " (" + text.Count(n, "file") + ")"
	}
	return work
}

func (r *Run) landedWhere() string {
	switch l := r.Landed; {
	case l == nil:
		return ""
	case l.Uncommitted:
		return " as uncommitted edits"
	default:
		return fmt.Sprintf(" on %s, at %s", cmp.Or(strings.TrimPrefix(l.Branch, "refs/heads/"), "the detached HEAD"), text.Commit(l.To))
	}
}
