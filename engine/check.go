package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/views"
)

// check is a CHECK constraint, ready to be evaluated.
type check struct {
	name  string
	expr  syntax.Expr
	bound *scalar.Expr // nil if it reads the clock, and so must be bound for each commit
}

func bindCheck(table *relation, e syntax.Expr, now func() int64) (*scalar.Expr, error) {
	scope := scalar.Scope{Columns: scalar.ScopeOf(table.Name, table.Shape.Schema), Now: now}
	return scope.BindCondition(e, "CHECK")
}

// defineCheck adds a constraint to a table or a stream that is being defined.
func (s *schemaChange) defineCheck(r *relation, c syntax.Constraint) (k check, err error) {
	if err := checkPerRow(c.Check, "check constraints"); err != nil {
		return k, err
	}
	if subquery := findExpr(c.Check, syntax.IsSubquery); subquery != nil {
		return k, sqlerr.New(sqlerr.FeatureNotSupported, "cannot use subquery in check constraint").At(subquery.Position())
	}
	bound, err := bindCheck(r, c.Check, s.db.now)
	if err != nil {
		return k, err
	}
	var columns []string
	bound.EachColumn(func(c int) { columns = append(columns, r.Shape.Schema[c].Name) })
	if columns = slices.Compact(columns); len(columns) > 1 {
		columns = nil
	}
	// The text is copied, so that its tree doesn't keep the request alive.
	declared := commitlog.Check{Text: strings.Clone(c.Text)}
	if declared.Name, err = s.constraintName(r, c, columns, "check"); err != nil {
		return k, err
	}
	if k, err = newCheck(r, declared); err != nil {
		return k, err
	}
	// As in PostgreSQL, a row is checked in the order of the names.
	at, _ := slices.BinarySearchFunc(r.checks, k.name, func(k check, name string) int { return cmp.Compare(k.name, name) })
	r.checks, r.Checks = slices.Insert(r.checks, at, k), slices.Insert(r.Checks, at, declared)
	return k, nil
}

func newCheck(table *relation, declared commitlog.Check) (k check, err error) {
	if k.expr, err = syntax.ParseExpr(declared.Text); err != nil {
		return k, err
	}
	readsClock := false
	k.bound, err = bindCheck(table, k.expr, func() int64 {
		readsClock = true
		return 0
	})
	if k.name = declared.Name; readsClock {
		k.bound, err = nil, nil // it is sound: it has been bound before, to a real time
	}
	return k, err
}

// firstFailing returns the first of the rows for which a check is false or can't be computed, or -1. NULL passes.
func (tx *transaction) firstFailing(table *relation, k check, rows *batch.Batch) (row int, err error) {
	if k.bound == nil {
		if k.bound, err = bindCheck(table, k.expr, tx.now); err != nil {
			return 0, elsewhere(err, "check constraint %q", k.name)
		}
	}
	holds, failures := k.bound.Eval(rows, batch.All(rows.Len), interruptBy(tx.ctx))
	for row := range rows.Len {
		switch {
		case len(failures) > 0 && int(failures[0].Row) == row:
			return row, elsewhere(failures[0].Err, "check constraint %q", k.name)
		case !holds.IsNull(row) && !holds.Bits().Get(row):
			return row, nil
		}
	}
	return -1, nil
}

// runChecks fails, and says at which row, unless the rows pass the table's CHECK constraints.
func (tx *transaction) runChecks(table *relation, rows *batch.Batch) (badRow int, failure error) {
	for _, k := range table.checks {
		row, err := tx.firstFailing(table, k, rows)
		if row < 0 || failure != nil && row >= badRow {
			continue
		}
		if badRow, failure = row, err; err == nil {
			failure = sqlerr.New(sqlerr.CheckViolation, "new row for relation %q violates check constraint %q", table.Name, k.name).
				WithHint("The failing row has %s.", views.Describe(table.Shape.Schema, rows, row))
		}
	}
	return badRow, failure
}

// checkRows holds new rows to the constraints that need no other row: NOT NULL and CHECK.
func (tx *transaction) checkRows(table *relation, rows *batch.Batch) error {
	for c := range rows.Cols {
		if err := checkColumnNotNull(table, rows, c); err != nil {
			return err
		}
	}
	_, err := tx.runChecks(table, rows)
	return err
}

func checkColumnNotNull(table *relation, rows *batch.Batch, c int) error {
	if column := &table.Shape.Schema[c]; column.NotNull {
		if row := firstNull(&rows.Cols[c]); row >= 0 {
			return sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", column.Name, table.Name).
				WithHint("The failing row has %s.", views.Describe(table.Shape.Schema, rows, row))
		}
	}
	return nil
}

func firstNull(v *batch.Vector) int {
	for row := 0; v.Valid != nil && row < v.Len; row++ {
		if v.IsNull(row) {
			return row
		}
	}
	return -1
}

func errContainsNulls(table *relation, column types.Column) *sqlerr.Error {
	return sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", column.Name, table.Name)
}

// validateCheck holds the rows that a table has to a new constraint.
func (tx *transaction) validateCheck(table *relation, k check) error {
	for rows, err := range tx.scan(table, nil) {
		if err != nil {
			return err
		}
		switch row, err := tx.firstFailing(table, k, rows); {
		case err != nil:
			return err
		case row >= 0:
			return sqlerr.New(sqlerr.CheckViolation, "check constraint %q of relation %q is violated by some row", k.name, table.Name).
				WithHint("The failing row has %s.", views.Describe(table.Shape.Schema, rows, row))
		}
	}
	return nil
}
