package text

import (
	"strings"
	"sync"
)

// A Buffer keeps the first Head and the last Tail bytes that are written to it, from any goroutine.
type Buffer struct {
	Head, Tail int
	Full       func() // if set, is called by each write that drops something

	mu         sync.Mutex
	head, tail []byte
	total      int
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += len(p)
	n := min(len(p), b.Head-len(b.head))
	b.head, b.tail = append(b.head, p[:n]...), append(b.tail, p[max(n, len(p)-b.Tail):]...)
	b.tail = b.tail[max(0, len(b.tail)-b.Tail):]
	if b.Full != nil && b.total > b.Head+b.Tail {
		b.Full()
	}
	return len(p), nil
}

// Parts returns what is kept, and how many bytes were dropped between the two ends.
func (b *Buffer) Parts() (head string, dropped int, tail string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.head), b.total - len(b.head) - len(b.tail), string(b.tail)
}

// Start returns the first bytes.
func (b *Buffer) Start() string {
	head, _, _ := b.Parts()
	return head
}

// End returns at most the last n bytes of a Buffer with no Head, trimmed. It
// cuts between words if it can, since the rest of a cut key would escape redaction.
func (b *Buffer) End(n int) string {
	_, dropped, end := b.Parts()
	if dropped == 0 && len(end) <= n {
		return strings.TrimSpace(end)
	}
	end = end[max(0, len(end)-n):]
	if at := strings.IndexAny(end, " \n"); at >= 0 && at < n/2 {
		end = end[at:]
	}
	return "..." + strings.TrimRight(end, " \n")
}
