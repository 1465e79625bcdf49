package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"

	"swarm/runtime/library"
)

// Keep makes an object visible to later cells, in place of any other of its name.
func (c *Checker) Keep(object types.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lasting[object.Name()] = object
}

// Kept returns what later cells can see, by name.
func (c *Checker) Kept() map[string]types.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.lasting)
}

// checkCell checks a cell in two steps. A cell's functions may use its variables,
// whose types its statements decide; so the statements come first, with only the
// functions' signatures in view, and then each function's body.
func (p *pass) checkCell() {
	source := p.unit.Source
	visible := p.Kept()
	p.importInto(visible)

	var decls []ast.Decl
	var funcs []*ast.FuncDecl
	var own []*ast.Ident
	for _, decl := range source.File.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			decls, funcs = append(decls, signatureOnly(decl)), append(funcs, decl)
		case *ast.GenDecl:
			if decl.Tok != token.IMPORT {
				decls = append(decls, decl)
			}
		}
		own = append(own, declaredBy(decl)...)
	}
	earlier := maps.Clone(visible)
	for _, name := range own {
		if _, isType := visible[name.Name].(*types.TypeName); isType {
			p.typesDeclaredAgain = append(p.typesDeclaredAgain, name.Name)
		}
		delete(visible, name.Name)
	}
	if !p.methodsAreOnOwnTypes(funcs, visible) {
		return
	}

	var variables []*ast.Ident
	source.Statements.Body.List, variables = nestRedeclarations(source.Statements.Body.List)
	p.checkDecls(append(decls, source.Statements), visible)
	for _, name := range own {
		if object := p.Info.Defs[name]; object != nil && name.Name != "main" && name.Name != "init" {
			visible[name.Name], p.unit.Declared = object, append(p.unit.Declared, object)
			p.noteReplacement(object, earlier[name.Name])
		}
	}
	for _, name := range variables {
		if v, ok := p.Info.Defs[name].(*types.Var); ok {
			p.unit.Variables = append(p.unit.Variables, v)
		}
	}
	p.noteStaleUsers(earlier)

	for _, decl := range funcs {
		body := *decl
		body.Name = &ast.Ident{NamePos: decl.Name.Pos(), Name: "_"} // checked, but not declared again
		p.addFunc(decl.Name, &body)
		p.checkDecls([]ast.Decl{&body}, p.withVariables(visible, decl.Pos()))
	}
}

// noteReplacement lets a cell mend a function that earlier ones call.
func (p *pass) noteReplacement(object, earlier types.Object) {
	fn, isFunc := object.(*types.Func)
	old, wasFunc := earlier.(*types.Func)
	if isFunc && wasFunc && old.Pkg() == p.pkg && fn.Signature().TypeParams() == nil && types.Identical(fn.Type(), old.Type()) {
		p.unit.Replaces[fn] = old
	}
}

func (p *pass) checkDecls(decls []ast.Decl, visible map[string]types.Object) {
	file := *p.unit.Source.File
	file.Decls, file.Imports = decls, nil
	p.checkFile(&file, visible)
}

// signatureOnly returns decl with a body that suits any signature: "for {}".
func signatureOnly(decl *ast.FuncDecl) *ast.FuncDecl {
	bare := *decl
	bare.Body = &ast.BlockStmt{Lbrace: decl.Body.Lbrace, Rbrace: decl.Body.Rbrace, List: []ast.Stmt{
		&ast.ForStmt{For: decl.Body.Lbrace, Body: &ast.BlockStmt{Lbrace: decl.Body.Lbrace, Rbrace: decl.Body.Rbrace}},
	}}
	return &bare
}

// importInto adds the packages that the cell imports, and those that it just uses.
func (p *pass) importInto(visible map[string]types.Object) {
	source := p.unit.Source
	qualifiers := map[string]bool{}
	for _, root := range []ast.Node{source.File, source.Statements} {
		for n := range ast.Preorder(root) {
			if selector, ok := n.(*ast.SelectorExpr); ok {
				if name, ok := selector.X.(*ast.Ident); ok {
					qualifiers[name.Name] = true
				}
			}
		}
	}
	for _, importPath := range library.Paths() {
		if name := path.Base(importPath); qualifiers[name] && visible[name] == nil {
			for _, object := range p.imported(importPath, name) {
				visible[name] = object
			}
		}
	}
	for _, spec := range source.File.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		name := path.Base(importPath)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		for _, object := range p.imported(importPath, name) {
			visible[object.Name()], p.unit.Declared = object, append(p.unit.Declared, object)
		}
	}
}

// imported returns the objects that importing a package under a name declares.
func (p *pass) imported(importPath, name string) (objects []types.Object) {
	pkg, err := p.Library.Import(importPath)
	switch {
	case err != nil:
		p.refuse(p.unit.Source.Statements.Body.Lbrace+1, "%v", err)
	case name == ".":
		for _, member := range pkg.Scope().Names() {
			if token.IsExported(member) {
				objects = append(objects, pkg.Scope().Lookup(member))
			}
		}
	case name != "_":
		objects = append(objects, types.NewPkgName(token.NoPos, p.pkg, name, pkg))
	}
	return objects
}

// methodsAreOnOwnTypes refuses a method of an earlier cell's type, whose method set is already made.
func (p *pass) methodsAreOnOwnTypes(funcs []*ast.FuncDecl, earlier map[string]types.Object) bool {
	before := len(p.problems)
	for _, decl := range funcs {
		if decl.Recv == nil || len(decl.Recv.List) == 0 {
			continue
		}
		for n := range ast.Preorder(decl.Recv.List[0].Type) {
			if name, ok := n.(*ast.Ident); ok {
				if _, ok := earlier[name.Name].(*types.TypeName); ok {
					p.refuse(decl.Pos(), "%s was declared in an earlier cell; declare it again here with all its methods, or write a plain function", name.Name)
				}
				break
			}
		}
	}
	return len(p.problems) == before
}

// withVariables adds the cell's variables as a function at pos sees them. Of
// several with one name, that is the last declared above it, or else the first.
func (p *pass) withVariables(visible map[string]types.Object, pos token.Pos) map[string]types.Object {
	visible = maps.Clone(visible)
	for _, v := range slices.Backward(p.unit.Variables) {
		visible[v.Name()] = v
	}
	for _, v := range p.unit.Variables {
		if p.Fset.Position(v.Pos()).Line < p.Fset.Position(pos).Line {
			visible[v.Name()] = v
		}
	}
	return visible
}

// nestRedeclarations opens a block at each statement that Go would refuse for
// declaring a name again. It also returns every name that the statements declare.
func nestRedeclarations(list []ast.Stmt) (nested []ast.Stmt, names []*ast.Ident) {
	declared := map[string]bool{}
	isOld := func(name *ast.Ident) bool { return declared[name.Name] }
	isNew := func(name *ast.Ident) bool { return !declared[name.Name] }
	for i, statement := range list {
		own := declaredBy(statement)
		_, short := statement.(*ast.AssignStmt)
		if slices.ContainsFunc(own, isOld) && (!short || !slices.ContainsFunc(own, isNew)) {
			rest, later := nestRedeclarations(list[i:])
			block := &ast.BlockStmt{Lbrace: statement.Pos(), List: rest, Rbrace: list[len(list)-1].End()}
			return append(list[:i:i], block), append(names, later...)
		}
		for _, name := range own {
			declared[name.Name] = true
		}
		names = append(names, own...)
	}
	return list, names
}

// declaredBy returns the names, other than _, that a declaration or a statement declares.
func declaredBy(n ast.Node) (names []*ast.Ident) {
	switch n := n.(type) {
	case *ast.DeclStmt:
		return declaredBy(n.Decl)
	case *ast.FuncDecl:
		if n.Recv == nil {
			names = append(names, n.Name)
		}
	case *ast.AssignStmt:
		for _, left := range n.Lhs {
			if name, ok := left.(*ast.Ident); ok && n.Tok == token.DEFINE {
				names = append(names, name)
			}
		}
	case *ast.GenDecl:
		for _, spec := range n.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				names = append(names, spec.Name)
			case *ast.ValueSpec:
				names = append(names, spec.Names...)
			}
		}
	}
	return slices.DeleteFunc(names, func(name *ast.Ident) bool { return name.Name == "_" })
}
