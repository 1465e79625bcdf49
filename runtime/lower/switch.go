package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"reflect"

	"swarm/runtime/machine"
)

func (l *lowerer) switchStmt(s *ast.SwitchStmt, name *labeled) {
	l.stmt(s.Init, nil)
	tag := l.constantOf(true)
	if s.Tag != nil {
		tag = l.copy(l.evaluate(s.Tag))
	}
	l.clauses(s.Body, name, nil, func(e ast.Expr, start *label) {
		if s.Tag == nil && l.typeOf(e).Kind() == reflect.Bool {
			l.branch(e, true, start)
			return
		}
		l.hoist(e)
		l.jumpIf(l.compareWith(tag, token.EQL, e), true, start)
	})
}

func (l *lowerer) typeSwitch(s *ast.TypeSwitchStmt, name *labeled) {
	l.stmt(s.Init, nil)
	var guard ast.Expr
	switch header := s.Assign.(type) {
	case *ast.AssignStmt:
		guard = header.Rhs[0]
	case *ast.ExprStmt:
		guard = header.X
	}
	x := l.copy(l.evaluate(ast.Unparen(guard).(*ast.TypeAssertExpr).X))

	declare := func(clause *ast.CaseClause) {
		switch v := l.info.Implicits[clause]; {
		case v == nil:
		case l.typ(v.Type()) == x.typ:
			l.define(v, x)
		default:
			l.define(v, l.assertion(x, l.typ(v.Type()), false)[0])
		}
	}
	l.clauses(s.Body, name, declare, func(e ast.Expr, start *label) {
		if l.info.Types[e].IsNil() {
			l.jumpIf(l.compareWith(x, token.EQL, e), true, start)
			return
		}
		t := l.typeOf(e)
		holds := l.compute(boolType, func(args []reflect.Value) reflect.Value { return reflect.ValueOf(machine.Holds(args[0], t)) }, x)
		l.jumpIf(holds.name, true, start)
	})
}

// clauses lowers all the tests of a switch, then all its bodies. test jumps to
// start if a case matches; enter, if not nil, begins each body.
func (l *lowerer) clauses(block *ast.BlockStmt, name *labeled, enter func(*ast.CaseClause), test func(e ast.Expr, start *label)) {
	end := l.newLabel()
	var starts []*label
	noMatch := end
	for _, s := range block.List {
		clause, start := s.(*ast.CaseClause), l.newLabel()
		starts = append(starts, start)
		if clause.List == nil {
			noMatch = start
		}
		for _, e := range clause.List {
			l.step(e.Pos(), func() { test(e, start) })
		}
	}
	l.jump(noMatch)

	starts = append(starts, end)
	outer := l.fn.fallTo
	for i, s := range block.List {
		clause := s.(*ast.CaseClause)
		l.mark(starts[i])
		if enter != nil {
			l.step(clause.Pos(), func() { enter(clause) })
		}
		l.fn.fallTo = starts[i+1]
		l.breakable(clause.Body, name, end, nil)
		l.jump(end)
	}
	l.fn.fallTo = outer
	l.mark(end)
}

func (l *lowerer) selectStmt(s *ast.SelectStmt, name *labeled) {
	// The helper returns which case ran, whether its channel was open, and a
	// value for each case that assigns one.
	results := []reflect.Type{intType, boolType}
	resultOf := make([]int, len(s.Body.List))
	directions := make([]reflect.SelectDir, len(s.Body.List))
	var operands []value
	receiveFrom := func(e ast.Expr) value { return l.copy(l.evaluate(ast.Unparen(e).(*ast.UnaryExpr).X)) }
	for i, clause := range s.Body.List {
		switch comm := clause.(*ast.CommClause).Comm.(type) {
		case nil:
			directions[i] = reflect.SelectDefault
		case *ast.SendStmt:
			channel := l.copy(l.evaluate(comm.Chan))
			l.hoist(comm.Value)
			directions[i], operands = reflect.SelectSend, append(operands, channel, l.copy(l.exprAs(comm.Value, channel.typ.Elem())))
		case *ast.ExprStmt:
			directions[i], operands = reflect.SelectRecv, append(operands, receiveFrom(comm.X))
		case *ast.AssignStmt:
			channel := receiveFrom(comm.Rhs[0])
			directions[i], operands = reflect.SelectRecv, append(operands, channel)
			resultOf[i], results = len(results), append(results, channel.typ.Elem())
		}
	}

	m := l.machine
	outcome := l.helper(results, func(operands []reflect.Value) []reflect.Value {
		chosen, received, open := m.Select(selectCases(directions, operands))
		out := []reflect.Value{reflect.ValueOf(chosen), reflect.ValueOf(open)}
		for _, t := range results[len(out):] {
			out = append(out, reflect.Zero(t))
		}
		if resultOf[chosen] != 0 {
			out[resultOf[chosen]] = received
		}
		return out
	}, operands...)

	end := l.newLabel()
	for i, clause := range s.Body.List {
		clause, next := clause.(*ast.CommClause), l.newLabel()
		l.jumpIf(fmt.Sprint(outcome[0], " == ", l.constantOf(i)), false, next)
		if assignment, ok := clause.Comm.(*ast.AssignStmt); ok {
			l.step(clause.Pos(), func() { l.assignValues(assignment.Lhs, outcome[resultOf[i]], outcome[1]) })
		}
		l.breakable(clause.Body, name, end, nil)
		l.jump(end)
		l.mark(next)
	}
	l.mark(end)
}

func selectCases(directions []reflect.SelectDir, operands []reflect.Value) []reflect.SelectCase {
	cases := make([]reflect.SelectCase, len(directions))
	for i, direction := range directions {
		cases[i].Dir = direction
		if direction != reflect.SelectDefault {
			cases[i].Chan, operands = operands[0], operands[1:]
		}
		if direction == reflect.SelectSend {
			cases[i].Send, operands = operands[0], operands[1:]
		}
	}
	return cases
}
