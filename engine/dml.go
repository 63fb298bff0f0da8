package engine

import (
	"cmp"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// dml resolves INSERT, UPDATE, DELETE and TRUNCATE. A statement reads all that it needs before it adds any edit.
type dml struct {
	*access
	tx     *transaction
	params []types.Value
}

// scope returns a scope with a table's columns under each of the names.
func (d dml) scope(table *relation, names ...string) *scalar.Scope {
	scope := &scalar.Scope{Params: d.params, Now: d.tx.now, Claims: d.who.claims, Brake: d.brake}
	for _, name := range names {
		scope.Columns = append(scope.Columns, scalar.ScopeOf(name, table.Shape.Schema)...)
	}
	return scope
}

func aliasOf(ref *syntax.TableRef) string { return cmp.Or(ref.Alias.Text, ref.Name) }

// update resolves an UPDATE, or with nothing to set, a DELETE.
func (d dml) update(command syntax.Command, st *syntax.Update) (result StatementResult, err error) {
	table, err := d.findWritable(st.Table.RelationName, false)
	if err != nil {
		return result, err
	}
	set, err := newSetList(table, st.Set)
	if err != nil {
		return result, err
	}
	d.changed, d.command = st.Table.RelationName, command
	var changes []batch.Change
	if st.From != nil && st.Returning != nil {
		changes, result.Rows, err = d.reader().joinAndReturn(table, st, set)
	} else {
		if st.From != nil || hasSubquery(st.Where) || setHasSubquery(st.Set) {
			changes, _, err = d.reader().join(table, st, set, nil)
		} else {
			changes, err = d.matching(table, st, set)
		}
		if err == nil && st.Returning != nil {
			result.Rows, err = d.returning(table, st.Table, st.Returning, newRows(changes))
		}
	}
	if err == nil && command == syntax.ForUpdate {
		_, err = d.checkNew(table, command, true, newRows(changes))
	}
	if err != nil {
		return result, err
	}
	result.Command, result.Count = command.String(), countRows(changes)
	if len(set.columns) == 0 {
		d.tx.commit.add(edit{table, changes, true})
		return result, nil
	}
	return result, d.tx.replace(table, changes, set.columns)
}

// matching returns the changes of a statement that reads nothing but its own table. It needs no plan.
func (d dml) matching(table *relation, st *syntax.Update, set setList) (changes []batch.Change, err error) {
	scope := d.scope(table, aliasOf(st.Table))
	values, condition, err := set.bind(scope, table, st.Where)
	if err != nil {
		return nil, err
	}
	condition = scalar.And(d.reached(table, d.command), condition)
	for rows, err := range d.tx.scan(table, condition) {
		if err == nil {
			changes, err = d.appendChange(changes, table, set, values, condition, rows)
		}
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// appendChange appends the change to those rows that meet a condition. Further columns may follow the table's.
func (d dml) appendChange(changes []batch.Change, table *relation, set setList, values []*scalar.Expr, condition *scalar.Expr, rows *batch.Batch) ([]batch.Change, error) {
	if condition != nil {
		sel, failures := condition.Select(rows, batch.All(rows.Len), nil, d.brake)
		if rows = rows.Select(sel); rows == nil || len(failures) > 0 {
			return changes, firstFailure(failures)
		}
	}
	vectors, err := d.evalAll(values, rows)
	if err != nil {
		return nil, err
	}
	c := batch.Change{Old: firstColumns(rows, len(table.Shape.Schema))}
	c.New, err = d.tx.assign(table, set, c.Old, vectors)
	return append(changes, c), err
}

func (d dml) truncate(st *syntax.Truncate) error {
	for _, name := range st.Names {
		table, err := d.findWritable(name, false)
		if err != nil {
			return err
		}
		if d.isBound(table) {
			return errAdminOnly("TRUNCATE of a protected table").At(name.Position()).WithHint("DELETE removes the rows that the policies allow.")
		}
		if err := d.tx.truncate(table); err != nil {
			return err
		}
		for c, column := range table.defaults {
			if st.RestartIdentity && column.counter != nil {
				d.tx.moveCounter(table, c, 0)
			}
		}
	}
	return nil
}

func (tx *transaction) truncate(table *relation) error {
	var changes []batch.Change
	for rows, err := range tx.scan(table, nil) {
		if err != nil {
			return err
		}
		changes = append(changes, batch.Change{Old: rows})
	}
	tx.commit.add(edit{table, changes, true})
	return nil
}

func firstFailure(failures []scalar.Failure) error {
	if len(failures) == 0 {
		return nil
	}
	return failures[0].Err
}

func (d dml) evalAll(exprs []*scalar.Expr, rows *batch.Batch) ([]batch.Vector, error) {
	vectors := make([]batch.Vector, len(exprs))
	var made memory.Tally
	for i, e := range exprs {
		var failures []scalar.Failure
		if vectors[i], failures = e.Eval(rows, batch.All(rows.Len), d.brake); len(failures) > 0 {
			return nil, failures[0].Err
		}
		made.Add(len(vectors[i].Data))
	}
	return vectors, nil
}

func firstColumns(rows *batch.Batch, n int) *batch.Batch {
	if n == len(rows.Cols) {
		return rows
	}
	return &batch.Batch{Len: rows.Len, Cols: slices.Clone(rows.Cols[:n])}
}

// newRows returns the new side of each change, or the old one of a delete.
func newRows(changes []batch.Change) []*batch.Batch {
	batches := make([]*batch.Batch, len(changes))
	for i, c := range changes {
		batches[i] = c.Rows()
	}
	return batches
}

// split copies the given rows of a result, which may be long, into batches.
func split(rows *batch.Batch, order []int32) (batches []*batch.Batch) {
	for part := range slices.Chunk(order, batch.MaxRows) {
		batches = append(batches, rows.Take(part))
	}
	return batches
}

// setList is the assignments of SET. The columns that come after those with a value are set to DEFAULT.
type setList struct {
	columns []int
	values  []syntax.Expr
}

func newSetList(table *relation, assignments []syntax.Assignment) (set setList, err error) {
	var defaults []int
	for _, a := range assignments {
		named, err := table.columns([]syntax.Name{a.Column})
		if err != nil {
			return set, err
		}
		c := named[0]
		switch _, isDefault := a.Value.(*syntax.Default); {
		case slices.Contains(set.columns, c) || slices.Contains(defaults, c):
			return set, sqlerr.New(sqlerr.SyntaxError, "multiple assignments to same column %q", a.Column.Text).At(a.Column.Position())
		case isDefault:
			defaults = append(defaults, c)
		case table.Defaults[c].Identity == syntax.IdentityAlways:
			return set, sqlerr.New(sqlerr.GeneratedAlways, "column %q can only be updated to DEFAULT", a.Column.Text).At(a.Column.Position())
		default:
			set.columns, set.values = append(set.columns, c), append(set.values, a.Value)
		}
	}
	set.columns = append(set.columns, defaults...)
	return set, nil
}

// bind binds the values, and a condition that may be nil.
func (s setList) bind(scope *scalar.Scope, table *relation, where syntax.Expr) (values []*scalar.Expr, condition *scalar.Expr, err error) {
	values = make([]*scalar.Expr, len(s.values))
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = scope.BindAssignment(s.values[i], table.Shape.Schema[s.columns[i]])
	}
	if err == nil && where != nil {
		condition, err = scope.BindCondition(where, "WHERE")
	}
	return values, condition, err
}

// assign returns the old rows with the assignments made, given a vector for each value. With none to make, it returns nil.
func (tx *transaction) assign(table *relation, set setList, old *batch.Batch, values []batch.Vector) (fresh *batch.Batch, err error) {
	if len(set.columns) == 0 {
		return nil, nil
	}
	fresh = &batch.Batch{Len: old.Len, Cols: slices.Clone(old.Cols)}
	for i, c := range set.columns {
		if i < len(set.values) {
			fresh.Cols[c] = values[i]
		} else if fresh.Cols[c], err = tx.defaults(table, c, old.Len); err != nil {
			return nil, err
		}
	}
	return fresh, nil
}
