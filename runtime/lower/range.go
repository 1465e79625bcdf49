package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"reflect"
	"unicode/utf8"

	"swarm/runtime/machine"
)

// A loop is a range statement being lowered.
type loop struct {
	*ast.RangeStmt
	name      *labeled
	variables []ast.Expr // the key and the value, without a blank value
	end       *label
}

func (l *lowerer) rangeStmt(s *ast.RangeStmt, name *labeled) {
	r := &loop{RangeStmt: s, name: name, end: l.newLabel()}
	if s.Key != nil {
		r.variables = append(r.variables, s.Key)
	}
	if s.Value != nil && !isBlank(s.Value) {
		r.variables = append(r.variables, s.Value)
	}
	if !l.rangeText(r) {
		l.rangeByKind(r)
	}
	l.mark(r.end)
}

func (l *lowerer) rangeByKind(r *loop) {
	s := r.RangeStmt
	t := l.typeOf(s.X)
	if isArray := t.Kind() == reflect.Array || t.Kind() == reflect.Pointer; isArray && len(r.variables) < 2 && !l.hasCalls(s.X) {
		l.rangeCount(r, l.length(place{typ: t}), noElements) // Go does not evaluate the array
		return
	}
	l.hoist(s.X)
	switch t.Kind() {
	case reflect.Func:
		l.rangeFunc(r)
	case reflect.Chan:
		channel := l.copy(l.expr(s.X))
		l.rangeCursor(r, func() []value { return l.receive(channel) })
	case reflect.Map:
		l.rangeMap(r)
	case reflect.String:
		l.rangeString(r)
	case reflect.Slice, reflect.Array, reflect.Pointer:
		l.rangeList(r, t)
	default:
		if s.Tok == token.ASSIGN && !isBlank(s.Key) && isInteger(l.typeOf(s.Key)) {
			t = l.typeOf(s.Key)
		}
		l.rangeCount(r, l.copy(l.exprAs(s.X, t)), noElements)
	}
}

func noElements(value) (element, width value) { return }

// iteration assigns the loop's variables and lowers its body.
func (l *lowerer) iteration(r *loop, values ...value) {
	next := l.newLabel()
	l.step(r.Pos(), func() { l.assignValues(r.variables, values...) })
	l.breakable(r.Body.List, r.name, r.end, next)
	l.mark(next)
}

// rangeCount counts from 0 up to limit. at emits the code that finds the element
// at an index, and how far it is to the next if that is not 1.
func (l *lowerer) rangeCount(r *loop, limit value, at func(i value) (element, width value)) {
	i, top := l.copy(l.zero(limit.typ)), l.newLabel()
	l.mark(top)
	l.jumpIf(fmt.Sprint(i, " >= ", limit), true, r.end)
	element, width := at(i)
	if width.typ == nil {
		width = l.number(1, i.typ)
	}
	l.iteration(r, i, element)
	l.move(operandPlace(i), l.arithmetic(token.ADD, i, width))
	l.jump(top)
}

func (l *lowerer) rangeList(r *loop, t reflect.Type) {
	x := l.copy(l.expr(r.X))
	l.rangeCount(r, l.length(operandPlace(x)), func(i value) (element, width value) {
		switch {
		case len(r.variables) < 2:
		case t.Kind() == reflect.Pointer:
			element = l.load(l.element(l.deref(x), i))
		default:
			element = l.load(l.element(operandPlace(x), i))
		}
		return element, width
	})
}

func (l *lowerer) rangeString(r *loop) {
	text := l.copy(l.convert(l.expr(r.X), reflect.TypeFor[string]()))
	l.rangeCount(r, l.length(operandPlace(text)), func(i value) (element, width value) {
		decoded := l.newLabel()
		element = l.convert(l.load(l.element(operandPlace(text), i)), reflect.TypeFor[rune]())
		width = l.copy(l.constantOf(1))
		l.jumpIf(fmt.Sprint(element, " < ", l.constantOf(rune(utf8.RuneSelf))), true, decoded)
		decode := func(s string, i int) (rune, int) { return utf8.DecodeRuneInString(s[i:]) }
		l.emit("%s, %s = %s(%s, %s)", element, width, l.symbol("F", reflect.ValueOf(decode)), text, i)
		l.mark(decoded)
		return element, width
	})
}

// rangeCursor loops until the last of the values that next returns is false.
func (l *lowerer) rangeCursor(r *loop, next func() []value) {
	top := l.newLabel()
	l.mark(top)
	values := next()
	l.jumpIf(values[len(values)-1].name, false, r.end)
	l.iteration(r, values...)
	l.jump(top)
}

func (l *lowerer) rangeMap(r *loop) {
	m := l.expr(r.X)
	cursor := l.compute(reflect.TypeFor[*machine.MapCursor](), func(args []reflect.Value) reflect.Value {
		return reflect.ValueOf(machine.NewMapCursor(args[0]))
	}, m)
	l.rangeCursor(r, func() []value {
		return l.helper([]reflect.Type{m.typ.Key(), m.typ.Elem(), boolType}, func(args []reflect.Value) []reflect.Value {
			key, element, ok := args[0].Interface().(*machine.MapCursor).Next()
			return []reflect.Value{key, element, reflect.ValueOf(ok)}
		}, cursor)
	})
}

// rangeFunc makes the loop's body a function of its own, for the iterator to call.
func (l *lowerer) rangeFunc(r *loop) {
	seq := l.expr(r.X)
	b := l.inBody(func() {
		var yielded []value
		for t := range seq.typ.In(0).Ins() {
			param := l.parameter("p", t)
			l.body.params, yielded = append(l.body.params, param), append(yielded, param.value)
		}
		l.body.results = []*variable{l.parameter("r", intType)}
		l.iteration(r, yielded...)
	})
	m, code := l.machine, b.code
	exit := l.compute(intType, func(args []reflect.Value) reflect.Value {
		return reflect.ValueOf(m.RangeFunc(args[0], code, args[1:]))
	}, append([]value{seq}, l.captures(b)...)...)
	for i, to := range b.exits {
		l.jumpIf(fmt.Sprint(exit, " == ", l.constantOf(i+1)), true, to)
	}
}
