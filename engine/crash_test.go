package engine

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/engine/internal/disk/disktest"
	"github.com/viewd-db/viewd/internal/thorough"
)

var crashSeeds = flag.Int("crashes", thorough.Seeds(24), "how many seeds the simulation of crashes tries")

// stoppedClock moves only when it is set, and never makes a tick.
type stoppedClock struct{ now time.Time }

func (c *stoppedClock) Now() time.Time { return c.now }

func (*stoppedClock) At(time.Time, func()) func() bool { return func() bool { return true } }

const crashSchema = `
	CREATE TABLE items (id bigint PRIMARY KEY, grp bigint, val bigint CHECK (val >= 0), note text DEFAULT 'none');
	CREATE TABLE heap (id bigint, grp bigint, val bigint);
	CREATE STREAM ticks (id bigint, grp bigint, val bigint, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '5 s') WITH (retention = '40 s');
	CREATE MATERIALIZED VIEW followed AS SELECT grp, count(*) AS n, sum(val)::bigint AS total FROM items GROUP BY grp`

// crashViews have between them every operator, over tables and over a stream whose rows age out.
var crashViews = []string{
	"SELECT h.id, i.val FROM heap h FULL JOIN items i USING (grp)",
	"SELECT * FROM followed ORDER BY total DESC, grp LIMIT 2",
	"SELECT id, 100 / val AS share FROM items",
	"SELECT grp, count(*), sum(val / 3.0), avg(val::float8), max(val), count(DISTINCT id) AS ids, stddev(val) FROM ticks GROUP BY grp",
	"SELECT grp, string_agg(id::text, ',' ORDER BY id), percentile_cont(0.5) WITHIN GROUP (ORDER BY val), last(val ORDER BY ts, val) FROM ticks GROUP BY 1",
	"SELECT sum(100 / val) FROM ticks",
	"SELECT i.val, count(*), min(t.val) FROM ticks t JOIN items i USING (id) GROUP BY 1",
	"SELECT t.id, t.ts, h.val FROM ticks t LEFT JOIN heap h ON h.val BETWEEN t.val AND t.val + 1",
	"SELECT id, val FROM ticks WHERE val > (SELECT avg(val) FROM items)",
	"SELECT DISTINCT ON (grp) grp, ts, val FROM ticks ORDER BY grp, ts DESC, val",
	"SELECT id, ts, sum(val) OVER (PARTITION BY grp ORDER BY ts), max(val) OVER (PARTITION BY grp ORDER BY ts) FROM ticks",
	"SELECT id, (SELECT max(10 / t.val) FROM ticks t WHERE t.id = i.id) FROM items i",
	"SELECT id, val + 1 AS next FROM ticks WHERE grp > 0",
	"SELECT grp, window_start, count(*) FROM TUMBLE(ticks, ts, INTERVAL '10 s') GROUP BY 1, 2",
	"SELECT grp, window_end, max(val) FROM HOP(ticks, ts, INTERVAL '5 s', INTERVAL '10 s') GROUP BY 1, 2 EMIT ON WINDOW CLOSE",
	"SELECT id, window_start, window_end, sum(val) FROM SESSION(ticks, ts, INTERVAL '6 s') GROUP BY 1, 2, 3",
	"SELECT a.id, a.ts, b.val FROM ticks a LEFT JOIN ticks b ON a.grp = b.grp AND b.ts BETWEEN a.ts + INTERVAL '1 s' AND a.ts + INTERVAL '4 s'",
	"SELECT a.id, a.ts, b.val FROM ticks a ASOF LEFT JOIN ticks b ON a.grp = b.grp AND a.ts > b.ts",
	"SELECT t.id, t.ts, i.val FROM ticks t JOIN items FOR SYSTEM_TIME AS OF now() i ON i.id = t.id",
	"SELECT id, ts FROM ticks WHERE ts > now() - INTERVAL '7 s'",
	"SELECT id FROM items WHERE timestamptz '2001-09-09 01:46:40Z' + id * INTERVAL '10 s' < now()",
}

// crashReaders read one of those, which $ stands for. Not all fit each.
var crashReaders = []string{
	"TABLE $",
	"SELECT grp, count(*) FROM $ GROUP BY grp",
	"SELECT i.val, count(*) FROM $ JOIN items i USING (id) GROUP BY 1",
	"SELECT t.ts, t.val FROM $ JOIN ticks t USING (grp)",
	"SELECT window_end, count(*) FROM TUMBLE($, ts, INTERVAL '10 s') GROUP BY 1 EMIT ON WINDOW CLOSE",
	"SELECT window_end, count(*) FROM $ GROUP BY 1",
}

// crashRun is an engine on a disk that fails, beside a twin in memory that is given the commits that stand.
type crashRun struct {
	rig
	random  *rand.Rand
	disk    *disktest.Disk
	options Options
	clock   *stoppedClock
	wall    time.Time // of the last attempt

	twin    *DB
	history []made

	follower *Subscription
	copy     replica
	position Position
}

// made is a commit, or an attempt at one.
type made struct {
	sql string
	at  time.Time
	seq uint64
}

func (c *crashRun) statement() string {
	n := c.random.IntN
	row := func() string { return fmt.Sprintf("%d, %d, %d", n(12), n(3), n(6)) }
	view := fmt.Sprint("v", n(5))
	switch choice := n(24); choice {
	case 20, 21:
		return fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW on_%s AS ", view) + strings.ReplaceAll(crashReaders[n(len(crashReaders))], "$", view)
	case 22:
		return c.statement() + "; " + c.statement() + "; " + c.statement()
	case 23:
		return []string{
			"CREATE TABLE IF NOT EXISTS spare (id int, n int); INSERT INTO spare (id) VALUES (1), (2); ALTER TABLE spare ADD IF NOT EXISTS c int DEFAULT 3",
			"TRUNCATE spare; INSERT INTO spare (id, n) VALUES (3, 3)",
			"UPDATE spare SET id = id + 1; ALTER TABLE spare ADD PRIMARY KEY (id); UPDATE spare SET n = id",
			"INSERT INTO spare (id) VALUES (9); DROP TABLE spare; CREATE TABLE spare (id int UNIQUE, n int)",
			fmt.Sprintf("CREATE INDEX ON %s (grp)", view),
		}[n(5)]
	case 0, 1, 2:
		return fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW %s AS %s", view, crashViews[n(len(crashViews))])
	case 3:
		return []string{
			"DROP MATERIALIZED VIEW " + view,
			fmt.Sprintf("CREATE MATERIALIZED VIEW over_%s AS SELECT count(*) FROM %[1]s", view),
			fmt.Sprintf("DROP MATERIALIZED VIEW %s CASCADE; CREATE MATERIALIZED VIEW %[1]s AS TABLE followed", view),
			fmt.Sprintf("UPDATE items SET val = 1 WHERE id = 1; ALTER TABLE items ADD c%d int DEFAULT 7; DELETE FROM items WHERE id = 2", n(3)),
			fmt.Sprintf("ALTER STREAM ticks ADD c%d text", n(2)),
			"CREATE INDEX ON heap (grp); CREATE UNIQUE INDEX one ON items (id, grp)",
		}[n(6)]
	case 4, 5, 6, 7:
		return fmt.Sprintf("INSERT INTO items (id, grp, val) VALUES (%s) ON CONFLICT (id) DO UPDATE SET grp = excluded.grp, val = excluded.val; INSERT INTO heap VALUES (%s)", row(), row())
	case 8:
		return fmt.Sprintf("DELETE FROM items WHERE grp = %d; DELETE FROM heap WHERE val = %d", n(3), n(6))
	case 9:
		return fmt.Sprintf("UPDATE items SET val = val + %d, note = repeat('x', %d)", n(3)-1, n(900))
	}
	return fmt.Sprintf("INSERT INTO ticks (id, grp, val, ts) VALUES (%s, now()), (%s, now() - INTERVAL '%d s')", row(), row(), n(8))
}

func (c *crashRun) startTwin() {
	if c.twin != nil {
		c.must(c.twin.Close())
	}
	var err error
	c.twin, err = Open(withFakes(new(downstream), Options{Reactors: 1, Clock: c.clock, HistoryAge: time.Hour}))
	c.must(err)
	for _, m := range c.history {
		c.tellTwin(m)
	}
}

// rewind sets the clock to the last commit. A read at a later time might make a tick, which the twin would lack.
func (c *crashRun) rewind() {
	if c.clock.now = time.Unix(0, 0); len(c.history) > 0 {
		c.clock.now = c.history[len(c.history)-1].at
	}
}

func (c *crashRun) tellTwin(m made) {
	c.clock.now = m.at
	if result, err := c.twin.Exec(c.Context(), m.sql); err != nil || result.Seq != m.seq {
		c.Fatalf("the twin got to commit %d, not %d, by %s: %v", result.Seq, m.seq, m.sql, err)
	}
}

// try reports whether the engine can go on.
func (c *crashRun) try(sql string) bool {
	c.wall = c.wall.Add(time.Duration(c.random.IntN(4)) * time.Second)
	before := c.db.Seq()
	c.clock.now = c.wall
	result, err := c.db.Exec(c.Context(), sql)
	c.db.storage.running.Wait()
	c.rewind()
	switch code := codeOfError(err); {
	case err == nil && result.Seq > before:
		c.history = append(c.history, made{sql, c.wall, result.Seq})
		c.tellTwin(c.history[len(c.history)-1])
	case code == "08007":
		c.recover(&made{sql, c.wall, before + 1})
	case c.db.Seq() != before:
		c.Fatalf("%s failed with %v, and yet was applied", sql, err)
	case code == "58030":
		c.compare() // reads go on
		return false
	}
	return true
}

// recover crashes the engine, and opens it again. It may find a commit whose outcome was in doubt.
func (c *crashRun) recover(inDoubt *made) {
	c.receive()
	seen := c.db.Seq()
	for c.crash(); ; c.crash() {
		if c.random.IntN(3) == 0 { // in the middle of the recovery, too
			c.disk.FailAt(1+c.random.IntN(20), disktest.ErrCrashed)
		}
		c.options.folder, c.options.Reactors = c.disk.Folder(), 1+c.random.IntN(3)
		db, err := Open(c.options)
		if c.db = db; err == nil {
			db.storage.running.Wait() // for any checkpoint, which would otherwise race the faults and the clock
			break
		} else if !errors.Is(err, disktest.ErrCrashed) {
			c.Fatal(err)
		}
	}
	switch seq := c.db.Seq(); {
	case seq == seen:
	case inDoubt != nil && seq == inDoubt.seq:
		c.history = append(c.history, *inDoubt)
		c.tellTwin(*inDoubt)
	case seq < seen && c.options.SyncInterval > 0:
		c.history = c.history[:seq]
		c.startTwin()
	default:
		c.Fatalf("commit %d was acknowledged, but the recovery ends at %d", seen, seq)
	}
	c.compare()
	c.compareHistories()
	c.follow()
	if c.follower != nil && c.follower.Resumed() && c.db.Seq() < seen {
		c.Fatal("a subscriber resumed although commits were lost")
	}
}

func (c *crashRun) crash() {
	if c.disk.Restart(); c.db != nil {
		_ = c.db.Close() // it is dead to the disk
	}
	if c.disk.SetFull(false); c.random.IntN(3) > 0 {
		c.disk.PowerCut()
	}
}

func (c *crashRun) follow() {
	if c.follower = nil; c.db.Seq() > 0 {
		c.follower = c.subscribe("SUBSCRIBE followed", ResumeFrom(c.position))
	}
}

// receive sometimes leaves the follower behind, so that it has something to resume.
func (c *crashRun) receive() {
	if c.follower != nil && c.random.IntN(2) == 0 {
		c.wantCurrent(c.follower, &c.copy, "TABLE followed")
		c.position = c.follower.Position()
	}
}

func (c *crashRun) compare() {
	names := c.query("SELECT name FROM viewd.relations WHERE kind <> 'index'")
	queries := []string{listedRelations, "TABLE viewd.errors", "TABLE viewd.rejects"}
	for i := range names.Len() {
		queries = append(queries, "TABLE "+names.Text(i, 0))
	}
	for _, query := range queries {
		want, err := c.twin.Query(c.Context(), query)
		if c.must(err); spellRows(c.query(query)) != spellRows(want) {
			var script strings.Builder
			for _, m := range c.history {
				fmt.Fprintf(&script, "%d at %d: %s\n", m.seq, m.at.Unix()%1000, m.sql)
			}
			c.Fatalf("%s at commit %d (%+v):\n got %s\nwant %s\n%s", query, c.db.Seq(), c.db.Stats().StorageStats, spellRows(c.query(query)), spellRows(want), &script)
		}
	}
}

// compareHistories resumes each relation from a few commits back, here and in the twin.
func (c *crashRun) compareHistories() {
	names, back := c.query("SELECT name FROM viewd.relations WHERE kind <> 'index'"), uint64(c.random.IntN(8))
	for i := range names.Len() {
		query := "SUBSCRIBE " + names.Text(i, 0)
		if got, want := c.missed(query, back), (rig{c.T, c.twin}).missed(query, back); !slices.Equal(got, want) {
			c.Fatalf("%s from %d commits before %d:\n got %q\nwant %q", query, back, c.db.Seq(), got, want)
		}
	}
}

// missed returns, sorted, what a subscriber gets that resumes from some commits back, or what it gets instead.
func (r rig) missed(query string, back uint64) (changes []string) {
	present := r.subscribe(query, SkipSnapshot())
	present.Cancel()
	at := Position{Handle: present.Position().Handle, Seq: r.db.Seq() - min(back, r.db.Seq()-1)}
	sub, err := r.db.Subscribe(r.Context(), query, ResumeFrom(at))
	if err != nil {
		return []string{err.Error()}
	}
	defer sub.Cancel()
	if !sub.Resumed() {
		return []string{"a snapshot"}
	}
	for sub.Err() == nil {
		b, ok, err := sub.TryRecv()
		if err != nil {
			changes = append(changes, err.Error())
		} else if !ok {
			break
		}
		for _, e := range b.Events {
			for side, rows := range []Rows{e.Old, e.Rows} {
				for word := range strings.FieldsSeq(spellRows(rows)) { // how rows are grouped in events depends on the reactors
					changes = append(changes, fmt.Sprint(e.Seq, e.Type, side, " ", word))
				}
			}
		}
	}
	slices.Sort(changes)
	return changes
}

func TestSimulatedCrashes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*crashSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &crashRun{rig: rig{T: t}, random: rand.New(rand.NewPCG(seed, 6)), disk: disktest.New(seed), clock: &stoppedClock{}, wall: time.Unix(1e9, 0)}
			c.options = Options{Reactors: 2, Clock: c.clock, HistoryAge: time.Hour, Logger: silent, folder: c.disk.Folder(), segmentBytes: 4 << 10}
			if seed%4 == 3 {
				c.options.SyncInterval = time.Hour
			}
			var err error
			c.db, err = Open(c.options)
			c.must(err)
			c.rewind()
			c.startTwin()
			defer func() { c.must(c.twin.Close()) }()
			defer c.crash()
			for range 80 {
				c.step()
			}
			c.recover(nil)
		})
	}
}

func (c *crashRun) step() {
	faults := []error{disktest.ErrCrashed, disktest.ErrCrashed, disktest.ErrFull, disktest.ErrIO}
	switch c.random.IntN(25) {
	case 0, 1, 2:
		c.disk.FailAt(1+c.random.IntN(15), faults[c.random.IntN(len(faults))])
	case 3:
		c.disk.SetFull(c.random.IntN(3) == 0)
	case 4:
		c.recover(nil)
	case 5, 6, 7:
		if err := c.db.Checkpoint(c.Context()); err != nil && c.random.IntN(2) == 0 {
			c.recover(nil)
		}
	}
	sql := crashSchema
	if c.db.Seq() > 0 {
		sql = c.statement()
	}
	if !c.try(sql) {
		c.recover(nil)
	}
	if c.follower == nil {
		c.follow()
	}
	c.receive()
}
