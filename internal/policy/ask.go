package policy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// Ask is a question for the user.
type Ask struct {
	Thread  string `json:"thread,omitzero"`
	Grant   Grant  `json:"grant"`
	Reason  string `json:"reason"`
	Command string `json:"command"`
}

// Answer is what the user says to an [Ask].
type Answer string

// The answers. Anything else counts as Deny.
const (
	Once   Answer = "once"
	ForRun Answer = "run"
	Deny   Answer = "deny"
)

// Asker puts questions to the user. An error means that there was nobody to
// answer, and blocks the thread. A run asks one question at a time.
type Asker interface {
	Ask(ctx context.Context, ask Ask) (Answer, error)
}

// LineAsker asks on a plain terminal.
type LineAsker struct {
	out   io.Writer
	lines func() <-chan string
}

// NewLineAsker returns an Asker that prompts on out and reads lines from in.
// It reads nothing before its first question.
func NewLineAsker(in io.Reader, out io.Writer) *LineAsker {
	return &LineAsker{out: out, lines: sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		// A read from a terminal cannot be cancelled, so this lasts as long as in does.
		go func() {
			defer close(lines)
			for scanner := bufio.NewScanner(in); scanner.Scan(); {
				lines <- scanner.Text()
			}
		}()
		return lines
	})}
}

// Ask implements [Asker].
func (a *LineAsker) Ask(ctx context.Context, ask Ask) (Answer, error) {
	who := "The agent"
	if ask.Thread != "" {
		who = "Thread " + ask.Thread
	}
	fmt.Fprintf(a.out, "\n%s needs the grant %q: %s\n    %s\n", who, ask.Grant, visible(ask.Reason), strings.ReplaceAll(visible(ask.Command), "\n", "\n    "))
	for {
		fmt.Fprint(a.out, "Allow [o]nce, for this [r]un, or [d]eny? ")
		select {
		case <-ctx.Done():
			fmt.Fprintln(a.out)
			return Deny, ctx.Err()
		case line, open := <-a.lines():
			if !open {
				return Deny, io.EOF
			}
			switch strings.ToLower(strings.TrimSpace(line)) {
			case "o", "once", "y", "yes":
				return Once, nil
			case "r", "run":
				return ForRun, nil
			case "d", "deny", "n", "no":
				return Deny, nil
			}
		}
	}
}

// visible spells out the characters with which a command could disguise itself on a terminal.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
