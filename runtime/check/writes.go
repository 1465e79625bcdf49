package check

import (
	"go/ast"
	"go/token"
	"go/types"
)

// refuseLibraryWrites refuses code that changes a library's variable, such as
// io.EOF, or takes its address. The runtime itself relies on them.
func (p *pass) refuseLibraryWrites(file *ast.File) {
	for n := range ast.Preorder(file) {
		for _, target := range p.targets(n) {
			if v := p.libraryVariable(target); v != nil {
				p.refuse(target.Pos(), "a plan may not change %s.%s or take its address; copy it to a variable of your own", v.Pkg().Name(), v.Name())
			}
		}
	}
}

// targets returns the operands that n changes, or could let others change.
func (p *pass) targets(n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.RangeStmt:
		return []ast.Expr{n.Key, n.Value}
	case *ast.UnaryExpr:
		if n.Op == token.AND {
			return []ast.Expr{n.X}
		}
	case *ast.CallExpr:
		name, _ := ast.Unparen(n.Fun).(*ast.Ident)
		if builtin, ok := p.Info.Uses[name].(*types.Builtin); ok && len(n.Args) > 0 {
			switch builtin.Name() {
			case "clear", "copy", "delete":
				return n.Args[:1]
			}
		}
	}
	return nil
}

// libraryVariable returns the library's variable that e is, or is a part of, or nil.
func (p *pass) libraryVariable(e ast.Expr) *types.Var {
	switch e := e.(type) {
	case *ast.Ident:
		if v, ok := p.Info.Uses[e].(*types.Var); ok && v.Pkg() != p.pkg && !v.IsField() {
			return v
		}
	case *ast.SelectorExpr:
		if p.Info.Selections[e] == nil {
			return p.libraryVariable(e.Sel)
		}
		return p.libraryVariable(e.X)
	case *ast.ParenExpr:
		return p.libraryVariable(e.X)
	case *ast.StarExpr:
		return p.libraryVariable(e.X)
	case *ast.IndexExpr:
		return p.libraryVariable(e.X)
	case *ast.SliceExpr:
		return p.libraryVariable(e.X)
	}
	return nil
}
