package library

import (
	"encoding/json"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"iter"
	"math/big"
	"reflect"
	"strings"
)

// declare makes the go/types object for one entry of a symbol table.
func (l *Library) declare(pkg *types.Package, name string, symbol any) types.Object {
	switch symbol := symbol.(type) {
	case reflect.Type:
		t := l.describe(symbol)
		if named, ok := t.(*types.Named); ok && named.Obj().Pkg() == pkg && named.Obj().Name() == name {
			return named.Obj()
		}
		return types.NewTypeName(token.NoPos, pkg, name, t)
	case untyped:
		return types.NewConst(token.NoPos, pkg, name, types.Typ[symbol.kind], symbol.value())
	}

	var object types.Object
	v := reflect.ValueOf(symbol)
	switch {
	case v.Kind() == reflect.Func:
		object = types.NewFunc(token.NoPos, pkg, name, l.signature(nil, v.Type(), 0))
	case v.Kind() == reflect.Pointer:
		object = types.NewVar(token.NoPos, pkg, name, l.describe(v.Type().Elem()))
	default:
		return types.NewConst(token.NoPos, pkg, name, l.describe(v.Type()), constant.MakeInt64(v.Int()))
	}
	l.values[object] = v
	return object
}

func (c untyped) value() constant.Value {
	if c.kind == types.UntypedString {
		return constant.MakeFromLiteral(c.exact, token.STRING, 0)
	}
	number, _ := new(big.Rat).SetString(c.exact)
	if c.kind == types.UntypedFloat {
		return constant.Make(number)
	}
	return constant.Make(number.Num())
}

// describe returns the go/types form of a compiled type.
func (l *Library) describe(t reflect.Type) types.Type {
	if known := l.described[t]; known != nil {
		return known
	}
	switch {
	case t.Name() == "":
		return l.structure(t, nil)
	case t.Kind() == reflect.Uint8 && t.PkgPath() == "":
		return types.Universe.Lookup("byte").Type()
	case t.PkgPath() == "":
		return types.Universe.Lookup(t.Name()).Type()
	case t.PkgPath() == "iter":
		return l.iterator(t)
	}

	importPath, name := publicName(t)
	pkg, importable := l.pkg(importPath), l.tables[importPath] != nil
	named := types.NewNamed(types.NewTypeName(token.NoPos, pkg, name, nil), nil, nil)
	l.described[t], l.compiled[named] = named, t
	if !importable && t.Kind() == reflect.Interface {
		named.SetUnderlying(sealed(pkg, t))
		return named
	}
	named.SetUnderlying(l.structure(t, pkg))
	if t.Kind() == reflect.Struct {
		l.compiled[named.Underlying()] = t
	}
	if t.Kind() != reflect.Interface && importable {
		l.addMethods(named, t)
	}
	return named
}

// publicName returns the package and the name by which a plan knows t. Since Go 1.27,
// three of encoding/json's types are aliases, into packages that a plan may not import.
func publicName(t reflect.Type) (importPath, name string) {
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return "encoding/json", "RawMessage"
	case reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.Unmarshaler]():
		return "encoding/json", t.Name()
	}
	return t.PkgPath(), t.Name()
}

// sealed describes an interface of a package that plans may not import, such as
// the reflect.Type in a JSON error. A plan can print one, and no more.
func sealed(pkg *types.Package, t reflect.Type) types.Type {
	text := types.NewTuple(types.NewParam(token.NoPos, nil, "", types.Typ[types.String]))
	methods := []*types.Func{types.NewFunc(token.NoPos, pkg, "sealed", types.NewSignatureType(nil, nil, nil, nil, nil, false))}
	if _, ok := t.MethodByName("String"); ok {
		methods = append(methods, types.NewFunc(token.NoPos, pkg, "String", types.NewSignatureType(nil, nil, nil, nil, text, false)))
	}
	return types.NewInterfaceType(methods, nil).Complete()
}

func (l *Library) addMethods(named *types.Named, t reflect.Type) {
	pkg := named.Obj().Pkg()
	for method := range reflect.PointerTo(t).Methods() {
		var receiver types.Type = types.NewPointer(named)
		if _, onValue := t.MethodByName(method.Name); onValue {
			receiver = named
		}
		signature := l.signature(types.NewParam(token.NoPos, pkg, "", receiver), method.Type, 1)
		named.AddMethod(types.NewFunc(token.NoPos, pkg, method.Name, signature))
	}
}

// iterator describes iter.Seq[T], which the strings and bytes packages return.
func (l *Library) iterator(t reflect.Type) types.Type {
	pkg, err := l.Import("iter")
	if err != nil {
		panic(err)
	}
	name, _, _ := strings.Cut(t.Name(), "[")
	var arguments []types.Type
	for yielded := range t.In(0).Ins() {
		arguments = append(arguments, l.describe(yielded))
	}
	instance, err := types.Instantiate(nil, pkg.Scope().Lookup(name).Type(), arguments, false)
	if err != nil {
		panic(err)
	}
	return instance
}

// Instance returns the compiled form of an instance of a generic type, or nil if
// no compiled function uses that instance.
func Instance(generic *types.TypeName, arguments []reflect.Type) reflect.Type {
	if generic.Pkg().Path() != "iter" || generic.Name() != "Seq" {
		return nil
	}
	switch arguments[0] {
	case reflect.TypeFor[string]():
		return reflect.TypeFor[iter.Seq[string]]()
	case reflect.TypeFor[[]byte]():
		return reflect.TypeFor[iter.Seq[[]byte]]()
	}
	return nil
}

// structure describes t as if it had no name.
func (l *Library) structure(t reflect.Type, pkg *types.Package) types.Type {
	switch t.Kind() {
	case reflect.Pointer:
		return types.NewPointer(l.describe(t.Elem()))
	case reflect.Slice:
		return types.NewSlice(l.describe(t.Elem()))
	case reflect.Array:
		return types.NewArray(l.describe(t.Elem()), int64(t.Len()))
	case reflect.Map:
		return types.NewMap(l.describe(t.Key()), l.describe(t.Elem()))
	case reflect.Chan:
		directions := map[reflect.ChanDir]types.ChanDir{reflect.BothDir: types.SendRecv, reflect.SendDir: types.SendOnly, reflect.RecvDir: types.RecvOnly}
		return types.NewChan(directions[t.ChanDir()], l.describe(t.Elem()))
	case reflect.Func:
		return l.signature(nil, t, 0)
	case reflect.Struct:
		return l.fields(t, pkg)
	case reflect.Interface:
		if t.Name() == "" && t.NumMethod() == 0 {
			return types.Universe.Lookup("any").Type()
		}
		var methods []*types.Func
		for method := range t.Methods() {
			methods = append(methods, types.NewFunc(token.NoPos, pkg, method.Name, l.signature(nil, method.Type, 0)))
		}
		return types.NewInterfaceType(methods, nil).Complete()
	}
	return types.Universe.Lookup(t.Kind().String()).Type()
}

// fields describes a struct. Of a hidden field, go/types needs only to know
// whether it is comparable. A reflect.Value would open all of reflect, so it is hidden too.
func (l *Library) fields(t reflect.Type, pkg *types.Package) *types.Struct {
	var fields []*types.Var
	for field := range t.Fields() {
		if field.IsExported() && field.Type != reflect.TypeFor[reflect.Value]() {
			fields = append(fields, types.NewField(token.NoPos, pkg, field.Name, l.describe(field.Type), field.Anonymous))
			continue
		}
		var standIn types.Type = types.Typ[types.Int]
		if !field.Type.Comparable() {
			standIn = types.NewSlice(standIn)
		}
		fields = append(fields, types.NewField(token.NoPos, pkg, fmt.Sprint("_", t.Name(), len(fields)), standIn, false))
	}
	return types.NewStruct(fields, nil)
}

// signature describes the func type t, less its first skip parameters.
func (l *Library) signature(receiver *types.Var, t reflect.Type, skip int) *types.Signature {
	var params, results []*types.Var
	for i := skip; i < t.NumIn(); i++ {
		params = append(params, types.NewParam(token.NoPos, nil, "", l.describe(t.In(i))))
	}
	for result := range t.Outs() {
		results = append(results, types.NewParam(token.NoPos, nil, "", l.describe(result)))
	}
	return types.NewSignatureType(receiver, nil, nil, types.NewTuple(params...), types.NewTuple(results...), t.IsVariadic())
}
