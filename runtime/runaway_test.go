package runtime

import (
	"testing"
	"time"
)

func TestTrendEndsOnlyARunaway(t *testing.T) {
	const mb = 1 << 20
	adding := func(s int64) load { n := s * 20_000; return load{blocks: blocks{n, n * n / 2}} }
	for name, c := range map[string]struct {
		at      func(second int64) load
		context int64
		want    Cause
	}{
		"grows":                   {func(s int64) load { return load{memory: s * 20 * mb} }, 0, Memory},
		"creeps near the cap":     {func(s int64) load { return load{memory: 1800 * mb, live: (1700 + s) * mb} }, 0, Memory},
		"grows slowly":            {func(s int64) load { return load{live: s * mb, cpu: time.Duration(s) * time.Second} }, 0, Memory},
		"collects a few results":  {func(s int64) load { return load{live: s * mb / 10, cpu: time.Duration(s) * time.Second} }, 0, ""},
		"adds to a string":        {adding, 0, Memory},
		"joins its input with +=": {adding, mb, ""},
		"copies one string often": {func(s int64) load { return load{blocks: blocks{s * 5000, s * 5000 * mb}} }, 0, ""},
		"grows, then holds":       {func(s int64) load { return load{memory: min(s, 10) * 100 * mb} }, 0, ""},
		"makes garbage":           {func(s int64) load { return load{memory: s % 4 * 300 * mb} }, 0, ""},
		"indexes its context":     {func(s int64) load { return load{memory: s * 20 * mb} }, 400 * mb, ""},
	} {
		var follow trend
		var got Cause
		for second := int64(0); second <= 25 && got == ""; second++ {
			now := c.at(second)
			now.at = time.Unix(second, 0)
			if death := follow.observe(now, maxMemory, c.context); death != nil {
				got = death.Cause
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAFloodIsManyGoroutinesThatDoNotEnd(t *testing.T) {
	for _, c := range []struct {
		now   load
		input int64
		want  bool
	}{
		{load{runnable: 5000, ended: 3}, 400 << 20, true},
		{load{runnable: 5000, ended: 60}, 0, false},
		{load{runnable: 200}, 0, true},
		{load{runnable: 400}, 400 << 20, false},
		{load{runnable: 63}, 0, false},
		{load{at: time.Time{}.Add(time.Second), cpu: time.Second, lockedOut: 500 * time.Second}, 0, true},
		{load{at: time.Time{}.Add(time.Second), lockedOut: 500 * time.Second}, 0, false},
	} {
		if c.now.floods(load{}, c.input) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
