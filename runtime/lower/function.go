package lower

import (
	"go/ast"
	"go/types"
	"reflect"
	"slices"

	"swarm/runtime/library"
	"swarm/runtime/machine"
)

// maxInstances bounds the functions that one session lowers, counting each instance of a generic one.
const maxInstances = 100_000

// function is the state of one of the plan's functions or literals. It spans
// several bodies if it loops over iterators.
type function struct {
	body                              *body
	exit, breakTo, continueTo, fallTo *label
	labels                            map[string]*labeled
}

// labeled is where goto, break and continue go for one of the plan's labels.
type labeled struct{ start, breakTo, continueTo *label }

type functionKey struct {
	fn        *types.Func
	arguments string
}

func typeParameters(signature *types.Signature) *types.TypeParamList {
	if signature.Recv() != nil {
		return signature.RecvTypeParams()
	}
	return signature.TypeParams()
}

// parameters lists a method's receiver first.
func parameters(signature *types.Signature) []*types.Var {
	params := slices.Collect(signature.Params().Variables())
	if signature.Recv() != nil {
		return slices.Insert(params, 0, signature.Recv())
	}
	return params
}

// function returns a declared function or method, instantiated with the given
// type arguments. If it has source, that is a variable which linking sets, and
// the first call queues the lowering of its body.
func (l *lowerer) function(fn *types.Func, arguments []reflect.Type) reflect.Value {
	decl := l.checker.Bodies[fn]
	if decl == nil {
		return l.checker.Library.Value(fn)
	}
	key := functionKey{fn, identities(arguments...)}
	if known, ok := l.functions[key]; ok {
		return known
	}
	if len(l.functions) > maxInstances {
		l.refuse("generic code is instantiated without end; use an interface")
	}
	signature := l.info.Defs[decl.Name].Type().(*types.Signature)
	own, outer := &instance{decl: decl, arguments: arguments}, l.instance
	l.instance = own
	t := l.funcType(parameters(signature), signature)
	l.instance = outer
	if known, ok := l.functions[key]; ok { // building its receiver's type came back here
		return known
	}
	if native := library.Native(fn, t); native.IsValid() {
		return native
	}

	holder := reflect.New(t).Elem()
	if old := l.replaces[fn]; old != nil {
		holder = l.functions[functionKey{fn: old}]
	}
	l.functions[key] = holder
	l.queue = append(l.queue, job{l.planPos(), func() {
		l.instance, l.pos = own, decl.Pos()
		l.link(holder, l.functionBody(signature, decl.Body))
	}})
	return holder
}

// link arranges for holder to be set to b, which captures nothing, once that is compiled.
func (l *lowerer) link(holder reflect.Value, b *body) {
	m := l.machine
	l.links = append(l.links, func() { holder.Set(m.Func(holder.Type(), b.code, nil)) })
}

func (l *lowerer) functionBody(signature *types.Signature, block *ast.BlockStmt) *body {
	outer := l.fn
	defer func() { l.fn = outer }()
	return l.inBody(func() {
		b := l.body
		l.fn = &function{body: b, exit: l.newLabel(), labels: map[string]*labeled{}}
		for _, param := range parameters(signature) {
			l.locals[param] = l.parameter("p", l.typ(param.Type()))
			b.params = append(b.params, l.locals[param])
		}
		for result := range signature.Results().Variables() {
			l.locals[result] = l.parameter("r", l.typ(result.Type()))
			b.results = append(b.results, l.locals[result])
		}
		if b.results != nil && defers(block) {
			l.step(block.Pos(), l.shareResults)
		}
		l.block(block.List)
		l.mark(l.fn.exit)
	})
}

func (l *lowerer) parameter(prefix string, t reflect.Type) *variable {
	return &variable{value: value{name: l.newName(prefix), typ: t}, owner: l.body}
}

func defers(block *ast.BlockStmt) (found bool) {
	ast.Inspect(block, func(n ast.Node) bool {
		_, isDefer := n.(*ast.DeferStmt)
		_, isLiteral := n.(*ast.FuncLit)
		found = found || isDefer
		return !found && !isLiteral
	})
	return found
}

// shareResults lets the frame read the results after the deferred calls have changed them.
func (l *lowerer) shareResults() {
	args := []value{l.frame(l.body)}
	for _, result := range l.body.results {
		args = append(args, l.address(l.localPlace(result)))
	}
	l.perform(func(args []reflect.Value) { asFrame(args[0]).SetResults(args[1:]) }, args...)
}

// frame returns the machine.Frame of b, the body in hand or one around it.
func (l *lowerer) frame(b *body) value {
	b.code.Framed = true
	return l.load(l.localPlace(b.frame))
}

func asFrame(v reflect.Value) *machine.Frame { return v.Interface().(*machine.Frame) }

// captures returns pointers to the variables that b, a body within the one in hand, captures.
func (l *lowerer) captures(b *body) (pointers []value) {
	for _, v := range b.captured {
		pointers = append(pointers, l.address(l.localPlace(v)))
	}
	return pointers
}

// literal returns a function literal. deferred says that it is the one in "defer func() {...}()".
func (l *lowerer) literal(e *ast.FuncLit, deferred bool) value {
	signature := l.info.TypeOf(e).(*types.Signature)
	m, t, b := l.machine, l.typ(signature), l.functionBody(signature, e.Body)
	code := b.code
	if deferred {
		return l.compute(t, func(args []reflect.Value) reflect.Value {
			return m.DeferredFunc(t, code, args[1:], asFrame(args[0]))
		}, append([]value{l.frame(l.fn.body)}, l.captures(b)...)...)
	}
	return l.compute(t, func(captured []reflect.Value) reflect.Value { return m.Func(t, code, captured) }, l.captures(b)...)
}
