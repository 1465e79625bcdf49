package check

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// noteStaleUsers notes each function or type that the cell declares again while
// something that an earlier cell left goes on using the old one.
func (p *pass) noteStaleUsers(earlier map[string]types.Object) {
	left := maps.Clone(earlier)
	for _, object := range p.unit.Declared {
		delete(left, object.Name())
	}
	for _, v := range p.unit.Variables {
		delete(left, v.Name())
	}
	for _, object := range p.unit.Declared {
		name := object.Name()
		_, wasType := earlier[name].(*types.TypeName)
		_, wasFunc := earlier[name].(*types.Func)
		if fn, _ := object.(*types.Func); !wasType && !wasFunc || p.unit.Replaces[fn] != nil {
			continue
		}
		users := slices.DeleteFunc(slices.Sorted(maps.Keys(left)), func(user string) bool { return !p.uses(left[user], name) })
		if len(users) > 0 {
			p.unit.Notes = append(p.unit.Notes, fmt.Sprintf("%s is declared again, but the old one is still used by: %s. Declare those again to use the new one.", name, strings.Join(users, ", ")))
		}
	}
}

// uses reports whether the type or the body of user mentions a top-level name.
func (p *pass) uses(user types.Object, name string) bool {
	if fn, ok := user.(*types.Func); ok && p.Bodies[fn] != nil {
		for n := range ast.Preorder(p.Bodies[fn]) {
			if id, ok := n.(*ast.Ident); ok && id.Name == name && p.Info.Uses[id] != nil && p.Info.Uses[id].Parent() == p.pkg.Scope() {
				return true
			}
		}
	}
	return regexp.MustCompile(`\bmain\.` + name + `\b`).MatchString(user.Type().String() + " " + user.Type().Underlying().String())
}
