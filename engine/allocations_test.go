package engine

import (
	"fmt"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// itemRecord has n rows, each in a group of its own.
func itemRecord(n int, val int64) arrow.RecordBatch {
	var fields []arrow.Field
	for _, name := range []string{"id", "grp", "val"} {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64})
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for i := range int64(n) {
		for column, value := range []int64{i, i, val} {
			b.Field(column).(*array.Int64Builder).Append(value)
		}
	}
	return b.NewRecordBatch()
}

// The counts are of a whole commit, from Write until each subscriber has its rows.
// None is for a row, and two are for each subscriber, which may keep what it receives.
func TestAllocationsOfACommit(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("under the race detector, a sync.Pool drops what it is given")
	}
	const grouped = "SELECT grp, count(*), sum(val), max(val) FROM %s GROUP BY grp"
	for _, c := range []struct {
		name, table, view       string
		mode                    WriteMode
		rows, subscribers, most int
	}{
		{"one row, grouped", "ticks", grouped, ModeInsert, 1, 1, 54},
		{"a batch, grouped", "ticks", grouped, ModeInsert, 1000, 1, 54},
		{"one upsert, grouped", "items", grouped, ModeUpsert, 1, 1, 67},
		{"a batch of upserts, grouped", "items", grouped, ModeUpsert, 1000, 1, 67},
		{"a batch, joined", "ticks", "SELECT t.grp, t.val, i.val AS other FROM %s t JOIN items i ON i.id = t.id", ModeInsert, 1000, 1, 47},
		{"a row for each of many filters", "ticks", "SELECT * FROM %s", ModeInsert, 1000, 1000, 2040},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, Options{Reactors: 1})
			r.write("items", itemRecord(c.rows, 0))
			r.exec("CREATE MATERIALIZED VIEW result AS " + fmt.Sprintf(c.view, c.table))
			subs := make([]*Subscription, c.subscribers)
			for i := range subs {
				if len(subs) == 1 {
					subs[i] = r.subscribe("SELECT * FROM result", SkipSnapshot())
				} else {
					subs[i] = r.subscribe("SELECT * FROM result WHERE grp = $1", Params(i), SkipSnapshot())
				}
			}
			const commits = 100
			records, written, received := [...]arrow.RecordBatch{itemRecord(c.rows, 1), itemRecord(c.rows, 2)}, 0, 0
			allocations := testing.AllocsPerRun(commits-1, func() {
				r.write(c.table, records[written%2], Mode(c.mode))
				written++
				for _, sub := range subs {
					b, err := sub.Recv(t.Context())
					r.must(err)
					for _, e := range b.Events {
						received += e.Rows.Len()
					}
				}
			})
			if allocations > float64(c.most) || received != commits*c.rows {
				t.Errorf("%v allocations a commit, for %d rows received; want at most %d, for %d", allocations, received, c.most, commits*c.rows)
			}
		})
	}
}
