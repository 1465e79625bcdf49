package state

import (
	"cmp"
	"strings"

	"swarm/internal/ui/text"
)

// Lines is the transcript for a terminal.
func (a *Activity) Lines() []text.Styled {
	var out []text.Styled
	for _, e := range a.Transcript {
		if len(out) > 0 {
			out = append(out, text.Styled{})
		}
		switch e.Kind {
		case Said:
			out = append(out, text.Indented(text.Plain, "", e.Text)...)
		case Thought:
			out = append(out, text.Indented(text.Faint, "", e.Text)...)
		default:
			style, title := text.Cyan, e.Title
			if e.Failed {
				style = text.Red
			}
			if e.Failed && (e.Kind == Tool || e.Kind == Cell) {
				title += " (failed)"
			}
			out = append(out, text.Styled{Style: style, Text: "● " + title})
			if e.Kind == Cell {
				out = append(out, text.Indented(text.Plain, "  ", e.Input)...)
			}
			out = append(out, text.Indented(text.Faint, "  │ ", e.Text)...)
		}
	}
	return out
}

// Lines is the thread's task, transcript and outcome for a terminal.
func (t *Thread) Lines() []text.Styled {
	var out []text.Styled
	section := func(title string, style text.Style, lines []text.Styled) {
		if len(lines) == 0 {
			return
		}
		if len(out) > 0 {
			out = append(out, text.Styled{})
		}
		out = append(append(out, text.Styled{Style: style, Text: title}), lines...)
	}
	plain := func(s string) []text.Styled { return text.Indented(text.Plain, "", s) }
	section("Task", text.Bold, plain(cmp.Or(t.Task.Prompt, t.Task.Command)))
	section("Transcript", text.Bold, t.Activity.Lines())
	section("Output", text.Bold, plain(t.NewOutput()))
	section("Error", text.Red, plain(t.Error))
	if r := t.Rejection; r != nil {
		section("Rejected", text.Red, plain(Rejected(*r)+"\n"+r.Detail))
	}
	section("Files", text.Bold, plain(strings.Join(t.Files, "\n")))
	return out
}

// NewOutput is the thread's output, unless the transcript has it already.
func (t *Thread) NewOutput() string {
	for _, e := range t.Transcript {
		if strings.TrimSpace(e.Text) == strings.TrimSpace(t.Output) {
			return ""
		}
	}
	return t.Output
}
