package inplace

import (
	"maps"
	"slices"

	"swarm/protocol/event"
)

// History is a run's file changes, folded from its events.
type History struct {
	Changes []*event.FileChanged
	Undone  map[int]bool // by the change's number
}

// HistoryOf reads a run's events.
func HistoryOf(events []event.Event) History {
	h := History{Undone: map[int]bool{}}
	for _, e := range events {
		switch b := e.Body.(type) {
		case *event.FileChanged:
			h.Changes = append(h.Changes, b)
		case *event.ChangesUndone:
			for _, number := range b.Changes {
				h.Undone[number] = true
			}
		}
	}
	return h
}

// Standing returns the changes that have not been undone, oldest first.
func (h History) Standing() []*event.FileChanged {
	return slices.DeleteFunc(slices.Clone(h.Changes), func(c *event.FileChanged) bool { return h.Undone[c.Change] })
}

// FilesChanged returns the sorted paths of the files that differ because of the run.
func (h History) FilesChanged() []string {
	files := byFile(h.Standing())
	maps.DeleteFunc(files, func(_ string, c chain) bool { return c.first().Before == c.last().After && c.unbroken() })
	return slices.Sorted(maps.Keys(files))
}

// A chain is changes to one file, oldest first.
type chain []*event.FileChanged

func byFile(changes []*event.FileChanged) map[string]chain {
	files := map[string]chain{}
	for _, c := range changes {
		files[c.Path] = append(files[c.Path], c)
	}
	return files
}

func (c chain) first() *event.FileChanged { return c[0] }
func (c chain) last() *event.FileChanged  { return c[len(c)-1] }

// unbroken reports whether nobody else edited the file between its changes.
func (c chain) unbroken() bool {
	for i := 1; i < len(c); i++ {
		if c[i].Before != c[i-1].After {
			return false
		}
	}
	return true
}
