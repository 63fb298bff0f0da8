package engine

import (
	"cmp"
	"time"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/ring0"
)

const defaultRetention = time.Hour

// canAge reports whether the relation has rows that will never change: it is a stream, or has frontiers.
func (r *relation) canAge() bool { return r.ages() || len(r.Shape.Timed) > 0 }

// retention returns how long such rows are kept, or 0 if there are none.
func (r *relation) retention() time.Duration {
	if !r.canAge() {
		return 0
	}
	return cmp.Or(r.Retention, defaultRetention)
}

// trimAfter returns how long after it came a subscriber may drop a row, or 0 for never.
// Where rows are updated it can't tell which are final, and a window may be open for longer than the retention.
func (r *relation) trimAfter() time.Duration {
	if !r.Shape.AppendOnly || r.Retention == state.Forever {
		return 0
	}
	return r.retention()
}

// bindRetention returns the value of the option.
func (r *relation) bindRetention(o syntax.Option) (time.Duration, error) {
	if !r.canAge() {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "the rows of %s cannot age out, because any of them may yet change", r.describe()).
			At(o.Name.Position()).WithHint("Select a window's start or end, or keep only recent rows with WHERE column > now() - INTERVAL '…'.")
	}
	if word, ok := o.Value.(*syntax.Literal); ok && word.Text == "forever" {
		return state.Forever, nil
	}
	return bindDuration(o.Value, o.Name.Text)
}

// age lets go of the rows that are past their retention. It is no change: only the relation's indexes learn of it.
// It must come after they have been stepped.
func (a *applier) age(step *ring0.Step, r *relation) {
	step.Flow = r.Name
	gone := r.store.Age(step, a.record.Timestamp)
	if gone == nil {
		return
	}
	for _, reader := range r.readers.all {
		if reader.Kind == syntax.Index {
			reader.index.Apply(step, gone)
		}
	}
	for _, t := range r.taps {
		t.add(tapped{relation: r, changes: gone, aged: true})
	}
}

// dropAged takes the rows that aged out during the backfill from the indexes that it builds. Its views keep them.
func (b *backfill) dropAged(missed []tapped) {
	parts, _ := b.db.pool.Reactors()
	for _, r := range b.built {
		for _, m := range missed {
			if m.aged && r.Kind == syntax.Index && r.inputs[0] == m.relation {
				r.index.Apply(state.Serial(parts), m.changes)
			}
		}
	}
}
