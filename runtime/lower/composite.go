package lower

import (
	"go/ast"
	"go/constant"
	"iter"
	"reflect"
	"slices"

	"swarm/runtime/machine"
	"swarm/runtime/rtype"
)

// An element is one entry of a composite literal.
type element struct {
	index int   // of a field, or in an array or a slice
	key   value // in a map
	value value
}

// literalType is the type of e. Within another literal, "{...}" may stand for "&T{...}": then it is T.
func (l *lowerer) literalType(e *ast.CompositeLit) reflect.Type {
	t := l.typeOf(e)
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// composite returns a literal as a value of type t or, if t is a pointer, its address.
func (l *lowerer) composite(e *ast.CompositeLit, t reflect.Type) value {
	literalType := l.literalType(e)
	if len(e.Elts) == 0 && (t.Kind() == reflect.Struct || t.Kind() == reflect.Array) {
		return l.zero(t)
	}
	if literalType.Kind() == reflect.Map {
		return l.assemble(t, l.entries(e, literalType))
	}
	var elements []element
	for index, x := range l.positions(e, literalType) {
		v := l.exprAs(x, elementType(literalType, index))
		if literalType.Kind() != reflect.Struct || literalType.Field(index).Name != "_" {
			elements = append(elements, element{index: index, value: v})
		}
	}
	return l.assemble(t, elements)
}

// addressOfLiteral is &e.
func (l *lowerer) addressOfLiteral(e *ast.CompositeLit) value {
	t := reflect.PointerTo(l.typeOf(e))
	if l.early[e] == nil {
		return l.composite(e, t)
	}
	return l.compute(t, func(args []reflect.Value) reflect.Value { return machine.Copy(args[0]).Addr() }, l.expr(e))
}

// entries evaluates a map's entries one after another, as the compiler does.
func (l *lowerer) entries(e *ast.CompositeLit, t reflect.Type) (elements []element) {
	for _, x := range e.Elts {
		pair := x.(*ast.KeyValueExpr)
		l.hoist(pair.Key, pair.Value)
		elements = append(elements, element{key: l.stable(l.exprAs(pair.Key, t.Key())), value: l.stable(l.exprAs(pair.Value, t.Elem()))})
	}
	return elements
}

// positions yields each element of a struct, array or slice literal, with its index.
func (l *lowerer) positions(e *ast.CompositeLit, t reflect.Type) iter.Seq2[int, ast.Expr] {
	return func(yield func(int, ast.Expr) bool) {
		index := 0
		for _, x := range e.Elts {
			if pair, ok := x.(*ast.KeyValueExpr); ok {
				index, x = l.keyIndex(pair.Key, t), pair.Value
			}
			if !yield(index, x) {
				return
			}
			index++
		}
	}
}

func (l *lowerer) keyIndex(key ast.Expr, t reflect.Type) int {
	if t.Kind() == reflect.Struct {
		field, _ := t.FieldByName(key.(*ast.Ident).Name)
		return field.Index[0]
	}
	index, _ := constant.Int64Val(constant.ToInt(l.info.Types[key].Value))
	return int(index)
}

func elementType(t reflect.Type, index int) reflect.Type {
	if t.Kind() == reflect.Struct {
		return t.Field(index).Type
	}
	return t.Elem()
}

// pack returns values as a slice of type t; none, as nil.
func (l *lowerer) pack(t reflect.Type, values []value) value {
	if len(values) == 0 {
		return l.zero(t)
	}
	elements := make([]element, len(values))
	for i, v := range values {
		elements[i] = element{index: i, value: v}
	}
	return l.assemble(t, elements)
}

// assemble makes a t, or a new variable if t is a pointer, and sets its elements.
// One helper takes only so many operands, so a long literal is set in batches.
func (l *lowerer) assemble(t reflect.Type, elements []element) value {
	const batch = maxOperands/2 - 1
	length := 0
	for _, e := range elements {
		length = max(length, e.index+1)
	}
	first := elements[:min(batch, len(elements))]
	result := l.compute(t, func(args []reflect.Value) reflect.Value {
		made := newComposite(t, length)
		setElements(reflect.Indirect(made), first, args)
		return made
	}, operands(first)...)

	for more := range slices.Chunk(elements[len(first):], batch) {
		target := result
		if t.Kind() != reflect.Pointer {
			target = l.borrow(operandPlace(result))
		}
		l.perform(func(args []reflect.Value) { setElements(args[0].Elem(), more, args[1:]) }, append([]value{target}, operands(more)...)...)
	}
	return result
}

func operands(elements []element) (values []value) {
	for _, e := range elements {
		if e.key.typ != nil {
			values = append(values, e.key)
		}
		values = append(values, e.value)
	}
	return values
}

func newComposite(t reflect.Type, length int) reflect.Value {
	switch t.Kind() {
	case reflect.Pointer:
		pointer := reflect.New(t.Elem())
		if kind := t.Elem().Kind(); kind == reflect.Slice || kind == reflect.Map {
			pointer.Elem().Set(newComposite(t.Elem(), length))
		}
		return pointer
	case reflect.Slice:
		return reflect.MakeSlice(t, length, length)
	case reflect.Map:
		return reflect.MakeMap(t)
	}
	return reflect.New(t).Elem()
}

func setElements(target reflect.Value, elements []element, operands []reflect.Value) {
	for i, e := range elements {
		switch target.Kind() {
		case reflect.Map:
			target.SetMapIndex(operands[2*i], operands[2*i+1])
		case reflect.Struct:
			rtype.Field(target, e.index).Set(operands[i])
		default:
			target.Index(e.index).Set(operands[i])
		}
	}
}
