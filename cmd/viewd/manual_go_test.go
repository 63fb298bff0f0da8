//go:build unix

//nolint:errcheck // the manual defers calls without a look at their errors
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/viewd-db/viewd/client"
	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/logging"
	"github.com/viewd-db/viewd/engine/nats"
	"github.com/viewd-db/viewd/engine/observe"
	"github.com/viewd-db/viewd/engine/observe/otlp"
	"github.com/viewd-db/viewd/engine/observe/prom"
	"github.com/viewd-db/viewd/engine/postgres"
	"github.com/viewd-db/viewd/engine/sink"
)

// The manual's Go is taken from this file, line for line.

func openWith(t *testing.T, sql string) (context.Context, *engine.DB) {
	db, err := engine.Open(engine.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	check(t, errOf(db.Exec(t.Context(), sql)))
	return t.Context(), db
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		t.Errorf("got %s, want %s", text, want)
	}
}

type Trade struct {
	Sym   string
	Price float64
	Qty   int
}

func TestManualReadme(t *testing.T) {
	ctx, rows := t.Context(), []Trade{{"ACME", 187.5, 10}}
	db, err := engine.Open(engine.Options{})
	check(t, err)
	defer db.Close()
	_, err = db.Exec(ctx, `CREATE STREAM trades (sym text, price float8, qty int); CREATE MATERIALIZED VIEW board AS SELECT sym, sum(qty) FROM trades GROUP BY sym`)
	check(t, err)
	_, err = db.Write(ctx, "trades", rows)
	check(t, err)
	sub, err := db.Subscribe(ctx, `SELECT * FROM board WHERE sym = $1`, engine.Params("ACME"))
	check(t, err)
	for event, err := range sub.Events(ctx) {
		check(t, err)
		expect(t, []any{event.Type, event.Rows.Int(0, 1)}, "[snapshot 10]")
		break
	}
}

func TestManualFirstSteps(t *testing.T) {
	ctx := t.Context()
	db, err := engine.Open(engine.Options{})
	check(t, err)
	defer db.Close()
	_, err = db.Exec(ctx, `
		CREATE STREAM trades (sym text, price double precision, qty integer);
		CREATE MATERIALIZED VIEW board AS SELECT sym, sum(qty) AS volume FROM trades GROUP BY sym`)
	check(t, err)
	sub, err := db.Subscribe(ctx, `SELECT * FROM board WHERE sym = $1`, engine.Params("AAPL"))
	check(t, err)
	_, err = db.Write(ctx, "trades", []Trade{{Sym: "AAPL", Price: 187.5, Qty: 10}})
	check(t, err)
	for event, err := range sub.Events(ctx) {
		if check(t, err); event.Type == engine.Insert {
			expect(t, event.Rows.Int(0, 1), "10")
			break
		}
	}

	volumes := make(chan int64, 1)
	handle, err := db.SubscribeFunc(ctx, `SUBSCRIBE board`,
		func(ctx context.Context, event engine.ChangeEvent) error {
			volumes <- event.Rows.Int(0, 1)
			return ctx.Err()
		})
	check(t, err)
	defer handle.Cancel()
	expect(t, <-volumes, "10")
}

func TestManualIdempotencyKeys(t *testing.T) {
	ctx, db := openWith(t, `CREATE TABLE payments (amount int); CREATE TABLE stock (n int); INSERT INTO stock VALUES (10)`)
	payment := struct{ Amount int }{5}
	for range 2 {
		result, err := db.Write(ctx, "payments", payment, engine.IdempotencyKey("payment-1042"))
		check(t, err)
		_, err = db.Exec(ctx, `UPDATE stock SET n = n - $1`, engine.IdempotencyKey("order-7"), 3)
		check(t, err)
		rows, err := db.Query(ctx, `SELECT n FROM stock, payments`)
		check(t, err)
		expect(t, []any{result.Seq, rows.Len(), rows.Int(0, 0)}, "[2 1 7]")
	}
}

func TestManualLiveCopy(t *testing.T) {
	ctx, db := openWith(t, `CREATE TABLE scores (player text PRIMARY KEY, points int); INSERT INTO scores VALUES ('bo', 20), ('ada', 30)`)
	draw := func(seq uint64, rows any) { expect(t, []any{seq, rows}, "[1 [{ada 30} {bo 20}]]") }
	type Score struct {
		Player string
		Points int
	}
	page, err := engine.SubscribeLive[Score](ctx, db,
		`SELECT * FROM scores ORDER BY points DESC LIMIT 20 OFFSET $1`, engine.Params(0))
	check(t, err)
	defer page.Cancel()
	for version, err := range page.Versions(ctx) {
		check(t, err)
		draw(version.Seq, version.Rows())
		break
	}
}

func TestManualClient(t *testing.T) {
	_, url := serveSQL(t, `CREATE TABLE board (sym text); INSERT INTO board VALUES ('AAPL'), ('MSFT')`)
	ctx, address := t.Context(), strings.TrimPrefix(url, "VIEWD_URL=http://")
	c, err := client.Dial(ctx, address)
	check(t, err)
	defer c.Close()
	sub, err := c.Subscribe(ctx, `SELECT * FROM board WHERE sym = $1`, client.Params("AAPL"))
	check(t, err)
	batch, err := sub.Recv(ctx)
	check(t, err)
	expect(t, []any{batch.Events[0].Rows.Len(), batch.Events[0].Rows.Text(0, 0)}, "[1 AAPL]")

	var said strings.Builder
	log := log.New(&said, "", 0)
	for link := c.Link(); link.State != client.Closed; link = c.Link() {
		log.Println(link.State, link.Err)
		check(t, c.Close())
		<-link.Changed
	}
	expect(t, &said, "connected <nil>")
}

func TestManualDurableSubscription(t *testing.T) {
	ctx, db := openWith(t, `CREATE TABLE orders (id int, status text); INSERT INTO orders VALUES (7, 'paid'), (8, 'open')`)
	shipped := make(chan int64, 1)
	ship := func(_ context.Context, e engine.ChangeEvent) error { shipped <- e.Rows.Int(0, 0); return nil }
	handle, err := db.SubscribeFunc(ctx, `SELECT * FROM orders WHERE status = 'paid'`,
		func(ctx context.Context, e engine.ChangeEvent) error {
			return ship(ctx, e)
		}, engine.Durable("shipping"))
	check(t, err)
	defer handle.Cancel()
	expect(t, <-shipped, "7")
}

func TestManualRegistry(t *testing.T) {
	ctx, db := openWith(t, `CREATE TABLE orders (id int)`)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	mirror, invalidate := map[uint32]*engine.RelationRecord{}, func(uint32) { stop() }
	follow := func() error {
		feed, err := db.FollowRegistry(ctx, "mirror")
		check(t, err)
		check(t, errOf(db.Exec(ctx, `INSERT INTO orders VALUES (1)`)))
		for {
			b, err := feed.Recv(ctx)
			if err != nil {
				return err
			}
			if b.Reset {
				clear(mirror)
			}
			for _, e := range b.Events {
				switch e.Kind {
				case engine.Put:
					mirror[e.ID] = e.Record
				case engine.Mutation:
					invalidate(e.ID)
				case engine.Removed:
					delete(mirror, e.ID)
				}
			}
			if err := feed.Ack(b.Watermark); err != nil {
				return err
			}
		}
	}
	if err := follow(); ctx.Err() == nil || len(mirror) != 1 {
		t.Errorf("it ended with %v, and a mirror of %v", err, mirror)
	}
}

func TestManualPolicy(t *testing.T) {
	ctx, db := openWith(t, `CREATE TABLE orders (tenant text); INSERT INTO orders VALUES ('acme'), ('globex');
		CREATE POLICY own ON orders USING (tenant = claim('tenant'))`)
	ctx = engine.WithCaller(ctx, &engine.Caller{Read: []string{"orders"}, Claims: []byte(`{"tenant": "acme"}`)})
	sub, err := db.Subscribe(ctx, `SELECT * FROM orders`)
	check(t, err)
	batch, err := sub.Recv(ctx)
	check(t, err)
	expect(t, []any{batch.Events[0].Rows.Len(), batch.Events[0].Rows.Text(0, 0)}, "[1 acme]")
}

func TestManualDataFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	{
		db, err := engine.Open(engine.Options{Dir: "data"})
		check(t, err)
		check(t, errors.Join(errOf(db.Exec(t.Context(), `CREATE TABLE t (n int)`)), db.Close()))
	}
	db, err := engine.Open(engine.Options{Dir: "data", Connectors: []engine.Connector{postgres.Connector()}})
	check(t, err)
	defer db.Close()
	check(t, errOf(db.Query(t.Context(), `TABLE t`)))
}

func TestManualCluster(t *testing.T) {
	url := startBrokers(t, 1).log()
	db, err := engine.Open(engine.Options{Cluster: engine.Cluster{Log: nats.Log(url)}})
	check(t, err)
	defer db.Close()
	check(t, errOf(db.Exec(t.Context(), `CREATE TABLE t (n int)`)))
	expect(t, db.Node().Leads, "true")
}

func TestManualMetrics(t *testing.T) {
	var exports atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { exports.Add(1) }))
	defer web.Close()
	ctx, url, scrape := t.Context(), web.URL, httptest.NewRecorder()
	request, http := httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil), http.NewServeMux()
	defer func() { expect(t, exports.Load() > 0, "true") }()

	collector := observe.NewCollector(engine.Production)
	db, err := engine.Open(engine.Options{EventSink: collector})
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	http.Handle("/metrics", prom.Handler(db, collector))
	exporter, err := otlp.Start(ctx, db, collector, otlp.Options{Endpoint: url})
	check(t, err)
	defer exporter.Shutdown(ctx)
	collector.SetLevel(engine.Diagnostic)
	http.ServeHTTP(scrape, request)
	expect(t, scrape.Body, "viewd_observe_level 2")
}

func Example_manualObserver() {
	var observer engine.MessageObserver
	db, err := engine.Open(engine.Options{Observer: &observer})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	db.Exec(context.Background(), `CREATE TABLE t (n int)`)
	db.Exec(context.Background(), `INSERT INTO t VALUES (1)`)
	for _, r := range observer.Drain() {
		fmt.Println(r.Name, r.First, r.Count)
	}
	// Output: t 1 1
}

type Clock interface {
	Now() time.Time
	At(t time.Time, f func()) (stop func() bool)
}

type Sink interface {
	Deliver(ctx context.Context, batch engine.ChangeEventBatch) error
	Flush(ctx context.Context) error
	Shutdown(ctx context.Context) error
}

// Each of those is the same as the engine's.
var _, _ = Clock(engine.Clock(Clock(nil))), Sink(engine.Sink(Sink(nil)))

func TestManualNamedSink(t *testing.T) {
	ctx, indexer := t.Context(), sink.NewMemory(10)
	newIndexer := func() engine.Sink { return indexer }
	db, err := engine.Open(engine.Options{Connectors: append(sink.Connectors("files"), sink.Named("search", newIndexer))})
	check(t, err)
	defer db.Close()
	check(t, errOf(db.Exec(ctx, `CREATE TABLE products (name text); INSERT INTO products VALUES ('bolt')`)))
	_, err = db.Exec(ctx, `CREATE SINK indexed FROM products INTO search`)
	check(t, errors.Join(err, indexer.Wait(ctx, 1)))
	expect(t, indexer.Events()[0].Rows.Text(0, 0), "bolt")
}

func TestManualFanOut(t *testing.T) {
	ctx, db := openWith(t, `CREATE TABLE board (sym text); INSERT INTO board VALUES ('ACME')`)
	seq, os := db.Seq(), struct{ Stdout io.Writer }{io.Discard}
	seen := sink.NewMemory(1000)
	handle, err := db.SubscribeSink(ctx, `SELECT * FROM board`, sink.FanOut(nil, seen, sink.Print(os.Stdout, sink.Pretty)))
	check(t, err)
	defer handle.Cancel()
	err = seen.Wait(ctx, seq)
	check(t, err)
	expect(t, seen.Events()[0].Rows.Text(0, 0), "ACME")
}

func TestManualLogging(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Mkdir("logs", 0o700))
	os := struct{ Stderr io.Writer }{io.Discard}
	file, err := logging.OpenRollingFile("logs", "app.log", logging.Rolling{MaxBytes: 64 << 20, Keep: 10})
	check(t, err)
	out := logging.NewNonBlocking(logging.Tee(os.Stderr, file), 1<<20, nil)
	db, err := engine.Open(engine.Options{Logger: slog.New(slog.NewJSONHandler(out, nil))})
	check(t, err)
	db.Logger().Info("hello")
	check(t, errors.Join(db.Close(), out.Close(), file.Close()))
	expect(t, readFile(t, "logs/app.log"), `"msg":"hello"`)
}
