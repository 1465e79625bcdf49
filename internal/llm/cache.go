package llm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// Caching says how much of a request a later one will repeat. Anthropic caches
// only up to a marker, and charges more for what it writes, so it must be told.
type Caching int

const (
	CacheShared Caching = iota // only the system prompt, and a message's Shared start
	CacheShort                 // all of it, within ShortCacheLife
	CacheLong                  // all of it, within an hour
)

// ShortCacheLife is how long providers keep a prefix after its last use, unless paid for longer.
const ShortCacheLife = 5 * time.Minute

func (c Caching) ttl() string {
	if c == CacheLong {
		return "1h"
	}
	return ""
}

// A part is a message's text, or a piece of it. A marked one ends a prefix to be cached.
type part struct {
	text   string
	marked bool
}

func isReply(m Message) bool { return m.Role == RoleAssistant }

// parts returns the parts of each message, with at most the four markers that Anthropic allows.
func (r outgoing) parts(mark bool) [][]part {
	all := make([][]part, len(r.Messages))
	for i, m := range r.Messages {
		all[i] = []part{{text: m.Content}}
	}
	if !mark || r.quirks.has(noCacheHints) {
		return all
	}
	system, shared := r.sharedPrefix()
	first := 0
	if system != "" {
		all[0][0].marked, first = true, 1
	}
	if shared != "" {
		if own := r.Messages[first].Content[len(shared):]; strings.TrimSpace(own) != "" {
			all[first] = []part{{text: shared}, {text: own}}
		}
		all[first][0].marked = true
	}
	if r.Caching == CacheShared {
		return all
	}
	// A marker finds an earlier entry only within 20 blocks, so the last request's end is marked again.
	ends := []int{len(all) - 1}
	for i := len(all) - 1; i > 0 && len(ends) < 2; i-- {
		if isReply(r.Messages[i]) {
			ends = append(ends, i-1)
		}
	}
	for _, i := range ends {
		all[i][len(all[i])-1].marked = !isReply(r.Messages[i])
	}
	return all
}

// sharedPrefix returns the system prompt, and the start of the message after it that other conversations share.
func (r Request) sharedPrefix() (system, shared string) {
	rest := r.Messages
	if len(rest) > 0 && rest[0].Role == RoleSystem {
		system, rest = rest[0].Content, rest[1:]
	}
	if len(rest) > 0 && rest[0].Shared <= len(rest[0].Content) {
		shared = rest[0].Content[:rest[0].Shared]
	}
	if strings.TrimSpace(shared) == "" || !utf8.ValidString(shared) {
		shared = ""
	}
	return system, shared
}

// prefixKey is the same for all requests that begin alike, so that a provider sends them to one cache. It is "" if nothing is shared.
func (r Request) prefixKey() string {
	system, _ := r.sharedPrefix()
	if system == "" {
		return ""
	}
	return "swarm-" + r.digest(system)
}

func (r Request) digest(prefix string) string {
	h := sha256.New()
	fmt.Fprint(h, r.Model, len(r.Tools), prefix)
	return fmt.Sprintf("%.16x", h.Sum(nil))
}

const (
	// leastCached is the smallest prefix, in tokens, that any provider caches.
	leastCached = 512
	// longestWarming is how long a request waits for another's reply to begin.
	longestWarming = 20 * time.Second
)

// A warmer lets one request put a shared prefix into the provider's cache before
// the rest of its fan-out is sent. The entry exists once that reply has begun;
// requests that are sent together all miss it.
type warmer struct {
	mu       sync.Mutex
	prefixes map[string]*prefix // by digest
}

type prefix struct {
	warming chan struct{} // closed once the first reply has begun, or its request has failed
	used    time.Time     // zero until a reply has begun
}

// awaitWarmCache returns when req may be sent. The function that it returns must be
// called with whether a reply has begun. Only the first such call counts.
func (e *endpoint) awaitWarmCache(ctx context.Context, req Request) (warmed func(begun bool)) {
	if e.Price == nil && e.Local || e.Price != nil && e.Price.CacheRead >= e.Price.Input {
		return func(bool) {} // there is nothing to save
	}
	ctx, cancel := context.WithTimeout(ctx, longestWarming)
	defer cancel()
	system, shared := req.sharedPrefix()
	var mine []*prefix
	for _, text := range slices.Compact([]string{system, system + shared}) {
		if (Request{Tools: req.Tools, Messages: []Message{System(text)}}).inputTokens() < leastCached {
			continue
		}
		if p := e.warmer.await(ctx, req.digest(text)); p != nil {
			mine = append(mine, p)
		}
	}
	return func(begun bool) {
		for _, p := range mine {
			e.warmer.finish(p, begun)
		}
		mine = nil
	}
}

// await returns nil once the prefix is warm or ctx has ended, or else the prefix for the caller to warm.
func (w *warmer) await(ctx context.Context, digest string) *prefix {
	for {
		w.mu.Lock()
		if w.prefixes[digest] == nil {
			w.prefixes[digest] = &prefix{}
		}
		p := w.prefixes[digest]
		warming := p.warming
		switch {
		case time.Since(p.used) < ShortCacheLife:
			p.used, p = time.Now(), nil
		case warming == nil:
			p.warming = make(chan struct{})
		}
		w.mu.Unlock()
		if p == nil || warming == nil {
			return p
		}
		select {
		case <-warming:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *warmer) finish(p *prefix, begun bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(p.warming)
	if p.warming = nil; begun {
		p.used = time.Now()
	}
}
