package llmtest

import (
	"strings"
	"sync"
	"time"
)

// A Biller counts and prices requests by the providers' published rules for caching, at 4 bytes a token.
//
// A Claude model caches only up to a marker, finds an entry only within 20 blocks
// before one, and charges more for a write. Any other caches every prefix by itself.
// An entry holds at least 1,024 tokens, and exists only once its reply has begun.
// Nothing expires.
type Biller struct {
	// These are in dollars a million tokens.
	Input, Output, CacheRead, CacheWrite float64

	mu    sync.Mutex
	cache map[string]bool
	bill  Bill
}

// A Bill is in dollars. Uncached is what Input would have been with no cache.
type Bill struct {
	Input, Output, Uncached float64
}

// Bill returns the charges so far.
func (b *Biller) Bill() Bill {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bill
}

// Charge returns h with the usage of each reply filled in.
func (b *Biller) Charge(h Handler) Handler {
	const lookBack, leastCached, bytesPerToken = 20, 1024, 4
	b.cache = map[string]bool{}
	return func(req Request) Reply {
		prompt, _ := promptOf(req.Body) // the server has parsed it
		explicit, digests := strings.Contains(req.Model, "claude"), prompt.digests()
		sizes := []int64{0}
		var u Usage
		var entries []string
		b.mu.Lock()
		for i, block := range prompt {
			u.Input += int64(len(block.String()) / bytesPerToken)
			sizes = append(sizes, u.Input)
			if explicit && block.Marker == nil || u.Input < leastCached {
				continue
			}
			entries, u.Written = append(entries, digests[i+1]), u.Input
			for end := max(i+1-lookBack, 0); end <= i+1; end++ {
				if b.cache[digests[end]] {
					u.Cached = max(u.Cached, sizes[end])
				}
			}
		}
		b.mu.Unlock()
		u.Written -= u.Cached

		reply := h(req)
		time.Sleep(reply.Delay)
		size := len(reply.Text) + len(reply.Thinking)
		for _, call := range reply.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
		u.Output = int64(size/bytesPerToken + 1)
		reply.Usage, reply.Delay = u, 0

		b.mu.Lock()
		defer b.mu.Unlock()
		for _, digest := range entries {
			b.cache[digest] = true
		}
		b.bill.Input += (float64(u.Input-u.Cached-u.Written)*b.Input + float64(u.Cached)*b.CacheRead + float64(u.Written)*b.CacheWrite) / 1e6
		b.bill.Output += float64(u.Output) * b.Output / 1e6
		b.bill.Uncached += float64(u.Input) * b.Input / 1e6
		return reply
	}
}
