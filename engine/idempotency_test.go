package engine

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

func (r rig) wantSeq(got, want uint64) {
	r.Helper()
	if got != want {
		r.Fatalf("got commit %d, want %d", got, want)
	}
}

func (r heldRig) startKeyed(key, sql string) *startedExec {
	ctx, cancel := context.WithCancel(r.Context())
	e := &startedExec{cancel: cancel}
	go func() {
		e.Result, e.err = r.db.Exec(ctx, sql, IdempotencyKey(key))
		e.done.Store(true)
	}()
	synctest.Wait()
	return e
}

const bump = "UPDATE items SET val = val + 1"

func TestRetryWaitsForTheFirstAttempt(t *testing.T) {
	withHeldLog(t, func(r heldRig) {
		logging, resolved := r.startKeyed("a", bump), r.startKeyed("b", bump)
		retryA, retryB, impatient := r.startKeyed("a", bump), r.startKeyed("b", bump), r.startKeyed("a", bump)
		impatient.cancel()
		synctest.Wait()
		r.wantCode(impatient.err, sqlerr.QueryCanceled)
		if retryA.done.Load() || retryB.done.Load() {
			t.Fatal("a retry was answered before its write was logged")
		}
		r.finishAppend(nil)
		r.wantCommitted(3, logging, retryA)
		r.finishAppend(nil)
		r.wantCommitted(4, resolved, retryB)
		r.wantRows("SELECT val FROM items", "2")
	})
}

func TestFailedAppendLeavesTheKeyFree(t *testing.T) {
	withHeldLog(t, func(r heldRig) {
		first, behind, retry := r.startKeyed("a", bump), r.startKeyed("b", bump), r.startKeyed("a", bump)
		r.finishAppend(errDiskFull)
		r.wantCode(first.err, sqlerr.IOError)
		for !behind.done.Load() || !retry.done.Load() {
			r.finishAppend(nil)
		}
		r.wantCommitted(retry.Seq, retry, r.startKeyed("a", bump))
		r.wantCommitted(behind.Seq, behind, r.startKeyed("b", bump))
		r.wantRows("SELECT val FROM items", "2")
		logged := 0
		for _, record := range (*r.records)[1:] {
			logged += len(record.Receipts)
		}
		if logged != 2 {
			t.Fatalf("%d receipts were logged", logged)
		}
	})
}

func TestWhatAKeyStandsFor(t *testing.T) {
	r, key := newRig(t, Options{Reactors: 1}), IdempotencyKey("k")
	r.upsert(item{1, 0, 0})
	_, err := r.db.Write(t.Context(), "items", item{1, 0, 0}, key)
	r.wantCode(err, sqlerr.UniqueViolation)
	seq := r.write("items", item{2, 0, 0}, key)
	for _, other := range []struct {
		table string
		rows  any
		mode  WriteMode
	}{
		{"heap", item{2, 0, 0}, ModeInsert},
		{"items", item{2, 0, 0}, ModeUpsert},
		{"items", item{2, 0, 1}, ModeInsert},
		{"items", []item{{2, 0, 0}, {3, 0, 0}}, ModeInsert},
		{"items", struct{ ID, Val, Grp int64 }{2, 0, 0}, ModeInsert},
		{"items", JSON(`{"id":2}`), ModeInsert},
	} {
		_, err := r.db.Write(t.Context(), other.table, other.rows, Mode(other.mode), key)
		r.wantCode(err, sqlerr.KeyReused)
	}
	_, err = r.db.Exec(t.Context(), bump, key)
	r.wantCode(err, sqlerr.KeyReused)

	const remove = "DELETE FROM items WHERE id = $1"
	nothing := r.exec(remove, IdempotencyKey("nothing"), 7)
	r.upsert(item{7, 0, 0})
	r.wantSeq(r.exec(remove, IdempotencyKey("nothing"), 7), nothing)
	r.wantRows("SELECT count(*) FROM items", "3")
	_, err = r.db.Exec(t.Context(), remove, IdempotencyKey("nothing"), 1)
	r.wantCode(err, sqlerr.KeyReused)

	dropped := r.exec("DELETE FROM items; DROP TABLE items", IdempotencyKey("ddl"))
	again, err := r.db.Exec(t.Context(), "DELETE FROM items; DROP TABLE items", IdempotencyKey("ddl"))
	r.must(err)
	if s := again.Statements; again.Seq != dropped || len(s) != 2 || s[0].Count != 3 || s[1].Command != "DROP TABLE" {
		t.Fatalf("got %+v", again)
	}
	r.wantSeq(r.write("items", []item{{2, 0, 0}}, key), seq)

	for _, bad := range []string{"", "a b", "é", strings.Repeat("k", 256)} {
		_, err := r.db.Write(t.Context(), "heap", item{}, IdempotencyKey(bad))
		r.wantCode(err, sqlerr.InvalidParameterValue)
	}
	_, err = r.db.Exec(t.Context(), "DELETE FROM heap", Mode(ModeUpsert))
	r.wantCode(err, sqlerr.InvalidParameterValue)
	for _, sql := range []string{"SELECT 1", "DELETE FROM heap RETURNING id", "DROP SUBSCRIPTION IF EXISTS s"} {
		_, err = r.db.Exec(t.Context(), sql, IdempotencyKey("rows"))
		r.wantCode(err, sqlerr.FeatureNotSupported)
	}
}

func TestKeysAreForgottenByAgeAndByCount(t *testing.T) {
	inBubble(t, Options{IdempotencyWindow: time.Minute, IdempotencyKeys: 2}, func(r rig) {
		write := func(key string) uint64 { return r.write("heap", item{}, IdempotencyKey(key)) }
		a, b := write("a"), write("b")
		time.Sleep(time.Minute)
		r.upsert(item{1, 0, 0})
		r.wantSeq(write("a"), a)
		c := write("c")
		r.wantSeq(write("b"), b)
		retry := func(after uint64) error {
			_, err := r.db.Write(r.Context(), "heap", item{}, func(w *request.Write) { w.Key = &request.Key{Text: "a", SentAfter: &after} })
			return err
		}
		r.wantCode(retry(a-1), sqlerr.OutcomeUnknown)
		time.Sleep(time.Second)
		r.upsert(item{2, 0, 0})
		r.wantCode(retry(a), sqlerr.OutcomeUnknown)
		r.wantSeq(write("c"), c)
		r.must(retry(b))
		r.wantRows("SELECT count(*) FROM heap", "4")
	})
}

func TestRetryIsNotHeldByBlock(t *testing.T) {
	inBubble(t, Options{}, func(r rig) {
		r.subscribe("SUBSCRIBE ticks", SkipSnapshot(), Overflow(Block), Buffer(1))
		seq := r.write("ticks", item{}, IdempotencyKey("a"))
		_, err := r.db.Write(r.Context(), "ticks", item{}, IdempotencyKey("b"))
		r.wantCode(err, sqlerr.InsufficientResources)
		r.wantSeq(r.write("ticks", item{}, IdempotencyKey("a")), seq)
	})
}

// Digests are stored, so a release that changed them would refuse the retries of the one before.
func TestDigestsAreStable(t *testing.T) {
	values, _ := digestWrite("t", ModeUpsert, struct {
		N int
		S string
	}{1, "a"}, nil)
	text, _ := digestWrite("t", ModeInsert, CSV("n\n1"), nil)
	if got, want := [...]uint64{values, text, digestSQL(bump, nil)}, [...]uint64{0xad613f346215c13d, 0x474a278d5ce3d45a, 0x5db17a96c05b21af}; got != want {
		t.Fatalf("got %#v", got)
	}
}
