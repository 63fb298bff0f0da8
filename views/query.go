package views

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
)

// Limits bounds a query.
type Limits struct {
	// ResultBytes bounds the result, which is held whole, and what joins make of one piece of the input.
	ResultBytes int
	// Check is asked now and then whether to go on, given what the present step has made, and what the query holds besides.
	Check func(made int, held func() int) error
	// Interrupt is the flow's.
	Interrupt scalar.Brake
}

// ErrFanOut is the error for a step that makes more than a limit.
func ErrFanOut(limit int) error {
	return sqlerr.New(sqlerr.LimitExceeded, "the query makes more than %d bytes of a few rows", limit).
		WithHint("Look for a join that lacks a condition, or raise --max-result-bytes.")
}

// Query computes the result once, by feeding the rows of each of the plan's Scans to a new flow as inserts.
// A row that can't be computed fails the query.
func (p *Plan) Query(rows func(scan int) iter.Seq2[*batch.Batch, error], limits Limits) (*batch.Batch, error) {
	return p.query(p.Start(1), rows, limits)
}

// Analyze is Query that returns how the result was computed, and how many rows it has. See Flow.Timer.
func (p *Plan) Analyze(rows func(scan int) iter.Seq2[*batch.Batch, error], limits Limits, timer func() int64) (Operator, int, error) {
	flow := p.Start(1)
	flow.Timer = timer
	result, err := p.query(flow, rows, limits)
	if err != nil {
		return Operator{}, 0, err
	}
	return flow.Explain(), result.Len, nil
}

func (p *Plan) query(flow *Flow, rows func(scan int) iter.Seq2[*batch.Batch, error], limits Limits) (_ *batch.Batch, err error) {
	defer sqlerr.Contain(&err) // a sort may be given up
	r := result{plan: p, flow: flow, faults: Faults{}, limits: limits}
	r.flow.Brake, r.flow.Interrupt, r.flow.Loading = r.brake, limits.Interrupt, true
	if !p.Shape.AppendOnly {
		r.sum = state.NewBag(p.root.shape().Schema.Types())
	}
	inputs := make([][]batch.Change, len(p.Scans))
	if err := r.step(inputs); err != nil {
		return nil, err
	}
	for scan := 0; scan < len(inputs) && !r.isFinal(); scan++ {
		var pacer Pacer
		for b, err := range rows(scan) {
			if err == nil {
				err = pacer.Feed(b, func(piece *batch.Batch) (int, bool, error) {
					inputs[scan] = []batch.Change{{New: piece}}
					err := r.step(inputs)
					return r.flow.Made(), !r.isFinal(), err
				})
			}
			if err != nil {
				return nil, err
			}
			if r.isFinal() {
				break
			}
		}
		inputs[scan] = nil
	}
	if r.flow.Loading = false; !r.isFinal() {
		if err := r.step(inputs); err != nil {
			return nil, err
		}
	}
	return r.finish()
}

func (r *result) brake(made int) error {
	if made > r.limits.ResultBytes {
		return ErrFanOut(r.limits.ResultBytes)
	}
	return r.limits.Check(made, func() int { return r.bytes })
}

func (r *result) step(inputs [][]batch.Change) error {
	out := r.flow.Step(state.Serial(1), inputs)
	if out.Err != nil {
		return out.Err
	}
	if r.add(out); r.bytes > r.limits.ResultBytes {
		return sqlerr.New(sqlerr.LimitExceeded, "the result is larger than %d bytes", r.limits.ResultBytes).
			WithHint("Add a LIMIT, subscribe to get the rows in batches, or raise --max-result-bytes.")
	}
	return r.limits.Check(0, func() int { return r.bytes + r.flow.Size() })
}

type result struct {
	plan   *Plan
	limits Limits
	flow   *Flow
	faults Faults
	sum    *state.Bag // nil if no row is ever taken back; then the rows are in parts
	parts  []*batch.Batch
	rows   int
	bytes  int
}

func (r *result) add(out Output) {
	r.faults.Add(out.Faults)
	if r.sum != nil {
		r.sum.Apply(out.Changes...)
		r.bytes = r.sum.Size()
		return
	}
	for _, c := range out.Changes {
		r.parts, r.rows, r.bytes = append(r.parts, c.New), r.rows+c.Len(), r.bytes+c.Size()
	}
	// Under a LIMIT, rows that are already too far down can go.
	if end := r.plan.page.end; r.rows > 2*end+4*batch.MaxRows {
		best := arrange(r.concat(), r.plan.order, page{end: end}, r.limits.Interrupt)
		r.parts, r.rows, r.bytes = []*batch.Batch{best}, best.Len, best.Size()
	}
}

// isFinal reports whether further input could make no difference.
func (r *result) isFinal() bool {
	return r.sum == nil && (len(r.faults) > 0 || len(r.plan.order) == 0 && r.rows >= r.plan.page.end)
}

func (r *result) concat() *batch.Batch {
	return batch.Concat(r.plan.root.shape().Schema.Types(), r.parts)
}

func (r *result) finish() (*batch.Batch, error) {
	if len(r.faults) > 0 {
		f := slices.MinFunc(slices.Collect(maps.Keys(r.faults)), func(a, b Fault) int {
			return cmp.Or(cmp.Compare(a.Row, b.Row), cmp.Compare(a.Message, b.Message))
		})
		return nil, sqlerr.New(f.Code, "%s", f.Message).WithHint("The failing row has %s.", f.Row)
	}
	if r.sum != nil {
		for _, c := range r.sum.Changes(nil) {
			r.parts = append(r.parts, c.New)
		}
	}
	rows := arrange(r.concat(), r.plan.order, r.plan.page, r.limits.Interrupt)
	return rows.Project(state.Span(len(r.plan.Shape.Schema))), nil
}
