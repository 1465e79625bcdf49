package text

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCutsKeepWholeCharacters(t *testing.T) {
	for got, want := range map[string]string{
		Clip("naïve", 3): "na...", Clip("short", 5): "short",
		Tail("naïve", 3): "...ve", Tail("whole", 9): "whole",
		First("naïve", 3): "naï", Last("naïve", 3): "ïve",
		Title(" one\ttwo\x1b \nthree"):   "one two",
		List([]string{"a", "b", "c"}, 2): "a, b and 1 more",
		Count(1200, "query"):             "1,200 queries",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBufferKeepsBothEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := Buffer{Head: rapid.IntRange(0, 20).Draw(t, "head"), Tail: rapid.IntRange(0, 20).Draw(t, "tail")}
		full := false
		b.Full = func() { full = true }
		writes := rapid.SliceOf(rapid.String()).Draw(t, "writes")
		for _, w := range writes {
			_, _ = b.Write([]byte(w))
		}
		all := strings.Join(writes, "")
		start := min(len(all), b.Head)
		end := max(start, len(all)-b.Tail)
		if head, dropped, tail := b.Parts(); head != all[:start] || dropped != end-start || tail != all[end:] || full != (dropped > 0) {
			t.Fatalf("of %q it kept %q and %q, and dropped %d", all, head, tail, dropped)
		}
	})
}

func TestEndDropsAHalvedWord(t *testing.T) {
	b := Buffer{Tail: 16}
	_, _ = b.Write([]byte("token sk-secret was refused\n"))
	if got := b.End(16); got != "... was refused" {
		t.Errorf("got %q", got)
	}
}
