package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/viewd-db/viewd/engine"
)

const (
	// storedRows is few enough for a stream to retain them all by default.
	storedRows = 2_000_000
	// rawTradeBytes is four values of eight bytes and a symbol.
	rawTradeBytes = 4*8 + len(trade{}.name)
)

func storedBenchmarks(rows int) []benchmark {
	of := func(name, ddl string) benchmark {
		return benchmark{"growth/" + name, "the raw values", bytesPerRow, 0, func(int) (figures, error) { return runStored(ddl, rows) }}
	}
	return []benchmark{
		of("table-bytes", "CREATE TABLE trades ("+tradeColumns+", PRIMARY KEY (id))"),
		of("stream-bytes", tradesDDL),
	}
}

// runStored divides all that the live heap gains, with the index and the history, by the rows written.
func runStored(ddl string, rows int) (_ figures, err error) {
	db, err := engine.Open(engine.Options{})
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	ctx := context.Background()
	if _, err := db.Exec(ctx, ddl); err != nil {
		return figures{}, err
	}
	trades := newTrades(4, rows, groupSymbols)
	before := liveHeap()
	var perRow [2]float64
	written := 0
	for i, upTo := range [...]int{rows / 10, rows} {
		// The records are garbage by the reading, so any that the engine keeps count as its own.
		for _, record := range toRecords(trades[written:upTo]) {
			if _, err := db.Write(ctx, "trades", record); err != nil {
				return figures{}, err
			}
		}
		written, perRow[i] = upTo, (liveHeap()-before)/float64(upTo)
	}
	runtime.KeepAlive(trades) // they were counted in before

	var want int64
	for i := range trades {
		want += trades[i].id * trades[i].qty
	}
	held, err := db.Query(ctx, "SELECT count(*), sum(id * qty)::bigint FROM trades")
	if err != nil {
		return figures{}, err
	}
	f := figures{ours: perRow[1], theirs: float64(rawTradeBytes), note: fmt.Sprintf("at %d rows; %.0f at a tenth of them", rows, perRow[0])}
	return f, errors.Join(expect("the number of rows", held.Int(0, 0), int64(rows)), expect("the checksum", held.Int(0, 1), want))
}
