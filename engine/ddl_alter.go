package engine

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
)

// alter defines the next version of a table or a stream, into which the backfill copies the rows.
// UNIQUE alone needs none: it is an index.
func (s *schemaChange) alter(st *syntax.AlterTable) error {
	old, err := s.catalog.findAny(st.Name)
	switch {
	case err != nil && st.IfExists:
		s.notice(sqlerr.Notice, "%s, skipping", sqlerr.From(err).Message)
		return nil
	case err != nil:
		return err
	case old.Kind != st.Kind && (old.Kind == syntax.Table || old.Kind == syntax.Stream):
		return wrongKind(old, st.Kind).At(st.Name.Position()).WithHint("Use ALTER %s.", old.Kind)
	case old.Kind != st.Kind:
		return wrongKind(old, st.Kind).At(st.Name.Position())
	}
	if err := s.objects.checkUnowned(old); err != nil && s.ctx.Value(bySource{}) == nil {
		return sqlerr.From(err).At(st.Name.Position())
	}
	next := old.nextVersion()
	next.Shape, next.KeyName, next.inputs = old.Shape, old.KeyName, []*relation{old}
	next.Shape.Schema, next.Defaults, next.defaults = slices.Clone(old.Shape.Schema), slices.Clone(old.Defaults), slices.Clone(old.defaults)
	next.Timing, next.timeline = old.Timing, old.timeline
	next.Checks, next.checks = slices.Clone(old.Checks), slices.Clone(old.checks)
	constraints, err := s.addColumns(next, st.Add)
	if err != nil {
		return err
	}
	constraints = append(constraints, st.Constraints...)
	checks, err := s.defineConstraints(next, constraints)
	switch {
	case err != nil:
		return err
	case next.gainsKey() && keyWithin(next.Shape.Key, len(old.Shape.Schema)) == nil:
		return sqlerr.Unsupported("adding a column to the primary key").At(st.Position()).
			WithHint("Add the column first, and the key in a later request.")
	case len(next.Shape.Schema) == len(old.Shape.Schema) && len(checks) == 0 && !next.gainsKey():
		return s.addUnique(old, constraints)
	}
	s.then(func(tx *transaction) error { return tx.finishAlter(next, checks) })
	if err := s.supersede(old, next); err != nil {
		return err
	}
	return s.addUnique(next, constraints)
}

// addColumns returns the constraints of the columns that it did not skip.
func (s *schemaChange) addColumns(next *relation, columns []syntax.AddColumn) (constraints []syntax.Constraint, err error) {
	for _, add := range columns {
		if next.Shape.Schema.Index(add.Name.Text) < 0 {
			if err := s.defineColumn(next, add.ColumnDef); err != nil {
				return nil, err
			}
			constraints = append(constraints, add.Constraints...)
			continue
		}
		exists := sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", add.Name.Text, next.Name)
		if !add.IfNotExists {
			return nil, exists.At(add.Name.Position())
		}
		s.notice(exists.Code, "%s, skipping", exists.Message)
	}
	return constraints, nil
}

// gainsKey reports whether r, which is being built, has a primary key that the version before it lacks.
func (r *relation) gainsKey() bool { return r.Shape.Key != nil && r.inputs[0].Shape.Key == nil }

// copyRows makes in r the net change of the version before it.
//
// A keyed store can't hold a key twice. So the copy stops at the first change that breaks a new key, and finishAlter fails.
func (r *relation) copyRows(run state.Runner, changes []batch.Change, now int64) []batch.Change {
	if changes = r.widen(changes); !r.gainsKey() {
		return r.store.Apply(run, changes, true, now)
	}
	var gone []batch.Change
	var fresh []*batch.Batch
	for rows, weight := range batch.Sides(changes) {
		if weight < 0 {
			gone = append(gone, batch.Change{Old: rows})
			continue
		}
		fresh = append(fresh, rows)
		r.keyBroken = r.keyBroken || slices.ContainsFunc(r.Shape.Key, func(c int) bool { return firstNull(&rows.Cols[c]) >= 0 })
	}
	if r.keyBroken || len(changes) == 0 {
		return nil
	}
	r.store.Apply(run, gone, true, now)
	matches := r.overlay.Find(run, state.Lookup{Batches: fresh, Key: r.Shape.Key, SkipPending: true})
	if r.keyBroken = slices.ContainsFunc(matches, func(m state.Match) bool { return len(m.Found)+len(m.Repeated) > 0 }); r.keyBroken {
		return nil
	}
	if r.store.Apply(run, inserts(fresh), true, now); len(gone) == 0 {
		return changes
	}
	return state.Sum(changes, r.Shape.Key)
}

// widen gives changes of the version before r the columns that r added.
func (r *relation) widen(changes []batch.Change) []batch.Change {
	wide := make([]batch.Change, len(changes))
	for i, c := range changes {
		var added []batch.Vector
		for _, d := range r.Defaults[len(c.Rows().Cols):] {
			added = append(added, batch.Repeat(d.Fill, c.Len()))
		}
		wide[i] = c.Map(func(b *batch.Batch) *batch.Batch { return &batch.Batch{Len: b.Len, Cols: slices.Concat(b.Cols, added)} })
	}
	return wide
}

// finishAlter does the part of ALTER that depends on the statements before it. The checks are those that it adds.
func (tx *transaction) finishAlter(next *relation, checks []check) error {
	if next.gainsKey() {
		if err := tx.validateUnique(next.inputs[0], next.KeyName, next.Shape.Key, true); err != nil {
			return err
		}
		if next.keyBroken {
			return sqlerr.New(sqlerr.WrongState, "the rows of %s broke the new primary key before this request or while it ran", next.describe()).
				WithHint("Mend the rows in one request, and add the key in the next.")
		}
	}
	tx.commit.moveEdits(next)
	err := tx.fillColumns(next)
	for i := 0; i < len(checks) && err == nil; i++ {
		err = tx.validateCheck(next, checks[i])
	}
	return err
}

// moveEdits hands a table's edits on to its next version. The commit must have no other write.
func (c *commit) moveEdits(next *relation) {
	c.db.gate.Lock()
	defer c.db.gate.Unlock()
	old := next.inputs[0]
	next.lostRows = old.hasAged()
	changes := next.widen(old.overlay.Pending())
	if next.gainsKey() { // on their way, the edits may have held a key twice
		changes = state.Sum(changes, next.Shape.Key)
	}
	old.discard(old.overlay.Len())
	if c.edits = slices.DeleteFunc(c.edits, func(e edit) bool { return e.table == old }); len(changes) > 0 {
		c.edits = append(c.edits, edit{next, changes, false})
		next.overlay.Push(changes...)
	}
}

// fillColumns gives the rows their values in the added columns whose defaults vary, and holds the others to NOT NULL.
func (tx *transaction) fillColumns(wide *relation) error {
	var set setList
	empty := -1
	for c := len(wide.inputs[0].defaults); c < len(wide.defaults); c++ {
		if wide.defaults[c].varies {
			set.columns = append(set.columns, c)
		} else if wide.Shape.Schema[c].NotNull && wide.Defaults[c].Fill.Null && empty < 0 {
			empty = c
		}
	}
	if len(set.columns) == 0 && empty < 0 {
		return nil
	}
	var changes []batch.Change
	for rows, err := range tx.scan(wide, nil) {
		switch {
		case err != nil:
			return err
		case empty >= 0:
			return errContainsNulls(wide, wide.Shape.Schema[empty]).WithHint("Give the column a DEFAULT.")
		case wide.Kind == syntax.Stream:
			return sqlerr.Unsupported("adding a column with a different value for each row to a stream that has rows")
		}
		fresh, err := tx.assign(wide, set, rows, nil)
		if err != nil {
			return err
		}
		changes = append(changes, batch.Change{Old: rows, New: fresh})
	}
	return tx.replace(wide, changes, set.columns)
}
