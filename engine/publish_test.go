package engine

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// midCommit writes an item, and calls f when the subscribers so far have it but Seq does not yet.
func midCommit(r rig, f func()) {
	var isArmed atomic.Bool
	release, done := make(chan struct{}), make(chan struct{})
	last := r.subscribe("SUBSCRIBE items", SkipSnapshot(), OnReady(func() {
		if isArmed.Load() {
			<-release
		}
	}))
	r.wantBatches(last)
	synctest.Wait()
	isArmed.Store(true)
	before := r.db.Seq()
	go func() {
		defer close(done)
		r.upsert(item{1, 0, 0})
	}()
	defer func() {
		close(release)
		<-done
	}()
	if synctest.Wait(); r.db.Seq() != before {
		r.Fatal("the commit was not held")
	}
	f()
}

func TestASinkAcknowledgesACommitThatOthersAreStillBeingGiven(t *testing.T) {
	d := new(downstream)
	inBubble(t, d.options(Options{Reactors: 1}), func(r rig) {
		r.exec(`CREATE SINK s FROM items INTO fake`)
		midCommit(r, func() {
			if got := spellEvents(d.events...); got != "snapshot; insert 1,0,0" {
				r.Errorf("the sink has %q", got)
			}
		})
		r.wantRows(`SELECT acknowledged FROM viewd.sinks`, fmt.Sprint(r.db.Seq()))
	})
}

func TestLiveWaitsForACommitThatAnotherCopyShows(t *testing.T) {
	inBubble(t, Options{Reactors: 1}, func(r rig) {
		all, none := subscribeLive[item](r, "SUBSCRIBE items"), subscribeLive[item](r, "SUBSCRIBE items WHERE id < 0")
		waited := make(chan error, 1)
		midCommit(r, func() {
			shown := all.Current()
			if shown.Len() != 1 {
				r.Errorf("the copy has %d rows", shown.Len())
			}
			go func() { waited <- errOf(none.Wait(r.Context(), shown.Seq)) }()
			synctest.Wait()
		})
		r.must(<-waited)
	})
}

func TestFlushCoversACommitThatOthersAreStillBeingGiven(t *testing.T) {
	inBubble(t, Options{Reactors: 1}, func(r rig) {
		delayed := r.subscribe("SUBSCRIBE items", SkipSnapshot(), BatchDelay(time.Hour))
		midCommit(r, delayed.Flush)
		r.wantBatches(delayed, "insert 1,0,0")
	})
}

// slowViews holds up the next commit between the log and its subscribers.
type slowViews struct {
	NoopEventSink
	delay atomic.Int64
}

func (*slowViews) Level() Level { return Production }

func (s *slowViews) RecordInvocation(_, component string, _, _ time.Time, _ Status) {
	if component == StepMaintain {
		time.Sleep(time.Duration(s.delay.Swap(0)))
	}
}

func TestALeaderWaitsForACommitThatAFollowerShows(t *testing.T) {
	slow := new(slowViews)
	f := newFlock(t, false, Options{EventSink: slow})
	leader := f.join()
	f.options.EventSink = nil
	follower := f.join()
	follower.exec(clusterSchema)
	l, next := subscribeLive[item](leader.rig, "SUBSCRIBE items"), follower.db.Seq()+1
	slow.delay.Store(int64(f.options.Cluster.Timeout * 5 / 12)) // over two heartbeats
	written := make(chan error)
	go func() { written <- errOf(leader.db.Write(t.Context(), "items", item{1, 1, 1})) }()
	follower.await(next)
	resumed := make(chan error)
	go func() { // a resume that went on any sooner could get the gate before the commit, and find no such position
		err := leader.db.member.catchUp(t.Context(), next)
		if seq := leader.db.Seq(); seq < next {
			t.Errorf("a resume from commit %d goes on at %d", next, seq)
		}
		resumed <- err
	}()
	v, err := l.Wait(t.Context(), next)
	if leader.must(errors.Join(err, <-resumed, <-written)); v.Len() != 1 {
		t.Errorf("the copy has %v", v.Rows())
	}
}
