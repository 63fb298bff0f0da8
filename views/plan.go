// Package views plans SELECT statements and keeps their results current.
//
// A Plan is a tree of relational operators. A Flow is a plan with its state: it takes the changes
// of its inputs and gives the change of its result, at a cost that follows those changes.
// Batches in, batches out: nothing here starts a goroutine, reads a clock or does I/O.
package views

import (
	"cmp"
	"slices"

	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// Source is a relation that a query can read.
type Source struct {
	ID    uint32
	Shape state.Shape
}

// Env is what a query is planned against.
type Env struct {
	Resolve func(syntax.RelationName) (Source, error)
	Params  []types.Value
	// Now is set for a query that runs once, with Plan.Query, and nil for a view.
	Now func() int64
	// Claims is the caller's, and nil for a view that is nobody's.
	Claims scalar.Claims
	// Brake, if set, can give up the folding of constants, and the ordering of joins.
	Brake scalar.Brake
	// Policy, if set, gives the condition that a relation's rows must meet before the query sees them, or nil.
	// It is on the relation's own columns, and must not be able to fail.
	Policy func(syntax.RelationName) *scalar.Expr
	// Targets, if set, are the columns that the result will be stored in. Its first columns are converted for them.
	Targets []types.Column
}

func (e *Env) once() bool { return e.Now != nil }

// Scan is one place where a plan reads a relation.
type Scan struct {
	Source uint32
	// Condition, on the relation's own columns, is met by every row that can matter.
	// It is set only for queries that run once, and may be nil.
	Condition *scalar.Expr
	// Guard is the same for a view: a row that doesn't meet it changes nothing, not even the faults. It cannot fail.
	Guard *scalar.Expr
}

// Plan is a query that has been checked and arranged for running. It never changes.
type Plan struct {
	Shape state.Shape // of the result
	Scans []Scan
	// HasPages says that the result is only what is on the pages that are open; see Flow.Pages.
	HasPages bool
	// JoinsOnArrival says that the result depends on when rows came, and so can't be computed again from the inputs.
	JoinsOnArrival bool

	root  node // its columns after those of Shape are sort keys
	order []sortKey
	page  page
}

// NewPlan plans a query.
func NewPlan(query *syntax.Select, env Env) (*Plan, error) {
	p := planner{env: env}
	b, err := p.query(query, nil)
	if err == nil {
		err = b.convert(func(c int, e *scalar.Expr) (*scalar.Expr, error) {
			if c < len(env.Targets) {
				return scalar.Assign(e, env.Targets[c])
			}
			return settled(e)
		})
	}
	if err != nil {
		return nil, err
	}
	plan := &Plan{page: wholePage}
	rows, exprs, names := b.cut(), b.exprs, b.names
	// A query that runs once is sorted and cut at the end, which needs no state.
	if env.once() {
		if !b.page.withTies {
			rows, plan.page = b.rows, b.page
		}
		for _, by := range b.order {
			column := indexOfExpr(exprs, by.expr)
			if column < 0 {
				column, exprs, names = len(exprs), append(exprs, by.expr), append(names, "?column?")
			}
			plan.order = append(plan.order, sortKey{column, by.desc, by.nullsFirst})
		}
	}
	if root := p.lowerResult(rows, exprs, names); env.once() {
		plan.root, plan.Shape, plan.Scans = root, root.shape().Shape, p.scans
	} else {
		p.finishView(plan, root)
	}
	if len(exprs) > len(b.exprs) {
		plan.Shape.Schema, plan.Shape.Key = plan.Shape.Schema[:len(b.exprs)], nil
	}
	return plan, cmp.Or(p.refusal, p.checkDraws())
}

// finishView completes a plan that is to be maintained.
func (p *planner) finishView(plan *Plan, root node) {
	plan.root, plan.Shape, plan.Scans = root, root.shape().Shape, p.scans
	plan.Shape.Timed = root.shape().frontiers.columns()
	plan.JoinsOnArrival = p.joinsOnArrival
	// An append-only view is a stream, whose rows age out. Those that come from no stream must not.
	if len(p.scans) == 0 || p.hasConstantRows {
		plan.Shape.AppendOnly = false
	}
	// A stream has no key, which would keep its rows from ageing out.
	if plan.Shape.AppendOnly {
		plan.Shape.Key = nil
	}
	// A view depends on every relation that it names, even one that turned out to make no difference.
	for _, id := range p.sources {
		if !slices.ContainsFunc(plan.Scans, func(s Scan) bool { return s.Source == id }) {
			plan.Scans = append(plan.Scans, Scan{Source: id})
		}
	}
}

// lowerResult returns the node that computes expressions from some rows.
func (p *planner) lowerResult(rows relation, exprs []*scalar.Expr, names []string) node {
	f, placed := p.lower(rows, request{columns: readBy(exprs...)}), make([]*scalar.Expr, len(exprs))
	for i, e := range exprs {
		placed[i] = f.place(e)
	}
	return newProject(f.node, placed, names)
}

// A node is an operator as planned.
type node interface {
	shape() *flowShape
	// start returns the operator with empty state.
	start(*builder) operator
}

// builder is what the nodes of one flow are started with.
type builder struct {
	parts   int
	shared  map[*shared]*sharedOperator
	sides   []*storedSide // those whose indexes could be shared
	sites   []*site
	clocks  []*clockOperator
	catches map[*flowShape]bool // the sites whose failures are caught

	interrupt scalar.Brake // for the expressions that containers evaluate
}

func newBuilder(parts int) *builder {
	return &builder{parts: parts, shared: map[*shared]*sharedOperator{}, catches: map[*flowShape]bool{}}
}

// flowShape describes what flows out of a node.
type flowShape struct {
	state.Shape
	// net says that in one step no key changes twice, and no row is both deleted and inserted.
	net       bool
	frontiers frontiers // these, and not Timed, say which columns have one
}

func (s *flowShape) shape() *flowShape { return s }

// positions inverts a list of kept columns; a column that was not kept is at -1.
func positions(kept []int, width int) []int {
	at := make([]int, width)
	for c := range at {
		at[c] = -1
	}
	for i, c := range kept {
		if at[c] < 0 {
			at[c] = i
		}
	}
	return at
}

// moveKey returns a key with its columns at new positions, or nil if one of them is gone.
func moveKey(key, at []int) []int {
	if key == nil {
		return nil
	}
	moved := types.Pick(at, key)
	for _, c := range moved {
		if c < 0 {
			return nil
		}
	}
	return moved
}
