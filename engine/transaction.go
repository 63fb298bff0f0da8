package engine

import (
	"context"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/session"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/ring0"
	"github.com/viewd-db/viewd/views"
)

// transaction is one write while it is resolved: turned into the rows that it deletes and inserts,
// given the tables as all earlier writes leave them. Only one is resolved at a time.
type transaction struct {
	db      *DB
	ctx     context.Context
	commit  *commit
	alone   bool // see write
	notices []*sqlerr.Error
	// redefined is, in a transaction with DDL, the catalog as the current write sees it.
	redefined catalog
	objects   objects    // the same
	rehearsal *rehearsal // nil unless it is one; see openSession
}

func (tx *transaction) now() int64 { return tx.commit.timestamp }

func (tx *transaction) exec(c catalog, statement syntax.Statement, params []types.Value) (result StatementResult, err error) {
	d := dml{tx: tx, access: tx.db.access(tx.ctx, callerOf(tx.ctx), c), params: params}
	switch st := statement.(type) {
	case *syntax.Select:
		return d.reader().query(st)
	case *syntax.Show, *syntax.Explain:
		if query, _ := queryOf(st); query != nil {
			return d.reader().analyze(query)
		}
		if show, ok := st.(*syntax.Show); ok && show.What == "policies" && tx.redefined != nil {
			return tx.objects.policies().show(), nil
		}
		return tx.db.inspect(d.access, st, views.Env{Params: params, Now: tx.now})
	case *syntax.Insert:
		return d.insert(st)
	case *syntax.Update:
		return d.update(syntax.ForUpdate, st)
	case *syntax.Delete:
		return d.update(syntax.ForDelete, &syntax.Update{Pos: st.Pos, Table: st.Table, From: st.Using, Where: st.Where, Returning: st.Returning})
	case *syntax.Truncate:
		result.Command, err = "TRUNCATE TABLE", d.truncate(st)
	case *session.Copy:
		return d.copy(st)
	case *internalStatement:
		return st.run(tx, c)
	default:
		err = sqlerr.New(sqlerr.FeatureNotSupported, "SUBSCRIBE cannot run as a statement").
			At(statement.Position()).WithHint("Use Subscribe in Go, or the subscribe op over the WebSocket.")
	}
	return result, err
}

// lookUp finds the rows of a keyed table that have the batches' keys. A large look-up runs on the reactors.
func (tx *transaction) lookUp(table *relation, batches []*batch.Batch, last bool) (matches []state.Match) {
	db, rows := tx.db, 0
	for _, b := range batches {
		rows += b.Len
	}
	db.gate.Lock()
	defer db.gate.Unlock()
	tx.commit.busy += db.pool.Run(db.shouldSpread(&table.meter, rows, false), func(step *ring0.Step) {
		step.Flow = table.Name
		matches = table.overlay.Find(step, state.Lookup{Batches: batches, Key: table.Shape.Key, Last: last})
	}, db.applier.drain)
	return matches
}

// insert adds rows whose keys must be new. If one isn't, it also returns that row's position among all.
func (tx *transaction) insert(table *relation, batches []*batch.Batch) (badRow int, err error) {
	changes := inserts(batches)
	if badRow, err = tx.checkPrimaryKey(table, batches); err == nil {
		badRow, err = tx.checkUnique(table, changes)
	}
	if err == nil {
		tx.commit.add(edit{table, changes, true})
	}
	return badRow, err
}

// checkPrimaryKey fails unless the rows' primary keys are new, and then also returns the position of the first that isn't.
func (tx *transaction) checkPrimaryKey(table *relation, batches []*batch.Batch) (badRow int, err error) {
	if table.Shape.Key == nil {
		return 0, nil
	}
	first, at := -1, 0
	for _, m := range tx.lookUp(table, batches, false) {
		for _, sel := range [][]int32{m.Found, m.Repeated} {
			if len(sel) > 0 && (first < 0 || m.Batch < first || m.Batch == first && int(sel[0]) < at) {
				first, at = m.Batch, int(sel[0])
			}
		}
	}
	if first < 0 {
		return 0, nil
	}
	return countRows(inserts(batches[:first])) + at, errDuplicate(table.KeyName, describeKey(table, table.Shape.Key, batches[first], at))
}

func inserts(batches []*batch.Batch) []batch.Change {
	changes := make([]batch.Change, len(batches))
	for i, b := range batches {
		changes[i].New = b
	}
	return changes
}

// missing returns, as inserts, the rows for which a look-up found nothing.
func missing(batches []*batch.Batch, matches []state.Match) (changes []batch.Change) {
	for _, m := range matches {
		if len(m.Missing) > 0 {
			changes = append(changes, batch.Change{New: batches[m.Batch].Select(m.Missing)})
		}
	}
	return changes
}

// found returns the rows that a look-up found, each as replaced by the row that it was found for.
func found(matches []state.Match) (changes []batch.Change) {
	for _, m := range matches {
		if len(m.Found) > 0 {
			changes = append(changes, m.Change)
		}
	}
	return changes
}

// replace makes updates, in which the given columns may have changed.
func (tx *transaction) replace(table *relation, updates []batch.Change, columns []int) error {
	for _, c := range updates {
		if err := tx.checkRows(table, c.New); err != nil {
			return err
		}
	}
	key := table.Shape.Key
	if !slices.ContainsFunc(columns, func(c int) bool { return slices.Contains(key, c) }) {
		_, err := tx.checkUnique(table, updates)
		if err == nil {
			tx.commit.add(edit{table, updates, key != nil})
		}
		return err
	}
	// The old rows all go first, so keys may take each other's places.
	tx.commit.add(edit{table, deletes(updates), true})
	_, err := tx.insert(table, newRows(updates))
	return err
}

func deletes(changes []batch.Change) []batch.Change {
	out := make([]batch.Change, len(changes))
	for i, c := range changes {
		out[i].Old = c.Old
	}
	return out
}
