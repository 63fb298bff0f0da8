package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/engine/internal/connector"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

const clusterSchema = "CREATE TABLE items (id bigint PRIMARY KEY, grp bigint DEFAULT 7, val bigint CHECK (val >= 0))"

func TestAFollowerTakesWritesAsTheLeaderWould(t *testing.T) {
	f := newFlock(t, false, Options{})
	leader, follower := f.join(), f.join()
	if !leader.db.Node().Leads || follower.db.Node().Leads {
		t.Fatal("the first node should lead, and only that")
	}
	follower.exec(clusterSchema)
	follower.write("items", CSV("id,val\n1,10\n2,20\n"))
	follower.wantRows("TABLE items", "1,7,10 2,7,20")

	for _, p := range []*peer{leader, follower} {
		for rows, want := range map[string]string{
			"id,val\n3,1\n\n2,1\n": "line 4: duplicate key", "id,val\n3,-1\n": "line 2: new row", "id,val\nx,1\n": `line 2, column "id"`,
		} {
			if _, err := p.db.Write(t.Context(), "items", CSV(rows)); err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("%q gave %v, want %q", rows, err, want)
			}
		}
		_, err := p.db.Exec(t.Context(), "UPDATE items SET vall = 1")
		if e, _ := errors.AsType[*Error](err); e == nil || e.Position != 18 || !strings.Contains(e.Hint, `"val"`) {
			t.Errorf("a slip gave %#v", err)
		}
	}

	result, err := follower.db.Exec(t.Context(), "DROP TABLE IF EXISTS none; INSERT INTO items SELECT n, 0, n FROM generate_series(3, 5002) n RETURNING id, $1::float8, $2::numeric", math.Copysign(0, -1), "1.50")
	follower.must(err)
	if rows := result.Rows(); len(result.Notices) != 1 || rows.Len() != 5000 || rows.Format(4999, 1)+" "+rows.Format(4999, 2) != "-0 1.50" {
		t.Errorf("it gave %d rows and %v", rows.Len(), result.Notices)
	}

	first := follower.write("items", item{ID: -1}, IdempotencyKey("once"))
	leader.exec("ALTER TABLE items ADD note text NOT NULL DEFAULT ''; ALTER TABLE items ADD CHECK (id <> -2)")
	if a, b := leader.write("items", item{ID: -1}, IdempotencyKey("once")), follower.write("items", item{ID: -1}, IdempotencyKey("once")); a != first || b != first {
		t.Errorf("a key of commit %d gave %d and %d", first, a, b)
	}
	follower.wantCode(errOf(follower.db.Write(t.Context(), "items", item{ID: -3}, IdempotencyKey("once"))), "22V01")

	parts := []request.Part{{Rows: 2, Key: &request.Key{Text: "a", Content: []byte("a")}}, {Rows: 1}}
	follower.write("items", itemRange(-10, 3, 0), func(w *request.Write) { w.Parts = parts })
	if parts[0].Result.Rows != 2 || parts[1].Result.Rows != 1 {
		t.Errorf("the parts are %+v", parts)
	}
}

func TestAFollowerThatIsBehindWritesToANewTable(t *testing.T) {
	f := newFlock(t, false, Options{})
	leader, follower := f.join(), f.join()
	for _, ddl := range []string{clusterSchema, "DROP TABLE items; CREATE TABLE items (val text, id int, grp int)"} {
		follower.link.Deafen(true)
		leader.exec(ddl)
		time.AfterFunc(50*time.Millisecond, func() { follower.link.Deafen(false) })
		follower.write("items", JSON(`{"id": 1, "grp": 2, "val": "3"}`))
		follower.wantRows("SELECT id, grp, val FROM items", "1,2,3")
	}
	follower.wantCode(errOf(follower.db.Write(t.Context(), "none", item{})), "42P01")
}

func TestPoliciesHoldAcrossNodes(t *testing.T) {
	f := newFlock(t, false, Options{})
	leader, follower := f.join(), f.join()
	follower.exec(clusterSchema + "; INSERT INTO items VALUES (1, 1, 1), (2, 2, 2); CREATE POLICY own ON items USING (grp = claim('grp')::bigint)")
	follower.wantCode(errOf(follower.db.Write(follower.as(inGroup(1)), "items", item{3, 2, 0})), "42501")
	follower.wantCode(errOf(follower.db.Exec(follower.as(inGroup(1)), "DROP TABLE items")), "42501")
	follower.must(errOf(follower.db.Exec(follower.as(inGroup(1)), "UPDATE items SET val = 9")))

	sub := follower.subscribeAs(inGroup(1), "SUBSCRIBE items")
	follower.wantNext(sub, "snapshot 1,1,9")
	leader.exec("ALTER POLICY own ON items USING (grp > claim('grp')::bigint)")
	follower.wantNext(sub, "snapshot 2,2,2")
}

func TestAReplacedLeaderCommitsAndAnswersNothing(t *testing.T) {
	f := newFlock(t, true, Options{})
	f.join()
	f.join()
	old := f.leader()
	f.exec(old, clusterSchema+"; INSERT INTO items VALUES (1, 1, 1)")
	term := old.db.member.term.Load()
	old.link.Cut(true)
	next := f.leader(old)
	f.exec(next, "UPDATE items SET val = 2")
	old.link.Cut(false)
	if term.Confirm() == nil || term.Commit([]byte("late")) == nil {
		t.Error("the old term goes on")
	}
	if result, err := f.insist(old, "UPDATE items SET val = 3 WHERE val = 2"); err != nil || result.Statements[0].Count != 1 {
		t.Errorf("the write saw old rows: %v, %v", result, err)
	}
}

func TestAWriteWhoseAnswerIsLost(t *testing.T) {
	f := newFlock(t, true, Options{})
	f.join()
	f.join()
	f.exec(f.leader(), clusterSchema+"; INSERT INTO items VALUES (1, 1, 0)")
	for _, p := range slices.Clone(f.nodes) {
		f.leader().link.LoseAnswer(1)
		f.exec(p, "UPDATE items SET val = val + 1")
		f.leader().link.LoseAnswer(1)
		p.wantCode(errOf(p.db.Exec(t.Context(), "UPDATE items SET val = val + 10")), "08007")
		f.exec(p, "UPDATE items SET grp = 1")
	}
	f.nodes[1].wantRows("SELECT val FROM items", "22")
}

func TestANodeThatIsCutOffSaysSo(t *testing.T) {
	f := newFlock(t, true, Options{})
	f.join()
	f.join()
	p := f.join()
	f.exec(p, clusterSchema+"; CREATE POLICY own ON items USING (grp = claim('grp')::bigint)")
	subs := []*Subscription{p.subscribeAs(inGroup(1), "SUBSCRIBE items"), p.subscribe("SELECT max(val) FROM items HAVING count(*) > 0")}
	p.link.Cut(true)
	for _, sub := range subs {
		p.until(sub, "01V01")
	}
	f.eventually("writes are refused", func() bool {
		err := errOf(p.db.Exec(t.Context(), "DELETE FROM items"))
		return codeOfError(err) == "57P03" && strings.Contains(err.Error(), "cut off")
	})
	if result, err := p.db.Exec(t.Context(), "TABLE items"); err != nil || len(result.Notices) != 1 || !p.db.Node().Stale {
		t.Errorf("a query gave %v and %v", result.Notices, err)
	}
	p.until(p.subscribe("SUBSCRIBE items"), "01V01")
	p.must(errOf(p.db.Backup(t.Context(), new(bytes.Buffer))))

	seq := f.exec(f.leader(p), "INSERT INTO items VALUES (1, 1, 1)")
	p.link.Cut(false)
	if rows := p.until(subs[0], "01V02"); rows == "" {
		p.await(seq).wantNext(subs[0], "insert 1,1,1")
	}
}

func TestANodeThatFindsAGapServesNothing(t *testing.T) {
	f := newFlock(t, false, Options{CheckpointBytes: 4 << 10})
	leader, absent := f.join(), f.join()
	absent.exec(clusterSchema)
	sub := absent.subscribe("SUBSCRIBE items")
	absent.link.Deafen(true)
	id := int64(0)
	f.eventually("the log is trimmed by itself", func() bool {
		id++
		leader.write("items", item{ID: id})
		return f.broker.First() > absent.db.member.node.Position()
	})
	absent.link.Deafen(false)
	absent.until(sub, "57P01")
	if err := absent.db.Node().Err; err == nil || !strings.Contains(err.Error(), "no longer has the entries") {
		t.Errorf("its status has %v", err)
	}
	absent.refuse("TABLE items", "57P03")
	absent.refuse("DELETE FROM items", "57P03")
	absent.wantCode(errOf(absent.db.Subscribe(t.Context(), "SUBSCRIBE items")), "57P03")
	f.join().wantRows("SELECT count(*) FROM items", fmt.Sprint(id))
}

func TestAResumeWaitsForANodeThatIsBehind(t *testing.T) {
	f := newFlock(t, false, Options{})
	leader, follower := f.join(), f.join()
	follower.exec(clusterSchema)
	follower.link.Deafen(true)
	leader.write("items", item{1, 1, 1})
	sub := leader.subscribe("SUBSCRIBE items")
	leader.wantNext(sub, "snapshot 1,1,1")
	leader.write("items", item{2, 2, 2})
	time.AfterFunc(50*time.Millisecond, func() { follower.link.Deafen(false) })
	follower.wantNext(follower.subscribe("SUBSCRIBE items", ResumeFrom(sub.Position()), Overflow(Lossless)), "insert 2,2,2")
}

func TestALiveCopyWaitsForANodeThatIsBehind(t *testing.T) {
	f := newFlock(t, false, Options{})
	leader, follower := f.join(), f.join()
	follower.exec(clusterSchema)
	l := subscribeLive[item](follower.rig, "SUBSCRIBE items")
	follower.link.Deafen(true)
	leader.write("items", item{1, 1, 1})
	time.AfterFunc(50*time.Millisecond, func() { follower.link.Deafen(false) })
	v, err := l.Wait(t.Context(), leader.db.Seq())
	if follower.must(err); v.Len() != 1 {
		t.Errorf("the copy has %v", v.Rows())
	}
}

func TestTheLeaderTicksForAFollowersSubscribers(t *testing.T) {
	f := newFlock(t, false, Options{})
	f.join()
	follower := f.join()
	follower.exec(`CREATE TABLE seen (id int, until timestamptz);
		CREATE STREAM s (ts timestamptz, WATERMARK FOR ts AS ts) WITH (idle_timeout = '50 ms')`)
	fresh := follower.subscribe("SELECT id FROM seen WHERE until < now()")
	closed := follower.subscribe("SELECT count(*) FROM TUMBLE(s, ts, INTERVAL '1 hour') GROUP BY window_end EMIT ON WINDOW CLOSE")
	follower.exec("INSERT INTO seen VALUES (1, now() + INTERVAL '50 ms')")
	follower.wantNext(fresh, "insert 1")
	follower.exec("INSERT INTO s VALUES ('2020-01-01 00:59:59.9Z')")
	follower.wantNext(closed, "insert 1")
}

func TestSourcesAndSinksMoveWithTheLeader(t *testing.T) {
	up, down := newUpstream(), new(downstream)
	up.mark = "2"
	f := newFlock(t, false, down.options(up.options(Options{HistoryBytes: 1})))
	first, second := f.join(), f.join()
	sunk := func(want string) {
		t.Helper()
		f.eventually("the sink has "+want, func() bool {
			down.mu.Lock()
			defer down.mu.Unlock()
			return spellEvents(slices.DeleteFunc(slices.Clone(down.events), func(e ChangeEvent) bool { return e.Rows.Len() == 0 })...) == want
		})
	}
	insert := func(id string) {
		first.must(up.commit(id, fakeEdit{"t", connector.Insert, `{"Order": "x", "id": ` + id + `}`}))
	}
	second.exec("CREATE SOURCE s FROM fake FOR TABLES (t); CREATE SINK k FROM t INTO fake (snapshot = false)")
	second.wantRows("SELECT state FROM viewd.sources UNION ALL SELECT state FROM viewd.sinks", "standby standby")
	insert("1")
	sunk("insert 1,x")
	first.wantEventually(f, "SELECT acknowledged FROM viewd.sinks", fmt.Sprint(first.db.Seq()))
	down.set(isDown)
	insert("2")
	second.must(errOf(second.db.SyncSource(t.Context(), "s")))
	second.wantRows("SELECT count(*) FROM t", "2")
	insert("3")
	insert("4")

	second.must(second.db.Checkpoint(t.Context()))
	f.stop(second)
	third := f.join()
	f.stop(first)
	f.leader()
	up.wantPosition(third.rig, "4")
	down.set(nil)
	sunk("insert 1,x; insert 2,x; insert 3,x; insert 4,x")
	up.wantCalls(third.rig, "create")
}

func TestADurableSubscriptionGoesOnAtAnyNode(t *testing.T) {
	f := newFlock(t, false, Options{HistoryBytes: 1})
	leader, a, b := f.join(), f.join(), f.join()
	a.exec(clusterSchema + "; INSERT INTO items VALUES (1, 1, 1)")
	first := a.subscribe("SUBSCRIBE items", Durable("pager"))
	a.wantNext(first, "snapshot 1,1,1")
	a.must(first.Ack(a.db.Seq()))
	b.wantEventually(f, "SELECT acknowledged FROM viewd.durable_subscriptions", fmt.Sprint(a.db.Seq()))
	for id := range int64(3) {
		leader.write("items", item{2 + id, 0, 0})
	}

	second := b.subscribe("SUBSCRIBE items", Durable("pager"), BatchRows(1))
	b.wantNext(second, "insert 2,0,0")
	f.eventually("the first is taken over", func() bool { _, _, _ = first.TryRecv(); return errors.Is(first.Err(), ErrClosed) })
	b.must(second.Ack(second.Position().Seq))
	f.stop(b)

	leader.must(leader.db.Checkpoint(t.Context()))
	c := f.join()
	third := c.subscribe("SUBSCRIBE items", Durable("pager"), BatchRows(1))
	c.wantNext(third, "insert 3,0,0")
	a.wantEventually(f, "SELECT count(*) FROM viewd.durable_subscriptions", "1")
	a.exec("DROP SUBSCRIPTION pager")
	for _, p := range f.nodes {
		p.wantEventually(f, "SELECT count(*) FROM viewd.durable_subscriptions", "0")
	}
}

func TestTheLatestConsumerKeepsADurableSubscription(t *testing.T) {
	f := newFlock(t, false, Options{})
	leader, follower := f.join(), f.join()
	follower.exec(clusterSchema + "; INSERT INTO items VALUES (1, 1, 1)")
	for range 20 {
		follower.subscribe("SUBSCRIBE items", Durable("pager"))
		latest := leader.subscribe("SUBSCRIBE items", Durable("pager"))
		leader.wantNext(latest, "snapshot 1,1,1")
		follower.subscribe("SUBSCRIBE items", Durable("pager"))
		leader.exec("DROP SUBSCRIPTION pager")
		for _, p := range f.nodes {
			p.wantEventually(f, "SELECT count(*) FROM viewd.durable_subscriptions", "0")
		}
	}
}

func TestATransactionIsKeptByTheLeader(t *testing.T) {
	f := newFlock(t, false, Options{})
	leader, follower := f.join(), f.join()
	parse := func(sql string) syntax.Statement {
		statements, err := syntax.Parse(sql)
		leader.must(err)
		return statements[0]
	}
	for _, p := range []*peer{leader, follower} {
		s := p.db.newSession(1 << 20)
		defer s.Close()
		stage := func(sql string) string {
			t.Helper()
			result, err := s.Stage(t.Context(), parse(sql), nil)
			p.must(err)
			return spellRows(result.Rows())
		}
		stage("DROP TABLE IF EXISTS t")
		stage("CREATE TABLE t (id serial PRIMARY KEY, day date)")
		params := []types.Value{scalar.OpenParam()}
		if columns, err := s.Describe(t.Context(), parse("SELECT id FROM t WHERE day = $1"), params); err != nil || len(columns) != 1 || params[0].Type.ID != types.Date {
			t.Errorf("it describes %v and %v: %v", columns, params, err)
		}
		if relations, err := s.Relations(t.Context()); err != nil || len(relations) == 0 {
			t.Errorf("it lists %v: %v", relations, err)
		}
		stage("INSERT INTO t DEFAULT VALUES")
		kept := s.Staged()
		stage("DELETE FROM t")
		s.Rollback(kept)
		if got := stage("SELECT id FROM t"); got != "1" {
			t.Errorf("the transaction sees %q", got)
		}
		p.must(errOf(s.Commit(t.Context())))
		p.wantRows("SELECT id FROM t", "1")

		if stage("DELETE FROM t"); p == follower {
			f.stop(leader)
			f.leader()
			p.wantCode(errOf(s.Commit(t.Context())), "40001")
			stage("INSERT INTO t DEFAULT VALUES")
			p.must(errOf(s.Commit(t.Context())))
			p.wantRows("SELECT id FROM t", "1 2")
		}
	}
}

func TestCancellingReachesTheLeader(t *testing.T) {
	f := newFlock(t, false, Options{})
	leader, follower := f.join(), f.join()
	follower.exec(clusterSchema)
	leader.subscribe("SUBSCRIBE items", Overflow(Block), Buffer(1), Demand(0))
	var err error
	for id := int64(0); err == nil; id++ {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if _, err = follower.db.Write(ctx, "items", item{ID: id}); codeOfError(err) == "08007" { // the machine is busy
			err = nil
		}
		cancel()
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a held write gave %v", err)
	}
}

func TestANodeWithAnotherSecretCannotWrite(t *testing.T) {
	f := newFlock(t, true, Options{Cluster: Cluster{Secret: []byte("one")}})
	leader := f.join()
	f.exec(f.join(), clusterSchema)
	f.options.Cluster.Secret = []byte("another")
	f.options.Cluster.Timeout *= 2 // so that it is not the one to take over
	f.join().refuse("INSERT INTO items VALUES (1)", "57P03")
	leader.wantRows("TABLE items", "")
}

func TestBadClusterOptions(t *testing.T) {
	log := newFlock(t, false, Options{}).broker.Link().Open
	for words, options := range map[string]Options{
		"needs a log":    {Cluster: Cluster{Listen: "127.0.0.1:0"}},
		"no data folder": {Dir: t.TempDir(), Cluster: Cluster{Log: log}},
		"at least":       {Cluster: Cluster{Log: log, Timeout: time.Millisecond}},
		"names no host":  {Cluster: Cluster{Log: log, Advertise: ":7481"}},
	} {
		if _, err := Open(options); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("it gave %v, want %q", err, words)
		}
	}
}

func TestAwaitEndsWithItsContextThoughACommitIsUnderWay(t *testing.T) {
	r := newRig(t, Options{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r.db.gate.Lock()
	defer r.db.gate.Unlock()
	r.must(r.db.Await(ctx, r.db.Seq()))
	r.wantCode(r.db.Await(ctx, r.db.Seq()+1), sqlerr.QueryCanceled)
}
