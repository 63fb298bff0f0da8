package views

import (
	"slices"
	"strconv"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
)

// General is one view for all the queries that differ from one only in some parameters.
//
// A condition such as tenant = $1 is taken out of the WHERE. Tenant is added to the select list, and to all that
// looks at several rows at once: GROUP BY, DISTINCT ON, the windows and the LIMIT. The view is then each
// tenant's result side by side, and the condition is a subscriber's filter on it.
// Sessions are made after WHERE and split by GROUP BY, so they are the same either way.
type General struct {
	Live
	// Where is those conditions, on the view's columns Splits. It is nil if there are none.
	Where  syntax.Expr
	Splits []int
	// Page is the query's own, if the plan HasPages.
	Page Page
	// Free is the numbers of the parameters that the view doesn't depend on.
	Free []int
}

// Generalize plans a valid query so that others can share its view. Uses is how often the query names each parameter.
// It changes the query, and returns nil if there is nothing to gain.
func Generalize(query *syntax.Select, uses map[int]int, env Env) *General {
	g := &General{}
	empty, ok := g.split(query, uses, env)
	if !ok {
		return nil
	}
	p := planner{env: env}
	live, page, err := p.live(query, len(g.Free))
	// A join that multiplies rows may be small for one value, and vast for all.
	if err != nil || len(g.Free) > 0 && p.multiplies {
		return nil
	}
	g.Live, g.Absent = *live, empty
	g.Splits = state.Span(len(g.Exprs) + len(g.Free))[len(g.Exprs):]
	// The absent row stands in for the missing side of a change, so a total that changes must be one update.
	if key := live.Shape.Key; empty != nil && (key == nil || len(key) > 0) {
		return nil
	}
	// A time among the keys would close the windows sooner.
	if query.Emit != nil && slices.ContainsFunc(g.Splits, func(c int) bool { return slices.Contains(live.Plan.Shape.Timed, c) }) {
		return nil
	}
	if live.Plan.HasPages {
		g.Page = Page{page}
		within := map[int]int{}
		for _, e := range [...]syntax.Expr{query.Limit, query.Offset} {
			syntax.Walk(e, func(e syntax.Expr) bool {
				if param, ok := e.(*syntax.Param); ok {
					if within[param.Number]++; within[param.Number] == uses[param.Number] {
						g.Free = append(g.Free, param.Number)
					}
				}
				return true
			})
		}
	} else if len(g.Free) == 0 {
		return nil
	}
	return g
}

// split moves the conditions that it can to g.Where. It returns the row, if any,
// that the query gives for a value which no row has.
func (g *General) split(q *syntax.Select, uses map[int]int, env Env) (empty *batch.Batch, ok bool) {
	conditions := []syntax.Expr{q.Where}
	if and, ok := q.Where.(*syntax.Logic); ok && !and.Or {
		conditions = and.Operands
	}
	var kept, moved, by []syntax.Expr
	var items []syntax.SelectItem
	var free []int
	for _, condition := range conditions {
		e, param := equalsParam(condition)
		if e == nil || uses[param.Number] > 1 {
			kept = append(kept, condition)
			continue
		}
		name := "\x00" + strconv.Itoa(len(items)) // SQL text can't spell it
		column := &syntax.ColumnRef{Pos: param.Pos, Name: name}
		moved = append(moved, &syntax.Binary{Pos: param.Pos, Op: "=", Left: column, Right: param})
		by, items, free = append(by, column), append(items, syntax.SelectItem{Expr: e, Alias: syntax.Name{Text: name}}), append(free, param.Number)
	}
	grouped := aggregates(q)
	if items == nil || slices.ContainsFunc(q.GroupBy, isGroupingSet) || grouped && len(q.GroupBy) == 0 && !isPlainTotal(q) {
		return nil, true
	}
	if grouped && len(q.GroupBy) == 0 {
		if empty = rowOverNothing(*q, env); empty == nil {
			return nil, false
		}
		q.Distinct = false // of one row
	}

	partitionWindows(q, items)
	if grouped {
		q.GroupBy = slices.Concat(q.GroupBy, by)
	}
	if len(q.DistinctOn) > 0 {
		q.DistinctOn = slices.Concat(by, q.DistinctOn)
		for i := 0; i < len(by) && len(q.OrderBy) > 0; i++ {
			q.OrderBy = slices.Insert(q.OrderBy, i, syntax.OrderItem{Expr: by[i]})
		}
	}
	q.Items, q.Where, g.Where, g.Free = slices.Concat(q.Items, items), allOf(kept), allOf(moved), free
	return empty, true
}

// equalsParam returns the two sides of a condition that is e = $n, where e is computed from the row alone.
func equalsParam(condition syntax.Expr) (e syntax.Expr, param *syntax.Param) {
	equals, ok := condition.(*syntax.Binary)
	if !ok || equals.Op != "=" {
		return nil, nil
	}
	e = equals.Left
	if param, ok = equals.Right.(*syntax.Param); !ok {
		e = equals.Right
		param, ok = equals.Left.(*syntax.Param)
	}
	isColumn := func(e syntax.Expr) bool { _, ok := e.(*syntax.ColumnRef); return ok }
	if !ok || !contains(isColumn, e) || contains(isParam, e) || contains(syntax.IsSubquery, e) {
		return nil, nil
	}
	return e, param
}

func allOf(conditions []syntax.Expr) syntax.Expr {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return &syntax.Logic{Pos: syntax.Pos(conditions[0].Position()), Operands: conditions}
}

// isGroupingSet reports whether an entry of GROUP BY may stand for the empty set, whose group exists even with no rows.
func isGroupingSet(e syntax.Expr) bool {
	switch e.(type) {
	case *syntax.GroupingSet, *syntax.Row:
		return true
	}
	return false
}

// isPlainTotal reports whether a query without GROUP BY has its one row whenever it has input.
// With HAVING, a LIMIT or an expression that may fail, a missing row could mean something else.
func isPlainTotal(q *syntax.Select) bool {
	var isPlain func(syntax.Expr) bool
	isPlain = func(e syntax.Expr) bool {
		call, ok := e.(*syntax.Call)
		if ok && call.Name == "coalesce" && len(call.Args) == 2 {
			_, isLiteral := call.Args[1].(*syntax.Literal)
			return isLiteral && isPlain(call.Args[0])
		}
		return ok && isGroupCall(call)
	}
	return q.Having == nil && q.Limit == nil && q.Offset == nil && len(q.OrderBy)+len(q.DistinctOn) == 0 &&
		!slices.ContainsFunc(q.Items, func(it syntax.SelectItem) bool { return !isPlain(it.Expr) })
}

// rowOverNothing returns the one row of a plain total when no row meets its WHERE, or nil if that can't be had.
func rowOverNothing(q syntax.Select, env Env) *batch.Batch {
	q.Where = &syntax.Literal{Kind: syntax.Boolean, Text: "false"}
	plan, err := NewPlan(&q, env)
	if err != nil {
		return nil
	}
	flow := plan.Start(1)
	flow.Interrupt = env.Brake
	out := flow.Step(state.Serial(1), make([][]batch.Change, len(plan.Scans)))
	if len(out.Changes) != 1 {
		return nil
	}
	return out.Changes[0].New
}

// partitionWindows adds the items to the PARTITION BY of each of the query's windows.
func partitionWindows(q *syntax.Select, items []syntax.SelectItem) {
	add := func(w *syntax.Window) {
		for i := 0; i < len(items) && w.Base.Text == ""; i++ {
			w.PartitionBy = append(w.PartitionBy, items[i].Expr)
		}
	}
	for _, w := range q.Windows {
		add(w.Window)
	}
	exprs := slices.Clone(q.DistinctOn)
	for _, it := range q.Items {
		exprs = append(exprs, it.Expr)
	}
	for _, by := range q.OrderBy {
		exprs = append(exprs, by.Expr)
	}
	for _, e := range exprs {
		syntax.Walk(e, func(e syntax.Expr) bool {
			if call, ok := e.(*syntax.Call); ok && call.Over != nil {
				add(call.Over)
			}
			return true
		})
	}
}
