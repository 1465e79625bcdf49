package thread

import (
	"strings"
	"sync"
)

// headBuffer keeps the first bytes written to it.
type headBuffer struct {
	limit int
	text  strings.Builder
	cut   bool
}

func (b *headBuffer) Write(p []byte) (int, error) {
	room := b.limit - b.text.Len()
	b.text.Write(p[:min(len(p), room)])
	b.cut = b.cut || len(p) > room
	return len(p), nil
}

// tailBuffer keeps the last bytes written to it, from any goroutine.
type tailBuffer struct {
	limit int
	mu    sync.Mutex
	text  []byte
}

func (b *tailBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.text = append(b.text, p...); len(b.text) > 4*b.limit {
		b.text = append(b.text[:0], b.text[len(b.text)-2*b.limit:]...)
	}
	return len(p), nil
}

// last returns at most n bytes from the end. It cuts between words if it can,
// since the rest of a cut key would escape redaction.
func (b *tailBuffer) last(n int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.text) <= n {
		return strings.TrimSpace(string(b.text))
	}
	end := string(b.text[len(b.text)-n:])
	if at := strings.IndexAny(end, " \n"); at >= 0 && at < n/2 {
		end = end[at:]
	}
	return "..." + strings.TrimRight(end, " \n")
}
