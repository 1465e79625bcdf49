package lower

import (
	"fmt"
	"go/token"
	"reflect"
	"slices"
	"strings"

	"swarm/runtime/machine"
)

// maxOperands bounds the parameters and results of one func; reflect allows 128.
const maxOperands = 120

// A body is one emitted function.
type body struct {
	code            *machine.Code
	params, results []*variable
	frame           *variable
	captured        []*variable         // variables of the bodies around it
	pointers        map[*variable]value // the parameters that point to those

	slots      []value // its local variables and temporaries
	live, free []value // temporaries
	zeros      map[reflect.Type]value

	lines  []line
	noted  token.Position // what "at" is known to hold
	exits  []*label       // for a loop's body, the labels outside it that it jumps to
	usesAt bool
}

// A variable is one of a plan's local variables.
type variable struct {
	value
	owner *body
	// shared is set once its address is taken. Only then must each run of its
	// declaration give it new storage.
	shared bool
}

// A line is emitted source.
type line struct {
	text string
	// ifShared replaces text if variable turns out to be shared.
	variable *variable
	ifShared string
	// The line is "temporary = operation", which may be made to assign elsewhere.
	temporary, operation string
}

type label struct {
	name  string
	owner *body
}

// inBody runs lower with a new body in hand, and adds that body to the program.
func (l *lowerer) inBody(lower func()) *body {
	b := &body{code: &machine.Code{}, pointers: map[*variable]value{}, zeros: map[reflect.Type]value{}}
	b.frame = &variable{value: value{name: "frame", typ: reflect.TypeFor[*machine.Frame]()}, owner: b}
	outer := l.body
	l.body = b
	lower()
	name := l.newName("Func")
	l.program.Funcs = append(l.program.Funcs, Func{name, l.source(name), b.code})
	l.body = outer
	return b
}

// source returns the body in hand as a function declaration.
func (l *lowerer) source(name string) string {
	b := l.body
	var params, results []value
	var entry string
	if b.code.Framed {
		pointer := l.slot("t", reflect.TypeFor[*token.Pos]())
		params, entry = append(params, b.frame.value), fmt.Sprintf("%s = &at\nframe.At = %[1]s\n", pointer)
	}
	if b.code.Framed || b.usesAt {
		b.slots = append(b.slots, value{name: "at", typ: reflect.TypeFor[token.Pos]()})
	}
	for _, v := range b.captured {
		params = append(params, b.pointers[v])
	}
	for _, v := range b.params {
		params = append(params, v.value)
	}
	for _, v := range b.results {
		results = append(results, v.value)
	}
	if len(params)+len(results) > maxOperands {
		l.refuse("this function has too many parameters and captured variables; group them in a struct")
	}

	var out strings.Builder
	fmt.Fprintf(&out, "func %s(%s) (%s) {\n", name, l.declarations(params), l.declarations(results))
	// A new frame is already zeroed: running the declarations would only allocate it again.
	out.WriteString("goto Start\n")
	for _, v := range b.slots {
		fmt.Fprintf(&out, "var %s %s\n", v, l.typeName(v.typ))
	}
	out.WriteString("Start: {}\n" + entry)
	for _, line := range b.lines {
		if line.variable != nil && line.variable.shared {
			line.text = line.ifShared
		}
		out.WriteString(line.text + "\n")
	}
	out.WriteString("return\n}\n")
	return out.String()
}

func (l *lowerer) declarations(values []value) string {
	var list []string
	for _, v := range values {
		list = append(list, v.name+" "+l.typeName(v.typ))
	}
	return strings.Join(list, ", ")
}

func (l *lowerer) newName(prefix string) string {
	l.names++
	return fmt.Sprint(prefix, l.names)
}

func (l *lowerer) emit(format string, args ...any) {
	l.body.lines = append(l.body.lines, line{text: fmt.Sprintf(format, args...)})
}

func (l *lowerer) slot(prefix string, t reflect.Type) value {
	v := value{name: l.newName(prefix), typ: t}
	l.body.slots = append(l.body.slots, v)
	return v
}

// temporary returns a variable that is the caller's until the step in hand ends.
// yaegi allocates every slot on every call, so they are reused.
func (l *lowerer) temporary(t reflect.Type) value {
	b := l.body
	var v value
	if i := slices.IndexFunc(b.free, func(v value) bool { return v.typ == t }); i >= 0 {
		v = b.free[i]
		b.free = slices.Delete(b.free, i, i+1)
	} else {
		v = l.slot("t", t)
	}
	b.live = append(b.live, v)
	return v
}

// step runs lower at a position, and then frees the temporaries that it took.
func (l *lowerer) step(pos token.Pos, lower func()) {
	b, outer := l.body, l.pos
	held := len(b.live)
	l.pos = pos
	lower()
	l.pos = outer
	b.free, b.live = append(b.free, b.live[held:]...), b.live[:held]
}

// let emits an operation, and returns the temporary that holds its result.
func (l *lowerer) let(t reflect.Type, format string, args ...any) value {
	v, operation := l.temporary(t), fmt.Sprintf(format, args...)
	l.body.lines = append(l.body.lines, line{text: v.name + " = " + operation, temporary: v.name, operation: operation})
	return v
}

// notePosition comes before anything that may panic by itself.
func (l *lowerer) notePosition() {
	b, here := l.body, l.checker.Fset.Position(l.pos)
	b.code.Framed = true
	if !here.IsValid() || here.Line != b.noted.Line {
		l.emit("at = %s", l.constantOf(l.pos))
		b.noted = here
	}
}

// guard emits code that calls fail, which panics, if any of the tests holds.
// It costs a function no machine.Frame.
func (l *lowerer) guard(tests []string, fail func(args []reflect.Value), args ...value) {
	pos := l.pos
	helper := l.symbol("H", makeHelper(nil, args, func(args []reflect.Value) []reflect.Value {
		machine.At(pos, func() { fail(args) })
		panic("reflect: a guard did not fail")
	}))
	l.body.usesAt = true
	for _, test := range tests {
		l.emit("if %s { at = %s; %s(%s) }", test, l.constantOf(token.NoPos), helper, list(args))
	}
}

// raiseIf emits code that panics with err if the test holds.
func (l *lowerer) raiseIf(test string, err error) {
	l.guard([]string{test}, func([]reflect.Value) { panic(err) })
}

func (l *lowerer) newLabel() *label { return &label{l.newName("L"), l.body} }

func (l *lowerer) mark(here *label) {
	l.emit("%s: {}", here.name)
	l.body.noted = token.Position{}
}

// jump emits a goto. To leave the body of a loop over an iterator, it returns a
// number instead, and the function around the loop makes the jump.
func (l *lowerer) jump(to *label) {
	b := l.body
	if to.owner == b {
		l.emit("goto %s", to.name)
		return
	}
	if !slices.Contains(b.exits, to) {
		b.exits = append(b.exits, to)
	}
	l.emit("%s = %s\nreturn", b.results[0], l.constantOf(slices.Index(b.exits, to)+1))
}

// jumpIf jumps if the test, a comparison or a variable, comes out as when.
func (l *lowerer) jumpIf(test string, when bool, to *label) {
	if when {
		l.emit("if %s {", test)
	} else {
		l.emit("if %s {} else {", test)
	}
	l.jump(to)
	l.emit("}")
}
