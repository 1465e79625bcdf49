package random

import (
	"fmt"
	"slices"
	"strings"
)

// emit writes a template, filled in.
func (g *generator) emit(format string, args ...any) {
	g.line("%s", g.fill(fmt.Sprintf(format, args...), 2))
}

func (g *generator) declare(name, t string) {
	g.line("_ = %s", name)
	g.variables = append(g.variables, variable{name, t})
}

func (g *generator) print(v variable) {
	switch v.typ {
	case "func(int)int":
		g.line("fmt.Println(%s(1))", v.name)
	default:
		g.line(`fmt.Printf("%%T %%+[1]v\n", %s)`, v.name)
	}
}

// block writes statements in a scope of their own, which begins with the given variables.
func (g *generator) block(depth, length int, last string, own ...variable) {
	outer := len(g.variables)
	for _, v := range own {
		g.declare(v.name, v.typ)
	}
	for range length {
		g.statement(depth)
	}
	for _, v := range g.variables[outer:] {
		g.print(v)
	}
	g.line("%s", last)
	g.variables = g.variables[:outer]
}

// literalBody is block for the body of a function literal, out of which nothing may jump.
func (g *generator) literalBody(depth int, last string, own ...variable) {
	loops, returns := g.loops, g.returns
	g.loops, g.returns = nil, false
	g.block(depth, 2, last, own...)
	g.loops, g.returns = loops, returns
}

func (g *generator) function() {
	name, t := g.newName("function")+"_§", g.oneOf(allTypes...)
	g.line("func %s(a int, b string, rest ...any) (x int, y string) {\nvar later []func()", name)
	g.line("defer func() { for _, f := range later { f() }; x++; fmt.Println(rest == nil, rest) }()")
	g.emit("c := «%s»", t)
	g.returns = true
	g.block(2, 4, "return len(y), fmt.Sprint(x)\n}", variable{"a", "int"}, variable{"b", "string"}, variable{"c", t}, variable{"x", "int"}, variable{"y", "string"})
	g.returns = false
	g.functions = append(g.functions, name)
}

func (g *generator) statement(depth int) {
	if depth > 0 && g.IntN(5) < 2 {
		g.compound(depth - 1)
		return
	}
	t, u, name := g.oneOf(allTypes...), g.oneOf(allTypes...), g.newName("v")
	switch g.IntN(13) {
	case 0, 1:
		g.emit(g.oneOf("%s := «%s»", "var %[1]s %[2]s = «%[2]s»"), name, t)
		g.declare(name, t)
	case 2:
		g.emit("‹%s› = «%[1]s»", t)
	case 3:
		g.emit(g.oneOf("‹%[1]s›, ‹%[2]s› = «%[1]s», «%[2]s»", "‹%[1]s›, ‹%[1]s›, _ = ‹%[1]s›, ‹%[1]s›, ‹%[2]s›"), t, u)
	case 4:
		g.emit("‹%s› %s= «%[1]s»", g.oneOf(integers...), g.oneOf("+", "-", "*", "^", "&^"))
	case 5:
		g.emit("‹%s›%s", g.oneOf(slices.Concat(integers, floats, []string{"int", "int"})...), g.oneOf("++", "--"))
	case 6:
		g.emit("fmt.Println(«anything», «anything»)")
	case 7:
		g.emit("%s", g.oneOf("‹Record›.grow(«int»)", "‹int›, ‹bool› = «map[string]int»[«string»]", "‹int›, ‹bool› = «any».(int)",
			"delete(«map[string]int», «string»)", "copy(«[]int», «[]int»)", "slices.Reverse(«[]int»)", "slices.Sort(«[]int»)"))
	case 8:
		v := g.variables[max(g.IntN(len(g.variables)), len(g.variables)-1-g.IntN(3))]
		g.line("later = append(later, func() {")
		g.print(v)
		g.line("})")
	case 9:
		g.risky()
	case 10:
		if g.functions != nil {
			g.emit("%s, _ := %s(«int», «string»%s)", name, g.oneOf(g.functions...), g.oneOf("", ", «anything»", ", []any{1, 2}", ", []any{1, 2}..."))
			g.declare(name, "int")
		}
	case 11:
		if len(g.loops) > 0 {
			g.emit("if «bool» { %s %s }", g.oneOf("break", "continue"), g.oneOf(append(slices.Clone(g.loops), "")...))
		}
	case 12:
		if g.returns {
			g.emit("if «bool» { return %s }", g.oneOf("", "«int», «string»"))
		}
	}
}

// risky writes one operation that may panic.
func (g *generator) risky() {
	g.line("func() {\ndefer report()")
	g.line("%s", g.fill(g.oneOf(
		"fmt.Println(«[]int»[«int»])", "fmt.Println(«string»[«uint64»])", "fmt.Println(«string»[«int8»:«uint8»])", "«[]int»[«int32»] = 1",
		"fmt.Println(«int» / «int»)", "fmt.Println(«uint8» << «int8»)", "fmt.Println(«any».(string))", "fmt.Println(«any».(Sized))",
		"fmt.Println(«any» == «any»)", "fmt.Println(pick(«bool», «*Record», nil).n)", "panic(«anything»)",
		`pick(«bool», «map[string]int», nil)["z"]++`), -1))
	g.line("}()")
}

func (g *generator) compound(depth int) {
	i, v := variable{g.newName("i"), "int"}, g.newName("v")
	switch g.IntN(12) {
	case 0:
		g.emit("if %s := «int»; «bool» {", i.name)
		g.block(depth, 2, "} else {", i)
		g.block(depth, 1, "}")
	case 1: // the second variable does the counting, so that the body may change the first
		g.loop(depth, fmt.Sprintf("%s, %s := «int», 0; %[2]s < 3; %[2]s++", i.name, v), i)
	case 2:
		over := [][2]string{{"«[]int»[:2]", "int"}, {"«[3]int»", "int"}, {"&" + g.variable("[3]int"), "int"}, {"short(«string»)[:0] + \"é\\xffa\"", "int32"}, {"count(3)", "string"}}[g.IntN(5)]
		g.loop(depth, fmt.Sprintf("%s, %s := range %s", i.name, v, over[0]), i, variable{v, over[1]})
	case 3:
		g.loop(depth, g.oneOf("range 2", g.variable("uint8")+" = range «uint8» % 3", g.variable("int")+", "+g.variable("string")+" = range count(2)"))
	case 4:
		g.line("switch %s {", g.fill("«int» & 3", 1))
		for _, clause := range g.Perm(3) {
			g.emit("%s:", []string{"default", "case 1, 2", "case «int» & 3"}[clause])
			g.block(depth, 1, g.oneOf("", "fallthrough"))
		}
		g.line("case 7:\n}")
	case 5:
		g.emit("switch %s := «any».(type) {\ncase nil, string:", v)
		g.block(depth, 1, "case int:", variable{v, "any"})
		g.block(depth, 1, "case Sized:", variable{v, "int"})
		g.block(depth, 1, "}", variable{v, "Sized"})
	case 6:
		g.line("func() {")
		g.emit("defer fmt.Println(«anything»)\ndefer func(%s int) {", i.name)
		g.literalBody(depth, "}("+g.expr("int", 1)+")", i)
		g.literalBody(depth, "}()")
	case 7:
		g.line("{\nvar group sync.WaitGroup\ngroup.Go(func() {")
		g.literalBody(depth, "})\ngroup.Wait()\n}")
	case 8:
		g.emit("%s := make(chan string, 1)\nif «bool» { %[1]s <- «string» }\nselect {\ncase ‹string› = <-%[1]s:", v)
		g.block(depth, 1, "default:")
		g.block(depth, 1, "}")
	case 9:
		shadowed := g.variables[g.IntN(len(g.variables))]
		returns := g.returns
		g.returns = false // a bare return may not hide a result
		g.line("{\n%s := %[1]s\n{", shadowed.name)
		g.block(depth, 3, "}\n}", shadowed)
		g.returns = returns
	case 10:
		g.emit("%s := «Sized».Size", v)
		g.line("{")
		g.block(depth, 2, fmt.Sprintf("fmt.Println(%s())\n}", v))
	case 11:
		label := g.newName("Again")
		g.line("{\n%s := 0\n%s:\n{", v, label)
		g.block(depth, 2, fmt.Sprintf("}\nif %s++; %[1]s < 2 { goto %s }\n}", v, label))
	}
}

func (g *generator) loop(depth int, header string, own ...variable) {
	label := g.newName("Loop")
	g.line("%s:\nfor %s {\nif false { break %[1]s }", label, strings.TrimSpace(g.fill(header, 1)))
	g.loops = append(g.loops, label)
	g.block(depth, 3, "}", own...)
	g.loops = g.loops[:len(g.loops)-1]
}
