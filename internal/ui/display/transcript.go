package display

import (
	"cmp"
	"strings"

	"swarm/internal/ui/format"
)

// Lines is the transcript for a terminal.
func (a *Activity) Lines() []format.Styled {
	var out []format.Styled
	for _, e := range a.Transcript {
		if len(out) > 0 {
			out = append(out, format.Styled{})
		}
		switch e.Kind {
		case Said:
			out = append(out, format.Indented(format.Plain, "", e.Text)...)
		case Thought:
			out = append(out, format.Indented(format.Faint, "", e.Text)...)
		default:
			style, title := format.Active, e.Title
			if e.Failed {
				style = format.Bad
			}
			if e.Failed && (e.Kind == Tool || e.Kind == Cell) {
				title += " (failed)"
			}
			out = append(out, style.Of("● "+title))
			if e.Kind == Cell {
				out = append(out, format.Indented(format.Plain, "  ", e.Input)...)
			}
			out = append(out, format.Indented(format.Faint, "  │ ", e.Text)...)
		}
	}
	return out
}

// Lines is the thread's task, transcript and outcome for a terminal.
func (t *Thread) Lines() []format.Styled {
	var out []format.Styled
	section := func(title string, style format.Style, lines []format.Styled) {
		if len(lines) == 0 {
			return
		}
		if len(out) > 0 {
			out = append(out, format.Styled{})
		}
		out = append(append(out, style.Of(title)), lines...)
	}
	plain := func(s string) []format.Styled { return format.Indented(format.Plain, "", s) }
	section("Task", format.Bold, plain(cmp.Or(t.Task.Prompt, t.Task.Command)))
	section("Transcript", format.Bold, t.Activity.Lines())
	section("Output", format.Bold, plain(t.NewOutput()))
	section("Error", format.Bad, plain(t.Error))
	if r := t.Rejection; r != nil {
		section("Rejected", format.Bad, plain(Rejected(*r)+"\n"+r.Detail))
	}
	section("Files", format.Bold, plain(strings.Join(t.FilesChanged, "\n")))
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
