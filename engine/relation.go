package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/engine/internal/index"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/ring0"
	"github.com/viewd-db/viewd/ring1"
	"github.com/viewd-db/viewd/views"
)

// relation is one version of a table, a stream, a view or an index. ALTER and CREATE OR REPLACE
// build the next version beside it, with the same ID and name.
type relation struct {
	// These never change.
	commitlog.Definition
	defaults  []columnDefault // of a table or a stream, by column
	checks    []check         // the same, in the order of Checks
	query     *syntax.Select  // of a view, as are plan and widths; nil for a system view
	plan      *views.Plan
	widths    []int                 // how many columns each input had when the view was planned
	timeline  *timeline             // of a stream with a watermark
	computed  func() []*batch.Batch // of a system view: its rows now; it needs the gate. With a key, the view is sampled.
	ungated   bool                  // computed doesn't need the gate after all
	volatile  bool                  // it changes between commits; see sampler
	temporary *temporary            // nil if it is in the catalog

	// Only a commit with DDL changes these, so either the gate or the ddl token is enough to read them.
	inputs  []*relation // one for each scan of a view; an index's relation; until its commit, what an altered table copies
	earlier []*version  // until its commit, the versions that this one replaces
	indexes []*relation
	depth   int    // greater than that of each input
	serial  uint64 // the commit that installed this version

	// The gate guards these once the relation is in the catalog. An index has no store, overlay or feed.
	store     *state.Store
	overlay   *state.Overlay
	flow      *views.Flow
	index     *index.Index
	joins     views.Indexes // that the joins of its readers share
	faults    views.Faults
	progress  progress
	fed       int64 // see noteFed
	feed      *ring1.Feed
	readers   *readers
	lookups   []*lookup
	taps      []*tap // the backfills that read it
	meter     ring0.Meter
	work      work
	alarm     alarm
	changed   []batch.Change // in the commit being applied
	lostRows  bool           // some had aged out of an earlier version of the stream
	stopped   *sqlerr.Error  // why it is out of service; see applier.stop
	keyBroken bool           // see copyRows
}

// version is a relation that is being replaced.
type version struct {
	*relation
	// gap is the rows of its replacement less its own. It is nil unless both are views with the same columns.
	gap *state.Bag
}

// changeTo returns what leads from the version's rows to those that its replacement has after this commit.
func (v *version) changeTo(next *relation) []batch.Change {
	if v.gap == nil {
		return next.changed
	}
	v.gap.Apply(next.changed...)
	if sameKey(v.Shape.Key, next.Shape.Key) {
		return v.gap.Changes(v.Shape.Key)
	}
	return v.gap.Changes(nil)
}

// reset gives a relation that is not yet in the catalog an empty state.
func (db *DB) reset(r *relation) {
	parts, _ := db.pool.Reactors()
	if r.readers = cmp.Or(r.readers, new(readers)); r.Kind == syntax.Index {
		r.index = index.New(r.Shape.Schema.Types(), r.Indexed, parts)
		return
	}
	retention := state.Retention{Age: r.retention(), Bytes: db.options.StreamBytes}
	if r.volatile {
		retention.Bytes = min(retention.Bytes, eventsBytes)
	}
	r.store = state.NewStore(r.Shape, parts, retention)
	r.overlay = state.NewOverlay(r.store)
	if r.progress.watermark = untimed; r.hasWatermark() {
		r.progress = streamProgress(state.NoFrontier)
	}
	if r.plan != nil {
		r.flow, r.faults = r.plan.Start(parts), views.Faults{}
	}
}

// advance takes a relation through the changes of its inputs, up to their progress, and returns its own changes.
// After an error its state is of no use.
func (r *relation) advance(run state.Runner, changesOf func(*relation) []batch.Change, progressOf func(*relation) progress, now int64) ([]batch.Change, []views.Fault, error) {
	switch r.Kind {
	case syntax.Index:
		r.index.Apply(run, changesOf(r.inputs[0]))
		return nil, nil, nil
	case syntax.Table, syntax.Stream:
		r.progress = progressOf(r.inputs[0])
		return r.copyRows(run, changesOf(r.inputs[0]), now), nil, nil
	}
	inputs := make([][]batch.Change, len(r.inputs))
	for i, input := range r.inputs {
		inputs[i] = narrow(changesOf(input), r.widths[i], input.Shape.Key)
	}
	r.progress, r.flow.Frontiers = r.follow(progressOf)
	out := r.flow.Step(run, inputs)
	if out.Err != nil {
		return nil, nil, out.Err
	}
	if r.faults.Add(out.Faults); r.hasPages() { // the flow has the rows
		return out.Changes, out.Faults, nil
	}
	r.store.Frontiers = r.progress.frontiers
	return r.store.Apply(run, out.Changes, out.Net, now), out.Faults, nil
}

// narrow leaves out of a net change the columns that were added after a view was planned. The result is net too.
func narrow(changes []batch.Change, width int, key []int) []batch.Change {
	if len(changes) == 0 || len(changes[0].Rows().Cols) == width {
		return changes
	}
	cut := make([]batch.Change, len(changes))
	for i, c := range changes {
		cut[i] = c.Map(func(b *batch.Batch) *batch.Batch { return &batch.Batch{Len: b.Len, Cols: b.Cols[:width:width]} })
	}
	return state.Sum(cut, keyWithin(key, width))
}

// settle forgets the first n pending changes, which are being applied. It needs the gate, as does discard.
func (r *relation) settle(n int) {
	r.overlay.Settle(n)
	r.forgetPending()
}

// discard takes back the last n pending changes.
func (r *relation) discard(n int) {
	r.overlay.Discard(n)
	r.forgetPending()
}

func (r *relation) forgetPending() {
	for _, x := range r.indexes {
		x.index.ForgetPending()
	}
}

// ages reports whether the relation lets its rows go in the order in which they came, as a stream does.
func (r *relation) ages() bool { return r.Shape.AppendOnly && r.Shape.Key == nil }

// hasAged reports whether it has let any go. It needs the gate.
func (r *relation) hasAged() bool { return r.lostRows || r.store.HasAged() }

func (r *relation) isSystem() bool { return r.Kind == syntax.View && r.plan == nil }

// describe names the relation as messages do: table "t".
func (r *relation) describe() string { return kindName(r.Kind) + " " + syntax.QuoteName(r.Name) }

func kindName(kind syntax.Kind) string { return strings.ToLower(kind.String()) }

// columns returns the positions of named columns, none of which may repeat.
func (r *relation) columns(names []syntax.Name) ([]int, error) {
	var positions []int
	for _, name := range names {
		c := r.Shape.Schema.Index(name.Text)
		if c < 0 {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name.Text, r.Name).
				At(name.Position()).Suggest(name.Text, r.Shape.Schema.Names())
		}
		if slices.Contains(positions, c) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", name.Text).At(name.Position())
		}
		positions = append(positions, c)
	}
	return positions, nil
}
