package lower

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"reflect"

	"swarm/runtime/machine"
)

func (l *lowerer) unary(e *ast.UnaryExpr) value {
	if e.Op == token.AND {
		if literal, ok := ast.Unparen(e.X).(*ast.CompositeLit); ok {
			return l.addressOfLiteral(literal)
		}
		return l.address(l.place(e.X))
	}
	x := l.expr(e.X)
	switch {
	case e.Op == token.ADD:
		return x
	case e.Op == token.XOR:
		return l.arithmetic(token.XOR, x, l.number(-1, x.typ))
	case e.Op == token.SUB && isInteger(x.typ):
		return l.arithmetic(token.SUB, l.zero(x.typ), x)
	}
	return l.let(x.typ, "%s%s", e.Op, l.inSlot(x))
}

func isComparison(op token.Token) bool { return op.Precedence() == token.EQL.Precedence() }

func (l *lowerer) binaryExpr(e *ast.BinaryExpr) value {
	switch {
	case e.Op == token.LAND || e.Op == token.LOR:
		result, end := l.copy(l.constantOf(false)), l.newLabel()
		l.branch(e, false, end)
		l.store(operandPlace(result), l.constantOf(true))
		l.mark(end)
		return result
	case isComparison(e.Op):
		return l.let(boolType, "%s", l.comparison(e))
	}
	x := l.exprAs(e.X, l.typeOf(e))
	y := l.rightOperand(e.Op, e.Y, x.typ)
	l.pos = e.OpPos
	return l.arithmetic(e.Op, x, y)
}

func (l *lowerer) rightOperand(op token.Token, e ast.Expr, left reflect.Type) value {
	if op == token.SHL || op == token.SHR {
		return l.exprAsInteger(e)
	}
	return l.exprAs(e, left)
}

func (l *lowerer) arithmetic(op token.Token, x, y value) value {
	switch op {
	case token.SHL, token.SHR:
		if mayBeNegative(y) {
			y = l.inSlot(y)
			l.raiseIf(fmt.Sprint(y, " < ", l.zero(y.typ)), machine.ErrNegativeShift)
		}
	case token.QUO, token.REM:
		if y.fixed.IsValid() && y.fixed.IsZero() {
			y = l.inSlot(y)
		}
		if isInteger(y.typ) && !y.fixed.IsValid() {
			l.raiseIf(fmt.Sprint(y, " == ", l.zero(y.typ)), machine.ErrDivideByZero)
		}
	}
	return l.let(x.typ, "%s %s %s", l.inSlot(x), op, y)
}

// comparison returns the test for x op y.
func (l *lowerer) comparison(e *ast.BinaryExpr) string {
	left, right, op := e.X, e.Y, e.Op
	if tv := l.info.Types[left]; tv.IsNil() || tv.Value != nil {
		mirrored := map[token.Token]token.Token{token.LSS: token.GTR, token.LEQ: token.GEQ, token.GTR: token.LSS, token.GEQ: token.LEQ}
		if left, right = right, left; mirrored[op] != token.ILLEGAL {
			op = mirrored[op]
		}
	}
	return l.compareWith(l.expr(left), op, right)
}

func (l *lowerer) compareWith(x value, op token.Token, right ast.Expr) string {
	var y value
	switch tv := l.info.Types[right]; {
	case tv.IsNil():
		return fmt.Sprintf("%s %s nil", x, op)
	case tv.Value != nil && isUntyped(tv.Type):
		y = l.exprAs(right, x.typ)
	default:
		y = l.expr(right)
	}
	if y.typ.AssignableTo(x.typ) || isBasic(x.typ) && isBasic(y.typ) {
		y = l.convert(y, x.typ)
	} else {
		x = l.convert(x, y.typ)
	}
	if !isBasic(x.typ) && x.typ.Kind() != reflect.Pointer {
		l.notePosition() // an interface may hold something that cannot be compared
	}
	return fmt.Sprintf("%s %s %s", l.inSlot(x), op, y)
}

// branch evaluates a condition, and jumps if it comes out as when.
func (l *lowerer) branch(condition ast.Expr, when bool, to *label) {
	e := ast.Unparen(condition)
	if c := l.info.Types[e].Value; c != nil {
		if constant.BoolVal(c) == when {
			l.jump(to)
		}
		return
	}
	not, isUnary := e.(*ast.UnaryExpr)
	binary, isBinary := e.(*ast.BinaryExpr)
	switch {
	case isUnary && not.Op == token.NOT:
		l.branch(not.X, !when, to)
	case isBinary && isComparison(binary.Op):
		l.step(e.Pos(), func() {
			l.hoist(e)
			l.jumpIf(l.comparison(binary), when, to)
		})
	case isBinary && when == (binary.Op == token.LOR): // either side is enough
		l.branch(binary.X, when, to)
		l.branch(binary.Y, when, to)
	case isBinary:
		skip := l.newLabel()
		l.branch(binary.X, !when, skip)
		l.branch(binary.Y, when, to)
		l.mark(skip)
	default:
		l.step(e.Pos(), func() { l.jumpIf(l.inSlot(l.evaluate(e)).name, when, to) })
	}
}
