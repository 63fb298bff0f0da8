package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// listedRelations is what viewd.relations has from the log.
const listedRelations = "SELECT name, kind, columns, types, key, append_only, depends_on, definition FROM viewd.relations"

func awaitSample() {
	time.Sleep(sampleInterval)
	synctest.Wait()
}

func TestEverySystemViewCanBeFollowed(t *testing.T) {
	r := newRig(t, Options{})
	for _, view := range r.db.applier.system {
		r.query("TABLE " + view.Name)
		if b, err := r.subscribe("SUBSCRIBE " + view.Name).Recv(t.Context()); err != nil || !b.Reset {
			t.Errorf("%s began with %v, %v", view.Name, b, err)
		}
	}
}

func TestSampledViewsChangeWithoutASeq(t *testing.T) {
	inBubble(t, Options{}, func(r rig) {
		r.exec("CREATE MATERIALIZED VIEW sums AS SELECT grp, sum(val) FROM items GROUP BY grp")
		flow := r.subscribe("SELECT name, rows_in, rows_out, subscribers FROM viewd.relations WHERE name IN ('items', 'sums')")
		counts := r.subscribe("SELECT count(*) FROM viewd.subscriptions WHERE relation = 'sums'")
		r.wantBatches(flow, "snapshot items,0,0,0 sums,0,0,0")
		r.wantBatches(counts, "snapshot 0")

		seq := r.upsert(itemRange(0, 100, 1)...)
		r.wantRows("SELECT rows_in, rows_out, state_bytes > 0 FROM viewd.relations WHERE name = 'sums'", "100,10,true")
		awaitSample()
		r.wantBatches(flow, "update items,0,0,0 sums,0,0,0 to items,100,100,0 sums,100,10,0")

		sub := r.subscribe("SUBSCRIBE sums")
		awaitSample()
		r.wantBatches(counts, "update 0 to 1")
		sub.Cancel()
		awaitSample()
		r.wantBatches(counts, "update 1 to 0")
		if stats := r.db.Stats(); r.db.Seq() != seq || counts.Position().Seq != seq || stats.Commits != seq {
			r.Errorf("after commit %d the engine is at %d, with %d commits, and a subscriber at %d", seq, r.db.Seq(), stats.Commits, counts.Position().Seq)
		}
	})
}

func TestNothingIsSampledWhileNobodyWatches(t *testing.T) {
	inBubble(t, Options{Linger: time.Second}, func(r rig) {
		wantIdle := func(want bool) {
			r.Helper()
			r.db.gate.Lock()
			defer r.db.gate.Unlock()
			if idle := r.db.sampler.stop == nil && len(r.db.sampler.watched) == 0; idle != want {
				r.Fatalf("idle is %v", idle)
			}
		}
		r.query("SELECT * FROM viewd.relations, viewd.events")
		wantIdle(true)
		for _, query := range []string{"SUBSCRIBE viewd.events", "SELECT count(*) FROM viewd.relations"} {
			sub := r.subscribe(query)
			time.Sleep(time.Minute)
			wantIdle(false)
			sub.Cancel()
			time.Sleep(time.Minute)
			wantIdle(true)
		}
		r.exec("DROP TABLE heap")
		r.wantBatches(r.subscribe("SELECT name FROM viewd.relations"), "snapshot items ticks")
	})
}

// One seq stands for many states of such a view, so neither a resume nor a gap may go by it.
func TestAVolatileViewGivesNoWrongDelta(t *testing.T) {
	inBubble(t, Options{Logger: slog.New(slog.DiscardHandler)}, func(r rig) {
		const query = "SELECT id, id AS b, id AS c FROM viewd.subscriptions WHERE relation = 'items'"
		slow, got := r.subscribe(query, Buffer(1)), &replica{}
		lossless := r.subscribe("SUBSCRIBE viewd.events", SkipSnapshot(), Buffer(1))
		r.drain(slow, got)
		at := slow.Position()
		for range 4 {
			r.subscribe("SUBSCRIBE items")
			r.db.Logger().Info("news")
			awaitSample()
		}
		for b, ok, _ := slow.TryRecv(); ok; b, ok, _ = slow.TryRecv() {
			for _, e := range b.Events {
				r.must(got.change(e))
			}
		}
		r.wantCopy(got, countItems(r.query(query)))
		if r.subscribe(query, ResumeFrom(at)).Resumed() {
			r.Error("it resumed")
		}
		var err error
		for err == nil {
			_, err = lossless.Recv(r.Context())
		}
		if lag, ok := errors.AsType[*LagError](err); !ok || lag.Dropped != 3 {
			r.Errorf("a lossless subscriber that overflowed got %v", err)
		}
	})
}

func TestEventsTellOfSchemaAndErrors(t *testing.T) {
	clock := newFakeClock(time.Unix(1e9, 0))
	inBubble(t, Options{Clock: clock, Logger: silent}, func(r rig) {
		sub := r.subscribe("SELECT level, kind, relation, detail FROM viewd.events", SkipSnapshot())
		r.exec("CREATE MATERIALIZED VIEW v AS SELECT 100 / val FROM items")
		r.upsert(item{1, 1, 0})
		r.exec("DROP MATERIALIZED VIEW v")
		clock.advance(sampleInterval)
		r.wantBatches(sub, `insert info,schema,v,{} info,schema,v,{} warn,errors,v,{"code": "22012"}`)
		r.wantRows("SELECT id, message FROM viewd.events WHERE kind = 'schema' AND relation = 'v'",
			`4,created materialized view "v" 6,dropped materialized view "v"`)

		seq := r.db.Seq()
		clock.skip(2 * eventsRetention)
		clock.advance(time.Minute)
		r.db.Logger().Info("later")
		if r.wantRows("SELECT message FROM viewd.events", "later"); r.db.Seq() != seq {
			r.Error("ageing the events took a seq")
		}
	})
}

func TestUnreadEventsAreBoundedAndCounted(t *testing.T) {
	r := newRig(t, Options{Logger: slog.New(slog.DiscardHandler)})
	r.query("TABLE viewd.events")
	for i := range maxQueuedEvents + 7 {
		r.db.Logger().Info("news\x00\xff", "n", i)
	}
	r.wantRows("SELECT count(*), min((detail->>'n')::int) FROM viewd.events WHERE kind = 'log'", fmt.Sprint(maxQueuedEvents, ",7"))
	r.wantRows("SELECT detail FROM viewd.events WHERE kind = 'dropped'", `{"events": 7}`)
}

func TestLogsAndEventsHoldNoSecretsOrValues(t *testing.T) {
	var log strings.Builder
	r := newRig(t, Options{Logger: slog.New(slog.NewJSONHandler(&log, nil))})
	_, duplicate := r.db.Exec(t.Context(), "INSERT INTO items (id) VALUES (4242), (4242)")
	_, malformed := r.db.Exec(t.Context(), "INSERT INTO items (id) VALUES ('hunter2')")
	logger := r.db.Logger().With("url", "postgres://app:hunter2@db/shop").WithGroup("g")
	logger.Warn("failed: "+malformed.Error(), "error", duplicate, "cause", fmt.Errorf("line 3: %w", malformed))
	logger.Warn("sent Bearer hunter2hunter2", "api_token", "hunter2", "row", item{4242, 0, 0}, "rows", 17,
		slog.Group("in", "params", []any{4242}, "jwt", "eyJhunter2.e30.c2ln"))
	logger.Warn("kept", "error", sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", "gone"))

	for what, text := range map[string]string{
		"the log":      log.String(),
		"viewd.events": spellRows(r.query("SELECT message, detail FROM viewd.events")),
	} {
		for _, hidden := range []string{"hunter2", "(4242", "{4242", "[4242", ":4242"} {
			if strings.Contains(text, hidden) {
				t.Errorf("%s shows %s: %s", what, hidden, text)
			}
		}
		for _, shown := range []string{"23505", "22P02", "app:[hidden]@db", "17", "gone"} {
			if !strings.Contains(text, shown) {
				t.Errorf("%s lacks %s: %s", what, shown, text)
			}
		}
	}
}
