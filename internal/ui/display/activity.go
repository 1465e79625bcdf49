package display

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"swarm/internal/text"
	"swarm/protocol/event"
)

// Activity is what an agent or a command has done.
type Activity struct {
	Step int
	// Doing is the current step, in one line.
	Doing      string
	Transcript []*Entry
	// Written are the files that an agent has written with its tools so far.
	Written []string
	// Unread is the number of the user's last message, until the model has read that.
	Unread int
	// Events counts what has happened, so that a view can tell when to draw again.
	Events int
}

// Kind is what sort of thing an Entry records.
type Kind string

// The kinds.
const (
	Said    Kind = "text"
	Thought Kind = "thinking"
	Tool    Kind = "tool"
	Command Kind = "command"
	Cell    Kind = "cell"
	Change  Kind = "change"
	Note    Kind = "note"
	Message Kind = "message" // from the user
)

// Entry is one item of a transcript.
type Entry struct {
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// Title is one line, fit for a terminal.
	Title  string `json:"title,omitzero"`
	Input  string `json:"input,omitzero"`
	Text   string `json:"text,omitzero"`
	Failed bool   `json:"failed,omitzero"`

	call string // set until the call has finished
	loop string // the child loop that it is from
}

func isTranscript(b event.Body) bool {
	switch b.(type) {
	case *event.Text, *event.Thinking, *event.ToolStarted, *event.ToolFinished, *event.CommandFinished, *event.Output, *event.Decision, *event.FileChanged,
		*event.LoopReply:
		return true
	}
	return false
}

func (a *Activity) add(e event.Event) {
	a.Events++
	a.addLoop(e)
	record := func(entry Entry) {
		entry.Time, entry.Title = e.Time, text.Line(entry.Title, 300)
		a.Transcript = append(a.Transcript, &entry)
	}
	switch b := e.Body.(type) {
	case *event.TurnStarted:
		a.Step, a.Doing = b.Step, "thinking"
	case *event.Text:
		record(Entry{Kind: Said, Text: b.Text})
	case *event.Message:
		a.Unread = b.Number
		record(Entry{Kind: Message, Title: "you wrote", Text: b.Text})
	case *event.Thinking:
		record(Entry{Kind: Thought, Text: b.Text})
	case *event.ToolStarted:
		a.Doing = text.Line(b.Tool+" "+subject(b.Arguments), 300)
		record(Entry{Kind: Tool, Title: a.Doing, Input: b.Arguments, call: b.Call})
	case *event.ToolFinished:
		if entry := a.latest(func(e *Entry) bool { return e.call != "" && e.call == b.Call }); entry != nil {
			entry.Text, entry.Failed, entry.call = b.Output, !b.OK, ""
			for _, path := range writes(b.Tool, entry.Input) {
				if b.OK && !slices.Contains(a.Written, path) {
					a.Written = append(a.Written, path)
				}
			}
		} else {
			record(Entry{Kind: Tool, Title: b.Tool, Text: b.Output, Failed: !b.OK})
		}
	case *event.CommandFinished:
		if a.inCall() && b.Output == "" {
			return // the tool call shows it
		}
		title := "$ " + b.Command
		if !b.OK {
			title += fmt.Sprintf(" (exit %d)", b.ExitCode)
		}
		record(Entry{Kind: Command, Title: title, Text: b.Output, Failed: !b.OK})
	case *event.Refused:
		record(Entry{Kind: Note, Title: "refused: " + b.Command, Text: b.Reason, Failed: true})
	case *event.Decision:
		if b.By != event.ByRules || b.Outcome != event.Allowed {
			record(Entry{Kind: Note, Title: fmt.Sprintf("%s by %s: %s", b.Outcome, b.By, b.Command), Text: b.Reason, Failed: b.Outcome != event.Allowed})
		}
	case *event.FileChanged:
		record(Entry{Kind: Change, Title: fmt.Sprintf("change %d: %s", b.Change, b.Path), Text: b.Diff})
	case *event.Compacted:
		record(Entry{Kind: Note, Title: fmt.Sprintf("history compacted from %s to %s tokens", text.Number(b.TokensBefore), text.Number(b.TokensAfter))})
	case *event.Error:
		record(Entry{Kind: Note, Title: "error", Text: b.Message, Failed: true})
	}
}

func (a *Activity) read(upTo int) {
	if upTo >= a.Unread {
		a.Unread = 0
	}
}

// writes returns the files that a tool call is to change.
func writes(tool, arguments string) (paths []string) {
	if tool == "write_file" || tool == "edit_file" {
		return []string{text.Line(subject(arguments), 300)}
	}
	var call struct{ Patch string }
	if tool == "apply_patch" && json.Unmarshal([]byte(arguments), &call) == nil {
		for line := range strings.Lines(call.Patch) {
			if _, path, ok := strings.Cut(line, " File: "); ok && strings.HasPrefix(line, "*** ") {
				paths = append(paths, text.Line(path, 300))
			}
		}
	}
	return paths
}

// latest returns the last entry that matches, or nil.
func (a *Activity) latest(matches func(*Entry) bool) *Entry {
	for _, entry := range slices.Backward(a.Transcript) {
		if matches(entry) {
			return entry
		}
	}
	return nil
}

// inCall reports whether the latest tool call has not finished. The changes that it makes come after it.
func (a *Activity) inCall() bool {
	entry := a.latest(func(e *Entry) bool { return e.Kind != Change })
	return entry != nil && entry.call != ""
}

// subject is what a tool call is about.
func subject(arguments string) string {
	var known struct{ Command, Pattern, Path, Reason string }
	if json.Unmarshal([]byte(arguments), &known) != nil {
		return arguments
	}
	return cmp.Or(known.Command, known.Pattern, known.Path, known.Reason, text.List(writes("apply_patch", arguments), 3))
}
