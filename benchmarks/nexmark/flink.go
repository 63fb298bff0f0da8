package nexmark

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// FlinkSQL returns the statements that create the query in Flink, as a view called answer.
func (q Query) FlinkSQL() string { return file("flink/streams") + file("flink/"+q.Name) }

// FlinkTables returns the rows of each table that those statements read.
func FlinkTables(input []Batch) map[string][]arrow.RecordBatch {
	keys := make([]int64, 10_000)
	for i := range keys {
		keys[i] = int64(i)
	}
	tables := map[string][]arrow.RecordBatch{"side": {record(keys, []column[int64]{
		ints("id", func(key *int64) int64 { return *key }),
		texts("label", func(key *int64) string { return fmt.Sprint("value ", *key) }),
	})}}
	for _, b := range input {
		tables["person"] = append(tables["person"], b.people)
		tables["auction"] = append(tables["auction"], b.auctions)
		tables["bid"] = append(tables["bid"], b.bids)
	}
	return tables
}

// FlinkPlain is Plain for Flink, which closes every window when its input ends, and keeps their bounds in milliseconds.
func (q Query) FlinkPlain(e Events, emit Emit) {
	if strings.Contains(q.SQL(), "EMIT ON WINDOW CLOSE") {
		// A bid on no auction moves the watermark, and its own windows stay open.
		e.Bids = append(e.Bids[:len(e.Bids):len(e.Bids)], Bid{Auction: -1, Time: watermark(e) + day})
	}
	q.Plain(e, func(values ...any) {
		if q.Name == "q11" {
			values[1], values[2] = floor(values[1].(Time), Second/1000), floor(values[2].(Time), Second/1000)
		}
		emit(values...)
	})
}

// TakeFlinkFiled reads back the rows that q10 has written under Flink's folder, and removes them.
func TakeFlinkFiled(dir string, emit Emit) error {
	folder := filepath.Join(dir, "filed")
	err := eachLine(folder, func(line []byte) error {
		var b struct {
			Auction, Bidder, Price int64
			Time                   Time `json:"ts"`
			Extra, Day, Minute     string
		}
		if err := json.Unmarshal(line, &b); err != nil {
			return err
		}
		emit(b.Auction, b.Bidder, b.Price, b.Time, b.Extra, b.Day, b.Minute)
		return nil
	})
	return errors.Join(err, os.RemoveAll(folder))
}
