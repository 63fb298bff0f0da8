package server

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/wire"
)

func TestClientsThatComeDuringInsertsGetEachRowOnce(t *testing.T) {
	t.Parallel()
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	f := start(t, Options{})
	f.exec(`CREATE TABLE t (id int PRIMARY KEY)`)
	const clients, slices, commits, each = 200, 100, 400, 250
	var writer sync.WaitGroup
	defer writer.Wait()
	steps := make(chan struct{}, commits)
	writer.Go(func() {
		for i := range commits {
			<-steps
			if _, err := f.db.Exec(f.ctx, `INSERT INTO t SELECT generate_series($1::int, $2::int)`, i*each+1, (i+1)*each); err != nil {
				t.Error(err)
			}
		}
	})
	finish := sync.OnceFunc(func() { close(steps) })
	defer finish()
	peers := make([]*peer, clients)
	for i := range peers {
		peers[i] = f.dial()
		for range random.IntN(3) {
			steps <- struct{}{}
		}
		peers[i].send(`{"op":"subscribe","id":1,"view":"t","where":"id %% %d = %d"}`, slices, i%slices)
	}
	finish()
	writer.Wait()
	for i, p := range peers {
		p.sync()
		p.expectRows("1", fmt.Sprintf(`SELECT generate_series(%d, %d, %d) AS id`, (i+slices-1)%slices+1, commits*each, slices))
	}
}

func TestAClientMissesNothingWhenItsTwinGoes(t *testing.T) {
	f := start(t, Options{})
	f.exec(`CREATE TABLE t (n int)`)
	stop := f.keepWriting(`INSERT INTO t VALUES ($1)`)
	stays, goes := f.dial(), f.dial()
	for _, p := range []*peer{goes, stays} {
		p.send(`{"op":"subscribe","id":1,"view":"t","where":"n %% 2 = 0"}`)
		p.sync()
	}
	must(t, goes.ws.CloseNow())
	f.until("one has gone", func() bool { return f.db.Stats().Subscriptions == 1 })
	stop()
	f.exec(`INSERT INTO t VALUES (-2)`)
	stays.sync()
	stays.expectRows("1", `SELECT * FROM t WHERE n % 2 = 0`)
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first leaves what the pools hold
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAMillionUpdatesToAClientThatIsNotReading(t *testing.T) {
	f := unserved(t, engine.Options{HistoryBytes: 1 << 20}, Options{})
	f.serve()
	f.exec(`CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 100), 0`)
	stalled, eager := f.dial(), f.dial()
	stalled.send(`{"op":"subscribe","id":1,"view":"t"}`)
	eager.send(`{"op":"subscribe","id":1,"view":"t","where":"id = 1"}`)
	stalled.sync()
	eager.sync()
	update := func(commits int) {
		for range commits {
			f.exec(`UPDATE t SET n = n + 1`)
			if m := eager.receive(); m.Seq != f.db.Seq() {
				t.Fatalf("the eager client got seq %d after commit %d", m.Seq, f.db.Seq())
			}
		}
	}
	heapWithoutCache := func() int {
		f.until("the row cache is empty", func() bool { return f.server.encoders.cached.Used() == 0 })
		return liveHeap()
	}
	update(3000)
	before := heapWithoutCache()
	update(7000)
	if grown := heapWithoutCache() - before; grown > 8<<20 {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	stalled.sync()
	stalled.expectRows("1", `SELECT * FROM t`)
}

func TestSlowSnapshotsAreNotCopiesAndHoldUpNoWriter(t *testing.T) {
	f := start(t, Options{})
	const rows, clients = 1_000_000, 20
	f.exec(`CREATE TABLE t (id bigint PRIMARY KEY, n bigint); INSERT INTO t SELECT i, i FROM generate_series(1, $1::int) AS i`, rows)
	before := liveHeap()
	for range clients {
		p := f.dial()
		p.send(`{"op":"subscribe","id":1,"view":"t"}`)
		p.expect(`{"op":"subscribed",...`)
	}
	for id := range 100 {
		f.exec(`INSERT INTO t VALUES ($1, 0) ON CONFLICT (id) DO UPDATE SET n = 0`, id*rows/100)
	}
	const oneCopy = rows * 16
	if each := (liveHeap() - before) / clients; each > oneCopy/8 {
		t.Errorf("%d bytes for each client", each)
	}
}

// A client that has nothing whole has no position, so it starts again. One that has resumes from that.
func TestALinkCutInASnapshotLeavesNoGhostRow(t *testing.T) {
	f := start(t, Options{})
	f.fillWide()
	p := f.dial()
	p.send(`{"op":"subscribe","id":1,"view":"wide","demand":1}`)
	hello := p.receive()
	if m := p.receive(); !m.Reset || !m.More || hello.Seq != 0 {
		t.Fatalf("a position was given inside a snapshot: seq %d, more %t", hello.Seq, m.More)
	}
	staged := p.copies["1"]
	must(t, p.ws.CloseNow())
	f.exec(`DELETE FROM wide WHERE id % 2 = 0`)

	at := engine.Position{Handle: hello.Handle, Seq: hello.Seq}
	for _, wantResumed := range []bool{false, true} {
		resume, err := json.Marshal(at)
		must(t, err)
		p = f.dial()
		p.send(`{"op":"subscribe","id":1,"view":"wide","resume":%s}`, resume)
		if hello = p.receive(); hello.Resumed != wantResumed {
			t.Fatalf("resumed from %s: %t", resume, hello.Resumed)
		}
		p.copies["1"] = maps.Clone(staged)
		at, staged = engine.Position{Handle: hello.Handle, Seq: p.sync().Seq}, p.copies["1"]
		p.expectRows("1", `SELECT * FROM wide`)
		must(t, p.ws.CloseNow())
		f.exec(`DELETE FROM wide WHERE id % 3 = 0`)
	}
}

func TestAFullBacklogDoesNotKeepBackTheReleaseOfItsOwnBlock(t *testing.T) {
	f := start(t, Options{})
	f.exec(`CREATE TABLE t (n int)`)
	p := f.dial()
	p.send(`{"op":"subscribe","id":"block","view":"t","snapshot":false,"overflow":"block","buffer":1,"demand":0}`)
	p.sync()
	f.exec(`INSERT INTO t VALUES (0)`)
	f.untilConn("nothing waits", func(c *conn) bool { return c.taskLoad.count == 0 })
	for id := range maxBacklog + 1 {
		p.send(`{"op":"write","id":%d,"table":"t","rows":{"n":1}}`, id)
	}
	p.expect(fmt.Sprintf(`{"op":"error","id":%d,"error":{"code":"53000",...`, maxBacklog))
	p.send(`{"op":"unsubscribe","id":"block"}`)
	p.expect(`{"op":"closed",...`)
	for id := range uint64(maxBacklog) {
		if m := p.receive(); m.ID != wire.NumberID(id) || m.Rows != 1 {
			t.Fatalf("got %+v in place of the result of %d", m, id)
		}
	}
}

func TestASampleKeepsEveryNthCommit(t *testing.T) {
	f := start(t, Options{})
	f.exec(`CREATE STREAM s (n int)`)
	p := f.dial()
	p.send(`{"op":"subscribe","id":1,"view":"s","overflow":"sample","sample":3}`)
	p.sync()
	for n := range 9 {
		f.exec(`INSERT INTO s VALUES ($1)`, n)
	}
	if p.sync(); len(p.copies["1"]) != 3 {
		t.Errorf("got %v", p.copies["1"])
	}
}
