// Where the language leaves the order of evaluation open, a plan follows the compiler.
package main

import "fmt"

type S struct {
	items []int
	n     int
	name  string
	ok    bool
	f     float64
}
type P struct{ a, b int }

func (s *S) pop() int {
	s.n++
	s.name += "x"
	s.ok = !s.ok
	s.f++
	v := s.items[len(s.items)-1]
	s.items = s.items[:len(s.items)-1]
	return v
}
func (s *S) popn() int {
	s.n++
	s.name += "x"
	s.ok = !s.ok
	s.f++
	v := s.items[len(s.items)-1]
	s.items = s.items[:len(s.items)-1]
	return v
}
func (s S) get(k int) int { return s.n*100 + k }

type one struct{ n int }

var gp P
var g int

func incg() int           { g++; return g }
func two(a, b int) string { return fmt.Sprint(a, b) }
func ret() (int, int)     { x := 1; f := func() int { x++; return x }; return x, f() }
func main() {
	x, str, p, b, sl, fl := 1, "a", P{1, 2}, false, []int{1}, 1.5
	var e error
	m := map[string]int{}
	f := func() int {
		x++
		str += "b"
		p.a++
		b = !b
		sl = append(sl, 1)
		sl[0]++
		m["k"]++
		fl++
		e = fmt.Errorf("e%d", x)
		return x
	}
	fmt.Println(1, x, f())
	fmt.Println(2, str, f())
	fmt.Println(3, p, f())
	fmt.Println(4, b, f())
	fmt.Println(5, sl, f())
	fmt.Println(6, m["k"], f())
	fmt.Println(7, sl[0], f())
	fmt.Println(8, p.a, f())
	fmt.Println(9, x+1, f())
	fmt.Println(10, len(sl), f())
	fmt.Println(11, fl, f())
	fmt.Println(12, e, f())
	fmt.Println(13, two(x, f()))
	fmt.Println(14, x+f())
	fmt.Println(15, []int{x, f()}, P{x, f()})
	fmt.Println(16, g, incg())
	fmt.Println(ret())
	fmt.Println(18, str+"c", f())
	fmt.Println(19, x > 17, f())
	fmt.Println(20, map[int]int{x: f(), f(): x})
	s := &S{items: make([]int, 20)}
	fmt.Println(21, s.n, s.name, s.ok, s.f, len(s.items), s.pop())
	fmt.Println(22, s.n, s.name, s.ok, s.f, len(s.items), s.popn())
	fmt.Println(23, *s, s.popn())
	fmt.Println(24, s.get(s.popn()))
	x += f()
	fmt.Println(25, x)
	sl = append(sl, f())
	fmt.Println(26, len(sl))
	m["k"] += f()
	fmt.Println(27, m)
	sl[0] += f()
	fmt.Println(28, sl[0])
	y, z := x, f()
	fmt.Println(29, y, z)
	fmt.Printf("%d %s %v %d\n", x, str+"", float64(x), f())
	fmt.Println(31, str+fmt.Sprint(f()))
	fmt.Println(32, []any{x, p, b, f()})
	fmt.Println(33, struct {
		A any
		B int
	}{p, f()}, &P{x, f()})
	fmt.Println(34, []int{x}, P{x, 0}, f())
	fmt.Println(36, any(p), any(x), one{x}, f())
	fmt.Println(37, &map[string]any{"x": x, "f": f(), "s": str}, []*map[int]int{{x: 1}}[0], f())
	o := one{1}
	fmt.Println(38, o, gp, uint8(x), func() int { o.n++; gp.a++; return f() }())
	fmt.Println(35, two(x, x), m, f())
}
