package rtype

import (
	"encoding/binary"
	"errors"
	"go/token"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// A descriptor is a header, a part that depends on the kind, an uncommon, a
// func type's parameters and results, and the methods.
type header struct {
	size, pointerBytes             uintptr
	hash                           uint32
	flags, align, fieldAlign, kind uint8
	equal, gcData                  uintptr
	name, pointerTo                int32
}

const (
	flagUncommon  = 1 << 0
	flagExtraStar = 1 << 1
	flagNamed     = 1 << 2
	flagDirect    = 1 << 5 // an interface holds the value itself, not a pointer to it

	nameExported = 1 << 0
	nameTagged   = 1 << 1
	nameEmbedded = 1 << 3

	unreachable = -1 // the code offset of a method that is never called
)

type uncommon struct {
	pkgPath           int32
	methods, exported uint16
	methodsAt         uint32
	_                 uint32
}

type method struct{ name, typ, viaInterface, viaType int32 }

type pointerType struct {
	header
	elem unsafe.Pointer
}

type structType struct {
	header
	pkgPath *byte
	fields  []structField
}

type structField struct {
	name   *byte
	typ    unsafe.Pointer
	offset uintptr
}

type interfaceType struct {
	header
	pkgPath *byte
	methods []interfaceMethod
}

type interfaceMethod struct{ name, typ int32 }

// fixedSize is the size of a descriptor up to its uncommon.
func fixedSize(kind reflect.Kind) int {
	words := 0
	switch kind {
	case reflect.Func, reflect.Pointer, reflect.Slice:
		words = 1
	case reflect.Chan:
		words = 2
	case reflect.Array:
		words = 3
	case reflect.Interface, reflect.Struct:
		words = 4
	case reflect.Map:
		words = mapWords
	}
	return int(unsafe.Sizeof(header{})) + 8*words
}

// pin keeps p alive for ever, and returns the offset by which a descriptor
// made at run time refers to it.
//
//go:linkname pin reflect.addReflectOff
func pin(p unsafe.Pointer) int32

func descriptor(t reflect.Type) unsafe.Pointer {
	return (*[2]unsafe.Pointer)(unsafe.Pointer(&t))[1]
}

func typeAt(p unsafe.Pointer) reflect.Type {
	t := reflect.TypeFor[int]()
	(*[2]unsafe.Pointer)(unsafe.Pointer(&t))[1] = p
	return t
}

func uncommonOf(t reflect.Type) *uncommon {
	return (*uncommon)(unsafe.Add(descriptor(t), fixedSize(t.Kind())))
}

func encodeName(name, tag string, flags byte) *byte {
	if tag != "" {
		flags |= nameTagged
	}
	b := append(binary.AppendUvarint([]byte{flags}, uint64(len(name))), name...)
	b = append(binary.AppendUvarint(b, uint64(len(tag))), tag...)
	return &b[0]
}

func pinName(name string, flags byte) int32 {
	return pin(unsafe.Pointer(encodeName(name, "", flags)))
}

func exportedFlag(name string) byte {
	if token.IsExported(name) {
		return nameExported
	}
	return 0
}

// Spec describes a type whose underlying type may not exist yet.
type Spec struct {
	String  string // as %T prints it
	PkgPath string // also that of its unexported methods
	Named   bool
	// Layout has the kind and the memory layout of the underlying type.
	Layout reflect.Type
	// The sizes of the method sets of the type and of a pointer to it.
	Methods, PointerMethods int
}

// New makes a type that is distinct from every other. Other types may be built
// on it at once; it may hold values after [SetUnderlying] and [SetMethods].
func New(spec Spec) reflect.Type {
	t := allocate(spec)
	if spec.PointerMethods > 0 {
		pointer := allocate(Spec{
			String:  "*" + spec.String,
			PkgPath: spec.PkgPath,
			Layout:  reflect.TypeFor[*byte](),
			Methods: spec.PointerMethods,
		})
		(*pointerType)(descriptor(pointer)).elem = descriptor(t)
		(*header)(descriptor(t)).pointerTo = pin(descriptor(pointer))
	}
	return t
}

func allocate(spec Spec) reflect.Type {
	const mostFuncOperands = 128 // reflect.FuncOf's limit
	methodsAt := int(unsafe.Sizeof(uncommon{}))
	if spec.Layout.Kind() == reflect.Func {
		methodsAt += 8 * mostFuncOperands
	}
	// The spare method keeps a pointer to an empty table inside the allocation.
	size := fixedSize(spec.Layout.Kind()) + methodsAt + (spec.Methods+1)*int(unsafe.Sizeof(method{}))
	memory := unsafe.Pointer(&make([]uint64, size/8)[0])
	pin(memory)

	h := (*header)(memory)
	h.name = pinName(spec.String, 0)
	h.hash = uint32(h.name) * 2654435761
	if spec.Named {
		h.flags = flagNamed
	}
	t := typeAt(memory)
	SetUnderlying(t, spec.Layout)
	*uncommonOf(t) = uncommon{pkgPath: pinName(spec.PkgPath, 0), methodsAt: uint32(methodsAt)}
	return t
}

// SetUnderlying gives t, which [New] made, the structure of u. For an
// interface, use [SetMethods] instead.
func SetUnderlying(t, u reflect.Type) {
	pin(descriptor(u)) // the collector does not look inside t
	h, size := (*header)(descriptor(t)), fixedSize(u.Kind())
	own := *h
	copy(unsafe.Slice((*byte)(descriptor(t)), size), unsafe.Slice((*byte)(descriptor(u)), size))
	h.flags = h.flags&^(flagExtraStar|flagNamed) | flagUncommon | own.flags&flagNamed
	h.name, h.hash, h.pointerTo = own.name, own.hash, own.pointerTo

	switch u.Kind() {
	case reflect.Interface:
		(*interfaceType)(descriptor(t)).methods = nil // their offsets mean nothing outside u
	case reflect.Func:
		operands := slices.AppendSeq(slices.Collect(u.Ins()), u.Outs())
		first := unsafe.Add(descriptor(t), size+int(unsafe.Sizeof(uncommon{})))
		for i, operand := range operands {
			*(*unsafe.Pointer)(unsafe.Add(first, 8*i)) = descriptor(operand)
		}
	}
}

// Embed marks the given fields of t, a struct that [New] made, as embedded.
func Embed(t reflect.Type, indexes []int) {
	s := (*structType)(descriptor(t))
	fields := slices.Clone(s.fields)
	for _, i := range indexes {
		f := t.Field(i)
		fields[i].name = encodeName(f.Name, string(f.Tag), nameEmbedded|exportedFlag(f.Name))
	}
	pin(unsafe.Pointer(unsafe.SliceData(fields)))
	s.fields = fields
}

// Method is one entry of a method set.
type Method struct {
	Name string
	Type reflect.Type // without the receiver
	// Func is what compiled code calls, with the receiver first: a value of
	// [Receiver]'s type. It is invalid if compiled code never calls the method.
	Func reflect.Value
}

// Receiver returns the type in which an interface hands a t to its methods:
// t itself if it is shaped like a pointer, else a pointer to t.
func Receiver(t reflect.Type) reflect.Type {
	if (*header)(descriptor(t)).flags&flagDirect != 0 {
		return t
	}
	return reflect.PointerTo(t)
}

// SetMethods fills the method set of t: a type that [New] made, or a pointer to one.
func SetMethods(t reflect.Type, methods []Method) error {
	if len(methods) == 0 {
		return nil
	}
	methods = slices.SortedFunc(slices.Values(methods), inTableOrder)
	u := uncommonOf(t)
	if t.Kind() == reflect.Interface {
		table := make([]interfaceMethod, len(methods))
		for i, m := range methods {
			table[i] = interfaceMethod{pinName(m.Name, exportedFlag(m.Name)), pin(descriptor(m.Type))}
		}
		it := (*interfaceType)(descriptor(t))
		it.pkgPath, it.methods = encodeName("main", "", 0), table
		pin(unsafe.Pointer(it.pkgPath))
		pin(unsafe.Pointer(&table[0]))
		return nil
	}

	table := unsafe.Slice((*method)(unsafe.Add(unsafe.Pointer(u), u.methodsAt)), len(methods))
	for i, m := range methods {
		code, err := stubFor(m.Func)
		if err != nil {
			return err
		}
		table[i] = method{pinName(m.Name, exportedFlag(m.Name)), pin(descriptor(m.Type)), code, unreachable}
		u.methods++
		if token.IsExported(m.Name) {
			u.exported++
		}
	}
	return nil
}

const stubSize = 32

var (
	stubTable [2048]unsafe.Pointer // read by the stubs
	stubsUsed int
	stubsLock sync.Mutex
)

// stubFor returns the offset of code that calls f.
func stubFor(f reflect.Value) (int32, error) {
	if !f.IsValid() {
		return unreachable, nil
	}
	stubsLock.Lock()
	defer stubsLock.Unlock()
	n := slices.Index(stubTable[:stubsUsed], closure(f))
	if n < 0 {
		if stubsUsed == len(stubTable) {
			return 0, errors.New("too many exported methods")
		}
		n = stubsUsed
		stubTable[n] = closure(f)
		stubsUsed++
	}
	return pin(unsafe.Add(unsafe.Pointer(firstStub()), n*stubSize)), nil
}

func closure(f reflect.Value) unsafe.Pointer {
	boxed := f.Interface()
	return (*[2]unsafe.Pointer)(unsafe.Pointer(&boxed))[1]
}

// FuncID returns a comparable value that two funcs share only if one is a copy of the other.
func FuncID(f reflect.Value) any { return closure(f) }

// Field returns field i of the addressable struct s, settable even if it is unexported.
func Field(s reflect.Value, i int) reflect.Value {
	f := s.Field(i)
	if f.CanSet() {
		return f
	}
	return reflect.NewAt(f.Type(), unsafe.Pointer(f.UnsafeAddr())).Elem()
}

// CastPointer stores the pointer src in the pointer variable dst, whatever their types.
func CastPointer(src, dst reflect.Value) {
	*(*unsafe.Pointer)(unsafe.Pointer(dst.UnsafeAddr())) = src.UnsafePointer()
}

// String returns b, which must never change, as a string without copying it.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// mirrors reports whether this file reads the descriptor of t, a named type
// compiled in this package, as reflect does, and finds its uncommon after size
// bytes. It writes nothing, and follows no offset.
func mirrors(t reflect.Type, size int) bool {
	h := (*header)(descriptor(t))
	if h.size != t.Size() || reflect.Kind(h.kind) != t.Kind() || int(h.align) != t.Align() ||
		h.flags&(flagUncommon|flagNamed) != flagUncommon|flagNamed {
		return false
	}
	u, methodsAt := (*uncommon)(unsafe.Add(descriptor(t), size)), uint32(unsafe.Sizeof(uncommon{}))
	// The other fields hold small numbers, which the wrong bytes can match by chance.
	if u.pkgPath != uncommonOf(reflect.TypeFor[Spec]()).pkgPath {
		return false
	}
	switch t.Kind() {
	case reflect.Interface:
		methods := (*interfaceType)(descriptor(t)).methods
		return len(methods) == t.NumMethod() && u.methodsAt == methodsAt+uint32(len(methods))*uint32(unsafe.Sizeof(methods[0]))
	case reflect.Func:
		methodsAt += 8 * uint32(t.NumIn()+t.NumOut())
	case reflect.Struct:
		last := t.NumField() - 1
		fields := (*structType)(descriptor(t)).fields
		if len(fields) != last+1 || fields[last].offset != t.Field(last).Offset || *fields[last].name&nameEmbedded == 0 {
			return false
		}
		methodsAt += uint32(len(fields)) * uint32(unsafe.Sizeof(structField{}))
	}
	return u.methodsAt == methodsAt && int(u.exported) == t.NumMethod()
}
