package state

// This file decides whether paid work rests on the words of a failure.
//
// What fails again does so in other words, if only a duration. A task that the
// plan builds from them would be a new one, and be paid for again.

import (
	"slices"
	"strings"
	"unicode"
)

// keepsWords reports whether a failure that has recurred is to be given in the
// words that it had at that time. It is, if work that was paid for afterwards
// may hold them. The log has a thread's task, but not a query's context.
func (r *Run) keepsWords(at int, before, now string) bool {
	if r.lastPaid < at {
		return false
	}
	const telling, most = 16, 200 // the bytes of a line that is no accident, and the lines to look for from each end
	lines := slices.DeleteFunc(strings.Split(before, "\n"), func(line string) bool { return len(strings.TrimSpace(line)) < telling })
	if len(lines) > 2*most {
		lines = slices.Delete(lines, most, len(lines)-most)
	}
	return r.lastQuery > at || slices.Equal(gist(before), gist(now)) || quoted(r.Threads, at, append(lines, before)...)
}

// gist is a text's words in no order, less those with a digit: times, addresses and hashes.
func gist(s string) []string {
	words := slices.DeleteFunc(strings.Fields(s), func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
	slices.Sort(words)
	return words
}

// quoted reports whether an agent that was asked for after that time, and has been paid, was given one of the texts.
func quoted(threads []*Thread, at int, texts ...string) bool {
	return slices.ContainsFunc(threads, func(t *Thread) bool {
		return t.askedAt > at && (t.Paid() || t.Usage.InputTokens > 0 || t.Usage.CostUSD > 0) && slices.ContainsFunc(texts, func(text string) bool {
			text = strings.TrimSpace(text)
			return text != "" && (strings.Contains(t.Task.Prompt, text) || strings.Contains(t.Task.Context, text))
		})
	})
}
