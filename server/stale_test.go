package server

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/nats"
	"github.com/viewd-db/viewd/internal/natstest"
)

func TestANodeThatStaysStaleHandsOffItsClientsOnce(t *testing.T) {
	broker := natstest.Start(t) // first, so that building it slows no other test
	t.Parallel()
	const grace = 20 * time.Millisecond
	f := unserved(t, engine.Options{
		Cluster: engine.Cluster{Log: nats.Log(broker.URL() + "/shop"), Timeout: time.Second}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}, Options{staleGrace: grace})
	f.until("there is a table", func() bool { _, err := f.db.Exec(f.ctx, "CREATE TABLE IF NOT EXISTS t (n int)"); return err == nil })
	f.serve()
	p := f.dial()
	broker.Stop()
	p.expectFarewell()

	// One that comes back is served.
	f.until("the node is cut off", func() bool {
		_, err := f.db.Exec(f.ctx, "DELETE FROM t")
		return strings.Contains(err.Error(), "cut off")
	})
	time.Sleep(10 * grace)
	p = f.dial()
	time.Sleep(10 * grace)
	p.send(`{"op":"sql","id":1,"sql":"SELECT count(*) FROM t"}`)
	p.expect(`{"op":"result","id":1,...01V01...`)

	// A resume that it can't serve leaves EventSource trying.
	reply, err := f.do("GET", eventsPath+"?view=t", nil, "Accept: "+eventsType, "Last-Event-ID: 99:handle")
	must(t, err)
	expectText(t, reply, `200 ...57P03...`)
}
