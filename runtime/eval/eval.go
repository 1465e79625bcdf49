// Package eval is the last stage, and the one that drives the others: it takes a
// program or a cell through syntax, check and lower, has yaegi compile the result,
// and runs it.
package eval

import (
	"embed"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/traefik/yaegi/interp"

	"swarm/runtime/check"
	"swarm/runtime/lower"
	"swarm/runtime/machine"
	"swarm/runtime/syntax"
)

// Session compiles and runs programs and cells, one at a time. What a cell
// declares lasts into later cells; a program sees none of it, and leaves nothing.
type Session struct {
	Machine *machine.Machine

	checker *check.Checker
	lowerer *lower.Session
	texts   sync.Map // by *token.File, to quote in a panic's trace
}

// NewSession returns a session whose plans print to stdout and stderr.
func NewSession(stdout, stderr io.Writer) *Session {
	m := &machine.Machine{Stdout: stdout, Stderr: stderr}
	checker := check.New(m)
	return &Session{Machine: m, checker: checker, lowerer: lower.NewSession(checker, m)}
}

// Seed seeds math/rand.
func (s *Session) Seed(seed uint64) { s.checker.Library.Seed(seed) }

// CheckOnly says that nothing the session compiles will be run. It then takes
// none of the process's limited supply of method stubs.
func (s *Session) CheckOnly() { s.lowerer.CheckOnly = true }

// Check returns the syntax.Problems for which a program would be refused, or nil.
func Check(name string, saved []byte) error {
	s := NewSession(io.Discard, io.Discard)
	s.CheckOnly()
	_, err := s.compile(name, saved, syntax.ParseProgram)
	return err
}

// Unit is a program or a cell that is ready to run.
type Unit struct {
	IsProgram bool

	session *Session
	checked *check.Unit
	main    func()
}

// Compile prepares a program or a cell, and runs none of it. Its error is a syntax.Problems.
func (s *Session) Compile(name string, saved []byte) (*Unit, error) {
	return s.compile(name, saved, syntax.Parse)
}

// CompileEchoing is Compile, but a cell that ends with a bare expression prints its value.
func (s *Session) CompileEchoing(name string, saved []byte) (*Unit, error) {
	echoes := false
	unit, err := s.compile(name, saved, func(fset *token.FileSet, name, text string) (*syntax.Source, error) {
		source, err := syntax.Parse(fset, name, text)
		echoes = err == nil && source.PrintLast()
		return source, err
	})
	if err != nil && echoes { // it is a call with no result, or else the problems are to be those of the cell as written
		return s.Compile(name, saved)
	}
	return unit, err
}

type parseFunc func(fset *token.FileSet, name, text string) (*syntax.Source, error)

func (s *Session) compile(name string, saved []byte, parse parseFunc) (unit *Unit, err error) {
	refuse := func(reason any) error {
		return syntax.AtLine(name, 1, fmt.Sprint("the interpreter cannot handle this code, which is a fault in swarm: ", reason))
	}
	defer func() {
		if fault := recover(); fault != nil {
			unit, err = nil, refuse(fault)
		}
	}()

	text, err := syntax.Decode(name, saved)
	if err != nil {
		return nil, err
	}
	source, err := parse(s.checker.Fset, name, text)
	if err != nil {
		return nil, err
	}
	checked, err := s.checker.Check(source)
	if err != nil {
		return nil, err
	}
	main, err := s.lowerer.Lower(checked, interpret)
	if _, refused := errors.AsType[syntax.Problems](err); refused {
		return nil, err
	} else if err != nil {
		return nil, refuse(err)
	}
	s.texts.Store(s.checker.Fset.File(source.File.Pos()), text)
	return &Unit{IsProgram: source.Statements == nil, session: s, checked: checked, main: main}, nil
}

// interpret has a new interpreter compile each function of a program.
func interpret(program *lower.Program) error {
	yaegi := interp.New(interp.Options{
		Stdin:                strings.NewReader(""),
		Stdout:               io.Discard,
		Stderr:               io.Discard,
		SourcecodeFilesystem: embed.FS{}, // empty
	})
	shortcut := func(marker, _ reflect.Type) lower.Shortcut { return program.Shortcuts[marker] }
	err := yaegi.Use(interp.Exports{
		"host/host":                      program.Symbols,
		"github.com/traefik/yaegi/yaegi": {"convert": reflect.ValueOf(shortcut)},
	})
	if err != nil {
		return err
	}
	if err := load(yaegi, `import . "host"`); err != nil {
		return err
	}
	// A panic makes yaegi search the whole file for each frame that it leaves,
	// so each function gets a file of its own.
	for _, f := range program.Funcs {
		if err := load(yaegi, f.Source); err != nil {
			return err
		}
	}
	compiled := yaegi.Symbols("main")["main"]
	for _, f := range program.Funcs {
		f.Code.Compiled = compiled[f.Name]
	}
	return nil
}

// load adds a declaration to package main. yaegi's own parsing would refuse the
// repeated ":=" by which lowered code renews a variable.
func load(yaegi *interp.Interpreter, declaration string) error {
	file, err := parser.ParseFile(yaegi.FileSet(), "lowered.go", "package main\n"+declaration, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	compiled, err := yaegi.CompileAST(file)
	if err != nil {
		return err
	}
	_, err = yaegi.Execute(compiled)
	return err
}

// Start runs the unit. late is told of a goroutine that fails after the unit has ended well.
func (u *Unit) Start(late func(error)) *machine.Run {
	for _, object := range u.checked.Declared {
		u.session.checker.Keep(object)
	}
	m := u.session.Machine
	return m.Start(func() {
		for _, note := range u.checked.Notes {
			fmt.Fprintln(m.Stderr, "note:", note)
		}
		u.main()
	}, late)
}
