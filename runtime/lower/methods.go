package lower

import (
	"go/token"
	"go/types"
	"reflect"

	"swarm/runtime/machine"
	"swarm/runtime/rtype"
)

// A methodOwner is a new type whose method sets are still empty. They wait until
// the types around it are whole, since a method's signature may mention those.
type methodOwner struct {
	source    types.Type
	typ       reflect.Type
	arguments []reflect.Type
	instance  *instance // the one in which source was met
}

func (l *lowerer) addOwedMethods() {
	outer := l.instance
	l.typeDepth++
	for len(l.methodsOwed) > 0 {
		owner := l.methodsOwed[0]
		l.methodsOwed, l.instance = l.methodsOwed[1:], owner.instance
		l.addMethods(owner)
	}
	l.typeDepth--
	l.instance = outer
}

// addMethods gives a type and its pointer their methods twice over: in the
// machine, for the plan's calls, and in their descriptors, for the libraries'.
func (l *lowerer) addMethods(owner methodOwner) {
	m, pointer := l.machine, reflect.PointerTo(owner.typ)
	onValue := types.NewMethodSet(owner.source)
	var valueMethods, pointerMethods []rtype.Method
	for selection := range types.NewMethodSet(types.NewPointer(owner.source)).Methods() {
		fn := selection.Obj().(*types.Func)
		name, signature := fn.Name(), l.typ(fn.Type())
		valueHasIt := onValue.Lookup(fn.Pkg(), name) != nil

		if path := selection.Index(); len(path) > 1 {
			m.SetMethod(name, m.Forward(pointer, name, signature, machine.Embedded(path[0])))
			if valueHasIt {
				m.SetMethod(name, m.Forward(owner.typ, name, signature, machine.Embedded(path[0])))
			}
		} else {
			m.SetMethod(name, l.function(fn.Origin(), owner.arguments))
			if valueHasIt {
				m.SetMethod(name, m.Forward(pointer, name, signature, machine.Pointee(name)))
			}
		}

		method := rtype.Method{Name: name, Type: signature, Func: l.entryFromLibraries(pointer, name, signature)}
		pointerMethods = append(pointerMethods, method)
		if valueHasIt {
			if rtype.Receiver(owner.typ) != pointer {
				method.Func = l.entryFromLibraries(owner.typ, name, signature)
			}
			valueMethods = append(valueMethods, method)
		}
	}
	l.setMethods(owner.typ, valueMethods)
	l.setMethods(pointer, pointerMethods)
}

func (l *lowerer) entryFromLibraries(receiver reflect.Type, name string, signature reflect.Type) reflect.Value {
	if l.CheckOnly || !token.IsExported(name) {
		return reflect.Value{}
	}
	return l.machine.Forward(receiver, name, signature, func(v reflect.Value) reflect.Value { return v })
}

func (l *lowerer) setMethods(t reflect.Type, methods []rtype.Method) {
	if err := rtype.SetMethods(t, methods); err != nil {
		l.refuse("%v; write plain functions, or start the methods' names in lower case", err)
	}
}
