package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

func TestLateSubscribersGetEveryRowOnce(t *testing.T) {
	const commits, perCommit, subscribers = 300, 10, 60
	for _, table := range []string{"items", "ticks"} {
		r := newRig(t, Options{Reactors: 2})
		random := rand.New(rand.NewPCG(1, 2))
		var readers sync.WaitGroup
		read := func() {
			sub, err := r.db.Subscribe(t.Context(), "SUBSCRIBE "+table, Buffer(4))
			if err != nil {
				t.Error(err)
				return
			}
			defer sub.Cancel()
			var c replica
			for e := range sub.Changes(t.Context()) {
				if err := c.apply(e); err != nil {
					t.Error(err)
					return
				}
				if !c.midway && c.seq == 1+commits {
					break
				}
			}
			for _, row := range itemRange(0, commits*perCommit, 0) {
				if c.rows[row] != 1 {
					t.Errorf("%s: got row %v %d times; the subscription's error is %v", table, row, c.rows[row], sub.Err())
					return
				}
			}
		}
		for i := range commits {
			if random.IntN(commits) < subscribers {
				readers.Go(read)
			}
			r.write(table, itemRange(i*perCommit, perCommit, 0))
		}
		readers.Wait()
	}
}

func TestRowsEnterAndLeaveAFilter(t *testing.T) {
	for _, filter := range []string{"status = 'open'", "status || '' = 'open'"} { // in Ring 0, and in Ring 1
		r := newRig(t, Options{})
		r.exec(`CREATE TABLE orders (id int PRIMARY KEY, status text, n int); INSERT INTO orders VALUES (1, 'open', 0), (2, 'paid', 0)`)
		sub := r.subscribe("SUBSCRIBE orders", Where(filter))
		r.wantBatches(sub, "snapshot 1,open,0")
		for _, step := range []struct{ set, want string }{
			{"status = 'paid' WHERE id = 1", "delete 1,open,0"},
			{"status = 'open' WHERE id = 1", "insert 1,open,0"},
			{"n = 1", "update 1,open,0 to 1,open,1"},
			{"status = NULL WHERE id = 1", "delete 1,open,1"},
		} {
			r.exec("UPDATE orders SET " + step.set)
			r.wantBatches(sub, step.want)
		}
		r.exec("UPDATE orders SET n = 2")
		r.wantBatches(sub)
	}
}

func TestSharedFilterOutlivesOneSubscriber(t *testing.T) {
	r := newRig(t, Options{})
	var subs []*Subscription
	for range 3 {
		subs = append(subs, r.subscribe("SELECT * FROM items WHERE grp = $1", Params(1), SkipSnapshot()))
	}
	for id := range 3 {
		r.upsert(item{int64(id), 1, 0}, item{9, 2, int64(id)})
		for _, sub := range subs {
			r.wantBatches(sub, fmt.Sprintf("insert %d,1,0", id))
		}
		subs[0].Cancel()
		subs = subs[1:]
	}
	other := r.subscribe("SUBSCRIBE items WHERE grp = 2", SkipSnapshot())
	r.upsert(item{7, 1, 0}, item{8, 2, 0})
	r.wantBatches(other, "insert 8,2,0")
	if stats := r.db.Stats(); stats.Subscriptions != 1 || stats.Offers != 3+2+1+1 {
		t.Errorf("got %+v, want 1 subscription and 7 offers", stats)
	}
}

func TestLargeCommitsPassThroughTinyRings(t *testing.T) {
	for _, options := range []Options{{Reactors: 1}, {Reactors: 3}, {Reactors: 3, alwaysSpread: true}} {
		options.ringSlots = 2
		r := newRig(t, options)
		queries := []string{"SELECT * FROM items", "SELECT * FROM items WHERE grp = 3", "SELECT * FROM items WHERE grp < 7 AND val % 2 = 0"}
		subs, copies := make([]*Subscription, len(queries)), make([]replica, len(queries))
		for i, query := range queries {
			subs[i] = r.subscribe(query)
			r.drain(subs[i], &copies[i])
		}
		stream := r.subscribe("SUBSCRIBE ticks WHERE grp <> 0", SkipSnapshot())
		r.write("items", itemRange(0, 10_000, 0))
		if r.take(subs[0], &copies[0]); !copies[0].midway {
			t.Error("10,000 rows came without More")
		}
		r.exec("UPDATE items SET grp = (grp + 1) % 10, val = id % 3; DELETE FROM items WHERE id % 7 = 0")
		for i, query := range queries {
			r.wantCurrent(subs[i], &copies[i], query)
		}

		r.write("ticks", itemRange(0, 20_000, 0))
		var rows []item
		for e := range stream.Changes(t.Context()) {
			if r.must(e.Rows.Decode(&rows)); !e.More {
				break
			}
		}
		if want := slices.DeleteFunc(itemRange(0, 20_000, 0), func(row item) bool { return row.Grp == 0 }); !slices.Equal(rows, want) {
			t.Errorf("the stream's %d rows are not the %d written, in order", len(rows), len(want))
		}
	}
}

func TestFailingFilterHarmsOnlyItself(t *testing.T) {
	r := newRig(t, Options{workBudget: time.Hour}) // a filter that is left to a paused subscriber gives no notice
	r.upsert(item{1, 1, 0}, item{2, 1, 5})
	failing := r.subscribe("SUBSCRIBE items WHERE grp = 1 AND 10 / val > 1")
	other := r.subscribe("SUBSCRIBE items WHERE grp = 1", SkipSnapshot())
	const notice = "notice: the filter or select list failed on a row, which was left out: division by zero (SQLSTATE 22012)"
	r.wantBatches(failing, notice, "snapshot 2,1,5")
	r.upsert(item{3, 2, 0}) // never reaches the division
	r.wantBatches(failing)
	r.upsert(item{2, 1, 0})
	r.upsert(item{1, 1, 2})
	r.wantBatches(failing, notice, "delete 2,1,5; insert 1,1,2")
	r.wantBatches(other, "update 2,1,5 to 2,1,0; update 1,1,0 to 1,1,2")

	failing.Pause()
	r.upsert(item{4, 1, 0})
	_, _, err := failing.TryRecv()
	r.wantCode(err, sqlerr.DivisionByZero)
	if _, ok := errors.AsType[*Notice](err); !ok || failing.Metrics().Notices != 4 {
		t.Errorf("got %v and %+v, want the fourth notice", err, failing.Metrics())
	}
}

func TestKeptEventsStayIntact(t *testing.T) {
	r := newRig(t, Options{Reactors: 2, HistoryBytes: 1})
	r.exec(`CREATE TABLE notes (id bigint PRIMARY KEY, body text);
		CREATE MATERIALIZED VIEW last AS SELECT id % 2 AS odd, max(body) FROM notes GROUP BY 1;
		INSERT INTO notes VALUES (1, 'a'), (2, 'b'), (3, 'c')`)
	subs := []*Subscription{r.subscribe("SUBSCRIBE notes WHERE id > 1"), r.subscribe("SUBSCRIBE last")}
	var kept []ChangeEvent
	var then []string
	for i := range 50 {
		r.exec("UPDATE notes SET body = $1 || id", fmt.Sprint("version ", i, " of "))
		for _, sub := range subs {
			b, err := sub.Recv(t.Context())
			r.must(err)
			for _, e := range b.Events {
				kept, then = append(kept, e), append(then, spellEvents(e))
			}
		}
	}
	r.must(r.db.Close())
	for i, e := range kept {
		if now := spellEvents(e); now != then[i] {
			t.Fatalf("event %q became %q", then[i], now)
		}
		record := e.Rows.Record()
		for row := range e.Rows.Len() {
			if id, body := record.Column(0).(*array.Int64), record.Column(1).(*array.String); id.Value(row) != e.Rows.Int(row, 0) || body.Value(row) != e.Rows.Text(row, 1) {
				t.Fatalf("event %q has the record %v", then[i], record)
			}
		}
	}
}

func TestBehind(t *testing.T) {
	r := newRig(t, Options{})
	sub := r.subscribe("SUBSCRIBE items WHERE grp = 1", Buffer(1))
	want := func(seq uint64, wantBehind, wantHeld bool) {
		t.Helper()
		if behind, held := sub.Behind(seq); behind != wantBehind || held != wantHeld {
			t.Fatalf("Behind(%d) = %v, %v", seq, behind, held)
		}
	}
	want(1, true, false)
	r.wantBatches(sub, "snapshot")
	sub.Pause()
	unmatched := r.upsert(item{1, 2, 0})
	want(unmatched, false, false)
	matched := r.upsert(item{2, 1, 0})
	want(unmatched, false, false)
	want(matched, true, true)
	r.upsert(item{3, 1, 0}) // overflows
	sub.Resume()
	want(unmatched, false, false)
	want(matched, true, false)
	r.wantBatches(sub, "insert 2,1,0 3,1,0")
	want(r.db.Seq(), false, false)
}

func TestOnReadyIsCalledOncePerWait(t *testing.T) {
	r := newRig(t, Options{})
	var calls atomic.Int32
	sub := r.subscribe("SUBSCRIBE items WHERE grp = 1", Demand(2), OnReady(func() { calls.Add(1) }))
	want := func(n int32) {
		t.Helper()
		if calls.Load() != n {
			t.Fatalf("OnReady was called %d times, want %d", calls.Load(), n)
		}
	}
	r.wantBatches(sub, "snapshot")
	r.upsert(item{9, 2, 0})
	want(0)
	r.upsert(item{1, 1, 0})
	r.upsert(item{2, 1, 0})
	want(1)
	r.wantBatches(sub, "insert 1,1,0; insert 2,1,0")
	r.upsert(item{3, 1, 0})
	want(1)
	r.must(sub.Request(1))
	want(2)
	r.wantBatches(sub, "insert 3,1,0")
	r.exec("DROP TABLE items")
	want(3)
}

func TestPanicInOnReadyEndsOnlyItsSubscription(t *testing.T) {
	r := newRig(t, Options{})
	bad, good := r.subscribe("SUBSCRIBE items", OnReady(func() { panic("boom") })), r.subscribe("SUBSCRIBE items")
	r.wantBatches(bad, "snapshot")
	r.upsert(item{1, 1, 0})
	r.wantBatches(bad, "insert 1,1,0", "callback panicked: boom")
	r.upsert(item{2, 1, 0})
	r.wantBatches(good, "snapshot", "insert 1,1,0; insert 2,1,0")
}

func TestLeavingAnIteratorLosesNothing(t *testing.T) {
	r := newRig(t, Options{})
	sub := r.subscribe("SUBSCRIBE ticks", SkipSnapshot())
	for id := range 4 {
		r.write("ticks", item{ID: int64(id)})
	}
	var got []ChangeEvent
	for e, err := range sub.Events(t.Context()) {
		r.must(err)
		got = append(got, e)
		break
	}
	for e := range sub.Changes(t.Context()) {
		got = append(got, e)
		break
	}
	if got := spellEvents(got...); got != "insert 0,0,0; insert 1,0,0" {
		t.Errorf("got %q", got)
	}
	r.write("ticks", item{ID: 4})
	r.wantBatches(sub, "insert 2,0,0; insert 3,0,0", "insert 4,0,0")
}

func TestOnlyEventsYieldsErrors(t *testing.T) {
	r := newRig(t, Options{})
	withErrors := r.subscribe("SUBSCRIBE ticks", SkipSnapshot(), Buffer(1), Overflow(DropOldest))
	without := r.subscribe("SUBSCRIBE ticks", SkipSnapshot(), Buffer(1), Overflow(DropOldest))
	r.write("ticks", item{ID: 1})
	r.write("ticks", item{ID: 2})
	r.exec("DROP STREAM ticks")
	var errs []error
	for _, err := range withErrors.Events(t.Context()) {
		errs = append(errs, err)
	}
	if len(errs) != 3 || !errors.Is(errs[0], ErrLagged) || errs[1] != nil || !errors.Is(errs[2], ErrClosed) {
		t.Errorf("Events gave %v, want a lag, an event and the end", errs)
	}
	if got := spellEvents(slices.Collect(without.Changes(t.Context()))...); got != "insert 2,0,0" || !errors.Is(without.Err(), ErrClosed) {
		t.Errorf("Changes gave %q and ended with %v", got, without.Err())
	}
}

func TestWhatEndsAWaitingRecv(t *testing.T) {
	closedFor := func(reason string) func(error) bool {
		return func(err error) bool {
			closed, ok := errors.AsType[*ClosedError](err)
			return ok && closed.Reason == reason && errors.Is(err, ErrClosed) && !errors.Is(err, ErrCancelled)
		}
	}
	isCancelled := func(err error) bool { return errors.Is(err, ErrCancelled) && !errors.Is(err, ErrClosed) }
	for name, test := range map[string]struct {
		end  func(rig, *Subscription, context.CancelFunc)
		want func(error) bool
	}{
		"cancel":  {func(_ rig, sub *Subscription, _ context.CancelFunc) { sub.Cancel() }, isCancelled},
		"context": {func(_ rig, _ *Subscription, cancel context.CancelFunc) { cancel() }, isCancelled},
		"drop":    {func(r rig, _ *Subscription, _ context.CancelFunc) { r.exec("DROP TABLE items") }, closedFor("dropped")},
		"close":   {func(r rig, _ *Subscription, _ context.CancelFunc) { r.must(r.db.Close()) }, closedFor("shutdown")},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, Options{}, func(r rig) {
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				sub, err := r.db.Subscribe(ctx, "SUBSCRIBE items", Demand(0))
				r.must(err)
				ended := make(chan error)
				go func() {
					_, err := sub.Recv(r.Context())
					ended <- err
				}()
				synctest.Wait()
				test.end(r, sub, cancel)
				if err := <-ended; !test.want(err) {
					r.Fatalf("Recv gave %v", err)
				}

				// Nothing changes it after that.
				r.must(sub.Request(5))
				sub.Resume()
				sub.Cancel()
				_, ok, err := sub.TryRecv()
				if ok || !test.want(err) || !test.want(sub.Err()) || sub.State() != Cancelled || r.db.Stats().Subscriptions != 0 {
					r.Errorf("after the end: %v, %v, state %v, %+v", ok, err, sub.State(), r.db.Stats())
				}
			})
		})
	}
}

func TestContextOfRecvEndsOnlyTheWait(t *testing.T) {
	inBubble(t, Options{}, func(r rig) {
		sub := r.subscribe("SUBSCRIBE items", SkipSnapshot())
		ctx, cancel := context.WithTimeout(r.Context(), 1)
		defer cancel()
		if _, err := sub.Recv(ctx); !errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("Recv gave %v", err)
		}
		r.upsert(item{1, 1, 1})
		r.wantBatches(sub, "insert 1,1,1")
	})
}

func TestWhatWaitsIsSentBeforeTheEnd(t *testing.T) {
	r := newRig(t, Options{})
	r.upsert(item{1, 1, 0})
	dropped, closed := r.subscribe("SUBSCRIBE items"), r.subscribe("SUBSCRIBE ticks", Buffer(1))
	r.upsert(item{2, 1, 0})
	r.exec("DROP TABLE items; CREATE TABLE items (id int); INSERT INTO items VALUES (3)")
	r.write("ticks", item{ID: 1})
	r.write("ticks", item{ID: 2})
	r.must(r.db.Close())
	r.wantBatches(dropped, "snapshot 1,1,0", "insert 2,1,0", "subscription closed: dropped")
	r.wantBatches(closed, "snapshot", "insert 1,0,0", "insert 2,0,0", "subscription closed: shutdown")
}

func TestRowsThatTheEndOvertakesAreReported(t *testing.T) {
	for strategy, lags := range map[OverflowStrategy][]int{Lossless: {8}, DropNewest: {4, 4}} {
		r := newRig(t, Options{})
		sub := r.subscribe("SUBSCRIBE ticks", SkipSnapshot(), Overflow(strategy), Buffer(1), BatchRows(2), Demand(1))
		r.write("ticks", itemRange(0, 3, 0))
		r.wantBatches(sub, "insert 0,0,0 1,1,0")
		r.write("ticks", itemRange(0, 3, 1))
		r.write("ticks", itemRange(0, 4, 2))
		r.exec("DROP STREAM ticks")
		var want []string
		for _, rows := range lags {
			want = append(want, fmt.Sprint("subscriber fell behind; rows dropped: ", rows))
		}
		r.wantBatches(sub, append(want, "subscription closed: dropped")...)
		if m := sub.Metrics(); m.Delivered != 2 || m.Dropped != 8 {
			t.Errorf("%v: of 10 rows, got %+v", strategy, m)
		}
	}
}

func TestSubscriptionDescribesItsRows(t *testing.T) {
	r := newRig(t, Options{})
	r.exec("CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM items")
	items, heap, total := r.subscribe("SUBSCRIBE items"), r.subscribe("SUBSCRIBE heap"), r.subscribe("SUBSCRIBE total")
	if !slices.Equal(items.Key(), []string{"id"}) || heap.Key() != nil || total.Key() == nil || len(total.Key()) > 0 {
		t.Errorf("the keys are %#v, %#v and %#v", items.Key(), heap.Key(), total.Key())
	}
	if !slices.Equal(total.Columns(), []Column{{Name: "n", Type: "bigint"}}) || items.ID() == heap.ID() {
		t.Errorf("got columns %v, and IDs %d and %d", total.Columns(), items.ID(), heap.ID())
	}
}

func TestARefusedFilterSaysWhatKindOfFaultItHas(t *testing.T) {
	r := newRig(t, Options{})
	for condition, want := range map[string]FilterErrorKind{"id >": BadExpression, "nothing == 1": UnknownColumn, "id == true": TypeMismatch} {
		for _, option := range []SubscribeOption{Where(strings.ReplaceAll(condition, "==", "=")), Expr(condition)} {
			_, err := r.db.Subscribe(t.Context(), "SUBSCRIBE items", option)
			if e, ok := errors.AsType[*FilterError](err); !ok || e.Kind != want {
				t.Errorf("%q gave %#v, want the kind %d", condition, err, want)
			}
		}
	}
}

func TestBadSubscriptionsAreRefused(t *testing.T) {
	r := newRig(t, Options{})
	for _, test := range []struct {
		query  string
		option SubscribeOption
		code   string
	}{
		{"SUBSCRIBE nothing", Params(), sqlerr.UndefinedTable},
		{"SUBSCRIBE items WHERE nothing = 1", Params(), sqlerr.UndefinedColumn},
		{"SUBSCRIBE items WHERE id = $1", Params(), sqlerr.UndefinedParameter},
		{"SELECT id FROM items", Where("id = 1"), sqlerr.SyntaxError},
		{"SELECT a.id, b.id FROM items a, heap b", Params(), sqlerr.DuplicateColumn},
		{"SELECT grp, count(*) FROM items WHERE grp = $1 GROUP BY val", Params(1), sqlerr.GroupingError},
		{"SELECT count(*) FROM items WHERE grp = $1", Params("x"), sqlerr.InvalidText},
		{"SELECT id FROM items ORDER BY val LIMIT $1", Params(-1), sqlerr.InvalidLimit},
		{"SUBSCRIBE items", Columns("id", "nothing"), sqlerr.UndefinedColumn},
		{"SUBSCRIBE items", Columns("id", "id"), sqlerr.DuplicateColumn},
		{"SUBSCRIBE items", Columns([]string{}...), sqlerr.InvalidParameterValue},
		{"SUBSCRIBE items", Expr("nothing > 1"), sqlerr.UndefinedColumn},
		{"SUBSCRIBE items", Overflow(Sample), sqlerr.InvalidParameterValue},
		{"SUBSCRIBE items", Interval(-1), sqlerr.InvalidParameterValue},
		{"SUBSCRIBE items", BatchRows(-1), sqlerr.InvalidParameterValue},
		{"DELETE FROM items", Params(), sqlerr.SyntaxError},
		{"", Params(), sqlerr.SyntaxError},
		{"SUBSCRIBE items", Where("true; DROP TABLE items"), sqlerr.SyntaxError},
		{"SUBSCRIBE items WHERE id = 1", Where("id = 2"), sqlerr.SyntaxError},
		{"SUBSCRIBE items", Buffer(-1), sqlerr.InvalidParameterValue},
		{"SUBSCRIBE items", Demand(-1), sqlerr.InvalidParameterValue},
		{"SUBSCRIBE items", Overflow(99), sqlerr.InvalidParameterValue},
	} {
		if _, err := r.db.Subscribe(t.Context(), test.query, test.option); codeOfError(err) != test.code {
			t.Errorf("%q gave %v, want SQLSTATE %s", test.query, err, test.code)
		}
	}
	_, err := r.db.SubscribeFunc(t.Context(), "SUBSCRIBE items", nil)
	r.wantCode(err, sqlerr.InvalidParameterValue)
	_, err = r.db.SubscribeCallback(t.Context(), "SUBSCRIBE items", nil)
	r.wantCode(err, sqlerr.InvalidParameterValue)
	if stats := r.db.Stats(); stats.Subscriptions+stats.TemporaryViews != 0 {
		t.Errorf("left behind: %+v", stats)
	}
}
