package llm

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"swarm/protocol"
)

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
	noThinking                             // the model cannot be told whether to think
	noCacheHints                           // the server takes no cache markers or keys
	noReplay                               // it refuses the signed or encrypted reasoning of earlier replies
)

// ofOneCall are the quirks whose cause may lie in one schema or one history, so that they are not learned.
const ofOneCall = noStructuredOutput | noReplay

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
	invalid := err.invalid()
	missing := err.Status == http.StatusNotFound || err.Status == http.StatusMethodNotAllowed
	for _, sign := range []struct {
		quirk quirk
		shown bool
	}{
		{useFallback, missing && p.fallback != nil && !says("model")},
		{maxCompletionTokens, invalid && says("max_completion_tokens")},
		{effortNone, invalid && len(req.Tools) > 0 && says("reasoning_effort") && says("tool")},
		{noStreamOptions, invalid && says("stream_options")},
		{noStreaming, invalid && says("to stream", "'stream'", "streaming is not", "support streaming")},
		{noStructuredOutput, invalid && req.Schema != nil && says("response_format", "schema", "text.format", "output_config.format", "output format", "structured output")},
		{noEncryptedReasoning, invalid && says("encrypted") && says("not supported", "unsupported", "not support")},
		{noReplay, invalid && says("encrypted", "signature", "thinking block", "`thinking` block", "redacted_thinking")},
		{noThinking, invalid && says("adaptive", "thinking.", "thinking:", "thinking is not")},
		{noCacheHints, invalid && says("cache_control", "prompt_cache_key", "session_id")},
	} {
		if sign.shown && untried.has(sign.quirk) {
			return sign.quirk
		}
	}
	return 0
}

func (e *Error) invalid() bool {
	return e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity
}

// nearestEffort moves an effort that the model has refused towards "medium", and from there to the model's default.
func (e *endpoint) nearestEffort(asked string) string {
	all := protocol.Efforts()
	i, medium := slices.Index(all, asked), slices.Index(all, "medium")
	if i < 0 {
		return asked
	}
	for ; e.refusedEfforts.Load()&(1<<i) != 0; i += cmp.Compare(medium, i) {
		if i == medium {
			return ""
		}
	}
	return all[i]
}

// refusesEffort reports whether a failure is about the effort that was sent, and remembers that.
func (e *endpoint) refusesEffort(err *Error, sent string) bool {
	i := slices.Index(protocol.Efforts(), sent)
	if i < 0 || !err.invalid() || !containsAny(err.Message)("effort", "think", "reasoning", "'"+sent+"'") {
		return false
	}
	e.refusedEfforts.Or(1 << i)
	return true
}

// leastOutput is the lowest output cap that is worth asking for.
const leastOutput = 512

// lowerCap returns the output cap to try after a failure that blames the one
// sent, or 0. always says that the limit is the model's, and not this request's.
func lowerCap(err *Error, sent outgoing) (limit int64, always bool) {
	says := containsAny(err.Message)
	if !err.invalid() ||
		!says("max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "max_new_tokens", "max tokens", "maximum tokens",
			"output tokens", "completion tokens", "the completion", "the output") ||
		!says("too large", "greater", "exceed", "at most", "less than", "range", "maximum", "between", "limit", "<", ">") {
		return 0, false
	}
	message := regexp.MustCompile(`(\d),(\d\d\d)`).ReplaceAllString(strings.ToLower(err.Message), "$1$2")
	numbers := func(pattern string) (found []int64) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(message, -1) {
			n, _ := strconv.ParseInt(match[1], 10, 64) // one too long is no limit
			found = append(found, n)
		}
		return found
	}
	limit = sent.maxOutput / 2
	if says("context", "max_model_len", "total", "inputs") && !says("maximum value for") { // the limit is on input and output together
		window := slices.Max(append(numbers(`(?:context (?:length|size|window)|max_model_len|total_tokens|<=|>)\D{0,20}(\d+)`), 0))
		if window/4 >= leastOutput && window/4 < sent.maxOutput {
			return window / 4, true
		}
		// A conversation had better be compacted, and a larger input is beyond help.
		if slices.ContainsFunc(sent.Messages, isReply) || sent.inputTokens()+leastOutput > cmp.Or(window, largestWindow) {
			return 0, false
		}
	} else {
		always = true
		named := slices.DeleteFunc(numbers(`(?:^|[^\w-])(\d+)\b`), func(n int64) bool { return n < leastOutput || n >= sent.maxOutput })
		if len(named) > 0 {
			limit = slices.Max(named)
		}
	}
	if limit < leastOutput {
		return 0, false
	}
	return limit, always
}
