package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/jsonb"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/views"
)

// access is the catalog as one statement or subscription of one caller may use it. Every name that a caller gives is looked up here.
type access struct {
	db       *DB
	who      *principal
	catalog  catalog
	policies *policies    // nil for an admin
	brake    scalar.Brake // ends the caller's expressions, and the policies on its writes, with the request

	// changed is the place where an UPDATE or a DELETE names its table, and command is which it is.
	changed syntax.RelationName
	command syntax.Command
	// claimsRead is what the caller's own SQL has read of its claims.
	claimsRead map[string]string
}

func (db *DB) access(ctx context.Context, who *principal, c catalog) *access {
	a := &access{db: db, who: who, catalog: c, brake: interruptBy(ctx)}
	if !who.Admin {
		a.policies = db.policies.Load()
	}
	return a
}

// isCurrent reports whether the policies are still those in force. It needs the gate.
func (a *access) isCurrent() bool { return a.policies == nil || a.policies == a.db.policies.Load() }

// holding returns a catalog in which to look a granted name up, such that no hint gives another away.
func (a *access) holding(name syntax.RelationName) catalog {
	if key, _ := nameOf(name); a.catalog[key] == nil {
		return a.who.known(a.catalog)
	}
	return a.catalog
}

// find returns a relation that the caller may read.
func (a *access) find(name syntax.RelationName) (*relation, error) {
	if err := a.who.checkRead(name); err != nil {
		return nil, err
	}
	return a.holding(name).find(name)
}

// findWritable returns a relation that the caller may change.
func (a *access) findWritable(name syntax.RelationName, appends bool) (*relation, error) {
	if err := a.who.checkWrite(name); err != nil {
		return nil, err
	}
	r, err := a.holding(name).findWritable(name, appends)
	if err != nil {
		return nil, err
	}
	switch err := a.db.objects.Load().checkUnowned(r); {
	case err == nil:
		return r, nil
	case a.who.Admin:
		return nil, sqlerr.From(err).At(name.Position())
	}
	return nil, sqlerr.New(sqlerr.WrongObjectType, "cannot change %s, which follows another system", r.describe()).At(name.Position())
}

// claims is the scalar.Claims of the caller's own SQL.
func (a *access) claims(name string) types.Value {
	all := a.who.claims(name)
	if a.claimsRead == nil {
		a.claimsRead = map[string]string{}
	}
	if a.claimsRead[name] = all.Text; name != "" {
		a.claimsRead[name] = jsonb.Open(all.Text).Field(name).Pack()
	}
	return all
}

// env adds the caller's claims and policies to what a query is planned against.
func (a *access) env(env views.Env) views.Env {
	env.Brake = a.brake
	env.Claims, env.Policy = a.claims, func(name syntax.RelationName) *scalar.Expr {
		switch key, _ := nameOf(name); {
		case a.catalog[key] == nil: // rows that a statement gave itself
			return nil
		case name == a.changed:
			return a.reached(a.catalog[key], a.command)
		default:
			return a.reached(a.catalog[key], syntax.ForSelect)
		}
	}
	return env
}

func (a *access) plan(query *syntax.Select, env views.Env) (planned, error) {
	return planQuery(query, a.env(env), a.find, nil)
}

// filter returns a subscriber's filter on a relation, with the policies in it.
func (a *access) filter(r *relation, alias string, where syntax.Expr, params []types.Value) (*filter.Filter, error) {
	scope := &scalar.Scope{Columns: scalar.ScopeOf(alias, r.Shape.Schema), Params: params, Claims: a.claims, Brake: a.brake}
	return filter.CompileUnder(a.reached(r, syntax.ForSelect), where, scope)
}

// isBound reports whether policies decide which of a relation's rows the caller has.
func (a *access) isBound(r *relation) bool {
	if a.policies == nil {
		return false
	}
	_, isProtected := (*a.policies)[r.Name]
	return isProtected
}

// reached returns the condition on the stored rows that a command can reach, or nil for all. None reaches a hidden one.
func (a *access) reached(r *relation, command syntax.Command) *scalar.Expr {
	using := func(p *syntax.CreatePolicy) syntax.Expr { return p.Using.Expr }
	if command == syntax.ForSelect {
		return a.combine(r, command, using)
	}
	return scalar.And(a.combine(r, syntax.ForSelect, using), a.combine(r, command, using))
}

// combine returns the condition that one permissive policy for a command holds, and all the restrictive ones.
func (a *access) combine(r *relation, command syntax.Command, clause func(*syntax.CreatePolicy) syntax.Expr) *scalar.Expr {
	if !a.isBound(r) {
		return nil
	}
	var permissive, restrictive []*scalar.Expr
	for _, p := range (*a.policies)[r.Name] {
		if clause(p) == nil || p.For != command && p.For != syntax.ForAll {
			continue
		}
		condition, err := bindPolicy(r, clause(p), a.who)
		if err != nil { // a claim is not of the form that the policy wants
			condition = scalar.AnyOf()
		}
		if p.Restrictive {
			restrictive = append(restrictive, condition)
		} else {
			permissive = append(permissive, condition)
		}
	}
	return scalar.And(append(restrictive, scalar.AnyOf(permissive...))...)
}

// terms is all that a result over some relations owes to the caller. It is empty if everybody gets the same.
func (a *access) terms(inputs ...*relation) (text []byte) {
	for _, r := range inputs {
		if a.isBound(r) {
			text = fmt.Appendf(text, " policy %d %q", r.ID, a.reached(r, syntax.ForSelect))
		}
	}
	if a.claimsRead != nil {
		text = fmt.Appendf(text, " claims %q", a.claimsRead)
	}
	return text
}

// checkNew fails unless the policies allow an INSERT or an UPDATE to write some rows, and then also returns the position
// of the first that they don't. With visible, the caller must be able to read them too. It must come before any key is
// looked up, so that a writer can't try the keys of others.
func (a *access) checkNew(r *relation, command syntax.Command, visible bool, batches []*batch.Batch) (badRow int, err error) {
	condition := a.combine(r, command, func(p *syntax.CreatePolicy) syntax.Expr {
		if p.Check.Expr != nil {
			return p.Check.Expr
		}
		return p.Using.Expr
	})
	if visible {
		condition = scalar.And(condition, a.reached(r, syntax.ForSelect))
	}
	if badRow = a.firstUnmet(condition, batches); badRow >= 0 {
		return badRow, sqlerr.New(sqlerr.InsufficientPrivilege, "new row violates row-level security policy for %s", r.describe())
	}
	return 0, nil
}

// checkReplaced fails unless an upsert may update the stored rows that have its keys. It tells nothing else of them.
func (a *access) checkReplaced(r *relation, conflicts []batch.Change) error {
	if a.isBound(r) && a.firstUnmet(a.reached(r, syntax.ForUpdate), newRows(deletes(conflicts))) >= 0 {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "row-level security policy for %s does not allow the row with that key to be updated", r.describe())
	}
	return nil
}

// deletable returns those of some deletes that the policies allow. The others are as if they had found no row.
func (a *access) deletable(r *relation, changes []batch.Change) (allowed []batch.Change) {
	condition := a.reached(r, syntax.ForDelete)
	if condition == nil {
		return changes
	}
	for _, c := range changes {
		if sel, _ := condition.Select(c.Old, batch.All(c.Len()), nil, a.brake); len(sel) > 0 {
			allowed = append(allowed, batch.Change{Old: c.Old.Select(sel)})
		}
	}
	return allowed
}

// firstUnmet returns the position of the first row that doesn't meet a policy's condition, or -1. All meet a nil one.
func (a *access) firstUnmet(condition *scalar.Expr, batches []*batch.Batch) int {
	for i, before := 0, 0; i < len(batches) && condition != nil; i++ {
		all := batch.All(batches[i].Len)
		if sel, _ := condition.Select(batches[i], all, nil, a.brake); !slices.Equal(sel, all) {
			return before + int(batch.Without(nil, all, sel)[0])
		}
		before += len(all)
	}
	return -1
}
