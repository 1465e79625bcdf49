// Package syntax is the first stage: it decodes and parses a plan or a cell, and
// refuses what can be refused without types. That is a source too large or too
// deep, an import off the allowlist, and any compiler directive.
package syntax

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest source, in bytes.
const MaxSize = 1 << 20

// Source is a parsed and validated program or cell.
type Source struct {
	Name string
	// File holds the declarations.
	File *ast.File
	// Statements is nil for a program. For a cell it is a function, not in File,
	// whose body is the cell's statements and variable declarations.
	Statements *ast.FuncDecl
}

// Decode returns a saved file as UTF-8 text. It may start with a byte order mark,
// which also selects UTF-16, and with a "#!" line, which becomes a comment.
func Decode(name string, saved []byte) (string, error) {
	if len(saved) > MaxSize {
		return "", AtLine(name, 1, "the source is over 1 MB; pass data in with --context, not in the plan")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return "", err
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return "", AtLine(name, i+1, "this line is not UTF-8 text; save the plan as UTF-8")
		}
	}
	if bytes.Contains(bytes.TrimSpace(text), []byte("\r")) && !bytes.Contains(text, []byte("\n")) {
		return "", AtLine(name, 1, "the lines end in CR alone; save the plan with LF or CRLF line ends")
	}
	if bytes.HasPrefix(text, []byte("#!")) {
		return "//" + string(text[len("#"):]), nil
	}
	return string(text), nil
}

// IsProgram reports whether text starts with a package clause. Anything else is a cell.
func IsProgram(text string) bool { return firstToken(text).kind == token.PACKAGE }

func firstToken(text string) lexeme {
	for t := range tokens(text) {
		if t.kind != token.COMMENT {
			return t
		}
	}
	return lexeme{kind: token.EOF}
}

// Parse parses a program or a cell.
func Parse(fset *token.FileSet, name, text string) (*Source, error) {
	if IsProgram(text) {
		return ParseProgram(fset, name, text)
	}
	return parseCell(fset, name, text)
}

// ParseProgram parses a whole package main.
func ParseProgram(fset *token.FileSet, name, text string) (*Source, error) {
	if err := checkDirectives(name, text); err != nil {
		return nil, err
	}
	const advice = `a plan is a Go program: start it with "package main"`
	switch first := firstToken(text); first.kind {
	case token.PACKAGE:
	case token.EOF:
		return nil, AtLine(name, 1, "the file has no code; "+advice)
	default:
		return nil, AtLine(name, first.position.Line, fmt.Sprintf("%s, not with %.20q", advice, cmp.Or(first.literal, first.kind.String())))
	}
	file, problems := parse(fset, name, text)
	if problems != nil {
		return nil, problems.Err()
	}
	return &Source{Name: name, File: file}, validate(fset, file)
}

func parse(fset *token.FileSet, name, text string) (*ast.File, Problems) {
	file, err := parser.ParseFile(fset, name, text, parser.SkipObjectResolution)
	list, _ := errors.AsType[scanner.ErrorList](err) // given the text, the parser has no other kind
	var problems Problems
	for _, e := range list {
		if e.Msg == "exceeded max nesting depth" {
			return nil, Problems{{e.Pos, tooDeep}}
		}
		problems.Add(e.Pos, "syntax error: %s", e.Msg)
	}
	return file, problems
}

// A lexeme is one token of a text.
type lexeme struct {
	kind     token.Token
	literal  string
	position token.Position
}

// tokens yields the tokens and comments of text. Errors are left for the parser to report.
func tokens(text string) func(yield func(lexeme) bool) {
	return func(yield func(lexeme) bool) {
		file := token.NewFileSet().AddFile("", -1, len(text))
		var s scanner.Scanner
		s.Init(file, []byte(text), nil, scanner.ScanComments)
		for {
			pos, kind, literal := s.Scan()
			if kind == token.EOF || !yield(lexeme{kind, literal, file.PositionFor(pos, false)}) {
				return
			}
		}
	}
}
