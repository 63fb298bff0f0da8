package engine

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/internal/syntax"
)

var newStored = flag.String("new-stored", "", "add a data folder of this `name` to testdata/stored")

// storedScript is the commits that made a stored folder, as times in Unix seconds and SQL, and some to follow them.
type storedScript struct {
	Made, Next []storedCommit
	Position   Position // of a subscriber to the view followed, and of a durable one, from before the checkpoint
	// Sunk is the last commit that the sink "stalled" has flushed. It is 0 if there are no sources and sinks.
	Sunk uint64 `json:",omitempty"`
}

type storedCommit struct {
	At  int64
	SQL string
	Key string `json:",omitempty"`
}

const everyType = `
	CREATE TABLE kinds (id serial PRIMARY KEY, a boolean, b smallint, c bigint GENERATED ALWAYS AS IDENTITY, d real, e double precision,
		f numeric, g numeric(10,2), h text UNIQUE, i varchar(5), j bytea, k uuid, l date, m time, n timestamp(3), o timestamptz,
		p interval, q jsonb, r integer[], s text[], t numeric[]);
	CREATE STREAM flowing (e double precision, f numeric, h text, k uuid, p interval, q jsonb, r integer[], a boolean);
	CREATE MATERIALIZED VIEW kept AS SELECT k, q, sum(e) AS e, sum(f) AS f, avg(p), max(h), variance(f), bool_and(a), jsonb_agg(r ORDER BY r),
		percentile_disc(0.5) WITHIN GROUP (ORDER BY f) FROM flowing GROUP BY k, q;
	CREATE MATERIALIZED VIEW sets AS SELECT unnest(r) FROM flowing EXCEPT ALL SELECT b FROM kinds`

func everyTypeRows(n int) string {
	return fmt.Sprintf(`INSERT INTO kinds (a, b, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t) VALUES
		(true, %d, 1.5, 1e%[1]d0, 12345678901234567.%[1]d0, 'NaN', 'é%[1]d', 'five', '\x00ff', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'infinity', '24:00',
		'2024-02-29 01:02:03.4567', now(), '1 month 2 days 3 s', '{"a": [1, 2.50, null], "b": "c"}', '{1,NULL,%[1]d}', '{"",x}', '{1.0}');
		INSERT INTO kinds DEFAULT VALUES; INSERT INTO flowing SELECT e, f, h, k, p, q, r, a FROM kinds`, n)
}

// withFakes adds the connector "fake", for sources and for sinks.
func withFakes(d *downstream, o Options) Options { return d.options(newUpstream().options(o)) }

// awaitSink returns once a sink has flushed all there is, and gives the last commit that it has acknowledged.
func (r rig) awaitSink(name string) uint64 {
	o := r.db.objects.Load().find(syntax.Sink, name)
	for w := r.db.workers.of(o); ; {
		moved := w.watch()
		if at := r.query("SELECT acknowledged FROM viewd.sinks WHERE held_bytes = 0 AND state = 'running' AND name = '" + name + "'"); at.Len() > 0 {
			return uint64(at.Int(0, 0))
		}
		select {
		case <-moved:
		case <-time.After(100 * time.Millisecond): // commits that have nothing for it don't wake it
			r.db.durables.mu.Lock()
			r.db.durables.sinks[o.ID].wake.signal()
			r.db.durables.mu.Unlock()
		}
	}
}

// addStored makes a folder with every type and operator, a source, a sink and a policy in its checkpoint, and in its log.
func addStored(t *testing.T, dir string) {
	c := &crashRun{rig: rig{T: t}, random: rand.New(rand.NewPCG(1, 1)), clock: &stoppedClock{time.Unix(1e9, 0)}}
	var err error
	sunk := new(downstream)
	c.db, err = Open(withFakes(sunk, Options{Dir: filepath.Join(dir, "data"), Clock: c.clock, segmentBytes: 1 << 14}))
	c.must(err)
	var script storedScript
	run := func(list *[]storedCommit, sql, key string) {
		before, at := c.db.Seq(), c.clock.now
		c.clock.now = at.Add(time.Duration(c.random.IntN(4)) * time.Second)
		var params []any
		if key != "" {
			params = append(params, IdempotencyKey(key))
		}
		if result, err := c.db.Exec(t.Context(), sql, params...); err == nil && result.Seq > before {
			*list = append(*list, storedCommit{c.clock.now.Unix(), sql, key})
		} else if key != "" {
			t.Fatalf("%s made no commit: %v", key, err)
		} else {
			c.clock.now = at
		}
	}
	round := func(list *[]storedCommit, n, statements int) {
		for run(list, everyTypeRows(n), fmt.Sprint("round-", n)); statements > 0; statements-- {
			// A new view over aged rows would bring a checkpoint of its own.
			if sql := c.statement(); !strings.Contains(sql, "VIEW") {
				run(list, sql, "")
			}
		}
	}
	run(&script.Made, crashSchema+";"+everyType, "")
	for i, query := range crashViews {
		run(&script.Made, fmt.Sprintf("CREATE MATERIALIZED VIEW every%d AS %s", i, query), "")
	}
	run(&script.Made, "CREATE SOURCE early FROM fake FOR TABLES (mirror); CREATE SINK stalled FROM flowing WHERE a INTO fake", "")
	run(&script.Made, "CREATE POLICY early ON kinds USING (h = claim('sub')); CREATE TABLE gone (id int); ALTER TABLE gone ENABLE ROW LEVEL SECURITY; DROP TABLE gone", "")
	round(&script.Made, 1, 50)
	script.Sunk = c.awaitSink("stalled")
	sunk.set(isDown)
	named := c.subscribe("SUBSCRIBE followed", Durable("named"))
	c.rowsOf(named, map[string]int{})
	script.Position = c.leaveAt("SUBSCRIBE followed")
	c.must(named.Ack(script.Position.Seq))
	round(&script.Made, 2, 10)
	c.must(c.db.Checkpoint(t.Context()))
	run(&script.Made, "ALTER TABLE kinds ADD later date DEFAULT '2020-01-01'; CREATE MATERIALIZED VIEW late AS SELECT * FROM kinds; CREATE INDEX ON late (h)", "")
	run(&script.Made, "CREATE SOURCE late FROM fake INTO flowing; CREATE SINK late FROM late INTO fake (snapshot = false)", "")
	run(&script.Made, "ALTER POLICY early ON kinds WITH CHECK (a); CREATE POLICY late ON late AS RESTRICTIVE FOR SELECT USING (b > 0)", "")
	round(&script.Made, 3, 12)
	c.must(c.db.Close())

	for _, m := range script.Made {
		c.history = append(c.history, made{m.SQL, time.Unix(m.At, 0), uint64(len(c.history) + 1)})
	}
	c.startTwin()
	c.db = c.twin
	round(&script.Next, 4, 40)
	text, err := json.MarshalIndent(script, "", " ")
	c.must(err)
	c.must(os.WriteFile(filepath.Join(dir, "script.json"), text, 0o644))
	c.must(c.db.Close())
}

// wantConnectors checks that a stored folder's sources have their positions, and that its sinks get just what they lack.
func (r rig) wantConnectors(sunk *downstream, after uint64) {
	for _, name := range []string{"early", "late"} {
		if o := r.db.objects.Load().find(syntax.Source, name); o == nil || r.db.positionOf(o) != "0" {
			r.Errorf("the source %s is %+v", name, o)
		}
	}
	r.awaitSink("stalled")
	r.awaitSink("late")
	// Each round adds two rows to kinds, and then those of kinds to flowing, of which half pass.
	r.wantRows("SELECT name, rows, gaps FROM viewd.sinks", "late,2,0 stalled,5,0")
	sunk.mu.Lock()
	defer sunk.mu.Unlock()
	if slices.ContainsFunc(sunk.events, func(e ChangeEvent) bool { return e.Reset || e.Seq <= after }) {
		r.Errorf("the sinks got %s", spellEvents(sunk.events...))
	}
}

// storedFolders lists the samples under root, after adding one if -new-stored asks for that.
func storedFolders(t *testing.T, root string, add func(t *testing.T, dir string)) []os.DirEntry {
	t.Helper()
	if *newStored != "" {
		add(t, filepath.Join(root, *newStored))
	}
	folders, err := os.ReadDir(root)
	if err != nil || len(folders) == 0 {
		t.Fatal("there is no stored folder: ", err)
	}
	return folders
}

// Each folder in testdata/stored is as some release left it, and is never changed.
// It must open, be what its commits make, and go on as they would.
func TestStoredFoldersOpen(t *testing.T) {
	const root = "testdata/stored"
	for _, folder := range storedFolders(t, root, addStored) {
		t.Run(folder.Name(), func(t *testing.T) {
			c, dir := &crashRun{rig: rig{T: t}, clock: &stoppedClock{}}, t.TempDir()
			c.must(os.CopyFS(dir, os.DirFS(filepath.Join(root, folder.Name(), "data"))))
			var script storedScript
			text, err := os.ReadFile(filepath.Join(root, folder.Name(), "script.json"))
			c.must(err)
			c.must(json.Unmarshal(text, &script))
			for _, m := range script.Made {
				c.history = append(c.history, made{m.SQL, time.Unix(m.At, 0), uint64(len(c.history) + 1)})
			}
			c.startTwin()
			defer func() { c.must(c.twin.Close()) }()
			sunk := new(downstream)
			c.db, err = Open(withFakes(sunk, Options{Dir: dir, Clock: c.clock}))
			c.must(err)
			defer func() { c.must(c.db.Close()) }()

			stats := c.db.Stats()
			if c.compare(); stats.CheckpointSeq == 0 || stats.Replayed == 0 || !c.subscribe("SUBSCRIBE followed", ResumeFrom(script.Position)).Resumed() {
				t.Errorf("its subscriber can't resume, or it lacks a checkpoint or a log: %+v", stats.StorageStats)
			}
			if at := c.subscribe("SUBSCRIBE followed", Durable("named")).Position(); at.Seq != script.Position.Seq {
				t.Errorf("its durable subscription is at %v", at)
			}
			c.wantRows("SHOW POLICIES", spellRows(rig{t, c.twin}.query("SHOW POLICIES")))
			if script.Sunk > 0 {
				c.wantConnectors(sunk, script.Sunk)
			}
			for i, m := range script.Made {
				if m.Key != "" && c.exec(m.SQL, IdempotencyKey(m.Key)) != uint64(i+1) {
					t.Errorf("the key %q was forgotten", m.Key)
				}
			}
			for _, m := range script.Next {
				c.clock.now = time.Unix(m.At, 0)
				c.tellTwin(made{m.SQL, c.clock.now, c.exec(m.SQL)})
				c.compare()
			}
		})
	}
}
