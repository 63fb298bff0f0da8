package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/codec"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// WriteOption changes what Write does.
type WriteOption func(*request.Write)

// Mode says what to do with the rows. The default is ModeInsert.
func Mode(mode WriteMode) WriteOption { return func(w *request.Write) { w.Mode = mode } }

// Write puts rows into a table or a stream, all of them in one commit or none, but for those that a stream
// rejects as late or too far ahead. The name is taken as it is, not as SQL.
// Rows is an Arrow record batch, a struct or a slice of structs, JSON or CSV. Its fields
// are matched to the columns by name, and a column without one gets its default. Write copies what it keeps.
func (db *DB) Write(ctx context.Context, table string, rows any, options ...WriteOption) (WriteResult, error) {
	settings := request.Collect(options)
	if settings.Mode > ModeDelete {
		return WriteResult{}, sqlerr.New(sqlerr.InvalidParameterValue, "unknown write mode %d", settings.Mode)
	}
	if err := callerOf(ctx).checkWrite(syntax.RelationName{Name: table}); err != nil {
		return WriteResult{}, err
	}
	if err := digestKeys(table, rows, &settings); err != nil {
		return WriteResult{}, err
	}
	if db.member != nil {
		return db.member.write(ctx, table, rows, settings)
	}
	return db.writeKeyed(ctx, table, rows, settings)
}

func (db *DB) writeKeyed(ctx context.Context, table string, rows any, settings request.Write) (WriteResult, error) {
	held, first, err := db.claim(ctx, settings.Key)
	if err != nil {
		return WriteResult{}, err
	} else if first != nil {
		return recallWrite(first)
	}
	defer db.release(held)
	var parts *joined
	if settings.Parts != nil {
		parts = &joined{parts: settings.Parts}
		defer parts.release(db)
		if parts.claim(db, callerOf(ctx)) != nil {
			return parts.recall(db, callerOf(ctx))
		}
	}
	for {
		if result, err := db.write(ctx, table, rows, settings.Mode, held, parts); !errors.Is(err, errOutdated) {
			return result, err
		}
	}
}

// readWrite finds a write's table, and reads the rows for it.
func (db *DB) readWrite(ctx context.Context, table string, rows any, mode WriteMode) (*relation, *codec.Input, error) {
	r, err := db.access(ctx, callerOf(ctx), *db.catalog.Load()).findWritable(syntax.RelationName{Name: table}, mode == ModeInsert)
	if err != nil {
		return nil, nil, err
	}
	if read, ok := rows.(remoteRows); ok {
		input, err := read.inputFor(r)
		return r, input, err
	}
	if mode != ModeInsert && r.Shape.Key == nil {
		return nil, nil, sqlerr.New(sqlerr.InvalidColumnReference, "mode %s needs a primary key, and %s has none", mode, r.describe())
	}
	schema := r.Shape.Schema
	if mode == ModeDelete {
		schema = slices.Clone(schema)
		for c := range schema {
			schema[c].NotNull, schema[c].HasDefault = slices.Contains(r.Shape.Key, c), false
		}
	}
	input, err := readRows(rows, schema)
	return r, input, err
}

func (db *DB) write(ctx context.Context, table string, rows any, mode WriteMode, held *claim, parts *joined) (WriteResult, error) {
	r, input, err := db.readWrite(ctx, table, rows, mode)
	if err != nil {
		return WriteResult{}, err
	}
	for _, b := range input.Batches {
		db.options.EventSink.RecordCopy(r.Name, "rows", "writer", "commit", b.Size(), "the writer may reuse its memory")
	}

	if err := db.awaitRoom(ctx, func() []string { return []string{r.Name} }); err != nil {
		return WriteResult{}, err
	}

	var result WriteResult
	seq, err := db.sequencer.submit(ctx, false, func(tx *transaction) error {
		if err := db.catalog.Load().check(r, "during the write"); err != nil {
			return err
		}
		batches, err := tx.completeInput(r, input)
		if err != nil {
			return err
		}
		if mode != ModeDelete {
			if err := tx.checkInput(r, input, batches); err != nil {
				return err
			}
		}
		if result, err = tx.put(r, mode, input, batches, nil); err != nil {
			return err
		}
		if parts != nil && mode == ModeInsert {
			parts.share(tx, r, batches, result.Rejected)
		}
		tx.rememberWrite(held, result)
		return nil
	})
	if err != nil {
		return WriteResult{}, err
	}
	result.Seq = seq
	return result, nil
}

// put writes the completed and checked rows of an input. For reached, see admit.
func (tx *transaction) put(r *relation, mode WriteMode, input *codec.Input, batches []*batch.Batch, reached *int64) (result WriteResult, err error) {
	for _, rows := range batches {
		result.Rows += rows.Len
	}
	a := tx.db.access(tx.ctx, callerOf(tx.ctx), nil)
	if mode != ModeDelete {
		if row, err := a.checkNew(r, syntax.ForInsert, false, batches); err != nil {
			return result, sqlerr.From(err).Within("%s", input.Place(row))
		}
	}
	switch mode {
	case ModeInsert:
		admitted, rejected := tx.admit(r, batches, reached)
		result.Rows, result.Rejected = result.Rows-rejected, rejected
		if row, err := tx.insert(r, admitted); err != nil {
			return result, sqlerr.From(err).Within("%s", input.Place(row))
		}
	case ModeUpsert:
		matches := tx.lookUp(r, batches, true)
		updates := found(matches)
		if err := a.checkReplaced(r, updates); err != nil {
			return result, err
		}
		if _, err := a.checkNew(r, syntax.ForUpdate, true, newRows(updates)); err != nil {
			return result, err
		}
		changes := slices.Concat(updates, missing(batches, matches))
		if _, err := tx.checkUnique(r, changes); err != nil {
			return result, err
		}
		tx.commit.add(edit{r, changes, true})
	case ModeDelete:
		changes := a.deletable(r, deletes(found(tx.lookUp(r, batches, false))))
		result.Rows = countRows(changes)
		tx.commit.add(edit{r, changes, true})
	}
	return result, nil
}

// completeInput returns the input's rows with defaults for the absent fields. It leaves the input as it is.
func (tx *transaction) completeInput(table *relation, input *codec.Input) (batches []*batch.Batch, err error) {
	if !slices.ContainsFunc(table.Shape.Schema, func(c types.Column) bool { return c.HasDefault }) {
		return input.Batches, nil
	}
	batches = slices.Clone(input.Batches)
	for i := range batches {
		for c := range table.Shape.Schema {
			absent := input.Absent(i, c)
			if batches[i], err = tx.withDefaults(table, batches[i], c, absent); err != nil {
				return nil, err
			}
			if len(absent) > 0 { // the default itself may be NULL
				if err := checkColumnNotNull(table, batches[i], c); err != nil {
					return nil, err
				}
			}
		}
	}
	return batches, nil
}

// checkInput holds the completed rows of an input to the table's CHECK constraints.
func (tx *transaction) checkInput(table *relation, input *codec.Input, batches []*batch.Batch) error {
	before := 0
	for _, rows := range batches {
		if row, err := tx.runChecks(table, rows); err != nil {
			return sqlerr.From(err).Within("%s", input.Place(before+row))
		}
		before += rows.Len
	}
	return nil
}

func readRows(rows any, schema types.Schema) (*codec.Input, error) {
	switch rows := rows.(type) {
	case arrow.RecordBatch:
		return codec.ReadArrow(rows, schema)
	case codec.Records:
		return codec.ReadRecords(rows, schema)
	case codec.File:
		return rows.Read(schema)
	case JSON:
		return codec.ReadJSON(rows, schema)
	case request.TextJSON:
		return codec.ReadTextJSON(rows, schema)
	case CSV:
		return codec.ReadCSV(rows, schema)
	}
	return codec.ReadStructs(rows, schema)
}
