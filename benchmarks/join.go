package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/viewd-db/viewd/benchmarks/flink"
	"github.com/viewd-db/viewd/engine"
)

const joinDDL = `
	CREATE STREAM trades (` + tradeColumns + `);
	CREATE TABLE instruments (symbol text PRIMARY KEY, sector text);
	CREATE MATERIALIZED VIEW result AS
		SELECT t.id, t.symbol, i.sector, t.price, t.qty FROM trades t JOIN instruments i ON i.symbol = t.symbol`

type instrument struct{ Symbol, Sector string }

// joinedRow is a row of the result.
type joinedRow struct {
	id             int64
	symbol, sector string
	price          float64
	qty            int64
}

// checksum depends on which sector goes with which trade. The length of the symbol is added to it.
func checksum(id int64, sector string, price float64, qty int64) uint64 {
	return uint64(id)*uint64(sector[len(sector)-1]) + math.Float64bits(price) + uint64(qty)
}

func runJoin(rounds int) (figures, error) {
	const rows, symbols, floorPasses = 4_000_000, 1000, 5
	instruments, sectors := make([]instrument, symbols), map[string]string{}
	for i := range instruments {
		instruments[i] = instrument{symbol(i), fmt.Sprint("sector ", i%10)}
		sectors[symbol(i)] = instruments[i].Sector
	}
	trades := newTrades(8, rows, symbols)
	records := toRecords(trades)

	var got, want uint64
	// The floor joins a batch and reads it back. It keeps nothing, so it couldn't follow a change of sector.
	theirs := timed(floorPasses*rows, func() error {
		out := make([]joinedRow, 0, batchRows)
		for range floorPasses {
			want = 0
			for chunk := range slices.Chunk(trades, batchRows) {
				out = out[:0]
				for i := range chunk {
					t := &chunk[i]
					if sector, ok := sectors[t.symbol()]; ok {
						out = append(out, joinedRow{t.id, t.symbol(), sector, t.price, t.qty})
					}
				}
				for i := range out {
					r := &out[i]
					want += checksum(r.id, r.sector, r.price, r.qty) + uint64(len(r.symbol))
				}
			}
		}
		return nil
	})
	// The join keeps every trade, so each round starts with a new engine.
	ours := func() (_ float64, err error) {
		got = 0
		p, err := newPipeline(joinDDL, func(e engine.ChangeEvent) {
			var sum uint64
			for _, symbol := range e.Rows.Texts(1) {
				sum += uint64(len(symbol))
			}
			ids, prices, qtys := e.Rows.Ints(0), e.Rows.Floats(3), e.Rows.Ints(4)
			for i, sector := range e.Rows.Texts(2) {
				sum += checksum(ids[i], sector, prices[i], qtys[i])
			}
			got += sum
		})
		if err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, p.db.Close()) }()
		if _, err := p.db.Write(context.Background(), "instruments", instruments); err != nil {
			return 0, err
		}
		return timed(rows, func() error { return p.write(records, engine.ModeInsert) })()
	}
	f, err := compare(rounds, ours, theirs)
	if err := errors.Join(err, expect("the subscriber's checksum", got, want)); err != nil {
		return figures{}, err
	}
	// Flink gets only the first trades, to save time. It keeps them too, so fewer are easier.
	const first = rows / 4
	tables := map[string][]arrow.RecordBatch{"trades": records[:first/batchRows], "instruments": {instrumentRecord(instruments)}}
	f.note, err = flinkJoin(trades[:first], sectors).note(tables, f.ours, rounds)
	return f, err
}

func instrumentRecord(instruments []instrument) arrow.RecordBatch {
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "symbol", Type: arrow.BinaryTypes.String},
		{Name: "sector", Type: arrow.BinaryTypes.String},
	}, nil))
	for _, i := range instruments {
		b.Field(0).(*array.StringBuilder).Append(i.Symbol)
		b.Field(1).(*array.StringBuilder).Append(i.Sector)
	}
	return b.NewRecordBatch()
}

// flinkJoin is a regular join, which like viewd's would follow a change of sector.
func flinkJoin(trades []trade, sectors map[string]string) flinkJob {
	const script = flinkTrades + `
		SET 'table.exec.mini-batch.enabled' = 'false';
		CREATE TABLE instruments (symbol STRING PRIMARY KEY NOT ENFORCED, sector STRING) WITH ('connector' = 'runner');
		CREATE VIEW answer AS
		SELECT t.id, t.symbol, i.sector, t.price, t.qty FROM trades t JOIN instruments i ON i.symbol = t.symbol;`
	want := flink.Sums{Rows: len(trades), Ints: make([]int64, 5), Floats: make([]float64, 5)}
	for _, t := range trades {
		want.Ints[0] += t.id
		want.Ints[1] += textSum(t.symbol())
		want.Ints[2] += textSum(sectors[t.symbol()])
		want.Floats[3] += t.price
		want.Ints[4] += t.qty
	}
	return flinkJob{script, len(trades), func(got flink.Sums) error { return checkFlinkSums(got, want) }}
}
