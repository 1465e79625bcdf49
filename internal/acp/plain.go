package acp

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"swarm/internal/event"
)

// maxMessage bounds what is kept of an agent's message. The thread reports a longer one as cut.
const maxMessage = 8<<20 + 1

// runPlain runs a program that speaks no protocol. The prompt replaces {prompt}
// in its arguments or, if there is none, is its standard input.
func (s *session) runPlain(prompt string) (string, error) {
	c := s.launch.command
	if !slices.ContainsFunc(c.Argv, func(arg string) bool { return strings.Contains(arg, "{prompt}") }) {
		c.Stdin = strings.NewReader(prompt + "\n")
	}
	c.Argv = slices.Clone(c.Argv)
	for i, arg := range c.Argv {
		c.Argv[i] = strings.NewReplacer("{prompt}", prompt, "{model}", s.job.Model).Replace(arg)
	}
	var stdout head
	var stderr tail
	c.Stdout, c.Stderr = &stdout, &stderr
	s.ledger.begin()
	code, err := s.job.Sandbox.Run(s.ctx, c)
	said := stdout.String()
	if said != "" {
		s.job.Events.Emit(&event.Text{Text: said})
	}
	if err == nil && code != 0 {
		err = &troubleError{text: fmt.Sprintf("%s exited with status %d%s", s.Name, code, stderr.quote()), died: code > 128}
	}
	return said, err
}

// head keeps the start of what is written to it.
type head struct{ text strings.Builder }

func (h *head) Write(p []byte) (int, error) {
	h.text.Write(p[:min(len(p), maxMessage-h.text.Len())])
	return len(p), nil
}

func (h *head) String() string { return h.text.String() }

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-2000):]
	return len(p), nil
}

// quote returns the text as the end of an error message.
func (t *tail) quote() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := strings.TrimSpace(strings.ToValidUTF8(string(t.text), "")); text != "" {
		return ": " + text
	}
	return ""
}
