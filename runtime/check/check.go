// Package check is the second stage: it type-checks a source with go/types
// against the library, so that a plan is refused wherever Go would refuse it. It
// also keeps the names that one cell leaves for the next.
package check

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"strings"
	"sync"

	"swarm/runtime/library"
	"swarm/runtime/machine"
	"swarm/runtime/syntax"
)

// Checker checks the programs and cells of one session, one at a time.
type Checker struct {
	Fset *token.FileSet
	// Info covers everything checked so far: a later cell may instantiate an
	// earlier one's generic function.
	Info *types.Info
	// Bodies holds the source of the plan's functions, and of the library's generic ones.
	Bodies  map[*types.Func]*ast.FuncDecl
	Library *library.Library

	// pkg is the same for every cell, so that unexported fields stay visible.
	pkg *types.Package
	// typesDeclaredAgain names the types of which cells have declared two.
	typesDeclaredAgain []string

	mu      sync.Mutex
	lasting map[string]types.Object // what earlier cells declared
}

// Unit is a checked program or cell.
type Unit struct {
	Source *syntax.Source
	// Funcs is every function and method that it declares.
	Funcs []*types.Func
	// Running the unit is InitOrder, Inits, a cell's statements, and Main if it is not nil.
	InitOrder []*types.Initializer
	Inits     []*types.Func
	Main      *types.Func

	// Declared is what a cell leaves for later ones as soon as it starts.
	Declared []types.Object
	// Replaces maps a cell's function to an earlier one of its name and signature,
	// whose callers should call the new one from now on.
	Replaces map[*types.Func]*types.Func
	// Variables is what it leaves as each declaration runs.
	Variables []*types.Var
	// Notes are things that its author should know, though they are not wrong.
	Notes []string
}

// New returns a checker whose library acts on m.
func New(m *machine.Machine) *Checker {
	c := &Checker{
		Fset: token.NewFileSet(),
		Info: &types.Info{
			Types:      map[ast.Expr]types.TypeAndValue{},
			Defs:       map[*ast.Ident]types.Object{},
			Uses:       map[*ast.Ident]types.Object{},
			Implicits:  map[ast.Node]types.Object{},
			Selections: map[*ast.SelectorExpr]*types.Selection{},
			Instances:  map[*ast.Ident]types.Instance{},
		},
		Bodies:  map[*types.Func]*ast.FuncDecl{},
		pkg:     types.NewPackage("main", "main"),
		lasting: map[string]types.Object{},
	}
	c.Library = library.New(m, c.Fset, c.Info, c.Bodies)
	return c
}

// Check checks a source. Its error is a syntax.Problems.
func (c *Checker) Check(source *syntax.Source) (*Unit, error) {
	p := &pass{Checker: c, unit: &Unit{Source: source, Replaces: map[*types.Func]*types.Func{}}}
	if source.Statements != nil {
		p.checkCell()
	} else {
		p.checkProgram()
	}
	return p.unit, p.problems.Err()
}

// A pass is the checking of one source.
type pass struct {
	*Checker
	unit     *Unit
	problems syntax.Problems
}

func (p *pass) refuse(at token.Pos, format string, args ...any) {
	p.problems.Add(p.Fset.Position(at), format, args...)
}

func (p *pass) checkProgram() {
	file := p.unit.Source.File
	p.checkFile(file, nil)
	p.unit.InitOrder = p.Info.InitOrder
	for _, decl := range file.Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok {
			p.addFunc(decl.Name, decl)
		}
	}
	if p.unit.Main == nil {
		p.refuse(file.Name.Pos(), "the plan has no func main; add one")
	}
}

// addFunc records that the function which name declares has the given body.
func (p *pass) addFunc(name *ast.Ident, body *ast.FuncDecl) {
	fn, ok := p.Info.Defs[name].(*types.Func)
	if !ok || name.Name == "_" {
		return
	}
	p.Bodies[fn] = body
	p.unit.Funcs = append(p.unit.Funcs, fn)
	switch {
	case body.Recv != nil:
	case name.Name == "init":
		p.unit.Inits = append(p.unit.Inits, fn)
	case name.Name == "main":
		p.unit.Main = fn
	}
}

// checkFile checks file in a package scope that starts with the given objects.
func (p *pass) checkFile(file *ast.File, visible map[string]types.Object) {
	scope := p.pkg.Scope()
	*scope = *types.NewPackage("main", "main").Scope()
	for _, object := range visible {
		scope.Insert(object)
	}
	var errs []types.Error
	config := &types.Config{GoVersion: syntax.Language, Importer: p.Library, Error: func(err error) {
		positioned, _ := errors.AsType[types.Error](err) // go/types reports no other kind
		errs = append(errs, positioned)
	}}
	p.Info.InitOrder = nil
	_ = types.NewChecker(config, p.Fset, p.pkg, p.Info).Files([]*ast.File{file}) // errs has them all

	for _, err := range errs {
		switch {
		case p.unit.Source.Statements != nil && strings.Contains(err.Msg, "declared and not used"):
		case strings.HasPrefix(err.Msg, "\t"): // a note on the error before
		default:
			p.refuse(err.Pos, "%s", p.explain(file, err))
		}
	}
	p.refuseLibraryWrites(file)
}
