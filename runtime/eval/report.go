package eval

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"swarm/protocol"
	"swarm/runtime/machine"
)

// sources holds the text of what has been compiled, to quote in a panic's trace.
type sources struct{ texts sync.Map }

func (s *sources) add(file *token.File, text string) { s.texts.Store(file, text) }

// line returns the text of a line of one of the plan's files.
func (s *sources) line(file *token.File, number int) (text string, ok bool) {
	whole, ok := s.texts.Load(file)
	if !ok {
		return "", false
	}
	for line := range strings.Lines(whole.(string)) {
		if number--; number == 0 {
			return strings.TrimSpace(line), true
		}
	}
	return "", true
}

// Describe returns the message for the error that ended a run. That of a panic
// goes on with the plan's own lines, innermost first.
func (s *Session) Describe(err error) string {
	message := err.Error()
	p, ok := errors.AsType[*machine.Panic](err)
	if !ok {
		return message
	}
	var trace []string
	for _, pos := range p.Trace {
		at := s.checker.Fset.Position(pos)
		if text, ok := s.sources.line(s.checker.Fset.File(pos), at.Line); ok {
			trace = append(trace, fmt.Sprintf("\tat %s:%d: %.100s", at.Filename, at.Line, text))
		}
	}
	return strings.Join(append([]string{message}, slices.Compact(trace)...), "\n")
}

// Variables lists the variables that cells have left, by name.
func (s *Session) Variables() (variables []protocol.Variable) {
	kept := s.checker.Kept()
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		v, ok := kept[name].(*types.Var)
		if !ok || v.Pkg().Path() != "main" {
			continue
		}
		variable := protocol.Variable{Name: name, Type: types.TypeString(v.Type(), packageName)}
		switch held := s.lowerer.Global(v); held.Kind() {
		case reflect.String, reflect.Slice, reflect.Map:
			variable.Len = new(held.Len())
		}
		variables = append(variables, variable)
	}
	return variables
}

func packageName(pkg *types.Package) string {
	if pkg.Path() == "main" {
		return ""
	}
	return pkg.Name()
}
