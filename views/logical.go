package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/syntax"
)

// A query is planned in two phases. Binding resolves its names and gives a tree of relations, in which
// every column has a number of its own, its id, and expressions read ids instead of positions.
// Lowering turns that tree into nodes, from the top down, so that each relation learns which of its
// columns are wanted and which conditions its rows will have to meet.

// ids is a set of column ids, in ascending order.
type ids []int

func idsOf(lists ...[]int) ids {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// readBy returns the columns that expressions read.
func readBy(exprs ...*scalar.Expr) ids {
	var read []int
	for _, e := range exprs {
		e.EachColumn(func(id int) { read = append(read, id) })
	}
	return idsOf(read)
}

func (s ids) has(id int) bool {
	_, found := slices.BinarySearch(s, id)
	return found
}

func (s ids) within(other ids) ids {
	return slices.DeleteFunc(slices.Clone(s), func(id int) bool { return !other.has(id) })
}

func (s ids) without(other ids) ids { return slices.DeleteFunc(slices.Clone(s), other.has) }

func (s ids) covers(e *scalar.Expr) bool { return len(readBy(e).without(s)) == 0 }

// A relation is a query, or a part of one, as bound.
type relation interface {
	outline() *outline
	// lower is called through planner.lower, which sees to a domain that the relation doesn't depend on.
	lower(p *planner, want request) flow
}

type outline struct {
	columns ids
	free    ids  // the columns that it reads from the queries around it
	canFail bool // false if no row can fail in it
}

// over returns the outline of a relation that gives some columns and computes expressions from its input.
func over(input relation, columns ids, exprs ...*scalar.Expr) outline {
	in := input.outline()
	return outline{columns, idsOf(in.free, readBy(exprs...).without(in.columns)), in.canFail || anyCanFail(exprs)}
}

// extending is over for a relation that adds columns to those of its input.
func extending(input relation, added []int, exprs ...*scalar.Expr) outline {
	return over(input, idsOf(input.outline().columns, added), exprs...)
}

// embedded lets a relation's struct embed its outline.
type embedded struct{ is outline }

func (e *embedded) outline() *outline { return &e.is }

type scanRel struct {
	embedded
	source Source
	name   string
	ids    []int        // by the source's columns
	policy *scalar.Expr // see Env.Policy
}

// builtRel is rows that need no further planning.
type builtRel struct {
	embedded
	flow flow
}

func newBuiltRel(n node, columns []int) *builtRel {
	return &builtRel{embedded{outline{columns: idsOf(columns)}}, flow{n, columns}}
}

type filterRel struct {
	embedded
	input      relation
	conditions []*scalar.Expr
}

func newFilterRel(input relation, condition *scalar.Expr) relation {
	if condition == nil {
		return input
	}
	return &filterRel{embedded{extending(input, nil, condition)}, input, conjuncts(condition)}
}

// conjuncts splits a condition at its ANDs. What all the arms of an OR have in common is listed
// on its own as well, since it may be the equality that a join needs.
func conjuncts(condition *scalar.Expr) (list []*scalar.Expr) {
	for _, e := range condition.Conjuncts() {
		if e.Op == scalar.OpOr {
			common := slices.DeleteFunc(e.Args[0].Conjuncts(), func(c *scalar.Expr) bool { return !comparesColumns(c) })
			for i := 1; i < len(e.Args) && len(common) > 0; i++ {
				isInArm := among(e.Args[i].Conjuncts())
				common = slices.DeleteFunc(common, func(c *scalar.Expr) bool { return !isInArm(c) })
			}
			list = append(list, common...)
		}
		list = append(list, e)
	}
	return list
}

func comparesColumns(e *scalar.Expr) bool {
	return e.Op == scalar.OpCompare && e.Args[0].Op == scalar.OpColumn && e.Args[1].Op == scalar.OpColumn
}

func indexOfExpr(list []*scalar.Expr, e *scalar.Expr) int {
	return slices.IndexFunc(list, e.Equal)
}

// among returns the test for being in a list, which may be too long to search for each of another.
func among(list []*scalar.Expr) func(*scalar.Expr) bool {
	texts := map[string]bool{}
	for _, e := range list {
		texts[e.String()] = true
	}
	return func(e *scalar.Expr) bool { return texts[e.String()] }
}

// mapRel adds computed columns.
type mapRel struct {
	embedded
	input relation
	ids   []int
	exprs []*scalar.Expr
}

func newMapRel(input relation, added []int, exprs []*scalar.Expr) relation {
	if len(added) == 0 {
		return input
	}
	return &mapRel{embedded{extending(input, added, exprs...)}, input, added, exprs}
}

// markJoin is a kind of join beside syntax's: each left row, once, with a column that says whether it has a match.
const markJoin = syntax.FullJoin + 1

// joinRel is never a right join, which binding turns round. Its right side may read the left's columns.
type joinRel struct {
	embedded
	kind        syntax.JoinKind
	left, right relation
	on          []*scalar.Expr
	mark        int
}

func newJoinRel(kind syntax.JoinKind, left, right relation, on *scalar.Expr) *joinRel {
	l, r := left.outline(), right.outline()
	columns := idsOf(l.columns, r.columns)
	return &joinRel{
		embedded: embedded{outline{columns, idsOf(l.free, r.free, readBy(on)).without(columns), l.canFail || r.canFail || on.CanFail()}},
		kind:     kind, left: left, right: right, on: conjuncts(on),
	}
}

func newMarkRel(left, right relation, on *scalar.Expr, mark int) relation {
	// The subquery's own WHERE is where it usually refers to the outer row. As part of the join, that needs no domain.
	// One that can fail stays where it is, so that a domain tells which outer rows a failure concerns.
	canFail := left.outline().canFail || on.CanFail()
	for f, ok := right.(*filterRel); ok && (!f.is.canFail || f.onlyMovesTime()); f, ok = right.(*filterRel) {
		right, on = f.input, scalar.And(scalar.And(f.conditions...), on)
	}
	j := newJoinRel(markJoin, left, right, on)
	j.mark, j.is.columns = mark, idsOf(left.outline().columns, []int{mark})
	j.is.canFail = canFail || right.outline().canFail
	return j
}

func (j *joinRel) isLateral() bool {
	return len(j.right.outline().free.within(j.left.outline().columns)) > 0
}

type groupRel struct {
	embedded
	input           relation
	keys            []*scalar.Expr
	calls           []aggregateCall
	keyIDs, callIDs []int
}

func newGroupRel(input relation, keys []*scalar.Expr, keyIDs []int, calls []aggregateCall, callIDs []int) *groupRel {
	g := &groupRel{embedded{over(input, idsOf(keyIDs, callIDs), groupInputs(keys, calls)...)}, input, keys, calls, keyIDs, callIDs}
	g.is.canFail = g.is.canFail || slices.ContainsFunc(calls, aggregateCall.canFail)
	return g
}

func groupInputs(keys []*scalar.Expr, calls []aggregateCall) []*scalar.Expr {
	exprs := slices.Clone(keys)
	for _, call := range calls {
		exprs = append(exprs, call.inputs...)
	}
	return exprs
}

// unionRel is UNION ALL. Its column ids[c] is from[i][c] of input i.
type unionRel struct {
	embedded
	inputs []relation
	from   [][]int
	ids    []int
}

func newUnionRel(inputs []relation, from [][]int, columns []int) *unionRel {
	u := &unionRel{embedded{outline{columns: idsOf(columns)}}, inputs, from, columns}
	for _, input := range inputs {
		u.is.free, u.is.canFail = idsOf(u.is.free, input.outline().free), u.is.canFail || input.outline().canFail
	}
	return u
}

type orderExpr struct {
	expr             *scalar.Expr
	desc, nullsFirst bool
}

// ordering is rows split into partitions, and sorted within each.
type ordering struct {
	partition []*scalar.Expr
	order     []orderExpr
}

func (o ordering) exprs() []*scalar.Expr {
	exprs := slices.Clone(o.partition)
	for _, by := range o.order {
		exprs = append(exprs, by.expr)
	}
	return exprs
}

type topRel struct {
	embedded
	input relation
	ordering
	page page
}

func newTopRel(input relation, o ordering, p page) relation {
	if p.isAll() {
		return input
	}
	return &topRel{embedded{extending(input, nil, o.exprs()...)}, input, o, p}
}

type windowRel struct {
	embedded
	input relation
	ordering
	calls []windowCall
	ids   []int
}

func newWindowRel(input relation, o ordering, calls []windowCall, added []int) *windowRel {
	w := &windowRel{embedded{extending(input, added, windowInputs(o, calls)...)}, input, o, calls, added}
	w.is.canFail = w.is.canFail || anyCallCanFail(calls)
	return w
}

func windowInputs(o ordering, calls []windowCall) []*scalar.Expr {
	exprs := o.exprs()
	for _, call := range calls {
		exprs = append(exprs, call.inputs...)
	}
	return exprs
}

// expandRel joins each row to those that a set-returning function gives for it.
type expandRel struct {
	embedded
	input relation
	call  *scalar.SetCall
	ids   []int // the call's columns, and then its ordinality
}

func newExpandRel(input relation, call *scalar.SetCall, added []int) relation {
	e := &expandRel{embedded{extending(input, added, call.Args...)}, input, call, added}
	e.is.canFail = true
	return e
}

// repeatRel gives some columns of each row a number of times.
type repeatRel struct {
	embedded
	input relation
	times *scalar.Expr
}

// sharedRel is a relation that several others read, and that is computed once for them.
type sharedRel struct {
	embedded
	input    relation
	lowered  map[*flow]flow // by domain
	readings int            // that its input makes
}

func newSharedRel(input relation, columns ids) relation {
	return &sharedRel{embedded{over(input, columns.within(input.outline().columns))}, input, map[*flow]flow{}, 0}
}
