package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

func (j *joinRel) lower(p *planner, want request) flow {
	switch {
	case j.kind == syntax.InnerJoin && !j.isLateral():
		leaves, conditions := flatten(j)
		want.conditions = slices.Concat(conditions, want.conditions)
		return p.joinAll(leaves, want)
	case j.kind == markJoin && !want.needs().has(j.mark):
		return p.lower(j.left, want)
	}
	var toLeft, toRight []*scalar.Expr
	on := request{conditions: j.on}
	if j.kind != syntax.FullJoin {
		toLeft, want = want.pushDownTo(j.left.outline().columns)
		if j.kind == syntax.InnerJoin {
			on.conditions, want.conditions = slices.Concat(on.conditions, want.conditions), nil
		}
		toRight, on = on.pushDown(j.right.outline().columns.covers)
	}
	free, needs := j.right.outline().free, want.needs(on.conditions...)
	left := p.lowerInput(j.left, toLeft, request{columns: idsOf(needs, free), domain: want.domain})
	rightWant := request{columns: needs}
	switch {
	case j.kind == syntax.FullJoin:
		rightWant.domain = want.domain
	case len(free) > 0:
		left, rightWant.domain = p.domainOf(left, free)
	}
	right := p.lowerInput(j.right, toRight, rightWant)

	var joined flow
	switch j.kind {
	case syntax.InnerJoin:
		joined = p.innerJoin(left, right, on.conditions, want.needs())
	case markJoin:
		joined = p.markJoin(left, right, on.conditions, j.mark, want.needs())
	default:
		joined = p.outerJoin(left, right, on.conditions, j.kind == syntax.FullJoin, want.needs())
	}
	return joined.filter(want.conditions)
}

// domainOf returns the distinct values of some columns of f, and f as it is to be joined with them.
// A subquery may tell 1.0 from 1.00, so a value with forms goes together with its text.
// The values come while the flow is loading, so that the join with them is paced like any other.
func (p *planner) domainOf(f flow, columns ids) (flow, *flow) {
	exprs := p.refs(columns)
	for _, e := range exprs {
		if e.Type.HasForms() {
			exprs = append(exprs, mustCompose("$1::text", e))
		}
	}
	f, at := p.compute(f, exprs)
	f = f.share()
	domain := flow{newPromptAggregate(f.node, at, nil), types.Pick(f.ids, at)}.share()
	return f, &domain
}

// flatten returns the relations and conditions of a tree of inner joins, among which any order will do.
func flatten(r relation) (leaves []relation, conditions []*scalar.Expr) {
	switch r := r.(type) {
	case *filterRel:
		leaves, conditions = flatten(r.input)
		return leaves, append(conditions, r.conditions...)
	case *joinRel:
		if r.kind == syntax.InnerJoin && !r.isLateral() {
			left, leftConditions := flatten(r.left)
			right, rightConditions := flatten(r.right)
			return append(left, right...), slices.Concat(leftConditions, rightConditions, r.on)
		}
	}
	return []relation{r}, nil
}

// joinAll joins relations in the order written, except that each waits until a condition connects it,
// by an equality if any can. Every condition is checked as soon as its columns are there.
func (p *planner) joinAll(leaves []relation, want request) flow {
	own, isCorrelated := make([][]*scalar.Expr, len(leaves)), false
	for i, leaf := range leaves {
		own[i], want = want.pushDown(leaf.outline().columns.covers)
	}
	var waiting []flow
	for i, leaf := range leaves {
		leafWant := request{columns: want.needs()}
		if len(leaf.outline().free) > 0 {
			leafWant.domain, isCorrelated = want.domain, true
		}
		waiting = append(waiting, p.lowerInput(leaf, own[i], leafWant))
	}
	if want.domain != nil && !isCorrelated {
		waiting = slices.Insert(waiting, 0, *want.domain)
	}
	tree, waiting := waiting[0], waiting[1:]
	for len(waiting) > 0 {
		next, best := 0, 0
		for i := 0; i < len(waiting) && !p.isGivenUp(); i++ {
			if strength := connection(tree, waiting[i], want.conditions); strength > best {
				next, best = i, strength
			}
		}
		f := waiting[next]
		waiting = slices.Delete(waiting, next, next+1)
		var on []*scalar.Expr
		on, want = want.pushDown(idsOf(tree.ids, f.ids).covers)
		tree = p.innerJoin(tree, f, on, want.needs())
	}
	return tree.filter(want.conditions)
}

// isGivenUp reports whether the plan will be refused anyway, as it is once the brake fails.
func (p *planner) isGivenUp() bool {
	if p.refusal == nil && p.env.Brake != nil {
		p.refusal = p.env.Brake()
	}
	return p.refusal != nil
}

// connection returns 0 if no condition relates the flows, and more the better an index serves their join.
func connection(a, b flow, conditions []*scalar.Expr) int {
	on, _ := request{conditions: conditions}.pushDown(idsOf(a.ids, b.ids).covers)
	switch {
	case len(matchOn(a, b, on).keys[0]) > 0:
		return 2 + int(equalLink)
	case len(on) > 0:
		return 1 + int(bestLink(a, b, on))
	}
	return 0
}

// markJoin returns the left rows, with a column that says whether each has a match.
// That holds after every step, even while the flow is loading: the key of an outer join depends on it.
func (p *planner) markJoin(left, right flow, conditions []*scalar.Expr, mark int, needs ids) flow {
	m := matchOn(left, right, conditions)
	compared := comparedColumns(m.rest)
	if len(m.rest) > 0 {
		// Which values have a match, of the left columns that decide it, is a matter of equality again.
		var values *flow
		left, values = p.domainOf(left, idsOf(readBy(conditions...), right.ids).within(idsOf(left.ids)))
		own, rest := request{conditions: conditions}.pushDown(idsOf(values.ids).covers)
		right = p.semiJoin(values.filter(own), right, rest.conditions)
		m = matchOn(left, right, nil)
	}
	l, leftIDs := p.sideOf(left, m.keys[0], m.nullSafe, needs)
	r, _ := p.sideOf(right, m.keys[1], m.nullSafe, nil)
	times := p.joinTimes(left, right, m)
	times.setExpiry(0, &l)
	times.setExpiry(1, &r)
	if l.expiry != nil && compared.has(l.ids[l.expiry.deadline.Column]) {
		l.expiry.nullMatches = false
	}
	return times.carryLeft(flow{newMark(l, r), append(leftIDs, mark)})
}

// outerJoin is the inner join, and the rows without a match, padded with NULLs.
func (p *planner) outerJoin(left, right flow, conditions []*scalar.Expr, full bool, needs ids) flow {
	left, right = left.share(), right.share()
	unmatched := func(f, other flow) flow {
		mark := p.newColumn("matched", types.Boolean.Type())
		return p.markJoin(f, other, conditions, mark, needs).filter([]*scalar.Expr{mustCompose("NOT $1", p.ref(mark))})
	}
	inner := p.innerJoin(left, right, conditions, needs).only(needs)
	if full {
		return p.unitePadded(inner, unmatched(left, right), unmatched(right, left))
	}
	all := p.unitePadded(inner, unmatched(left, right))
	// A left row is either matched or padded, so a key of the inner join that tells the left rows apart still holds.
	if key, leftKey := inner.key(), left.key(); key != nil && leftKey != nil && len(idsOf(leftKey).without(idsOf(key))) == 0 {
		all.node.shape().Key = all.positions(key)
	}
	return all
}

// unitePadded is unite, with the frontiers of the columns that some flows lack: a frontier says nothing of NULLs.
func (p *planner) unitePadded(inner flow, padded ...flow) flow {
	all := p.unite(inner, padded...)
	for id, own := range inner.frontiers() {
		list := []frontier{own}
		for _, f := range padded {
			if slices.Contains(f.ids, id) {
				list = append(list, f.frontiers()[id])
			}
		}
		all.node.shape().setFrontier(slices.Index(all.ids, id), earliest(list...))
	}
	return all
}
