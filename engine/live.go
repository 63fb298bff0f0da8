package engine

import (
	"context"

	"github.com/viewd-db/viewd/internal/live"
	"github.com/viewd-db/viewd/internal/request"
)

type (
	// Live is a query's result as values of the struct type T, kept current. Read it from any goroutine
	// with Current, Versions or Wait; change its parameters with Modify; end it with Cancel.
	Live[T any] = live.Copy[T]
	// Version is a Live's rows, in order, as of the commit Seq. It never changes.
	Version[T any] = live.Version[T]
)

// SubscribeLive subscribes to a query, and returns a live copy of its result once the snapshot is whole.
// Rows are decoded as by Rows.Decode. The copy lasts as long as the subscription, which ctx bounds.
//
// The default strategy is Conflate, for a stream too. Options that would have the copy miss rows are refused.
func SubscribeLive[T any](ctx context.Context, db *DB, query string, options ...SubscribeOption) (*Live[T], error) {
	return live.Open[T](ctx, request.Collect(options), func(settings request.Subscribe) (live.Source, error) {
		sub, err := db.Subscribe(ctx, query, func(s *request.Subscribe) { *s = settings })
		return liveSource{sub, db}, err
	})
}

type liveSource struct {
	*Subscription
	db *DB
}

func (s liveSource) Sync(ctx context.Context, seq uint64) error {
	last := s.db.dispatcher.Newest()
	if m := s.db.member; m != nil && last < seq {
		// It need only be in the log. A leader applies a commit after the others may have, and Wait comes back for it.
		if err := m.awaitLogged(ctx, seq); err != nil {
			return err
		}
		last = m.Last()
	}
	if last < seq {
		return live.NotMade(seq, last)
	}
	s.Flush()
	return nil
}

func (s liveSource) Through() uint64 {
	seq := s.db.Seq()
	// One that has been cancelled is behind on nothing, though it has missed commits.
	if behind, _ := s.Behind(seq); behind || s.Err() != nil {
		return 0
	}
	return seq
}
