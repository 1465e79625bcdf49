// Package canvas is what the full-screen views draw with: lines that fit the terminal, and a line to type in.
package canvas

import (
	"context"
	"math"
	"os"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"swarm/internal/ui/format"
)

// Canvas is a terminal's size, and whether it gets colour.
type Canvas struct {
	Width, Height int
	Paint         format.Painter
}

// Run gives a model the terminal until it quits. Signals stay the caller's.
func Run(m tea.Model, in, out *os.File) error {
	// Naming the profile spares a search of the terminal database, and a call to tmux.
	_, err := tea.NewProgram(m, tea.WithInput(in), tea.WithOutput(out), tea.WithoutSignalHandler(), tea.WithColorProfile(colorprofile.ANSI)).Run()
	return err
}

// QuitWith is the command that ends a model when ctx ends.
func QuitWith(ctx context.Context) tea.Cmd {
	return func() tea.Msg {
		<-ctx.Done()
		return tea.Quit()
	}
}

// Resize follows the terminal.
func (c *Canvas) Resize(to tea.WindowSizeMsg) {
	c.Width, c.Height = max(to.Width, 1), max(to.Height, 1)
}

// Moves returns how many lines a key moves by, which is 0 for one that does not.
func (c Canvas) Moves(key string) int {
	switch key {
	case "up", "k":
		return -1
	case "down", "j":
		return 1
	case "pgup", "b":
		return -c.Height / 2
	case "pgdown", "space":
		return c.Height / 2
	case "home", "g":
		return -math.MaxInt32
	case "end", "G":
		return math.MaxInt32
	}
	return 0
}

// Frame is the whole screen: never more lines than it has, nor a line too wide. body gets the room that is left.
func (c Canvas) Frame(head []string, body func(room int) []string, foot []string) string {
	room := max(0, c.Height-len(head)-len(foot))
	lines := slices.Concat(head, Fill(body(room), room), foot)
	lines = lines[max(0, len(lines)-c.Height):]
	for i, line := range lines {
		lines[i] = strings.TrimRight(ansi.Truncate(line, c.Width, "…"), " ")
	}
	return strings.Join(lines, "\n")
}

// Hints takes keys, each followed by what it does.
func (c Canvas) Hints(pairs ...string) string {
	var out []string
	for pair := range slices.Chunk(pairs, 2) {
		out = append(out, c.Paint.Paint(format.Bold, pair[0])+" "+c.Paint.Paint(format.Faint, pair[1]))
	}
	return strings.Join(out, "  ")
}

// Rule is a line across the screen with a title in it.
func (c Canvas) Rule(style format.Style, title string) string {
	title = "── " + title + " "
	return c.Paint.Paint(style, title+strings.Repeat("─", max(0, c.Width-ansi.StringWidth(title))))
}

// Spread puts left and right at the two edges. Left gives way.
func (c Canvas) Spread(left, right string) string {
	return Cell(left, c.Width-ansi.StringWidth(right)-2) + "  " + right
}

// Wrap paints lines, and breaks those that are too wide between words.
func (c Canvas) Wrap(lines []format.Styled) []string {
	var out []string
	for _, line := range lines {
		for part := range strings.SplitSeq(ansi.Wrap(strings.ReplaceAll(line.Text, "\t", "    "), c.Width, ""), "\n") {
			out = append(out, c.Paint.Paint(line.Style, part))
		}
	}
	return out
}

// Break breaks painted lines of code at the screen's edge. Each part has its own colours, since any may be the first on the screen.
func (c Canvas) Break(lines []string) (out []string) {
	for _, line := range lines {
		open := ""
		for part := range strings.SplitSeq(ansi.Hardwrap(strings.ReplaceAll(line, "\t", "    "), c.Width, true), "\n") {
			part, open = open+part, ""
			rest := part[strings.LastIndex(part, ansi.ResetStyle)+1:]
			for _, code := range strings.Split(rest, "\x1b")[1:] {
				open += "\x1b" + code[:strings.IndexByte(code, 'm')+1]
			}
			if open != "" {
				part += ansi.ResetStyle
			}
			out = append(out, part)
		}
	}
	return out
}

// Cell cuts or pads s to a width.
func Cell(s string, width int) string {
	s = ansi.Truncate(s, max(0, width), "…")
	return s + strings.Repeat(" ", max(0, width-ansi.StringWidth(s)))
}

// Fill cuts or pads lines to a height.
func Fill(lines []string, height int) []string {
	return slices.Concat(lines[:min(len(lines), height)], make([]string, max(0, height-len(lines))))
}
