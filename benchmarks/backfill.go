package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/viewd-db/viewd/engine"
)

// runBackfill compares the rate of one-row writes while a view is created over 10M rows with their rate before.
func runBackfill(int) (_ figures, err error) {
	const rows = 10_000_000
	const query = "SELECT g, count(*) AS n, max(v) AS high FROM t GROUP BY g"
	db, err := engine.Open(engine.Options{})
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	ctx := context.Background()
	if _, err := db.Exec(ctx, operatorTables, rows); err != nil {
		return figures{}, err
	}
	f, took, longest, err := writesDuring(db, rows, func() error {
		_, err := db.Exec(ctx, "CREATE MATERIALIZED VIEW result AS "+query)
		return err
	})
	f.note = fmt.Sprintf("built in %.1f s; the longest write took %.0f ms", took.Seconds(), longest.Seconds()*1000)
	return f, errors.Join(err, checkView(db, "result", query))
}

// writesDuring gives the rates of one-row upserts into the table t while some work is done, and before.
// It also returns how long the work took, and the longest write meanwhile.
func writesDuring(db *engine.DB, rows int64, work func() error) (f figures, took, longest time.Duration, err error) {
	ctx := context.Background()
	writeUntil := func(done <-chan struct{}) (float64, error) {
		longest = 0
		for start, n := time.Now(), int64(0); ; n++ {
			select {
			case <-done:
				return float64(n) / time.Since(start).Seconds(), nil
			default:
			}
			id, before := n*7919%rows, time.Now()
			if _, err := db.Write(ctx, "t", item{id, id / 10, id % 10, float64(before.UnixNano() % 1000)}, engine.Mode(engine.ModeUpsert)); err != nil {
				return 0, err
			}
			longest = max(longest, time.Since(before))
		}
	}
	quiet, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if f.theirs, err = writeUntil(quiet.Done()); err != nil {
		return f, 0, 0, err
	}
	done, start := make(chan struct{}), time.Now()
	var workErr error
	go func() {
		defer close(done)
		workErr = work()
		took = time.Since(start)
	}()
	f.ours, err = writeUntil(done)
	<-done
	return f, took, longest, errors.Join(err, workErr)
}
