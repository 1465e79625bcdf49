package pool

import (
	"fmt"
	"testing"
	"time"
)

func TestGrowth(t *testing.T) {
	t.Parallel()
	now := time.Now()
	p := &Pool{cost: 2 * time.Second}
	due := func(what, want string) {
		t.Helper()
		if got := fmt.Sprint(p.untilGrowth(now)); got != want {
			t.Errorf("%s: got %s, want %s", what, got, want)
		}
	}
	due("the first checkout", "0s true")
	p.making = 1
	due("a second beside it", "0s false")
	p.making, p.leased, p.lastRelease, p.lastGrowth = 0, 1, now, now
	due("to see if threads are long", "2s true")
	p.leased, p.quickest, p.lastGrowth = 3, time.Second, now.Add(-5*time.Second)
	due("short threads, until the queue has cost a checkout", "1s true")
	p.quickest = 3 * time.Second
	due("long threads", "0s true")
}
