package state_test

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"golang.org/x/tools/txtar"

	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
)

// The release worked out each result with other code. The state must come to the same from the log alone.
func TestStoredLogsKeepTheirVerdicts(t *testing.T) {
	paths, err := filepath.Glob("../testdata/swarm-1/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal(paths, err)
	}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range archive.Files {
			if filepath.Ext(file.Name) == ".jsonl" {
				t.Run(filepath.Base(path)+"/"+file.Name, func(t *testing.T) { compareVerdicts(t, file.Data) })
			}
		}
	}
}

func compareVerdicts(t *testing.T, log []byte) {
	run, decoder := state.New(), event.NewDecoder()
	for line := range bytes.Lines(log) {
		e, err := decoder.Decode(line)
		if err != nil {
			t.Fatal(err)
		}
		if stored, ok := e.Body.(*event.Result); ok {
			compareVerdict(t, run, stored)
		}
		run.Apply(e)
	}
	if run.Result == nil && run.Next(nil).Action != state.Resume {
		t.Error("a killed run is not to be resumed")
	}
}

func compareVerdict(t *testing.T, run *state.Run, stored *event.Result) {
	// This is what the driver knew, and no event says.
	end := state.Ending{Interrupted: stored.Status == event.Interrupted}
	switch {
	case stored.Status == event.Errored:
		end.Err = errors.New(stored.Error)
	case stored.Status == event.OverBudget && !regexp.MustCompile(`^t\d+: `).MatchString(stored.Error):
		end.Cap = errors.New(stored.Error)
	case stored.Status == event.Blocked && run.Meta.Mode == event.ModeExec:
		end.Err, end.BlockedOn = errors.New(stored.Error), stored.BlockedOn
	}
	want := state.Verdict{Status: stored.Status, Error: stored.Error, BlockedOn: stored.BlockedOn}
	if want.Status == event.Partial && want.Error == "" { // only the landing was refused
		want.Status = event.Done
	}
	if got := run.Verdict(end); !reflect.DeepEqual(got, want) {
		t.Errorf("attempt %d: the verdict is %+v, and was %+v", run.Attempts, got, want)
	}
	if got := run.Next(stored).Command(stored.Run); got != stored.Next {
		t.Errorf("attempt %d: next is %q, and was %q", run.Attempts, got, stored.Next)
	}
	now := event.Result{Usage: event.Total(run.Usage), Evidence: event.Evidence{Commands: run.Commands, Refused: run.Refused}}
	now.Threads = run.Reports()
	then := event.Result{Usage: stored.Usage, Evidence: event.Evidence{Commands: stored.Evidence.Commands, Refused: stored.Evidence.Refused}, Threads: stored.Threads}
	got, err := protocol.Marshal(now)
	was, wasErr := protocol.Marshal(then)
	if err := cmp.Or(err, wasErr); err != nil || !bytes.Equal(got, was) {
		t.Errorf("attempt %d: %v\nit is %s\n  was %s", run.Attempts, err, got, was)
	}
}
