package runlog

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"swarm/protocol/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t *testing.T, store Store) *Log {
	t.Helper()
	log, err := store.Create()
	must(t, err)
	log.Append(event.Event{Time: time.Now(), Body: &event.Meta{Schema: event.Schema, Run: log.ID}})
	must(t, log.Sync())
	return log
}

func appendRaw(t *testing.T, run Run, text string) {
	t.Helper()
	old, err := os.ReadFile(run.logPath())
	must(t, err)
	must(t, os.WriteFile(run.logPath(), append(old, text...), 0o600))
}

func TestTornLastLineIsDropped(t *testing.T) {
	for _, torn := range []string{`{"type":"notice","te`, "\x00\x00\x00\n"} {
		log := begin(t, NewStore(t.TempDir(), "repo"))
		must(t, log.Close())
		appendRaw(t, log.Run, `{"type":"from.the.future"}`+"\n"+torn)

		log, events, err := log.Open()
		must(t, err)
		log.Append(event.Event{Thread: "t1", Body: &event.Notice{Text: "caf\xe9"}})
		must(t, log.Close())
		after, err := log.Events()
		must(t, err)
		if len(events) != 1 || len(after) != 2 || after[1].Thread != "t1" || after[1].Body.(*event.Notice).Text != "caf\xe9" {
			t.Errorf("before %v, after %v", events, after)
		}
	}
}

func TestUnreadableLogsSayWhy(t *testing.T) {
	for want, text := range map[string]string{
		"log.jsonl:2 is damaged": "junk\n{}\n",
		"Upgrade swarm":          `{"type":"meta","schema":"swarm/99"}` + "\n",
	} {
		log := begin(t, NewStore(t.TempDir(), "repo"))
		must(t, log.Close())
		appendRaw(t, log.Run, text)
		if _, _, err := log.Open(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLogIsPrivateAndHasOneWriter(t *testing.T) {
	log := begin(t, NewStore(t.TempDir(), "repo"))
	info, err := os.Stat(log.logPath())
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	if _, _, err := log.Open(); !errors.Is(err, ErrActive) || !log.Active() {
		t.Errorf("a second Open: %v", err)
	}
	must(t, log.Close())
	if log.Active() {
		t.Error("active after Close")
	}
}

func TestFind(t *testing.T) {
	state := t.TempDir()
	here, there := NewStore(state, "here"), NewStore(state, "there")
	if _, err := here.Find(""); !errors.Is(err, ErrNoRuns) {
		t.Errorf("in an empty store: %v", err)
	}
	old, latest, elsewhere := begin(t, here), begin(t, here), begin(t, there)
	must(t, errors.Join(old.Close(), latest.Close(), elsewhere.Close()))
	for id, want := range map[string]string{"": latest.Dir, old.ID: old.Dir, elsewhere.ID: elsewhere.Dir} {
		if run, err := here.Find(id); err != nil || run.Dir != want {
			t.Errorf("Find(%q) = %v, %v", id, run, err)
		}
	}
	if _, err := here.Find(old.ID + "x"); err == nil || !strings.Contains(err.Error(), `did you mean "`+old.ID) {
		t.Errorf("a mistyped ID: %v", err)
	}
}
