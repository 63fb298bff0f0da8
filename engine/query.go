package engine

import (
	"context"
	"iter"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/views"
)

// query is a SELECT outside any write. For another statement that only reads, it has no plan.
type query struct {
	planned
	scans    []*scan
	analyzed bool // it is run for EXPLAIN ANALYZE
}

// open needs the gate.
func (q *query) open(db *DB) {
	for i, r := range q.inputs {
		q.scans = append(q.scans, db.openScan(r, q.plan.Scans[i].Condition, false))
	}
}

func (q *query) run(ctx context.Context, db *DB) (StatementResult, error) {
	read := func(scan int) iter.Seq2[*batch.Batch, error] { return q.scans[scan].all(ctx) }
	if q.analyzed {
		return analyze(q.plan, read, db.queryLimits(ctx))
	}
	rows, err := q.plan.Query(read, db.queryLimits(ctx))
	if err != nil {
		return StatementResult{}, err
	}
	return resultOf("SELECT", q.plan.Shape.Schema, rows), nil
}

func resultOf(command string, schema types.Schema, rows *batch.Batch) StatementResult {
	return StatementResult{Command: command, Count: rows.Len, Rows: event.NewRows(&schema, rows, batch.All(rows.Len))}
}

// execQueries runs a transaction that only reads. It sees one commit, and takes none of its own.
func (db *DB) execQueries(ctx context.Context, statements []syntax.Statement, params []types.Value) (Result, error) {
	db.ticker.catchUp(ctx)
	now := db.now()
	env := views.Env{Params: params, Now: func() int64 { return now }}
	queries := make([]query, len(statements))
	defer func() {
		for _, q := range queries {
			closeScans(q.scans)
		}
	}()
	a, seq, err := db.openQueries(ctx, statements, env, queries)
	results := make([]StatementResult, len(statements))
	for i := 0; i < len(queries) && err == nil; i++ {
		if queries[i].plan == nil {
			results[i], err = db.inspect(a, statements[i], env)
		} else {
			results[i], err = queries[i].run(ctx, db)
		}
	}
	if err != nil {
		return Result{}, err
	}
	result := Result{Seq: seq, Statements: results}
	if notice := db.staleNotice(); notice != nil {
		result.Notices = append(result.Notices, notice)
	}
	return result, nil
}

// openQueries plans the SELECTs without the gate, and opens all their scans at one commit, which it returns with its access.
func (db *DB) openQueries(ctx context.Context, statements []syntax.Statement, env views.Env, queries []query) (a *access, seq uint64, err error) {
	for opened := false; !opened && err == nil; {
		current := db.catalog.Load()
		a, err = db.access(ctx, callerOf(ctx), *current), cancelled(ctx)
		for i, statement := range statements {
			if st, analyzed := queryOf(statement); st != nil && err == nil {
				queries[i].analyzed = analyzed
				queries[i].planned, err = a.plan(st, env)
			}
		}
		if err != nil {
			break
		}
		err = db.between(func() error {
			// DDL that was committed during planning calls for a new plan.
			if opened = db.catalog.Load() == current && a.isCurrent(); opened {
				seq = db.Seq()
				for i := range queries {
					queries[i].open(db)
				}
			}
			return nil
		})
	}
	return a, seq, err
}
