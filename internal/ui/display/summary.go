package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/failure"
	"swarm/internal/text"
	"swarm/internal/ui/format"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// Fact is one line of a summary. A Fact with no Label goes on from the one before.
type Fact struct {
	Label, Text string
	Style       format.Style
}

// Summary says what landed, what did not and why, the cost and the next
// command. It names at most few threads of a kind, and is fit for a terminal.
func (r *Run) Summary(few int) []Fact {
	var facts []Fact
	add := func(label string, style format.Style, lines ...string) {
		for _, line := range lines {
			if line != "" {
				facts, label = append(facts, Fact{label, text.Line(line, 2000), style}), ""
			}
		}
	}
	result := cmp.Or(r.Result, &event.Result{Usage: event.Total(r.Usage)})
	threads := r.fates()
	merged, left := threads.merged, threads.left

	if landed := r.LastLanded(); landed != nil {
		merged = cmp.Or(merged, len(landed.Threads))
	}
	undone := r.Undone != nil && r.undoneAfter == len(r.Attempts) // or a later attempt has more to say
	switch work := describeWork(merged, result); {
	case undone && r.Undone.Remaining > 0:
		add("Undone", format.Warn, "in part; not taken back: "+text.Count(r.Undone.Remaining, "landing"))
	case undone && r.Undone.Reverted:
		add("Undone", format.Warn, "reverted by commit "+format.Commit(r.Undone.Commit))
	case undone:
		add("Undone", format.Warn, "the run's changes were taken back")
	case result.Landed || len(r.Landed) > 0 && (r.Result == nil || r.LastLanded().Result == result.Commit && result.Status == event.Interrupted):
		add("Landed", format.Good, work+r.landedWhere())
	case len(result.Pulls) > 0:
		add("Requests", format.Good, pullLines(result.Pulls, few)...)
		add("Not sent", format.Warn, text.Lines(result.NotLanded)...)
	case r.Meta.Mode == event.ModeExec:
		add("Changed", format.Good, text.List(result.Evidence.FilesChanged, few))
		if r.ChangesUndone > 0 {
			add("Undone", format.Warn, text.Count(r.ChangesUndone, "change"))
		}
	case r.Meta.DryRun:
		add("Dry run", format.Faint, "no thread was started")
	case r.Status() == Running:
	case merged > 0 && result.Branch != "":
		add("Not landed", format.Warn, append(text.Lines(result.NotLanded), "the result, "+work+", is on "+result.Branch)...)
	case result.NotLanded != "":
		add("Not landed", format.Warn, text.Lines(result.NotLanded)...)
	case merged > 0 && r.Result == nil:
		add("Not landed", format.Warn, "the run was cut short, with "+work+" merged")
	case len(r.Threads) > 0:
		add("Not landed", format.Faint, "nothing was merged")
	}
	if result.FailsVerify {
		add("", format.Warn, "Commit a fix there or on your own branch. Then, from your own, run: swarm land "+r.ID())
	}
	if len(left) > few+1 {
		left = append(left[:few], fmt.Sprintf("and %s more: swarm show %s", text.Number(len(left)-few), r.ID()))
	}
	add("Not merged", format.Bad, left...)
	if together := r.FailingTogether(); len(together) > 0 {
		add("Failing", format.Bad, slices.Concat(
			[]string{text.List(state.IDs(together), few) + " fail verify together, and none is to blame alone:"},
			text.Lines(failure.Excerpt(together[0].Rejection.Detail, 5)),
			[]string{fmt.Sprintf("They are merged on %s. Commit a fix there. Then, from your own branch, run: swarm land %s", state.FailingBranch(r.ID()), r.ID())})...)
	}
	add("Look at", format.Warn, threads.concerns[:min(len(threads.concerns), 2*few)]...)
	add("Unread", format.Warn, r.unread()...)
	add("Flaky", format.Warn, r.flaky())
	add("Not started", format.Warn, text.List(threads.skipped, 3))
	add("Changed nothing", format.Warn, text.List(threads.unchanged, 2*few))
	add("Rejected by you", format.Faint, text.List(threads.turnedDown, few))
	add("Discarded", format.Faint, text.List(threads.discarded, few))
	if p := r.Progress; p.QueriesFailed > 0 {
		add("Queries", format.Bad, fmt.Sprintf("%s of %s failed", text.Number(p.QueriesFailed), text.Number(p.Queries)))
	}
	if b := result.BlockedOn; b != nil {
		add("Blocked", format.Warn, fmt.Sprintf("the %s grant is needed for: %s", b.Grant, text.Line(b.Command, 200)), b.Reason)
	}
	add("Cost", format.Faint, format.Spend(r.Spent()))
	if s := result.Sample; s != nil {
		add("Sample", format.Active, r.sampleLines(s)...)
	} else if n := result.Needs; n != nil {
		var what []string
		if n.Threads > 0 {
			what = append(what, text.Count(n.Threads, "unfinished thread"))
		}
		if n.Queries > 0 {
			what = append(what, text.Count(n.Queries, "query"))
		}
		add("Needs", format.Warn, fmt.Sprintf("about %s more, for %s", format.Dollars(n.USD), cmp.Or(strings.Join(what, " and "), "the next call")))
	}
	add("Next", format.Active, r.Next())
	return facts
}

// sampleLines says what a sample has run, and what follows from that. Its plan was stopped, so later batches are unknown.
func (r *Run) sampleLines(s *event.Sampling) []string {
	ran := fmt.Sprintf("%s of %s ran", text.Number(len(s.Threads)), text.Count(len(s.Threads)+s.Held, "agent"))
	if len(s.Threads) == 0 {
		return []string{ran + " to the end"}
	}
	later := "more"
	if !s.Whole.Unpriced {
		later = "about " + format.Dollars((s.Whole.CostUSD-r.Usage.CostUSD)/float64(s.Held)) + " more"
	}
	return []string{ran + "; " + Estimate(event.Usage(s.Whole)) + ",", "and " + later + " for each agent that the plan asks for after these"}
}

// Estimate says what the whole of a sampled run would use.
func Estimate(whole event.Usage) string {
	if whole.Unpriced {
		return "the whole run would use about " + text.Number(int(whole.InputTokens+whole.OutputTokens)) + " tokens"
	}
	return "the whole run would cost about " + format.Dollars(whole.CostUSD)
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
	if format.Used(r.Usage) {
		parts = append(parts, "cost "+format.Cost(r.Usage))
	}
	return cmp.Or(strings.Join(parts, ", "), "no thread or query")
}

// Spent is the usage of the whole run.
func (r *Run) Spent() event.Usage {
	if r.Result != nil && !format.Used(r.Usage) {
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
		return r.Run.Next(nil).Command(r.ID())
	case r.Result.Next == "" && len(r.Result.Pulls) > 0 && r.Result.Pulls[0].Number > 0:
		return state.Next{Action: state.Follow}.Command(r.ID())
	case r.Result.Next == "" && r.Result.Landed:
		return "swarm review " + r.ID()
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
	var threads []*Thread
	for _, report := range r.Result.Threads { // a landing has asked for none itself
		if t := r.Thread(report.ID); t != nil {
			threads = append(threads, t)
		}
	}
	return threads
}

// fates are a run's threads, sorted by what became of them.
type fates struct {
	merged int
	// left has a line for each thread whose work is not in the result, those in trouble first.
	left []string
	// concerns has a line for each merged thread that did what verify does not vouch for.
	concerns []string
	// These hold labels.
	skipped, unchanged, turnedDown, discarded []string
}

func (r *Run) fates() (f fates) {
	var unmerged []string
	together := r.FailingTogether()
	for _, t := range r.Standing() {
		branch := ""
		if len(t.FilesChanged) > 0 && t.Branch != "" {
			branch = "; its work is on " + t.Branch
		}
		if len(t.Concerns) > 0 && t.Merged {
			f.concerns = append(f.concerns, t.Label()+" "+strings.Join(t.Concerns, "; "))
		}
		switch why := t.Problem(); {
		case slices.Contains(together, t.Thread): // they have a line in common
		case t.Unchanged():
			f.unchanged = append(f.unchanged, t.Label())
		case t.Merged && t.Repairs != nil: // it counts as the thread that it mended
		case t.Merged:
			f.merged++
		case t.TurnedDown:
			f.turnedDown = append(f.turnedDown, t.Label())
		case t.Discarded:
			f.discarded = append(f.discarded, t.Label())
		case t.Skipped():
			f.skipped = append(f.skipped, t.Label())
		case why != "":
			f.left = append(f.left, t.Label()+": "+why+branch)
		case t.Done() && t.Repairs != nil && t.Repairs.Rejection != nil:
			unmerged = append(unmerged, t.Label()+": did not get "+t.Repairs.ID+" merged"+branch)
		case t.Status == event.ThreadDone && t.ReplacedBy() == nil && r.Status() != Running:
			unmerged = append(unmerged, t.Label()+": done, but left unmerged"+branch)
		}
	}
	f.left = append(f.left, unmerged...)
	return f
}

// unread has a line for each model that finished before it could read the user's message.
func (r *Run) unread() (lines []string) {
	for _, t := range r.Standing() {
		if t.Unread > 0 && t.Done() {
			lines = append(lines, fmt.Sprintf("%s had finished before your message. To give it feedback, see: swarm redo --help", t.Label()))
		}
	}
	if r.Own.Unread > 0 && r.Status() != Running {
		lines = append(lines, "the planner has not read your message. It will if you run: swarm resume "+r.ID())
	}
	return lines
}

// flaky says how often a tree has passed verify after failing it, and with what error, or is "".
func (r *Run) flaky() string {
	passes := slices.DeleteFunc(slices.Clone(r.Verifies), func(v *Verify) bool { return !v.Flaky })
	if len(passes) == 0 {
		return ""
	}
	line := fmt.Sprintf("verify failed and then passed on %s", text.Count(len(passes), "tree"))
	if i := slices.IndexFunc(r.Verifies, func(v *Verify) bool { return v.Key == passes[0].Key && !v.OK }); i >= 0 {
		line += ": " + failure.Excerpt(r.Verifies[i].Output, 1)
	}
	return line
}

// pullLines names every part, since no other view does.
func pullLines(pulls []event.Pull, few int) (lines []string) {
	for _, p := range pulls {
		line := cmp.Or(p.URL, p.Branch) + ": " + p.Title + ", " + text.Count(len(p.Files), "file")
		if len(p.Joins) > 0 {
			line += ", joining " + text.List(p.Joins, few) + ", which pass verify only together"
		}
		if p.Problem != "" {
			line += ". NOT UPDATED: " + p.Problem
		}
		lines = append(lines, line)
	}
	return lines
}

func describeWork(merged int, result *event.Result) string {
	work := text.Count(merged, "thread")
	if n := len(result.Evidence.FilesChanged); n > 0 {
		work += " (" + text.Count(n, "file") + ")"
	}
	return work
}

func (r *Run) landedWhere() string {
	switch l := r.LastLanded(); {
	case l == nil:
		return ""
	case l.Uncommitted:
		return " as uncommitted edits"
	default:
		return fmt.Sprintf(" on %s, at %s", cmp.Or(strings.TrimPrefix(l.Branch, "refs/heads/"), "the detached HEAD"), format.Commit(l.To))
	}
}
