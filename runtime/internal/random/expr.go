package random

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

var (
	integers = strings.Fields("int int8 uint8 int32 uint16 uint32 int64 uint64 uintptr Level")
	floats   = strings.Fields("float64 float32")
	allTypes = slices.Concat(integers, floats,
		strings.Fields("string bool Record *Record []int [3]int map[string]int any Sized func(int)int"))
)

type variable struct{ name, typ string }

type generator struct {
	*rand.Rand
	out       strings.Builder
	names     int
	variables []variable // in scope
	functions []string
	loops     []string // the labels of the loops around the statement in hand
	returns   bool     // a return statement may come next
	inLiteral bool     // in a func(int) int, which must not call another
}

func (g *generator) newName(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) line(format string, args ...any) { fmt.Fprintf(&g.out, format+"\n", args...) }

func (g *generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

// A hole in a template is «type» for an expression, or ‹type› for something to assign to.
var hole = regexp.MustCompile(`«[^»]*»|‹[^›]*›`)

func (g *generator) fill(template string, depth int) string {
	return hole.ReplaceAllStringFunc(template, func(h string) string {
		t := strings.Trim(h, "«»‹›")
		switch t {
		case "integer":
			t = g.oneOf(integers...)
		case "anything":
			t = g.oneOf(slices.DeleteFunc(slices.Clone(allTypes), func(t string) bool { return !printable(t) })...)
		}
		if strings.HasPrefix(h, "‹") {
			return g.target(t)
		}
		return g.expr(t, depth)
	})
}

// printable reports whether a t prints without an address.
func printable(t string) bool { return t != "func(int)int" && t != "*Record" }

func (g *generator) variable(t string) string {
	var names []string
	for _, v := range g.variables {
		if v.typ == t {
			names = append(names, v.name)
		}
	}
	return names[max(g.IntN(len(names)), g.IntN(len(names)))] // the inner ones more often
}

// target returns something of type t that can be assigned to, and read, without a panic.
func (g *generator) target(t string) string {
	record := g.variable(g.oneOf("Record", "*Record"))
	choices := []string{g.variable(t), g.variable(t)}
	switch t {
	case "int":
		choices = append(choices, record+".n", record+".Cells[uint(«int»)%3]", g.variable("[3]int")+"[uint8(«integer»)%3]",
			g.variable("[]int")+"[«uint8»&1]", g.variable("map[string]int")+"[«string»]")
	case "string":
		choices = append(choices, record+".Name")
	case "float64":
		choices = append(choices, record+".ratio")
	case "Level":
		choices = append(choices, record+".Level")
	case "[3]int":
		choices = append(choices, record+".inner.Cells")
	case "Record":
		choices = append(choices, "(*"+g.variable("*Record")+")")
	}
	return g.fill(g.oneOf(choices...), -1)
}

func (g *generator) constant(t string) string {
	switch {
	case strings.HasPrefix(t, "uint"):
		return g.oneOf("1", "2", "7", "128", "255")
	case slices.Contains(floats, t):
		return g.oneOf("0.1", "-2.5", "3", "1e10")
	}
	return g.oneOf("1", "-1", "3", "100", "-128")
}

// literal returns a value of type t that needs no variable. A slice always has two elements or more.
func (g *generator) literal(t string) string {
	switch t {
	case "string":
		return g.oneOf(`""`, `"a"`, `"héé"`, `"b\xffc"`, `"a b"`)
	case "bool":
		return g.oneOf("true", "false")
	case "Record":
		return `Record{inner{1, [3]int{2: 4}}, "r", 0.5, 9}`
	case "*Record":
		return `&Record{Name: "p"}`
	case "[]int":
		return "[]int{5, 3, 8}"
	case "[3]int":
		return "[3]int{}"
	case "map[string]int":
		return `map[string]int{"a": 1}`
	case "any":
		return "nil"
	case "Sized":
		return "Level(4)"
	case "func(int)int":
		return "func(n int) int { return n + 1 }"
	}
	return g.constant(t)
}

// expr returns an expression of exactly the type t that is not a constant.
func (g *generator) expr(t string, depth int) string {
	switch {
	case depth < 0:
		return g.variable(t)
	case depth == 0 && g.IntN(4) == 0:
		return fmt.Sprintf("same[%s](%s)", t, g.literal(t))
	case depth == 0 || g.IntN(6) == 0:
		return g.target(t)
	}
	if t == "func(int)int" && !g.inLiteral {
		g.inLiteral = true
		defer func() { g.inLiteral = false }()
		return g.fill("func(n int) int { return n ^ «int» }", depth-1)
	}
	templates := append(g.templates(t), fmt.Sprintf("traced(%d, «T»)", g.IntN(100)), "pick(«bool», «T», «T»)", "(Box[T]{«T»}).get()")
	template := strings.NewReplacer("«T»", "«"+t+"»", "[T]", "["+t+"]", "T(", t+"(").Replace(g.oneOf(templates...))
	return g.fill(template, depth-1)
}

func (g *generator) templates(t string) []string {
	switch {
	case slices.Contains(integers, t):
		op := g.oneOf("+", "-", "*", "&", "|", "^", "&^")
		templates := []string{
			"(«T» " + op + " «T»)", "(«T» " + op + " " + g.constant(t) + ")", "(" + g.constant(t) + " " + op + " «T»)",
			"(«T» " + g.oneOf("/", "%") + " («T» | 1))", "(«T» " + g.oneOf("/ ", "% ") + g.constant(t) + ")",
			"(«T» " + g.oneOf("<<", ">>") + " («integer» & 71))", "(" + g.oneOf("-", "^", "+") + "«T»)",
			"T(«integer»)", g.oneOf("min", "max") + "(«T», «T», " + g.constant(t) + ")",
		}
		if t == "int" {
			templates = append(templates, "len(«string»)", "len(«[]int»)", "«[]int»[1]", "«map[string]int»[«string»]",
				"«Sized».Size()", "«*Record».Size()", "«Record».Cells[2]", "slices.Index(«[]int», «int»)")
		}
		if t == "int" && !g.inLiteral {
			templates = append(templates, "«func(int)int»(«int»)")
		}
		return templates
	case slices.Contains(floats, t): // the conversions forbid fused operations
		return []string{"T(«T» " + g.oneOf("+", "-", "*", "/") + " «T»)", "T(«T» * " + g.constant(t) + ")", "(-«T»)",
			"T(«integer»)", "T(«" + g.oneOf(floats...) + "»)", g.oneOf("min", "max") + "(«T», «T»)"}
	}
	ordered, comparable := "«"+g.oneOf(slices.Concat(integers, floats, []string{"string"})...)+"»", "«"+g.oneOf("bool", "Record", "[3]int", "Sized")+"»"
	return map[string][]string{
		"string": {"short(«T» + «T»)", "string(rune(«integer»))", "short(fmt.Sprint(«anything»))", `(«T» + "xy")[1:2]`, "string([]rune(«T»))", "string([]byte(«T»))", "«Level».String()"},
		"bool": {"(" + ordered + g.oneOf(" < ", " <= ", " == ", " != ", " > ", " >= ") + ordered + ")", "(" + comparable + g.oneOf(" == ", " != ") + comparable + ")",
			"(«T» && «T»)", "(«T» || «T»)", "(!«T»)", "(«any» == nil)", "(«any» == «int»)", "(3 < «integer»)"},
		"Record":         {"(Record{Name: «string», ratio: «float64», inner: inner{«int», «[3]int»}})", "(*«*Record»)"},
		"*Record":        {"(&" + g.variable("Record") + ")", "(&Record{Level: «Level»})", "new(«Record»)"},
		"[]int":          {"([]int{«int», 3: «int»})", "append(«T»[:2:2], «int»)", "append(«T»[:1:1], «T»[:2]...)", g.variable("[3]int") + "[1:]", "slices.Clone(«T»)"},
		"[3]int":         {"([...]int{«int», «int», «int»})", "«*Record».Cells"},
		"map[string]int": {`(map[string]int{«string»: «int»})`, "maps.Clone(«T»)"},
		"any":            {"any(«anything»)", "any(«int»)"},
		"Sized":          {"Sized(«Level»)", "Sized(«Record»)", "Sized(«Record».inner)"},
	}[t]
}
