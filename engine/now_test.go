package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// lastOfMarch is a little before a midnight that ends a month.
var lastOfMarch = time.Date(2026, 3, 31, 23, 59, 50, 0, time.UTC)

func spellTime(t time.Time) string {
	return "timestamptz '" + t.UTC().Format("2006-01-02 15:04:05.999999") + "'"
}

// clockQueries each give three integers. The tables a and b and the stream s have the same columns.
var clockQueries = []string{
	"SELECT id, g, 0 AS x FROM a WHERE ts > now() - INTERVAL '2 seconds'",
	"SELECT id, g, 0 AS x FROM b WHERE now() - INTERVAL '2 seconds' <= ts AND g > 0",
	"SELECT id, g, 0 AS x FROM s WHERE ts < now()",
	"SELECT id, g, 0 AS x FROM s WHERE ts <= now() AND ts + INTERVAL '1 second' <= now()",
	"SELECT 0 AS x, g, count(*) FROM s WHERE ts BETWEEN now() - INTERVAL '3 seconds' AND now() GROUP BY g",
	"SELECT id, g, 0 AS x FROM a WHERE now() NOT BETWEEN ts AND ts + g * INTERVAL '1 second'",
	"SELECT id, g, 0 AS x FROM b WHERE ts = now() OR g = 1 OR NOT ts <> date_trunc('second', now())",
	"SELECT id, g, CASE WHEN ts > now() THEN 1 WHEN ts > now() - INTERVAL '1 second' THEN 2 END AS x FROM a",
	"SELECT id, (ts::date = current_date)::int AS x, (ts >= current_date - INTERVAL '1 month' + INTERVAL '31 days')::int AS y FROM b",
	"SELECT id, g, 0 AS x FROM a WHERE ts >= date_bin('3 seconds', now(), '2026-01-01') AND ts::timestamp > now() AT TIME ZONE 'UTC' - INTERVAL '2 seconds'",
	"SELECT id, g, 0 AS x FROM a WHERE ts >= date_trunc('day', now(), 'Europe/London') + INTERVAL '1 hour' AND now() > '2026-03-31 23:59:55+00'",
	"SELECT g, count(*), count(*) FILTER (WHERE ts > now()) AS n FROM b GROUP BY g HAVING max(ts) > now() - INTERVAL '1 second'",
	"SELECT a.id, b.id AS x, b.g FROM a JOIN b ON a.g = b.g AND b.ts > now() WHERE greatest(a.ts, b.ts) < now() + INTERVAL '2 seconds'",
	"SELECT a.id, coalesce(s.id, -1) AS x, a.g FROM a LEFT JOIN s ON a.g = s.g AND s.ts > now() AND a.ts < now()",
	"SELECT a.id, b.id AS x, b.g FROM a FULL JOIN b ON a.id = b.id AND least(a.ts, b.ts) > now() - INTERVAL '2 seconds'",
	"SELECT a.id, b.id AS x, b.g FROM a JOIN b ON greatest(a.ts, b.ts) > now() AND a.id < b.id AND a.id > b.id - 3",
	"SELECT a.id, b.id AS x, b.g FROM a JOIN b ON a.id = b.id AND a.ts > now() OR a.g = b.id AND b.ts > now()",
	"SELECT a.id, b.id AS x, b.g FROM a JOIN b ON a.g < CASE WHEN b.ts > now() THEN b.g END",
	"SELECT id, g, 0 AS x FROM a WHERE NOT EXISTS (SELECT FROM s WHERE s.g = a.g AND s.ts > now() - INTERVAL '1 second')",
	"SELECT id, g, (SELECT count(*) FROM b WHERE b.g = a.g AND greatest(a.ts, b.ts) + INTERVAL '1 second' > now()) AS n FROM a",
	"SELECT id, g, 0 AS x FROM a WHERE (SELECT max(ts) FROM b) > now() AND g IN (SELECT g FROM s WHERE ts >= now())",
	"SELECT id, g, 0 AS x FROM a WHERE CASE WHEN g > 0 THEN ts + 6 / g * INTERVAL '1 second' > now() END",
	"SELECT id, g, 0 AS x FROM a WHERE CASE WHEN ts > now() THEN ts - INTERVAL '1 second' ELSE ts + INTERVAL '1 second' END > now()",
	"SELECT id, g, 0 AS x FROM a WHERE ts IS NOT NULL ORDER BY ts > now(), id LIMIT 3",
	"SELECT (ts > now())::int AS x, count(*), 0 AS y FROM b GROUP BY ts > now()",
}

// The plain twin is the same query, run once with a constant for the clock.
func TestViewsFollowTheClock(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, clock := rand.New(rand.NewPCG(seed, 0)), newFakeClock(lastOfMarch)
			r := newRig(t, Options{Clock: clock, Reactors: 1 + int(seed%3), alwaysSpread: seed == 1})
			r.exec(`CREATE TABLE a (id bigint PRIMARY KEY, g bigint, ts timestamptz);
				CREATE TABLE b (id bigint, g bigint, ts timestamptz); CREATE STREAM s (id bigint, g bigint, ts timestamptz)`)
			subs, copies := make([]*Subscription, len(clockQueries)), make([]replica, len(clockQueries))
			check := func(at time.Time) {
				constants := strings.NewReplacer("now()", spellTime(at), "current_date", spellTime(at)+"::date")
				for i, query := range clockQueries {
					if subs[i] == nil {
						continue
					}
					want := r.query(constants.Replace(query))
					if got := spellRows(r.query(fmt.Sprint("SELECT * FROM v", i))); got != spellRows(want) {
						t.Fatalf("at %v, %s has %q, want %q", at, query, got, spellRows(want))
					}
					r.drain(subs[i], &copies[i])
					r.wantCopy(&copies[i], countItems(want))
				}
			}
			for step := range 60 {
				for i, query := range clockQueries {
					if subs[i] == nil && random.IntN(10) == 0 {
						r.exec(fmt.Sprint("CREATE MATERIALIZED VIEW v", i, " AS ", query))
						subs[i] = r.subscribe(query)
					}
				}
				if step%2 == 0 {
					r.exec(clockWrite(random, clock.Now()))
				} else if wait := time.Duration(random.IntN(5)) * 250 * time.Millisecond; random.IntN(4) == 0 {
					clock.skip(wait)
					r.upsert(item{Val: int64(step)})
				} else {
					clock.advance(wait)
				}
				r.db.gate.Lock()
				last := time.UnixMicro(r.db.ticker.last)
				r.db.gate.Unlock()
				if clock.Now().Sub(last) >= tickSpacing*time.Microsecond { // then no tick may be owed
					last = clock.Now()
				}
				check(last)
			}
			r.wantRows("SELECT * FROM viewd.errors", "")
		})
	}
}

func clockWrite(random *rand.Rand, now time.Time) string {
	moment := func() string {
		if random.IntN(10) == 0 {
			return []string{"NULL", "'infinity'", "'-infinity'"}[random.IntN(3)]
		}
		return spellTime(now.Add(time.Duration(random.IntN(24)-12)*250*time.Millisecond + time.Duration(random.IntN(5)-2)/2*time.Microsecond))
	}
	var statements []string
	for range 4 {
		row, table := fmt.Sprintf("(%d, %d, %s)", random.IntN(12), random.IntN(4), moment()), "ab"[random.IntN(2):][:1]
		statements = append(statements, []string{
			"INSERT INTO a VALUES " + row + " ON CONFLICT (id) DO UPDATE SET g = excluded.g, ts = excluded.ts",
			"INSERT INTO b VALUES " + row + ", " + row,
			"INSERT INTO s VALUES " + row,
			fmt.Sprintf("UPDATE %s SET ts = %s WHERE id = %d", table, moment(), random.IntN(12)),
			fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, random.IntN(12)),
		}[random.IntN(5)])
	}
	return strings.Join(statements, "; ")
}

func newClockRig(t *testing.T, options Options) (rig, *fakeClock) {
	t.Helper()
	clock := newFakeClock(lastOfMarch)
	options.Clock = clock
	return newRig(t, options), clock
}

func TestSubscriptionsFollowTheClock(t *testing.T) {
	r, clock := newClockRig(t, Options{})
	r.exec(`CREATE TABLE t (id int PRIMARY KEY, tenant int, seen timestamptz);
		INSERT INTO t VALUES (1, 1, now()), (2, 1, now() + '5s'), (3, 2, now() + '6s'), (4, 2, now() + '7s')`)
	clock.advance(3 * time.Second) // with no commit since the first row was recent
	clock.wantTimers(t, 0)

	const where = "tenant = $1 AND seen > now() - INTERVAL '2 seconds'"
	one := r.subscribe("SUBSCRIBE t", Where(where), Params(1), Columns("id"))
	two := r.subscribe("SUBSCRIBE t", Where(where), Params(2), Columns("id"), Expr("id != 4"))
	if n := r.db.Stats().TemporaryViews; n != 1 {
		t.Fatalf("two tenants have %d views", n)
	}
	r.wantBatches(one, "snapshot 2")
	r.wantBatches(two, "snapshot 3")
	seq := r.db.Seq()
	clock.advance(4*time.Second - time.Microsecond)
	r.wantBatches(one)
	clock.advance(time.Microsecond)
	r.wantBatches(one, "delete 2")
	clock.advance(time.Hour)
	r.wantBatches(two, "delete 3")
	if ticks := r.db.Seq() - seq; ticks != 3 {
		t.Fatalf("three rows left in %d ticks", ticks)
	}
	clock.wantTimers(t, 0)
}

func TestADroppedViewLeavesNoTimer(t *testing.T) {
	r, clock := newClockRig(t, Options{})
	r.exec(`CREATE TABLE t (seen timestamptz); INSERT INTO t VALUES (now() + '1s');
		CREATE MATERIALIZED VIEW v AS SELECT * FROM t WHERE seen > now()`)
	r.subscribe("SELECT count(*) FROM t WHERE seen > now()")
	clock.wantTimers(t, 1)
	r.exec("DROP TABLE t CASCADE")
	clock.wantTimers(t, 0)
}

func TestTicksAreNotHeldByBlock(t *testing.T) {
	r, clock := newClockRig(t, Options{})
	r.exec(`CREATE TABLE t (id int, seen timestamptz); CREATE MATERIALIZED VIEW v AS SELECT id FROM t WHERE seen > now();
		INSERT INTO t SELECT i, now() + i * INTERVAL '1 second' FROM generate_series(1, 50) i`)
	r.subscribe("SUBSCRIBE v", SkipSnapshot(), Overflow(Block), Buffer(1))
	clock.advance(45 * time.Second)
	if len(r.db.dispatcher.Holds()) == 0 {
		t.Fatal("the subscriber holds no writes")
	}
	r.wantRows("SELECT count(*) FROM v", "5")
}

func TestRowsThatHaveLeftAreNotKept(t *testing.T) {
	r, clock := newClockRig(t, Options{})
	r.exec(`CREATE STREAM s (id int, seen timestamptz DEFAULT now()) WITH (retention = '1 second');
		CREATE MATERIALIZED VIEW v AS SELECT sum(id) FROM s WHERE seen > now() - INTERVAL '2 seconds'`)
	flow := (*r.db.catalog.Load())["v"].flow
	for round := range 20 {
		r.exec("INSERT INTO s SELECT generate_series(1, 5000)")
		op := flow.Explain()
		for op.Name != "Clock" {
			op = op.Inputs[0]
		}
		if want := 5000 * min(round+1, 2); op.Rows != want || op.Bytes > 100*want+1<<18 {
			t.Fatalf("round %d keeps %d rows in %d bytes, want %d rows", round, op.Rows, op.Bytes, want)
		}
		clock.advance(time.Second)
	}
}
