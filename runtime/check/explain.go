package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"

	"swarm/internal/suggest"
	"swarm/runtime/library"
	"swarm/runtime/syntax"
)

// explain returns the message of err on one line. To one about an unknown name,
// it adds what to write instead.
func (p *pass) explain(file *ast.File, err types.Error) string {
	message := strings.ReplaceAll(strings.ReplaceAll(err.Msg, "\n\t", "; "), "\t", "")
	for _, name := range p.typesDeclaredAgain {
		if regexp.MustCompile(`^cannot use .*type \S*\b` + name + `\) as \S*\b` + name + ` `).MatchString(message) {
			return message + "; " + name + " was declared again, and what was made before has the old type: convert it, or make it again"
		}
	}
	unknown := strings.Contains(message, "undefined") || strings.HasPrefix(message, "unknown field") ||
		strings.Contains(message, "not exported by package")
	if !unknown || strings.Contains(message, "but does have") || strings.Contains(message, "(but have") {
		return message
	}
	ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
		if name, ok := n.(*ast.Ident); ok && name.Pos() == err.Pos {
			message += p.hint(name, stack)
		}
		return n.Pos() <= err.Pos && err.Pos < n.End() || n == file
	})
	return message
}

// hint returns the end of a message about an unknown name, whose ancestors are stack.
func (p *pass) hint(name *ast.Ident, stack []ast.Node) string {
	switch parent := stack[len(stack)-1].(type) {
	case *ast.SelectorExpr:
		if parent.Sel == name {
			return p.memberHint(parent)
		}
		for _, importPath := range library.Paths() {
			if path.Base(importPath) == name.Name {
				return `; add import "` + importPath + `"`
			}
		}
		if advice := syntax.Advice(name.Name); advice != "" {
			return "; a plan may not use that package; " + advice
		}
	case *ast.KeyValueExpr:
		literal, ok := stack[len(stack)-2].(*ast.CompositeLit)
		if ok && parent.Key == name {
			if fields := members(p.Info.TypeOf(literal)); fields != nil {
				return suggest.Hint(name.Name, fields)
			}
		}
	}

	if swarm, err := p.Library.Import("swarm"); err == nil && swarm.Scope().Lookup(name.Name) != nil {
		return ` (did you mean "swarm.` + name.Name + `"?)`
	}
	names := slices.Concat(types.Universe.Names(), p.pkg.Scope().Names())
	for scope := range p.pkg.Scope().Children() {
		names = append(names, namesAt(scope, name.Pos())...)
	}
	return suggest.Hint(name.Name, names)
}

// namesAt returns the names in a file's scope, and in the scopes within it that hold pos.
func namesAt(scope *types.Scope, pos token.Pos) []string {
	names := scope.Names()
	for inner := range scope.Children() {
		if inner.Contains(pos) {
			names = append(names, namesAt(inner, pos)...)
		}
	}
	return names
}

func (p *pass) memberHint(selector *ast.SelectorExpr) string {
	qualifier, _ := selector.X.(*ast.Ident)
	imported, ok := p.Info.Uses[qualifier].(*types.PkgName)
	if !ok {
		return suggest.Hint(selector.Sel.Name, members(p.Info.TypeOf(selector.X)))
	}
	if advice := syntax.Advice(imported.Imported().Name() + "." + selector.Sel.Name); advice != "" {
		return "; a plan may not use it: " + advice
	}
	names := slices.DeleteFunc(slices.Clone(imported.Imported().Scope().Names()), func(name string) bool { return !token.IsExported(name) })
	return suggest.Hint(selector.Sel.Name, names)
}

// members returns the names of the fields and methods of t, which may be nil.
func members(t types.Type) (names []string) {
	if t == nil {
		return nil
	}
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if record, ok := t.Underlying().(*types.Struct); ok {
		for field := range record.Fields() {
			names = append(names, field.Name())
		}
	}
	if !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	for method := range types.NewMethodSet(t).Methods() {
		names = append(names, method.Obj().Name())
	}
	return names
}
