package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"swarm/protocol"
	"swarm/runtime"
)

// host drives a process, and records what it sends.
type host struct {
	*runtime.Process
	t *testing.T

	mu       sync.Mutex
	printed  strings.Builder
	requests []protocol.Message
}

// start starts a process whose requests go to answer, which may be nil.
func start(t *testing.T, options runtime.Options, answer func(protocol.Message, func(protocol.Message))) *host {
	t.Helper()
	h := &host{t: t}
	options.Handle = func(m protocol.Message, reply func(protocol.Message)) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if output, ok := m.(*protocol.Output); ok {
			h.printed.WriteString(output.Text)
			return
		}
		h.requests = append(h.requests, m)
		if answer != nil {
			answer(m, reply)
		}
	}
	var err error
	if h.Process, err = runtime.Start(t.Context(), options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	return h
}

// exec runs code, and checks how it ends and what it prints.
func (h *host) exec(code string, failure protocol.Failure, printed string) *protocol.ExecDone {
	h.t.Helper()
	done, err := h.Exec(h.t.Context(), "plan.go", code)
	if err != nil {
		h.t.Fatal(err)
	}
	if done.Failure != failure {
		h.t.Fatalf("ended with %q, not %q: %s", done.Failure, failure, done.Error)
	}
	if got := h.takePrinted(); got != printed {
		h.t.Errorf("printed:\n%.2000s\nwant:\n%.2000s", got, printed)
	}
	return done
}

func (h *host) takePrinted() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.printed.Reset()
	return h.printed.String()
}

func (h *host) sent() []protocol.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests
}

func echo(m protocol.Message, reply func(protocol.Message)) {
	reply(&protocol.LLMResult{Result: "<" + m.(*protocol.LLMQuery).SubContext + ">"})
}

func TestEveryFunctionIsOneCall(t *testing.T) {
	call := func(id string) protocol.Call { return protocol.Call{ID: id} }
	exchanges := []struct{ request, answer protocol.Message }{
		{&protocol.FilesRequest{Call: call("1"), Globs: []string{"*.go"}}, &protocol.FilesResult{Files: []string{"a.go"}}},
		{&protocol.ReadRequest{Call: call("2"), Path: "a.go"}, &protocol.ReadResult{Content: "caf\xe9"}},
		{&protocol.ReadRequest{Call: call("3"), Path: "b.go"}, &protocol.ReadResult{Answer: protocol.Answer{Error: "no such file"}}},
		{&protocol.GrepRequest{Call: call("4"), Pattern: "x", Globs: []string{}}, &protocol.GrepResult{Matches: []protocol.Match{{Path: "a.go", Line: 2, Text: "x"}}}},
		{&protocol.LLMQuery{Call: call("5"), SubContext: "c", Instruction: "i"}, &protocol.LLMResult{Result: "a"}},
		{&protocol.LLMQuery{Call: call("6"), Instruction: "count", Schema: []byte(`{"type":"array","items":{"type":"integer"}}`)}, &protocol.LLMResult{Result: "[1,2]"}},
		{&protocol.RLMQuery{Call: call("7"), SubContext: "c", Task: "t"}, &protocol.LLMResult{Result: "deep"}},
		{
			&protocol.ThreadRequest{Call: call("8"), Task: protocol.Task{Name: "n", Command: "true", Files: []string{}, TimeoutMS: 60000}},
			&protocol.ThreadResult{Thread: "t1", Status: "done", Success: true, Result: "s", DurationMS: 1500, FilesChanged: []string{"a.go"}},
		},
		{&protocol.MergeRequest{Call: call("9"), Only: true}, &protocol.MergeResult{Success: true}},
		{&protocol.MergeRequest{Call: call("10")}, &protocol.MergeResult{Rejected: []protocol.Rejection{{ID: "t1", Reason: "conflict"}}}},
		{&protocol.DiscardRequest{Call: call("11"), Threads: []string{"t1"}}, &protocol.DiscardResult{}},
	}
	next := 0
	h := start(t, runtime.Options{Args: []string{"one", "two words"}}, func(m protocol.Message, reply func(protocol.Message)) {
		if want := exchanges[next].request; !reflect.DeepEqual(m, want) {
			t.Errorf("sent %+v, want %+v", m, want)
		}
		reply(exchanges[next].answer)
		next++
	})
	done := h.exec(`package main

import ("fmt"; "swarm"; "time")

func main() {
	fmt.Printf("%q %q\n", swarm.Args(), swarm.Files("*.go"))
	fmt.Println(swarm.ReadFile("a.go"))
	fmt.Println(swarm.ReadFile("b.go"))
	fmt.Println(swarm.Grep("x"))
	fmt.Println(swarm.LLMQuery("c", "i"))
	var counts []int
	fmt.Println(swarm.LLMQueryJSON("", "count", &counts), counts)
	fmt.Println(swarm.RLMQuery("c", "t"))
	r := swarm.Thread(swarm.Task{Name: "n", Command: "true", Timeout: time.Minute})
	fmt.Println(r.ID, r.Name, r.OK, r.Status, r.Summary, r.Duration, r.FilesChanged)
	fmt.Println(swarm.MergeOnly().OK, swarm.MergeThreads().Rejected[0].Reason)
	swarm.Discard(r.ID)
	swarm.Final(map[string]any{"a<b": counts})
}`, "", `["one" "two words"] ["a.go"]
`+"caf\xe9"+` <nil>
 no such file
[{a.go 2 x}] <nil>
a <nil>
<nil> [1 2]
deep <nil>
t1 n true done s 1.5s [a.go]
true conflict
`)
	if next != len(exchanges) || *done.FinalValue != `{"a<b":[1,2]}` {
		t.Errorf("%d calls, final value %s", next, *done.FinalValue)
	}
}

func TestBatchesAreSentInOrderWithoutWaiting(t *testing.T) {
	const count = 10_000
	var replies []func()
	h := start(t, runtime.Options{}, func(m protocol.Message, reply func(protocol.Message)) {
		var subject string
		switch m := m.(type) {
		case *protocol.LLMQuery:
			subject = m.SubContext
			replies = append(replies, func() { reply(&protocol.LLMResult{Result: subject}) })
		case *protocol.ThreadRequest:
			subject = m.Prompt
			replies = append(replies, func() { reply(&protocol.ThreadResult{Result: subject}) })
		}
		if subject != fmt.Sprint(len(replies)-1) {
			t.Errorf("request %d is for %s", len(replies)-1, subject)
		}
		for full := len(replies) == count; full && len(replies) > 0; replies = replies[:len(replies)-1] {
			replies[len(replies)-1]()
		}
	})
	h.exec(`var texts []string
var tasks []swarm.Task
for i := range 10000 {
	texts, tasks = append(texts, fmt.Sprint(i)), append(tasks, swarm.Task{Prompt: fmt.Sprint(i)})
}
answers, err := swarm.LLMQueryAll(texts, "")
fmt.Println(slices.Equal(answers, texts), err)
fmt.Println(slices.EqualFunc(swarm.Threads(tasks), texts, func(r swarm.Result, s string) bool { return r.Summary == s }))`, "", "true <nil>\ntrue\n")
}

func TestRefusedProgramMakesNoCall(t *testing.T) {
	h := start(t, runtime.Options{}, echo)
	h.exec("package main\nimport \"swarm\"\nfunc main() { swarm.LLMQuery(\"\", \"\"); late() }\nfunc late() { _ = 1i }", protocol.Refused, "")
	if len(h.sent()) > 0 {
		t.Errorf("sent %v", h.sent())
	}
}

func TestFailCannotBeRecoveredFrom(t *testing.T) {
	h := start(t, runtime.Options{}, echo)
	done := h.exec(`defer func() { recover(); swarm.LLMQuery("", "") }()
fmt.Println("before")
swarm.Fail(errors.New("no tasks"))
fmt.Println("after")`, protocol.Failed, "before\n")
	if h.exec("", "", ""); done.Error != "no tasks" || len(h.sent()) > 0 {
		t.Errorf("error %q, sent %v", done.Error, h.sent())
	}
}

func TestFailedCellsGoroutinesMakeNoMoreCalls(t *testing.T) {
	h := start(t, runtime.Options{}, echo)
	h.exec(`func ask(s string) { swarm.LLMQuery(s, "") }
release := make(chan bool)
var ended sync.WaitGroup
ended.Go(func() { <-release; ask("good cell") })`, "", "")
	h.exec(`ended.Go(func() { <-release; ask("failed cell") })
ended.Add(1)
go func() { defer ended.Done(); <-release; ended.Go(func() { ask("its child") }) }()
kept := 7
panic("halfway")`, protocol.Panicked, "")
	h.exec("close(release); ended.Wait(); fmt.Println(kept)", "", "7\n")
	if sent := h.sent(); len(sent) != 1 || sent[0].(*protocol.LLMQuery).SubContext != "good cell" {
		t.Errorf("sent %+v", sent)
	}
}

func TestVariablesAreListed(t *testing.T) {
	h := start(t, runtime.Options{}, nil)
	done := h.exec("type T int\nn, words := T(1), []string{\"a\", \"b\"}\nvar r swarm.Result\npanic(0)\nnever := 1", protocol.Panicked, "")
	want := []protocol.Variable{{Name: "n", Type: "T"}, {Name: "r", Type: "swarm.Result"}, {Name: "words", Type: "[]string", Len: new(2)}}
	if !reflect.DeepEqual(done.Variables, want) {
		t.Errorf("got %+v", done.Variables)
	}
}

func TestContextArrivesIntact(t *testing.T) {
	for _, content := range []string{"", "\xef\xbb\xbfone\r\ncaf\xe9\x00"} {
		path := filepath.Join(t.TempDir(), "context")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		for range 2 { // the same file serves a second process
			start(t, runtime.Options{Context: file}, nil).exec("fmt.Print(swarm.Context())", "", content)
		}
		if err := file.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSeedDecidesRandomNumbers(t *testing.T) {
	draw := func(seed uint64) string {
		return *start(t, runtime.Options{Seed: seed}, nil).exec("swarm.Final([]any{rand.Int(), rand.Perm(9), rand.Float64()})", "", "").FinalValue
	}
	if first, again, other := draw(1), draw(1), draw(2); first != again || first == other {
		t.Errorf("seeds 1, 1 and 2 gave %s, %s and %s", first, again, other)
	}
}

func TestMuchOutputKeepsItsOrder(t *testing.T) {
	var want strings.Builder
	for i := range 5000 {
		fmt.Fprintln(&want, i)
	}
	start(t, runtime.Options{}, nil).exec("for i := range 5000 { if i%100 == 99 { println(i) } else { fmt.Println(i) } }", "", want.String())
}

func TestCancellingKillsTheProcess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	h := start(t, runtime.Options{}, func(protocol.Message, func(protocol.Message)) { cancel() })
	_, err := h.Exec(ctx, "", `swarm.LLMQuery("", "")`)
	if death, ok := errors.AsType[*runtime.Death](err); !ok || death.Cause != runtime.Stopped || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if _, again := h.Exec(t.Context(), "", ""); !errors.Is(again, err) {
		t.Errorf("then got %v", again)
	}
}

func TestWaitingIsNeitherDeadlockNorCPUTime(t *testing.T) {
	for name, code := range map[string]string{
		"host":      `swarm.LLMQuery("", "")`,
		"sleep":     `time.Sleep(pause)`,
		"after":     `<-time.After(pause)`,
		"ticker":    `select { case <-time.NewTicker(pause).C: case <-make(chan int): }`,
		"afterfunc": `c := make(chan int); time.AfterFunc(time.Hour, func() { close(c) }).Reset(pause); <-c`,
		"context":   `ctx, _ := context.WithTimeout(context.Background(), pause); <-ctx.Done()`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := start(t, runtime.Options{CPULimit: time.Second}, func(m protocol.Message, reply func(protocol.Message)) {
				time.AfterFunc(1500*time.Millisecond, func() { echo(m, reply) })
			})
			h.exec("const pause = 1500 * time.Millisecond\n"+code, "", "")
		})
	}
}

func TestBatchGivesEachErrorOnce(t *testing.T) {
	h := start(t, runtime.Options{}, func(m protocol.Message, reply func(protocol.Message)) {
		reply(&protocol.LLMResult{Answer: protocol.Answer{Error: m.(*protocol.LLMQuery).SubContext}})
	})
	h.exec(`_, err := swarm.LLMQueryAll([]string{"", "quota", "too long", "quota", "quota"}, ""); fmt.Print(err)`,
		"", "query 1 and 2 more: quota\nquery 2: too long")
}
