package ui

import (
	"context"
	"io"
	"strings"
	"unicode"

	"swarm/internal/policy"
)

// Asker puts an agent's asks to the user. It is nil without a terminal.
func (v *View) Asker() policy.Asker {
	if v.terminal == nil {
		return nil
	}
	return v
}

// Ask puts the question in the live view or, without one, in plain lines.
func (v *View) Ask(ctx context.Context, ask policy.Ask) (answer policy.Answer, err error) {
	ask.Command, ask.Reason = redactWords(ask.Command, v.console.redact), v.console.redact(ask.Reason)
	if v.screen != nil {
		if answer, ok := v.screen.ask(ctx, ask); ok || ctx.Err() != nil {
			return answer, ctx.Err()
		}
	}
	defer v.takeTerminal()()
	err = v.terminal.listen(ctx, func(keys io.Reader) (err error) {
		answer, err = policy.NewLineAsker(keys, v.terminal.Out).Ask(ctx, ask)
		return err
	})
	return answer, err
}

// takeTerminal holds back progress, which would scroll a question away, and any other question.
func (v *View) takeTerminal() (release func()) {
	v.asking.Lock()
	v.console.locked(func() { v.console.held.on = true })
	return func() {
		v.console.locked(v.console.held.release)
		v.asking.Unlock()
	}
}

// redactWords masks secrets within words alone, so that no mask can hide part of what a command does.
func redactWords(command string, redact func(string) string) string {
	isSyntax := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("$`;&|<>(){}'\"\\", r) }
	var out strings.Builder
	for word := range strings.FieldsFuncSeq(command, isSyntax) {
		before, after, _ := strings.Cut(command, word)
		out.WriteString(before + redact(word))
		command = after
	}
	return out.String() + command
}
