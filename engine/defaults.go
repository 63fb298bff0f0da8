package engine

import (
	"math"
	"slices"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// columnDefault gives a column its value where a write gives none. The zero value gives NULL.
type columnDefault struct {
	expr syntax.Expr
	// counter is the last value that an identity column was given. It belongs to the sequencer's
	// resolving stage, and all versions of the table share it.
	counter *int64
	varies  bool // from row to row of one statement
}

// identityLimits has the last value of each type that an identity column may have.
var identityLimits = map[types.ID]int64{types.Smallint: math.MaxInt16, types.Integer: math.MaxInt32, types.Bigint: math.MaxInt64}

func bindDefault(e syntax.Expr, column types.Column, now int64) (*scalar.Expr, error) {
	if err := checkPerRow(e, "DEFAULT expressions"); err != nil {
		return nil, err
	}
	refused := findExpr(e, func(e syntax.Expr) bool {
		_, isColumn := e.(*syntax.ColumnRef)
		return isColumn || syntax.IsSubquery(e)
	})
	if refused != nil {
		what := "column reference"
		if syntax.IsSubquery(refused) {
			what = "subquery"
		}
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "cannot use %s in DEFAULT expression", what).At(refused.Position())
	}
	scope := scalar.Scope{Now: func() int64 { return now }, Claims: embedder.claims}
	return scope.BindAssignment(e, column)
}

// defaults returns the default values of a column for n rows.
func (tx *transaction) defaults(table *relation, c, n int) (batch.Vector, error) {
	d, column := table.defaults[c], table.Shape.Schema[c]
	switch {
	case d.counter != nil:
		return tx.draw(table, c, n)
	case d.expr == nil:
		return batch.Repeat(types.Null(column.Type), n), nil
	}
	scope := scalar.Scope{Now: tx.now, Claims: callerOf(tx.ctx).claims}
	bound, err := scope.BindAssignment(d.expr, column)
	var values batch.Vector
	if err == nil {
		var failures []scalar.Failure
		values, failures = bound.Eval(&batch.Batch{Len: n}, batch.All(n), interruptBy(tx.ctx))
		err = firstFailure(failures)
	}
	if err != nil {
		return values, elsewhere(err, "default of column %q", column.Name)
	}
	return values, nil
}

// elsewhere is for an error in SQL that came with an earlier request, where its position would mislead.
func elsewhere(err error, format string, args ...any) error {
	failure := sqlerr.From(err).Within(format, args...)
	failure.Position = 0
	return failure
}

// withDefaults returns the rows with a column's default in place of the selected values.
func (tx *transaction) withDefaults(table *relation, rows *batch.Batch, c int, sel []int32) (*batch.Batch, error) {
	if len(sel) == 0 {
		return rows, nil
	}
	values, err := tx.defaults(table, c, len(sel))
	if err != nil {
		return nil, err
	}
	if len(sel) < rows.Len {
		both, order := rows.Cols[c].Take(batch.All(rows.Len)), slices.Clone(batch.All(rows.Len))
		both.AppendRows(&values, batch.All(len(sel)))
		for i, row := range sel {
			order[row] = int32(rows.Len + i)
		}
		values = both.Take(order)
	}
	filled := &batch.Batch{Len: rows.Len, Cols: slices.Clone(rows.Cols)}
	filled.Cols[c] = values
	return filled, nil
}

// move is a step of an identity column's counter.
type move struct {
	commitlog.Counter
	counter *int64
	before  int64
}

// undo takes back a restart. Values that were drawn stay used, as in PostgreSQL, so that an insert
// which met a key that was written by hand gets past it the next time.
func (m move) undo() {
	if m.Last == 0 {
		*m.counter = m.before
	}
}

func (tx *transaction) moveCounter(table *relation, c int, last int64) {
	counter := table.defaults[c].counter
	tx.commit.moves = append(tx.commit.moves, move{commitlog.Counter{Table: table.ID, Column: c, Last: last}, counter, *counter})
	*counter = last
}

// draw returns the next n values of an identity column.
func (tx *transaction) draw(table *relation, c, n int) (batch.Vector, error) {
	column, last := table.Shape.Schema[c], *table.defaults[c].counter
	if limit := identityLimits[column.Type.ID]; int64(n) > limit-last {
		return batch.Vector{}, sqlerr.New(sqlerr.SequenceLimitExceeded, "column %q of %s has reached its maximum value (%d)", column.Name, table.describe(), limit)
	}
	tx.moveCounter(table, c, last+int64(n))
	values := batch.NewVector(column.Type, n)
	for i := range n {
		values.Ints()[i] = last + int64(i) + 1
	}
	return values, nil
}
