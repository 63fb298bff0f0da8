package engine

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/ring1"
)

// leaveAt subscribes, takes the snapshot and goes.
func (r rig) leaveAt(query string, options ...SubscribeOption) Position {
	r.Helper()
	sub := r.subscribe(query, options...)
	r.rowsOf(sub, map[string]int{})
	sub.Cancel()
	return sub.Position()
}

func TestResumeSendsOnlyWhatWasMissed(t *testing.T) {
	r := newRig(t, Options{})
	r.upsert(item{1, 1, 1}, item{2, 2, 2})
	at := r.leaveAt("SUBSCRIBE items WHERE grp = $1", Params(1))
	r.upsert(item{2, 1, 2})
	r.upsert(item{3, 3, 3})
	r.upsert(item{1, 2, 1})
	sub := r.subscribe("SELECT * FROM items WHERE grp = 1", ResumeFrom(at))
	if r.upsert(item{4, 1, 4}); !sub.Resumed() || sub.Position() != at {
		t.Errorf("resumed: %v, at %v", sub.Resumed(), sub.Position())
	}
	r.wantBatches(sub, "insert 2,1,2; delete 1,1,1; insert 4,1,4")
	r.wantBatches(r.subscribe("SUBSCRIBE items WHERE grp = 1", ResumeFrom(at), Buffer(1), Overflow(DropOldest)),
		"subscriber fell behind; rows dropped: 2", "insert 4,1,4")
}

func TestAHandleResumesNothingElse(t *testing.T) {
	const query = "SUBSCRIBE v WHERE grp = $1"
	for name, change := range map[string]func(r rig, at *Position) (rig, []SubscribeOption){
		"parameter": func(r rig, _ *Position) (rig, []SubscribeOption) { return r, []SubscribeOption{Params(2)} },
		"columns":   func(r rig, _ *Position) (rig, []SubscribeOption) { return r, []SubscribeOption{Columns("id")} },
		"expr":      func(r rig, _ *Position) (rig, []SubscribeOption) { return r, []SubscribeOption{Expr("val % 2 == 0")} },
		"future":    func(r rig, at *Position) (rig, []SubscribeOption) { at.Seq++; return r, nil },
		"history": func(r rig, _ *Position) (rig, []SubscribeOption) {
			for i := range 4 {
				r.upsert(itemRange(0, 100, int64(i))...)
			}
			return r, nil
		},
		"version": func(r rig, _ *Position) (rig, []SubscribeOption) {
			r.exec("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT * FROM items WHERE val > 0")
			return r, nil
		},
		"relation": func(r rig, _ *Position) (rig, []SubscribeOption) {
			r.exec("DROP MATERIALIZED VIEW v; CREATE MATERIALIZED VIEW v AS SELECT * FROM items")
			return r, nil
		},
		"database": func(r rig, _ *Position) (rig, []SubscribeOption) {
			r = newRig(r.T, Options{})
			r.exec("CREATE MATERIALIZED VIEW v AS SELECT * FROM items")
			return r, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{HistoryBytes: 4000})
			r.exec("CREATE MATERIALIZED VIEW v AS SELECT * FROM items")
			at := r.leaveAt(query, Params(1))
			r, options := change(r, &at)
			options = append([]SubscribeOption{Params(1), ResumeFrom(at)}, options...)
			sub := r.subscribe(query, options...)
			if b, _, _ := sub.TryRecv(); sub.Resumed() || !b.Reset {
				t.Errorf("resumed: %v, with %+v", sub.Resumed(), b)
			}
			_, err := r.db.Subscribe(t.Context(), query, append(options, Overflow(Lossless))...)
			if r.wantCode(err, sqlerr.SnapshotTooOld); !errors.Is(err, ErrLagged) {
				t.Errorf("%v is no lag", err)
			}
		})
	}
}

func TestASubscriberOfAReplacedViewGetsItsNewHandle(t *testing.T) {
	r := newRig(t, Options{})
	r.upsert(item{1, 1, 1})
	r.exec("CREATE MATERIALIZED VIEW v AS SELECT id, val FROM items")
	sub := r.subscribe("SUBSCRIBE v")
	r.exec("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT id, val + 1 AS val FROM items")
	r.wantBatches(sub, "snapshot 1,1", "update 1,1 to 1,2")
	r.upsert(item{2, 1, 1})
	r.wantBatches(r.subscribe("SUBSCRIBE v", ResumeFrom(sub.Position())), "insert 2,2")
}

func TestHistoryIsBoundedInAge(t *testing.T) {
	inBubble(t, Options{HistoryAge: time.Minute}, func(r rig) {
		at := r.leaveAt("SUBSCRIBE items")
		r.upsert(item{1, 1, 1})
		time.Sleep(time.Minute + time.Second)
		r.write("heap", item{})
		r.wantBatches(r.subscribe("SUBSCRIBE items", ResumeFrom(at)), "snapshot 1,1,1")
	})
}

func TestPositionFollowsAnIteratorEventByEvent(t *testing.T) {
	r := newRig(t, Options{})
	sub := r.subscribe("SUBSCRIBE items", SkipSnapshot())
	for id := range int64(3) {
		r.upsert(item{id, 1, 1})
	}
	for range sub.Changes(t.Context()) {
		break
	}
	r.wantBatches(r.subscribe("SUBSCRIBE items", ResumeFrom(sub.Position())), "insert 1,1,1; insert 2,1,1")
}

// rowsRead returns how many rows a snapshot reads, and how many of them its subscriber gets.
func rowsRead(r rig, query string, param any) (read, passed int) {
	sub := r.subscribe(query, Params(param))
	defer sub.Cancel()
	found, err := r.db.newSubscribed(query, new(request.Subscribe)).target(r.db.access(r.Context(), embedder, *r.db.catalog.Load()), []any{param})
	r.must(err)
	r.must(r.db.follow(r.Context(), found, func(target *target, s ring1.Selection, _ *Error) error {
		defer s.Abandon()
		relation := target.relation
		if target.view != nil {
			relation = r.db.temporaries.views[target.view.key].relation
		}
		cursor := snapshots{r.db, relation}.Freeze(s.Filter)
		defer cursor.Close()
		for done := false; !done; {
			var rows *batch.Batch
			if rows, done = cursor.Next(); rows != nil {
				read += rows.Len
			}
		}
		return nil
	}))
	var c replica
	r.drain(sub, &c)
	for _, n := range c.rows {
		passed += n
	}
	return read, passed
}

func TestAnEqualitySnapshotCostsItsMatches(t *testing.T) {
	for _, query := range []string{
		"SUBSCRIBE items WHERE id IN ($1, $1 + 1000, $1 + 2000, $1 + 3000, $1 + 4000) AND val = $1",
		"SUBSCRIBE items WHERE val = $1 AND id < 5000",
		"SUBSCRIBE heap WHERE val = $1 AND grp = $1 % 10 AND id < 5000",
		"SUBSCRIBE ticks WHERE val = $1 AND id < 5000",
		"SELECT id, grp, count(*) FROM heap WHERE val = $1 AND id < 5000 GROUP BY id, grp",
	} {
		t.Run(query, func(t *testing.T) {
			inBubble(t, Options{}, func(r rig) {
				rows := itemRange(0, 20_000, 0)
				for i := range rows {
					rows[i].Val = int64(i % 1000)
				}
				for _, table := range []string{"items", "heap", "ticks"} {
					r.write(table, rows)
				}
				for client := range 6 {
					r.exec(fmt.Sprintf("DELETE FROM items WHERE id = %d; DELETE FROM heap WHERE id = %[1]d", 500+client))
					if read, passed := rowsRead(r, query, client); passed != 5 || client > 0 && read > 40 {
						r.Fatalf("client %d read %d rows for its %d", client, read, passed)
					}
				}
				time.Sleep(2*time.Minute + 1)
				synctest.Wait()
				for name, relation := range *r.db.catalog.Load() {
					if len(relation.readers.all) > 0 {
						r.Errorf("%s still has a temporary reader", name)
					}
				}
			})
		})
	}
}
