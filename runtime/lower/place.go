package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"reflect"

	"swarm/runtime/machine"
	"swarm/runtime/rtype"
)

// A place is something that can be loaded from and stored to. Its guards have
// been emitted, so using it cannot fail, unless it is a map's entry.
type place struct {
	typ  reflect.Type
	path string // such as "v", "*p" or "s[i].Name"

	operand value     // set if the path is just this
	pointer value     // set if the path is just what this points to
	root    *variable // the local variable whose storage holds the place, if any
	entryOf value     // set if the place is an entry of this map
}

// isLarge reports whether a part of a value is better reached through a pointer:
// yaegi allocates room for each step of a path on every call.
func isLarge(t reflect.Type) bool { return t.Size() > 1024 }

func operandPlace(v value) place { return place{typ: v.typ, path: v.name, operand: v} }

// pointee returns what p, which is not nil, points to.
func pointee(p value) place { return place{typ: p.typ.Elem(), path: "*" + p.name, pointer: p} }

func (l *lowerer) deref(p value) place { return pointee(l.nonNil(p)) }

func (l *lowerer) nonNil(v value) value {
	l.raiseIf(v.name+" == nil", machine.ErrNilDereference)
	return v
}

// place returns the place that e denotes, or that holds its value.
func (l *lowerer) place(e ast.Expr) place {
	if _, evaluated := l.early[e]; !evaluated && l.info.Types[e].Value == nil {
		switch e := e.(type) {
		case *ast.ParenExpr:
			return l.place(e.X)
		case *ast.Ident:
			return l.variablePlace(l.info.ObjectOf(e).(*types.Var))
		case *ast.StarExpr:
			return l.deref(l.expr(e.X))
		case *ast.SelectorExpr:
			selection := l.info.Selections[e]
			if selection == nil {
				return l.place(e.Sel)
			}
			if d, ok := l.detours[e]; ok {
				return l.fields(operandPlace(d.pointer), d.path)
			}
			x := l.whole(e.X)
			l.pos = e.Sel.Pos()
			return l.fields(x, selection.Index())
		case *ast.IndexExpr:
			return l.indexPlace(e)
		}
	}
	return operandPlace(l.inSlot(l.expr(e)))
}

// whole returns a place for e whose parts can be selected.
func (l *lowerer) whole(e ast.Expr) place {
	p := l.place(e)
	if p.entryOf.typ != nil {
		return operandPlace(l.load(p))
	}
	return p
}

func (l *lowerer) variablePlace(v *types.Var) place {
	if local := l.locals[v]; local != nil {
		return l.localPlace(local)
	}
	pointer := l.checker.Library.Value(v)
	if !pointer.IsValid() {
		pointer = l.global(v)
	}
	return pointee(l.symbol("G", pointer))
}

// localPlace returns a local variable, and captures it if it belongs to an outer body.
func (l *lowerer) localPlace(v *variable) place {
	b := l.body
	if v.owner == b {
		p := operandPlace(v.value)
		p.root = v
		return p
	}
	if _, ok := b.pointers[v]; !ok {
		b.captured, b.pointers[v] = append(b.captured, v), value{name: l.newName("c"), typ: reflect.PointerTo(v.typ)}
	}
	return pointee(b.pointers[v])
}

// fields follows a path of field indexes, through pointers where it meets them.
func (l *lowerer) fields(p place, path []int) place {
	for _, i := range path {
		if p.typ.Kind() == reflect.Pointer {
			p = l.deref(l.load(p))
		}
		root := p.root
		p = l.field(p, i)
		p.root = root
	}
	return p
}

func (l *lowerer) field(record place, i int) place {
	field := record.typ.Field(i)
	switch {
	case isLarge(field.Type):
		return pointee(l.compute(reflect.PointerTo(field.Type), func(args []reflect.Value) reflect.Value {
			return rtype.Field(args[0].Elem(), i).Addr()
		}, l.borrow(record)))
	case !field.IsExported():
		// reflect will not touch the field, so go by a twin of the struct in which it is exported.
		view := reflect.PointerTo(exportedTwin(record.typ))
		twin := l.shortcut(view, rtype.CastPointer, l.borrow(record))
		return place{typ: field.Type, path: fmt.Sprint(twin, ".F", i)}
	case record.pointer.typ != nil:
		return place{typ: field.Type, path: l.inSlot(record.pointer).name + "." + field.Name}
	}
	return place{typ: field.Type, path: record.path + "." + field.Name}
}

// exportedTwin returns a struct with the layout of t, and fields named F0, F1 and so on.
func exportedTwin(t reflect.Type) reflect.Type {
	fields := make([]reflect.StructField, t.NumField())
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: t.Field(i).Type}
	}
	return reflect.StructOf(fields)
}

func (l *lowerer) indexPlace(e *ast.IndexExpr) place {
	t := l.typeOf(e.X)
	if t.Kind() == reflect.Map {
		m, key := l.expr(e.X), l.inSlot(l.exprAs(e.Index, t.Key()))
		if !isBasic(key.typ) {
			l.notePosition() // it may hold something unhashable
		}
		return place{typ: t.Elem(), path: fmt.Sprintf("%s[%s]", m, key), entryOf: m}
	}
	x := l.whole(e.X)
	if t.Kind() != reflect.Array {
		x = operandPlace(l.load(x))
	}
	index := l.exprAsInteger(e.Index)
	l.pos = e.Lbrack
	if t.Kind() == reflect.Pointer {
		x = l.deref(x.operand)
	}

	i, length := l.inSlot(l.convert(index, intType)), l.length(x)
	tests := []string{fmt.Sprint(i, " >= ", length)}
	if mayBeNegative(index) || !isSigned(index.typ) && index.typ.Size() == intType.Size() {
		tests = append(tests, fmt.Sprint(i, " < ", l.constantOf(0)))
	}
	l.guard(tests, func(args []reflect.Value) { machine.CheckIndex(args[0], int(args[1].Int())) }, index, length)
	return l.element(x, i)
}

// length is len. Of an array, or a pointer to one, it needs only the type.
func (l *lowerer) length(x place) value {
	switch x.typ.Kind() {
	case reflect.Array:
		return l.constantOf(x.typ.Len())
	case reflect.Pointer:
		return l.constantOf(x.typ.Elem().Len())
	}
	return l.let(intType, "len(%s)", x.path)
}

// element returns x[i], where the int i is in range.
func (l *lowerer) element(x place, i value) place {
	var p place
	switch {
	case x.typ.Kind() == reflect.String:
		return place{typ: reflect.TypeFor[byte](), path: fmt.Sprintf("%s[%s]", x.path, i)}
	case isLarge(x.typ.Elem()) || isLarge(x.typ) && x.pointer.typ != nil:
		p = pointee(l.compute(reflect.PointerTo(x.typ.Elem()), func(args []reflect.Value) reflect.Value {
			return args[0].Elem().Index(int(args[1].Int())).Addr()
		}, l.borrow(x), i))
	case x.pointer.typ != nil:
		p = place{typ: x.typ.Elem(), path: fmt.Sprintf("(*%s)[%s]", l.inSlot(x.pointer), i)}
	default:
		p = place{typ: x.typ.Elem(), path: fmt.Sprintf("%s[%s]", x.path, i)}
	}
	if x.typ.Kind() == reflect.Array {
		p.root = x.root
	}
	return p
}

func (l *lowerer) load(p place) value {
	if p.operand.typ != nil {
		return p.operand
	}
	return l.let(p.typ, "%s", p.path)
}

func (l *lowerer) store(p place, v value) {
	v = l.convert(v, p.typ)
	if m := p.entryOf; m.typ != nil {
		l.raiseIf(m.name+" == nil", machine.ErrNilMap)
		v = l.inSlot(v) // given a constant, yaegi would look the key up first
	}
	l.emit("%s = %s", p.path, v)
}

// move is store for a value that is not used again. If the line just emitted
// computed it, that line is made to assign straight to a local variable.
func (l *lowerer) move(p place, v value) {
	if last := l.lineComputing(v); last != nil && p.operand.typ == v.typ {
		*last = line{text: p.path + " = " + last.operation}
		return
	}
	l.store(p, v)
}

// lineComputing returns the line just emitted, if it computed v.
func (l *lowerer) lineComputing(v value) *line {
	if n := len(l.body.lines); n > 0 && l.body.lines[n-1].temporary == v.name {
		return &l.body.lines[n-1]
	}
	return nil
}

// address returns a pointer to p that the plan may keep.
func (l *lowerer) address(p place) value {
	if p.root != nil {
		p.root.shared = true
	}
	return l.inSlot(l.borrow(p))
}

// borrow returns a pointer to p for use within the step in hand.
func (l *lowerer) borrow(p place) value {
	if p.pointer.typ != nil {
		return l.convert(p.pointer, reflect.PointerTo(p.typ))
	}
	return l.let(reflect.PointerTo(p.typ), "&%s", p.path)
}
