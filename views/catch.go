package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// A subquery is computed for all outer rows, whether or not they come to read it. So what fails inside one
// is not reported there. It is caught, and travels as a row to the expression that reads the subquery, which fails
// in turn. An outer row that CASE or OR keeps from reading it is unharmed, and none sees a value that lacks a row.

// failureSchema is how a failure travels: its error, and the row that it happened on.
var failureSchema = types.Schema{{Name: "failure", Type: types.Text.Type()}, {Name: "failed_on", Type: types.Text.Type()}}

// catchRel has the one row of its input, and NULL in the columns of failure.
// If anything fails in computing that row, it has the first failure and otherwise NULLs.
type catchRel struct {
	embedded
	input   relation
	failure []int // by failureSchema
}

func (p *planner) newCatchRel(input relation) *catchRel {
	r := &catchRel{input: input, failure: p.newColumns(failureSchema)}
	r.is = extending(input, r.failure)
	r.is.canFail = false
	return r
}

// raising returns an expression that fails where it would read a column of the input, if that has failed.
func (r *catchRel) raising(p *planner, e *scalar.Expr) *scalar.Expr {
	reason, row := p.ref(r.failure[0]), p.ref(r.failure[1])
	works := mustCompose("$1 IS NULL", reason)
	return e.Rewrite(func(c *scalar.Expr) *scalar.Expr {
		if !r.is.columns.has(c.Column) {
			return c
		}
		return scalar.NewCase(works, c, scalar.NewFailure(c.Type, reason, row))
	})
}

func (r *catchRel) lower(p *planner, want request) flow {
	needs, domain := want.needs(), want.domainIDs()
	rows := p.lowerInput(r.input, nil, request{columns: needs, domain: want.domain}).only(needs).share()
	nulls := slices.Repeat([]*scalar.Expr{scalar.NewConst(types.Null(types.Text.Type()))}, len(r.failure))
	failed := r.failures(p, rows, want.domain)
	if failed == nil {
		return p.extend(rows, r.failure, nulls).filter(want.conditions)
	}
	first, mark := p.firstFailures(p.unite(failed[0], failed[1:]...), domain, r.failure).share(), p.newColumn("failed", types.Boolean.Type())
	sound := p.markJoin(rows, first, nil, mark, needs).filter([]*scalar.Expr{mustCompose("NOT $1", p.ref(mark))})
	all := p.unite(p.extend(sound.only(needs), r.failure, nulls), first)
	all.node.shape().Key = all.positions(domain)
	return all.filter(want.conditions)
}

// failures claims the sites among rows, and returns flows that have their failures for each value of the domain.
// A row that lacks some of the domain's columns is part of the subquery for all their values, and fails them all.
func (r *catchRel) failures(p *planner, rows flow, domain *flow) (flows []flow) {
	var domainIDs ids
	if domain != nil {
		domainIDs = idsOf(domain.ids)
	}
	for _, s := range sitesOf(rows, domain) {
		if s.caughtBy != nil && s.caughtBy != r {
			continue // it belongs to a subquery within
		}
		s.caughtBy = r
		known := domainIDs.within(idsOf(s.ids))
		columns := slices.Concat([]int(known), r.failure)
		n := &caught{after: rows.node, site: s, kept: flow{ids: s.ids}.positions(known)}
		n.Schema = types.Pick(p.columns, columns)
		f := flow{n, columns}
		if len(known) < len(domainIDs) {
			f = p.innerJoin(*domain, p.firstFailures(f, known, r.failure), nil, idsOf(domainIDs, r.failure))
		}
		flows = append(flows, f)
	}
	return flows
}

// firstFailures keeps one row for each value of some columns, which doesn't depend on the order of arrival.
func (p *planner) firstFailures(f flow, by, failure []int) flow {
	f.node = newTop(f.node, f.positions(by), []sortKey{{column: f.positions(failure)[0]}}, page{end: 1})
	return f
}

// site marks a node at which rows can fail.
type site struct {
	node
	ids      []int     // of the first columns of the rows that it reports
	caughtBy *catchRel // nil if its failures are faults of the flow
}

// siteIf returns the node, as a site if it can fail.
func siteIf(canFail bool, n node, reported []int) node {
	if !canFail {
		return n
	}
	return &site{node: n, ids: reported}
}

func (n *site) start(b *builder) operator {
	b.sites = append(b.sites, n)
	return n.node.start(b)
}

// sitesOf returns the sites that rows come through after the domain, which may be nil.
// It walks the nodes by starting them with no partitions, and so with no state.
func sitesOf(rows flow, domain *flow) []*site {
	b := newBuilder(0)
	if domain != nil {
		domain.node.start(b)
	}
	b.sites = nil
	rows.node.start(b)
	return b.sites
}

// caught gives a row for each failure at a site: some columns of the row that failed, and then failureSchema.
type caught struct {
	flowShape
	after node // shared; stepping it steps the site
	site  *site
	kept  []int
}

func (n *caught) start(b *builder) operator {
	b.catches[n.site.shape()] = true
	return &caughtOperator{n, b.start(n.after)}
}

type caughtOperator struct {
	*caught
	from operator
}

func (o *caughtOperator) step(s *step) (out []batch.Change) {
	o.from.step(s)
	for _, f := range s.caught[o.site.shape()] {
		failed, added := make([]int32, len(f.failures)), batch.New(failureSchema.Types(), len(f.failures))
		for i, failure := range f.failures {
			failed[i] = failure.Row
			added.Cols[0].AppendValue(types.Value{Type: types.Text.Type(), Text: scalar.SpellFailure(failure.Err)})
			added.Cols[1].AppendValue(types.Value{Type: types.Text.Type(), Text: Describe(f.schema, f.rows, int(failure.Row))})
		}
		out = append(out, batch.Weighted(pairUp(0, f.rows.Project(o.kept).Take(failed), added.Cols), f.weight))
	}
	return state.Sum(out, nil) // failures are reported in no order, so one may go before it has come
}

func (o *caughtOperator) explain() Operator {
	return Operator{Name: "Failures", Inputs: []Operator{o.from.explain()}}
}
