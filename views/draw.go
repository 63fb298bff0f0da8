package views

import (
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
)

// A query that runs once may call random() and its kin. The planner moves and repeats expressions, and operators
// compute them again to take a row back, so each such call becomes a column, drawn once for each row.

// draw binds a volatile call.
func (c *clause) draw(call *syntax.Call) (*scalar.Expr, error) {
	e, err := (&scalar.Scope{Params: c.env.Params, Now: c.env.Now, Claims: c.env.Claims, Brake: c.env.Brake}).Bind(call)
	if err != nil {
		return nil, err
	}
	id := c.newColumn(call.Name, e.Type)
	within := c.scope
	c.stage.add(func(rows relation) relation {
		// A subquery that reads outer columns, wherever it does, draws anew for each of their values.
		return &drawRel{embedded{extending(rows, []int{id}, c.refs(within.outer)...)}, rows, id, e, call}
	})
	return c.ref(id), nil
}

func isVolatile(e syntax.Expr) bool {
	call, ok := e.(*syntax.Call)
	return ok && scalar.IsVolatile(call.Name)
}

// bindSetFirst binds the set-returning function of a select list ahead of its volatile calls,
// which are then drawn for each row of the set. An error is left for the item to report.
func (c *clause) bindSetFirst(items []item) {
	var exprs []syntax.Expr
	for _, it := range items {
		exprs = append(exprs, it.expr)
	}
	if !contains(isVolatile, exprs...) {
		return
	}
	contains(func(e syntax.Expr) bool {
		call, ok := e.(*syntax.Call)
		if ok = ok && scalar.IsSetReturning(call.Name); ok {
			_, _ = c.binder().Bind(call)
		}
		return ok
	}, exprs...)
}

// checkDraws fails if the plan makes one call in two places, which would disagree. Each use of a query of WITH is planned anew.
func (p *planner) checkDraws() error {
	seen := map[*syntax.Call]bool{}
	for _, call := range p.drawn {
		if seen[call] {
			return sqlerr.Unsupported(call.Name + " in a query that is read more than once").At(call.Position()).
				WithHint("Insert the rows into a table first, and read them from there.")
		}
		seen[call] = true
	}
	return nil
}

// drawRel adds the column of a volatile call.
type drawRel struct {
	embedded
	input   relation
	id      int
	call    *scalar.Expr
	written *syntax.Call
}

func (r *drawRel) lower(p *planner, want request) flow {
	pushed, rest := want.pushDownTo(r.input.outline().columns)
	f := p.lowerInput(r.input, pushed, rest)
	if rest.needs().has(r.id) {
		if !f.node.shape().AppendOnly {
			f.node = &settle{*f.node.shape(), f.node}
		}
		f, p.drawn = p.extend(f, []int{r.id}, []*scalar.Expr{r.call}), append(p.drawn, r.written)
	}
	return f.filter(rest.conditions)
}

// settle holds its input back until the last step of a query, and then gives its sum, which is only inserts.
type settle struct {
	flowShape
	input node
}

func (n *settle) start(b *builder) operator {
	return &settleOperator{b.start(n.input), state.NewBag(n.Schema.Types())}
}

type settleOperator struct {
	from operator
	sum  *state.Bag
}

func (o *settleOperator) step(s *step) []batch.Change {
	if o.sum.Apply(o.from.step(s)...); s.loading {
		return nil
	}
	return o.sum.Changes(nil)
}

func (o *settleOperator) explain() Operator {
	return Operator{Name: "Settle", Inputs: []Operator{o.from.explain()}}
}
