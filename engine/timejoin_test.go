package engine

import (
	"slices"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/syntax"
)

func TestRowsThatArriveDuringABackfillMeetNoOlderTable(t *testing.T) {
	r := newRig(t, Options{})
	r.upsert(item{1, 0, 10})
	r.write("ticks", item{1, 0, 0})
	change := &schemaChange{db: r.db, ctx: t.Context(), catalog: *r.db.catalog.Load(), shared: true}
	statements, err := syntax.Parse("CREATE MATERIALIZED VIEW v AS SELECT i.val FROM ticks t JOIN items FOR SYSTEM_TIME AS OF now() i ON i.id = t.id")
	r.must(err)
	_, err = change.do(statements[0])
	r.must(err)
	fill, err := r.db.startBackfill(t.Context(), change.created, r.db.now)
	r.must(err)
	defer fill.close()
	r.upsert(item{2, 0, 20})
	r.write("ticks", item{2, 0, 0})
	_, err = fill.catchUp(t.Context())
	r.must(err)
	var got []int64
	cursor := change.created[0].store.Freeze(&r.db.frozen)
	defer cursor.Close()
	for done := false; !done; {
		var rows *batch.Batch
		if rows, done = cursor.Next(); rows != nil {
			got = append(got, rows.Cols[0].Ints()[:rows.Len]...)
		}
	}
	if !slices.Equal(got, []int64{10, 20}) {
		t.Errorf("the view has %v, want 10 and 20", got)
	}
}
