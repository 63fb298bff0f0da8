package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// maxGroupingSets bounds what ROLLUP, CUBE and GROUPING SETS come to. Each is an aggregate of its own.
const maxGroupingSets = 256

// grouping collects the keys and aggregate calls of a query, and makes each a column of its groups.
type grouping struct {
	input clause // binds what is computed from each row before it is grouped
	items []item

	keys    []*scalar.Expr
	keyIDs  []int
	written map[syntax.Expr]int // the key that each entry of GROUP BY, or item that it names, stands for
	sets    []ids               // of positions in keys

	calls   []aggregateCall
	callIDs []int
	called  map[string]int // positions in calls, by their String
	masks   [][]int        // the keys of each call of GROUPING
	maskIDs []int
}

func aggregates(q *syntax.Select) bool {
	exprs := slices.Clone(q.DistinctOn)
	for _, it := range q.Items {
		exprs = append(exprs, it.Expr)
	}
	order := q.OrderBy
	for _, w := range q.Windows {
		exprs, order = append(exprs, w.Window.PartitionBy...), slices.Concat(order, w.Window.OrderBy)
	}
	for _, by := range order {
		exprs = append(exprs, by.Expr)
	}
	return len(q.GroupBy) > 0 || q.Having != nil || contains(func(e syntax.Expr) bool {
		call, ok := e.(*syntax.Call)
		return ok && isGroupCall(call)
	}, exprs...)
}

func (p *planner) newGrouping(groupBy []syntax.Expr, items []item, input *scope) (*grouping, error) {
	g := &grouping{
		input: clause{planner: p, name: "GROUP BY", scope: input, stage: new(stage), sets: new(setCall)},
		items: items, written: map[syntax.Expr]int{}, sets: []ids{nil}, called: map[string]int{},
	}
	for _, e := range groupBy {
		sets, err := g.setsOf(e)
		if err == nil {
			g.sets, err = product(g.sets, sets, e)
		}
		if err != nil {
			return nil, err
		}
	}
	g.input.name, g.input.sets = "the arguments of an aggregate", nil
	return g, nil
}

func product(a, b []ids, at syntax.Node) (sets []ids, err error) {
	if len(a)*len(b) > maxGroupingSets {
		return nil, sqlerr.New(sqlerr.TooComplex, "a query can have at most %d grouping sets", maxGroupingSets).At(at.Position())
	}
	for _, x := range a {
		for _, y := range b {
			sets = append(sets, idsOf(x, y))
		}
	}
	return sets, nil
}

// setsOf returns the grouping sets that an entry of GROUP BY stands for.
func (g *grouping) setsOf(e syntax.Expr) ([]ids, error) {
	var kind string
	var items []syntax.Expr
	switch e := e.(type) {
	case *syntax.GroupingSet:
		kind, items = e.Kind, e.Items
	case *syntax.Row:
		items = e.Items
	default:
		key, err := g.addKey(e)
		return []ids{{key}}, err
	}
	sets := []ids{nil}
	if kind == "GROUPING SETS" {
		sets = nil
	}
	for _, item := range items {
		more, err := g.setsOf(item)
		switch {
		case err != nil:
		case kind == "GROUPING SETS":
			sets, err = product(append(sets, more...), []ids{nil}, e)
		case kind == "ROLLUP":
			sets, err = product(append(sets, idsOf(sets[len(sets)-1], more[0])), []ids{nil}, e)
		case kind == "CUBE":
			sets, err = product(sets, append(more, nil), e)
		default:
			sets, err = product(sets, more, e)
		}
		if err != nil {
			return nil, err
		}
	}
	return sets, nil
}

func (g *grouping) addKey(e syntax.Expr) (int, error) {
	it := item{expr: e}
	it.name, _ = nameOf(e)
	// Unlike in ORDER BY, a name means a column of FROM before it means one of the select list.
	ref, _ := e.(*syntax.ColumnRef)
	if ref == nil || !slices.ContainsFunc(g.input.scope.columns, func(c scopeColumn) bool { return c.name == ref.Name }) {
		names := make([]string, len(g.items))
		for i, it := range g.items {
			names[i] = it.name
		}
		i, err := itemFor(e, "GROUP BY", names, func(i, j int) bool {
			a, _ := g.input.item(g.items[i])
			b, _ := g.input.item(g.items[j])
			return a.String() == b.String()
		})
		if err != nil {
			return 0, err
		}
		if i >= 0 {
			it = g.items[i]
		}
	}
	if known, ok := g.written[it.expr]; ok && it.expr != nil {
		return known, nil
	}
	key, err := g.input.item(it)
	if err == nil {
		key, err = settled(key)
	}
	if err != nil {
		return 0, err
	}
	at := indexOfExpr(g.keys, key)
	if at < 0 {
		if at = len(g.keys); at == MaxColumns {
			return 0, tooManyColumns().At(e.Position())
		}
		g.keys, g.keyIDs = append(g.keys, key), append(g.keyIDs, g.input.newColumn(it.name, key.Type))
	}
	g.written[it.expr] = at
	return at, nil
}

// isPlain reports whether binding an expression has no other effect.
func isPlain(e syntax.Expr) bool {
	return !contains(func(e syntax.Expr) bool {
		switch e := e.(type) {
		case *syntax.SubqueryExpr:
			return true
		case *syntax.Quantified:
			return e.Query != nil
		case *syntax.Call:
			return e.Over != nil || isGroupCall(e) || scalar.IsSetReturning(e.Name) || isVolatile(e)
		}
		return false
	}, e)
}

// indexOfKey returns the key that an expression is, or -1.
func (g *grouping) indexOfKey(e syntax.Expr) int {
	if at, ok := g.written[e]; ok {
		return at
	}
	if len(g.keys) == 0 {
		return -1
	}
	if !isPlain(e) {
		for written, at := range g.written {
			if syntax.Equal(written, e) {
				return at
			}
		}
		return -1
	}
	bound, err := g.input.binder().Bind(e)
	if err != nil {
		return -1 // binding it in its context decides
	}
	return indexOfExpr(g.keys, bound)
}

// keyFor returns what an expression is in the groups if it is a key, and otherwise nil.
func (g *grouping) keyFor(e syntax.Expr) *scalar.Expr {
	at := g.indexOfKey(e)
	_, isWritten := g.written[e]
	switch {
	case at < 0:
		return nil
	case g.keys[at].Op == scalar.OpConst && (len(g.sets) == 1 || !isWritten):
		return g.keys[at] // it stays a constant, whatever columns were folded out of it
	}
	return g.input.ref(g.keyIDs[at])
}

// column returns what a column of FROM is in the groups. It must be a key, or follow from the keys.
func (g *grouping) column(c scopeColumn, at syntax.Pos) (*scalar.Expr, error) {
	keyOf := func(id int) int { return indexOfExpr(g.keys, g.input.ref(id)) }
	isOptional := func(id int) bool {
		return slices.ContainsFunc(g.sets, func(set ids) bool { return !set.has(keyOf(id)) })
	}
	if keyOf(c.id) < 0 {
		if len(c.key) == 0 || slices.ContainsFunc(c.key, isOptional) {
			return nil, sqlerr.New(sqlerr.GroupingError, `column "%s.%s" must appear in the GROUP BY clause or be used in an aggregate function`,
				c.table, c.name).At(at.Position())
		}
		for i := range g.sets {
			g.sets[i] = append(slices.Clip(g.sets[i]), len(g.keys))
		}
		key := g.input.ref(c.id)
		g.keys, g.keyIDs = append(g.keys, key), append(g.keyIDs, g.input.newColumn(c.name, key.Type))
	}
	return g.input.ref(g.keyIDs[keyOf(c.id)]), nil
}

func (g *grouping) call(e *syntax.Call) (*scalar.Expr, error) {
	if e.Name == "grouping" {
		return g.mask(e)
	}
	input := g.input.scope
	own, outer := input.uses, input.outerUses()
	call, err := bindAggregate(e, g.input.binder())
	if err != nil {
		return nil, err
	}
	if input.uses == own && input.outerUses() > outer {
		return nil, sqlerr.Unsupported("an aggregate in a subquery that reads only the outer query's columns").At(e.Position())
	}
	text := call.String()
	at, known := g.called[text]
	if !known {
		if at = len(g.calls); at == MaxColumns {
			return nil, tooManyColumns().At(e.Position())
		}
		g.called[text] = at
		g.calls, g.callIDs = append(g.calls, call), append(g.callIDs, g.input.newColumn(e.Name, call.result))
	}
	return g.input.ref(g.callIDs[at]), nil
}

// mask binds GROUPING, which has a bit for each of its keys that a row is not grouped by.
func (g *grouping) mask(e *syntax.Call) (*scalar.Expr, error) {
	if len(e.Args) == 0 || len(e.Args) > 31 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "GROUPING takes from 1 to 31 arguments").At(e.Position())
	}
	var keys []int
	for _, arg := range e.Args {
		at := g.indexOfKey(arg)
		if at < 0 {
			return nil, sqlerr.New(sqlerr.GroupingError, "arguments to GROUPING must be grouping expressions of the associated query level").At(arg.Position())
		}
		keys = append(keys, at)
	}
	at := slices.IndexFunc(g.masks, func(known []int) bool { return slices.Equal(known, keys) })
	if at < 0 {
		at, g.masks, g.maskIDs = len(g.masks), append(g.masks, keys), append(g.maskIDs, g.input.newColumn(e.Name, types.Integer.Type()))
	}
	return g.input.ref(g.maskIDs[at]), nil
}

// of returns the groups of some rows. Every expression that reads them must have been bound by now.
func (g *grouping) of(rows relation) relation {
	if rows = g.input.stage.on(rows); len(g.sets) == 1 {
		return g.ofSet(rows, g.sets[0])
	}
	rows = newSharedRel(rows, readBy(groupInputs(g.keys, g.calls)...))
	columns := slices.Concat(g.keyIDs, g.callIDs, g.maskIDs)
	inputs := make([]relation, len(g.sets))
	for i, set := range g.sets {
		inputs[i] = g.ofSet(rows, set)
	}
	return newUnionRel(inputs, slices.Repeat([][]int{columns}, len(inputs)), columns)
}

func (g *grouping) ofSet(rows relation, set ids) relation {
	var added []int
	var exprs []*scalar.Expr
	for k, key := range g.keys {
		if !set.has(k) {
			added, exprs = append(added, g.keyIDs[k]), append(exprs, scalar.NewConst(types.Null(key.Type)))
		}
	}
	for _, keys := range g.masks {
		mask := types.Value{Type: types.Integer.Type()}
		for _, k := range keys {
			mask.Int = mask.Int<<1 | int64(types.Bit(!set.has(k)))
		}
		exprs = append(exprs, scalar.NewConst(mask))
	}
	groups := newGroupRel(rows, types.Pick(g.keys, set), types.Pick(g.keyIDs, set), g.calls, g.callIDs)
	return newMapRel(groups, append(added, g.maskIDs...), exprs)
}
