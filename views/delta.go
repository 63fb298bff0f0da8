package views

import (
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/types"
)

// delta collects, a row at a time, what a step deletes and inserts. How much that will be isn't known,
// so the rows go to scratch batches that have grown in earlier steps, and are copied out at their final size.
type delta struct {
	step    *step
	plan    *partitioning
	open    [2]openBatch // deletes, then inserts
	changes []batch.Change
	// charged says that the rows count against the step's brake, as one may be copied into many.
	charged bool
}

type openBatch struct {
	rows     *batch.Batch
	failures []scalar.Failure
}

// keptOpenBytes bounds a scratch batch between steps.
const keptOpenBytes = 1 << 20

// room returns the batch for one more row with the sign of weight.
func (d *delta) room(weight int) *openBatch {
	side := types.Bit(weight > 0)
	open := &d.open[side]
	if open.rows == nil {
		open.rows = batch.New(d.plan.Schema.Types(), 0)
	} else if open.rows.Len == batch.MaxRows {
		d.flush(side)
	}
	return open
}

func (d *delta) flush(side uint64) {
	open, weight := &d.open[side], 2*int64(side)-1
	if open.rows == nil || open.rows.Len == 0 {
		return
	}
	if d.charged {
		if d.step.charge(open.rows); d.step.isOverdrawn() {
			panic(d.step.run.failure.Load()) // which the brake contains
		}
	}
	rows := open.rows.Clone()
	sel := d.step.report(d.plan.shape(), open.failures, d.plan.input.shape().Schema, rows, batch.All(rows.Len), weight)
	if len(sel) > 0 {
		d.changes = append(d.changes, batch.Weighted(rows.Select(sel), weight))
	}
	open.rows.Len, open.failures = 0, nil
	for c := range open.rows.Cols {
		truncate(&open.rows.Cols[c])
	}
}

// start readies the delta for a step, which finish ends.
func (d *delta) start(s *step, plan *partitioning) *delta {
	d.step, d.plan = s, plan
	return d
}

func (d *delta) finish() (changes []batch.Change) {
	for side := range d.open {
		if d.flush(uint64(side)); d.open[side].rows.Size() > keptOpenBytes {
			d.open[side].rows = nil
		}
	}
	changes, d.changes, d.step = d.changes, nil, nil
	return changes
}
