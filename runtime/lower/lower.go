// Package lower is the third stage: it rewrites a checked plan in the small part
// of Go that yaegi runs correctly, and refuses any construct that it does not know.
//
// What it emits obeys these rules.
//
//  1. Types are the host's. Each is a real reflect.Type, handed to yaegi as a
//     symbol; yaegi declares none. Generic code is lowered once for each instance.
//  2. A statement is one operation on plain variables. Constants come folded
//     from go/types, and both sides of an assignment have the same type unless
//     the assignment is the conversion.
//  3. Control flow is labels, goto, and "if test { goto L }".
//  4. Functions are flat. A function literal, like the body of a loop over an
//     iterator, becomes a top-level function that takes pointers to the variables
//     that it captures. Package variables and func values live in the host.
//  5. yaegi does an operation only where it cannot fail, or fails as Go does: a
//     guard comes before each index, dereference, division and shift. Whatever it
//     gets wrong is a helper, a host func typed for that one site, which calls
//     package machine: defer, go, select, assertions and most builtins. The
//     hottest helpers are reached by a [Shortcut].
//  6. Before anything that may panic, the function notes its position in the
//     variable "at", where its machine.Frame finds it.
//
// So yaegi keeps the frames and variables, and does the arithmetic, comparisons,
// jumps, indexing, map access and calls. For example, "counts[words[i]]++" is:
//
//	t1 = len(words)
//	if i < K0 { at = K1; H1(i, t1) }
//	if i >= t1 { at = K1; H1(i, t1) }
//	t2 = words[i]
//	t3 = counts[t2]
//	t4 = t3 + K2
//	if counts == nil { at = K1; H2() }
//	counts[t2] = t4
package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"reflect"
	"slices"

	"swarm/runtime/check"
	"swarm/runtime/machine"
	"swarm/runtime/rtype"
	"swarm/runtime/syntax"
)

// Session lowers the programs and cells of one checker, which share types,
// functions and variables.
type Session struct {
	// CheckOnly is set if nothing will be run, so methods need no stubs.
	CheckOnly bool

	checker *check.Checker
	machine *machine.Machine
	markers []reflect.Type // see Shortcut
	made
}

// made is what lowering has made so far. A refusal takes back a unit's share.
type made struct {
	types       map[typeKey]reflect.Type
	functions   map[functionKey]reflect.Value // variables that hold the func once it is linked
	globals     map[*types.Var]reflect.Value  // pointers
	globalBytes uintptr
}

// NewSession returns a session for the units that checker checks.
func NewSession(checker *check.Checker, m *machine.Machine) *Session {
	return &Session{checker: checker, machine: m, made: made{
		types:     map[typeKey]reflect.Type{},
		functions: map[functionKey]reflect.Value{},
		globals:   map[*types.Var]reflect.Value{},
	}}
}

// Global returns the variable that a cell left.
func (s *Session) Global(v *types.Var) reflect.Value { return s.globals[v].Elem() }

// Program is a lowered program or cell.
type Program struct {
	// Symbols are the types, constants and helpers that Funcs refer to.
	Symbols map[string]reflect.Value
	// Shortcuts are known by their marker types.
	Shortcuts map[reflect.Type]Shortcut
	Funcs     []Func
}

// Func is the source of one function, for yaegi to compile into Code.
type Func struct {
	Name, Source string
	Code         *machine.Code
}

// Lower lowers a unit, has compile fill in each Code, and returns the function
// that runs it. Its error is compile's, or a syntax.Problems.
func (s *Session) Lower(unit *check.Unit, compile func(*Program) error) (main func(), err error) {
	if err := rtype.Verify(); err != nil {
		return nil, syntax.AtLine(unit.Source.Name, 1, err.Error())
	}
	before := made{maps.Clone(s.types), maps.Clone(s.functions), maps.Clone(s.globals), s.globalBytes}
	defer func() {
		if main == nil {
			s.made = before
		}
	}()
	l := &lowerer{
		Session:       s,
		info:          s.checker.Info,
		program:       &Program{Symbols: map[string]reflect.Value{}, Shortcuts: map[reflect.Type]Shortcut{}},
		replaces:      unit.Replaces,
		cellVariables: map[types.Object]bool{},
		typeNames:     map[reflect.Type]string{},
		constants:     map[any]value{},
	}
	for _, v := range unit.Variables {
		l.cellVariables[v] = true
	}
	l.queue = append(l.queue, job{unit.Source.File.Pos(), func() { l.entryPoint(unit) }})
	for _, fn := range unit.Funcs {
		if typeParameters(fn.Signature()).Len() == 0 {
			l.queue = append(l.queue, job{fn.Pos(), func() { l.function(fn, nil) }})
		}
	}
	for i := 0; i < len(l.queue); i++ {
		l.do(l.queue[i])
	}
	if err := l.problems.Err(); err != nil {
		return nil, err
	}
	if err := compile(l.program); err != nil {
		return nil, err
	}
	for _, link := range l.links {
		link()
	}
	return l.entry.Interface().(func()), nil
}

// A lowerer is the lowering of one unit.
type lowerer struct {
	*Session
	info          *types.Info
	program       *Program
	links         []func() // what to do once the program is compiled
	entry         reflect.Value
	queue         []job
	problems      syntax.Problems
	cellVariables map[types.Object]bool
	replaces      map[*types.Func]*types.Func

	names     int
	typeNames map[reflect.Type]string
	constants map[any]value

	task
}

// A job lowers one declared function, or queues the job that will.
type job struct {
	origin token.Pos // in the plan's own source
	run    func()
}

// task is the state of the job in hand.
type task struct {
	origin   token.Pos
	pos      token.Pos // of the construct being lowered
	instance *instance
	locals   map[types.Object]*variable
	early    map[ast.Expr][]value // see hoist
	detours  map[ast.Expr]detour
	fn       *function
	body     *body

	typeDepth   int
	methodsOwed []methodOwner
}

// refusal is the panic that ends a job.
type refusal string

func (l *lowerer) refuse(format string, args ...any) {
	panic(refusal(fmt.Sprintf(format, args...)))
}

// do runs a job. Whatever goes wrong in it, even a fault of this package, is a refusal.
func (l *lowerer) do(j job) {
	l.task = task{
		origin:   j.origin,
		pos:      j.origin,
		instance: &instance{},
		locals:   map[types.Object]*variable{},
		early:    map[ast.Expr][]value{},
		detours:  map[ast.Expr]detour{},
	}
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case refusal:
			l.problems.Add(l.checker.Fset.Position(l.planPos()), "%s", reason)
		default:
			if l.problems == nil { // or else an earlier refusal may have left a type half made
				l.problems.Add(l.checker.Fset.Position(l.planPos()), "the interpreter cannot handle this construct (%v); write it in simpler steps", reason)
			}
		}
	}()
	j.run()
}

// planPos is the position in hand or, within a library's generic function, that of its use.
func (l *lowerer) planPos() token.Pos {
	if !l.pos.IsValid() || l.checker.Library.Contains(l.pos) {
		return l.origin
	}
	return l.pos
}

// entryPoint lowers the function that initializes the package and calls the rest.
func (l *lowerer) entryPoint(unit *check.Unit) {
	thunk := reflect.TypeFor[func()]()
	l.entry = reflect.New(thunk).Elem()
	l.link(l.entry, l.inBody(func() {
		l.fn = &function{}
		for _, initializer := range unit.InitOrder {
			l.step(initializer.Rhs.Pos(), func() { l.initialize(initializer) })
		}
		var calls []reflect.Value
		for _, fn := range unit.Inits {
			calls = append(calls, l.function(fn, nil))
		}
		if statements := unit.Source.Statements; statements != nil {
			holder := reflect.New(thunk).Elem()
			l.link(holder, l.functionBody(types.NewSignatureType(nil, nil, nil, nil, nil, false), statements.Body))
			calls = append(calls, holder)
		}
		if unit.Main != nil {
			calls = append(calls, l.function(unit.Main, nil))
		}
		l.pos = token.NoPos
		for _, f := range calls {
			l.call(call{static: f})
		}
	}))
}

func (l *lowerer) initialize(initializer *types.Initializer) {
	want := l.typesOf(slices.Values(initializer.Lhs))
	l.hoist(initializer.Rhs)
	for i, v := range l.exprsAs([]ast.Expr{initializer.Rhs}, want) {
		l.store(l.variablePlace(initializer.Lhs[i]), v)
	}
}

// global returns a pointer to a variable of the package or of a cell.
func (l *lowerer) global(v *types.Var) reflect.Value {
	const maxGlobalBytes = 1 << 30
	if !l.globals[v].IsValid() {
		t := l.typ(v.Type())
		if l.globalBytes += t.Size(); l.globalBytes > maxGlobalBytes {
			l.refuse("the package's variables need over 1 GB of memory; make slices of the size that you need")
		}
		l.globals[v] = reflect.New(t)
	}
	return l.globals[v]
}
