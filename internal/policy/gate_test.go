package policy

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"swarm/protocol/event"
)

type recorder struct {
	mu        sync.Mutex
	decisions []event.Decision
	refused   []event.Refused
}

func (r *recorder) Sync() error { return nil }

func (r *recorder) Emit(body event.Body) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch body := body.(type) {
	case *event.Decision:
		r.decisions = append(r.decisions, *body)
	case *event.Refused:
		r.refused = append(r.refused, *body)
	}
}

type askFunc func(Ask) (Answer, error)

func (f askFunc) Ask(_ context.Context, ask Ask) (Answer, error) { return f(ask) }

type reviewFunc func(context.Context, Request) (Review, error)

func (f reviewFunc) Review(ctx context.Context, r Request) (Review, error) { return f(ctx, r) }

func command(text string) Call { return Call{Tool: "execute_command", Command: text} }

// outcome names what Check returned.
func outcome(grants Grants, err error) string {
	if blocked, ok := errors.AsType[*BlockedError](err); ok {
		return "blocked " + string(blocked.Grant)
	}
	if _, ok := errors.AsType[*RefusedError](err); ok {
		return "refused"
	}
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace("allowed " + strings.Join(grants.Strings(), ","))
}

func TestGateWithNoTerminal(t *testing.T) {
	for _, c := range []struct {
		held Grants
		call Call
		want string
	}{
		{nil, command("ls"), "allowed"},
		{nil, command("curl example.com"), "blocked network"},
		{nil, command("$x"), "refused"},
		{nil, Call{Tool: "launch"}, "blocked tool:launch"},
		{nil, Call{}, "blocked tool:unnamed"},
		{Grants{Tool("launch")}, Call{Tool: "launch"}, "allowed tool:launch"},
		{Grants{Install, Push}, command("ls"), "allowed"},
		{Grants{Install, Push}, command("npm ci"), "allowed install,network"},
		{Grants{Install, Push}, command("npm ci && curl example.com"), "blocked network"},
		{Grants{Network, Push}, command("make"), "allowed network"},
		{Grants{Network, Install, Push, Secrets, Delete, Tool("sudo")}, command("sudo ls"), "refused"},
	} {
		var events recorder
		gate := NewGate(GateOptions{Grants: NewRunGrants(c.held), Scope: newScope(t), Events: &events})
		if got := outcome(gate.Check(t.Context(), c.call)); got != c.want || (len(events.refused) == 1) != (got == "refused") {
			t.Errorf("%s with %v: %s, want %s; recorded %v", c.call, c.held, got, c.want, events.refused)
		}
	}
}

func TestGateAsksThePerson(t *testing.T) {
	var prompts strings.Builder
	options := GateOptions{Thread: "t1", Grants: NewRunGrants(nil), Scope: newScope(t)}
	options.Asker = NewLineAsker(strings.NewReader("what\n\no\r\nDeny\nr\n"), &prompts)
	gate := NewGate(options)
	for _, step := range [][2]string{
		{"curl a\x1b[2K", "allowed network"}, {"ls", "allowed"}, {"curl b", "refused"}, {"curl c", "allowed network"},
		{"curl d", "allowed network"}, {"git push", "blocked push"}, // the terminal has closed
	} {
		if got := outcome(gate.Check(t.Context(), command(step[0]))); got != step[1] {
			t.Errorf("%q: %s, want %s", step[0], got, step[1])
		}
	}
	if text := prompts.String(); strings.Contains(text, "\x1b") || !strings.Contains(text, `curl a\x1b[2K`) || strings.Contains(text, "curl d") {
		t.Errorf("the prompts were:\n%s", text)
	}
}

func TestOneAnswerSettlesWaitingThreads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		options := GateOptions{Grants: NewRunGrants(nil), Asker: askFunc(func(Ask) (Answer, error) {
			asked++
			time.Sleep(time.Minute)
			return ForRun, nil
		})}
		var threads sync.WaitGroup
		for range 8 {
			threads.Go(func() {
				if _, err := NewGate(options).Check(t.Context(), command("curl x")); err != nil {
					t.Error(err)
				}
			})
		}
		if threads.Wait(); asked != 1 {
			t.Errorf("asked %d times", asked)
		}
	})
}

func TestAutoApproval(t *testing.T) {
	says := func(decision, severity string) Reviewer {
		return reviewFunc(func(context.Context, Request) (Review, error) { return Review{decision, severity, "because"}, nil })
	}
	never := reviewFunc(func(_ context.Context, r Request) (Review, error) {
		t.Errorf("%s was reviewed", r.Command)
		return Review{}, nil
	})
	fails := reviewFunc(func(context.Context, Request) (Review, error) { return Review{ReviewAllow, "low", "x"}, io.EOF })
	hangs := reviewFunc(func(ctx context.Context, _ Request) (Review, error) {
		<-ctx.Done()
		return Review{ReviewAllow, "low", "late"}, nil
	})
	scope := newScope(t)
	scope.UserTree = true
	for _, c := range []struct {
		outside       bool
		command, want string
		reviewer      Reviewer
	}{
		{true, "go test ./...", "allowed", never},
		{true, "sudo ls", "refused", never},
		{false, "./tool", "allowed", never},
		{true, "./tool", "allowed tool:tool", says("allow", "low")},
		{true, "$x", "allowed tool:shell", says("allow", "low")},
		{true, "./tool", "refused", says("deny", "high")},
		{true, "./tool", "blocked tool:tool", says("allow", "medium")},
		{true, "./tool", "blocked tool:tool", says("allow", "")},
		{true, "./tool", "blocked tool:tool", says("unsure", "low")},
		{true, "./tool", "blocked tool:tool", says("always", "low")},
		{true, "./tool", "blocked tool:tool", fails},
		{true, "./tool", "blocked tool:tool", hangs},
		{true, "./tool", "blocked tool:tool", nil},
		{true, "npm ci", "allowed install,network", says("allow", "low")}, // it has the network already
		{true, "git push", "blocked push", says("allow", "low")},
		{true, "cat .env", "blocked secrets", says("allow", "low")},
		{false, "rm main.go", "allowed delete", says("allow", "low")},
		{false, "npm ci", "blocked install", says("allow", "low")},
		{false, "rm x; curl x", "blocked delete", says("allow", "low")},
		{false, "curl x", "refused", says("deny", "low")},
	} {
		synctest.Test(t, func(t *testing.T) {
			var events recorder
			grants := NewRunGrants(nil)
			gate := NewGate(GateOptions{Grants: grants, Scope: scope, Events: &events}).WithAuto(Auto{Reviewer: c.reviewer, Outside: c.outside})
			start := time.Now()
			if got := outcome(gate.Check(t.Context(), command(c.command))); got != c.want {
				t.Errorf("%s: %s, want %s", c.command, got, c.want)
			}
			if time.Since(start) > ReviewTimeout || len(grants.List()) > 0 || c.outside && len(events.decisions) != 1 {
				t.Errorf("%s took %s, left %v and logged %v", c.command, time.Since(start), grants.List(), events.decisions)
			}
		})
	}
}

func TestAutoReviewsOnceAndAudits(t *testing.T) {
	var requests []Request
	var asks []Ask
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	gate := NewGate(GateOptions{Thread: "t1", Scope: newScope(t), Asker: askFunc(func(ask Ask) (Answer, error) {
		asks = append(asks, ask)
		return Once, nil
	})}).WithAuto(Auto{Task: "the task", Outside: true, AuditLog: log, Reviewer: reviewFunc(func(_ context.Context, r Request) (Review, error) {
		requests = append(requests, r)
		return Review{"unsure", "low", "what is " + r.Command}, nil
	})})
	for range 2 {
		if _, err := gate.Check(t.Context(), command("hunter2")); err != nil {
			t.Fatal(err)
		}
	}
	if len(requests) != 1 || requests[0].Task != "the task" || len(asks) != 2 || !strings.Contains(asks[0].Reason, "unsure") {
		t.Errorf("reviewed %+v, asked %+v", requests, asks)
	}
	data, _ := os.ReadFile(log)
	info, _ := os.Stat(log)
	lines := slices.Collect(strings.Lines(string(data)))
	if len(lines) != 2 || !strings.Contains(lines[0], digest("hunter2")) || strings.Contains(string(data), "hunter2") || info.Mode() != 0o600 {
		t.Errorf("the audit log is %v:\n%s", info.Mode(), data)
	}
}
