package llm

import "net/http"

// A quirk is a way in which a server wants its requests changed. Quirks are
// learned from its refusals, which cost nothing, so no list of models goes stale.
type quirk uint32

const (
	useChat              quirk = 1 << iota // the server has no Responses API
	maxCompletionTokens                    // OpenAI's reasoning models refuse max_tokens, and Ollama knows nothing else
	effortNone                             // some of them take tools over Chat Completions only with reasoning off
	noStreamOptions                        // usage must then be estimated
	noStreaming                            // as for an organisation that OpenAI has not verified
	noStructuredOutput                     // the schema is then only in the prompt
	noEncryptedReasoning                   // the model does not reason
)

func (q quirk) has(other quirk) bool { return q&other != 0 }

func (e *endpoint) known() quirk  { return quirk(e.quirks.Load()) }
func (e *endpoint) learn(q quirk) { e.quirks.Or(uint32(q)) }

// quirkBehind returns the quirk that would mend a refused request, or 0.
func quirkBehind(err *Error, req Request, tried quirk) quirk {
	if err.Kind != KindRefused {
		return 0
	}
	says := containsAny(err.Message)
	chat := tried.has(useChat)
	invalid := err.Status == http.StatusBadRequest || err.Status == http.StatusUnprocessableEntity
	missing := err.Status == http.StatusNotFound || err.Status == http.StatusMethodNotAllowed
	for _, sign := range []struct {
		quirk quirk
		shown bool
	}{
		{useChat, missing && !says("model")},
		{maxCompletionTokens, invalid && chat && says("max_completion_tokens")},
		{effortNone, invalid && chat && len(req.Tools) > 0 && says("reasoning_effort")},
		{noStreamOptions, invalid && chat && says("stream_options")},
		{noStreaming, invalid && says("to stream", "'stream'", "streaming is not", "support streaming")},
		{noStructuredOutput, invalid && req.Schema != nil && says("response_format", "schema", "text.format", "structured output")},
		{noEncryptedReasoning, invalid && !chat && says("encrypted")},
	} {
		if sign.shown && !tried.has(sign.quirk) {
			return sign.quirk
		}
	}
	return 0
}
