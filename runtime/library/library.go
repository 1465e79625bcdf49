// Package library is everything that a plan may import: the allowlist. For each
// package it gives go/types a description, and lowering the values behind it.
//
// Most symbols are this program's own compiled ones, listed in symbols.go and
// described by reflection, so no Go toolchain is needed and the two cannot
// disagree. Generic symbols have no compiled form: the folder "generic" holds
// them as Go source, which is lowered for each use like a plan's own code. A few
// symbols are replaced, in replace.go, so that they print to the host, repeat
// themselves on resume, or keep the machine told of goroutines and timers.
package library

//go:generate go run ./generate

import (
	"embed"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"math/rand"
	"path"
	"reflect"
	"slices"

	"swarm/runtime/machine"
)

// symbols maps a package's names to a func, a pointer to a variable, a
// reflect.Type, an untyped constant or a typed one.
type symbols map[string]any

type untyped struct {
	kind  types.BasicKind
	exact string
}

//go:embed generic
var genericSources embed.FS

//go:embed api.go.txt
var api string

// API returns the declarations and comments of package swarm, as one Go file.
func API() string { return api }

// Library is the packages that one session has imported.
type Library struct {
	machine *machine.Machine
	fset    *token.FileSet
	info    *types.Info
	bodies  map[*types.Func]*ast.FuncDecl
	random  *rand.Rand

	tables   map[string]func() symbols
	packages map[string]*types.Package
	values   map[types.Object]reflect.Value
	files    map[*token.File]bool

	described map[reflect.Type]types.Type
	compiled  map[types.Type]reflect.Type // named types, and the structs beneath them
}

// New returns a library whose generic source is recorded in fset, info and bodies.
func New(m *machine.Machine, fset *token.FileSet, info *types.Info, bodies map[*types.Func]*ast.FuncDecl) *Library {
	l := &Library{
		machine:   m,
		fset:      fset,
		info:      info,
		bodies:    bodies,
		tables:    symbolTables(),
		packages:  map[string]*types.Package{},
		values:    map[types.Object]reflect.Value{},
		files:     map[*token.File]bool{},
		described: map[reflect.Type]types.Type{},
		compiled:  map[types.Type]reflect.Type{},
		random:    rand.New(&lockedSource{}),
	}
	l.replaceMethods()
	return l
}

// Paths returns the import paths that a plan may use, sorted.
func Paths() []string { return slices.Sorted(maps.Keys(symbolTables())) }

// Import implements types.Importer.
func (l *Library) Import(importPath string) (*types.Package, error) {
	table, ok := l.tables[importPath]
	if !ok {
		return nil, fmt.Errorf("a plan may not import %q", importPath)
	}
	pkg := l.pkg(importPath)
	if pkg.Complete() {
		return pkg, nil
	}
	all := table()
	maps.Copy(all, l.replacements(importPath))
	for name, symbol := range all {
		pkg.Scope().Insert(l.declare(pkg, name, symbol))
	}
	if err := l.declareGenerics(pkg); err != nil {
		return nil, err
	}
	pkg.MarkComplete()
	return pkg, nil
}

func (l *Library) pkg(importPath string) *types.Package {
	if l.packages[importPath] == nil {
		l.packages[importPath] = types.NewPackage(importPath, path.Base(importPath))
	}
	return l.packages[importPath]
}

func (l *Library) declareGenerics(pkg *types.Package) error {
	name := "generic/" + pkg.Name() + ".go"
	source, err := genericSources.ReadFile(name)
	if err != nil {
		return nil // the package has none
	}
	file, err := parser.ParseFile(l.fset, name, source, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	if err := types.NewChecker(&types.Config{Importer: l}, l.fset, pkg, l.info).Files([]*ast.File{file}); err != nil {
		return err
	}
	l.files[l.fset.File(file.Pos())] = true
	for _, decl := range file.Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok {
			l.bodies[l.info.Defs[decl.Name].(*types.Func)] = decl
		}
	}
	return nil
}

// Value returns a compiled function, or a pointer to a variable.
func (l *Library) Value(symbol types.Object) reflect.Value { return l.values[symbol] }

// Compiled returns the compiled form of t, if t is one of the library's named
// types or the struct beneath one, or else nil.
func (l *Library) Compiled(t types.Type) reflect.Type { return l.compiled[t] }

// Contains reports whether pos is in the source of a generic function.
func (l *Library) Contains(pos token.Pos) bool { return l.files[l.fset.File(pos)] }
