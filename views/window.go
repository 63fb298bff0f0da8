package views

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// window computes the calls that share a PARTITION BY and an ORDER BY. It stores rows but no results.
// Each function says which ranks a step's edits can reach; those rows are computed before the edits
// and again after them, and the difference is the change.
type window struct {
	partitioning
	calls []windowCall
}

// A windowFunction computes one call for the partitions of one part.
type windowFunction interface {
	// reach marks the rows whose results may be changed by edits that have not yet been applied.
	reach(p partition, edits []edit, mark func(span))
	// follow is told of each edit just after it has been applied at a rank.
	follow(p partition, e edit, rank int)
	// settle is called once all the edits have been applied.
	settle(p partition)
	// result appends the result for one row, which is NULL if it fails.
	result(p partition, rank int, key []byte, out *batch.Vector) *sqlerr.Error
	// drop lets go of what is held outside the table for a partition that has closed.
	drop(p partition)
	// size returns the bytes held outside the table of partitions.
	size() int
}

// stateless is embedded by the functions that need nothing but the rows.
type stateless struct{}

func (stateless) follow(partition, edit, int) {}
func (stateless) settle(partition)            {}
func (stateless) drop(partition)              {}
func (stateless) size() int                   { return 0 }

// newWindow returns the columns of input, and then one for each call. Ties are in the order of the other columns.
func newWindow(input node, partition []int, order []sortKey, calls []windowCall) node {
	n := &window{newPartitioning(input, partition, order), calls}
	n.Schema = slices.Clone(input.shape().Schema)
	for _, call := range calls {
		n.Schema = append(n.Schema, types.Column{Name: call.name, Type: call.result})
	}
	n.setKey(input.shape().Key)
	return n
}

func (n *window) start(b *builder) operator {
	o := &windowOperator{partitionedOperator: partitionedOperator{partitioning: &n.partitioning, name: "window", from: b.start(n.input)}, calls: n.calls}
	for range b.parts {
		w := &windowPart{}
		part := newPartitions(o.partitioning, func(l *groupLayout) {
			for _, call := range n.calls {
				w.functions = append(w.functions, call.start(call.columns, l))
			}
		})
		if part.apply, part.finish = w.apply, w.drop; n.onClose {
			part.apply, part.finish = storeEdits, w.showClosed
		}
		o.parts, o.windows = append(o.parts, part), append(o.windows, w)
	}
	return o
}

type windowOperator struct {
	partitionedOperator
	calls   []windowCall
	windows []*windowPart
	held    []batch.Change // the input so far, while the flow is loading
}

func (o *windowOperator) step(s *step) []batch.Change {
	if o.held = append(o.held, o.from.step(s)...); s.loading {
		return nil
	}
	changes := o.held
	o.held = nil
	return o.take(s, changes)
}

func (o *windowOperator) explain() Operator {
	op := o.describe(strings.Join(o.Schema[len(o.input.shape().Schema):].Names(), ", "))
	for _, w := range o.windows {
		for _, f := range w.functions {
			op.Bytes += f.size()
		}
	}
	return op
}

type windowPart struct{ functions []windowFunction }

func (w *windowPart) apply(p partition, edits []edit, out *delta) {
	reached := w.reach(p, edits, out.step.interrupt)
	for _, s := range reached {
		w.show(p, s, out, -1)
	}
	for _, e := range edits {
		out.step.interrupt.Check()
		rank := p.add(e)
		for _, f := range w.functions {
			f.follow(p, e, rank)
		}
	}
	for _, f := range w.functions {
		f.settle(p)
	}
	shift := 0
	for _, s := range reached {
		for s.start += shift; len(edits) > 0 && edits[0].at <= s.end; edits = edits[1:] {
			shift += edits[0].weight
		}
		w.show(p, span{s.start, s.end + shift}, out, 1)
	}
}

// storeEdits is apply for a window whose functions see a partition only once it has closed.
func storeEdits(p partition, edits []edit, _ *delta) {
	for _, e := range edits {
		p.add(e)
	}
}

// showClosed computes a stored partition, as if all its rows came now.
func (w *windowPart) showClosed(p partition, out *delta) {
	var edits []edit
	for key, copies := range p.rows.Ascend(p.tree, 0, p.len()) {
		edits = append(edits, edit{slot: p.slot, key: bytes.Clone(key), weight: copies})
	}
	p.clear()
	w.apply(p, edits, out)
	w.drop(p, out)
}

func (w *windowPart) drop(p partition, _ *delta) {
	for _, f := range w.functions {
		f.drop(p)
	}
}

// removed returns the ranks that an edit deletes. For an insert they are none, at the place where it goes.
func (e edit) removed() span { return span{e.at, e.at - min(e.weight, 0)} }

// reach places the edits, and returns the ranks to compute again, in order.
// No two of the spans touch, and each edit lies in one or at its edge.
func (w *windowPart) reach(p partition, edits []edit, brake scalar.Brake) []span {
	if p.len() == 0 {
		return []span{{}}
	}
	spans := make([]span, len(edits))
	for i := range edits {
		e := &edits[i]
		e.at = p.rows.Search(p.tree, func(key []byte) bool { return bytes.Compare(key, e.key) > 0 }) + min(e.weight, 0)
		spans[i] = e.removed()
	}
	mark := func(s span) {
		if s = p.clamp(s); s.start < s.end {
			spans = append(spans, s)
		}
	}
	for _, f := range w.functions {
		brake.Check()
		f.reach(p, edits, mark)
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:1]
	for _, s := range spans[1:] {
		if last := &merged[len(merged)-1]; s.start <= last.end {
			last.end = max(last.end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// clamp returns the part of a span that has rows. An empty one ends where it starts.
func (p partition) clamp(s span) span {
	start := min(max(s.start, 0), p.len())
	return span{start, min(max(s.end, start), p.len())}
}

// show gives out some rows with their results.
func (w *windowPart) show(p partition, s span, out *delta, weight int) {
	rank := s.start
	for key, copies := range p.rows.Ascend(p.tree, s.start, s.end) {
		for range copies {
			open := out.room(weight)
			p.codec.Decode(open.rows, key)
			results := open.rows.Cols[len(open.rows.Cols)-len(w.functions):]
			var failure *sqlerr.Error
			for i, f := range w.functions {
				out.step.interrupt.Check()
				failure = cmp.Or(failure, f.result(p, rank, key, &results[i]))
			}
			if rank++; failure != nil {
				open.failures = append(open.failures, scalar.Failure{Row: int32(open.rows.Len - 1), Err: failure})
			}
		}
	}
}

// truncate empties a scratch vector, and keeps its memory.
func truncate(v *batch.Vector) {
	v.Len, v.Valid, v.Data = 0, nil, v.Data[:0]
	v.Words = v.Words[:types.Bit(v.Type.Layout() == types.Bytes)]
}
