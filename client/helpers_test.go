package client_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/viewd-db/viewd/client"
	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/thorough"
	"github.com/viewd-db/viewd/server"
)

func TestMain(m *testing.M) {
	thorough.OverlapWaits()
	goleak.VerifyTestMain(m)
}

// must is for steps that are not under test.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// node is an engine and its server, on a free loopback port.
type node struct {
	db      *engine.DB
	address string
	stop    func()
}

func startNode(options engine.Options) node { return startGuardedNode(options, nil) }

func startGuardedNode(options engine.Options, tokens *server.Tokens) node {
	db := must(engine.Open(options))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() {
		served <- server.New(db, server.Options{Logger: slog.New(slog.DiscardHandler), Tokens: tokens}).Serve(ctx, listener)
		close(served)
	}()
	return node{db, listener.Addr().String(), func() {
		cancel()
		check(errors.Join(<-served, db.Close()))
	}}
}

// connect starts a node that has the table t, and dials it.
func connect(t *testing.T) (*client.Client, node) {
	n := startNode(engine.Options{Reactors: 1, HistoryBytes: 64 << 10})
	t.Cleanup(n.stop)
	must(n.db.Exec(t.Context(), `CREATE TABLE t (id integer PRIMARY KEY, v integer)`))
	return dial(t, n.address), n
}

func dial(t *testing.T, address string, options ...client.DialOption) *client.Client {
	c := must(client.Dial(t.Context(), address, options...))
	t.Cleanup(func() { check(c.Close()) })
	return c
}

// awaitLink waits for the link to be in a state.
func awaitLink(c *client.Client, state client.LinkState) client.LinkStatus {
	for status := c.Link(); ; status = c.Link() {
		if status.State == state {
			return status
		}
		<-status.Changed
	}
}

type row struct{ ID, V int }

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != code {
		t.Errorf("got %v, want SQLSTATE %s", err, code)
	}
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

// text spells out rows without the JSON encoder, which is a part of what is tested.
func text(rows client.Rows) string {
	var b strings.Builder
	for i := range rows.Len() {
		values := make([]string, len(rows.Columns()))
		for c := range values {
			if values[c] = rows.Format(i, c); rows.IsNull(i, c) {
				values[c] = "NULL"
			}
		}
		fmt.Fprintf(&b, "(%s)", strings.Join(values, ","))
	}
	return b.String()
}

// arrived returns the batches that have come once the client is in step with the server.
func arrived(t *testing.T, c *client.Client, sub *client.Subscription) (batches []client.ChangeEventBatch) {
	must(c.Sync(t.Context()))
	for {
		b, ok, err := sub.TryRecv()
		if check(err); !ok {
			return batches
		}
		batches = append(batches, b)
	}
}
