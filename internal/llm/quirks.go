package llm

import "net/http"

// A quirk is a way in which a server wants its requests changed. Quirks are
// learned from its refusals, which cost nothing, so no list of models goes stale.
type quirk uint32

const (
	useFallback          quirk = 1 << iota // the server lacks its provider's own API
	maxCompletionTokens                    // OpenAI's reasoning models refuse max_tokens, and Ollama knows nothing else
	effortNone                             // some of them take tools over Chat Completions only with reasoning off
	noStreamOptions                        // usage must then be estimated
	noStreaming                            // as for an organisation that OpenAI has not verified
	noStructuredOutput                     // the schema is then only in the prompt
	noEncryptedReasoning                   // the model does not reason
)

func (q quirk) has(other quirk) bool { return q&other != 0 }

// dialectFor returns the API to speak to a server with these quirks.
func (p provider) dialectFor(quirks quirk) Dialect {
	if quirks.has(useFallback) {
		return p.fallback
	}
	return p.dialect
}

// quirkBehind returns the quirk that would mend a refused request, or 0.
func (p provider) quirkBehind(err *Error, req Request, tried quirk) quirk {
	if err.Kind != KindRefused {
		return 0
	}
	says := containsAny(err.Message)
	untried := (useFallback | p.dialectFor(tried).Quirks()) &^ tried
	invalid := err.Status == http.StatusBadRequest || err.Status == http.StatusUnprocessableEntity
	missing := err.Status == http.StatusNotFound || err.Status == http.StatusMethodNotAllowed
	for _, sign := range []struct {
		quirk quirk
		shown bool
	}{
		{useFallback, missing && p.fallback != nil && !says("model")},
		{maxCompletionTokens, invalid && says("max_completion_tokens")},
		{effortNone, invalid && len(req.Tools) > 0 && says("reasoning_effort")},
		{noStreamOptions, invalid && says("stream_options")},
		{noStreaming, invalid && says("to stream", "'stream'", "streaming is not", "support streaming")},
		{noStructuredOutput, invalid && req.Schema != nil && says("response_format", "schema", "text.format", "structured output")},
		{noEncryptedReasoning, invalid && says("encrypted")},
	} {
		if sign.shown && untried.has(sign.quirk) {
			return sign.quirk
		}
	}
	return 0
}
