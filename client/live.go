package client

import (
	"context"

	"github.com/viewd-db/viewd/internal/live"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/wire"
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
// While the link is down, it shows the last whole version.
//
// The default strategy is Conflate, for a stream too. Options that would have the copy miss rows are refused.
func SubscribeLive[T any](ctx context.Context, c *Client, query string, options ...SubscribeOption) (*Live[T], error) {
	return live.Open[T](ctx, request.Collect(options), func(settings request.Subscribe) (live.Source, error) {
		f, err := c.subscribe(ctx, query, settings)
		return liveSource{&Subscription{control{f}}}, err
	})
}

type liveSource struct{ *Subscription }

// catchUpMS is how long a node of a cluster gets to fetch a commit that another has made. It is short, as the
// connection's later requests wait meanwhile, and after a restart the commit may never come.
const catchUpMS = 2000

func (s liveSource) Sync(ctx context.Context, seq uint64) error {
	c := s.flow.client
	progress, err := c.Sync(ctx)
	if err == nil && progress.Seq < seq {
		_, err = c.call(ctx, wire.Request{Op: wire.OpSync, Seq: seq, TimeoutMS: catchUpMS})
	}
	return err
}

func (s liveSource) Through() uint64 { return s.Position().Seq }
