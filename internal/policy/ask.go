package policy

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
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
	lines *bufio.Scanner
}

// NewLineAsker returns an Asker that prompts on out and reads lines from in.
// It reads only during a question, so the caller ends one by making that read fail.
func NewLineAsker(in io.Reader, out io.Writer) *LineAsker {
	return &LineAsker{out: out, lines: bufio.NewScanner(in)}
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
		if !a.lines.Scan() {
			fmt.Fprintln(a.out)
			return Deny, cmp.Or(ctx.Err(), io.EOF)
		}
		switch strings.ToLower(strings.TrimSpace(a.lines.Text())) {
		case "o", "once", "y", "yes":
			return Once, nil
		case "r", "run":
			return ForRun, nil
		case "d", "deny", "n", "no":
			return Deny, nil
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
