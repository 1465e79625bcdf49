package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"reflect"
	"slices"
	"strings"

	"swarm/runtime/library"
	"swarm/runtime/rtype"
)

// Limits on one type.
const (
	maxTypeBytes = 64 << 20
	maxTypeName  = 64 << 10
	maxTypeDepth = 2000
)

var (
	boolType = reflect.TypeFor[bool]()
	intType  = reflect.TypeFor[int]()
	anyType  = reflect.TypeFor[any]()
)

// An instance gives the type parameters of the function in hand their arguments.
type instance struct {
	decl      *ast.FuncDecl
	arguments []reflect.Type
	known     map[types.Type]reflect.Type
}

// A typeKey identifies a type that rtype made.
type typeKey struct {
	name  *types.TypeName // nil for an unnamed type
	parts string
}

// identities is a string that two lists share only if they hold the same types.
func identities(list ...reflect.Type) string {
	var key strings.Builder
	for _, t := range list {
		fmt.Fprintf(&key, "%p,", t)
	}
	return key.String()
}

func (l *lowerer) typeOf(e ast.Expr) reflect.Type { return l.typ(l.info.TypeOf(e)) }

// typ returns the run-time type of t, in the instance in hand.
func (l *lowerer) typ(t types.Type) reflect.Type {
	if known := l.instance.known[t]; known != nil {
		return known
	}
	built := l.build(t, false)
	if l.instance.known == nil {
		l.instance.known = map[types.Type]reflect.Type{}
	}
	l.instance.known[t] = built
	if l.typeDepth == 0 {
		l.addOwedMethods()
	}
	return built
}

func (l *lowerer) typeList(list iter.Seq[types.Type]) (built []reflect.Type) {
	for t := range list {
		built = append(built, l.typ(t))
	}
	return built
}

func (l *lowerer) typesOf(variables iter.Seq[*types.Var]) (built []reflect.Type) {
	for v := range variables {
		built = append(built, l.typ(v.Type()))
	}
	return built
}

// build makes t or, with layoutOnly, a type of the same kind and memory layout.
// A layout names nothing that it points to, which breaks the cycle in a recursive type.
func (l *lowerer) build(t types.Type, layoutOnly bool) reflect.Type {
	l.typeDepth++
	defer func() { l.typeDepth-- }()
	built := l.buildKind(types.Unalias(t), layoutOnly)
	if built.Size() > maxTypeBytes {
		l.refuse("a value of this type is over 64 MB; make a slice instead")
	}
	if len(built.String()) > maxTypeName || l.typeDepth > maxTypeDepth {
		l.refuse("this type is nested too deeply; give its parts names")
	}
	return built
}

func (l *lowerer) buildKind(t types.Type, layoutOnly bool) reflect.Type {
	if compiled := l.checker.Library.Compiled(t); compiled != nil {
		return compiled
	}
	part := func(t types.Type) reflect.Type {
		if layoutOnly {
			return intType
		}
		return l.typ(t)
	}
	switch t := t.(type) {
	case *types.Basic:
		return l.basic(t)
	case *types.TypeParam:
		return l.instance.arguments[t.Index()]
	case *types.Named:
		return l.named(t, layoutOnly)
	case *types.Pointer:
		return reflect.PointerTo(part(t.Elem()))
	case *types.Slice:
		return reflect.SliceOf(part(t.Elem()))
	case *types.Map:
		return reflect.MapOf(part(t.Key()), part(t.Elem()))
	case *types.Chan:
		directions := map[types.ChanDir]reflect.ChanDir{types.SendRecv: reflect.BothDir, types.SendOnly: reflect.SendDir, types.RecvOnly: reflect.RecvDir}
		return reflect.ChanOf(directions[t.Dir()], part(t.Elem()))
	case *types.Array:
		elem := l.build(t.Elem(), layoutOnly)
		if elem.Size() > 0 && t.Len() > maxTypeBytes {
			l.refuse("a value of this type is over 64 MB; make a slice instead")
		}
		return reflect.ArrayOf(int(t.Len()), elem)
	case *types.Signature:
		if layoutOnly {
			return reflect.TypeFor[func()]()
		}
		return l.funcType(slices.Collect(t.Params().Variables()), t)
	case *types.Interface:
		return l.interfaceType(t, layoutOnly)
	case *types.Struct:
		plain := l.plainStruct(t, layoutOnly)
		if layoutOnly || embeddedFields(t) == nil {
			return plain
		}
		name := embeddingName(plain, embeddedFields(t))
		return l.declare(typeKey{parts: name + identities(plain)}, rtype.Spec{String: name, PkgPath: "main"}, t, nil)
	}
	panic(refusal(fmt.Sprintf("the type %s is not supported", t)))
}

func (l *lowerer) basic(t *types.Basic) reflect.Type {
	if t.Info()&types.IsComplex != 0 {
		l.refuse("complex numbers are not supported; use two float64s")
	}
	return reflect.TypeOf([...]any{
		types.Bool: false, types.String: "", types.Float32: float32(0), types.Float64: float64(0),
		types.Int: int(0), types.Int8: int8(0), types.Int16: int16(0), types.Int32: int32(0), types.Int64: int64(0),
		types.Uint: uint(0), types.Uint8: uint8(0), types.Uint16: uint16(0), types.Uint32: uint32(0), types.Uint64: uint64(0),
		types.Uintptr: uintptr(0),
	}[types.Default(t).(*types.Basic).Kind()])
}

func (l *lowerer) funcType(params []*types.Var, signature *types.Signature) reflect.Type {
	if len(params)+signature.Results().Len() > maxOperands {
		l.refuse("this function has too many parameters; group them in a struct")
	}
	return reflect.FuncOf(l.typesOf(slices.Values(params)), l.typesOf(signature.Results().Variables()), signature.Variadic())
}

func (l *lowerer) interfaceType(t *types.Interface, layoutOnly bool) reflect.Type {
	switch {
	case t.NumMethods() == 0:
		return anyType
	case layoutOnly:
		return reflect.TypeFor[error]()
	}
	var names []string
	var signatures []reflect.Type
	for _, method := range l.interfaceMethods(t) {
		names = append(names, methodName(method.Name)+strings.TrimPrefix(method.Type.String(), "func"))
		signatures = append(signatures, method.Type)
	}
	name := "interface { " + strings.Join(names, "; ") + " }"
	return l.declare(typeKey{parts: name + identities(signatures...)}, rtype.Spec{String: name, PkgPath: "main"}, t, nil)
}

func methodName(name string) string {
	if token.IsExported(name) {
		return name
	}
	return "main." + name
}

func (l *lowerer) interfaceMethods(t *types.Interface) (methods []rtype.Method) {
	for method := range t.Methods() {
		methods = append(methods, rtype.Method{Name: method.Name(), Type: l.typ(method.Type())})
	}
	return methods
}

// plainStruct builds t as if none of its fields were embedded.
func (l *lowerer) plainStruct(t *types.Struct, layoutOnly bool) reflect.Type {
	fields := make([]reflect.StructField, t.NumFields())
	for i := range fields {
		field := t.Field(i)
		fields[i] = reflect.StructField{Name: field.Name(), Type: l.build(field.Type(), layoutOnly), Tag: reflect.StructTag(t.Tag(i))}
		if !field.Exported() {
			fields[i].PkgPath = "main"
		}
	}
	return reflect.StructOf(fields)
}

func embeddedFields(t *types.Struct) (indexes []int) {
	for i := range t.NumFields() {
		if t.Field(i).Embedded() {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// embeddingName is how %T prints an unnamed struct with embedded fields.
func embeddingName(plain reflect.Type, embedded []int) string {
	var fields []string
	for field := range plain.Fields() {
		text := field.Type.String()
		if !slices.Contains(embedded, field.Index[0]) {
			text = field.Name + " " + text
		}
		if field.Tag != "" {
			text += fmt.Sprintf(" %q", field.Tag)
		}
		fields = append(fields, text)
	}
	return "struct { " + strings.Join(fields, "; ") + " }"
}

func (l *lowerer) named(t *types.Named, layoutOnly bool) reflect.Type {
	name := t.Obj()
	switch {
	case name.Pkg() == nil:
		return reflect.TypeFor[error]()
	case layoutOnly:
		return l.build(t.Underlying(), true)
	}
	own := l.typeList(t.TypeArgs().Types())
	if compiled := library.Instance(name, own); compiled != nil {
		return compiled
	}
	// Each instance of a generic function has its own copy of a type declared in it.
	var outer []reflect.Type
	if decl := l.instance.decl; decl != nil && decl.Pos() <= name.Pos() && name.Pos() < decl.End() {
		outer = l.instance.arguments
	}
	spec := rtype.Spec{String: name.Pkg().Name() + "." + name.Name() + argumentNames(outer, own), PkgPath: name.Pkg().Path(), Named: true}
	return l.declare(typeKey{name, identities(slices.Concat(outer, own)...)}, spec, t, own)
}

// argumentNames is how %T prints type arguments.
func argumentNames(lists ...[]reflect.Type) string {
	var groups []string
	for _, list := range lists {
		var names []string
		for _, t := range list {
			if t.PkgPath() != "" {
				names = append(names, t.PkgPath()+"."+t.Name())
			} else {
				names = append(names, t.String())
			}
		}
		if names != nil {
			groups = append(groups, strings.Join(names, ","))
		}
	}
	if groups == nil {
		return ""
	}
	return "[" + strings.Join(groups, ";") + "]"
}

// declare returns the type with that key, and has rtype make it the first time.
func (l *lowerer) declare(key typeKey, spec rtype.Spec, t types.Type, arguments []reflect.Type) reflect.Type {
	if known := l.types[key]; known != nil {
		return known
	}
	spec.Layout = l.build(t.Underlying(), true)
	if !types.IsInterface(t) {
		spec.Methods, spec.PointerMethods = types.NewMethodSet(t).Len(), types.NewMethodSet(types.NewPointer(t)).Len()
	}
	declared := rtype.New(spec)
	l.types[key] = declared

	record, isStruct := t.Underlying().(*types.Struct)
	iface, isInterface := t.Underlying().(*types.Interface)
	switch {
	case isInterface:
		l.setMethods(declared, l.interfaceMethods(iface))
	case isStruct && l.checker.Library.Compiled(record) == nil:
		rtype.SetUnderlying(declared, l.plainStruct(record, false))
		rtype.Embed(declared, embeddedFields(record))
	default:
		rtype.SetUnderlying(declared, l.typ(t.Underlying()))
	}
	if spec.PointerMethods > 0 {
		l.methodsOwed = append(l.methodsOwed, methodOwner{t, declared, arguments, l.instance})
	}
	return declared
}
