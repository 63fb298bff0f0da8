package engine

import (
	"slices"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/session"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// staged is a statement of an open transaction, with what it did.
type staged struct {
	statement syntax.Statement
	params    []types.Value
	footprint *footprint // of the transaction

	result   StatementResult
	edits    []stagedEdit
	drawn    []stagedDraw
	policies *policies // that allowed the edits
	wasRead  bool      // a later statement has run a query, which may have shown its rows
	notices  int
	bytes    int
}

// stagedEdit names its table, since the transaction's DDL makes that anew in each replay.
type stagedEdit struct {
	table   string
	shape   state.Shape
	changes []batch.Change
}

// stagedDraw is where a statement left the counter of an identity column.
type stagedDraw struct {
	table string
	commitlog.Counter
}

// statementBytes is what a staged statement counts for beyond its rows and parameters.
const statementBytes = 2 << 10

func (w *staged) size() int {
	_, returned, _ := event.Unpack(w.result.Rows)
	bytes := statementBytes + returned.Size()
	for _, p := range w.params {
		bytes += len(p.Text)
	}
	for _, e := range w.edits {
		for _, c := range e.changes {
			bytes += c.Size()
		}
	}
	return bytes
}

// record runs the statement in a rehearsal, and keeps what it does.
func (w *staged) record(tx *transaction, c catalog) (err error) {
	tx.rehearsal = &rehearsal{}
	before := tx.commit.savepoint()
	if w.result, err = tx.exec(c, w.statement, w.params); err == nil {
		w.keep(tx, c, before)
	}
	return err
}

// recordApart is record without the writes before it. It reports whether that made no difference.
func (w *staged) recordApart(tx *transaction, c catalog) bool {
	tx.rehearsal = &rehearsal{avoid: w.footprint}
	before := tx.commit.savepoint()
	result, err := tx.exec(c, w.statement, w.params)
	if err != nil || tx.rehearsal.met || w.footprint.meetsEdits(tx, tx.commit.edits[before.edits:]) {
		return false
	}
	// A row that ON CONFLICT passes over leaves no edit to tell its keys by.
	if st, ok := w.statement.(*syntax.Insert); ok && st.OnConflict != nil && (st.Query != nil || result.Count < len(st.Rows)) {
		return false
	}
	w.result = result
	w.keep(tx, c, before)
	return true
}

func (w *staged) keep(tx *transaction, c catalog, before savepoint) {
	w.edits, w.drawn, w.policies = nil, nil, tx.db.access(tx.ctx, callerOf(tx.ctx), c).policies
	for _, e := range tx.commit.edits[before.edits:] {
		w.edits = append(w.edits, stagedEdit{e.table.Name, e.table.Shape, e.changes})
		w.footprint.add(tx, e)
	}
	for _, m := range tx.commit.moves[before.moves:] {
		for _, name := range tablesWritten([]syntax.Statement{w.statement}) {
			if c[name].ID == m.Table {
				w.drawn = append(w.drawn, stagedDraw{name, m.Counter})
			}
		}
		w.footprint.restarts = w.footprint.restarts || m.Last == 0
	}
}

// replay makes the statement's edits again. If another commit has changed their rows, the statement runs afresh, as if
// it had waited for that commit. That stands only if the client can't have seen anything that is now untrue.
func (w *staged) replay(tx *transaction, c catalog) error {
	before := tx.commit.savepoint()
	if w.repeat(tx, c) {
		return nil
	}
	tx.commit.rollBack(before)
	result, err := tx.exec(c, w.statement, w.params)
	if err != nil {
		return elsewhere(err, "an earlier statement of the transaction")
	}
	if w.wasRead || result.Count != w.result.Count || !sameRows(result.Rows, w.result.Rows) {
		return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").WithHint("Run the transaction again.")
	}
	w.keep(tx, c, before)
	return nil
}

// repeat makes the edits as they were kept, and reports whether they all still fit.
func (w *staged) repeat(tx *transaction, c catalog) bool {
	a := tx.db.access(tx.ctx, callerOf(tx.ctx), c)
	if a.policies != w.policies {
		return false
	}
	for _, e := range w.edits {
		table, err := a.findWritable(syntax.RelationName{Name: e.table}, e.shape.AppendOnly)
		if err != nil || !slices.Equal(table.Shape.Schema, e.shape.Schema) || !tx.repeat(table, e.changes) {
			return false
		}
	}
	for _, d := range w.drawn {
		table := c[d.table]
		if table == nil || d.Column >= len(table.defaults) || table.defaults[d.Column].counter == nil {
			return false
		}
		last := d.Last
		if last != 0 { // it is no restart, and others may have drawn since
			last = max(last, *table.defaults[d.Column].counter)
		}
		tx.moveCounter(table, d.Column, last)
	}
	return true
}

// repeat makes the changes of one edit, if the table still has their old rows and takes their new ones.
func (tx *transaction) repeat(table *relation, changes []batch.Change) bool {
	var old, fresh []*batch.Batch
	for _, c := range changes {
		if c.Old != nil {
			old = append(old, c.Old)
		}
		if c.New != nil {
			if fresh = append(fresh, c.New); tx.checkRows(table, c.New) != nil {
				return false
			}
		}
	}
	if len(old) > 0 {
		if !tx.holds(table, old) {
			return false
		}
		gone := make([]batch.Change, len(old))
		for i, rows := range old {
			gone[i].Old = rows
		}
		tx.commit.add(edit{table, gone, true})
	}
	if len(fresh) == 0 {
		return true
	}
	fresh, rejected := tx.admit(table, fresh, nil)
	if rejected > 0 {
		tx.notices = append(tx.notices, rejectedNotice(table, rejected))
	}
	_, err := tx.insert(table, fresh)
	return err == nil
}

// holds reports whether a table has all of some rows, each as often as it is given.
func (tx *transaction) holds(table *relation, batches []*batch.Batch) bool {
	wanted := tally{}
	for _, rows := range batches {
		wanted.add(rows)
	}
	if table.Shape.Key != nil {
		for _, c := range found(tx.lookUp(table, batches, false)) {
			wanted.remove(c.Old)
		}
		return len(wanted) == 0
	}
	for rows, err := range tx.scan(table, nil) {
		if err != nil {
			return false
		}
		if wanted.remove(rows); len(wanted) == 0 {
			return true
		}
	}
	return false
}

// tally counts rows that are written alike.
type tally map[string]int

func (t tally) add(rows *batch.Batch) {
	columns := state.Span(len(rows.Cols))
	for _, row := range batch.All(rows.Len) {
		t[identify(rows, columns, row)]++
	}
}

// remove passes over the rows that it doesn't have.
func (t tally) remove(rows *batch.Batch) {
	columns := state.Span(len(rows.Cols))
	for _, row := range batch.All(rows.Len) {
		if id := identify(rows, columns, row); t[id] > 1 {
			t[id]--
		} else {
			delete(t, id)
		}
	}
}

func sameRows(a, b Rows) bool {
	if a.Len() != b.Len() || a.Len() == 0 {
		return a.Len() == b.Len()
	}
	rest := tally{}
	_, rows, sel := event.Unpack(a)
	rest.add(rows.Select(sel))
	_, rows, sel = event.Unpack(b)
	rest.remove(rows.Select(sel))
	return len(rest) == 0
}

// copy resolves COPY FROM. As in PostgreSQL, it may give values to an identity column.
func (d dml) copy(st *session.Copy) (StatementResult, error) {
	result, err := d.insertRows(insertOf(st), func(table *relation, insert *syntax.Insert) (batches []*batch.Batch, err error) {
		columns, err := copyColumns(table, insert)
		if err != nil {
			return nil, err
		}
		for _, given := range st.Rows {
			if !slices.Equal(given.Types(), types.Pick(table.Shape.Schema, columns).Types()) {
				return nil, sqlerr.New(sqlerr.SerializationFailure, "%s was redefined during COPY", table.describe())
			}
			rows := &batch.Batch{Len: given.Len, Cols: make([]batch.Vector, len(table.Shape.Schema))}
			for i, c := range columns {
				rows.Cols[c] = given.Cols[i]
			}
			if err := d.complete(table, rows); err != nil {
				return nil, err
			}
			batches = append(batches, rows)
		}
		return batches, nil
	})
	result.Command = "COPY"
	return result, err
}

// insertOf returns the INSERT, without its rows, that a COPY amounts to.
func insertOf(st *session.Copy) *syntax.Insert {
	return &syntax.Insert{Pos: st.Pos, Table: &syntax.TableRef{RelationName: st.Table}, Columns: st.Columns}
}

func copyColumns(table *relation, st *syntax.Insert) ([]int, error) {
	if st.Columns == nil {
		return state.Span(len(table.Shape.Schema)), nil
	}
	return table.columns(st.Columns)
}
