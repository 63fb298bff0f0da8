package views

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/viewd-db/viewd/internal/types"
)

// top keeps a page of each partition. The rows that were on the page are followed through a step's edits,
// and then the page is moved to where it now belongs. So a change costs O(log n) and the rows that enter
// or leave, whatever the size of the page.
type top struct {
	partitioning
	page page
}

// newTop returns the rows of input that lie on a page of their partition. Ties are in the order of the other columns.
func newTop(input node, partition []int, order []sortKey, p page) node {
	n := &top{newPartitioning(input, partition, order), p}
	n.Schema = input.shape().Schema
	if p.end-p.start == 1 && !p.withTies {
		n.setKey(append([]int{}, partition...))
	} else {
		n.setKey(input.shape().Key)
	}
	return n
}

func (n *top) start(b *builder) operator {
	o := &topOperator{partitionedOperator{partitioning: &n.partitioning, name: "top", from: b.start(n.input)}, n.page}
	for range b.parts {
		part := newPartitions(o.partitioning, func(*groupLayout) {})
		if part.apply, part.finish = o.apply, o.finish; o.discards() {
			part.wanted = o.mayBeShown
		}
		o.parts = append(o.parts, part)
	}
	return o
}

type topOperator struct {
	partitionedOperator
	page page
}

// discards reports whether a row beyond the page can never come back to it.
func (o *topOperator) discards() bool { return o.input.shape().AppendOnly }

// mayBeShown spares most rows of a long stream from being sorted, stored and discarded.
func (o *topOperator) mayBeShown(p partition, peers []byte) bool {
	return p.len() < max(o.page.end, 1) || bytes.Compare(peers, p.rows.At(p.tree, p.len()-1)) <= 0
}

// shown returns the ranks of the page.
func (o *topOperator) shown(p partition) span { return o.page.within(p, span{0, p.len()}) }

// within returns the ranks of the page among some others.
func (pg page) within(p partition, all span) span {
	s := span{min(all.start+pg.start, all.end), all.end}
	if pg.end != noLimit {
		s.end = min(all.start+pg.end, s.end)
	}
	if pg.withTies && s.start < s.end {
		s.end = p.afterPeers(p.rows.At(p.tree, s.end-1))
	}
	return s
}

func (o *topOperator) apply(p partition, edits []edit, out *delta) {
	emit := func(key []byte, weight int) {
		if !o.onClose {
			p.emit(out, key, weight)
		}
	}
	before := o.shown(p)
	if o.discards() && !o.page.withTies { // each edit is an insert, and they are in order
		edits = edits[:min(len(edits), o.page.end)]
	}
	for _, e := range edits {
		emit(e.key, before.follow(p.add(e), e.weight))
	}
	after := o.shown(p)
	p.move(before, after, emit)
	for last := []byte(nil); o.discards() && p.len() > after.end; {
		last = append(last[:0], p.rows.At(p.tree, p.len()-1)...)
		p.add(edit{key: last, weight: -1})
	}
}

func (o *topOperator) finish(p partition, out *delta) {
	if o.onClose {
		p.move(span{}, o.shown(p), func(key []byte, weight int) { p.emit(out, key, weight) })
	}
}

func (p partition) emit(out *delta, key []byte, weight int) {
	for range max(weight, -weight) {
		p.codec.Decode(out.room(weight).rows, key)
	}
}

func (o *topOperator) explain() Operator {
	keys := types.Pick(o.Schema, o.by)
	if o.page.isAll() {
		op := o.describe(strings.Join(keys.Names(), ", "))
		op.Name = "Hold"
		return op
	}
	detail := fmt.Sprintf("offset %d", o.page.start)
	if o.page.end != noLimit {
		detail += fmt.Sprintf(" limit %d", o.page.end-o.page.start)
	}
	if o.page.withTies {
		detail += " with ties"
	}
	op := o.describe(detail)
	if op.Growth != nil && o.discards() && o.page.end != noLimit {
		if op.Growth = nil; len(keys) > 0 {
			op.Growth = &Growth{"the first rows for each " + spellKeys(keys), partitionWayOut + " If the values are few, there is no need."}
		}
	}
	return op
}
