package ring1

import (
	"time"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/datetime"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/state"
)

// snapshot is a relation frozen at a commit, on its way to one subscriber.
type snapshot struct {
	rows    *state.Snapshot
	seq     uint64
	at      time.Time
	started bool // a part has been sent; guarded by the outbox's mu
}

// freeze needs the gate.
func (g *group) freeze() *snapshot {
	d := g.feed.dispatcher
	d.config.Frozen.Enforce() // rows that were looked up for earlier snapshots count too
	return &snapshot{rows: d.config.Frozen.Watch(g.feed.rows.Freeze(g.filter)), seq: d.Seq(), at: datetime.ToTime(d.timestamp)}
}

// snapshotBatchBytes ends a batch of wide rows early.
const snapshotBatchBytes = 1 << 20

// readSnapshot has the next part of the snapshot sent. It holds the gate for one read at a time,
// and filters without it, so commits go on.
func (o *Outbox) readSnapshot() {
	p := o.group.projection
	var s *snapshot
	var parts []*batch.Batch
	rows, size, done := 0, 0, false
	for !done && rows <= batch.MaxRows/2 && size < snapshotBatchBytes {
		var part *batch.Batch
		if s, part, done = o.readPart(); s == nil {
			return // cancelled, or started again
		}
		brake := o.group.brake(o.dispatcher.config.WorkLimit)
		sel, errFilter := o.group.filter.Select(part, brake)
		part, err := p.rows(part, sel, brake)
		if !o.survives(worst(errFilter, err), true) {
			return
		}
		if part != nil {
			parts, rows, size = append(parts, part), rows+part.Len, size+part.Size()
		}
	}
	if rows == 0 && p.absent != nil {
		parts, rows = append(parts, p.absent), 1
	}
	e := ChangeEvent{Type: event.Snapshot, More: !done, Seq: s.seq, Time: s.at}
	e.Rows = event.NewRows(&p.shape.Schema, batch.Concat(p.shape.Schema.Types(), parts), batch.All(rows))

	o.lock()
	defer o.unlock()
	if e.Reset, s.started = !s.started, true; o.isContinuous() {
		o.batcher.start(commit{events: []ChangeEvent{e}, first: s.seq, last: s.seq, rows: rows, size: size, isCopy: true})
	}
}

// readPart reads on in the outbox's snapshot, which it returns. If a new snapshot is due, it starts
// that instead and returns nil.
func (o *Outbox) readPart() (s *snapshot, rows *batch.Batch, done bool) {
	o.lockBetweenCommits()
	defer o.unlockBetweenCommits()
	if s = o.snapshot; s != nil {
		rows, done, err := s.rows.Next()
		if done {
			o.snapshot = nil
		}
		if err == nil {
			return s, rows, done
		}
	}
	if o.suspended != nil {
		o.restart()
	} else if !o.ended {
		o.discard()
		o.snapshot = o.group.freeze()
	}
	return nil, nil, false
}

// skip is the first of the commits that a new snapshot will stand for, if there was any.
type skip struct {
	seq uint64
	at  time.Time
}

// restart has a new snapshot take the place of all that waits. It needs mu, and the gate if there is a snapshot.
func (o *Outbox) restart() {
	seq, at, _ := o.oldest()
	o.discard()
	o.skipped = &skip{seq, at}
}

// isContinuous reports whether what was taken out of the outbox a moment ago is still to be sent.
func (o *Outbox) isContinuous() bool { return !o.ended && o.skipped == nil }

// discard drops all rows that wait. It needs what restart does.
func (o *Outbox) discard() {
	if o.snapshot != nil {
		o.snapshot.rows.Close()
	}
	o.batcher.popAll()
	o.takeFold()
	o.closeGap()
	o.snapshot, o.batcher.run, o.skipped = nil, nil, nil
}
