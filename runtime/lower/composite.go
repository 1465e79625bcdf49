package lower

import (
	"go/ast"
	"go/constant"
	"reflect"
	"slices"

	"swarm/runtime/rtype"
)

// An element is one entry of a composite literal.
type element struct {
	index int   // of a field, or in an array or a slice
	key   value // in a map
	value value
}

// composite returns a literal as a value of type t or, if t is a pointer, its address.
func (l *lowerer) composite(e *ast.CompositeLit, t reflect.Type) value {
	literalType := t
	if t.Kind() == reflect.Pointer {
		literalType = t.Elem()
	} else if len(e.Elts) == 0 && (t.Kind() == reflect.Struct || t.Kind() == reflect.Array) {
		return l.zero(t)
	}
	var elements []element
	next := element{}
	for _, x := range e.Elts {
		if pair, ok := x.(*ast.KeyValueExpr); ok {
			next, x = l.keyed(pair.Key, literalType), pair.Value
		}
		if literalType.Kind() != reflect.Struct {
			next.value = l.exprAs(x, literalType.Elem())
			elements = append(elements, next)
		} else if field := literalType.Field(next.index); field.Name != "_" {
			next.value = l.exprAs(x, field.Type)
			elements = append(elements, next)
		}
		next = element{index: next.index + 1}
	}
	return l.assemble(t, elements)
}

func (l *lowerer) keyed(key ast.Expr, t reflect.Type) element {
	switch t.Kind() {
	case reflect.Map:
		return element{key: l.exprAs(key, t.Key())}
	case reflect.Struct:
		field, _ := t.FieldByName(key.(*ast.Ident).Name)
		return element{index: field.Index[0]}
	}
	index, _ := constant.Int64Val(constant.ToInt(l.info.Types[key].Value))
	return element{index: int(index)}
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
