package ui

import (
	"cmp"
	"os"
	"strconv"

	"swarm/internal/forge"
	"swarm/internal/text"
	"swarm/internal/ui/format"
)

// Pulls is `swarm pr status --json`.
type Pulls struct {
	Pulls []forge.Status `json:"pulls"`
}

// ListPulls prints a line for each request.
func ListPulls(out *os.File, pulls []forge.Status) error {
	t := table{header: []string{"NO.", "STATE", "CHECKS", "REVIEW", "URL", "TITLE"}}
	for _, p := range pulls {
		state := format.Active.Of(string(p.State))
		switch {
		case p.State == forge.Merged:
			state = format.Good.Of(string(p.State))
		case p.State != forge.Opened:
			state = format.Faint.Of(cmp.Or(text.Line(string(p.State), 20), "not opened"))
		case p.Conflicts:
			state = format.Bad.Of("conflicts")
		case p.Draft:
			state = format.Warn.Of("draft")
		}
		number := "-"
		if p.Number != 0 {
			number = strconv.Itoa(p.Number)
		}
		t.add(number, state, string(p.Checks), string(p.Review), text.Line(p.URL, 300), text.Line(p.Title, 80))
	}
	_, err := out.WriteString(t.String(painter(out)))
	return err
}
