package ui

import (
	"bytes"
	"strings"

	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/protocol/event"
)

// clipAt is the most characters in a bulky field of --json.
const clipAt = 2000

// jsonView prints events, one a line.
type jsonView struct {
	*console
	thinking bool
	mode     event.Mode
}

func (v *jsonView) Handle(e event.Event) {
	if meta, ok := e.Body.(*event.Meta); ok {
		v.mode = meta.Mode
	}
	switch b := e.Body.(type) {
	case *event.Notice:
		v.warn(v.redact(b.Text))
	case *event.Result:
		v.warn(v.redact(b.Error))
	}
	if !v.prints(e.Body) {
		return
	}
	var clipped bool
	e.Body, clipped = v.scrub(e.Body)
	line, err := e.Line()
	if err != nil {
		return // nor can the log hold it, which ends the run and says so
	}
	if clipped {
		line = append(bytes.TrimSuffix(line, []byte("}\n")), `,"clipped":true}`+"\n"...)
	}
	v.stdout.write(string(line))
}

func (v *jsonView) prints(b event.Body) bool {
	switch b.(type) {
	case *event.Meta, *event.TurnStarted, *event.Text, *event.ToolStarted, *event.ToolFinished,
		*event.Compacted, *event.TurnFinished, *event.Error, *event.Result:
		return true
	case *event.Thinking:
		return v.thinking
	case *event.Plan:
		return false
	}
	return v.mode != event.ModeExec && !event.LogOnly(b)
}

func (v *jsonView) scrub(body event.Body) (_ event.Body, clipped bool) {
	whole := format.Scrubber{Redact: v.redact}
	switch b := body.(type) {
	case *event.Result:
		return redactResult(b, v.mode, v.redact), false
	case *event.Output:
		if !display.WritesCells(v.mode) {
			return b, false
		}
	case *event.Meta, *event.Text, *event.Thinking, *event.Notice, *event.Error:
		return whole.Body(b)
	case *event.ToolStarted, *event.ToolFinished, *event.CommandFinished:
		// Any file may turn up here, and many JSON parsers refuse the lone surrogate that stands for a stray byte.
		valid := func(s string) string { return strings.ToValidUTF8(v.redact(s), "\uFFFD") }
		return format.Scrubber{Redact: valid, Limit: clipAt}.Body(b)
	}
	return format.Scrubber{Redact: v.redact, Limit: clipAt}.Body(body)
}

// redactResult spares a plan's final value. The answer of `swarm exec` is an agent's account of its work.
func redactResult(r *event.Result, mode event.Mode, redact func(string) string) *event.Result {
	rest := *r
	rest.Answer = ""
	body, _ := format.Scrubber{Redact: redact}.Body(&rest)
	safe := body.(*event.Result)
	if safe.Answer = r.Answer; mode == event.ModeExec {
		safe.Answer = redact(r.Answer)
	}
	return safe
}
