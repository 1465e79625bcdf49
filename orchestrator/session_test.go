package orchestrator

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// Each way in which a thread can go wrong, with each thing that a plan can do about it, and then a resume.
func TestAThreadGoesWrong(t *testing.T) {
	type outcome struct {
		status event.Status
		files  string
	}
	const none, good, both = "shared", "good shared", "good late shared"
	done := func(files string) [2]outcome { return [2]outcome{{event.Done, files}, {event.Done, files}} }
	for name, want := range map[string][2]outcome{
		"fail ignore":  {{event.Partial, good}, {event.Partial, good}},
		"fail discard": done(good),
		"fail retry":   {{event.Partial, good}, {event.Partial, good}},
		"fail from":    done(both),

		"flaky ignore":  {{event.Partial, good}, {event.Done, both}},
		"flaky discard": done(good),
		"flaky retry":   done(both),
		"flaky from":    done(both),

		"steps ignore":  {{event.OverBudget, none}, {event.Done, both}},
		"steps discard": {{event.Done, good}, {event.Done, both}},
		"steps retry":   {{event.OverBudget, none}, {event.Done, both}},
		"steps from":    done(both),

		"blocked ignore":  {{event.Blocked, none}, {event.Done, both}},
		"blocked discard": {{event.Done, good}, {event.Done, both}},
		"blocked retry":   {{event.Blocked, none}, {event.Done, both}},
		"blocked from":    done(both),
	} {
		inBubble(t, name, func(t *testing.T, r *rig) {
			trouble, remedy, _ := strings.Cut(name, " ")
			task := protocol.Task{Prompt: "write=late " + trouble}
			plan := func(c *calls) {
				switch result := c.threads(protocol.Task{Prompt: "write=good"}, task)[1]; {
				case result.Success:
				case remedy == "discard":
					c.discard(result.Thread)
				case remedy == "retry":
					c.threads(task)
				case remedy == "from":
					c.threads(protocol.Task{Prompt: "mend it", From: result.Thread})
				}
				c.merge()
			}
			r.want(r.run(plan, "--verify=check"), want[0].status, want[0].files)
			r.lifted = true
			r.want(r.run(plan), want[1].status, want[1].files)
			if r.started["write=good"] != 1 || r.started["mend it"] > 1 {
				t.Errorf("finished work ran again: %v", r.started)
			}
		})
	}
}

func fanOut(n int) func(*calls) {
	return func(c *calls) {
		var tasks []protocol.Task
		for i := range n {
			tasks = append(tasks, protocol.Task{Prompt: fmt.Sprintf("sleep=%dm write=%c", i+1, 'a'+i)})
		}
		c.threads(tasks...)
		c.merge()
	}
}

func TestACapHoldsAndAResumeRaisesIt(t *testing.T) {
	for _, jobs := range []int{1, 2, 8} {
		for _, limit := range []string{"--budget", "--max-threads"} {
			inBubble(t, fmt.Sprint(limit, " -j", jobs), func(t *testing.T, r *rig) {
				first := r.run(fanOut(6), limit+"=3", fmt.Sprint("--jobs=", jobs))
				r.want(first, event.OverBudget, "shared")
				if first.Usage.CostUSD != 3 || len(first.Evidence.FilesChanged) != 3 || r.most != min(jobs, 3) {
					t.Errorf("it spent $%v on %v, %d at once", first.Usage.CostUSD, first.Evidence.FilesChanged, r.most)
				}
				second := r.run(fanOut(6), limit+"=6")
				if r.want(second, event.Done, "a b c d e f shared"); second.Usage.CostUSD != 6 {
					t.Errorf("it spent $%v in all", second.Usage.CostUSD)
				}
			})
		}
	}
}

func TestACancelledThreadDoesNotWaitForASlot(t *testing.T) {
	inBubble(t, "", func(t *testing.T, r *rig) {
		result := r.run(func(c *calls) {
			began := time.Now()
			slow := c.host.Thread(c.ctx, protocol.Task{Command: "sleep=1h write=a"})
			queued, next := c.host.Thread(c.ctx, protocol.Task{Command: "write=b"}), c.host.Thread(c.ctx, protocol.Task{Command: "write=c"})
			c.Cancel(queued.ID)
			if status := queued.Wait().Status; status != "cancelled" || time.Since(began) > 0 {
				t.Errorf("it ended as %s, after %v", status, time.Since(began))
			}
			slow.Wait()
			next.Wait()
			c.discard(queued.ID)
			c.merge()
		}, "--jobs=1")
		if r.want(result, event.Done, "a c shared"); r.most != 1 {
			t.Errorf("%d threads ran at once", r.most)
		}
	})
}

func TestAnInterruptEndsEveryCall(t *testing.T) {
	inBubble(t, "", func(t *testing.T, r *rig) {
		r.want(r.run(func(c *calls) {
			time.AfterFunc(150*time.Second, c.interrupt)
			fanOut(5)(c)
		}, "--jobs=2"), event.Interrupted, "shared")
		r.want(r.run(fanOut(5)), event.Done, "a b c d e shared")
		if r.started["sleep=1m write=a"]+r.started["sleep=2m write=b"] != 2 {
			t.Errorf("finished work ran again: %v", r.started)
		}
	})
}

func TestRejectedThreadsAreRepairedOnce(t *testing.T) {
	plan := func(c *calls) {
		c.threads(protocol.Task{Prompt: "append=shared one"}, protocol.Task{Prompt: "append=shared two"},
			protocol.Task{Prompt: "write=bad write=a"}, protocol.Task{Command: "write=bad2"}, protocol.Task{Prompt: "write=b"})
		c.merge()
	}
	for flag, want := range map[string]struct {
		files, error string
		cost         float64
	}{"--no-repair=false": {"a b bad shared", "t4 rejected", 6}, "--no-repair=true": {"b shared", "t2, t3, t4 rejected", 4}} {
		inBubble(t, flag, func(t *testing.T, r *rig) {
			for range 2 {
				result := r.run(plan, "--verify=check", flag)
				if r.want(result, event.Partial, want.files); result.Error != want.error || result.Usage.CostUSD != want.cost {
					t.Errorf("%q, for $%v", result.Error, result.Usage.CostUSD)
				}
			}
		})
	}
}

// However a plan hands a failure to an agent, a resume finds that agent's work.
func TestPaidWorkKeepsTheAnswersThatItWasBuiltOn(t *testing.T) {
	for name, failure := range map[string]func(*calls) string{
		"a command that fails in other words": func(c *calls) string { return c.threads(protocol.Task{Command: "fail"})[0].Error },
		"a command that would pass now":       func(c *calls) string { return c.threads(protocol.Task{Command: "flaky"})[0].Result },
		"words that the plan has changed":     func(c *calls) string { return strings.ToUpper(c.threads(protocol.Task{Command: "fail"})[0].Error) },
		"an agent that fails in other words":  func(c *calls) string { return c.agent("fail").Error },
		"a conflict": func(c *calls) string {
			c.threads(protocol.Task{Command: "write=x"}, protocol.Task{Command: "append=shared 1"}, protocol.Task{Command: "append=shared 2"})
			return c.merge().Rejected[0].Detail
		},
		"a verify run": func(c *calls) string {
			c.threads(protocol.Task{Command: "write=bad"})
			return c.merge().Rejected[0].Detail
		},
	} {
		inBubble(t, name, func(t *testing.T, r *rig) {
			for attempt := range 3 {
				time.Sleep(time.Hour)
				r.run(func(c *calls) {
					c.threads(protocol.Task{Prompt: "write=fix", Context: failure(c)})
					if c.merge(); name == "a command that would pass now" {
						c.interrupt() // after a partial run, a resume is asked to try again
					}
				}, "--verify=check", "--no-land=true", fmt.Sprint("--no-sandbox=", attempt == 2 && name == "a verify run"))
				if r.started["write=fix"] != 1 || !strings.Contains(r.repo.Git("ls-tree", "swarm/"+r.id+"/result"), "fix") {
					t.Fatalf("attempt %d: %v\n%s", attempt+1, r.started, r.notices())
				}
			}
		})
	}
}

func TestAResumeSaysBeforeItReplacesFinishedWork(t *testing.T) {
	wave := func(first, second string) func(*calls) {
		return func(c *calls) {
			c.threads(protocol.Task{Prompt: first}, protocol.Task{Prompt: "write=same"})
			c.merge()
			c.agent(second)
			c.merge()
		}
	}
	for name, c := range map[string]struct {
		before, after func(*calls)
		notice, paid  string
	}{
		"a changed task": {wave("write=a", "write=b"), wave("write=a", "write=c"), "t4 (write=c) is a new task, and will be paid for. It may replace t3,", "t4"},
		"a changed base": {wave("append=shared flaky", "append=shared"), wave("append=shared flaky", "append=shared"), "t3 (append=shared) finished earlier", "t3"},
		"an added task":  {fanOut(2), fanOut(3), "", ""},
	} {
		inBubble(t, name, func(t *testing.T, r *rig) {
			r.run(c.before, "--no-land=true")
			r.run(c.after)
			if c.notice == "" && r.notices() != "" {
				t.Errorf("it said %q", r.notices())
			}
			said := slices.IndexFunc(r.events, func(e event.Event) bool {
				notice, ok := e.Body.(*event.Notice)
				return ok && strings.HasPrefix(notice.Text, c.notice)
			})
			started := slices.IndexFunc(r.events, func(e event.Event) bool { return e.Thread == c.paid && e.Body.Type() == "thread.started" })
			if c.notice != "" && (said < 0 || started < said) {
				t.Errorf("event %d starts %s, and event %d says so:\n%s", started, c.paid, said, r.notices())
			}
		})
	}
}

// lanes is a plan whose goroutines each append to one file and merge, so that every base depends on their order.
func lanes(random *rand.Rand) func(*calls) {
	type step struct {
		prompt string
		pause  time.Duration
	}
	all := make([][]step, 2+random.IntN(2))
	for lane := range all {
		for i := range 1 + random.IntN(2) {
			prompt := fmt.Sprintf("lane%d.%d sleep=%dms append=shared", lane, i, random.IntN(40_000))
			all[lane] = append(all[lane], step{prompt, time.Duration(random.IntN(20_000)) * time.Millisecond})
		}
	}
	return func(c *calls) {
		var wg sync.WaitGroup
		for _, steps := range all {
			wg.Go(func() {
				for _, s := range steps {
					c.sleep(s.pause)
					c.merge(c.agent(s.prompt).Thread)
				}
			})
		}
		wg.Wait()
	}
}

// A kill may come after any event. The resume then pays for nothing that had finished, however slow the plan's own steps are.
func TestAKillAtAnyPointCostsNothingThatHadFinished(t *testing.T) {
	for seed := range uint64(24) {
		inBubble(t, fmt.Sprint("seed ", seed), func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			plan := lanes(random)
			r.want(r.run(plan, "--no-land=true", "--budget=100"), event.Done, "shared")
			log := r.log()
			kept := 3 + random.IntN(len(log)-2)
			r.cutLog(kept)
			before := state.New(log[:kept]...)

			r.want(r.run(plan, "--no-land=false"), event.Done, "shared")
			for _, e := range r.events {
				if thread := before.Thread(e.Thread); e.Body.Type() == "thread.started" && thread != nil && thread.Done() {
					t.Errorf("%s had finished by event %d of %d, and ran again:\n%s", e.Thread, kept, len(log), r.notices())
				}
			}
		})
	}
}

func TestAResumeOfAChangedPlanPassesOverWhatIsGone(t *testing.T) {
	inBubble(t, "", func(t *testing.T, r *rig) {
		sequence := func(prompts ...string) func(*calls) {
			return func(c *calls) {
				for _, prompt := range prompts {
					c.agent(prompt)
				}
				c.merge()
			}
		}
		r.run(sequence("write=a", "write=b", "write=c", "write=d", "write=e", "write=f", "write=g", "write=h"), "--no-land=true")
		r.want(r.run(sequence("write=h", "write=b", "write=f", "write=d"), "--no-land=false"), event.Done, "b d f h shared")
		if slices.Max(slices.Collect(maps.Values(r.started))) != 1 {
			t.Errorf("finished work ran again: %v", r.started)
		}
	})
}

func TestAPlanThatNeverRestsIsNotHeldForEver(t *testing.T) {
	inBubble(t, "", func(t *testing.T, r *rig) {
		plan := func(c *calls) {
			var poller sync.WaitGroup
			var done atomic.Bool
			poller.Go(func() {
				for !done.Load() {
					c.start(&protocol.FilesRequest{})()
					c.sleep(10 * time.Second)
				}
			})
			if !c.threads(protocol.Task{Command: "flaky"})[0].Success {
				c.agent("write=why")
			}
			c.agent("write=a")
			c.merge()
			done.Store(true)
			poller.Wait()
		}
		r.want(r.run(plan), event.Partial, "shared")
		r.want(r.run(plan), event.Done, "a shared")
	})
}

// An interrupt may come at any time. Later resumes keep to the order in which the threads really ended.
func TestNoResumeAfterAnInterruptPaysAgain(t *testing.T) {
	for seed := range uint64(12) {
		inBubble(t, fmt.Sprint("seed ", seed), func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 1))
			plan := lanes(random)
			r.run(func(c *calls) {
				defer time.AfterFunc(time.Duration(random.IntN(60))*time.Second, c.interrupt).Stop()
				plan(c)
			}, "--no-land=true", "--budget=100")
			r.want(r.run(plan), event.Done, "shared")
			paid := maps.Clone(r.started)
			if r.want(r.run(plan), event.Done, "shared"); !maps.Equal(paid, r.started) {
				t.Errorf("%v became %v:\n%s", paid, r.started, r.notices())
			}
		})
	}
}

func TestEveryDeclaredCallIsAnswered(t *testing.T) {
	inBubble(t, "", func(t *testing.T, r *rig) {
		r.run(func(c *calls) {
			for _, kind := range protocol.Calls() {
				answer := c.start(kind.Request)()
				if err := protocol.ErrorOf(answer); answer.Type() != kind.Response.Type() || strings.Contains(fmt.Sprint(err), "cannot answer") {
					t.Errorf("%s got a %s: %v", kind.Request.Type(), answer.Type(), err)
				}
			}
		})
	})
}

func TestABatchResumesFromItsLog(t *testing.T) {
	inBubble(t, "", func(t *testing.T, r *rig) {
		batch := NewBatch()
		go func() {
			for _, task := range []protocol.Task{{Prompt: "write=a"}, {Prompt: "write=b", From: "t1"}, {Prompt: "sleep=1h write=unwanted"}, {Prompt: "write=c flaky"}} {
				if _, err := batch.Thread(task); err != nil {
					t.Error(err)
				}
			}
			if err := batch.Merge([]string{"t3"}); err != nil {
				t.Error(err)
			}
		}()
		r.want(r.drive(t.Context(), r.session(Request{Meta: event.Meta{Mode: event.ModeRun}, Batch: batch})), event.Partial, "shared")
		if _, err := batch.Thread(protocol.Task{Prompt: "late"}); err == nil {
			t.Error("a thread joined a batch that has ended")
		}
		r.want(r.drive(t.Context(), r.session(Request{})), event.Done, "a b c shared")
		if r.started["write=a"]+r.started["write=b"] != 2 || r.started["sleep=1h write=unwanted"] > 1 {
			t.Errorf("work ran again: %v", r.started)
		}
	})
}
