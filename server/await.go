package server

import (
	"context"
	"time"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/wire"
)

const defaultAwaitTimeout = 30 * time.Second

// await waits for the source and the seq that a request names. It returns a seq that covers both, or 0 if it names neither.
func (s *Server) await(ctx context.Context, r *wire.Request) (seq uint64, err error) {
	// A sync must also cover a commit that the peer has while others are still being offered it, which Await sees to.
	if r.Op != wire.OpSync && r.Source == "" && s.db.Seq() >= r.Seq {
		return r.Seq, nil
	}
	limit := defaultAwaitTimeout
	if r.TimeoutMS > 0 {
		limit = time.Duration(r.TimeoutMS) * time.Millisecond
	}
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()

	if r.Source != "" {
		seq, err = s.db.SyncSource(waiting, r.Source)
	}
	hasSource := err == nil
	if hasSource {
		err = s.db.Await(waiting, r.Seq)
	}
	switch {
	case err == nil:
		return max(seq, r.Seq), nil
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case s.stopping.Err() != nil:
		return 0, errStopping()
	case waiting.Err() == nil:
		return 0, err
	case hasSource:
		latest := s.db.Seq()
		return 0, sqlerr.New(sqlerr.QueryCanceled, "timed out after %v waiting for seq %d; the latest is %d", limit, max(r.Seq, latest+1), latest)
	}
	return 0, sqlerr.New(sqlerr.QueryCanceled, "timed out after %v waiting for source %.200q", limit, r.Source).
		WithHint("viewd.sources shows its state, its lag and its last error.")
}
