package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"swarm/internal/config"
	"swarm/internal/filetree"
	"swarm/internal/llm"
	"swarm/internal/llm/llmtest"
	"swarm/internal/policy"
	"swarm/protocol/event"
)

// A memoryLog keeps events as a log on disk would: encoded.
type memoryLog struct {
	mu     sync.Mutex
	events []event.Event
}

func (l *memoryLog) Sync() error { return nil }

func (l *memoryLog) Emit(b event.Body) {
	l.mu.Lock()
	defer l.mu.Unlock()
	line, err := event.Event{Body: b}.Line()
	if err != nil {
		panic(err)
	}
	e, err := event.NewDecoder().Decode(line)
	if err != nil {
		panic(err)
	}
	l.events = append(l.events, e)
}

func logged[T event.Body](l *memoryLog) (found []T) {
	for _, e := range l.events {
		if b, ok := e.Body.(T); ok {
			found = append(found, b)
		}
	}
	return found
}

// A benchFolder is an Environment that runs no command. The content of its file "a" stands for a commit.
type benchFolder struct {
	Environment
	b *bench
}

func (benchFolder) Write(_ context.Context, _, _ string, write func()) error {
	write()
	return nil
}

func (benchFolder) Excludes(context.Context, string) (filetree.Excludes, error) {
	return filetree.Excludes{}, nil
}

func (f benchFolder) Checkpoint(context.Context) (string, error) { return f.b.read("a"), nil }
func (benchFolder) RollsBack() bool                              { return true }

// A bench is a folder, a model server and a job that joins them.
type bench struct {
	t      *testing.T
	dir    string
	server *llmtest.Server
	client *llm.Client
	log    *memoryLog
	grants *policy.RunGrants
	job    Job
}

// newBench serves model "m", and "small" with a window of 8,000 tokens.
func newBench(t *testing.T, files map[string]string, h llmtest.Handler) *bench {
	b := &bench{t: t, dir: t.TempDir(), server: llmtest.Start(h), log: &memoryLog{}, grants: policy.NewRunGrants(nil)}
	t.Cleanup(b.server.Close)
	b.client = llm.New(llm.Options{Getenv: b.server.Getenv, Prices: map[string]config.Price{"small": {Window: 8000}}})
	t.Cleanup(b.client.Close)
	for name, content := range files {
		path := filepath.Join(b.dir, name)
		b.check(os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			b.check(os.Symlink(target, path))
		} else {
			b.check(os.WriteFile(path, []byte(content), 0o644))
		}
	}
	b.job = Job{Task: "the task", Model: "m", Env: benchFolder{b: b}, Events: b.log}
	b.job.Place.Dir = b.dir
	b.job.Gate = policy.NewGate(policy.GateOptions{Grants: b.grants, Scope: policy.Scope{Root: b.dir}, Events: b.log})
	return b
}

func (b *bench) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// attempt runs the built-in agent from wherever the log leaves off.
func (b *bench) attempt(followUps ...string) (words string, err error) {
	b.t.Helper()
	b.job.Resume, err = Replay(b.log.events)
	b.check(err)
	s, err := Builtin{b.client}.Start(b.t.Context(), b.job)
	b.check(err)
	defer func() { b.check(s.Close()) }()
	for _, text := range append([]string{""}, followUps...) {
		if words, err = s.Prompt(b.t.Context(), text); err != nil {
			break
		}
	}
	return words, err
}

func (b *bench) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(b.dir, name))
	return string(content)
}

// calls is a reply that makes calls, each written "NAME ARGUMENTS".
func calls(lines ...string) (r llmtest.Reply) {
	for _, line := range lines {
		name, args, _ := strings.Cut(line, " ")
		r.Calls = append(r.Calls, llmtest.Call{Name: name, Arguments: args})
	}
	return r
}

// turns gives each reply in its turn, and then says "done".
func turns(replies ...llmtest.Reply) llmtest.Handler {
	return func(r llmtest.Request) llmtest.Reply {
		if r.Turn > len(replies) {
			return llmtest.Reply{Text: "done"}
		}
		return replies[r.Turn-1]
	}
}

func TestPromptPutsWhatThreadsShareFirst(t *testing.T) {
	b := newBench(t, map[string]string{"AGENTS.md": "\ufeffUse tabs.\x00\r\n"}, turns())
	for _, branch := range []string{"swarm/r/t/1", "swarm/r/t/2"} {
		b.log.events = nil
		b.job.Branch, b.job.Context, b.job.Files = branch, "the context", []string{"a.go"}
		_, err := b.attempt()
		b.check(err)
	}
	one, two := b.server.Requests()[0].Messages, b.server.Requests()[1].Messages
	if one[0] != two[0] || !strings.Contains(one[0].Content, "\nUse tabs.\n") {
		t.Errorf("the system prompts differ, or lack AGENTS.md:\n%s", one[0].Content)
	}
	for _, want := range []string{"swarm/r/t/2", "the context", "a.go", "the task"} {
		if !strings.Contains(two[1].Content, want) {
			t.Errorf("the brief lacks %q:\n%s", want, two[1].Content)
		}
	}
}

func TestAgentsFileThatLinksToASecretIsLeftOut(t *testing.T) {
	b := newBench(t, map[string]string{"AGENTS.md": "-> .env", ".env": "canary"}, turns())
	if _, err := b.attempt(); err != nil || strings.Contains(b.server.Requests()[0].Text(), "canary") {
		t.Errorf("%v, or the secret was sent", err)
	}
}

// A crash can come after any event. Whatever was logged by then is not asked for again.
func TestResumeFromEveryPointOfTheLog(t *testing.T) {
	script := turns(
		calls(`write_file {"path":"a","content":"1"}`, `edit_file {"path":"a","old_string":"1","new_string":"12"}`),
		calls(`read_file {"path":"a"}`),
		calls(`edit_file {"path":"a","old_string":"2","new_string":"23"}`))
	whole := newBench(t, nil, script)
	_, err := whole.attempt()
	whole.check(err)
	for n := range len(whole.log.events) + 1 {
		b := newBench(t, nil, script)
		b.log.events = whole.log.events[:n:n]
		state, err := Replay(b.log.events)
		b.check(err)
		b.check(os.WriteFile(filepath.Join(b.dir, "a"), []byte(state.Commit), 0o644))
		words, err := b.attempt()
		if asked := len(b.server.Requests()); err != nil || words != "done" || b.read("a") != "123" || state.Steps+asked != 4 {
			t.Errorf("after event %d: %q, %v, a holds %q; %d steps were logged and %d asked for", n, words, err, b.read("a"), state.Steps, asked)
		}
	}
}

func TestBlockedCallRunsOnceItHasItsGrant(t *testing.T) {
	b := newBench(t, map[string]string{".env": "canary", "n": "0"},
		turns(calls(`edit_file {"path":"n","old_string":"0","new_string":"00"}`, `read_file {"path":".env"}`)))
	for range 2 {
		_, err := b.attempt()
		if status, on := Outcome(err); status != event.ThreadBlocked || on.Grant != "secrets" {
			t.Fatal(err)
		}
	}
	b.grants.Add(policy.Secrets)
	_, err := b.attempt()
	if r := b.server.Requests(); err != nil || len(r) != 2 || !strings.HasSuffix(r[1].Last, "canary") || b.read("n") != "00" {
		t.Errorf("%v after %d requests; n holds %q", err, len(r), b.read("n"))
	}
}

func TestFollowUpContinuesTheConversation(t *testing.T) {
	b := newBench(t, nil, turns(llmtest.Reply{Text: "first"}))
	words, err := b.attempt("the tests fail")
	state, _ := Replay(b.log.events)
	if r := b.server.Requests()[1]; err != nil || words != "done" || r.Turn != 2 || r.Last != "the tests fail" || state.FollowUps != 1 {
		t.Errorf("%q, %v, %+v", words, err, r)
	}
}

func TestStepCapCountsEveryAttempt(t *testing.T) {
	b := newBench(t, nil, func(r llmtest.Request) llmtest.Reply { return calls(fmt.Sprintf(`read_file {"path":"%d"}`, r.Turn)) })
	for _, limit := range []int{3, 3, 10} {
		b.job.MaxSteps = limit
		_, err := b.attempt()
		if status, _ := Outcome(err); status != event.ThreadBudget || len(b.server.Requests()) != limit {
			t.Errorf("cap %d: %v after %d requests", limit, err, len(b.server.Requests()))
		}
	}
}

func TestRepeatingIsWarnedOfAndThenStopped(t *testing.T) {
	for cycle := 1; cycle <= 3; cycle++ {
		b := newBench(t, nil, func(r llmtest.Request) llmtest.Reply {
			return calls(fmt.Sprintf(`read_file {"path":"%d"}`, r.Turn%cycle))
		})
		_, err := b.attempt()
		r := b.server.Requests()
		if !errors.Is(err, ErrRepeating) || len(r) != stopAfterRepeats*cycle || !strings.Contains(r[warnAfterRepeats*cycle].Last, repeatingNote) {
			t.Errorf("a cycle of %d: %v after %d requests", cycle, err, len(r))
		}
	}
}

func TestGivingUpFailsAndAResumeTriesAgain(t *testing.T) {
	b := newBench(t, nil, turns(calls(`give_up {"reason":"there is no such API"}`)))
	_, err := b.attempt()
	if status, _ := Outcome(err); status != event.ThreadFailed || err.Error() != "the agent gave up: there is no such API" || len(b.server.Requests()) != 1 {
		t.Fatal(err)
	}
	if words, err := b.attempt(); err != nil || words != "done" || b.server.Requests()[1].Last != gaveUpNote {
		t.Errorf("%q, %v", words, err)
	}
}

func TestCutOffReplyIsNotTheAnswer(t *testing.T) {
	b := newBench(t, nil, turns(llmtest.Reply{Text: "The ans", Finish: "length"}))
	if words, err := b.attempt(); err != nil || words != "done" || b.server.Requests()[1].Last != cutOffNote {
		t.Errorf("%q, %v", words, err)
	}
}

func TestHistoryIsCompactedToFit(t *testing.T) {
	// "small" is known to be small. "m" turns out to be, when its server refuses.
	for _, model := range []string{"small", "m"} {
		t.Run(model, func(t *testing.T) {
			const steps, window = 150, 8000 * 4
			answered := 0
			b := newBench(t, map[string]string{"big": strings.Repeat("0123456789\n", 300+steps)}, func(r llmtest.Request) llmtest.Reply {
				if len(r.Text()) > window {
					return llmtest.Reply{Status: 400, Text: "maximum context length is 8000 tokens"}
				}
				if answered++; answered > steps {
					return llmtest.Reply{Text: "done"}
				}
				reply := calls(fmt.Sprintf(`read_file {"path":"big","offset":%d}`, answered))
				reply.Text = strings.Repeat("Reading on. ", 20)
				return reply
			})
			b.job.Model, b.job.MaxSteps = model, 100
			if _, err := b.attempt(); len(logged[*event.Compacted](b.log)) == 0 {
				t.Fatal("never compacted:", err)
			}
			b.job.MaxSteps = 0
			_, err := b.attempt()
			b.check(err)
			requests := b.server.Requests()
			if refused := len(requests) - answered; model == "small" && refused > 0 || refused > 4 {
				t.Errorf("%d requests were too large", refused)
			}
			for _, r := range requests[1:] {
				if r.Messages[1].Content != "the task" || len(r.Last) < 3000 {
					t.Fatalf("request %d lost the task or the latest result", r.N)
				}
				for i, m := range r.Messages {
					if m.Role == "tool" && r.Messages[i-1].Role != "assistant" {
						t.Fatalf("request %d has a result without its call", r.N)
					}
				}
			}
			if !strings.Contains(requests[len(requests)-1].Text(), digestHeading) {
				t.Error("no digest of the earlier turns")
			}
		})
	}
}

func TestDirectIsOneCallWithNoTools(t *testing.T) {
	b := newBench(t, nil, turns())
	for range 2 { // the second is a resume
		state, err := Replay(b.log.events)
		b.check(err)
		job := Job{Task: "the task", Context: "the context", Model: "m", Events: b.log, Resume: state}
		if words, err := Direct(t.Context(), b.client, job); err != nil || words != "done" {
			t.Fatal(words, err)
		}
	}
	if r := b.server.Requests(); len(r) != 1 || len(r[0].Tools) != 0 || !strings.Contains(r[0].Text(), "the context") {
		t.Errorf("%+v", r)
	}
}
