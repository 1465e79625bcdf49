package ui

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/muesli/cancelreader"

	"swarm/internal/text"
	"swarm/internal/ui/canvas"
	"swarm/internal/ui/format"
)

// Terminal is where a person reads and types.
type Terminal struct{ In, Out *os.File }

// Attended reports whether there is someone to ask.
func (t Terminal) Attended() bool { return isTerminal(t.Out) && inForeground(t.In) }

// Draws reports whether the terminal can also show a view that takes keys.
func (t Terminal) Draws() bool { return t.Attended() && os.Getenv("TERM") != "dumb" }

// Painter says whether it gets colour.
func (t Terminal) Painter() format.Painter { return painter(t.Out) }

// listen calls use with the keyboard, and leaves no read behind that would take keys from what comes next.
func (t Terminal) listen(ctx context.Context, use func(io.Reader) error) error {
	keys, err := cancelreader.NewReader(t.In)
	if err != nil {
		return err
	}
	defer keys.Close() //nolint:errcheck // it only reads
	defer keys.Cancel()
	defer context.AfterFunc(ctx, func() { keys.Cancel() })()
	return cmp.Or(use(keys), ctx.Err())
}

// ReadLine asks for one line. Its error is io.EOF after Ctrl-D.
func (t Terminal) ReadLine(ctx context.Context, prompt string) (line string, err error) {
	fmt.Fprint(t.Out, prompt)
	err = t.listen(ctx, func(keys io.Reader) (err error) {
		line, err = bufio.NewReader(keys).ReadString('\n')
		return err
	})
	if err != nil {
		fmt.Fprintln(t.Out)
		return "", cmp.Or(ctx.Err(), err)
	}
	return strings.TrimSpace(line), nil
}

// Compose is ReadLine for text that may be long, or pasted with line ends in it. Ctrl-C clears it, and is io.EOF if it is clear.
func (t Terminal) Compose(ctx context.Context, prompt string) (string, error) {
	if !t.Draws() {
		return t.ReadLine(ctx, prompt+" ")
	}
	c := &composer{Canvas: canvas.Canvas{Width: 80, Height: 24, Paint: t.Painter()}, ctx: ctx, input: canvas.NewInput(prompt, "")}
	if err := cmp.Or(canvas.Run(c, t.In, t.Out), ctx.Err(), c.err); err != nil {
		return "", err
	}
	fmt.Fprintln(t.Out, c.Paint.Paint(format.Bold, prompt), text.Block(c.input.Text()))
	return c.input.Text(), nil
}

type composer struct {
	canvas.Canvas
	ctx   context.Context
	input *canvas.Input
	ended bool
	err   error
}

func (c *composer) Init() tea.Cmd { return canvas.QuitWith(c.ctx) }

func (c *composer) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if size, ok := msg.(tea.WindowSizeMsg); ok {
		c.Resize(size)
	}
	switch key, _ := msg.(tea.KeyPressMsg); {
	case c.ended:
	case key.String() == "enter":
		c.ended = true
	case (key.String() == "ctrl+c" || key.String() == "ctrl+d") && c.input.Text() == "":
		c.ended, c.err = true, io.EOF
	case key.String() == "ctrl+c":
		c.input = canvas.NewInput(c.input.Label, "")
	case key.String() == "ctrl+z":
		return c, tea.Suspend
	default:
		c.input.Edit(msg)
	}
	if c.ended {
		return c, tea.Quit
	}
	return c, nil
}

func (c *composer) View() tea.View {
	if c.ended {
		return tea.NewView("")
	}
	return tea.NewView(strings.Join(c.input.Lines(c.Canvas), "\n"))
}
