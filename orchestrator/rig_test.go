package orchestrator

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"swarm/internal/agent"
	"swarm/internal/budget"
	"swarm/internal/gittest"
	"swarm/internal/thread"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	goleak.VerifyTestMain(m)
}

// rig is an engine on a real repository, whose threads are faked.
//
// A fake task is words, done in order: "sleep=DURATION", "write=FILE",
// "append=FILE", and one of "fail", "flaky" (which fails once), "steps" and
// "blocked" (which go on once the rig has lifted them). An agent costs a dollar, and does its latest feedback in place of its task.
// Verify fails on new files named bad*. A repair mends those that it is told of, and resolves conflicts.
type rig struct {
	t      *testing.T
	repo   gittest.Dir
	engine *Engine
	id     string
	lifted bool
	// sample and rebase are for the next attempt.
	sample int
	rebase bool

	mu      sync.Mutex
	started map[string]int // by prompt or command
	events  []event.Event  // of the latest attempt
	running int
	most    int // threads at once
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, repo: gittest.New(t, gittest.Files{"shared": ""}), started: map[string]int{}}
	t.Setenv("SWARM_HOME", t.TempDir())
	var err error
	r.engine, err = Open(t.Context(), r.repo.Path, Config{Say: func(message string) { t.Log(message) }})
	r.must(err)
	t.Cleanup(func() { r.must(r.engine.Repo.Close()) })
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// session opens the run's first attempt, or its next.
func (r *rig) session(request Request, flags ...string) *Session {
	r.t.Helper()
	var s *Session
	var err error
	if request.Flags, request.Sample, request.Rebase = flags, r.sample, r.rebase; r.id == "" {
		s, err = r.engine.Start(r.t.Context(), request)
	} else {
		s, err = r.engine.Resume(r.t.Context(), r.id, request.Overrides)
	}
	r.must(err)
	r.id, s.runner, r.sample, r.rebase = s.ID(), r, 0, false
	return s
}

// drive makes the attempt, and checks that its log leads to the state that it had.
func (r *rig) drive(ctx context.Context, s *Session) *event.Result {
	r.t.Helper()
	r.events = nil
	result := s.Drive(ctx, func(e event.Event) { r.events = append(r.events, e) }, nil)
	r.must(s.Close())
	logged := state.New(r.log()...)
	live, _ := protocol.Marshal(result.Threads)
	if stored, _ := protocol.Marshal(logged.Reports()); !bytes.Equal(live, stored) {
		r.t.Errorf("the result has the threads\n%s\nand the log\n%s", live, stored)
	}
	return result
}

// run makes an attempt whose plan is a function. It needs a synctest bubble.
func (r *rig) run(plan func(*calls), flags ...string) *event.Result {
	r.t.Helper()
	s := r.session(Request{Meta: event.Meta{Mode: event.ModeRun}, Batch: NewBatch()}, flags...)
	ctx, interrupt := context.WithCancel(r.t.Context())
	defer interrupt()
	s.driver = func(ctx context.Context, s *Session) state.Ending {
		s.recorder.Emit(&event.BatchCall{}) // so that a resume looks for no plan
		c, ended := &calls{Session: s, ctx: ctx, interrupt: interrupt}, make(chan struct{})
		go func() {
			defer close(ended)
			plan(c)
		}()
		// The bubble's clock moves only while all is blocked, which is when a runtime says so.
		for {
			select {
			case <-ended:
				return state.Ending{}
			case <-time.After(time.Second):
				if c.sleeping.Load() == 0 {
					s.host.Order.Idle(protocol.Idle{Open: int(c.open.Load())})
				}
			}
		}
	}
	return r.drive(ctx, s)
}

func (r *rig) log() []event.Event {
	r.t.Helper()
	run, err := r.engine.Find(r.t.Context(), r.id)
	r.must(err)
	events, err := run.Events()
	r.must(err)
	return events
}

// cutLog leaves the log's first n events, as a kill would have.
func (r *rig) cutLog(n int) {
	r.t.Helper()
	run, err := r.engine.Find(r.t.Context(), r.id)
	r.must(err)
	path := filepath.Join(run.Dir, "log.jsonl")
	log, err := os.ReadFile(path)
	r.must(err)
	r.must(os.WriteFile(path, bytes.Join(slices.Collect(bytes.Lines(log))[:n], nil), 0o600))
}

// files lists the user's branch.
func (r *rig) files() string { return strings.Join(strings.Fields(r.repo.Git("ls-files")), " ") }

// notices returns those of the latest attempt.
func (r *rig) notices() (all string) {
	for _, e := range r.events {
		if notice, ok := e.Body.(*event.Notice); ok {
			all += notice.Text + "\n"
		}
	}
	return all
}

// Run implements thread.Runner.
func (r *rig) Run(ctx context.Context, job thread.Job, host thread.Host) (out thread.Outcome, err error) {
	files, err := r.engine.Repo.Objects.Files(context.WithoutCancel(ctx), job.Base, []string{"bad*"})
	files = slices.DeleteFunc(files, func(name string) bool {
		content, _ := r.engine.Repo.Objects.ReadFile(context.WithoutCancel(ctx), job.Base, name)
		return string(content) != "new\n"
	})
	if job.Check || err != nil {
		if len(files) > 0 {
			return thread.Outcome{Status: event.ThreadFailed, Output: fmt.Sprint(strings.Join(files, ": error\n"), ": error\nat ", time.Now())}, err
		}
		return thread.Outcome{Status: event.ThreadDone}, err
	}
	task := job.Task.Prompt + job.Task.Command
	if job.Task.Prompt != "" {
		hold, err := host.Meter.Reserve(ctx, budget.Estimate{USD: 1})
		if err != nil {
			out.Status, _ = agent.Outcome(err)
			out.Error = err.Error()
			return out, nil
		}
		defer hold.Settle(event.Usage{CostUSD: 1})
	}
	r.mu.Lock()
	r.started[task]++
	r.running++
	r.most = max(r.most, r.running)
	tries := r.started[task]
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running--
	}()

	out.Status = event.ThreadDone
	var changes string
	write := func(name, content string) {
		changes += fmt.Sprintf("M 644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	if strings.HasPrefix(job.Task.Name, "repair") {
		task = ""
		for _, name := range job.Task.Files {
			write(name, "mended by "+job.ID+"\n")
		}
	}
	if len(job.Feedback) > 0 {
		task = job.Feedback[len(job.Feedback)-1]
	}
	for word := range strings.FieldsSeq(task) {
		switch verb, what, _ := strings.Cut(word, "="); {
		case verb == "sleep":
			duration, _ := time.ParseDuration(what)
			select {
			case <-time.After(duration):
			case <-ctx.Done():
				return thread.Outcome{Status: event.ThreadCancelled, Error: "cancelled"}, nil
			}
		case verb == "write":
			write(what, "new\n")
		case verb == "append":
			old, _ := r.engine.Repo.Objects.ReadFile(context.WithoutCancel(ctx), job.Base, what)
			write(what, string(old)+task+"\n")
		case verb == "fail", verb == "flaky" && tries == 1:
			out.Status, out.Error = event.ThreadFailed, fmt.Sprint("failed on try ", tries)
		case verb == "steps" && !r.lifted:
			out.Status, out.Error = event.ThreadBudget, "out of steps"
		case verb == "blocked" && !r.lifted:
			out.Status, out.BlockedOn = event.ThreadBlocked, &event.BlockedOn{Grant: "network"}
		}
	}
	if changes == "" {
		return out, nil
	}
	git := exec.Command("git", "-C", r.repo.Path, "fast-import", "--quiet", "--force")
	git.Stdin = strings.NewReader(fmt.Sprintf("commit refs/heads/%s\nmark :1\ncommitter A <a@example.com> 0 +0000\ndata %d\n%s\nfrom %s\n%s\nget-mark :1\n",
		job.Branch, len(job.Message), job.Message, job.Base, changes))
	commit, err := git.Output()
	out.Commit = strings.TrimSpace(string(commit))
	return out, err
}

// calls are what a plan can do.
type calls struct {
	*Session
	ctx            context.Context
	interrupt      func()
	open, sleeping atomic.Int64
}

func (c *calls) start(request protocol.Request) func() protocol.Response {
	c.open.Add(1)
	wait := c.host.Accept(c.ctx, request)
	answer := make(chan protocol.Response, 1)
	go func() {
		defer c.open.Add(-1)
		answer <- wait()
	}()
	return func() protocol.Response { return <-answer }
}

func (c *calls) threads(tasks ...protocol.Task) (results []*protocol.ThreadResult) {
	var waits []func() protocol.Response
	for _, task := range tasks {
		waits = append(waits, c.start(&protocol.ThreadRequest{Task: task}))
	}
	for _, wait := range waits {
		results = append(results, wait().(*protocol.ThreadResult))
	}
	return results
}

func (c *calls) agent(prompt string) *protocol.ThreadResult {
	return c.threads(protocol.Task{Prompt: prompt})[0]
}

func (c *calls) merge(only ...string) *protocol.MergeResult {
	return c.start(&protocol.MergeRequest{Only: len(only) > 0, Threads: only})().(*protocol.MergeResult)
}

func (c *calls) discard(id string) { c.start(&protocol.DiscardRequest{Threads: []string{id}})() }

func (c *calls) sleep(d time.Duration) {
	c.sleeping.Add(1)
	defer c.sleeping.Add(-1)
	time.Sleep(d)
}

// inBubble runs a test on a rig, with a clock that costs nothing. It fails if a goroutine is left behind.
func inBubble(t *testing.T, name string, test func(*testing.T, *rig)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newRig(t)) }) })
}

func (r *rig) want(result *event.Result, status event.Status, files string) {
	r.t.Helper()
	if result.Status != status || r.files() != files {
		r.t.Fatalf("the run is %s (%s) with %q, want %s with %q\n%s", result.Status, result.Error, r.files(), status, files, r.notices())
	}
}
