package filter

import (
	"github.com/viewd-db/viewd/filter/internal/spans"
	"github.com/viewd-db/viewd/internal/batch"
)

// family is the anchors that have one signature. It costs each row one look-up and one search.
type family struct {
	signature
	anchors   int
	constants *StringInternTable // nil if no column is hashed
	only      constant           // what all anchors hang from in that case
}

// target is the ID of a span: a term of a group, and whether a row that finds the span has yet to be checked.
type target uint64

func newTarget(g Group, term int, needsCheck bool) target {
	t := target(g)<<32 | target(term)<<1
	if needsCheck {
		t |= 1
	}
	return t
}

func (t target) group() Group     { return Group(t >> 32) }
func (t target) term() int        { return int(uint32(t) >> 1) }
func (t target) needsCheck() bool { return t&1 != 0 }

func newFamily(s signature) *family {
	if s.width == 0 {
		return &family{signature: s, only: constant{trees: new(trees)}}
	}
	return &family{signature: s, constants: new(StringInternTable)}
}

// constant returns the constant with the label, or nil.
func (f *family) constant(l *label) *constant {
	if f.constants == nil {
		return &f.only
	}
	return f.constants.find(l)
}

func (f *family) add(a *anchor) {
	f.anchors++
	for i := range a.labels {
		c := f.constant(&a.labels[i])
		switch {
		case c == nil && f.keyed:
			c = &constant{label: a.labels[i], trees: new(trees)}
			f.constants.intern(c)
		case c == nil:
			f.constants.intern(&constant{label: a.labels[i], sole: a.ranks})
			continue
		case c.trees == nil:
			c.trees = new(trees)
			spans.Insert(&c.trees.ranks, c.sole)
		}
		if f.keyed {
			spans.Insert(&c.trees.keys, a.keys)
		} else {
			spans.Insert(&c.trees.ranks, a.ranks)
		}
	}
}

func (f *family) remove(a *anchor) {
	f.anchors--
	for i := range a.labels {
		c := f.constant(&a.labels[i])
		if f.keyed {
			spans.Delete(&c.trees.keys, a.keys)
		} else if c.trees != nil {
			spans.Delete(&c.trees.ranks, a.ranks)
		}
		if isUnused := c.trees == nil || spans.IsEmpty(&c.trees.ranks) && spans.IsEmpty(&c.trees.keys); isUnused && f.constants != nil {
			f.constants.release(c)
		}
	}
}

// lookUp sets found[i] to the constant that row from+i leads to, or to nil.
func (f *family) lookUp(rows *batch.Batch, from int, found []*constant, s *lookUpScratch) {
	if f.constants != nil {
		f.constants.lookUp(rows, f.hashed[:f.width], from, found, s)
		return
	}
	for i := range found {
		found[i] = &f.only
	}
}

// search visits the spans of a constant that hold the row's value.
func (f *family) search(c *constant, rows *batch.Batch, row int, visit func(id uint64)) {
	var rank int64 // with no ordered column, every span holds every rank
	if f.ordered != noColumn {
		v := &rows.Cols[f.ordered]
		if v.IsNull(row) {
			return
		}
		if f.keyed {
			spans.Stab(&c.trees.keys, cut(keyAt(v, row, new(keyBuffer))), visit)
			return
		}
		rank = rankAt(v, row)
	}
	if c.trees != nil {
		spans.Stab(&c.trees.ranks, rank, visit)
	} else if c.sole.Low <= rank && rank <= c.sole.High {
		visit(c.sole.ID)
	}
}

// each visits every span of a family that hashes no column.
func (f *family) each(visit func(id uint64)) {
	if f.keyed {
		spans.Each(&f.only.trees.keys, visit)
	} else {
		spans.Each(&f.only.trees.ranks, visit)
	}
}

// What the two ways to match cost, roughly, in nanoseconds. They decide only how fast the answer comes.
const (
	scanCost       = 30 // for each group
	vectorRowsInNs = 4  // rows that a vector kernel scans in a nanosecond
	scanKeyCost    = 10 // for each group and row, where there is no kernel
	searchCost     = 25 // for each row
	hitCost        = 25 // for each row that a search reports

	sampleRows = 8
)

// isQuickerToScan reports whether, in a scannable family, a pass over the batch for each group would beat
// a search for each row. It does where the groups are few or match much, which a few rows show.
func (f *family) isQuickerToScan(rows *batch.Batch) bool {
	perGroup := scanCost + rows.Len/vectorRowsInNs
	if f.keyed {
		perGroup = scanCost + rows.Len*scanKeyCost
	}
	excess := f.anchors*perGroup - rows.Len*searchCost
	if excess <= 0 || rows.Len < 2*sampleRows {
		return excess <= 0
	}
	hits := 0
	for i := range sampleRows {
		f.search(&f.only, rows, i*rows.Len/sampleRows, func(uint64) { hits++ })
	}
	return hits*rows.Len/sampleRows*hitCost > excess
}
