package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path/filepath"
)

// declarations returns the exported part of package swarm, whose source is in
// root, as one file that compiles by itself.
func declarations(root string) ([]byte, error) {
	var out bytes.Buffer
	for _, name := range []string{"swarm.go", "files.go", "shell.go", "query.go", "thread.go", "merge.go"} {
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, filepath.Join(root, name), nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		if file.Doc != nil {
			for _, comment := range file.Doc.List {
				fmt.Fprintln(&out, comment.Text)
			}
			out.WriteString("package swarm\n\nimport \"time\"\n\nconst noHost = `start a plan with \"swarm run\", not \"go run\"`\n")
		}
		ast.FileExports(file) // which drops the imports too
		for _, decl := range file.Decls {
			body := ""
			if fn, ok := decl.(*ast.FuncDecl); ok {
				fn.Body, body = nil, " { panic(noHost) }"
			}
			out.WriteString("\n")
			if err := format.Node(&out, fset, decl); err != nil {
				return nil, err
			}
			out.Truncate(len(bytes.TrimRight(out.Bytes(), "\n")))
			out.WriteString(body + "\n")
		}
	}
	return format.Source(out.Bytes())
}
