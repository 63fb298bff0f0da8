package ring1

import (
	"slices"
	"sort"
	"time"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/ring0"
)

// match is what Ring 0 let through of one change for one filter, by side.
type match struct {
	first  *group
	counts [2]int
	sels   [2][]int32
}

const (
	oldSide = iota
	newSide
)

func side(ref *ring0.NotificationRef) int {
	if ref.Flags&ring0.FlagOld != 0 {
		return oldSide
	}
	return newSide
}

// draft is what a group is to hear of the commit being dispatched.
type draft struct {
	commit
	group    *group
	offsets  []uint32 // for each event, the position of its change
	match    int      // while a change is resolved, 1 more than the position of its match, if the group is the first with its filter
	referred bool     // its members are to work the commit out themselves
}

// resolve sorts the refs of one change by filter, and adds to the draft of each group that has one of those.
func (d *Dispatcher) resolve(feed *Feed, data NotificationDataSource, refs []ring0.NotificationRef) {
	change, matches, selected := data.Resolve(&refs[0]), d.matches, 0
	for i := range refs {
		simd.Prefetch(&feed.groups[simd.Ahead(refs, i, 2).Group])
		simd.Prefetch(feed.groups[simd.Ahead(refs, i, 1).Group])
		ref := &refs[i]
		first := d.draftOf(feed.groups[ref.Group])
		if first.match == 0 {
			matches = append(matches, match{first: first.group})
			first.match = len(matches)
		}
		if matches[first.match-1].counts[side(ref)] += int(ref.RowCount); ref.Flags&ring0.FlagAll == 0 {
			selected += int(ref.RowCount)
		}
	}
	// One allocation holds all the selections, which the events keep.
	arena, size := make([]int32, selected), change.Size()+4*selected
	for i := range refs {
		ref := &refs[i]
		m := &matches[d.draftOf(feed.groups[ref.Group]).match-1]
		sel, count := &m.sels[side(ref)], m.counts[side(ref)]
		if ref.Flags&ring0.FlagAll != 0 {
			*sel = batch.All(count)
			continue
		}
		if *sel == nil {
			*sel, arena = arena[:0:count], arena[count:]
		}
		*sel = ref.AppendRows(*sel)
	}
	for i := range matches {
		simd.Prefetch(simd.Ahead(matches, i, 1).first.filter)
		m := &matches[i]
		d.draftOf(m.first).match = 0
		for g := m.first; g != nil; g = g.next {
			next := d.draftOf(g)
			if g.filter.Ring1 == nil && !g.projection.computes() {
				d.addPicked(next, change, m.sels[oldSide], m.sels[newSide], size)
			} else {
				d.check(next, change, m, size, refs[0].Timestamp)
			}
			for len(next.offsets) < len(next.events) {
				next.offsets = append(next.offsets, refs[0].BatchOffset)
			}
		}
	}
	clear(d.picked)
	d.matches = recycle(matches)
}

// keptScratch bounds the scratch space, in items, that one wide commit leaves behind.
const keptScratch = 4 * batch.MaxRows

func recycle[T any](scratch []T) []T {
	if clear(scratch); cap(scratch) > keptScratch {
		return nil
	}
	return scratch[:0]
}

func (d *Dispatcher) draftOf(g *group) *draft {
	if g.draft == 0 {
		// A draft that was used before is empty but for the room in its offsets.
		d.drafts = slices.Grow(d.drafts, 1)[:len(d.drafts)+1]
		g.draft = int32(len(d.drafts))
		d.drafts[g.draft-1].group = g
	}
	return &d.drafts[g.draft-1]
}

// addPicked gives all the groups with one projection the same batches, so that their rows are encoded once.
func (d *Dispatcher) addPicked(next *draft, c batch.Change, old, fresh []int32, size int) {
	p, picked := next.group.projection, pickedChange{Change: c}
	if p.exprs != nil {
		var known bool
		if picked, known = d.picked[p]; !known {
			picked = p.pick(c)
			d.picked[p] = picked
		}
	}
	next.add(&p.shape.Schema, picked, old, fresh, size)
}

// finish returns the commit, with its events in the order of their changes, whichever ring each came by.
func (next *draft) finish(seq uint64, at time.Time) commit {
	if len(next.offsets) > 1 && !slices.IsSorted(next.offsets) {
		sort.Stable(byOffset{next})
	}
	next.stamp(seq, seq, at)
	return next.commit
}

type byOffset struct{ *draft }

func (d byOffset) Len() int           { return len(d.offsets) }
func (d byOffset) Less(i, j int) bool { return d.offsets[i] < d.offsets[j] }
func (d byOffset) Swap(i, j int) {
	d.offsets[i], d.offsets[j] = d.offsets[j], d.offsets[i]
	d.events[i], d.events[j] = d.events[j], d.events[i]
}
