//go:build unix

package main

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/tools/txtar"

	"github.com/viewd-db/viewd/internal/pgtest"
)

// A stage is a server with all that one page's examples take for granted.
type stage struct {
	*testing.T
	dir, address, pgAddress string
	// ours puts the test's own servers and folders in place of those that the page names, and shortens a profile.
	ours *strings.Replacer
}

// given returns what testdata/manual.txtar has under a page's name and an extension.
func given(t *testing.T, p page, extension string) string {
	for _, file := range txtar.Parse([]byte(readFile(t, "testdata/manual.txtar"))).Files {
		if file.Name == p.name+extension {
			return string(file.Data)
		}
	}
	return ""
}

// newStage starts only those other systems that the blocks mention.
func newStage(t *testing.T, p page, blocks []block) stage {
	s, kafka := stage{T: t, dir: t.TempDir()}, ""
	mentions := func(word string) (found bool) {
		for _, b := range blocks {
			found = found || strings.Contains(b.text, word)
		}
		return found
	}
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(web.Close)
	env := []string{"HOOK_URL=" + web.URL, "PAGER_URL=" + web.URL, "REGISTRY=" + web.URL, "HOOK_SECRET=whsec_" + strings.Repeat("A", 32)}
	if mentions("env('PG_URL')") {
		env = append(env, "PG_URL="+startShop(t))
	}
	if mentions("env('NATS_URL')") {
		env = append(env, "NATS_URL=nats://"+startTrades(t))
	}
	if mentions("kafka:9092") {
		c, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "prices", "trades", "board"))
		check(t, err)
		t.Cleanup(c.Close)
		kafka = c.ListenAddrs()[0]
	}

	schema := filepath.Join(s.dir, "given.sql")
	check(t, os.WriteFile(schema, []byte(cmp.Or(given(t, p, ".sql"), "SELECT 1")), 0o600))
	server := start(t, append(env, "serve", "--pin=false", "--reactors=1", "--listen=127.0.0.1:0", "--pg-listen=127.0.0.1:0", "--files", s.dir, "--init", schema)...)
	s.pgAddress = server.await(`PostgreSQL clients" address=(\S+)`)
	s.address = server.await(`url=http://(\S+)`)
	s.ours = strings.NewReplacer("localhost:7480", s.address, "127.0.0.1:7480", s.address, "old-server:7480", s.address,
		"127.0.0.1:5433", s.pgAddress, "kafka:9092", kafka, "seconds=10", "seconds=1", "/var/lib/viewd", filepath.Join(s.dir, "data"))
	return s
}

// startShop returns the URL of a PostgreSQL with the tables that the manual follows.
func startShop(t *testing.T) string {
	pg := pgtest.Start(t, pgtest.Logical)
	check(t, errOf(pg.Connect(t, "postgres").Exec(t.Context(), `CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric);
		CREATE SCHEMA sales; CREATE TABLE sales.items (id int PRIMARY KEY)`).ReadAll()))
	return pg.URL("postgres", "postgres")
}

// startTrades returns the address of a NATS server with the streams that the manual names.
func startTrades(t *testing.T) string {
	f := startBrokers(t, 1)
	eventually(t, "the stream is there", func() bool {
		return f.ask(func(ctx context.Context, js jetstream.JetStream) error {
			return errOf(js.CreateStream(ctx, jetstream.StreamConfig{Name: "TRADES", Subjects: []string{"trades.>", "alerts"}}))
		})
	})
	return addressesOf(f.brokers)
}

// eachStage runs a test on each page that has blocks in some languages.
func eachStage(t *testing.T, test func(stage, page, []block), languages ...string) {
	for _, p := range readManual(t) {
		if blocks := p.in(languages...); len(blocks) > 0 {
			t.Run(p.name, func(t *testing.T) { test(newStage(t, p, blocks), p, blocks) })
		}
	}
}
