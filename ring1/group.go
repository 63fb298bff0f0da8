package ring1

import (
	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/datetime"
)

// group is the subscribers of one feed that have identical filters and projections. They share their events.
type group struct {
	feed       *Feed
	filter     *filter.Filter
	projection *Projection

	// The rest is guarded by the gate.
	members        []*Outbox
	previous, next *group // those with the same filter and other projections
	id             filter.Group
	draft          int32 // while a commit is dispatched, 1 more than the position of its draft
	cost           *cost // nil unless it has lately been slow
}

func (f *Feed) join(o *Outbox, s *Selection) {
	p := s.projection()
	if known := f.projections[p.key]; known != nil {
		p = known
	} else {
		f.projections[p.key], p.later = p, map[filter.Group]*group{}
	}
	id := f.source.Index.Add(s.Filter)
	for len(f.groups) <= int(id) {
		f.groups = append(f.groups, nil)
	}
	g := f.groups[id]
	if g != nil && g.projection != p {
		g = p.later[id]
	}
	if g == nil {
		g = &group{feed: f, id: id, filter: s.Filter, projection: p}
		f.link(g)
	}
	f.subscribers++
	o.confined = s.Confined
	o.group, o.release, o.place, g.members = g, s.Release, int32(len(g.members)), append(g.members, o)
}

// leave takes an outbox out of its group, which still describes what it followed. The caller owes its release.
func (f *Feed) leave(o *Outbox) {
	g := o.group
	last := len(g.members) - 1
	g.members[o.place], g.members[last].place = g.members[last], o.place
	g.members[last], g.members = nil, g.members[:last]
	if last == 0 {
		f.unlink(g)
	}
	f.subscribers--
	if o.place = -1; o.sharing != 0 {
		f.unshare(o)
	}
	if f.source.Index.Remove(g.id); f.source.Index.IsEmpty() {
		f.groups, f.sharing = nil, nil
	}
}

// link puts a group among those with its filter.
func (f *Feed) link(g *group) {
	g.projection.groups++
	first := f.groups[g.id]
	if first == nil {
		f.groups[g.id] = g
		return
	}
	g.previous, g.next, first.next, g.projection.later[g.id] = first, first.next, g, g
	if g.next != nil {
		g.next.previous = g
	}
}

func (f *Feed) unlink(g *group) {
	if g.next != nil {
		g.next.previous = g.previous
	}
	if g.previous != nil {
		g.previous.next = g.next
	} else if f.groups[g.id] = g.next; g.next != nil {
		delete(g.next.projection.later, g.id)
	}
	g.previous, g.next = nil, nil
	p := g.projection
	delete(p.later, g.id)
	if p.groups--; p.groups == 0 {
		delete(f.projections, p.key)
		p.later = nil
	}
}

// commitOf does for an entry of the history what the two rings do for a commit, and copies the rows out.
// It needs no lock. A row that fails is left out, and the first such failure is returned.
func (g *group) commitOf(e *entry) (c commit, err error) {
	limit := g.feed.dispatcher.config.WorkLimit
	for _, change := range e.changes {
		brake := g.brake(limit)
		old, errOld := g.filter.Select(change.Old, brake)
		fresh, errNew := g.filter.Select(change.New, brake)
		err = worst(err, errOld, errNew, g.projection.add(&c, change, old, fresh, 0, brake))
	}
	if c.stamp(e.seq, e.seq, datetime.ToTime(e.timestamp)); c.rows > 0 {
		c = c.compacted(&g.projection.shape.Schema)
	}
	return c, err
}
