package observe

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/ring0"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*testing.T
	*Collector
	db *engine.DB
}

func open(t *testing.T, level engine.Level) fixture {
	c := NewCollector(level)
	return openWith(t, c, engine.Options{EventSink: c})
}

func openWith(t *testing.T, c *Collector, options engine.Options) fixture {
	f := fixture{T: t, Collector: c}
	options.Logger = slog.New(slog.DiscardHandler)
	var err error
	f.db, err = engine.Open(options)
	must(t, err)
	t.Cleanup(func() { must(t, f.db.Close()) })
	f.exec("CREATE STREAM s (n int); CREATE MATERIALIZED VIEW v AS SELECT sum(10 / n) FROM s")
	return f
}

func (f fixture) exec(sql string) {
	f.Helper()
	_, err := f.db.Exec(f.Context(), sql)
	must(f.T, err)
}

// want checks figures given as "name{label} value". That of a histogram is its count.
func (f fixture) want(figures ...string) {
	f.Helper()
	metrics, err := f.Metrics(f.Context(), f.db)
	must(f.T, err)
	got := map[string]string{}
	for _, m := range metrics {
		for _, p := range m.Points {
			if m.Kind == Histogram {
				p.Value = float64(total(p))
			}
			got[m.Name+"{"+p.Label+"}"] = fmt.Sprint(p.Value)
		}
	}
	for _, figure := range figures {
		if name, want, _ := strings.Cut(figure, " "); got[name] != want {
			f.Errorf("%s is %q, want %s", name, got[name], want)
		}
	}
}

func total(p Point) (sum uint64) {
	for _, n := range p.Counts {
		sum += n
	}
	return sum
}

func TestCountsAreExactUnderLoad(t *testing.T) {
	const goroutines, calls = 8, 5000
	c, now := NewCollector(engine.Diagnostic), time.Now()
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for i := range calls {
				c.RecordInvocation("", fmt.Sprint(i%100), now, now, ring0.Succeeded)
				if c.RecordInvocation("", ring0.StageCommit, now, now.Add(slowCommit), ring0.Succeeded); i%64 == 0 {
					c.DrainTraces()
					c.DrainEvents()
				}
			}
		})
	}
	all.Wait()
	var sum uint64
	for _, m := range c.stepMetrics() {
		for _, p := range m.Points {
			sum += total(p)
		}
	}
	if sum != 2*goroutines*calls {
		t.Errorf("%d calls were counted", sum)
	}
}

func TestHistogramsAgreeWithTheirBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, s := range []scale{latencyScale, stepScale, depthScale} {
		var h histogram
		var got Point
		bounds := s.bounds()
		want := make([]uint64, len(bounds)+1)
		for range 5000 {
			value := int64(1)<<random.IntN(42) + random.Int64N(3) - 1
			h.add(value)
			at, _ := slices.BinarySearch(bounds, float64(value)/s.unit)
			want[at]++
		}
		if h.addTo(&got, s); !slices.Equal(got.Counts, want) {
			t.Errorf("%+v: got %v, want %v", s, got.Counts, want)
		}
	}
}

func TestMetricsFollowTheWork(t *testing.T) {
	f := open(t, engine.Production)
	sub, err := f.db.Subscribe(t.Context(), "SUBSCRIBE s", engine.SkipSnapshot(), engine.Buffer(1), engine.Overflow(engine.DropNewest))
	must(t, err)
	f.exec("INSERT INTO s VALUES (1), (2), (0)")
	f.exec("INSERT INTO s VALUES (5), (5)")
	f.want("viewd_commit_seconds{} 3", "viewd_commits_total{} 3", "viewd_step_seconds{log} 3", "viewd_step_failures_total{maintain} 1",
		"viewd_relation_rows_in_total{v} 5", "viewd_relation_rows_out_total{s} 5", "viewd_relation_rows_out_total{v} 2", "viewd_relation_errors{v} 1",
		"viewd_relation_dropped_rows_total{s} 2", "viewd_dropped_rows_total{} 2", "viewd_relation_lag_commits{s} 2", "viewd_relation_subscribers{s} 1",
		"viewd_backpressure_total{buffer} 1", "viewd_backpressure_active{buffer} 0", "viewd_queue_depth{notifications} 2",
		"viewd_delivery_seconds{} 0", "viewd_step_seconds{maintain} 4", "viewd_step_seconds{match} ", "viewd_durable_lost{} 0")
	for ok := false; !ok; {
		_, ok, _ = sub.TryRecv()
	}
	f.want("viewd_delivery_seconds{} 1", "viewd_relation_lag_commits{s} 0")

	f.SetLevel(engine.Off)
	f.exec("INSERT INTO s VALUES (1); DROP MATERIALIZED VIEW v")
	f.want("viewd_commit_seconds{} 3", "viewd_relation_rows_in_total{s} 6", "viewd_relation_rows_in_total{v} ", "viewd_observe_level{} 0")
	if events, traces := f.DrainEvents(), f.DrainTraces(); len(events)+len(traces) > 0 {
		t.Errorf("below Diagnostic there were %v and %v", events, traces)
	}
}

func TestDiagnosticAddsTracesAndEvents(t *testing.T) {
	f := open(t, engine.Production)
	_, err := f.db.Subscribe(t.Context(), "SUBSCRIBE s", engine.SkipSnapshot(), engine.Buffer(1))
	must(t, err)
	f.SetLevel(engine.Diagnostic)
	f.exec("INSERT INTO s VALUES (1)")
	traces := f.DrainTraces()
	if len(traces) != 1 || traces[0].Seq != 2 {
		t.Fatalf("traced %v", traces)
	}
	var names []string
	for _, s := range traces[0].Spans {
		names = append(names, s.Relation+":"+s.Name)
	}
	if got := strings.Join(names, " "); !strings.HasPrefix(got, "s:maintain v:") || !strings.HasSuffix(got, "v:maintain :match :resolve :log :apply :commit") {
		t.Errorf("the spans are %s", got)
	}

	f.exec("INSERT INTO s VALUES (0)")
	now := time.Now().Add(time.Hour)
	f.RecordInvocation("v", ring0.Maintain, now, now.Add(time.Second), ring0.Succeeded)
	f.RecordInvocation("", ring0.StageCommit, now, now.Add(2*time.Second), ring0.Succeeded)
	rows, err := f.db.Query(t.Context(), `SELECT string_agg(concat_ws(' ', kind, relation, detail), '; ' ORDER BY kind) FROM viewd.events
		WHERE kind IN ('backpressure', 'failure') OR detail->>'seconds' = '2'`)
	must(t, err)
	const want = `backpressure s {"depth": 1, "queue": "buffer"}; failure v {"step": "maintain"}; ` +
		`slow v {"seq": 3, "seconds": 2, "slowest_step": "maintain", "slowest_seconds": 1}`
	if got := rows.Text(0, 0); got != want {
		t.Errorf("the events are %s", got)
	}
}

func TestTheLatestEventsAreKeptAndTheRestCounted(t *testing.T) {
	c := NewCollector(engine.Diagnostic)
	for depth := range maxEvents + 5 {
		c.RecordBackpressure("t", "buffer", true, depth, time.Now())
		c.RecordBackpressure("viewd.events", "buffer", true, depth, time.Now())
	}
	events := c.DrainEvents()
	if got := fmt.Sprint(len(events), events[0].Detail, events[len(events)-1].Detail); got != "1025 [queue=buffer depth=5] [events=5]" {
		t.Errorf("got %s", got)
	}
}
