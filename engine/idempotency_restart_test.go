package engine

import (
	"testing"

	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

func TestKeysOutliveARestart(t *testing.T) {
	for _, checkpoint := range []bool{false, true} {
		options := onDisk(t)
		options.IdempotencyKeys = 4
		r := newRig(t, options)
		old := r.write("heap", item{}, IdempotencyKey("old"))
		requests := func() [4]uint64 {
			return [...]uint64{
				r.exec("DELETE FROM items", IdempotencyKey("nothing")),
				r.write("items", item{1, 0, 0}, IdempotencyKey("write")),
				r.exec(bump, IdempotencyKey("sql")),
				r.exec("CREATE TABLE fresh (n int)", IdempotencyKey("ddl")),
			}
		}
		first := requests()
		if checkpoint {
			r.must(r.db.Checkpoint(t.Context()))
		}
		r = r.reopen(options)
		if again, replayed := requests(), r.db.Stats().Replayed; again != first || (replayed == 0) != checkpoint {
			t.Errorf("commits %v came again as %v, after %d were replayed", first, again, replayed)
		}
		r.wantRows("SELECT * FROM items", "1,0,1")
		_, err := r.db.Write(t.Context(), "items", item{2, 0, 0}, IdempotencyKey("write"))
		r.wantCode(err, sqlerr.KeyReused)
		_, err = r.db.Write(t.Context(), "heap", item{}, func(w *request.Write) { w.Key = &request.Key{Text: "old", SentAfter: new(old - 1)} })
		r.wantCode(err, sqlerr.OutcomeUnknown)
	}
}
