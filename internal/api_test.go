package internal_test

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/viewd-db/viewd/internal/kept"
)

// closed are the types that a program can only pass on.
var closed = []string{"connector.Connector", "cluster.Broker"}

// api lists what a program can name in some packages, and the fields and methods of all the types that it can reach from there.
type api struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func TestTheAPIIsKept(t *testing.T) {
	var public []string
	for pkg := range readGraph(t) {
		if isUnder(pkg, "engine", "client", "server") && !strings.Contains(pkg, "/internal") {
			public = append(public, module+pkg)
		}
	}
	all, err := packages.Load(&packages.Config{Context: t.Context(), Mode: packages.NeedName | packages.NeedTypes}, public...)
	if err != nil || packages.PrintErrors(all) > 0 {
		t.Fatal("the packages can't be loaded: ", err)
	}
	a := api{seen: map[*types.TypeName]bool{}}
	for _, p := range all {
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				a.add(p.Name+"."+name, object)
			}
		}
	}
	kept.Check(t, "testdata/api.txt", a.lines)
}

func (a *api) add(name string, object types.Object) {
	line := name + " " + a.spell(object.Type())
	switch object := object.(type) {
	case *types.Const:
		line += " = " + object.Val().ExactString()
	case *types.TypeName:
		line = name + " is " + a.spell(object.Type())
	}
	a.lines = append(a.lines, line)
}

// spell leaves out the names of parameters, and sees through aliases, as a change to those breaks no program.
func (a *api) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Signature:
		params := a.spellAll(t.Params().Len(), func(i int) types.Type { return t.Params().At(i).Type() })
		if t.Variadic() {
			params += "..."
		}
		return fmt.Sprintf("func(%s) (%s)", params, a.spellAll(t.Results().Len(), func(i int) types.Type { return t.Results().At(i).Type() }))
	case *types.Named:
		name := a.visit(t.Origin())
		if t.TypeArgs().Len() > 0 {
			name += "[" + a.spellAll(t.TypeArgs().Len(), t.TypeArgs().At) + "]"
		}
		return name
	default:
		return types.TypeString(t, (*types.Package).Name)
	}
}

func (a *api) spellAll(n int, at func(int) types.Type) string {
	spelt := make([]string, n)
	for i := range spelt {
		spelt[i] = a.spell(at(i))
	}
	return strings.Join(spelt, ", ")
}

// visit returns a type's name, and lists its members if it is one of this module's.
func (a *api) visit(t *types.Named) string {
	object := t.Obj()
	if object.Pkg() == nil {
		return object.Name()
	}
	name := object.Pkg().Name() + "." + object.Name()
	if a.seen[object] || !strings.HasPrefix(object.Pkg().Path(), module) || slices.Contains(closed, name) || object.Pkg().Name() == "request" {
		return name
	}
	a.seen[object] = true
	var receiver types.Type = types.NewPointer(t)
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		receiver = t
		a.lines = append(a.lines, fmt.Sprintf("%s has %d methods", name, underlying.NumMethods())) // one more would break those who implement it
	case *types.Struct:
		for field := range underlying.Fields() {
			if field.Exported() {
				a.add(name+"."+field.Name(), field)
			}
		}
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			a.add(name+"."+method.Obj().Name(), method.Obj())
		}
	}
	return name
}
