package live

import (
	"context"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// follower is the goroutine that receives for a Copy. It alone uses its fields.
type follower[T any] struct {
	copy      *Copy[T]
	table     *table
	last      Version[T] // the latest that was published
	watermark time.Time  // the latest that has arrived
	restart   bool       // a snapshot has started since then
	whole     bool       // the table is not in the middle of a snapshot or a commit
}

// run follows the source to its end. A panic can only come from a Scanner in T.
func (f *follower[T]) run(ready <-chan struct{}, end context.CancelCauseFunc) {
	var err error
	defer func() {
		if err == nil {
			err = sqlerr.New(sqlerr.Internal, "decoding a row panicked: %v\n%s", recover(), debug.Stack())
		}
		f.copy.source.Cancel()
		end(err)
	}()
	var asked chan<- struct{}
	for err = f.drain(); err == nil; err = f.drain() {
		if asked != nil {
			f.advance()
			close(asked)
		}
		asked = f.sleep(ready)
	}
}

// drain takes in all that waits, and returns the error that ends the copy, if any.
func (f *follower[T]) drain() error {
	for {
		b, ok, err := f.copy.source.TryRecv()
		switch {
		case event.Ends(err):
			return err
		case err != nil:
			f.copy.note(err)
		case !ok:
			return nil
		default:
			if err := f.apply(&b); err != nil {
				return err
			}
		}
	}
}

func (f *follower[T]) apply(b *event.ChangeEventBatch) error {
	now := time.Now()
	if err := f.table.apply(b, now); err != nil {
		return err
	}
	for i := range b.Events {
		if e := &b.Events[i]; e.Type == event.Watermark {
			f.watermark = e.Watermark
		}
	}
	if f.whole, f.restart = !b.More, f.restart || b.Reset; !f.whole {
		return nil
	}
	// A snapshot may come from a server that has started to count again.
	if f.restart || b.LastSeq > f.last.Seq {
		f.last.Seq = b.LastSeq
	}
	if tag, err := strconv.ParseUint(b.Tag, 10, 64); err == nil {
		f.last.tag = tag
	}
	f.restart, f.last.Watermark = false, f.watermark
	f.table.trim(now)
	f.publishRows()
	return nil
}

func (f *follower[T]) publishRows() {
	f.last.rows = f.table.freeze()
	f.copy.publish(f.last)
}

// advance moves the seq past the commits that had nothing for the copy.
func (f *follower[T]) advance() {
	if seq := f.copy.source.Through(); f.whole && seq > f.last.Seq {
		f.last.Seq = seq
		f.copy.publish(f.last)
	}
}

// sleep waits for something to do. If that is a call of Wait, it returns the channel to close for it.
func (f *follower[T]) sleep(ready <-chan struct{}) chan<- struct{} {
	var expiry <-chan time.Time
	if at, ok := f.table.nextExpiry(); ok && f.whole {
		expiry = time.After(time.Until(at))
	}
	select {
	case asked := <-f.copy.asks:
		return asked
	case <-ready:
	case <-expiry:
		if f.table.trim(time.Now()) {
			f.publishRows()
		}
	}
	return nil
}
