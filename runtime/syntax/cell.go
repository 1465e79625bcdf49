package syntax

import (
	"bytes"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// A cell's items are sorted into three sections, in the order that Go requires.
const (
	imports = iota
	declarations
	statements
)

// parseCell parses imports, declarations and statements that come in any order.
//
// It parses a file that holds three copies of the text, one for each section,
// with the other sections' items blanked out. A line directive before each copy
// keeps every position what it was in the cell.
func parseCell(fset *token.FileSet, name, text string) (*Source, error) {
	if err := checkDirectives(name, text); err != nil {
		return nil, err
	}
	blank := []byte(text)
	for i, b := range blank {
		if b != '\n' {
			blank[i] = ' '
		}
	}
	sections := [3][]byte{bytes.Clone(blank), bytes.Clone(blank), blank}
	for _, item := range splitItems(text) {
		copy(sections[item.section][item.start:], text[item.start:item.end])
	}
	const restart = "/*line :1:1*/"
	file, problems := parse(fset, name, "package main;"+
		restart+string(sections[imports])+"\n"+
		restart+string(sections[declarations])+"\nfunc _() {"+
		restart+string(sections[statements])+"\n}")
	if problems != nil {
		return nil, withinText(problems, text).Err()
	}
	if err := validate(fset, file); err != nil {
		return nil, err
	}
	last := len(file.Decls) - 1
	body := file.Decls[last].(*ast.FuncDecl)
	file.Decls = file.Decls[:last]
	return &Source{Name: name, File: file, Statements: body}, nil
}

// PrintLast hands the expression that a cell ends with to fmt.Println, and
// reports whether there is one. A call that writes gives only a count, and is left alone.
func (s *Source) PrintLast() bool {
	if s.Statements == nil || len(s.Statements.Body.List) == 0 {
		return false
	}
	last, ok := s.Statements.Body.List[len(s.Statements.Body.List)-1].(*ast.ExprStmt)
	if !ok {
		return false
	}
	if call, ok := last.X.(*ast.CallExpr); ok {
		name := types.ExprString(call.Fun)
		name = name[strings.LastIndexByte(name, '.')+1:]
		if name == "copy" || slices.ContainsFunc([]string{"Print", "Fprint", "Write"}, func(verb string) bool { return strings.HasPrefix(name, verb) }) {
			return false
		}
	}
	at := last.Pos()
	last.X = &ast.CallExpr{
		Fun:    &ast.SelectorExpr{X: &ast.Ident{NamePos: at, Name: "fmt"}, Sel: &ast.Ident{NamePos: at, Name: "Println"}},
		Lparen: at, Args: []ast.Expr{last.X}, Rparen: last.End() - 1,
	}
	return true
}

// withinText moves the problems that the parser found past the end of a cell to its end.
func withinText(problems Problems, text string) Problems {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i := range problems {
		if at := &problems[i].Position; at.Line > len(lines) {
			at.Line, at.Column = len(lines), len(lines[len(lines)-1])+1
		}
	}
	return problems
}

type item struct{ section, start, end int }

// splitItems cuts text at the semicolons, written or implied, outside all brackets.
// The pieces of a for or an if header are all statements, so they stay together.
func splitItems(text string) []item {
	var items []item
	var outer []token.Token // the item's tokens outside brackets, and the brackets that open
	start, depth := 0, 0
	for t := range tokens(text) {
		if t.kind == token.COMMENT {
			continue
		}
		if depth == 0 {
			if len(outer) > 0 && outer[len(outer)-1] == token.SEMICOLON {
				items = append(items, item{sectionOf(outer), start, t.position.Offset})
				start, outer = t.position.Offset, nil
			}
			outer = append(outer, t.kind)
		}
		switch t.kind {
		case token.LPAREN, token.LBRACK, token.LBRACE:
			depth++
		case token.RPAREN, token.RBRACK, token.RBRACE:
			if depth--; depth < 0 { // among the statements, it would end their function
				return append(items, item{declarations, start, len(text)})
			}
		}
	}
	return append(items, item{sectionOf(outer), start, len(text)})
}

func sectionOf(outer []token.Token) int {
	starts := func(kinds ...token.Token) bool {
		return len(outer) >= len(kinds) && slices.Equal(outer[:len(kinds)], kinds)
	}
	switch {
	case starts(token.IMPORT):
		return imports
	case starts(token.TYPE), starts(token.CONST), starts(token.FUNC, token.IDENT),
		starts(token.FUNC, token.LPAREN, token.IDENT, token.LPAREN): // a method, not a literal
		return declarations
	}
	return statements
}
