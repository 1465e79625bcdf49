//go:build ignore

package atomic

type Pointer[T any] struct{ v Value }

func (x *Pointer[T]) Load() *T {
	p, _ := x.v.Load().(*T)
	return p
}

func (x *Pointer[T]) Store(val *T) { x.v.Store(val) }

func (x *Pointer[T]) Swap(new *T) *T {
	old, _ := x.v.Swap(new).(*T)
	return old
}

func (x *Pointer[T]) CompareAndSwap(old, new *T) bool {
	x.v.CompareAndSwap(nil, (*T)(nil)) // an empty Value is not yet a nil pointer
	return x.v.CompareAndSwap(old, new)
}
