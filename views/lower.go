package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/types"
)

// request is what is wanted of a relation.
type request struct {
	columns    ids
	conditions []*scalar.Expr // that its rows must meet, to be checked in this order

	// domain is how a correlated subquery is computed for all outer rows at once. It has each distinct value
	// of the columns that the subquery reads from outside. The answer must have those columns too,
	// and for each of their values the rows that the relation gives with that value.
	domain *flow
}

// needs returns the columns that it takes to answer the request and compute some expressions.
func (r request) needs(exprs ...*scalar.Expr) ids {
	return idsOf(r.columns, readBy(r.conditions...), readBy(exprs...), r.domainIDs())
}

func (r request) domainIDs() []int {
	if r.domain == nil {
		return nil
	}
	return r.domain.ids
}

// pushDown splits the conditions into those that can be left to the input, and the request with the others.
func (r request) pushDown(can func(*scalar.Expr) bool) (pushed []*scalar.Expr, rest request) {
	rest = request{columns: r.columns, domain: r.domain}
	for _, e := range r.conditions {
		if can(e) {
			pushed = append(pushed, e)
		} else {
			rest.conditions = append(rest.conditions, e)
		}
	}
	return pushed, rest
}

// pushDownTo is pushDown for the conditions that read no other columns than these and the domain's.
func (r request) pushDownTo(columns ids) (pushed []*scalar.Expr, rest request) {
	return r.pushDown(idsOf(columns, r.domainIDs()).covers)
}

// lower returns a flow with at least the columns wanted and the domain's.
func (p *planner) lower(r relation, want request) flow {
	want.columns = want.columns.within(r.outline().columns)
	if want.domain != nil && len(r.outline().free) == 0 && !meetsDomainFirst(r, want) {
		return p.joinAll([]relation{r}, want)
	}
	return r.lower(p, want)
}

// lowerInput lowers the input of a relation that computes some expressions and is left with the request rest.
func (p *planner) lowerInput(input relation, pushed []*scalar.Expr, rest request, exprs ...*scalar.Expr) flow {
	needs := rest.needs(exprs...)
	return p.lower(input, request{needs, pushed, rest.domain}).narrow(needs)
}

func (r *scanRel) lower(p *planner, want request) flow {
	n := &scan{flowShape: flowShape{Shape: r.source.Shape, net: true}, index: len(p.scans), source: r.source.ID, name: r.name}
	f, s := flow{n, r.ids}, Scan{Source: r.source.ID}
	if p.env.once() {
		n.AppendOnly, s.Condition = true, scalar.And(r.policy, f.place(scalar.And(want.conditions...)))
	} else {
		n.frontiers, n.extent = scanFrontiers(n.index, r.source.Shape), extentOf(r.source.Shape)
		p.readsTimed = p.readsTimed || len(n.frontiers) > 0
		s.Guard = scalar.And(r.policy, f.place(guardOf(want.conditions)))
	}
	p.scans, p.readings = append(p.scans, s), p.readings+1
	f.node = newFilter(n, r.policy) // an operator of its own, which no condition of the query can overtake
	return f.narrow(want.needs()).filter(want.conditions)
}

// guardOf returns those of a filter's conditions that it checks before any that can fail or that reads the clock.
func guardOf(conditions []*scalar.Expr) *scalar.Expr {
	early, _ := splitAtClock(scalar.And(conditions...).Conjuncts(), func(*scalar.Expr) bool { return false })
	if at := slices.IndexFunc(early, (*scalar.Expr).CanFail); at >= 0 {
		early = early[:at]
	}
	return scalar.And(early...)
}

func (r *builtRel) lower(_ *planner, want request) flow { return r.flow.filter(want.conditions) }

func (r *sharedRel) lower(p *planner, want request) flow {
	f, ok := r.lowered[want.domain]
	if !ok {
		before := p.readings
		f = p.lowerInput(r.input, nil, request{columns: r.is.columns, domain: want.domain}).share()
		r.lowered[want.domain], r.readings = f, p.readings-before
	} else {
		p.readings += min(r.readings, 1)
	}
	return f.filter(want.conditions)
}

func (r *filterRel) lower(p *planner, want request) flow {
	want.conditions = slices.Concat(r.conditions, want.conditions)
	if want.domain == nil || r.input.outline().canFail { // a condition may guard what can fail in the input
		return p.lower(r.input, want)
	}
	early, late := holdBack(want.conditions, idsOf(want.domainIDs()))
	return p.lower(r.input, request{idsOf(want.columns, readBy(late...)), early, want.domain}).filter(late)
}

func (r *mapRel) lower(p *planner, want request) flow {
	pushed, rest := want.pushDownTo(r.input.outline().columns)
	added, exprs := wanted(rest.needs(), r.ids, r.exprs)
	return p.extend(p.lowerInput(r.input, pushed, rest, exprs...), added, exprs).filter(rest.conditions)
}

// wanted returns the ids that are needed, and the items that go with them.
func wanted[T any](needs ids, all []int, items []T) (kept []int, keptItems []T) {
	for i, id := range all {
		if needs.has(id) {
			kept, keptItems = append(kept, id), append(keptItems, items[i])
		}
	}
	return kept, keptItems
}

// substitute replaces each of some columns in the conditions by the expression that goes with it.
func substitute(conditions []*scalar.Expr, columns []int, exprs []*scalar.Expr) []*scalar.Expr {
	replaced := make([]*scalar.Expr, len(conditions))
	for i, e := range conditions {
		replaced[i] = e.Rewrite(func(c *scalar.Expr) *scalar.Expr {
			if at := slices.Index(columns, c.Column); at >= 0 {
				return exprs[at]
			}
			return c
		})
	}
	return replaced
}

// sameInGroups returns the columns among keys on which a condition holds either for a whole group or for none of it.
// A condition can tell 1.0 from 1.00, so a type with forms is not among them.
func sameInGroups(keys []*scalar.Expr) (columns ids) {
	for _, key := range keys {
		if key.Op == scalar.OpColumn && !key.Type.HasForms() {
			columns = append(columns, key.Column)
		}
	}
	return idsOf(columns)
}

func (r *groupRel) lower(p *planner, want request) flow {
	var pushed []*scalar.Expr
	if len(r.keys) > 0 {
		pushed, want = want.pushDownTo(sameInGroups(p.refs(r.keyIDs)))
		pushed = substitute(pushed, r.keyIDs, r.keys)
	}
	callIDs, calls := wanted(want.needs(), r.callIDs, r.calls)
	in := p.lowerInput(r.input, pushed, request{domain: want.domain}, groupInputs(r.keys, calls)...)
	if want.domain != nil && len(r.keys) == 0 {
		// There is a group for each value of the domain, even with no rows, so each gets one row that no call counts.
		isReal := p.newColumn("counted", types.Boolean.Type())
		in = p.unite(p.extend(in, []int{isReal}, []*scalar.Expr{scalar.NewConst(types.Value{Type: types.Boolean.Type(), Bool: true})}), *want.domain)
		for i := range calls {
			calls[i] = calls[i].filtered(p.ref(isReal))
		}
	}
	in, keyAt := p.computeGroups(in, slices.Concat(p.refs(want.domainIDs()), r.keys), calls)
	groups := siteIf(slices.ContainsFunc(calls, aggregateCall.canFail), p.emitting(newAggregate(in.node, keyAt, calls)), want.domainIDs())
	return flow{groups, slices.Concat(want.domainIDs(), r.keyIDs, callIDs)}.filter(want.conditions)
}

// computeGroups makes columns of some keys, whose positions it returns, and of the calls' inputs, whose positions it sets.
func (p *planner) computeGroups(in flow, keys []*scalar.Expr, calls []aggregateCall) (_ flow, keyAt []int) {
	in, at := p.compute(in, groupInputs(keys, calls))
	keyAt, at = at[:len(keys)], at[len(keys):]
	for i := range calls {
		calls[i].columns, at = at[:len(calls[i].inputs)], at[len(calls[i].inputs):]
	}
	return in, keyAt
}

func (r *unionRel) lower(p *planner, want request) flow {
	var inputs []node
	columns, _ := wanted(want.columns, r.ids, r.ids)
	for i, input := range r.inputs {
		_, from := wanted(want.columns, r.ids, r.from[i])
		before := p.readings
		f := p.lower(input, request{idsOf(from), substitute(want.conditions, r.ids, p.refs(r.from[i])), want.domain})
		p.hasConstantRows = p.hasConstantRows || p.readings == before
		inputs = append(inputs, f.pick(slices.Concat(want.domainIDs(), from)).node)
	}
	return flow{newUnion(inputs), slices.Concat(want.domainIDs(), columns)}
}

// arrange computes the keys of an ordering, and then further expressions, as columns of a flow.
// Each value of the domain is a partition of its own.
func (p *planner) arrange(f flow, o ordering, want request, further []*scalar.Expr) (_ flow, partition []int, order []sortKey, at []int) {
	o.partition = slices.Concat(p.refs(want.domainIDs()), o.partition)
	f, at = p.compute(f, slices.Concat(o.exprs(), further))
	partition, at = at[:len(o.partition)], at[len(o.partition):]
	for i, by := range o.order {
		order = append(order, sortKey{at[i], by.desc, by.nullsFirst})
	}
	return f, partition, order, at[len(order):]
}

func (r *topRel) lower(p *planner, want request) flow {
	pushed, rest := want.pushDownTo(sameInGroups(r.partition))
	f, partition, order, _ := p.arrange(p.lowerInput(limitByPage(r), pushed, rest, r.exprs()...), r.ordering, want, nil)
	f.node = p.emitting(newTop(f.node, partition, order, r.page))
	return f.filter(rest.conditions)
}

func (r *windowRel) lower(p *planner, want request) flow {
	input, conditions := p.limitByRank(r, want)
	want.conditions = conditions
	added, calls := wanted(want.needs(), r.ids, r.calls)
	if len(calls) == 0 {
		return p.lower(input, want)
	}
	pushed, rest := want.pushDownTo(sameInGroups(r.partition))
	f := p.lowerInput(input, pushed, rest, windowInputs(r.ordering, calls)...)
	f, partition, order, at := p.arrange(f, r.ordering, want, windowInputs(ordering{}, calls))
	for i := range calls {
		calls[i].columns, at = at[:len(calls[i].inputs)], at[len(calls[i].inputs):]
	}
	n := siteIf(anyCallCanFail(calls), p.emitting(newWindow(f.node, partition, order, calls)), f.ids)
	return flow{n, slices.Concat(f.ids, added)}.filter(rest.conditions)
}

func (r *expandRel) lower(p *planner, want request) flow {
	pushed, rest := want.pushDownTo(r.input.outline().columns)
	f, args := p.compute(p.lowerInput(r.input, pushed, rest, r.call.Args...), r.call.Args)
	// The arguments are often large, so they are repeated only if something reads them.
	kept, at := wanted(rest.needs(), f.ids, f.positions(f.ids))
	n := &site{node: newExpand(f.node, at, r.call, args, types.Pick(p.columns, r.ids)), ids: f.ids}
	return flow{n, slices.Concat(kept, r.ids)}.filter(rest.conditions)
}

func (r *repeatRel) lower(p *planner, want request) flow {
	f, times := p.compute(p.lowerInput(r.input, want.conditions, request{columns: want.columns, domain: want.domain}, r.times), []*scalar.Expr{r.times})
	kept := idsOf(want.columns, want.domainIDs())
	return flow{newRepeat(pick(f.node, append(f.positions(kept), times...))), kept}
}
