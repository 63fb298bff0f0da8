package client_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/viewd-db/viewd/client"
	"github.com/viewd-db/viewd/engine"
)

var eagerly = client.Backoff(100*time.Microsecond, time.Millisecond)

// connectThroughProxy is connect with a link that the test can break.
func connectThroughProxy(t *testing.T, options ...client.DialOption) (*client.Client, node, *proxy) {
	_, n := connect(t)
	p := startProxy(t, n.address)
	return dial(t, p.address, append(options, eagerly)...), n, p
}

func rowRange(first, n int) []row {
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{first + i, 1}
	}
	return rows
}

func TestLinkDropsInTheMiddleOfASnapshot(t *testing.T) {
	for name, limit := range map[string]int{"staged": 32 << 20, "spilled": 1} {
		t.Run(name, func(t *testing.T) {
			c, n, p := connectThroughProxy(t, client.StageAtMost(limit))
			must(n.db.Write(t.Context(), "t", rowRange(0, 20_000)))
			cuts := 0
			p.follow(func(toClient bool) fault {
				if !toClient || cuts > 0 {
					return fault{}
				}
				cuts++
				// Some of the rows that have been sent are gone by the time of the next snapshot.
				return fault{after: 200_000, cut: true, stall: func() { must(n.db.Exec(t.Context(), `DELETE FROM t WHERE id % 2 = 0`)) }}
			})
			lost := c.Link().Changed
			p.point(n.address)
			<-lost

			v := must(client.SubscribeLive[row](t.Context(), c, `SUBSCRIBE t`)).Current()
			wantEqual(t, v.Len(), 10_000)
			for i, r := range v.Rows() {
				if r.ID != 2*i+1 {
					t.Fatalf("row %d is %v", i, r)
				}
			}
		})
	}
}

func TestWhatHappensWhileTheLinkIsDown(t *testing.T) {
	const (
		overflow      = `INSERT INTO t SELECT i, -1 FROM generate_series(10, 9000) i`
		schemaChanged = "subscription closed: schema_changed"
	)
	for _, c := range []struct {
		name     string
		strategy client.OverflowStrategy
		sql      []string
		want     string
	}{
		{"a commit", client.Lossless, []string{`INSERT INTO t VALUES (2, 2)`}, "false (2,2)"},
		{"too many commits", client.Conflate, []string{overflow, `DELETE FROM t WHERE v < 0`, overflow}, "true (1,1)"},
		{"too many for lossless", client.Lossless, []string{overflow, `DELETE FROM t WHERE v < 0`, overflow}, "lag"},
		{"a new column", client.Conflate, []string{`ALTER TABLE t ADD COLUMN w text`}, schemaChanged},
		{"a new column for lossless", client.Lossless, []string{`ALTER TABLE t ADD COLUMN w text`}, schemaChanged},
		{"the filter's column goes", client.Conflate, []string{`DROP TABLE t; CREATE TABLE t (id integer)`}, schemaChanged},
		{"a drop", client.Conflate, []string{`DROP TABLE t`}, "subscription closed: dropped"},
	} {
		t.Run(c.name, func(t *testing.T) {
			remote, n, p := connectThroughProxy(t)
			must(n.db.Write(t.Context(), "t", row{1, 1}))
			sub := must(remote.Subscribe(t.Context(), `SUBSCRIBE t WHERE v > 0`, client.SkipSnapshot(), client.Overflow(c.strategy)))
			p.point("")
			for _, sql := range c.sql {
				must(n.db.Exec(t.Context(), sql))
			}
			p.point(n.address)

			b, err := sub.Recv(t.Context())
			got := fmt.Sprint(err)
			if lag, ok := errors.AsType[*client.LagError](err); ok && lag.Fatal {
				got = "lag"
			} else if err == nil {
				got = fmt.Sprint(b.Reset, " ", text(b.Events[0].Rows))
			}
			wantEqual(t, got, c.want)
		})
	}
}

func TestAnotherServerTakesOver(t *testing.T) {
	c, n, p := connectThroughProxy(t)
	must(c.Write(t.Context(), "t", row{1, 1}))
	must(c.Write(t.Context(), "t", row{2, 2}))
	rows := must(client.SubscribeLive[row](t.Context(), c, `SUBSCRIBE t`))
	other := startNode(engine.Options{Reactors: 1})
	t.Cleanup(other.stop)
	must(other.db.Exec(t.Context(), `CREATE TABLE t (id integer PRIMARY KEY, v integer); INSERT INTO t VALUES (7, 7)`))

	var seen []string
	for v, err := range rows.Versions(t.Context()) {
		check(err)
		if seen = append(seen, fmt.Sprint(v.Seq, v.Rows())); len(seen) == 2 {
			break
		}
		p.point("")
		n.stop()
		p.point(other.address)
	}
	wantEqual(t, fmt.Sprint(seen), "[3 [{1 1} {2 2}] 1 [{7 7}]]")
}

func TestALiveCopyWaitsBrieflyForACommitThatItsServerLacks(t *testing.T) {
	t.Parallel()
	c, n := connect(t)
	rows := must(client.SubscribeLive[row](t.Context(), c, `SUBSCRIBE t`))
	next := n.db.Seq() + 1
	time.AfterFunc(50*time.Millisecond, func() { must(n.db.Write(t.Context(), "t", row{1, 1})) })
	wantEqual(t, must(rows.Wait(t.Context(), next)).Len(), 1)
	// The wait holds up no other request, not even the one that it waits for.
	time.AfterFunc(50*time.Millisecond, func() { _, _ = c.Write(t.Context(), "t", row{2, 2}) }) // the copy shows that it worked
	wantEqual(t, must(rows.Wait(t.Context(), next+1)).Len(), 2)
	_, err := rows.Wait(t.Context(), next+2)
	wantCode(t, err, "22023")
}

func TestAnOutageDoesNotUseUpALiveCopysWait(t *testing.T) {
	t.Parallel()
	c, n, p := connectThroughProxy(t)
	rows := must(client.SubscribeLive[row](t.Context(), c, `SUBSCRIBE t`))
	next, waited := n.db.Seq()+1, make(chan error, 1)
	go func() {
		_, err := rows.Wait(t.Context(), next)
		waited <- err
	}()
	time.Sleep(50 * time.Millisecond) // so that the outage comes in the middle of the wait
	p.point("")
	time.Sleep(client.CatchUpTime)
	p.point(n.address)
	must(c.Sync(t.Context()))
	time.Sleep(200 * time.Millisecond) // the server is a little behind
	must(n.db.Write(t.Context(), "t", row{1, 1}))
	if err := <-waited; err != nil {
		t.Fatal(err)
	}
	wantEqual(t, rows.Current().Len(), 1)
}

func TestWriteOverHTTPLosesItsAnswer(t *testing.T) {
	c, n, p := connectThroughProxy(t)
	must(c.Exec(t.Context(), `CREATE STREAM s (v integer)`))
	cuts := 0
	p.follow(func(toClient bool) fault {
		if toClient && cuts < 2 {
			cuts++
			return fault{after: 1, cut: true}
		}
		return fault{}
	})
	wantEqual(t, must(c.Write(t.Context(), "s", client.CSV("v\n1\n"))), client.WriteResult{Seq: 3, Rows: 1})
	wantEqual(t, text(must(n.db.Query(t.Context(), `SELECT * FROM s`))), "(1)")
}
