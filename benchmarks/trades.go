package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// trade holds no pointer, or every garbage collection would scan the inputs and charge that to the engine.
type trade struct {
	id    int64
	name  [6]byte
	price float64
	qty   int64
	ts    int64 // microseconds
}

const (
	tradeColumns = "id bigint, symbol text, price double precision, qty bigint, ts timestamptz"
	batchRows    = 1000
	maxPrice     = 1000
)

func (t *trade) symbol() string { return unsafe.String(&t.name[0], len(t.name)) }

func (t *trade) time() time.Time { return time.UnixMicro(t.ts).UTC() }

func symbol(i int) string { return fmt.Sprintf("S%05d", i) }

// newTrades returns trades with the ids 0 to n-1, and uniformly random symbols and prices.
func newTrades(seed uint64, n, symbols int) []trade {
	random := rand.New(rand.NewPCG(seed, 0))
	trades := make([]trade, n)
	for i := range trades {
		trades[i] = trade{
			id: int64(i), name: [6]byte([]byte(symbol(random.IntN(symbols)))), price: random.Float64() * maxPrice,
			qty: 1 + random.Int64N(100), ts: 1_800_000_000_000_000 + int64(i),
		}
	}
	return trades
}

var tradeSchema = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "symbol", Type: arrow.BinaryTypes.String},
	{Name: "price", Type: arrow.PrimitiveTypes.Float64},
	{Name: "qty", Type: arrow.PrimitiveTypes.Int64},
	{Name: "ts", Type: arrow.FixedWidthTypes.Timestamp_us},
}, nil)

// toRecords returns the trades as Arrow record batches of batchRows rows.
func toRecords(trades []trade) []arrow.RecordBatch { return toRecordsOf(trades, batchRows) }

func toRecordsOf(trades []trade, rows int) (records []arrow.RecordBatch) {
	b := array.NewRecordBuilder(memory.DefaultAllocator, tradeSchema)
	for chunk := range slices.Chunk(trades, rows) {
		for _, t := range chunk {
			b.Field(0).(*array.Int64Builder).Append(t.id)
			b.Field(1).(*array.StringBuilder).Append(t.symbol())
			b.Field(2).(*array.Float64Builder).Append(t.price)
			b.Field(3).(*array.Int64Builder).Append(t.qty)
			b.Field(4).(*array.TimestampBuilder).Append(arrow.Timestamp(t.ts))
		}
		records = append(records, b.NewRecordBatch())
	}
	return records
}
