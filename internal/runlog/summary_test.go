package runlog

import (
	"strings"
	"testing"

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
