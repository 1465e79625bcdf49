package main

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
)

func try(f func()) {
	defer func() { fmt.Println(recover()) }()
	f()
}

func main() {
	fresh := func() []int { return append(make([]int, 0, 8), 1, 2, 2, 3, 4) }
	show := func(change func([]int) []int) {
		s := fresh()
		fmt.Println(change(s), s[:8])
	}
	show(func(s []int) []int { return slices.Insert(s, 1, s[3:]...) })
	show(func(s []int) []int { return slices.Insert(s, 5, 7, 7, 7, 7) })
	show(func(s []int) []int { return slices.Replace(s, 1, 4, 9) })
	show(func(s []int) []int { return slices.Replace(s, 0, 1, s[2:]...) })
	show(func(s []int) []int { return slices.Delete(s, 1, 3) })
	show(func(s []int) []int { return slices.DeleteFunc(s, func(n int) bool { return n == 2 }) })
	show(slices.Compact)
	show(func(s []int) []int { return slices.CompactFunc(s, func(a, b int) bool { return a-b == 1 }) })
	show(func(s []int) []int { return slices.Repeat(s[:2], 3) })
	show(func(s []int) []int { return slices.Concat(s[:1], nil, s[3:]) })
	var none []int
	fmt.Println(slices.Clone(none) == nil, slices.Clone([]int{}) == nil, slices.Concat([]int{}) == nil, slices.Repeat(none, 2) == nil,
		slices.Compact(none) == nil, slices.Insert(none, 0) == nil, maps.Clone(map[int]int(nil)) == nil, cap(slices.Grow(none, 9)) >= 9)
	try(func() { _ = slices.Insert(fresh(), 6, 1) })
	try(func() { _ = slices.Delete(fresh(), 2, 6) })
	try(func() { _ = slices.Replace(fresh(), 3, 2) })
	try(func() { _ = slices.Max(none) })
	try(func() { _ = slices.Chunk(none, 0) })
	try(func() { _ = slices.Repeat(none, -1) })

	nan := math.NaN()
	floats := []float64{2, nan, -1}
	fmt.Println(slices.Min(floats), cmp.Compare(nan, 1), cmp.Compare(1, nan), cmp.Compare(nan, nan), cmp.Less(nan, 0), cmp.Or("", "x"))
	slices.Sort(floats)
	fmt.Println(floats, slices.IsSorted(floats), slices.Compare([]int{1}, []int{1, 0}), slices.Collect(slices.Chunk(fresh(), 2)))
	fmt.Println(slices.BinarySearch(fresh(), 2))

	// Where an unstable sort leaves ties.
	var ties []int
	for i := range 60 {
		ties = append(ties, i*37%60)
	}
	slices.SortFunc(ties, func(a, b int) int { return a%3 - b%3 })
	fmt.Println(ties)

	next, stop := iter.Pull2(slices.Backward([]string{"a", "b"}))
	fmt.Println(next())
	stop()
	fmt.Println(next())

	var p atomic.Pointer[int]
	one := new(1)
	fmt.Println(p.Load(), p.CompareAndSwap(one, nil), p.CompareAndSwap(nil, one), *p.Swap(nil), p.Load())

	// The loops that run on a cursor, beside the iterators themselves.
	for _, text := range []string{"", "\n", "a", " a\u00a0b\u2003\xff\xc2 c\r\n\nd, e,, ", ", "} {
		var lines, fields, parts []string
		for line := range strings.Lines(text) {
			lines = append(lines, line)
		}
		for field := range strings.FieldsSeq(text) {
			fields = append(fields, field)
		}
		for part := range strings.SplitSeq(text, ", ") {
			parts = append(parts, part)
		}
		fmt.Printf("%q %q %q %v\n", lines, fields, parts, slices.Equal(fields, slices.Collect(strings.FieldsSeq(text))))
	}

	try(func() {
		for range func(yield func() bool) { yield(); yield() } {
			break
		}
	})
	try(func() {
		for n := range slices.Values(fresh()[:2]) {
			defer fmt.Println("deferred in a loop", n)
		}
		for range func(yield func() bool) { defer func() { recover() }(); yield() } {
			panic("swallowed")
		}
	})
}
