package syntax

import (
	"cmp"
	_ "embed"
	"go/ast"
	"go/token"
	"go/version"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/suggest"
	"swarm/runtime/library"
)

// Language is the version of Go that plans are written in, whichever built swarm.
// Lowering knows nothing of what later ones add.
const Language = "go1.26"

// maxDepth bounds the syntax tree, which later stages walk by recursion.
const (
	maxDepth = 1000
	tooDeep  = "the code is nested too deeply; split it into smaller expressions and functions"
)

// checkDirectives runs before parsing, since a line directive would falsify positions.
func checkDirectives(name, text string) error {
	var problems Problems
	for t := range tokens(text) {
		if t.kind != token.COMMENT {
			continue
		}
		comment := t.literal[len("//"):]
		if strings.HasPrefix(t.literal, "//go:") && !strings.HasPrefix(comment, "go:build ") ||
			strings.HasPrefix(comment, "line ") && strings.Contains(comment, ":") ||
			strings.HasPrefix(strings.TrimSpace(comment), "yaegi:") {
			t.position.Filename = name
			problems.Add(t.position, "the directive %q is not allowed in a plan; remove it", strings.Fields(comment)[0])
		}
	}
	return problems.Err()
}

func validate(fset *token.FileSet, file *ast.File) error {
	var problems Problems
	if file.Name.Name != "main" {
		problems.Add(fset.Position(file.Name.Pos()), `a plan is a Go program: write "package main"`)
	}
	if file.GoVersion != "" && version.Compare(file.GoVersion, "go1.22") < 0 {
		problems.Add(fset.Position(file.Package), "the build tag asks for the loop variables of %s; remove it", file.GoVersion)
	}
	if version.Compare(version.Lang(file.GoVersion), Language) > 0 {
		problems.Add(fset.Position(file.Package), "the build tag asks for %s, and a plan is %s; remove it", file.GoVersion, Language)
	}
	allowed := library.Paths()
	for _, spec := range file.Imports {
		if path, _ := strconv.Unquote(spec.Path.Value); !slices.Contains(allowed, path) {
			problems.Add(fset.Position(spec.Path.Pos()), "a plan may not import %q%s", path, instead(path))
		}
	}
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body == nil {
			problems.Add(fset.Position(fn.Name.Pos()), "missing function body")
		}
	}

	deepest := token.NoPos
	ast.PreorderStack(file, nil, func(n ast.Node, ancestors []ast.Node) bool {
		if len(ancestors) == maxDepth {
			deepest = cmp.Or(deepest, n.Pos())
		}
		return !deepest.IsValid()
	})
	if deepest.IsValid() {
		problems.Add(fset.Position(deepest), tooDeep)
	}
	return problems.Err()
}

// instead returns the end of a message that refuses a package: what to write in its place.
func instead(importPath string) string {
	if advice := Advice(importPath); advice != "" {
		return "; " + advice
	}
	if hint := suggest.Hint(importPath, library.Paths()); hint != "" {
		return hint
	}
	return "; it may import only " + strings.Join(library.Paths(), ", ")
}

//go:embed advice.txt
var adviceTable string

// Advice says what to write in place of a package, or of a symbol such as
// "fmt.Scan", that plans may not use. It returns "" for any other name.
func Advice(name string) string {
	for line := range strings.Lines(adviceTable) {
		names, advice, _ := strings.Cut(line, ":")
		if !strings.HasPrefix(line, "#") && slices.Contains(strings.Fields(names), name) {
			return strings.TrimSpace(advice)
		}
	}
	return ""
}
