package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/viewd-db/viewd/engine"
)

const durableWriters = 4

func inFolder(dir string) engine.Options {
	return engine.Options{Dir: dir, Logger: slog.New(slog.DiscardHandler)}
}

// runDurable is group with a data folder and four writers, by wall time. It is long enough for checkpoints to count.
func runDurable(rounds int) (_ figures, err error) {
	const passes = 6
	dir, err := os.MkdirTemp("", "viewd-durable")
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var held digest
	options := inFolder(filepath.Join(dir, "data"))
	p, err := openPipeline(options, "CREATE STREAM trades ("+tradeColumns+");"+groupView, held.follow)
	if err != nil {
		return figures{}, err
	}
	trades, want := newTrades(4, groupRows, groupSymbols), newHandGroups()
	records := toRecords(trades)
	raw := make([][]byte, len(records))
	for i, record := range records {
		raw[i] = rawBytes(record)
	}
	ours := func() (float64, error) {
		for range passes {
			want.add(trades)
		}
		return clock(wallTime).rate(passes*groupRows, func() error {
			err := byWriters(passes*len(records), func(i int) error {
				_, err := p.db.Write(context.Background(), "trades", records[i%len(records)])
				return err
			})
			return errors.Join(err, p.await())
		})
	}
	theirs := func() (float64, error) {
		log, err := newBareLog(filepath.Join(dir, "bare"))
		if err != nil {
			return 0, err
		}
		rate, err := clock(wallTime).rate(passes*groupRows, func() error {
			return byWriters(passes*len(raw), func(i int) error { return log.append(raw[i%len(raw)]) })
		})
		return rate, errors.Join(err, log.file.Close(), os.Remove(log.file.Name()))
	}
	f, err := compare(rounds, ours, theirs)
	var all digest
	for _, g := range want.groups {
		all.add(&g.totals)
	}
	if err = errors.Join(err, held.check(all), p.db.Close()); err != nil {
		return f, err
	}
	if p.db, err = engine.Open(options); err != nil {
		return f, err
	}
	return f, errors.Join(checkGroups(p, want), p.db.Close())
}

// rawBytes returns the buffers of a record's columns, one after another.
func rawBytes(record arrow.RecordBatch) (raw []byte) {
	for _, column := range record.Columns() {
		for _, buffer := range column.Data().Buffers()[1:] {
			raw = append(raw, buffer.Bytes()...)
		}
	}
	return raw
}

// byWriters deals n writes out to the writers, each of which has one in flight.
func byWriters(n int, write func(int) error) error {
	var writers sync.WaitGroup
	failures := make([]error, durableWriters)
	for w := range failures {
		writers.Go(func() {
			for i := w; i < n && failures[w] == nil; i += durableWriters {
				failures[w] = write(i)
			}
		})
	}
	writers.Wait()
	return errors.Join(failures...)
}

// bareLog is the floor: whoever has the file writes and syncs all that waits.
type bareLog struct {
	file *os.File

	mu      sync.Mutex
	waiting []byte
	given   int // appends so far

	syncing sync.Mutex // guards the rest
	spare   []byte
	synced  int
}

func newBareLog(name string) (*bareLog, error) {
	file, err := os.Create(name)
	return &bareLog{file: file}, err
}

func (l *bareLog) append(data []byte) error {
	l.mu.Lock()
	l.waiting = append(l.waiting, data...)
	l.given++
	mine := l.given
	l.mu.Unlock()

	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.synced >= mine {
		return nil
	}
	l.mu.Lock()
	l.spare, l.waiting, l.synced = l.waiting, l.spare[:0], l.given
	l.mu.Unlock()
	_, err := l.file.Write(l.spare)
	return errors.Join(err, l.file.Sync())
}

// runRecovery takes a checkpoint of 10M rows while one writer upserts, and then times opening the folder.
func runRecovery(int) (_ figures, err error) {
	const rows = 10_000_000
	const query = "SELECT g, count(*) AS n, sum(v) AS total FROM t GROUP BY g"
	dir, err := os.MkdirTemp("", "viewd-recovery")
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	db, err := engine.Open(inFolder(dir))
	if err != nil {
		return figures{}, err
	}
	ctx := context.Background()
	_, err = db.Exec(ctx, "CREATE TABLE t (id bigint PRIMARY KEY, k bigint, g bigint, v double precision); CREATE MATERIALIZED VIEW result AS "+query)
	for first := 0; first < rows && err == nil; first += rows / 100 {
		_, err = db.Exec(ctx, "INSERT INTO t SELECT i, i / 10, i % 10, i % 1000 FROM generate_series($1::bigint, $2) i", first, first+rows/100-1)
	}
	if err = errors.Join(err, db.Checkpoint(ctx)); err != nil { // so that none is under way
		return figures{}, errors.Join(err, db.Close())
	}
	f, took, longest, err := writesDuring(db, rows, func() error { return db.Checkpoint(ctx) })
	before, errQuery := db.Query(ctx, "SELECT sum(total)::text FROM result")
	if err = errors.Join(err, errQuery, db.Close()); err != nil {
		return f, err
	}
	start := time.Now()
	if db, err = engine.Open(inFolder(dir)); err != nil {
		return f, err
	}
	opening, stats := time.Since(start), db.Stats()
	f.note = fmt.Sprintf("a checkpoint of %d MB took %.1f s, and the longest write meanwhile %.0f ms; opening took %.1f s, with %d commits replayed",
		stats.CheckpointBytes/1e6, took.Seconds(), longest.Seconds()*1000, opening.Seconds(), stats.Replayed)
	after, err := db.Query(ctx, "SELECT sum(total)::text FROM result")
	if err == nil {
		err = expect("the total after the restart", after.Text(0, 0), before.Text(0, 0))
	}
	return f, errors.Join(err, checkView(db, "result", query), db.Close())
}
