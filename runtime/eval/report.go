package eval

import (
	"errors"
	"fmt"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"

	"swarm/protocol"
	"swarm/runtime/machine"
)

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
		text, ok := s.texts.Load(s.checker.Fset.File(pos))
		if !ok {
			continue // it is in one of the library's generic functions
		}
		at, lines := s.checker.Fset.Position(pos), strings.Split(text.(string), "\n")
		line := strings.TrimSpace(lines[min(at.Line, len(lines))-1])
		trace = append(trace, fmt.Sprintf("\tat %s:%d: %.100s", at.Filename, at.Line, line))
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
