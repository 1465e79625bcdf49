package state

import (
	"cmp"

	"swarm/protocol/event"
)

type savedShell struct {
	*event.ShellFinished
	at int // when it first ended
}

// SavedShell returns what a Shell call gave before, if it is to give that again, or nil.
// Paid work may rest on its words, which seldom come out the same twice. While there is
// none it runs anew, since the user may have mended what it lacked.
func (r *Run) SavedShell(key string) *event.ShellFinished {
	if saved := r.shells[key]; r.lastPaid > saved.at {
		return saved.ShellFinished
	}
	return nil
}

func (r *Run) saveShell(b *event.ShellFinished) {
	r.shells[b.Key] = savedShell{b, cmp.Or(r.shells[b.Key].at, r.clock)}
	r.Order.add(QueryAnswered, b.Key)
}
