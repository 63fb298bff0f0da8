package server

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/wire"
)

func TestSubscribingDuringWritesLeavesNoGap(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	f.exec(`CREATE TABLE t (id int PRIMARY KEY, n int)`)
	stop := f.keepWriting(`INSERT INTO t VALUES ($1 % 300, $1) ON CONFLICT (id) DO UPDATE SET n = excluded.n`)
	peers := []*peer{f.dial(), f.dial()}
	const count = 20
	for i := range count {
		p := peers[i%2]
		p.send(`{"op":"subscribe","id":%d,"view":"t","where":"n %% 7 <> %d"}`, i, i%7)
		p.sync()
	}
	stop()
	for i := range uint64(count) {
		peers[i%2].sync()
		peers[i%2].expectRows(wire.NumberID(i), fmt.Sprintf(`SELECT * FROM t WHERE n %% 7 <> %d`, i%7))
	}
}

// Each commit gives each subscription a notice, and overflows its buffer: there is always more to send.
func TestSyncFinishesUnderConstantWrites(t *testing.T) {
	// A busy machine can make the filter seem costly. Its subscribers then fall behind by the whole history,
	// and start again from a snapshot, so both are kept small.
	f := unserved(t, engine.Options{HistoryBytes: 16 << 10, StreamBytes: 4 << 10}, Options{})
	f.serve()
	f.exec(`CREATE STREAM s (n int)`)
	p := f.dial()
	const count = 2 * turnsPerRound
	for id := range count {
		p.send(`{"op":"subscribe","id":%d,"view":"s","where":"1 / n > 0","overflow":"drop_oldest","buffer":1}`, id)
	}
	p.sync()
	f.keepWriting(`INSERT INTO s VALUES (0), (1 + 0 * $1)`)
	reached := map[wire.ID]uint64{}
	for range 5 {
		least := f.db.Seq() + 3
		p.send(`{"op":"sync","id":"sync","seq":%d}`, least)
		m := p.receive()
		for ; m.Op != wire.OpProgress; m = p.receive() {
			reached[m.ID] = max(reached[m.ID], m.Seq)
		}
		for id := range uint64(count) {
			if got := reached[wire.NumberID(id)]; got < least || m.Behind != nil {
				t.Fatalf("sync to %d was answered with subscription %d at %d, and %v behind", least, id, got, m.Behind)
			}
		}
	}
}

// echo calls back on a connection's writer, for each batch that it encodes.
type echo struct {
	engine.NoopEventSink
	onBatch func()
}

func (*echo) Level() engine.Level { return engine.Production }

func (e *echo) RecordCopy(_, _, _, to string, _ int, _ string) {
	if to == "socket" {
		e.onBatch()
	}
}

// Each batch that is sent brings on a commit with a notice, so the subscription is never drained, nor seen to be caught up.
func TestSyncFinishesThoughEveryTurnLeavesMore(t *testing.T) {
	sink := new(echo)
	f := unserved(t, engine.Options{EventSink: sink}, Options{})
	writing, stop := context.WithCancel(f.ctx)
	defer stop()
	sink.onBatch = func() { _, _ = f.db.Exec(writing, `INSERT INTO s VALUES (0), (1)`) } // the batches show that it worked
	f.serve()
	f.exec(`CREATE STREAM s (n int)`)
	p := f.dial()
	p.send(`{"op":"subscribe","id":1,"view":"s","where":"1 / n > 0"}`)
	least, reached := f.db.Seq()+3, uint64(0)
	p.send(`{"op":"sync","id":2,"seq":%d}`, least)
	for m := p.receive(); m.Op != wire.OpProgress; m = p.receive() {
		reached = max(reached, m.Seq)
	}
	if reached < least {
		t.Errorf("sync to %d was answered at %d", least, reached)
	}
}

func TestSyncCoversACommitThatAnyConnectionHasBeenSent(t *testing.T) {
	f := start(t, Options{})
	f.exec(`CREATE TABLE t (n int)`)
	p, other := f.dial(), f.dial()
	p.send(`{"op":"subscribe","id":1,"view":"t"}`)
	p.sync()
	// A later subscriber holds the commit up, after the peer has been given it.
	held, release := context.WithCancel(f.ctx)
	defer release()
	last, err := f.db.Subscribe(f.ctx, "SUBSCRIBE t", engine.SkipSnapshot(), engine.OnReady(func() { <-held.Done() }))
	must(t, err)
	_, _, err = last.TryRecv()
	must(t, err)
	go func() { _, _ = f.db.Exec(f.ctx, `INSERT INTO t VALUES (1)`) }() // the batch shows that it worked
	sent := p.receive()
	for seq, asker := range []*peer{p, other} {
		asker.send(`{"op":"sync","id":2,"seq":%d,"timeout_ms":10}`, seq)
		asker.expect(fmt.Sprintf(`{"op":"error","id":2,"error":{"code":"57014","message":"timed out after 10ms waiting for seq %d; the latest is %d"}}`, sent.Seq, sent.Seq-1))
	}
	time.AfterFunc(20*time.Millisecond, release)
	if got := other.sync(); sent.Op != wire.OpBatch || got.Seq != sent.Seq {
		t.Errorf("after a %s at %d, sync gave %d", sent.Op, sent.Seq, got.Seq)
	}
}

func TestWaitingOnAClosedEngineIsNoTimeout(t *testing.T) {
	f := start(t, Options{})
	p := f.dial()
	must(t, f.db.Close())
	p.send(`{"op":"sync","id":1,"seq":5}`)
	p.expect(`{"op":"error","id":1,"error":{"code":"57P01","message":"the engine is closed"}}`)
}

// fillWide makes a table whose snapshot is many batches, and far more than the sockets hold.
func (f *fixture) fillWide() {
	f.exec(`CREATE TABLE wide (id int, pad text)`)
	type row struct {
		ID  int
		Pad string
	}
	rows := make([]row, 40_000)
	for i := range rows {
		rows[i] = row{i, strings.Repeat("x", 50)}
	}
	_, err := f.db.Write(f.ctx, "wide", rows)
	must(f.t, err)
}

func TestALargeSnapshotTakesTurnsWithOtherSubscriptions(t *testing.T) {
	f := start(t, Options{})
	f.fillWide()
	f.exec(`CREATE TABLE small (n int)`)
	p := f.dial()
	p.send(`{"op":"subscribe","id":1,"view":"wide"}`)
	p.send(`{"op":"subscribe","id":2,"view":"small"}`)
	f.until("both have subscribed", func() bool { return f.db.Stats().Subscriptions == 2 })
	for m := p.receive(); m.Op != wire.OpBatch || m.ID != "2"; m = p.receive() {
		if m.Op == wire.OpBatch && !m.More {
			t.Fatal("the small snapshot waited for all of the large one")
		}
	}
	p.sync()
	p.expectRows("1", `SELECT * FROM wide`)
}

func TestAStalledClientHoldsUpNobodyAndEndsUpRight(t *testing.T) {
	f := start(t, Options{})
	f.exec(`CREATE TABLE t (id int PRIMARY KEY, n int, pad text)`)
	stalled, eager := f.dial(), f.dial()
	for _, p := range []*peer{stalled, eager} {
		p.send(`{"op":"subscribe","id":1,"view":"t","buffer":4}`)
		p.sync()
	}
	const commits = 400
	for n := range commits {
		f.exec(`INSERT INTO t VALUES ($1 % 10, $1, $2) ON CONFLICT (id) DO UPDATE SET n = excluded.n`, n, strings.Repeat("x", 4000))
		if m := eager.receive(); m.Seq != f.db.Seq() {
			t.Fatalf("the eager client got seq %d after commit %d", m.Seq, f.db.Seq())
		}
	}
	events := 0
	for m := (wire.Message{}); m.Seq < f.db.Seq(); events += len(m.Events) {
		m = stalled.receive()
	}
	if events > commits/2 {
		t.Errorf("%d events for %d commits: they were queued, not conflated", events, commits)
	}
	stalled.expectRows("1", `SELECT * FROM t`)
	eager.expectRows("1", `SELECT * FROM t`)
}

func TestALosslessSubscriptionEndsWhenItsHistoryIsGone(t *testing.T) {
	f := unserved(t, engine.Options{HistoryBytes: 1}, Options{})
	f.serve()
	f.exec(`CREATE STREAM s (n int)`)
	p := f.dial()
	p.send(`{"op":"subscribe","id":1,"view":"s","snapshot":false,"demand":0,"buffer":1}`)
	p.sync()
	for range 5 {
		f.exec(`INSERT INTO s VALUES (1)`)
	}
	p.send(`{"op":"request","id":1,"n":10}`)
	p.expect(`{"op":"batch","id":1,"seq":2,...`)
	p.expect(`{"op":"error","id":1,"error":{"code":"72000",...},"dropped":4}`)
}

func TestHeartbeatsNameWhoIsBehind(t *testing.T) {
	f := start(t, Options{heartbeat: time.Millisecond})
	f.exec(`CREATE TABLE t (n int)`)
	p := f.dial()
	p.send(`{"op":"subscribe","id":1,"view":"t"}`)
	p.send(`{"op":"subscribe","id":2,"view":"t","demand":0}`)
	p.sync()
	for range 3 {
		p.expect(`{"op":"progress","seq":1,"behind":[2]}`)
	}
}

func TestAnIdleConnectionHasOneGoroutine(t *testing.T) {
	f := start(t, Options{})
	f.exec(`CREATE TABLE t (n int)`)
	const connections, each = 50, 20
	f.dial().sync() // by now the server has started its own goroutines
	before := runtime.NumGoroutine()
	var peers []*peer
	for range connections {
		p := f.dial()
		for id := range each {
			p.send(`{"op":"subscribe","id":%d,"view":"t"}`, id)
		}
		p.sync()
		peers = append(peers, p)
	}
	f.exec(`INSERT INTO t VALUES (1)`)
	f.until("only the readers and the idle workers are left", func() bool { return runtime.NumGoroutine() <= before+connections+f.server.workers.maxIdle })

	for _, p := range peers {
		must(t, p.ws.CloseNow())
	}
	f.until("nothing is left", func() bool {
		return runtime.NumGoroutine() <= before+f.server.workers.maxIdle && f.db.Stats().Subscriptions == 0
	})
}
