package library

import (
	"go/ast"
	"go/build"
	"go/token"
	"go/types"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"swarm/runtime/machine"
)

func importAll(t *testing.T) *Library {
	t.Helper()
	l := New(&machine.Machine{}, token.NewFileSet(), &types.Info{Defs: map[*ast.Ident]types.Object{}}, map[*types.Func]*ast.FuncDecl{})
	for _, path := range Paths() {
		if _, err := l.Import(path); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

// exposed returns, for each package, everything that a plan can name: symbols,
// and the fields and methods of every type that those lead to.
func exposed(l *Library) map[string][]string {
	all := map[string][]string{}
	addMembers := func(named *types.Named) {
		var members []types.Object
		for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
			members = append(members, selection.Obj())
		}
		switch underlying := named.Underlying().(type) {
		case *types.Interface:
			for method := range underlying.Methods() {
				members = append(members, method)
			}
		case *types.Struct:
			for field := range underlying.Fields() {
				members = append(members, field)
			}
		}
		for _, member := range members {
			if path := named.Obj().Pkg().Path(); member.Exported() {
				all[path] = append(all[path], named.Obj().Name()+"."+member.Name())
			}
		}
	}
	for _, described := range l.described {
		addMembers(described.(*types.Named))
	}
	for path, pkg := range l.packages {
		for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
			all[path] = append(all[path], name)
			if symbol, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && l.Compiled(symbol.Type()) == nil {
				addMembers(symbol.Type().(*types.Named))
			}
		}
	}
	return all
}

// reviewed reads the list: a package's path at the margin, then its names, indented.
// What a later release of Go exposes besides is in a list named after it.
func reviewed(t *testing.T) map[string][]string {
	content, err := os.ReadFile("testdata/reviewed.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, release := range build.Default.ReleaseTags {
		more, _ := os.ReadFile("testdata/reviewed." + release + ".txt") // most have none
		content = append(content, more...)
	}
	all, path := map[string][]string{}, ""
	for line := range strings.Lines(string(content)) {
		if strings.HasPrefix(line, "\t") {
			all[path] = append(all[path], strings.Fields(line)...)
		} else {
			path = strings.TrimSpace(line)
		}
	}
	return all
}

func TestEveryExposedSymbolIsReviewed(t *testing.T) {
	have, allowed := exposed(importAll(t)), reviewed(t)
	delete(have, "swarm") // it is written for plans; the types of other packages that it leads to are still checked
	for _, path := range slices.Sorted(maps.Keys(have)) {
		for _, name := range slices.Sorted(slices.Values(have[path])) {
			if !slices.Contains(allowed[path], name) {
				t.Errorf("not in testdata/reviewed.txt: %s %s", path, name)
			}
		}
	}
	for path, names := range allowed {
		for _, name := range names {
			if !slices.Contains(have[path], name) {
				t.Errorf("reviewed, but no longer exposed: %s %s", path, name)
			}
		}
	}
}

func TestReplacementsHaveTheRealTypes(t *testing.T) {
	l := importAll(t)
	for path, table := range symbolTables() {
		for name, replacement := range l.replacements(path) {
			if got, want := reflect.TypeOf(replacement), reflect.TypeOf(table()[name]); got != want {
				t.Errorf("%s.%s is a %v, not a %v", path, name, got, want)
			}
		}
	}
}

func TestAllOfPackageSwarmIsExposed(t *testing.T) {
	scope := importAll(t).packages["swarm"].Scope()
	declared := 0
	for line := range strings.Lines(API()) {
		if words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '(' }); words[0] == "func" || words[0] == "type" {
			if declared++; scope.Lookup(words[1]) == nil {
				t.Errorf("swarm.%s is missing. Run: go generate ./runtime/library", words[1])
			}
		}
	}
	if declared != scope.Len() {
		t.Errorf("the API declares %d names, and plans see %d", declared, scope.Len())
	}
}
