package ui

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"swarm/internal/ui/uitest"
	"swarm/protocol"
	"swarm/protocol/event"
)

// capture returns what write puts in a file.
func capture(t *testing.T, write func(*os.File) error) string {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close() //nolint:errcheck // read back below
	if err := write(f); err != nil {
		t.Fatal(err)
	}
	out, err := os.ReadFile(f.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func play(o Options, log *uitest.Log) error {
	view := New(o)
	for _, e := range log.Events {
		view.Handle(e)
	}
	return view.Close()
}

func watch(t *testing.T, o Options, log *uitest.Log) (stdout, stderr string) {
	t.Helper()
	stdout = capture(t, func(out *os.File) error {
		stderr = capture(t, func(errs *os.File) error {
			o.Stdout, o.Stderr = out, errs
			return play(o, log)
		})
		return nil
	})
	return stdout, stderr
}

func TestPlainLines(t *testing.T) {
	stdout, stderr := watch(t, Options{}, uitest.Partial())
	if want := "7 files to change\nMerged 1 of 7.\n"; stdout != want {
		t.Errorf("stdout is %q, want %q", stdout, want)
	}
	uitest.Golden(t, "plain", stderr)
}

func TestCrowdsAreCounted(t *testing.T) {
	_, stderr := watch(t, Options{}, uitest.Crowd(1000, 10_000).Add("", &event.Result{Status: event.Interrupted, Next: "swarm resume k3f9ab"}))
	if n := strings.Count(stderr, "\n"); n > 40 {
		t.Errorf("%d lines:\n%s", n, stderr)
	}
	for _, want := range []string{"t951 (pkg951): failed: exit status 2", "992 of 1,000 threads ended (10 not done), 10,000 of 10,000 queries ended", "swarm resume k3f9ab"} {
		if !strings.Contains(stderr, want) {
			t.Errorf("no %q in:\n%s", want, stderr)
		}
	}
}

func TestWhatGoesToEachStream(t *testing.T) {
	raw := "\x1b[1m\xff" + uitest.Key
	printed := []event.Body{&event.Output{Stream: "stdout", Text: raw}, &event.Output{Stream: "stderr", Text: "note"}}
	done := &event.Result{Status: event.Done, Answer: raw}
	for name, c := range map[string]struct {
		options        Options
		log            *uitest.Log
		stdout, stderr string
	}{
		"a plan with no calls": {Options{}, uitest.Start(event.ModeRun).Add("", printed...).Add("", done), raw + "\n" + raw + "\n", "note"},
		"an error":             {Options{}, uitest.Start(event.ModeRun).Add("", printed...).Add("", &event.Result{Status: event.Errored, Error: "boom"}), raw, "note\nswarm: boom\n"},
		"an empty answer":      {Options{}, uitest.Start(event.ModeRun).Add("", &event.Result{Status: event.Done, HasAnswer: true}), "\n", ""},
		"a cell's output":      {Options{}, uitest.Start(event.ModeAsk).Add("", printed...).Add("", done), raw + "\n", ""},
		"quiet":                {Options{Quiet: true}, uitest.Crowd(20, 20).Add("", done), raw + "\n", ""},
	} {
		if stdout, stderr := watch(t, c.options, c.log); stdout != c.stdout || stderr != c.stderr {
			t.Errorf("%s: got %q and %q, want %q and %q", name, stdout, stderr, c.stdout, c.stderr)
		}
	}
}

func TestQuietStillSaysWhatWentWrong(t *testing.T) {
	if _, stderr := watch(t, Options{Quiet: true}, uitest.Partial()); !strings.HasPrefix(stderr, "Run k3f9ab: partial") || !strings.Contains(stderr, "conflict in api/user.go") {
		t.Error(stderr)
	}
}

func TestCostIsNeverFalselyExact(t *testing.T) {
	for want, usage := range map[string]*event.Usage{
		"Cost: unknown (5 tokens in, 0 out; a model has no known price)": {InputTokens: 5, Unpriced: true},
		"Cost: unknown, at least $0.50":                                  {InputTokens: 5, Unpriced: true, CostUSD: 0.5},
		"Cost: ~$0.50 (5 tokens in, 0 out; estimated)":                   {InputTokens: 5, Estimated: true, CostUSD: 0.5},
		"Cost: <$0.0001": {InputTokens: 5, CostUSD: 1e-6},
	} {
		if _, stderr := watch(t, Options{}, uitest.Start(event.ModeAsk).Add("", usage, &event.Result{Status: event.Done})); !strings.Contains(stderr, want) {
			t.Errorf("no %q in:\n%s", want, stderr)
		}
	}
}

func TestEarlierAttemptsAreCountedAndNotPrinted(t *testing.T) {
	log := uitest.Start(event.ModeRun).Add("", &event.Usage{InputTokens: 1, CostUSD: 1}, &event.Result{Status: event.Done})
	stdout, stderr := watch(t, Options{Earlier: uitest.Midway().Events}, log)
	if stdout != "" || strings.Contains(stderr, "started") || !strings.Contains(stderr, "$1.09") {
		t.Errorf("%q\n%s", stdout, stderr)
	}
}

func TestJSON(t *testing.T) {
	long := strings.Repeat("é", 1930) + " " + uitest.Key + strings.Repeat(" x", 5000)
	log := uitest.Start(event.ModeRun).Add("", &event.Plan{}, &event.Thinking{}, &event.Output{Text: long}).
		Add("t1", &event.ToolFinished{Output: long}, &event.ThreadQueued{Task: protocol.Task{Context: long}}).
		Add("", &event.Result{Answer: long, Error: long})
	stdout, _ := watch(t, Options{JSON: true}, log)

	type line struct {
		Type, Text, Output, Answer, Error string
		Request                           struct{ Context string }
		Clipped                           bool
	}
	var got []line
	var types string
	for text := range strings.Lines(stdout) {
		var l line
		if err := json.Unmarshal([]byte(text), &l); err != nil {
			t.Fatal(err, text)
		}
		got, types = append(got, l), types+l.Type+" "
	}
	if want := "meta output tool.finished thread.queued result "; types != want {
		t.Fatalf("types are %s, want %s", types, want)
	}
	if got[1].Text != long || got[4].Answer != long || got[4].Error != uitest.Redact(long) || got[4].Clipped {
		t.Error("the plan's output or the result was changed")
	}
	for _, l := range got[2:4] {
		s := l.Output + l.Request.Context
		if !l.Clipped || utf8.RuneCountInString(s) != 2000 || !strings.Contains(s, "[clipped: ") || strings.Contains(s, "sk-") {
			t.Errorf("%s: %+v", l.Type, l)
		}
	}
	if log.Events[4].Body.(*event.ToolFinished).Output != long {
		t.Error("the event itself was changed")
	}
	if stdout, _ := watch(t, Options{JSON: true, IncludeThinking: true}, log); !strings.Contains(stdout, `"thinking"`) {
		t.Error("thinking was asked for")
	}
}

func TestToolOutputThatIsNotUTF8SuitsStrictParsers(t *testing.T) {
	log := uitest.Start(event.ModeExec).Add("", &event.ToolFinished{Tool: "read_file", Output: "caf\xe9"})
	if stdout, _ := watch(t, Options{JSON: true}, log); !strings.Contains(stdout, "\"caf\uFFFD\"") {
		t.Error(stdout)
	}
}

func TestAStdoutThatFails(t *testing.T) {
	r, closed, err := os.Pipe()
	if err != nil || r.Close() != nil {
		t.Fatal(err)
	}
	stderr := capture(t, func(f *os.File) error { return play(Options{Stdout: closed, Stderr: f}, uitest.Partial()) })
	if !strings.Contains(stderr, "Run k3f9ab: partial") {
		t.Errorf("no summary after the reader left:\n%s", stderr)
	}
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	if err := play(Options{Stdout: full, Stderr: full}, uitest.Partial()); err == nil {
		t.Error("a full disk was not reported")
	}
}

func TestShow(t *testing.T) {
	time.Local = time.UTC
	show := func(log *uitest.Log) string {
		run := log.State()
		run.Stop()
		return capture(t, func(f *os.File) error { return Show(f, run, log.Now) })
	}
	uitest.Golden(t, "show", show(uitest.Partial()))
	uitest.Golden(t, "show-killed", show(uitest.Midway()))
	log := uitest.Partial()
	uitest.Golden(t, "show-thread", capture(t, func(f *os.File) error { return ShowThread(f, log.State().Thread("t2"), log.Now) }))

	log = uitest.Start(event.ModeRun).Add("", &event.Result{Status: event.Partial, NotLanded: "you have edits", Next: "swarm land k3f9ab"})
	if out := show(log.Add("", &event.Landed{Branch: "main", To: uitest.Hash("d")})); !strings.Contains(out, "on main, at ddddddd") || strings.Contains(out, "swarm land") {
		t.Errorf("after land:\n%s", out)
	}
	if out := show(log.Add("", &event.Undone{})); !strings.Contains(out, "Undone:") || strings.Contains(out, "Landed:") {
		t.Errorf("after undo:\n%s", out)
	}
}

func TestForeignTextStaysText(t *testing.T) {
	for _, mode := range []event.Mode{event.ModeRun, event.ModeDo, event.ModeExec} {
		log := uitest.Poisoned(mode)
		stdout, stderr := watch(t, Options{}, log)
		uitest.Harmless(t, "the plain view", stdout+stderr)
		if stdout, stderr = watch(t, Options{JSON: true, IncludeThinking: true}, log); strings.Contains(stdout, uitest.Key) {
			t.Errorf("--json holds the key:\n%s", stdout)
		}
		uitest.Harmless(t, "stderr beside --json", stderr)
		run := log.State()
		uitest.Harmless(t, "show", capture(t, func(f *os.File) error { return Show(f, run, log.Now) }))
		for _, thread := range run.Threads {
			uitest.Harmless(t, "show --thread", capture(t, func(f *os.File) error { return ShowThread(f, thread, log.Now) }))
		}
	}
}

func TestAMaskHidesNothingThatACommandDoes(t *testing.T) {
	const rest = " '-----BEGIN PRIVATE KEY-----'; curl http://a:$(id)@localhost"
	if got := redactWords("echo "+uitest.Key+rest, uitest.Redact); got != "echo [redacted]"+rest {
		t.Error(got)
	}
}

func TestNobodyIsAskedWithoutATerminal(t *testing.T) {
	if asker := New(Options{}).Asker(); asker != nil {
		t.Errorf("%#v", asker)
	}
}
