package acp

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/text"
	"swarm/protocol/event"
)

// maxMessage bounds what is kept of an agent's message. The thread reports a longer one as cut.
const maxMessage = 8<<20 + 1

// runPlain runs a program that speaks no protocol. The prompt replaces {prompt}
// in its arguments or, if there is none, is its standard input. {budget} is what the start is charged.
func (s *session) runPlain(prompt string) (string, error) {
	c := s.launch.command
	if !slices.ContainsFunc(c.Argv, func(arg string) bool { return strings.Contains(arg, "{prompt}") }) {
		c.Stdin = strings.NewReader(prompt + "\n")
	}
	c.Argv = slices.Clone(c.Argv)
	limit := strconv.FormatFloat(s.agents.Settings.AgentReserve, 'f', -1, 64)
	for i, arg := range c.Argv {
		c.Argv[i] = strings.NewReplacer("{prompt}", prompt, "{model}", s.job.Model, "{budget}", limit).Replace(arg)
	}
	stdout, stderr := text.Buffer{Head: maxMessage}, text.Buffer{Tail: stderrKept}
	c.Stdout, c.Stderr = &stdout, &stderr
	if err := s.login.Begin(s.ctx); err != nil {
		return "", err
	}
	if s.ledger.payForStart(); s.ctx.Err() != nil {
		return "", context.Cause(s.ctx)
	}
	s.login.Prompted()
	alive, kill := context.WithCancel(context.WithoutCancel(s.ctx))
	defer kill()
	defer context.AfterFunc(s.ctx, func() {
		s.login.Linger()
		kill()
	})()
	code, err := s.agents.Sandbox.Run(alive, c)
	answer := stdout.Start()
	if answer != "" {
		s.job.Events.Emit(&event.Text{Text: answer})
	}
	if err == nil && code != 0 {
		err = &turnError{text: fmt.Sprintf("%s exited with status %d%s", s.Name, code, stderrSuffix(&stderr)), died: true, exited: true}
	}
	return answer, err
}

// stderrKept is how many bytes of the end of a program's stderr go into an error.
const stderrKept = 2000

// stderrSuffix returns what a program printed as the end of an error message.
func stderrSuffix(stderr *text.Buffer) string {
	if words := strings.ToValidUTF8(stderr.End(stderrKept), ""); words != "" {
		return ": " + words
	}
	return ""
}
