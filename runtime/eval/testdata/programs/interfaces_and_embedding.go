package main

import (
	"fmt"
	"math"
	"strconv"
)

type step interface {
	fmt.Stringer
	run(input int, more ...int) (int, error)
	next() step
}

type base struct{ id int }

func (b base) String() string { return "step " + strconv.Itoa(b.id) }
func (b *base) renumber()     { b.id++ }
func (base) next() step       { return nil }
func (b *base) rescue(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("%v: %v", b, r)
	}
}

type divide struct {
	*base
	by int
}

func (d divide) run(n int, more ...int) (result int, err error) {
	defer d.rescue(&err)
	return n/d.by + len(more), nil
}

type logged struct {
	step
	calls []int
}

func (l *logged) run(n int, more ...int) (int, error) {
	l.calls = append(l.calls, n)
	return l.step.run(n, more...)
}

type rescuer interface{ rescue(*error) }

func viaInterface(r rescuer) (err error) {
	defer r.rescue(&err)
	panic("one")
}

func viaValue(r rescuer) (err error) {
	f := r.rescue
	defer f(&err)
	panic("two")
}

func names[T fmt.Stringer](items ...T) (all []string) {
	for _, item := range items {
		all = append(all, item.String(), T.String(item))
	}
	return all
}

func bump[T any, P interface {
	*T
	renumber()
}](v T) T {
	P(&v).renumber()
	return v
}

type tree[T any] struct {
	value    T
	children map[string]*tree[T]
}

func (t *tree[T]) String() string { return fmt.Sprint("(", t.value, t.children, ")") }

func local[T any](v T) any {
	type wrapper struct{ v T }
	return wrapper{v}
}

type stateFunc func(int) stateFunc

type large struct {
	grid [40][40]int
	name string
}

var board large

var stringers = []fmt.Stringer{(*base)(nil)}

func try(f func()) {
	defer func() { fmt.Println(recover()) }()
	f()
}

func main() {
	d := divide{&base{1}, 2}
	l := &logged{step: d}
	for _, s := range []step{d, l, divide{d.base, 0}} {
		d.renumber()
		fmt.Println(s.run(9, 1, 2))
		fmt.Printf("%v %T %v\n", s, s, s.next() == nil)
	}
	fmt.Println(l.calls, viaInterface(d), viaValue(&d))
	fmt.Println(step.run(l, 4))
	fmt.Println((*divide).run(&d, 4, 1))
	fmt.Println(names(base{1}), names[step](l), names(&d), bump(base{5}))
	fmt.Println(&tree[int]{1, map[string]*tree[int]{"k": {value: 2}}})
	fmt.Printf("%T %T %v\n", tree[base]{}, local(1), local(1) == local(int64(1)))

	anonymous := struct {
		base
		n int
	}{base{3}, 4}
	_, hasNext := any(anonymous).(interface{ next() step })
	fmt.Printf("%v %T %v\n", anonymous, anonymous, hasNext)

	var count stateFunc
	count = func(n int) stateFunc { fmt.Print(n, " "); return count }
	count(1)(2)(3)

	other := &base{}
	old := d.base
	d.base, d.id = other, 42
	fmt.Println(old.id, other.id)

	p := &board
	p.grid[3][4], board.name = 7, "b"
	row := board.grid[3][:]
	row[5]++
	saved := board
	board.grid[3][4]++
	fmt.Println(saved.grid[3][3:6], p.grid[3][4], saved == board)

	try(func() { _ = any(base{}).(step) })
	try(func() { var s step; s.run(1) })
	try(func() { fmt.Println(stringers[0].String()) })
	var noArray *[2]int
	try(func() {
		for range *noArray {
		}
	})
	try(func() {
		for range *func() *[2]int { return noArray }() {
		}
	})
	try(func() { _ = append(make([]struct{}, math.MaxInt), struct{}{}) })
	try(func() { map[any]int{}[logged{}] = 1 })
	try(func() { _ = step(l).(divide) })
	try(func() { fmt.Println(divide{}.id) })
	try(func() { _ = map[any]int{}[logged{}] })
}
