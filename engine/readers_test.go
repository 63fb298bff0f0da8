package engine

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// stepped returns the views that have been given any rows.
func (r rig) stepped() (names []string) {
	for _, s := range r.db.Relations() {
		if s.Kind == "materialized view" && s.RowsIn > 0 {
			names = append(names, s.Name)
		}
	}
	return names
}

func TestSmallCommitStepsOnlyTheViewsThatItMayConcern(t *testing.T) {
	r := newRig(t, Options{})
	for i := range 50 {
		r.exec(fmt.Sprintf("CREATE MATERIALIZED VIEW g%02d AS SELECT sum(val) AS total FROM items WHERE grp = %[1]d", i))
	}
	r.exec(`
		CREATE MATERIALIZED VIEW large AS SELECT id FROM items WHERE val > 1000 AND 1 / grp = 0;
		CREATE MATERIALIZED VIEW odd AS SELECT id FROM items WHERE val % 2 = 1`)
	want := func(names ...string) {
		t.Helper()
		if got := r.stepped(); !slices.Equal(got, names) {
			t.Fatalf("stepped %v, want %v", got, names)
		}
	}
	r.upsert(item{1, 7, 10})
	want("g07", "odd")
	r.exec("ALTER TABLE items ADD COLUMN note text")
	before := r.db.Relations()
	r.upsert(item{1, 8, 10})
	for i, s := range r.db.Relations() {
		if got, want := s.RowsIn > before[i].RowsIn, slices.Contains([]string{"items", "g07", "g08", "odd"}, s.Name); got != want {
			t.Errorf("after a row moved from group 7 to 8, %s was stepped: %t", s.Name, got)
		}
	}
	r.wantRows("SELECT total IS NULL FROM g07", "true")
	r.wantRows("SELECT total FROM g08", "10")
}

func TestLargeCommitIsNotLookedUpAmongTheGuards(t *testing.T) {
	r := newRig(t, Options{})
	for i := range 20 {
		r.exec(fmt.Sprintf("CREATE MATERIALIZED VIEW g%02d AS SELECT id FROM items WHERE val = %[1]d", i))
	}
	if r.write("items", itemRange(0, maxLookedUp, -1)); len(r.stepped()) != 0 {
		t.Errorf("%d rows stepped %v", maxLookedUp, r.stepped())
	}
	if r.write("items", itemRange(maxLookedUp, maxLookedUp+1, -1)); len(r.stepped()) != 20 {
		t.Errorf("one row more stepped %v", r.stepped())
	}
}

func TestViewOfTheEventsAgesThoughItLeavesNewOnesOut(t *testing.T) {
	clock := newFakeClock(time.Unix(1e9, 0))
	inBubble(t, Options{Clock: clock, Logger: slog.New(slog.DiscardHandler)}, func(r rig) {
		const query = "SELECT message FROM viewd.events WHERE kind = 'log' UNION ALL SELECT message FROM viewd.events WHERE kind = 'dropped'"
		r.db.Logger().Info("old")
		r.wantBatches(r.subscribe(query), "snapshot old")
		clock.skip(2 * eventsRetention)
		r.exec("CREATE TABLE later (id bigint)")
		clock.advance(sampleInterval)
		r.wantBatches(r.subscribe(query), "snapshot")
	})
}

func TestConditionThatFailsBeforeTheGuardIsReported(t *testing.T) {
	r := newRig(t, Options{})
	r.exec("CREATE MATERIALIZED VIEW v AS SELECT id FROM items WHERE 1 / val = 1 AND grp = 5")
	r.upsert(item{1, 4, 0})
	r.wantRows("SELECT count(*) FROM viewd.errors", "1")
}

func TestSmallCommitTakesBackTheFailureOfALargeOne(t *testing.T) {
	r := newRig(t, Options{})
	r.exec("CREATE MATERIALIZED VIEW v AS SELECT id FROM items WHERE grp = 5 AND 1 / val = 1")
	r.exec("INSERT INTO items SELECT g, nullif(g, 6), 0 FROM generate_series(1, 1000) g")
	r.wantRows("SELECT count(*) FROM viewd.errors", "1")
	r.exec("DELETE FROM items WHERE id BETWEEN 4 AND 6")
	r.wantRows("SELECT count(*) FROM viewd.errors", "0")
}

func TestGuardedViewsEqualTheirQueries(t *testing.T) {
	shapes := []string{
		"SELECT id, val FROM items WHERE grp = %d",
		"SELECT count(*) AS n FROM items WHERE grp IN (%d, 3) AND val > 4",
		"SELECT id FROM items WHERE val BETWEEN %d AND 6 OR grp IS NULL",
		"SELECT a.id, b.id AS other FROM items a JOIN items b ON a.val = b.val WHERE a.grp = %d AND b.grp = 1",
		"SELECT a.id, b.id AS other FROM items a LEFT JOIN items b ON a.val = b.val AND b.grp = %d",
		"SELECT id FROM items WHERE grp <> %d AND NOT EXISTS (SELECT FROM heap WHERE heap.val = items.val AND heap.grp = 2)",
		"SELECT id FROM items WHERE grp = %d UNION ALL SELECT id FROM items WHERE val = 2",
		"SELECT id FROM ticks WHERE grp = %d",
	}
	r, random, queries := newRig(t, Options{}), rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for range 400 {
		id, grp, val := random.IntN(12), random.IntN(8), random.IntN(8)
		switch name := fmt.Sprint("v", random.IntN(16)); random.IntN(8) {
		case 0, 1:
			queries[name] = fmt.Sprintf(shapes[random.IntN(len(shapes))], grp)
			r.exec("CREATE OR REPLACE MATERIALIZED VIEW " + name + " AS " + queries[name])
		case 2:
			delete(queries, name)
			r.exec("DROP MATERIALIZED VIEW IF EXISTS " + name + "; DELETE FROM heap WHERE grp = 2")
		case 3:
			r.exec(fmt.Sprintf("INSERT INTO heap VALUES (%d, %d, %d); INSERT INTO ticks VALUES (%[1]d, %d, %d)", id, grp, val))
		case 4:
			r.exec(fmt.Sprintf("UPDATE items SET grp = nullif(%d, 0) WHERE id = %d; DELETE FROM items WHERE id = %d", grp, id, val))
		default:
			r.upsert(item{int64(id), int64(grp), int64(val)})
		}
		for name, query := range queries {
			r.wantRows("SELECT * FROM "+name, spellRows(r.query(query)))
		}
	}
}

func TestTemporaryViewMayEndInTheCommitThatReplacesItsInput(t *testing.T) {
	r := newRig(t, Options{Limits: Limits{ResultBytes: 1 << 20}})
	r.write("items", itemRange(0, 2000, 0))
	r.exec("CREATE MATERIALIZED VIEW v AS SELECT id, val FROM items WHERE id < 2")
	runaway := r.subscribe("SELECT sum(a.id * b.id) FROM v a, v b WHERE a.val = 0 AND b.val = 0")
	count := r.subscribe("SELECT count(*) FROM v WHERE val = 0")
	r.exec("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT id, val FROM items")
	r.wantEnd(runaway, sqlerr.LimitExceeded)
	r.upsert(item{ID: -1})
	r.wantBatches(count, "snapshot 2", "update 2 to 2000; update 2000 to 2001")
}
