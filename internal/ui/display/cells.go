package display

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"swarm/protocol/event"
)

// addLoop records the turns and cells of a model that writes the plan, and of its child loops.
func (a *Activity) addLoop(e event.Event) {
	switch b := e.Body.(type) {
	case *event.LoopStarted:
		if b.Depth == 0 {
			a.Step, a.Doing = max(a.Step, 1), "thinking"
		}
	case *event.LoopReply:
		a.Transcript = append(a.Transcript, &Entry{Time: e.Time, Kind: Said, Text: b.Text, loop: b.Loop})
	case *event.CellStarted:
		if b.Depth == 0 {
			a.Step, a.Doing = b.Turn, fmt.Sprintf("running cell %d", b.Cell)
		}
		if a.cell(b.InLoop, b.Cell) == nil { // a resume runs cells again
			a.dropFromReply(b.Loop, b.Code)
			a.Transcript = append(a.Transcript, &Entry{Time: e.Time, Kind: Cell, Title: cellTitle(b.InLoop, b.Cell), Input: b.Code, loop: b.Loop})
		}
	case *event.CellFinished:
		if b.Depth == 0 {
			a.Doing = "thinking"
		}
		if entry := a.cell(b.InLoop, b.Cell); entry != nil {
			entry.Text, entry.Failed = b.Output, b.Failure != ""
			if !strings.Contains(b.Output, b.Error) {
				entry.Text = strings.TrimLeft(strings.TrimRight(b.Output, "\n")+"\n"+b.Error, "\n")
			}
		}
	case *event.LoopFinished:
		if b.Depth == 0 {
			a.Doing = ""
		}
	}
}

func cellTitle(in event.InLoop, cell int) string {
	if in.Depth == 0 {
		return fmt.Sprint("cell ", cell)
	}
	return fmt.Sprintf("cell %d of child loop %.6s, at depth %d", cell, in.Loop, in.Depth)
}

func (a *Activity) cell(in event.InLoop, cell int) *Entry {
	title := cellTitle(in, cell)
	return a.latest(func(e *Entry) bool { return e.Kind == Cell && e.loop == in.Loop && e.Title == title })
}

// dropFromReply takes a cell's fenced block out of the reply that it came in, so that it is shown once.
func (a *Activity) dropFromReply(loop, code string) {
	reply := a.latest(func(e *Entry) bool { return e.Kind == Said && e.loop == loop })
	if reply == nil {
		return
	}
	// A reply that is not UTF-8 keeps its block.
	if block, err := regexp.Compile("[`~]{3,}.*\\s+" + regexp.QuoteMeta(strings.TrimSpace(code)) + "\\s+[`~]{3,}"); err == nil {
		reply.Text = strings.TrimSpace(block.ReplaceAllLiteralString(reply.Text, ""))
	}
	if reply.Text == "" {
		a.Transcript = slices.DeleteFunc(a.Transcript, func(e *Entry) bool { return e == reply })
	}
}
