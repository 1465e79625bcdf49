// Command generate writes the API reference of the prompts from the source of
// package swarm. Run it with: go generate ./orchestrator/loop
package main

import (
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	pages, err := reference("../..")
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range pages {
		if err := os.WriteFile(filepath.Join("prompts", name), []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// pageOf sorts the API by what a loop needs in order to use it.
func pageOf(file string) string {
	switch filepath.Base(file) {
	case "files.go":
		return "api-files.md"
	case "thread.go", "merge.go", "shell.go":
		return "api-threads.md"
	}
	return "api.md"
}

// reference returns each page's text: the exported declarations and their comments.
func reference(root string) (map[string]string, error) {
	paths, err := filepath.Glob(filepath.Join(root, "*.go"))
	if err != nil {
		return nil, err
	}
	pages := map[string]string{}
	for _, path := range slices.Backward(paths) { // which puts Context before queries, and threads before merges
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			text, err := describe(fset, decl)
			if err != nil {
				return nil, err
			}
			pages[pageOf(path)] += text
		}
	}
	for name, text := range pages {
		pages[name] = strings.TrimSuffix(text, "\n")
	}
	return pages, nil
}

// describe returns a declaration as an indented block, or "" if plans cannot use it.
func describe(fset *token.FileSet, decl ast.Decl) (string, error) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Body = nil; !decl.Name.IsExported() {
			return "", nil
		}
	case *ast.GenDecl:
		if decl.Tok != token.TYPE || !ast.FilterDecl(decl, ast.IsExported) {
			return "", nil
		}
	}
	var source, block strings.Builder
	if err := format.Node(&source, fset, decl); err != nil {
		return "", err
	}
	for line := range strings.Lines(source.String()) {
		indent := "    "
		if strings.HasPrefix(line, "\t") {
			indent += "  "
		}
		// Alignment costs tokens, and tells a model nothing.
		fmt.Fprintf(&block, "%s%s\n", indent, strings.Join(strings.Fields(line), " "))
	}
	return block.String() + "\n", nil
}
