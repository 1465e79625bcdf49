package state_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// fold reads a log in short form: events between semicolons, each a verb and its words.
func fold(t *testing.T, log string) *state.Run {
	t.Helper()
	run, request, turn := state.New(), 0, 0
	for item := range strings.SplitSeq("meta;"+log, ";") {
		w := append(strings.Fields(item), "", "", "")
		thread := func(b event.Body) { run.Apply(event.Event{Thread: w[1], Body: b}) }
		apply := func(bodies ...event.Body) {
			for _, b := range bodies {
				run.Apply(event.Event{Body: b})
			}
		}
		rest := slices.DeleteFunc(slices.Clone(w[1:]), func(s string) bool { return s == "" })
		switch w[0] {
		case "meta": // GRANT...
			request = 0
			apply(&event.Meta{Grants: rest}, &event.Origin{Base: "base"}, &event.LoopStarted{})
		case "agent", "command", "look": // ID [from|repairs|retries|quotes OTHER]
			q := &event.ThreadQueued{Key: "key" + w[1] + "-1", Base: "base", Task: protocol.Task{Prompt: "p", ReadOnly: w[0] == "look"}}
			if w[0] == "command" {
				q.Task = protocol.Task{Command: "c"}
			}
			if field := map[string]*string{"from": &q.Task.From, "repairs": &q.Repairs, "retries": &q.Retries, "quotes": &q.Task.Context}[w[2]]; field != nil {
				*field = w[3]
			}
			thread(q)
		case "done", "unchanged", "failed", "budget", "blocked", "cancelled", "planned": // ID [ERROR]
			f := &event.ThreadFinished{Status: event.ThreadStatus(w[0]), Base: "base", Commit: "work" + w[1], Error: w[2]}
			switch w[0] {
			case "unchanged":
				f.Status, f.Commit = event.ThreadDone, "base"
			case "blocked":
				f.BlockedOn = &event.BlockedOn{Grant: "network"}
			}
			thread(&event.ThreadStarted{Base: "base"})
			thread(f)
		case "paid":
			thread(&event.Usage{InputTokens: 1})
		case "discard":
			thread(&event.ThreadDiscarded{})
		case "merging":
			request++
			apply(&event.MergeStarted{Request: request, Threads: rest})
		case "merged":
			apply(&event.MergeFinished{Request: request, Key: "m", Merged: rest, Commit: strings.Join(rest, "+")})
		case "rejected":
			apply(&event.MergeFinished{Request: request, Key: "m", Rejected: []protocol.Rejection{{ID: w[1], Reason: "conflict"}}})
		case "query": // KEY [ERROR [LOOP]]
			apply(&event.QueryStarted{Key: w[1]}, &event.QueryFinished{Key: w[1], Answer: "yes", Error: w[2], Loop: w[3], Cancelled: w[2] == "cancelled"})
		case "replayed": // KEY [ERROR]
			apply(&event.QueryReplayed{Key: w[1], Error: w[2]})
		case "child":
			apply(&event.LoopStarted{InLoop: event.InLoop{Loop: w[1], Depth: 1}})
		case "reply": // [KEY [nonfatal]]: the model answers a report of that query's failure
			turn++
			reply := &event.LoopReply{Turn: turn}
			if w[1] != "" {
				reply.Failed = []event.FailedQuery{{Key: w[1], Error: "told", NonFatal: w[2] != ""}}
			}
			apply(reply)
		case "cell": // TURN
			apply(&event.CellStarted{Turn: int(w[1][0] - '0')})
		case "mistake":
			apply(&event.Mistake{Text: w[1]})
		case "verify": // TREE passes|fails|hangs
			apply(&event.VerifyFinished{Key: w[1], OK: w[2] == "passes", TimedOut: w[2] == "hangs"})
		case "end": // STATUS
			apply(&event.Result{Status: event.Status(w[1])})
		case "":
		default:
			t.Fatalf("no event is called %q", w[0])
		}
	}
	return run
}

func TestVerdict(t *testing.T) {
	overCap := errors.New("over the cap")
	for _, c := range []struct {
		log  string
		end  state.Ending
		want string
	}{
		{log: "", want: "done"},
		{log: "agent t1; done t1; merging t1; merged t1", want: "done"},
		{log: "agent t1; unchanged t1; look t2; done t2", want: "done"},
		{log: "agent t1; done t1", want: "partial: t1 left unmerged"},
		{log: "agent t1; failed t1; agent t2; done t2; merging t2; rejected t2", want: "partial: t1 did not succeed; t2 rejected"},
		{log: "agent t1; failed t1; discard t1", want: "done"},
		{log: "agent t1; failed t1; agent t2 retries t1; unchanged t2", want: "done"},
		{log: "agent t1; failed t1; agent t2 from t1; done t2; merging t2; merged t2", want: "done"},
		{log: "agent t1; done t1; agent t2 from t1; unchanged t2", want: "partial: t2 left unmerged"},
		{log: "agent t1; done t1; agent t2 from t1; failed t2; discard t2", want: "partial: t1 left unmerged"},
		{log: "agent t1; failed t1; look t2 from t1; done t2", want: "partial: t1 did not succeed"},
		{log: "agent t1; done t1; end partial; meta", want: "done"},

		{log: "agent t1; budget t1 steps; agent t2; blocked t2", want: "budget: t1: steps"},
		{log: "agent t1; failed t1; agent t2; blocked t2", want: "blocked"},
		{log: "agent t1; budget t1; discard t1; agent t2; blocked t2; agent t3 from t2; done t3; merging t3; merged t3", want: "done"},
		{log: "agent t1; done t1; merging t1; agent t2 repairs t1; blocked t2; rejected t1", want: "blocked"},
		{log: "agent t1; done t1; merging t1; agent t2 repairs t1; budget t2; rejected t1; discard t1", want: "done"},

		{log: "query a no", want: "partial: 1 model call failed: no"},
		{log: "query a no; query a", want: "done"},
		{log: "query a cancelled", want: "done"},
		{log: "query a no; reply a", want: "partial: 1 model call failed"},
		{log: "query a no; reply a nonfatal", want: "done"},
		{log: "query a no; reply a nonfatal; meta; replayed a told", want: "done"},
		{log: "query a no; reply a; query a; meta; replayed a told", want: "partial: 1 model call failed: told"},
		{log: "query a no; reply a; query a; meta; replayed a told; replayed a", want: "done"},
		{log: "child c; query a no c; query b no c; query c gave-up", want: "partial: 1 model call failed: gave-up"},
		{log: "mistake typo", want: "partial: typo"},
		{log: "reply; cell 1; mistake typo; reply", want: "done"},
		{log: "reply; cell 1; mistake old; reply; meta; cell 1; mistake old; cell 2; mistake new", want: "partial: new"},

		{log: "agent t1; blocked t1", end: state.Ending{Interrupted: true, Err: overCap}, want: "interrupted"},
		{log: "agent t1; blocked t1", end: state.Ending{Err: errors.New("panic"), Cap: overCap}, want: "error: panic"},
		{end: state.Ending{Err: fmt.Errorf("asking: %w", overCap), Cap: overCap}, want: "budget: over the cap"},
		{log: "agent t1; blocked t1", end: state.Ending{Err: state.ErrWaiting}, want: "blocked"},
		{log: "agent t1; blocked t1; discard t1", end: state.Ending{Err: state.ErrWaiting}, want: "error: the run stopped before its end"},
	} {
		v := fold(t, c.log).Verdict(c.end)
		if got := fmt.Sprintf("%s: %s", v.Status, v.Error); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s\n got %s\nwant %s", c.log, got, c.want)
		}
	}
}

func TestWhatAResumeReusesOfAThread(t *testing.T) {
	const again = ""
	for log, want := range map[string]event.ThreadStatus{
		"agent t1; done t1; meta":                                 event.ThreadDone,
		"agent t1; done t1; meta; agent t1; meta":                 event.ThreadDone,
		"agent t1; failed t1; meta":                               again,
		"agent t1; failed t1; discard t1; end partial; meta":      event.ThreadFailed,
		"agent t1; failed t1; agent t2 from t1; meta":             event.ThreadFailed,
		"agent t1; failed t1; agent t2 retries t1; meta":          event.ThreadFailed,
		"agent t1; budget t1; discard t1; meta":                   again,
		"agent t1; budget t1; discard t1; reply; meta":            event.ThreadBudget,
		"agent t1; failed t1; reply; end interrupted; meta":       event.ThreadFailed,
		"agent t1; failed t1; reply; end partial; meta":           again,
		"agent t1; failed t1; meta; reply; meta":                  again,
		"agent t1; failed t1 E; agent t2 quotes E; done t2; meta": again,
		"agent t1; planned t1; reply; end done; meta":             again,

		"command t1; failed t1 E; agent t2 quotes E; done t2; end interrupted; meta": event.ThreadFailed,
		"command t1; failed t1 E; agent t2 quotes E; paid t2; meta":                  event.ThreadFailed,
		"command t1; failed t1 E; agent t2 quotes E; done t2; end partial; meta":     again,
		"command t1; failed t1 E; agent t2 quotes E; done t2; end error; meta; meta": again,
		"command t1; failed t1 E; agent t2 quotes E; done t2; meta network":          again,
		"command t1; failed t1 E; agent t2 quotes E; failed t2; meta":                again,
		"command t1; failed t1 E; agent t2 quotes other; done t2; meta":              again,
		"command t1; agent t2 quotes E; failed t1 E; done t2; meta":                  again,
	} {
		run := fold(t, log+"; "+strings.Fields(log)[0]+" t1")
		if got := cmp.Or(run.Saved(run.Thread("t1")).Outcome, &event.ThreadFinished{}).Status; got != want {
			t.Errorf("%s: got %q, want %q", log, got, want)
		}
	}
}

func TestAFailureKeepsItsWordsIfPaidWorkMayRestOnThem(t *testing.T) {
	for between, want := range map[string]string{
		"":                                 "second",
		"command t2 quotes first; done t2": "second",
		"agent t2 quotes first; failed t2": "second",
		"agent t2; done t2":                "second",
		"agent t2 quotes first; done t2":   "first",
		"agent t2 quotes first; paid t2":   "first",
		"query q":                          "first",
		"query q; meta; command t1; failed t1 other": "first",
	} {
		thread := fold(t, "command t1; failed t1 first;"+between+"; meta; command t1; failed t1 second").Thread("t1")
		if got := cmp.Or(thread.Answer, &thread.ThreadFinished).Error; got != want || thread.Report().Error != "second" {
			t.Errorf("after %q the plan gets %q, want %q; the result says %q", between, got, want, thread.Report().Error)
		}
	}
}

func TestWhatAResumeReusesOfAQuery(t *testing.T) {
	for log, want := range map[string]string{
		"query a; meta":                                       "yes",
		"query a no; meta":                                    "",
		"query a no; reply a":                                 "",
		"query a no; reply a; query a; meta":                  "told",
		"query a no; reply a; query a; meta; replayed a told": "yes",
		"query a no; reply a; end partial; meta":              "",
		"query a no; reply a nonfatal; end partial; meta":     "told",
	} {
		if got := cmp.Or(fold(t, log).Recall("a"), &event.QueryFinished{}); got.Answer+got.Error != want {
			t.Errorf("%s: got %+v, want %q", log, got, want)
		}
	}
}

func TestWhatAResumeReusesOfAVerifyRun(t *testing.T) {
	for log, kept := range map[string]bool{
		"verify a passes; end error; meta network":           true,
		"verify a fails; meta":                               true,
		"verify a fails; verify b passes; end budget; meta":  true,
		"verify a fails; verify b passes; end partial; meta": false,
		"verify a hangs; verify b passes; end partial; meta": false,
		"verify a fails; verify b passes; meta network":      false,
	} {
		if runs, _ := fold(t, log).Verified.Of("a"); (len(runs) > 0) != kept {
			t.Errorf("%s: kept are %v", log, runs)
		}
	}
}

func TestAReplayedMergeDoesNotMoveTheResultBack(t *testing.T) {
	const first = "agent t1; done t1; merging t1; merged t1;"
	const both = first + "agent t2; failed t2; agent t3 from t2; done t3; merging t3; merged t3;"
	for log, want := range map[string]string{
		both:                                     "t3 [t1 t3 t2]",
		both + "meta;" + first:                   "t3 [t1 t3 t2]",
		both + "meta;" + first + "end error":     "t3 [t1 t3 t2]",
		both + "meta;" + first + "end done":      "t1 [t1]",
		both + "meta; agent t4; merged t4; meta": "t4 [t4]",
	} {
		if best := fold(t, log).Best; fmt.Sprint(best.Commit, " ", state.IDs(best.Threads)) != want {
			t.Errorf("%s: got %s %v, want %s", log, best.Commit, state.IDs(best.Threads), want)
		}
	}
}

func TestARepairCountsOnlyInItsOwnMerge(t *testing.T) {
	const repaired = "agent t1; done t1; merging t1; agent t2 repairs t1; done t2;"
	for log, merged := range map[string]bool{repaired + "merged t1": true, repaired + "rejected t1; merging t1; merged t1": false} {
		if got := fold(t, log).Thread("t2").Merged; got != merged {
			t.Errorf("%s: merged is %v", log, got)
		}
	}
	if run := fold(t, repaired+"rejected t1; end partial; meta"); !run.Saved(run.Thread("t2")).RepairFailed {
		t.Error("a repair that did not work would be reused")
	}
}

func TestOrder(t *testing.T) {
	const both = "agent a; agent b;"
	for log, want := range map[string]string{
		"agent a; child c; query q no c; query c; done a; merging a; agent r repairs a; done r; merged a": "+a ?c -a <1 >1",
		// A step stands where the latest attempt took it.
		both + "cancelled a; done b; end interrupted; meta;" + both + "done b; done a": "+a +b -b -a",
		both + "done a; query q; done b; meta;" + both + "done a":                      "+a +b -a ?q -b",
		both + "done a; query q; done b; meta;" + both + "done a; done b; end done":    "+a +b -a ?q -b",
		both + "done a; query q; done b; meta;" + both + "replayed q; done b; done a":  "+a +b ?q -b -a",
		both + "done a; done b; meta; agent b; done b; end done":                       "+b -b",
	} {
		var got []string
		for _, step := range fold(t, log).Order.Steps() {
			got = append(got, string("+-?<>"[step.Kind])+strings.TrimSuffix(strings.TrimPrefix(step.Key, "key"), "-1"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", log, got, want)
		}
	}
}

// A resume would only replay a cap that the model has been told of, so it must not stop the loop.
func TestAThreadWhoseOutcomeStandsDoesNotWait(t *testing.T) {
	for _, outcome := range []string{"budget", "blocked"} {
		run := fold(t, "agent t1;"+outcome+" t1; agent t2 from t1; done t2; reply; discard t2")
		if got := run.Verdict(state.Ending{}); len(run.Waiting()) > 0 || got.Status != event.Partial {
			t.Errorf("%s: %v wait, and the run is %v", outcome, state.IDs(run.Waiting()), got)
		}
	}
}
