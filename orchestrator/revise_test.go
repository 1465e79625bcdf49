package orchestrator

import (
	"fmt"
	"strings"
	"testing"

	"swarm/internal/gittest"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

func (r *rig) revise(revision Revision) *event.Result {
	r.t.Helper()
	s, err := r.engine.Revise(r.t.Context(), r.id, revision, Overrides{})
	r.must(err)
	s.runner = r
	return r.drive(r.t.Context(), s)
}

func (r *rig) reject(ids ...string) *event.Result { return r.revise(Revision{Reject: ids}) }

func (r *rig) land() *event.Result {
	r.t.Helper()
	s, err := r.engine.Land(r.t.Context(), r.id, Overrides{})
	r.must(err)
	s.runner = r
	defer func() { r.must(s.Close()) }()
	return s.Drive(r.t.Context(), func(event.Event) {}, nil)
}

func (r *rig) undo() {
	r.t.Helper()
	_, err := r.engine.Undo(r.t.Context(), r.id, UndoOptions{})
	r.must(err)
}

func (r *rig) wantSpent(usd float64) {
	r.t.Helper()
	if spent := state.New(r.log()...).Usage.CostUSD; spent != usd {
		r.t.Fatalf("the run has spent $%v, want $%v: %v\n%s", spent, usd, r.started, r.notices())
	}
}

func (r *rig) wantShared(want string) {
	r.t.Helper()
	if got := r.repo.Git("show", "HEAD:shared"); got != want {
		r.t.Fatalf("shared holds %q, want %q", got, want)
	}
}

// inWaves is a plan that merges each wave of agents. "$" starts a command.
func inWaves(waves ...[]string) func(*calls) {
	return func(c *calls) {
		for _, wave := range waves {
			var tasks []protocol.Task
			for _, words := range wave {
				if command, ok := strings.CutPrefix(words, "$"); ok {
					tasks = append(tasks, protocol.Task{Command: command})
				} else {
					tasks = append(tasks, protocol.Task{Prompt: words})
				}
			}
			if c.threads(tasks...); c.ctx.Err() != nil {
				return
			}
			c.merge()
		}
	}
}

const noLand, verify = "--no-land=true", "--verify=check"

func TestReject(t *testing.T) {
	inBubble(t, "later waves and repairs are kept for nothing, and a resume agrees", func(t *testing.T, r *rig) {
		plan := inWaves([]string{"write=a", "append=shared x", "append=shared y"}, []string{"write=b", "$write=c"})
		r.want(r.run(plan, verify), event.Done, "a b c shared")
		r.wantSpent(5)
		if _, err := r.engine.Revise(t.Context(), r.id, Revision{Reject: []string{"t1"}}, Overrides{}); err == nil {
			t.Fatal("a run that has landed was revised")
		}
		r.undo()
		result := r.reject("t1")
		r.want(result, event.Done, "shared")
		if !strings.Contains(r.notices(), "t5, t6 started from that work") || result.Threads[0].Rejected != "user" || result.Next != "swarm land "+r.id {
			t.Errorf("%+v\n%s", result, r.notices())
		}
		r.want(r.land(), event.Done, "b c shared")
		r.want(r.run(plan), event.Done, "b c shared")
		r.wantShared("mended by t4")
		r.wantSpent(5)
	})
	inBubble(t, "a repair goes with its rival", func(t *testing.T, r *rig) {
		r.run(inWaves([]string{"append=shared x", "append=shared y"}), noLand)
		r.reject("t1")
		r.land()
		r.wantShared("append=shared y")
	})
	inBubble(t, "work that rests on it is left out, and never brings it back", func(t *testing.T, r *rig) {
		plan := inWaves([]string{"write=a append=shared", "write=k"}, []string{"append=shared write=b"}, []string{"write=c"})
		r.run(plan, noLand, verify)
		if result := r.reject("t1"); result.Status != event.Partial || result.Threads[2].Rejected != "conflict" {
			t.Fatalf("%+v", result)
		}
		r.wantSpent(4)
		r.want(r.run(plan, "--no-land=false"), event.Done, "b c k shared")
		r.wantSpent(5)
	})
	inBubble(t, "after the user has reset the landing away", func(t *testing.T, r *rig) {
		r.run(inWaves([]string{"write=a", "write=b"}))
		r.repo.Git("reset", "-q", "--hard", "HEAD~")
		if r.reject("t1"); !strings.Contains(r.notices(), "no longer has the commits") {
			t.Error(r.notices())
		}
		r.want(r.land(), event.Done, "b shared")
	})
	inBubble(t, "of the only thread", func(t *testing.T, r *rig) {
		r.run(inWaves([]string{"write=a"}), noLand)
		if result := r.reject("t1"); result.Status != event.Done || result.Commit != "" || r.repo.Git("branch", "--list", "*/result") != "" {
			t.Fatalf("%+v", result)
		}
		r.want(r.land(), event.Errored, "shared")
		r.revise(Revision{Redo: map[string]string{"t1": "write=better"}})
		r.want(r.land(), event.Done, "better shared")
	})
	for id, files := range map[string]string{"t1": "c shared", "t2": "a c shared"} {
		inBubble(t, "in a chain, of "+id, func(t *testing.T, r *rig) {
			plan := func(c *calls) {
				c.agent("write=a")
				c.threads(protocol.Task{Prompt: "write=b", From: "t1"}, protocol.Task{Prompt: "write=c"})
				if m := c.merge("t2", "t3"); !m.Success {
					t.Error(m.Result)
				}
			}
			r.run(plan, noLand)
			r.reject(id)
			r.want(r.land(), event.Done, files)
			r.want(r.run(plan), event.Done, files)
			r.wantSpent(3)
		})
	}
	inBubble(t, "a failure that another thread went on from carries nothing back", func(t *testing.T, r *rig) {
		r.run(func(c *calls) {
			inWaves([]string{"write=a"})(c)
			c.agent("write=b fail")
			c.threads(protocol.Task{Prompt: "write=c", From: "t2"})
			c.merge()
		}, noLand)
		r.want(r.reject("t1"), event.Done, "shared")
		r.want(r.land(), event.Done, "b c shared")
		r.wantSpent(3)
	})
	inBubble(t, "of a failed thread ends a partial run, and runs no other", func(t *testing.T, r *rig) {
		r.run(inWaves([]string{"write=a", "fail one", "fail two"}), noLand)
		r.want(r.reject("t2"), event.Partial, "shared")
		r.want(r.reject("t3"), event.Done, "shared")
		r.wantSpent(3)
	})
}

func TestRedo(t *testing.T) {
	inBubble(t, "a thread that failed joins the result", func(t *testing.T, r *rig) {
		plan := inWaves([]string{"write=a", "fail"}, []string{"write=c"})
		r.run(plan, noLand)
		r.want(r.revise(Revision{Redo: map[string]string{"t2": "write=b"}}), event.Done, "shared")
		r.want(r.run(plan, "--no-land=false"), event.Done, "a b c shared")
		r.wantSpent(4)
	})
	inBubble(t, "takes back a thread that a resume has left out", func(t *testing.T, r *rig) {
		plan := inWaves([]string{"write=a", "write=b"})
		r.run(plan, noLand)
		r.reject("t1")
		r.run(plan)
		r.want(r.revise(Revision{Redo: map[string]string{"t1": "write=better"}}), event.Done, "shared")
		r.want(r.land(), event.Done, "b better shared")
	})
	inBubble(t, "beside the reject of what it started from", func(t *testing.T, r *rig) {
		r.run(inWaves([]string{"write=a"}, []string{"write=b"}), noLand)
		r.revise(Revision{Reject: []string{"t1"}, Redo: map[string]string{"t2": "write=better"}})
		r.want(r.land(), event.Done, "better shared")
	})
	inBubble(t, "that fails leaves the old work out", func(t *testing.T, r *rig) {
		r.run(inWaves([]string{"write=a", "write=b", "write=c"}), noLand)
		r.want(r.revise(Revision{Redo: map[string]string{"t1": "fail"}}), event.Partial, "shared")
		r.revise(Revision{Redo: map[string]string{"t2": "write=better"}})
		r.want(r.land(), event.Done, "better c shared")
		r.wantSpent(5)
	})
}

// Wherever the log ends, the work that the user turned down does not land, and the same command or a resume finishes the job.
func TestARevisionCutShort(t *testing.T) {
	plan := inWaves([]string{"write=a", "write=b"}, []string{"write=c"})
	revision := Revision{Reject: []string{"t1"}, Redo: map[string]string{"t2": "write=better"}}
	for cut := 3; cut < 20; cut += 2 {
		inBubble(t, fmt.Sprint(cut), func(t *testing.T, r *rig) {
			r.run(plan, noLand)
			before := len(r.log())
			r.revise(revision)
			r.cutLog(min(before+cut, len(r.log())-1))
			if _, err := r.engine.Land(t.Context(), r.id, Overrides{}); err == nil {
				t.Fatal("a result that is half built can land")
			}
			if cut%4 == 1 {
				r.run(plan)
			} else {
				r.revise(revision)
			}
			r.want(r.land(), event.Done, "better c shared")
			if r.started["write=a"] != 1 || r.started["write=c"] != 1 || len(state.New(r.log()...).Thread("t2").Feedback) != 1 {
				t.Error(r.started)
			}
		})
	}
}

func TestSample(t *testing.T) {
	var nine []string
	for i := range 9 {
		nine = append(nine, fmt.Sprint("write=", i+1))
	}
	inBubble(t, "is spread, and a resume pays for the rest", func(t *testing.T, r *rig) {
		plan := inWaves([]string{"$write=first"}, nine, []string{"write=last"})
		r.sample = 3
		result := r.run(plan, verify, "--jobs=2", "--budget=5")
		r.want(result, event.Sampled, "shared")
		if got := fmt.Sprint(result.Evidence.FilesChanged, result.Sample.Threads, result.Sample.Held, result.Sample.Whole.CostUSD); got != "[2 5 8 first] [t3 t6 t9] 6 9" {
			t.Error(got)
		}
		if result.Next != "swarm resume "+r.id+" --budget 10" {
			t.Error(result.Next)
		}
		r.want(r.reject("t3"), event.Sampled, "shared")
		r.sample = 2
		r.want(r.run(plan), event.Sampled, "shared")
		r.wantSpent(5)
		r.want(r.run(plan, "--budget=20"), event.Done, "1 3 4 5 6 7 8 9 first last shared")
		r.wantSpent(10)
	})
	inBubble(t, "that fails verify is partial, with no repair and no landing", func(t *testing.T, r *rig) {
		r.sample = 2
		result := r.run(inWaves([]string{"write=a", "write=bad", "write=c", "write=d"}), verify)
		r.want(result, event.Partial, "shared")
		r.wantSpent(2)
		if result.Next != "swarm resume "+r.id {
			t.Error(result.Next)
		}
	})
	inBubble(t, "of more than there is lands nothing", func(t *testing.T, r *rig) {
		r.sample = 5
		r.want(r.run(inWaves(nine[:2], nine[2:4])), event.Done, "shared")
		r.want(r.land(), event.Done, "1 2 3 4 shared")
	})
}

func TestRebase(t *testing.T) {
	inBubble(t, "keeps what applies, and repairs what conflicts", func(t *testing.T, r *rig) {
		plan := inWaves([]string{"write=a", "append=shared"}, []string{"write=b", "$write=c"})
		r.run(plan, noLand, verify)
		r.repo.Commit(gittest.Files{"shared": "theirs\n"})
		if result := r.run(plan, "--no-land=false"); result.Next != "swarm resume "+r.id+" --rebase" {
			t.Fatalf("%+v", result)
		}
		r.rebase = true
		r.want(r.run(plan), event.Done, "a b c shared")
		r.wantShared("mended by t5")
		r.want(r.run(plan), event.Done, "a b c shared")
		r.wantSpent(4)
	})
	inBubble(t, "onto a rewritten branch", func(t *testing.T, r *rig) {
		plan := inWaves([]string{"write=a"})
		r.run(plan, noLand)
		r.repo.Git("commit", "--amend", "-qm", "Reworded")
		r.rebase = true
		r.want(r.run(plan, "--no-land=false"), event.Done, "a shared")
		r.wantSpent(1)
	})
	inBubble(t, "does not repeat what has landed, until that is undone", func(t *testing.T, r *rig) {
		plan := inWaves([]string{"$append=shared", "flaky write=b"})
		r.want(r.run(plan, verify), event.Partial, "shared")
		r.repo.Commit(gittest.Files{"theirs": ""})
		r.rebase = true
		r.want(r.run(plan), event.Done, "b shared theirs")
		r.wantShared("append=shared")
		r.undo()
		r.wantShared("")
		r.want(r.run(plan), event.Done, "b shared theirs")
		r.wantShared("append=shared")
		r.wantSpent(2)
	})
}
