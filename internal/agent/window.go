package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"swarm/internal/llm"
	"swarm/internal/text"
	"swarm/protocol/event"
)

// A Window keeps one conversation within its model's context window.
//
// Compaction calls no model, so it costs nothing and gives the same result on a
// resume. It shortens old outputs first, then replaces the oldest turns with a
// list of what was done in them. What the user has written stays. It frees half the room at a time, since each
// compaction also spoils the provider's cache.
type Window struct {
	// Limit is the size, by llm.EstimateTokens, past which a history is compacted.
	Limit int64
	keep  int
	room  int64 // in the provider's tokens

	caching llm.Caching
	asked   time.Time // when the last request began
}

// NewWindow returns a Window that never touches the first keep messages.
func NewWindow(model llm.Model, keep int) *Window {
	room := (model.Window - model.MaxOutput) * 4 / 5
	return &Window{Limit: room * 3 / 4, keep: keep, room: room, caching: llm.CacheShort}
}

// Complete is Client.Complete on a history that fits. Whenever it compacts, it
// first hands the shorter history to compacted, and the caller goes on from that.
func (w *Window) Complete(ctx context.Context, client *llm.Client, req llm.Request, compacted func([]llm.Message, *event.Compacted) error) (llm.Reply, error) {
	// A conversation that has once outwaited the short cache, as over a slow test run, is likely to again.
	if !w.asked.IsZero() && time.Since(w.asked) > llm.ShortCacheLife {
		w.caching = llm.CacheLong
	}
	req.Caching, w.asked = w.caching, time.Now()
	var tooLarge error
	for {
		size := llm.EstimateTokens(req.Messages...)
		shorter := w.compact(req.Messages)
		if after := llm.EstimateTokens(shorter...); after < size {
			if err := compacted(shorter, &event.Compacted{TokensBefore: int(size), TokensAfter: int(after)}); err != nil {
				return llm.Reply{}, err
			}
			req.Messages, size = shorter, after
		} else if tooLarge != nil {
			return llm.Reply{}, tooLarge
		}
		reply, err := client.Complete(ctx, req)
		if failure, ok := errors.AsType[*llm.Error](err); ok && failure.Kind == llm.KindTooLarge {
			tooLarge, w.Limit = err, size*2/3 // the window is smaller than was thought
			continue
		}
		if reply.InputTokens > w.room/2 { // dense text has more tokens than the estimate, but never 4 times as many
			w.Limit = min(w.Limit, max(w.room*size/reply.InputTokens, w.room/4))
		}
		return reply, err
	}
}

const (
	digestHeading = "[Earlier turns were removed to save room. This is what you did in them.]\n"
	stubBytes     = 300
)

func (w *Window) compact(history []llm.Message) []llm.Message {
	if len(history) <= w.keep || llm.EstimateTokens(history...) <= w.Limit {
		return history
	}
	head, rest := history[:w.keep], slices.Clone(history[w.keep:])
	room := max(w.Limit-llm.EstimateTokens(head...), w.Limit/4)
	latest := len(rest) - 1 // where the last turn begins
	for latest > 0 && rest[latest].Role != llm.RoleAssistant {
		latest--
	}

	excess := llm.EstimateTokens(rest...) - room/2
	for i := 0; i < latest && excess > 0; i++ {
		if m := &rest[i]; m.Role != llm.RoleAssistant && !strings.HasPrefix(m.Content, digestHeading) {
			excess -= shorten(m, stubBytes)
		}
	}
	dropped := 0
	for dropped < latest && (excess > 0 || rest[dropped].Role != llm.RoleAssistant && dropped > 0) {
		excess -= llm.EstimateTokens(rest[dropped])
		dropped++
	}
	if dropped > 0 {
		kept := slices.DeleteFunc(slices.Clone(rest[:dropped]), func(m llm.Message) bool { return !isFromUser(m) })
		rest = slices.Concat([]llm.Message{digest(rest[:dropped], int(room/2))}, kept, rest[dropped:])
		latest -= dropped - 1 - len(kept)
	}
	if outputs := rest[latest+1:]; llm.EstimateTokens(rest...) > room {
		for i := range outputs { // the last turn alone is too large
			shorten(&outputs[i], max(stubBytes, int(room)*2/len(outputs)))
		}
	}
	for i, m := range rest {
		rest[i] = m.Unsigned()
	}
	return slices.Concat(head, rest)
}

// shorten cuts the middle out of a message, and returns the tokens saved.
func shorten(m *llm.Message, size int) int64 {
	before := llm.EstimateTokens(*m)
	if text := m.Content; len(text) > size+stubBytes && !isFromUser(*m) {
		m.Content = strings.ToValidUTF8(text[:size/2]+"\n[removed to save room; get it again if you need it]\n"+text[len(text)-size/2:], "")
	}
	return before - llm.EstimateTokens(*m)
}

// digest lists what happened in some turns, in at most size bytes, keeping the newest.
func digest(turns []llm.Message, size int) llm.Message {
	var list strings.Builder
	for _, m := range turns {
		if earlier, ok := strings.CutPrefix(m.Content, digestHeading); ok {
			list.WriteString(earlier)
		} else if m.Role != llm.RoleTool && m.Content != "" && !isFromUser(m) {
			fmt.Fprintf(&list, "%s: %s\n", m.Role, oneLine(m.Content, stubBytes))
		}
		for _, call := range m.ToolCalls {
			fmt.Fprintf(&list, "called %s %s\n", call.Name, oneLine(call.Arguments, stubBytes/2))
		}
	}
	text := list.String()
	if len(text) > size {
		_, text, _ = strings.Cut(text[len(text)-size:], "\n")
	}
	return llm.User(digestHeading + text)
}

func oneLine(s string, size int) string {
	return strings.Join(strings.Fields(text.Clip(s, size)), " ")
}
