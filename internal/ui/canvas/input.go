package canvas

import (
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"swarm/internal/text"
	"swarm/internal/ui/format"
)

// Input is text that the user is typing. What is pasted may have several lines, and never sends it.
type Input struct {
	Label         string
	before, after string // the cursor
}

// NewInput returns an input that already holds some text.
func NewInput(label, typed string) *Input { return &Input{Label: label, before: typed} }

// Text is what has been typed.
func (in *Input) Text() string { return strings.TrimSpace(in.before + in.after) }

// Edit applies a key or a paste.
func (in *Input) Edit(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.PasteMsg:
		in.before += strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(msg.Content)
	case tea.KeyPressMsg:
		_, back := utf8.DecodeLastRuneInString(in.before)
		_, on := utf8.DecodeRuneInString(in.after)
		back = len(in.before) - back
		switch msg.String() {
		case "left", "ctrl+b":
			in.before, in.after = in.before[:back], in.before[back:]+in.after
		case "right", "ctrl+f":
			in.before, in.after = in.before+in.after[:on], in.after[on:]
		case "home", "ctrl+a":
			in.before, in.after = "", in.before+in.after
		case "end", "ctrl+e":
			in.before, in.after = in.before+in.after, ""
		case "backspace", "ctrl+h":
			in.before = in.before[:back]
		case "delete":
			in.after = in.after[on:]
		case "ctrl+w", "alt+backspace":
			in.before = strings.TrimRightFunc(strings.TrimRightFunc(in.before, unicode.IsSpace), func(r rune) bool { return !unicode.IsSpace(r) })
		case "ctrl+u":
			in.before = ""
		case "ctrl+k":
			in.after = ""
		default:
			in.before += msg.Text
		}
	}
}

// Lines draws the input in at most half the screen, with the cursor in sight.
func (in *Input) Lines(c Canvas) []string {
	show := func(s string) string { return strings.ReplaceAll(text.Block(s), "\n", "↵") }
	after := show(in.after) + " "
	_, size := utf8.DecodeRuneInString(after)
	start, cursor := c.Paint.Paint(format.Bold, in.Label)+" "+show(in.before), "_"+after[:size]
	if c.Paint {
		cursor = c.Paint.Paint(format.Reverse, after[:size])
	}
	lines, room := c.Break([]string{start + cursor + after[size:]}), max(1, c.Height/2)
	first := max(0, len(c.Break([]string{start + cursor}))-room)
	return lines[first:min(len(lines), first+room)]
}
