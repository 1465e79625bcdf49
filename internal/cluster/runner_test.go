package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"swarm/internal/budget"
	"swarm/internal/gittest"
	"swarm/internal/llm/llmtest"
	"swarm/internal/policy"
	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
)

func agentTask() protocol.Task {
	return protocol.Task{Prompt: "Go.", Agent: thread.Builtin, Model: "m"}
}

type askerFunc func(context.Context, policy.Ask) (policy.Answer, error)

func (f askerFunc) Ask(ctx context.Context, ask policy.Ask) (policy.Answer, error) {
	return f(ctx, ask)
}

func TestAsksAndCancelReachTheWorker(t *testing.T) {
	model := llmtest.Start(func(req llmtest.Request) llmtest.Reply {
		if req.Turn > 1 {
			return llmtest.Reply{Text: "done"}
		}
		return llmtest.Reply{Calls: []llmtest.Call{
			{Name: "write_file", Arguments: `{"path":"before.txt","content":"x"}`},
			{Name: "execute_command", Arguments: `{"command":"cat .env; touch ran.txt"}`},
		}}
	})
	defer model.Close()
	t.Setenv("SWARM_BASE_URL", model.URL)
	r := newTestRun(t)
	life, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	w := r.newWorker(policy.Secrets)
	working.Go(func() {
		if err := w.Work(life); err != nil {
			t.Error(err)
		}
	})

	var asks atomic.Int64
	for _, c := range []struct {
		answer policy.Answer // "" cancels the thread while it asks
		want   string
	}{
		{policy.Deny, "done 1 README before.txt"},
		{"", "cancelled 2 README before.txt"},
		{policy.Once, "done 3 README before.txt ran.txt"},
		{policy.ForRun, "done 4 README before.txt ran.txt"},
		{policy.Deny, "done 4 README before.txt ran.txt"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		r.asker = askerFunc(func(ctx context.Context, ask policy.Ask) (policy.Answer, error) {
			if asks.Add(1); ask.Grant != policy.Secrets || ask.Thread != "t1" {
				t.Errorf("asked %+v", ask)
			}
			if c.answer == "" {
				cancel()
				<-ctx.Done()
			}
			return c.answer, ctx.Err()
		})
		out, err := r.start(ctx, agentTask())()
		cancel()
		must(t, err)
		files := strings.Fields(r.dir.Git("ls-tree", "--name-only", "swarm/test/t1"))
		if got := fmt.Sprint(out.Status, " ", asks.Load(), " ", strings.Join(files, " ")); got != c.want {
			t.Errorf("answering %q: got %s (%s), want %s", c.answer, got, out.Error, c.want)
		}
	}
}

func TestOnlyTheTreeAndAnAgentsEventsAreTaken(t *testing.T) {
	t.Parallel()
	r := newTestRun(t)
	wait := r.start(t.Context(), agentTask())
	p := r.puppet()
	for _, b := range []event.Body{
		&event.ThreadFinished{Status: event.ThreadDone}, &event.VerifyFinished{OK: true}, &event.Meta{Flags: []string{"--no-sandbox"}},
		&event.RemoteEnded{Job: p.job}, &event.Usage{CostUSD: -5}, &event.Decision{Grant: "push", ForRun: true},
	} {
		p.Emit(b)
	}
	p.report(entry{Event: `{"type":"agent.step","messages":[],"commit":"--upload-pack=x"}`})
	p.report(entry{Event: "no JSON"})
	hold, err := p.Reserve(t.Context(), budget.Estimate{USD: 0.25})
	must(t, err)
	hold.Settle(event.Usage{CostUSD: -1})
	p.ends(event.ThreadDone, p.commit("new.txt", p.commit("hidden.txt", p.base)))
	out, err := wait()
	must(t, err)

	var types []string
	for _, e := range r.log.events {
		if !strings.HasPrefix(e.Body.Type(), "remote.") {
			types = append(types, e.Body.Type())
		}
	}
	if want := []string{"decision", "agent.step", "usage"}; !slices.Equal(types, want) {
		t.Errorf("the log has %v, want %v", types, want)
	}
	if logged[*event.Decision](r.log)[0].ForRun || logged[*event.AgentStep](r.log)[0].Commit != "" || r.budget.Spent().CostUSD != 0.25 {
		t.Errorf("a worker's word was taken for a grant, a commit or a refund: spent %v", r.budget.Spent())
	}
	if got := r.dir.Git("log", "--format=%s", "--name-only", p.base+".."+out.Commit); got != "ours\n\nnew.txt" {
		t.Errorf("the thread's history is %q", got)
	}
}

func TestBadWorkIsLeftToAnotherWorker(t *testing.T) {
	t.Parallel()
	for name, lie := range map[string]func(*puppet){
		"does not descend": func(p *puppet) { p.ends(event.ThreadDone, p.commit("new.txt")) },
		"hasDotgit":        func(p *puppet) { p.ends(event.ThreadDone, p.commit(".GIT", p.base)) },
		"cannot be":        func(p *puppet) { p.ends(event.ThreadPlanned, "") },
		"no header": func(p *puppet) {
			p.uploaded = p.commit("new.txt", p.base)
			must(p.t, p.space.store.put(p.life, workObject(p.lease, p.uploaded), "", strings.NewReader("junk\n")))
			p.ends(event.ThreadDone, p.uploaded)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTestRun(t)
			wait := r.start(t.Context(), agentTask())
			// With the liar as its only worker, the run would give up.
			_, err := r.conn.nc.Subscribe(rollSubject, r.newWorker().answerRoll)
			must(t, err)
			lie(r.puppet())
			honest := r.puppet()
			if notices := logged[*event.Notice](r.Events.(*memoryLog)); !slices.ContainsFunc(notices, func(n *event.Notice) bool {
				return strings.Contains(n.Text, name)
			}) || r.dir.Git("branch", "--list", "swarm/*") != "" {
				t.Errorf("it was not refused: %d notices", len(notices))
			}
			honest.ends(event.ThreadDone, honest.commit("good.txt", honest.base))
			out, err := wait()
			must(t, err)
			if got := r.dir.Git("diff", "--name-only", "HEAD", out.Commit); got != "good.txt" {
				t.Errorf("it changed %q", got)
			}
		})
	}
}

func TestAWorkerThatCannotSendItsWorkReportsOnlyItsSpend(t *testing.T) {
	t.Parallel()
	r := newTestRun(t)
	r.start(t.Context(), agentTask())
	p := r.puppet()
	p.Emit(&event.Text{Text: "before"})
	p.Emit(&event.AgentStep{Commit: strings.Repeat("1", len(p.base))}) // no such commit
	p.Emit(&event.Text{Text: "after"})
	p.Emit(&event.Usage{CostUSD: 0.5})
	p.report(entry{Outcome: &thread.Outcome{Status: event.ThreadDone}})
	for range 2 { // as when the first call is lost
		c, err := p.pack(t.Context())
		must(t, err)
		if e := c.Entries; len(e) != 3 || !strings.Contains(e[0].Event, "before") || e[1].Used.CostUSD != 0.5 || e[2].Fault == "" {
			t.Fatalf("it would send %+v", e)
		}
	}
	if p.running.Err() == nil {
		t.Error("the job goes on")
	}
}

// A reply can be lost, and a run can die, at any point in a report.
func TestEachEntryCountsOnce(t *testing.T) {
	t.Parallel()
	r := newTestRun(t)
	ctx, kill := context.WithCancel(t.Context())
	wait := r.start(ctx, agentTask())
	p := r.puppet()
	first, err := p.Reserve(t.Context(), budget.Estimate{USD: 0.1})
	must(t, err)
	first.Settle(event.Usage{CostUSD: 0.05})
	p.Emit(&event.Text{Text: "one"})
	p.Emit(&event.Text{Text: "two"})
	report, err := p.pack(t.Context())
	must(t, err)
	for range 2 {
		p.send(report)
	}
	if texts, spent := logged[*event.Text](r.log), r.budget.Spent(); len(texts) != 2 || spent.CostUSD != 0.05 {
		t.Errorf("a repeated report gave %d texts and a cost of %v", len(texts), spent.CostUSD)
	}
	r.log.mu.Lock()
	whole := slices.Clone(r.log.events)
	r.log.mu.Unlock()
	r.conn.Close()
	r.end()
	kill()
	_, _ = wait() // its outcome died with it

	held := slices.IndexFunc(whole, func(e event.Event) bool { s, ok := e.Body.(*event.RemoteState); return ok && len(s.Holds) > 0 })
	for cut := held + 1; cut <= len(whole); cut++ {
		r.log = &memoryLog{events: slices.Clone(whole[:cut])}
		r.attempt()
		must(t, r.conn.nc.Flush())
		p.send(report)
		if texts, usage := logged[*event.Text](r.log), logged[*event.Usage](r.log); len(texts) != 2 || len(usage) != 1 || usage[0].CostUSD != 0.05 {
			t.Errorf("resumed after %d events, the log has %d texts and %d calls", cut, len(texts), len(usage))
		}
		must(t, r.conn.nc.Drain())
		<-r.conn.open.Done()
	}
}

func TestResumeMovesAFinishedEditToANewBase(t *testing.T) {
	t.Parallel()
	r := newTestRun(t)
	wait := r.start(t.Context(), agentTask())
	p := r.puppet()
	p.ends(event.ThreadDone, p.commit("new.txt", p.base))
	_, err := wait()
	must(t, err)
	base := r.dir.Commit(gittest.Files{"other.txt": "x"})
	r.attempt()
	out, err := r.start(t.Context(), agentTask())()
	must(t, err)
	if r.dir.Git("rev-parse", out.Commit+"^") != base || r.dir.Git("diff", "--name-only", base, "swarm/test/t1") != "new.txt" {
		t.Errorf("got %+v", out)
	}
}

func TestOnlyWhatIsNewTravels(t *testing.T) {
	t.Parallel()
	r := newTestRun(t)
	var commits []string
	for i := range 3 {
		noise := make([]byte, 200_000)
		_, _ = rand.Read(noise) // never fails
		commits = append(commits, r.dir.Commit(gittest.Files{fmt.Sprint(i): string(noise)}))
	}
	_, err := r.shipper.ship(t.Context(), commits...)
	must(t, err)
	w := r.newWorker()
	space := newWorkspace(w, r.store.run)
	for _, c := range []struct{ commit, files int }{{1, 2}, {0, 0}, {2, 1}} {
		before := w.conn.nc.Stats().InBytes
		_, err := space.fetch(t.Context(), "sha1", commits[c.commit])
		must(t, err)
		if got := w.conn.nc.Stats().InBytes - before; int(got)/200_000 != c.files {
			t.Errorf("commit %d took %d bytes, want those of %d files", c.commit, got, c.files)
		}
	}
}

func TestOnlyDeadRunsExpire(t *testing.T) {
	t.Parallel()
	r := newTestRun(t)
	must(t, r.listen())
	must(t, r.store.create(t.Context()))
	must(t, (&store{conn: r.conn, run: "dead"}).create(t.Context()))
	for _, c := range []struct {
		before time.Duration
		left   int
	}{{-time.Hour, 2}, {time.Hour, 1}} {
		must(t, r.conn.expire(t.Context(), time.Now().Add(c.before)))
		if streams, _, err := r.server.Holds(); err != nil || streams != c.left {
			t.Errorf("%d stores are left (%v), want %d", streams, err, c.left)
		}
	}
}
