package client

import (
	"context"
	"time"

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

// A node of a cluster gets catchUpTime to fetch a commit that another has made.
const catchUpTime, catchUpPoll = 3 * time.Second, 20 * time.Millisecond

// Sync polls, as AfterSeq would hold up the connection's other requests for a commit that, after a restart, may never come.
func (s liveSource) Sync(ctx context.Context, seq uint64) error {
	var link <-chan struct{}
	for c, since := s.flow.client, time.Now(); ; time.Sleep(catchUpPoll) {
		isLastTry := time.Since(since) > catchUpTime
		progress, err := c.Sync(ctx)
		if err != nil || progress.Seq >= seq {
			return err
		}
		// A new link may lead to another node, whose time starts with its first answer.
		if current := c.Link().Changed; current != link {
			link, since = current, time.Now()
		} else if isLastTry {
			return live.NotMade(seq, progress.Seq)
		}
	}
}

func (s liveSource) Through() uint64 { return s.Position().Seq }
