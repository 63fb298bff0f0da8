package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
)

// yieldOften lets other goroutines get ahead by a random amount.
func yieldOften(random *rand.Rand) {
	for range random.IntN(8) {
		runtime.Gosched()
	}
}

const backfilled = `SELECT i.grp, count(*), sum(i.val + h.val)::bigint FROM items i JOIN heap h ON i.grp = h.id GROUP BY i.grp`

func newBackfillRig(t *testing.T, options Options) rig {
	r := newRig(t, options)
	r.upsert(itemRange(0, 13_000, 0)...)
	r.write("heap", itemRange(0, 10, 0))
	return r
}

func (r rig) churn(turn int) error {
	_, err := r.db.Exec(r.Context(), `UPDATE items SET val = val + 1, grp = $2 WHERE id = $1;
		DELETE FROM items WHERE id = $1 + 1; UPDATE heap SET val = val + 1 WHERE id = $2`, turn*997%13_000, turn%10)
	return err
}

// watchedContext calls a function whenever the engine looks for cancellation, which a backfill does between batches.
type watchedContext struct {
	context.Context
	onErr func()
}

func (c watchedContext) Err() error {
	c.onErr()
	return c.Context.Err()
}

// createViewWith creates the view, and calls step before each of the first three batches of its backfill.
func (r rig) createViewWith(ctx context.Context, step func(int)) error {
	steps := 0
	_, err := r.db.Exec(watchedContext{ctx, func() {
		if steps++; steps <= 3 {
			step(steps)
		}
	}}, "CREATE MATERIALIZED VIEW v AS "+backfilled)
	return err
}

func (r rig) wantNoBackfillLeft() {
	r.Helper()
	r.must(r.churn(99))
	if frozen, taps := r.db.Stats().FrozenBytes, len((*r.db.catalog.Load())["items"].taps); frozen != 0 || taps != 0 {
		r.Errorf("%d frozen bytes and %d taps are left", frozen, taps)
	}
}

func TestWritersGoOnDuringABackfill(t *testing.T) {
	for _, frozenBytes := range []int{0, 1} { // with 1, each write makes it start again
		r := newBackfillRig(t, Options{FrozenBytes: frozenBytes})
		r.must(r.createViewWith(t.Context(), func(step int) {
			if step > 1 || frozenBytes == 0 {
				r.upsert(item{int64(12_000 + step), 1, 5})
			}
		}))
		r.wantRows("SELECT * FROM v", spellRows(r.query(backfilled)))
		r.wantNoBackfillLeft()
	}
}

func TestBackfillTakesTheNetChangeOfWhatItMissed(t *testing.T) {
	r := newRig(t, Options{})
	r.upsert(item{1, 0, 0}, item{2, 0, 0})
	change := &schemaChange{db: r.db, ctx: t.Context(), catalog: *r.db.catalog.Load(), shared: true}
	statements, err := syntax.Parse("CREATE MATERIALIZED VIEW v AS SELECT items.val FROM items JOIN ticks ON items.id = ticks.id")
	r.must(err)
	_, err = change.do(statements[0])
	r.must(err)
	fill, err := r.db.startBackfill(t.Context(), change.created, r.db.now)
	r.must(err)
	defer fill.close()
	for i := range 100 {
		r.upsert(item{1, 0, int64(i + 1)}, item{2, 0, int64(1 - i%2)})
		r.write("ticks", item{})
	}
	for _, input := range fill.tap.relations {
		changes := netChange(input, fill.tap.missed)
		if want := map[string]int{"items": 1, "ticks": 100}[input.Name]; len(changes) != 1 || countRows(changes) != want {
			t.Errorf("%s: %d rows in %d changes, want %d in one", input.Name, countRows(changes), len(changes), want)
		}
	}
}

func TestCancelledBackfillLeavesNothing(t *testing.T) {
	r := newBackfillRig(t, Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.wantCode(r.createViewWith(ctx, func(step int) {
		if r.must(r.churn(step)); step == 3 {
			cancel()
		}
	}), sqlerr.QueryCanceled)
	r.wantNoBackfillLeft()
	r.exec("CREATE MATERIALIZED VIEW v AS " + backfilled)
	r.wantRows("SELECT * FROM v", spellRows(r.query(backfilled)))
}

func TestViewsCreatedDuringHeavyWrites(t *testing.T) {
	r := newBackfillRig(t, Options{Reactors: 3})
	stop := r.repeatInBackground(3, r.churn)
	r.exec("CREATE MATERIALIZED VIEW v AS " + backfilled)
	r.exec(`CREATE MATERIALIZED VIEW both_levels AS SELECT i.id, v.count, i.val FROM items i JOIN v ON i.grp = v.grp WHERE i.id < 50;
		CREATE MATERIALIZED VIEW top AS SELECT count(*), sum(count), max(val) FROM both_levels`)
	stop()
	r.wantRows("SELECT * FROM v", spellRows(r.query(backfilled)))
	r.wantRows("SELECT * FROM top", spellRows(r.query("SELECT count(*), sum(v.count), max(i.val) FROM items i JOIN v ON i.grp = v.grp WHERE i.id < 50")))
	r.wantNoBackfillLeft()
}

// everyVerb returns a call of each kind on the table items and its view n. Those that subscribe return the end.
func everyVerb(ctx context.Context, db *DB) []func(turn int) error {
	exec := func(sql string) func(int) error {
		return func(turn int) error {
			_, err := db.Exec(ctx, sql, turn%50)
			return err
		}
	}
	return []func(int) error{
		exec("UPDATE items SET val = val + $1"),
		exec("DELETE FROM items WHERE id = $1; SELECT * FROM n"),
		exec("SELECT count(*) FROM items WHERE id > $1; SELECT * FROM n"),
		exec("CREATE MATERIALIZED VIEW brief AS SELECT max(id) FROM items; DROP MATERIALIZED VIEW brief; SELECT $1::int"),
		func(turn int) error {
			_, err := db.Write(ctx, "items", itemRange(turn%50, 5, 0), Mode(ModeUpsert))
			return err
		},
		func(int) error {
			sub, err := db.Subscribe(ctx, "SUBSCRIBE items WHERE val % 2 = 0", Buffer(1))
			if err != nil {
				return err
			}
			var c replica
			for e := range sub.Changes(ctx) {
				if err := c.apply(e); err != nil {
					return err
				}
			}
			return sub.Err()
		},
		func(int) error {
			h, err := db.SubscribeFunc(ctx, "SUBSCRIBE n", func(ctx context.Context, _ ChangeEvent) error {
				_, err := db.Write(ctx, "ticks", item{})
				return err
			})
			if err != nil {
				return err
			}
			<-h.Done()
			return h.Err()
		},
	}
}

// raceEveryVerb calls each verb over and over while during runs, which must end their subscriptions.
// Its argument waits for some more calls to be made.
func (r rig) raceEveryVerb(allowed []string, during func(progress func())) {
	var running sync.WaitGroup
	var stop atomic.Bool
	calls := make(chan struct{})
	r.exec("CREATE MATERIALIZED VIEW n AS SELECT count(*) FROM items")
	for _, verb := range everyVerb(context.WithoutCancel(r.Context()), r.db) {
		running.Go(func() {
			for turn := 0; !stop.Load(); turn++ {
				if err := verb(turn); err != nil && !errors.Is(err, ErrClosed) && !slices.Contains(allowed, codeOfError(err)) {
					r.Error(err)
				}
				select {
				case calls <- struct{}{}:
				default:
				}
				runtime.Gosched()
			}
		})
	}
	defer running.Wait()
	defer stop.Store(true)
	during(func() {
		for range 10 {
			<-calls
		}
	})
}

func TestDropRacesWithEveryVerb(t *testing.T) {
	r := newRig(t, Options{Reactors: 2})
	r.raceEveryVerb([]string{sqlerr.UndefinedTable, sqlerr.SerializationFailure}, func(progress func()) {
		defer r.exec("DROP TABLE items CASCADE")
		for range 30 {
			progress()
			r.exec(`DROP TABLE items CASCADE; CREATE TABLE items (id bigint PRIMARY KEY, grp bigint, val bigint);
				CREATE MATERIALIZED VIEW n AS SELECT count(*) FROM items`)
			progress()
			result, err := r.db.Exec(t.Context(), "SELECT count(*) FROM items; SELECT * FROM n")
			if r.must(err); spellRows(result.Statements[0].Rows) != spellRows(result.Rows()) {
				t.Errorf("the view counts %s rows of %s", spellRows(result.Rows()), spellRows(result.Statements[0].Rows))
			}
		}
	})
	if stats := r.db.Stats(); stats.Subscriptions != 0 || stats.FrozenBytes != 0 {
		t.Errorf("left behind: %+v", stats)
	}
}

func TestCloseRacesWithEveryVerb(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for round := range 20 {
		r := newRig(t, Options{Reactors: 1 + round%3, Pin: round%2 == 0, alwaysSpread: round%4 < 2, ringSlots: 2})
		r.raceEveryVerb([]string{sqlerr.AdminShutdown}, func(progress func()) {
			for range round % 5 {
				progress()
			}
			r.must(r.db.Close())
		})
		for i, verb := range everyVerb(t.Context(), r.db) {
			if err := verb(0); codeOfError(err) != sqlerr.AdminShutdown {
				t.Errorf("after Close, verb %d gave %v", i, err)
			}
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, options := range []Options{{Reactors: -1}, {Reactors: 1 << 20}, {StreamBytes: -1}, {HistoryBytes: -1}, {FrozenBytes: -1}} {
		t.Run(fmt.Sprint(options.Reactors), func(t *testing.T) {
			_, err := Open(options)
			rig{T: t}.wantCode(err, sqlerr.InvalidParameterValue)
		})
	}
}
