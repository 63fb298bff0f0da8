package ring1

import (
	"cmp"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
)

// modification is a selection that an outbox is to move to.
type modification struct {
	Selection
	tag    string
	notice *sqlerr.Error
}

// Modify has the subscriber follow another selection with the same columns. It takes effect when the subscriber
// next takes a batch, unless another supersedes it first. Notice may be nil. Unlike the other methods, it needs the gate.
func (o *Outbox) Modify(to Selection, tag string, notice *sqlerr.Error) (err error) {
	if !o.group.projection.IsLike(to.projection()) {
		to.Abandon()
		return sqlerr.New(sqlerr.DatatypeMismatch, "these parameters would change the subscription's columns or key").
			WithHint("Give values of the same types as before, or subscribe anew.")
	}
	m := &modification{to, tag, notice}
	o.update(func() {
		if err = o.reason(); err == nil {
			if m, o.wanted = o.wanted, m; o.suspended != nil {
				o.suspended.ready = true
			}
		}
	})
	if m != nil {
		m.Abandon()
	}
	return err
}

// move is an outbox on its way from one group to another: what it had yet to send, and the rows of both.
type move struct {
	from, to      *group
	queued        []commit
	folded        *fold
	missed        []entry
	unseen        bool
	resets        bool      // a new snapshot is to be sent, even to one who skips them
	before, after *snapshot // nil if a new snapshot is to be sent, or no difference
	last          commit    // with no events: the commit after which it moved
}

// modify carries out the modification that is wanted. The subscriber gets one run:
// the commits that were waiting, as it would have had them, and then the difference.
func (o *Outbox) modify() {
	m := o.beginMove()
	if m == nil {
		return
	}
	commits := slices.Concat(m.queued, m.folded.commits(m.from.projection))
	for i := range m.missed {
		c, err := m.from.commitOf(&m.missed[i])
		if !o.survives(err, m.unseen) {
			break
		}
		commits = append(commits, c)
	}
	difference, ok := m.last, true
	if m.before != nil {
		difference, ok = o.difference(m)
	}

	o.lockBetweenCommits()
	defer o.unlockBetweenCommits()
	if m.before != nil {
		m.before.rows.Close()
		m.after.rows.Close()
	}
	switch {
	case !o.isContinuous():
	case ok && !m.resets && (m.before != nil || o.skipsSnapshot):
		o.batcher.start(append(commits, difference)...)
	default:
		if o.restart(); len(commits) > 0 {
			o.batcher.start(commits...)
		}
	}
}

// beginMove changes groups between two commits. It returns nil if that leaves nothing more to work out.
func (o *Outbox) beginMove() *move {
	o.lockBetweenCommits()
	defer o.unlockBetweenCommits()
	wanted, from, suspended := o.wanted, o.group, o.suspended
	if wanted == nil || o.isStuck() { // cancelled or suspended meanwhile
		return nil
	}
	if o.wanted = nil; o.end != nil || wanted.Feed.closed != nil {
		if o.end = new(cmp.Or(o.reason(), wanted.Feed.closed)); suspended != nil {
			suspended.ready = false
		}
		wanted.Abandon()
		return nil
	}
	m := &move{from: from}
	if g := o.behind; g != nil {
		if _, kept := from.feed.history.from(g.first); kept || g.first > g.last {
			m.missed, _ = g.entries(&from.feed.history, allRows)
			m.unseen = g.unseen
			o.closeGap()
		} else if o.loseGap(); o.ended {
			wanted.Abandon()
			return nil
		}
	}
	// A subscriber shows nothing of a snapshot until it has all, so there is no copy to take a difference from.
	if o.snapshot != nil {
		o.restart()
	}
	m.queued, m.folded = o.batcher.popAll(), o.takeFold()
	m.last.first, m.last.last = o.dispatcher.Seq(), o.dispatcher.Seq()
	// Nor would a difference cover rows that the subscriber holds but that have aged out.
	differs := o.skipped == nil && !o.skipsSnapshot && !from.feed.rows.HasAged() && suspended == nil
	if differs {
		m.before = from.freeze()
	}
	if o.suspended = nil; suspended != nil {
		m.last.first, m.last.last, m.resets = suspended.after, suspended.after, !o.carriesOn(&wanted.Selection)
		if wanted.tag == "" && o.completing != nil { // the subscriber still waits for that tag
			wanted.tag = *o.completing
		}
	}

	release := o.release
	o.setHolding(false)
	from.feed.leave(o)
	wanted.Feed.join(o, &wanted.Selection)
	if m.to, o.completing = o.group, &wanted.tag; differs {
		m.after = m.to.freeze()
	}
	if suspended != nil && !m.resets {
		o.missSince(suspended)
	}
	if release != nil {
		release(true)
	}
	if wanted.notice != nil {
		o.addNotice(wanted.notice)
	}
	if o.skipped != nil {
		return nil
	}
	return m
}

// difference returns what leads from the rows of one group to those of the other.
// It returns false if that is larger than the buffer, or if the writers have left it too far behind.
func (o *Outbox) difference(m *move) (commit, bool) {
	p := m.to.projection
	sum, found := state.NewBag(p.shape.Schema.Types()), [2]bool{}
	sides := [...]struct {
		*snapshot
		own, other *group
		weight     int64
	}{{m.before, m.from, m.to, -1}, {m.after, m.to, m.from, 1}}
	// Rows that both groups have would only cancel out.
	overlap := m.from.projection == p && p.absent == nil
	for i, s := range sides {
		for done := false; !done; {
			var part *batch.Batch
			var err error
			o.dispatcher.config.Gate.Lock()
			part, done, err = s.rows.Next()
			o.dispatcher.config.Gate.Unlock()
			if err != nil {
				return commit{}, false
			}
			brake := quota.Time(o.dispatcher.config.WorkLimit)
			sel, errFilter := s.own.filter.Select(part, brake)
			if overlap && len(sel) > 0 {
				shared, err := s.other.filter.Select(part, brake)
				if !o.survives(err, false) {
					return commit{}, false
				}
				sel = batch.Without(nil, sel, shared)
			}
			if part, err = s.own.projection.rows(part, sel, brake); !o.survives(worst(errFilter, err), s.weight > 0) {
				return commit{}, false
			}
			if part != nil {
				found[i] = true
				sum.Apply(batch.Weighted(part, s.weight))
			}
			if sum.Size() > int(o.control.MaxBytes) {
				return commit{}, false
			}
		}
		if absent := s.own.projection.absent; absent != nil && !found[i] {
			sum.Apply(batch.Weighted(absent, s.weight))
		}
	}
	c := commitOfSum(sum, p)
	c.stamp(m.after.seq, m.after.seq, m.after.at)
	return c, true
}
