package syntax

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"
)

// Problem is one reason to refuse a source.
type Problem struct {
	Position token.Position
	Message  string
}

// Problems is the error with which every stage refuses a source.
type Problems []Problem

// AtLine returns one problem that has no better position than a line.
func AtLine(name string, line int, message string) Problems {
	return Problems{{token.Position{Filename: name, Line: line, Column: 1}, message}}
}

// Add appends a problem.
func (ps *Problems) Add(at token.Position, format string, args ...any) {
	at.Offset = 0 // a cell is parsed from several copies of its text
	*ps = append(*ps, Problem{at, fmt.Sprintf(format, args...)})
}

// Err returns the problems in source order and without repeats, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	slices.SortStableFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Position.Line, b.Position.Line), cmp.Compare(a.Position.Column, b.Position.Column))
	})
	return slices.Compact(ps)
}

// Error gives each problem as "file:line:col: message", one a line.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = fmt.Sprintf("%s: %s", p.Position, p.Message)
	}
	return strings.Join(lines, "\n")
}
