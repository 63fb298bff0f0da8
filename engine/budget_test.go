package engine

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// withRoom returns options whose budget leaves so many MiB beyond what the tests hold already.
func withRoom(mebibytes int) Options {
	runtime.GC()
	runtime.GC() // for what was in pools, or had a cleanup
	return Options{
		Limits: Limits{MemoryBytes: memory.InUse() + mebibytes<<20, ResultBytes: 1 << 30},
		Logger: slog.New(slog.DiscardHandler), HistoryBytes: 1 << 20,
	}
}

func (r rig) wantFailure(sql, code string) {
	r.Helper()
	_, err := r.db.Exec(r.Context(), sql)
	r.wantCode(err, code)
}

// wantEnd takes all that a subscription has, which must end with an error.
func (r rig) wantEnd(sub *Subscription, code string) {
	r.Helper()
	for {
		if _, ok, err := sub.TryRecv(); !ok {
			r.wantCode(err, code)
			return
		}
	}
}

// fill adds rows of 1 KB to a table until that is refused, and returns how many there are.
func (r rig) fill(table string, sign int) (rows int) {
	r.Helper()
	for ; rows < 1<<20; rows += 1000 {
		_, err := r.db.Exec(r.Context(), `INSERT INTO `+table+` SELECT $2::int * n, repeat('x', 1000) FROM generate_series($1::int + 1, $1::int + 1000) n`, rows, sign)
		if err != nil {
			r.wantCode(err, sqlerr.OutOfMemory)
			return rows
		}
	}
	r.Fatal("no write was refused")
	return 0
}

func TestPastTheBudgetOnlyGrowthIsRefused(t *testing.T) {
	for _, c := range []struct{ name, key, free string }{
		{"delete", "PRIMARY KEY", `DELETE FROM big WHERE id % 4 > 0`},
		{"delete from a bag", "", `DELETE FROM big WHERE id % 4 > 0`},
		{"truncate", "PRIMARY KEY", `TRUNCATE big`},
		{"drop", "", `DROP TABLE big CASCADE`},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, withRoom(64))
			r.exec(`CREATE TABLE big (id int ` + c.key + `, pad text); CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM big; INSERT INTO items VALUES (1, 1, 1)`)
			rows := r.fill("big", 1)
			if rows < 30_000 || rows > 90_000 {
				t.Errorf("%d rows of 1 KB fit in 64 MiB", rows)
			}
			r.wantFailure(`INSERT INTO ticks VALUES (1, 1, 1)`, sqlerr.OutOfMemory)
			r.wantRows(`SELECT * FROM total`, fmt.Sprint(rows))
			r.wantRows(`SELECT sum(length(pad)) FROM big`, fmt.Sprint(1000*rows))
			sub := r.subscribe(`SELECT grp, sum(val) FROM items GROUP BY grp`)
			r.exec(`UPDATE items SET val = 2`)
			r.wantBatches(sub, "snapshot 1,1", "update 1,1 to 1,2")

			r.exec(c.free)
			r.exec(`CREATE TABLE IF NOT EXISTS big (id int, pad text)`)
			if again := r.fill("big", -1); again < rows/2 || again > rows*3/2 {
				t.Errorf("%d rows fit where %d did", again, rows)
			}
		})
	}
}

func TestWhatRunsAwayBeforeItIsInServiceJustFails(t *testing.T) {
	r := newRig(t, withRoom(64))
	r.write("items", itemRange(0, 20_000, 1))
	const pairs = `SELECT a.id AS a, b.id AS b FROM items a, items b`
	for _, sql := range []string{
		pairs, `SELECT count(*) FROM (SELECT DISTINCT a.id, b.id FROM items a, items b) p`,
		`CREATE MATERIALIZED VIEW pairs AS ` + pairs,
		`INSERT INTO heap SELECT a.id, b.id, 0 FROM items a, items b`,
		`SELECT count(*) FROM generate_series(1, 100000) a, generate_series(1, 100000) b WHERE a <> b`,
		`CREATE MATERIALIZED VIEW later AS SELECT a.id AS a, b.id AS b FROM heap a, heap b;
		 INSERT INTO heap SELECT * FROM items; SELECT count(*) FROM later`,
	} {
		r.wantFailure(sql, sqlerr.OutOfMemory)
		r.exec(`INSERT INTO ticks VALUES (1, 1, 1)`)
	}
	_, err := r.db.Subscribe(t.Context(), pairs)
	r.wantCode(err, sqlerr.OutOfMemory)
	r.wantRows(`SELECT count(*) FROM heap`, "0")
}

func TestAViewThatRunsAwayInACommitIsStoppedAlone(t *testing.T) {
	options := withRoom(128)
	options.Dir, options.Reactors, options.alwaysSpread = t.TempDir(), 2, true
	r := newRig(t, options)
	r.exec(`
		CREATE MATERIALIZED VIEW pairs AS SELECT a.id AS a, b.id AS b FROM items a, items b;
		CREATE INDEX ON pairs (a);
		CREATE MATERIALIZED VIEW above AS SELECT count(*) FROM pairs JOIN items ON a = id;
		CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM items;
		INSERT INTO items VALUES (-1, 0, 0)`)
	total := r.subscribe(`SUBSCRIBE total`)
	ended := map[*Subscription]string{
		r.subscribe(`SUBSCRIBE pairs`):                                 sqlerr.WrongState,
		r.subscribe(`SUBSCRIBE above`, Durable("name")):                sqlerr.WrongState,
		r.subscribe(`SELECT max(b) FROM pairs JOIN items ON a = id`):   sqlerr.OutOfMemory,
		r.subscribe(`SELECT sum(a.val * b.val) FROM items a, items b`): sqlerr.OutOfMemory,
	}
	r.write("items", itemRange(0, 30_000, 1))
	for sub, code := range ended {
		r.wantEnd(sub, code)
	}
	r.exec(`DELETE FROM items WHERE id >= 1`)
	r.wantBatches(total, "snapshot 1", "update 1 to 30001; update 30001 to 2")

	check := func() {
		r.Helper()
		r.wantRows(`SELECT relation, code FROM viewd.errors`, "above,53200 pairs,53200")
		r.wantRows(`SELECT * FROM total`, "2")
		for _, sql := range []string{`SELECT * FROM pairs WHERE a = 0`, `SELECT * FROM above`, `CREATE MATERIALIZED VIEW v AS SELECT * FROM pairs`} {
			r.wantFailure(sql, sqlerr.WrongState)
		}
		for _, query := range []string{`SUBSCRIBE pairs`, `SELECT count(*) FROM above`} {
			_, err := r.db.Subscribe(t.Context(), query)
			r.wantCode(err, sqlerr.WrongState)
		}
	}
	reopen := func() {
		r.must(r.db.Close())
		db, err := Open(options)
		r.must(err)
		t.Cleanup(func() { r.must(db.Close()) })
		r.db = db
	}
	check()
	reopen()
	check()
	r.must(r.db.Checkpoint(t.Context()))
	reopen()
	check()

	r.exec(`
		CREATE OR REPLACE MATERIALIZED VIEW pairs AS SELECT a.id AS a, b.id AS b FROM items a JOIN items b USING (id);
		DROP MATERIALIZED VIEW above`)
	r.exec(`INSERT INTO items VALUES (7, 0, 0)`)
	for range 2 {
		r.wantRows(`SELECT * FROM pairs WHERE a = 7`, "7,7")
		r.wantRows(`SELECT count(*) FROM viewd.errors`, "0")
		reopen()
	}
}

func TestAJoinThatCopiesAFewWideRowsForManyIsStopped(t *testing.T) {
	for _, join := range []string{"JOIN notes n ON n.grp = i.grp", "ASOF JOIN notes n ON n.grp = i.grp AND i.id >= n.since"} {
		r := newRig(t, Options{Limits: Limits{ResultBytes: 1 << 20}})
		r.exec(`CREATE TABLE notes (grp bigint, since bigint, body text); INSERT INTO notes SELECT g, 0, repeat('x', 1000) FROM generate_series(0, 4) g`)
		sub := r.subscribe(`SELECT max(length(n.body) + i.id) FROM items i ` + join)
		r.write("items", itemRange(0, 10_000, 0))
		r.wantEnd(sub, sqlerr.LimitExceeded)
	}
}

func TestATemporaryViewThatKeepsGrowingGivesWayToWriters(t *testing.T) {
	r := newRig(t, withRoom(64))
	sub := r.subscribe(`SELECT count(DISTINCT repeat('x', 1000) || id) FROM items`)
	for first := 0; first < 100_000; first += 500 {
		r.write("items", itemRange(first, 500, 0))
	}
	r.wantEnd(sub, sqlerr.OutOfMemory)
}

func TestAStepCanBeCancelled(t *testing.T) {
	r := newRig(t, Options{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err := r.db.Exec(ctx, `SELECT count(*) FROM generate_series(1, 100000) a, generate_series(1, 100000) b`)
	r.wantCode(err, sqlerr.QueryCanceled)
}

func TestTextThatNoMachineHoldsIsRefused(t *testing.T) {
	if memory.Available() > 200<<30 {
		t.Skip("this machine holds it")
	}
	r := newRig(t, Options{})
	r.write("items", itemRange(0, 4096, 1))
	const huge = `repeat('x', 60000000)`
	r.exec(`CREATE TABLE notes (id int, note text); INSERT INTO notes SELECT id FROM items`)
	r.wantFailure(`UPDATE notes SET note = `+huge, sqlerr.OutOfMemory)
	r.wantFailure(`SELECT `+huge+` FROM generate_series(1, 4096)`, sqlerr.OutOfMemory)
	if !testing.Short() {
		r.wantFailure(`SELECT repeat(repeat('x', 1000), 200 + n) FROM generate_series(1, 4096) n`, sqlerr.LimitExceeded)
	}
	sub := r.subscribe(`SELECT id, ` + huge + ` AS note FROM heap`)
	r.write("heap", itemRange(0, 4096, 1))
	r.exec(`DELETE FROM heap`)
	for {
		if _, ok, err := sub.TryRecv(); !ok {
			if err == nil || !strings.Contains(err.Error(), "no memory") {
				t.Errorf("the subscriber got %v", err)
			}
			return
		}
	}
}

func TestAPanicWhileResolvingFailsOnlyItsWrite(t *testing.T) {
	r := newRig(t, Options{})
	_, err := r.db.sequencer.submit(t.Context(), false, func(tx *transaction) error {
		statements, _ := r.db.parser().Parse(`INSERT INTO items VALUES (1, 1, 1)`)
		_, _ = tx.exec(*r.db.catalog.Load(), statements[0], nil)
		panic("a user's value")
	})
	if r.wantCode(err, sqlerr.Internal); !strings.Contains(err.Error(), "budget_test.go") || strings.Contains(err.Error(), "user's") {
		t.Errorf("got %v", err)
	}
	r.exec(`INSERT INTO items VALUES (1, 2, 2)`)
}

func TestLimitsOnSQL(t *testing.T) {
	r := newRig(t, Options{Limits: Limits{SQLBytes: 300, SQLDepth: 10, ListItems: 3, PatternBytes: 4, ResultBytes: 1 << 16}})
	for condition, code := range map[string]string{
		`id IN (1, 2, 3) AND 'a' ~ 'abcd'`:      "",
		`id IN (1, 2, 3, 4)`:                    sqlerr.LimitExceeded,
		`'a' ~* 'abcde'`:                        sqlerr.LimitExceeded,
		`regexp_like('a', 'abcde')`:             sqlerr.LimitExceeded,
		`id = 1` + strings.Repeat("+1", 10):     sqlerr.TooComplex,
		`true` + strings.Repeat(" OR true", 40): sqlerr.LimitExceeded,
	} {
		r.wantFailure(`SELECT * FROM items WHERE `+condition, code)
		_, err := r.db.Subscribe(t.Context(), `SUBSCRIBE items WHERE `+condition)
		r.wantCode(err, code)
		_, err = r.db.Subscribe(t.Context(), `SUBSCRIBE items`, Where(condition))
		r.wantCode(err, code)
	}
	r.wantFailure(`SELECT generate_series(1, 100000)`, sqlerr.LimitExceeded)
	_, err := Open(Options{Limits: Limits{SQLDepth: 1001}})
	r.wantCode(err, sqlerr.InvalidParameterValue)
}

// onAFullMachine has Reserve and Check find no room, until the function that it returns is called. The budget is not affected.
func onAFullMachine() (restore func()) {
	was := memory.Available
	memory.Available = func() int { return 1 }
	return func() { memory.Available = was }
}

func TestValuesThatAreLargeOnlyInSumAreRefused(t *testing.T) {
	r := newRig(t, Options{})
	r.exec(`CREATE TABLE notes (id int, note text); INSERT INTO notes VALUES (1, 'x')`)
	list := func(item string) string { return strings.Repeat(item+", ", 40) + "''" }
	defer onAFullMachine()()
	for _, sql := range []string{
		`SELECT repeat('x', 1000000)`,
		`SELECT repeat('x', 40000000)`,
		`SELECT ` + list(`repeat(note, 1000000)`) + ` FROM notes`,
		`SELECT length(concat(` + list(`repeat(note, 1000000)`) + `)) FROM notes`,
		`DELETE FROM notes RETURNING ` + list(`repeat(note, 1000000)`),
	} {
		r.wantFailure(sql, sqlerr.OutOfMemory)
	}
	r.wantRows(`SELECT repeat(note, 2) FROM notes`, "xx")
}

func TestASubscriptionWhoseBatchIsGivenUpEnds(t *testing.T) {
	const filtered, computed = `SELECT * FROM heap WHERE 1 / id >= 0 AND repeat(id::text, 4000) <> ''`, `SELECT repeat(id::text, 2500) FROM heap`
	for _, c := range []struct {
		query  string
		budget time.Duration
	}{{filtered, time.Hour}, {filtered, -1}, {computed, 0}} { // the dispatcher tries the whole filter, or leaves it at once
		r := newRig(t, Options{workBudget: c.budget})
		early := r.subscribe(c.query)
		r.wantBatches(early, "snapshot")
		restore := onAFullMachine()
		r.write("heap", itemRange(0, 4096, 1))
		for _, sub := range []*Subscription{early, r.subscribe(c.query)} {
			_, got, err := sub.TryRecv()
			for !got && err != nil && sub.Err() == nil { // a notice
				_, got, err = sub.TryRecv()
			}
			if got || codeOfError(sub.Err()) != sqlerr.OutOfMemory {
				t.Errorf("%v got a batch (%v), and ended with %v", c, got, sub.Err())
			}
		}
		restore()
	}
}
