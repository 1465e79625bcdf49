package llm

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"
)

// ollamaCutInput returns an error if Ollama dropped a part of the input, which it does without saying so.
// It either fills its context exactly, or leaves out earlier turns and so reads less than was sent.
func (c *call) ollamaCutInput(ctx context.Context, read int64) *Error {
	const smallestContext = 2000
	if c.provider.name != "ollama" || read == 0 || read < smallestContext && c.req.inputTokens() < smallestContext {
		return nil
	}
	sent := c.req.inputTokens()
	var cut bool
	if size := c.ollamaContextSize(ctx); size > 0 {
		cut = read >= size || sent > size && sent > read+read/4 && slices.ContainsFunc(c.req.Messages, isReply)
	} else { // go by the usual sizes
		nextPowerOfTwo := int64(1) << bits.Len64(uint64(read-1))
		cut = read > smallestContext && (sent > 2*read || sent > read+read/8 && nextPowerOfTwo-read < 8)
	}
	if !cut {
		return nil
	}
	return &Error{Kind: KindTooLarge, Message: fmt.Sprintf(
		"Ollama read only %d tokens of the input, which does not fit its context. Start it with a larger OLLAMA_CONTEXT_LENGTH", read)}
}

// ollamaContextSize asks with what context the model is loaded. It returns 0 if the server does not say.
func (e *endpoint) ollamaContextSize(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var loaded struct {
		Models []struct {
			Name    string
			Context int64 `json:"context_length"`
		}
	}
	if e.api.Get(ctx, "../api/ps", nil, &loaded, e.headerOptions(e.provider.dialect)...) != nil {
		return 0
	}
	for _, m := range loaded.Models {
		if strings.EqualFold(strings.TrimSuffix(m.Name, ":latest"), strings.TrimSuffix(e.id, ":latest")) {
			return m.Context
		}
	}
	return 0
}
