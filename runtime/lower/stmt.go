package lower

import (
	"go/ast"
	"go/token"
	"reflect"
)

func (l *lowerer) block(list []ast.Stmt) {
	for _, s := range list { // a goto may come before its label
		for named, ok := s.(*ast.LabeledStmt); ok; named, ok = named.Stmt.(*ast.LabeledStmt) {
			l.fn.labels[named.Label.Name] = &labeled{start: l.newLabel()}
		}
	}
	for _, s := range list {
		l.stmt(s, nil)
	}
}

// stmt lowers s, which may be nil. name is its label, if it has one.
func (l *lowerer) stmt(s ast.Stmt, name *labeled) {
	if s != nil {
		l.step(s.Pos(), func() { l.lowerStmt(s, name) })
	}
}

func (l *lowerer) lowerStmt(s ast.Stmt, name *labeled) {
	switch s := s.(type) {
	case *ast.EmptyStmt:
	case *ast.BlockStmt:
		l.block(s.List)
	case *ast.LabeledStmt:
		if s.Label.Name != "_" {
			name = l.fn.labels[s.Label.Name]
			l.mark(name.start)
		}
		l.stmt(s.Stmt, name)
	case *ast.ExprStmt:
		l.exprs(s.X)
	case *ast.DeclStmt:
		l.declaration(s.Decl.(*ast.GenDecl))
	case *ast.AssignStmt:
		if s.Tok == token.ASSIGN || s.Tok == token.DEFINE {
			l.assignExprs(s.Lhs, s.Rhs)
		} else {
			l.update(s.Lhs[0], s.Tok-token.ADD_ASSIGN+token.ADD, s.Rhs[0])
		}
	case *ast.IncDecStmt:
		l.update(s.X, s.Tok-token.INC+token.ADD, nil)
	case *ast.SendStmt:
		l.hoist(s.Chan, s.Value)
		channel := l.expr(s.Chan)
		l.perform(func(args []reflect.Value) { args[0].Send(args[1]) }, channel, l.exprAs(s.Value, channel.typ.Elem()))
	case *ast.GoStmt:
		l.goStmt(s)
	case *ast.DeferStmt:
		l.deferStmt(s)
	case *ast.ReturnStmt:
		l.returnStmt(s)
	case *ast.BranchStmt:
		l.branchStmt(s)
	case *ast.IfStmt:
		l.ifStmt(s)
	case *ast.ForStmt:
		l.forStmt(s, name)
	case *ast.RangeStmt:
		l.rangeStmt(s, name)
	case *ast.SwitchStmt:
		l.switchStmt(s, name)
	case *ast.TypeSwitchStmt:
		l.typeSwitch(s, name)
	case *ast.SelectStmt:
		l.selectStmt(s, name)
	default:
		l.refuse("this statement is not supported")
	}
}

func (l *lowerer) returnStmt(s *ast.ReturnStmt) {
	if s.Results != nil {
		results := l.fn.body.results
		want := make([]reflect.Type, len(results))
		for i, result := range results {
			want[i] = result.typ
		}
		l.hoist(s.Results...)
		for i, v := range l.stableExprs(s.Results, want) {
			l.move(l.localPlace(results[i]), v)
		}
	}
	l.jump(l.fn.exit)
}

func (l *lowerer) branchStmt(s *ast.BranchStmt) {
	targets := &labeled{breakTo: l.fn.breakTo, continueTo: l.fn.continueTo}
	if s.Label != nil {
		targets = l.fn.labels[s.Label.Name]
	}
	switch s.Tok {
	case token.GOTO:
		l.jump(targets.start)
	case token.BREAK:
		l.jump(targets.breakTo)
	case token.CONTINUE:
		l.jump(targets.continueTo)
	case token.FALLTHROUGH:
		l.jump(l.fn.fallTo)
	}
}

// breakable lowers the body of a loop, or a clause if continueTo is nil.
func (l *lowerer) breakable(list []ast.Stmt, name *labeled, breakTo, continueTo *label) {
	fn, outer := l.fn, *l.fn
	if fn.breakTo = breakTo; continueTo != nil {
		fn.continueTo = continueTo
	}
	if name != nil {
		name.breakTo, name.continueTo = breakTo, continueTo
	}
	l.block(list)
	fn.breakTo, fn.continueTo = outer.breakTo, outer.continueTo
}

func (l *lowerer) ifStmt(s *ast.IfStmt) {
	otherwise := l.newLabel()
	l.stmt(s.Init, nil)
	l.branch(s.Cond, false, otherwise)
	l.block(s.Body.List)
	if s.Else == nil {
		l.mark(otherwise)
		return
	}
	end := l.newLabel()
	l.jump(end)
	l.mark(otherwise)
	l.stmt(s.Else, nil)
	l.mark(end)
}

func (l *lowerer) forStmt(s *ast.ForStmt, name *labeled) {
	top, next, end := l.newLabel(), l.newLabel(), l.newLabel()
	l.stmt(s.Init, nil)
	l.mark(top)
	if s.Cond != nil {
		l.branch(s.Cond, false, end)
	}
	l.breakable(s.Body.List, name, end, next)
	l.mark(next)
	if init, ok := s.Init.(*ast.AssignStmt); ok && init.Tok == token.DEFINE {
		for _, e := range init.Lhs {
			if !isBlank(e) {
				l.renew(l.locals[l.info.Defs[e.(*ast.Ident)]])
			}
		}
	}
	l.stmt(s.Post, nil)
	l.jump(top)
	l.mark(end)
}
