package runlog

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"swarm/protocol/event"
)

func TestALongLogIsSummedUpOnceUntilItChanges(t *testing.T) {
	log, err := NewStore(t.TempDir(), "place").Create()
	if err != nil {
		t.Fatal(err)
	}
	reads := 0
	expect := func(what string, want int) {
		t.Helper()
		if got := Summary(log.Run, func() int { reads++; return reads }); got != want {
			t.Errorf("%s: got the summary of reading %d, want %d", what, got, want)
		}
	}
	for attempt := range 2 {
		log.Append(event.Event{Body: &event.Notice{Text: strings.Repeat("x", longLog)}})
		expect("while it runs", 2*attempt+1)
		if err := log.Close(); err != nil {
			t.Fatal(err)
		}
		expect("once it has ended", 2*attempt+2)
		expect("again", 2*attempt+2)
		if log, _, err = log.Open(); err != nil {
			t.Fatal(err)
		}
	}
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestARunningRunKeepsItsOwnSummary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, err := NewStore(t.TempDir(), "place").Create()
		if err != nil {
			t.Fatal(err)
		}
		expect := func(want string) {
			t.Helper()
			if got := Summary(log.Run, func() string { return "the log was read" }); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		ctx, stop := context.WithCancel(t.Context())
		began := time.Now()
		go KeepSummary(ctx, log.Run, func(running bool) string { return fmt.Sprint(time.Since(began), running) })
		log.Append(event.Event{Body: &event.Notice{Text: strings.Repeat("x", longLog)}})
		for _, want := range []string{"1s true", "2s true"} {
			time.Sleep(summaryAge)
			synctest.Wait()
			expect(want)
		}
		if err := log.Close(); err != nil {
			t.Fatal(err)
		}
		stop()
		synctest.Wait()
		expect("2s false")
	})
}
