package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// These tests mix windows, joins in time, the clock and retention.

const soonAfter = " ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '4 seconds'"

// newMixRig has two streams that idle, a and b, and a table t.
func newMixRig(t *testing.T, reactors int) (rig, *fakeClock) {
	t.Helper()
	r, clock := newClockRig(t, Options{Reactors: reactors})
	for _, name := range []string{"a", "b"} {
		r.exec(fmt.Sprintf(`CREATE STREAM %s (k int, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '3 seconds')
			WITH (idle_timeout = '5 seconds')`, name))
	}
	r.exec("CREATE TABLE t (k int PRIMARY KEY, u int); INSERT INTO t VALUES (1, 1)")
	return r, clock
}

func (r rig) addMixWindows() {
	r.Helper()
	for _, name := range []string{"a", "b"} {
		r.exec(fmt.Sprintf(`CREATE MATERIALIZED VIEW w%s AS
			SELECT k, window_start AS ws, window_end AS we, sum(v) AS v FROM TUMBLE(%[1]s, ts, '2 seconds') GROUP BY 1, 2, 3`, name))
	}
}

// createView reports whether there was a notice.
func (r rig) createView(name, query string) bool {
	r.Helper()
	result, err := r.db.Exec(r.Context(), "CREATE MATERIALIZED VIEW "+name+" AS "+query)
	r.must(err)
	return len(result.Notices) > 0
}

// The twin is the plain query, which knows nothing of frontiers.
func TestMixedQueriesCloseWithTheResultsOfAPlainOne(t *testing.T) {
	t.Parallel()
	for seed, query := range []string{
		"SELECT k, window_start, sum(v) FROM TUMBLE(wa, ws, '10 seconds') GROUP BY 1, 2",
		"SELECT a.k, a.ts, b.ts AS other FROM a FULL JOIN b" + soonAfter,
		"SELECT window_start, count(*), sum(b.v) FROM TUMBLE(a, ts, '5 seconds') JOIN b" + soonAfter + " GROUP BY 1",
		"SELECT window_end, count(*), sum(b.v) FROM HOP(a, ts, '2 seconds', '5 seconds') LEFT JOIN b" + soonAfter + " GROUP BY 1",
		"SELECT window_start, count(*), sum(a.v) FROM a JOIN HOP(b, ts, '1 second', '3 seconds')" + soonAfter + " GROUP BY 1",
		"SELECT window_end, count(*) FROM SESSION(a, ts, '2 seconds') JOIN b" + soonAfter + " GROUP BY a.k, 1",
		"SELECT window_start, sum(b.v) FROM TUMBLE(a, ts, '5 seconds') ASOF JOIN b ON a.k = b.k AND a.ts >= b.ts GROUP BY 1",
		"SELECT a.k, a.ts, wb.v FROM a ASOF LEFT JOIN wb ON a.k = wb.k AND a.ts >= wb.we",
		"SELECT k, ws, wa.v, wb.v AS other FROM wa FULL JOIN wb USING (k, ws)",
		"SELECT ws, count(*) FROM wa FULL JOIN wb USING (k, ws) FULL JOIN wa again USING (k, ws) GROUP BY 1",
		"SELECT window_start, count(DISTINCT v) FROM TUMBLE((TABLE a UNION ALL TABLE b), ts, '5 seconds') u GROUP BY 1",
	} {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			r, clock := newMixRig(t, 1+seed%2)
			r.addMixWindows()
			var updating, closed []string
			for i := range 40 {
				if i%20 == 0 {
					updating, closed = append(updating, fmt.Sprint("updating", i)), append(closed, fmt.Sprint("closed", i))
					if r.createView(updating[i/20], query) || r.createView(closed[i/20], query+" EMIT ON WINDOW CLOSE") {
						t.Fatalf("%s is said to be unbounded", query)
					}
				}
				for range random.IntN(6) {
					r.exec(fmt.Sprintf("INSERT INTO %c VALUES (nullif(%d, 0), %d, now() - INTERVAL '%d seconds')",
						'a'+random.IntN(2), random.IntN(3), random.IntN(9), random.IntN(6)))
				}
				clock.advance([]time.Duration{0, 1, 1, 1, 2, 9}[random.IntN(6)] * time.Second)
				for _, name := range updating {
					r.wantRows("TABLE "+name, spellRows(r.query(query)))
				}
			}
			clock.advance(time.Minute)
			for _, name := range closed {
				r.wantRows("TABLE "+name, spellRows(r.query(query)))
			}
			clock.advance(2 * time.Hour)
			r.wantRows("TABLE updating0", "")
			clock.wantTimers(t, 0)
		})
	}
}

func TestAConditionOnTheClockComesAfterWindowsCloseAndRowsArrive(t *testing.T) {
	r, clock := newMixRig(t, 1)
	const onArrival = "SELECT u FROM a JOIN t FOR SYSTEM_TIME AS OF now() USING (k) WHERE "
	for name, query := range map[string]string{
		"old":    onArrival + "ts < now() - INTERVAL '20 seconds'",
		"recent": onArrival + "ts > now() - INTERVAL '20 seconds'",
		"quoted": "SELECT a.k FROM a ASOF LEFT JOIN b ON a.ts >= b.ts WHERE a.ts > now() - INTERVAL '20 seconds'",
		"ranked": "SELECT a.k FROM a ASOF JOIN t ON a.v >= t.u WHERE a.ts > now() - INTERVAL '20 seconds'",
		"closed": `SELECT n FROM (SELECT window_end, count(*) AS n FROM TUMBLE(a, ts, '1 second') GROUP BY 1 EMIT ON WINDOW CLOSE) w
			WHERE window_end > now() - INTERVAL '20 seconds'`,
	} {
		if r.createView(name, query) {
			t.Errorf("%s is said to be unbounded", name)
		}
	}
	const all = "SELECT (TABLE old) IS NOT DISTINCT FROM 1, (SELECT sum(u) FROM recent), (SELECT count(*) FROM quoted), (SELECT count(*) FROM closed)"
	r.exec("INSERT INTO a VALUES (1, 0, now())")
	r.exec("UPDATE t SET u = 2")
	r.wantRows(all, "false,1,1,0")
	clock.advance(15 * time.Second)
	r.wantRows(all, "false,1,1,1")
	clock.advance(15 * time.Second)
	r.wantRows(all, "true,,0,0")
}

func TestASilentStreamHoldsUpNoStateThoughNobodyListens(t *testing.T) {
	for _, query := range []string{
		"SELECT a.v FROM a JOIN b" + soonAfter,
		"SELECT max(n) FROM (SELECT count(*) AS n FROM (TABLE a UNION ALL TABLE b) u GROUP BY ts HAVING count(*) > 5) w",
	} {
		r, clock := newMixRig(t, 1)
		r.createView("v", query)
		r.exec("INSERT INTO b VALUES (0, 0, now())")
		for range 100 {
			r.exec("INSERT INTO a VALUES (1, 0, now())")
			clock.advance(time.Second)
		}
		held := 0
		for line := range strings.SplitSeq(spellRows(r.query("EXPLAIN v")), "(rows=") {
			var rows int
			if _, err := fmt.Sscan(line, &rows); err == nil {
				held += rows
			}
		}
		if held == 0 || held > 20 {
			t.Errorf("%s holds %d rows", query, held)
		}
		clock.advance(2 * time.Second)
		seq := r.db.Seq()
		if clock.advance(time.Minute); r.db.Seq() != seq {
			t.Errorf("%s: %d ticks came after the last row", query, r.db.Seq()-seq)
		}
	}
}

func TestAResultThatNeverAgesOutGetsANotice(t *testing.T) {
	r, _ := newMixRig(t, 1)
	r.addMixWindows()
	for query, grows := range map[string]bool{
		"SELECT a.k, b.v FROM a LEFT JOIN b" + soonAfter:                           true,
		"SELECT a.ts, b.v FROM a LEFT JOIN b" + soonAfter:                          false,
		"SELECT a.k, b.v FROM a JOIN b" + soonAfter:                                false,
		"SELECT a.k, b.v FROM a ASOF JOIN b ON a.ts >= b.ts":                       true,
		"SELECT window_start, count(*) FROM SESSION(a, ts, '1 second') GROUP BY 1": true,
		"SELECT window_end, count(*) FROM SESSION(a, ts, '1 second') GROUP BY 1":   false,
		"SELECT k, v FROM wa":                                                         true,
		"SELECT k, ts > now() AS ahead FROM a":                                        true,
		"SELECT k FROM a WHERE ts BETWEEN now() - INTERVAL '1 hour' AND now()":        false,
		"SELECT k FROM a WHERE NOT (ts < now() - INTERVAL '1 hour')":                  false,
		"SELECT k FROM a WHERE NOT (ts > now() - INTERVAL '1 hour')":                  false,
		"SELECT k FROM a WHERE ts::date = current_date":                               false,
		"SELECT count(*) FROM a":                                                      false,
		"SELECT k FROM a ORDER BY v LIMIT 3":                                          false,
		"SELECT k, (SELECT max(v) FROM a) FROM t WHERE u < (SELECT count(*) FROM wb)": false,
	} {
		noticed := r.createView("v", query)
		if explained := strings.Contains(spellRows(r.query("EXPLAIN v")), "never age out"); noticed != grows || explained != grows {
			t.Errorf("%s: the notice is %t and EXPLAIN %t, want %t", query, noticed, explained, grows)
		}
		r.exec("DROP MATERIALIZED VIEW v")
	}
}

func TestAJoinOnArrivalGrowsOnlyWithItsRightSide(t *testing.T) {
	r, _ := newMixRig(t, 1)
	r.addMixWindows()
	for right, grows := range map[string]bool{"t": false, "wb": true} {
		if r.createView("with_"+right, "SELECT a.ts FROM a JOIN "+right+" FOR SYSTEM_TIME AS OF now() USING (k)") != grows {
			t.Errorf("with %s, the notice is not %t", right, grows)
		}
	}
	if !r.createView("keys", "SELECT a.v, count(*) FROM a JOIN t FOR SYSTEM_TIME AS OF now() USING (k) GROUP BY 1") {
		t.Error("the join's result passes for finite")
	}
}

func TestReadersFollowAReplacedViewIntoEventTime(t *testing.T) {
	r, _ := newMixRig(t, 1)
	r.exec(`CREATE TABLE sample (ts timestamptz);
		CREATE MATERIALIZED VIEW base AS TABLE sample;
		CREATE MATERIALIZED VIEW seconds AS SELECT window_end, count(*) FROM TUMBLE(base, ts, '1 second') GROUP BY 1`)
	for _, next := range []struct {
		time, explained string
		notices         int
	}{{"ts", "frees on close", 0}, {"ts + INTERVAL '1 month'", "unbounded", 1}, {"ts + INTERVAL '2 months'", "unbounded", 0}} {
		result, err := r.db.Exec(t.Context(), "CREATE OR REPLACE MATERIALIZED VIEW base AS SELECT "+next.time+" AS ts FROM a")
		r.must(err)
		if plan := spellRows(r.query("EXPLAIN seconds")); !strings.Contains(plan, next.explained) || len(result.Notices) != next.notices {
			t.Errorf("over %s, the notices are %v and the plan is %s", next.time, result.Notices, plan)
		}
	}
}
