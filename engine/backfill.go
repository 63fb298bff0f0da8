package engine

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/views"
)

// backfill builds views, indexes and altered tables over existing rows while commits go on. It freezes what they read,
// feeds them those rows, and then the changes that were committed meanwhile.
// They are its own until the commit that creates them, so it needs the gate only to read.
type backfill struct {
	db    *DB
	now   func() int64 // from which its rows age
	since int64        // the time of the last commit before it; no rows age from earlier, though the clock be behind
	// isReplay says that it has been done once already, and so did fit.
	isReplay bool
	built    []*relation
	tap      *tap
	scans    []*scan
	// reached has the progress of what it reads, as far as it has been fed. It is nil until the existing rows are in.
	reached map[*relation]progress
}

// replaying is the key under which a context says that its backfill is a replay.
type replaying struct{}

// catchUpRounds bounds the attempts to get level with the writers. What is left then holds them up.
const catchUpRounds = 8

// startBackfill takes the created relations as far as it can without stopping commits.
// The backfill must be closed even after an error.
func (db *DB) startBackfill(ctx context.Context, created []*relation, now func() int64) (*backfill, error) {
	b := &backfill{db: db, now: now, tap: &tap{budget: &db.frozen}, isReplay: ctx.Value(replaying{}) != nil}
	for _, r := range created {
		if r.plan == nil && r.inputs == nil {
			continue
		}
		if b.built = append(b.built, r); r.flow != nil && !b.isReplay {
			r.flow.Brake, r.flow.Interrupt = db.brakeToBuild(ctx, r), interruptBy(ctx)
		}
		sources := slices.Clone(r.inputs)
		for _, v := range r.earlier {
			if v.gap != nil {
				sources = append(sources, v.relation)
			}
		}
		for _, source := range sources {
			if !slices.Contains(created, source) && !slices.Contains(b.tap.relations, source) {
				b.tap.relations = append(b.tap.relations, source)
			}
		}
	}
	// Streams go last, so that a join FOR SYSTEM_TIME never meets a table that is older than the stream's row.
	slices.SortStableFunc(b.tap.relations, func(x, y *relation) int {
		return cmp.Compare(types.Bit(x.Shape.AppendOnly), types.Bit(y.Shape.AppendOnly))
	})
	err := db.between(func() error {
		for _, r := range b.tap.relations {
			db.sampler.watch(r)
			rows := db.openStored(r, nil, false)
			if !b.reads(r) { // it is being replaced, and if it was stopped it has no rows
				rows.err = nil
			}
			b.scans, r.taps = append(b.scans, rows), append(r.taps, b.tap)
		}
		b.since = db.ticker.last
		b.setNow()
		b.tap.watched = db.frozen.Watch(b.tap)
		return nil
	})
	if err != nil {
		return b, err
	}
	if err := b.setLoading(true); err != nil {
		return b, err
	}
	for i, r := range b.tap.relations {
		var pacer views.Pacer
		b.scans[i].visits = b.built[0].temporary != nil
		for rows, err := range b.scans[i].all(ctx) {
			if err == nil {
				err = pacer.Feed(rows, func(piece *batch.Batch) (int, bool, error) {
					made, err := b.feed(r, []batch.Change{{New: piece}})
					return made, true, cmp.Or(err, cancelled(ctx), b.checkMemory())
				})
			}
			if err != nil {
				return b, err
			}
		}
	}
	if err := b.setLoading(false); err != nil {
		return b, err
	}
	b.compactGaps()
	before := math.MaxInt
	for range catchUpRounds {
		// If the writers are the faster, another round would only leave more to hold them up.
		commits, err := b.catchUp(ctx)
		if err != nil || commits <= 1 || commits >= before {
			return b, err
		}
		before = commits
	}
	return b, nil
}

// setLoading also steps the views, for the rows that they have over empty inputs, or that they held back.
func (b *backfill) setLoading(loading bool) error {
	for _, r := range b.built {
		if r.flow != nil {
			r.flow.Loading = loading
		}
	}
	_, err := b.feed(nil, nil)
	return err
}

func (b *backfill) reads(input *relation) bool {
	return slices.ContainsFunc(b.built, func(r *relation) bool { return slices.Contains(r.inputs, input) })
}

func (b *backfill) checkMemory() error {
	if b.isReplay {
		return nil
	}
	return b.db.budget.checkWork("the build", 0, func() (held int) {
		for _, r := range b.built {
			held += r.size()
		}
		return held
	})
}

// catchUp feeds in the changes that have been committed since the last call, and returns how many lists of them there were.
func (b *backfill) catchUp(ctx context.Context) (int, error) {
	var missed []tapped
	var reached map[*relation]progress
	err := b.db.between(func() (err error) {
		missed, reached, err = b.takeMissed()
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(missed), b.feedMissed(ctx, missed, reached)
}

// finish is catchUp for one who holds the gate, and so leaves nothing more to catch up with.
func (b *backfill) finish() error {
	missed, reached, err := b.takeMissed()
	if err != nil {
		return err
	}
	return b.feedMissed(context.Background(), missed, reached)
}

// takeMissed also returns the progress that those changes lead to.
func (b *backfill) takeMissed() ([]tapped, map[*relation]progress, error) {
	reached := map[*relation]progress{}
	for _, r := range b.tap.relations {
		if reached[r] = r.progress; r.stopped != nil && b.reads(r) {
			return nil, nil, r.errStopped()
		}
	}
	_, _, err := b.tap.watched.Next()
	return b.tap.take(), reached, err
}

func (b *backfill) feedMissed(ctx context.Context, missed []tapped, reached map[*relation]progress) error {
	for _, r := range b.tap.relations {
		if err := cancelled(ctx); err != nil {
			return err
		}
		if changes := netChange(r, missed); len(changes) > 0 {
			if _, err := b.feed(r, changes); err != nil {
				return err
			}
		}
	}
	b.dropAged(missed)
	// Only now that every input has its rows may time move on.
	if b.reached == nil || !maps.EqualFunc(b.reached, reached, progress.equal) {
		b.reached = reached
		_, err := b.feed(nil, nil)
		return err
	}
	return nil
}

// progress returns how far the built relations may take an input to have come.
func (b *backfill) progress(of *relation) progress {
	if b.reached == nil {
		return progress{watermark: state.NoFrontier}
	}
	if p, ok := b.reached[of]; ok {
		return p
	}
	return of.progress // it is new too
}

// netChange sums up what some commits did to a relation. The writers don't pay for the new views yet,
// so a backfill that took their commits one by one might never gain on them.
func netChange(r *relation, missed []tapped) (changes []batch.Change) {
	for _, m := range missed {
		if m.relation == r && !m.aged {
			changes = append(changes, m.changes...)
		}
	}
	if r.Shape.AppendOnly || len(missed) < 2 {
		return batch.Coalesce(changes)
	}
	sum := state.NewBag(r.Shape.Schema.Types())
	sum.Apply(changes...)
	return sum.Changes(r.Shape.Key)
}

// feed returns how much the views' joins made of the changes.
func (b *backfill) feed(from *relation, changes []batch.Change) (made int, err error) {
	parts, _ := b.db.pool.Reactors()
	now := max(b.now(), b.since)
	changed := map[*relation][]batch.Change{from: changes}
	for _, r := range b.built {
		changed[r], _, err = r.advance(state.Serial(parts), func(input *relation) []batch.Change { return changed[input] }, b.progress, now)
		if err != nil {
			return 0, err
		}
		if r.flow != nil {
			made += r.flow.Made()
		}
		for _, v := range r.earlier {
			if v.gap == nil {
				continue
			}
			v.gap.Apply(changed[r]...)
			for _, c := range changed[v.relation] {
				v.gap.Apply(batch.Change{Old: c.New, New: c.Old})
			}
		}
	}
	return made, nil
}

// compactGaps copies the gaps, which have held whole views on the way, so that the commit reads no more than the difference.
func (b *backfill) compactGaps() {
	for _, r := range b.built {
		for _, v := range r.earlier {
			if v.gap != nil {
				difference := v.gap.Changes(nil)
				v.gap = state.NewBag(r.Shape.Schema.Types())
				v.gap.Apply(difference...)
			}
		}
	}
}

// isUnrepeatable reports whether building the views again, in one go as of their commit, might give other rows:
// some have aged out, or a join FOR SYSTEM_TIME has met rows that changed meanwhile, or that the commit itself computes.
// It needs the gate.
func (b *backfill) isUnrepeatable() bool {
	return b.hasAgedInputs() || slices.ContainsFunc(b.built, func(r *relation) bool {
		return r.plan != nil && r.plan.JoinsOnArrival && (b.tap.heard || slices.ContainsFunc(r.inputs, b.buildsView))
	})
}

// hasAgedInputs reports whether one of its views reads a relation that has let rows go. It needs the gate.
func (b *backfill) hasAgedInputs() bool {
	return slices.ContainsFunc(b.built, func(r *relation) bool {
		return r.Kind == syntax.View && slices.ContainsFunc(r.inputs, (*relation).hasAged)
	})
}

// buildsView reports whether it builds some version of a view.
func (b *backfill) buildsView(view *relation) bool {
	return view.Kind == syntax.View && slices.ContainsFunc(b.built, func(r *relation) bool { return r.ID == view.ID })
}

func (b *backfill) close() {
	closeScans(b.scans)
	b.db.gate.Lock()
	defer b.db.gate.Unlock()
	if b.tap.watched != nil {
		b.tap.watched.Close()
	}
}

// tap collects the changes of some relations. It is a state.Cursor with no rows,
// so that the budget for frozen bytes can close it as it would a snapshot. It needs the gate.
type tap struct {
	relations []*relation
	budget    *state.Budget
	watched   *state.Snapshot
	missed    []tapped
	size      int
	heard     bool // it has had a change
}

type tapped struct {
	relation *relation
	changes  []batch.Change
	aged     bool // the rows were not deleted, but aged out
}

func (t *tap) add(m tapped) {
	t.missed, t.heard = append(t.missed, m), true
	for _, c := range m.changes {
		t.size += c.Size()
		t.budget.Charge(c.Size())
	}
}

func (t *tap) take() []tapped {
	missed := t.missed
	t.budget.Charge(-t.size)
	t.missed, t.size = nil, 0
	return missed
}

func (t *tap) Next() (*batch.Batch, bool) { return nil, false }

func (t *tap) Close() {
	t.take()
	for _, r := range t.relations {
		r.taps = slices.DeleteFunc(r.taps, func(other *tap) bool { return other == t })
	}
}
