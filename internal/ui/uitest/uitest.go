// Package uitest makes the logs that the views are tested on.
package uitest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"swarm/internal/edits"
	"swarm/internal/patch"
	"swarm/internal/redact"
	"swarm/internal/ui/display"
	"swarm/protocol"
	"swarm/protocol/event"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Golden compares got with testdata/NAME.golden, or with -update writes it there.
func Golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != string(want) {
		t.Errorf("%s: %v\ngot:\n%s\nwant:\n%s", path, err, got, want)
	}
}

const (
	// Key has the shape of a provider's key.
	Key = "sk-" + "test0123456789abcdefghij"
	// Hostile is text that a terminal or a browser would obey.
	Hostile = "\x1b]0;title\a\x1b[2J\u009b\u202e\xff</pre><img id=injected src=x onerror=\"document.title='run'\"><script id=injected>document.title='run'</script> " + Key
	// Diff is a patch of one file.
	Diff = "diff --git a/api/user.go b/api/user.go\nindex 1111111..2222222 100644\n--- a/api/user.go\n+++ b/api/user.go\n" +
		"@@ -10,5 +10,5 @@ func Load(id int) (*User, error) {\n \tu, err := db.Find(id) // may be stale\n \tif err != nil {\n" +
		"-\t\treturn nil, err\n+\t\treturn nil, fmt.Errorf(\"loading user %d: %w\", id, err)\n \t}\n \treturn u, nil\n"
)

// Redact is the redactor of an empty environment.
func Redact(s string) string { return redact.New(nil).String(s) }

// Log is events on a clock of its own.
type Log struct {
	Events []event.Event
	Now    time.Time
}

// Start begins a run.
func Start(mode event.Mode) *Log {
	l := &Log{Now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	return l.Add("", &event.Meta{Schema: event.Schema, Run: "k3f9ab", Mode: mode, Folder: "/src/shop", Plan: "/src/shop/wrap.go", BudgetUSD: 10})
}

// Add appends events of one thread, or for "" of the run.
func (l *Log) Add(thread string, bodies ...event.Body) *Log {
	for _, b := range bodies {
		l.Events = append(l.Events, event.Event{Time: l.Now, Thread: thread, Body: b})
	}
	return l
}

// Wait moves the clock on.
func (l *Log) Wait(seconds float64) *Log {
	l.Now = l.Now.Add(time.Duration(seconds * float64(time.Second)))
	return l
}

// State folds the log.
func (l *Log) State() *display.Run {
	run := display.New(display.Options{Redact: Redact, Limit: 4000})
	for _, e := range l.Events {
		run.Add(e)
	}
	return run
}

// Hash is a commit or a tree.
func Hash(digit string) string { return strings.Repeat(digit, 40) }

// Queue asks for a thread.
func (l *Log) Queue(id string, task protocol.Task) *Log {
	return l.Add(id, &event.ThreadQueued{Task: task, Base: Hash("a"), Branch: "swarm/k3f9ab/t/" + id})
}

// Done ends a thread well.
func (l *Log) Done(id string, files ...string) *Log {
	return l.Add(id, &event.ThreadFinished{Status: event.ThreadDone, Base: Hash("a"), Commit: Hash("b"), FilesChanged: files})
}

func (l *Log) edit(id, path string, step int) *Log {
	call := fmt.Sprint("c", step)
	return l.Add(id, &event.TurnStarted{Step: step}, &event.Usage{Model: "acme/large", InputTokens: 9000, CachedTokens: 6000, OutputTokens: 400, CostUSD: 0.03},
		&event.Text{Text: "Each error is returned bare, so I will wrap it."},
		&event.ToolStarted{Call: call, Tool: "edit_file", Arguments: fmt.Sprintf(`{"path":%q}`, path)},
		&event.ToolFinished{Call: call, Tool: "edit_file", OK: true, Output: "Edited " + path})
}

// Midway is a run with a thread in each state, and its verify command running.
func Midway() *Log {
	l := Start(event.ModeRun).Add("", &event.Plan{Name: "wrap.go", Source: "package main\n\nimport \"swarm\"\n\n// One thread a file.\nfunc main() {\n\tswarm.Final(1 < 2)\n}\n"})
	l.Add("", &event.QueryStarted{Key: "q1", Model: "acme/small", Instruction: "Which files return bare errors?", ContextBytes: 48000}).Wait(3)
	l.Add("", &event.Usage{Model: "acme/small", InputTokens: 12000, OutputTokens: 90, CostUSD: 0.004}, &event.QueryFinished{Key: "q1", Answer: "Seven."})
	l.Add("", &event.Output{Stream: "stdout", Text: "7 files to change\n"})
	for i, name := range []string{"user", "order", "cart", "auth", "item", "tax", "ship"} {
		l.Queue(fmt.Sprint("t", i+1), protocol.Task{Name: "api/" + name + ".go", Prompt: "Wrap every returned error with context."})
	}
	for i := range 4 {
		l.Add(fmt.Sprint("t", i+1), &event.ThreadStarted{})
	}
	l.Wait(8).edit("t1", "api/user.go", 1).Done("t1", "api/user.go").Add("t5", &event.ThreadStarted{})
	l.Wait(4).edit("t2", "api/user.go", 1).Done("t2", "api/order.go", "api/user.go").Add("t6", &event.ThreadStarted{})
	l.Wait(2).Add("t3", &event.CommandFinished{Command: "go vet ./api", ExitCode: 1, Output: "api/cart.go:9: undefined: fmt\n"},
		&event.ThreadFinished{Status: event.ThreadFailed, Error: "go vet ./api: exit status 1", Base: Hash("a"), Commit: Hash("c"), FilesChanged: []string{"api/cart.go"}})
	l.Wait(1).Done("t4").Add("", &event.MergeStarted{Threads: []string{"t1", "t2"}}, &event.VerifyStarted{Command: "go test ./...", Commit: Hash("d"), Tree: Hash("e")})
	l.edit("t5", "api/item.go", 1).Add("t5", &event.TurnStarted{Step: 2}, &event.ToolStarted{Call: "c2", Tool: "execute_command", Arguments: `{"command":"go test ./api"}`})
	return l.Add("t6", &event.TurnStarted{Step: 1}).Wait(5)
}

// Partial is Midway carried on to an end that lands one thread.
func Partial() *Log {
	l := Midway().Add("", &event.VerifyFinished{Command: "go test ./...", Commit: Hash("d"), Tree: Hash("e"), OK: true, Output: "ok  \tshop/api\t0.4s\n", DurationMS: 5000},
		&event.MergeFinished{Merged: []string{"t1"}, Commit: Hash("d"), Rejected: []protocol.Rejection{{ID: "t2", Reason: "conflict", Files: []string{"api/user.go"}, Detail: "CONFLICT (content)"}}})
	blocked := &event.BlockedOn{Grant: "network", Reason: "curl uses the network", Command: "curl localhost"}
	l.Wait(2).Done("t5", "api/item.go").Wait(1).Add("t6", &event.ThreadFinished{Status: event.ThreadBlocked, BlockedOn: blocked})
	l.Add("t7", &event.ThreadStarted{}).Wait(3).Done("t7", "api/ship.go").Add("t7", &event.ThreadDiscarded{})
	result := &event.Result{
		Run: "k3f9ab", Status: event.Partial, Answer: "Merged 1 of 7.", Landed: true, Branch: "swarm/k3f9ab/result", Commit: Hash("d"),
		Evidence: event.Evidence{FilesChanged: []string{"api/user.go"}}, Next: "swarm resume k3f9ab",
	}
	run := l.State()
	for _, t := range run.Threads {
		result.Threads = append(result.Threads, t.Report())
	}
	result.Usage = event.Total(run.Usage)
	return l.Add("", &event.Landed{Branch: "main", From: Hash("a"), To: Hash("d")}, result)
}

// Repaired is Midway carried on to where t8 has failed to repair the conflict of t2 with t1.
func Repaired() *Log {
	l := Midway().Add("", &event.Origin{Base: Hash("a")}, &event.VerifyFinished{Command: "go test ./...", Commit: Hash("a"), OK: true, DurationMS: 4000},
		&event.VerifyFinished{Command: "go test ./...", Commit: Hash("d"), Tree: Hash("e"), OK: true, DurationMS: 5000})
	l.Add("t8", &event.ThreadQueued{Task: protocol.Task{Name: "repair t2", Prompt: "Resolve the conflict."}, Repairs: "t2"}, &event.ThreadStarted{}).Wait(6).Done("t8", "api/user.go")
	rejection := protocol.Rejection{ID: "t2", Reason: "conflict", Files: []string{"api/user.go"}, With: []string{"t1"}, Detail: "The repair did not work: it left conflict markers"}
	return l.Add("", &event.MergeFinished{Merged: []string{"t1"}, Commit: Hash("d"), Rejected: []protocol.Rejection{rejection}, Unused: []string{"t8"}})
}

// Review reviews a diff as the work of a log's threads.
func Review(l *Log, diff string) *edits.Review {
	var threads []edits.Thread
	for _, t := range l.State().Threads {
		if t.Merged {
			threads = append(threads, edits.Thread{ID: t.ID, Files: t.FilesChanged, Hints: t.Task.Files})
		}
	}
	return edits.Of(patch.Parse(diff, Redact), threads)
}

// Crowd is a run of many threads, of which every hundredth fails, the last 8 run, and of many queries.
func Crowd(threads, queries int) *Log {
	l := Start(event.ModeRun)
	for i := range queries {
		key := fmt.Sprint(i)
		l.Add("", &event.QueryStarted{Key: key, Instruction: "Label it."}).Wait(0.001).Add("", &event.QueryFinished{Key: key})
	}
	for i := range threads {
		l.Queue(fmt.Sprint("t", i+1), protocol.Task{Name: fmt.Sprint("pkg", i+1), Command: "gofmt -w ."})
	}
	for i := range threads {
		id := fmt.Sprint("t", i+1)
		switch l.Add(id, &event.ThreadStarted{}).Wait(0.01); {
		case i >= threads-8:
		case i%100 == 50:
			l.Add(id, &event.ThreadFinished{Status: event.ThreadFailed, Error: "exit status 2"})
		default:
			l.Done(id, "a.go")
		}
	}
	return l
}

// Cells is a `swarm do` in its second turn, resumed once.
func Cells() *Log {
	l := Start(event.ModeDo)
	meta := &event.Meta{Schema: event.Schema, Run: "k3f9ab", Mode: event.ModeDo, Task: "Wrap the errors in api", BudgetUSD: 10}
	l.Events[0].Body = meta
	const bad, good = "fmt.Println(len(swarm.File()))\n", "fmt.Println(len(swarm.Files()))\n"
	first := []event.Body{&event.CellStarted{Turn: 1, Cell: 1, Code: bad}, &event.CellFinished{Turn: 1, Cell: 1, Failure: "refused", Error: "cell:1:23: undefined: swarm.File"}}
	l.Add("", &event.LoopStarted{}, &event.LoopReply{Turn: 1, Text: "First I will look.\n\n```go\n" + bad + "```\n"}).Add("", first...)
	l.Wait(4).Add("", meta, &event.LoopStarted{}).Add("", first...).Add("", &event.LoopReply{Turn: 2, Text: "```go\n" + good + "```"})
	return l.Add("", &event.CellStarted{Turn: 2, Cell: 2, Code: good}, &event.CellFinished{Turn: 2, Cell: 2, Output: "41\n"}).Wait(2)
}

// Poisoned is a run with Hostile in every field that a user, a command or a model fills.
func Poisoned(mode event.Mode) *Log {
	const h = Hostile
	l := Start(mode)
	l.Events[0].Body = &event.Meta{Schema: event.Schema, Run: "k3f9ab", Mode: mode, Folder: h, Plan: h, Task: h}
	agent := []event.Body{
		&event.Text{Text: h}, &event.Thinking{Text: h}, &event.ToolStarted{Call: "c", Tool: h, Arguments: h}, &event.ToolFinished{Call: "c", Tool: h, Output: h},
		&event.CommandFinished{Command: h, Output: h}, &event.Refused{Command: h, Reason: h}, &event.Error{Message: h}, &event.Usage{Model: h, InputTokens: 1},
	}
	l.Add("", &event.Plan{Name: h, Source: h}, &event.Notice{Text: h}, &event.QueryStarted{Key: "q", Model: h, Instruction: h}, &event.QueryFinished{Key: "q", Error: h}).Add("", agent...)
	l.Add("", &event.LoopReply{Text: h}, &event.CellStarted{Code: h}, &event.CellFinished{Output: h, Failure: "panic", Error: h},
		&event.FileChanged{Path: h, Diff: h}, &event.Decision{Command: h, Reason: h})
	blocked := &event.BlockedOn{Grant: h, Reason: h, Command: h}
	for _, id := range []string{"t1", "t2"} {
		l.Queue(id, protocol.Task{Name: h, Prompt: h, Agent: h, Model: h, From: h}).Add(id, &event.ThreadStarted{Worker: h}).Add(id, agent...).Wait(1)
	}
	l.Add("t1", &event.ThreadFinished{Status: event.ThreadFailed, Commit: Hash("b"), FilesChanged: []string{h}, Output: h + ".", Error: h}).Done("t2", h)
	return l.Add("", &event.VerifyStarted{Command: h}, &event.VerifyFinished{Command: h, Output: h},
		&event.MergeFinished{Rejected: []protocol.Rejection{{ID: "t2", Reason: "conflict", Files: []string{h}, Detail: h}}},
		&event.Result{Run: "k3f9ab", Status: event.Blocked, Error: h, NotLanded: h, BlockedOn: blocked, Evidence: event.Evidence{FilesChanged: []string{h}},
			Threads: []event.ThreadReport{{ID: "t1", Name: h, Branch: h, FilesChanged: []string{h}, Error: h}, {ID: "t2", Rejected: "conflict"}}})
}

// Harmless fails the test if out holds Key, or anything of Hostile that a terminal would obey.
func Harmless(t *testing.T, what, out string) {
	t.Helper()
	for _, bad := range []string{Key, "\x1b]", "\x1b[2J", "\a", "\u009b", "\u202e", "\xff"} {
		if strings.Contains(out, bad) {
			t.Errorf("%s holds %q:\n%q", what, bad, out)
		}
	}
}
