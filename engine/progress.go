package engine

import (
	"math"
	"slices"

	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
)

// progress is how far a relation has come in event time. A value never changes once made.
type progress struct {
	frontiers state.Frontiers // for the flows that read it
	// watermark is for its subscribers: the least of those of the streams that it is or reads.
	watermark int64
}

// untimed is the watermark of a relation that has none, and never will.
const untimed = math.MaxInt64

func streamProgress(watermark int64) progress {
	return progress{state.Frontiers{watermark}, watermark}
}

func (p progress) equal(other progress) bool {
	return p.watermark == other.watermark && slices.Equal(p.frontiers, other.frontiers)
}

// follow returns a view's progress, given that of its inputs, and the frontiers that its flow is to be stepped with.
func (r *relation) follow(progressOf func(*relation) progress) (own progress, inputs []state.Frontiers) {
	own.watermark = untimed
	for i, input := range r.inputs {
		p := progressOf(input)
		if own.watermark = min(own.watermark, p.watermark); p.frontiers != nil {
			if inputs == nil {
				inputs = make([]state.Frontiers, len(r.inputs))
			}
			inputs[i] = p.frontiers
		}
	}
	if inputs != nil {
		own.frontiers = r.plan.Frontiers(inputs)
	}
	return own, inputs
}

// moveWatermarks takes the streams to where the record has them.
func (a *applier) moveWatermarks() {
	for _, w := range a.record.Watermarks {
		r := a.relations[w.Stream]
		if r.IdleTimeout > 0 {
			a.idlers.touched = append(a.idlers.touched, r.ID)
		}
		if r.timeline.applied = w; w.Time != r.progress.watermark {
			r.progress = streamProgress(w.Time)
			for _, v := range r.earlier { // its readers have that one as their input for this step
				v.progress = r.progress
			}
			a.progressed(r)
		}
	}
}

// progressed tells all who follow a relation that it has moved on.
func (a *applier) progressed(r *relation) {
	r.announce(a.record.Seq, a.record.Timestamp)
	for _, reader := range r.readers.all {
		if reader.Kind == syntax.View {
			a.schedule(reader)
		}
	}
}

// announce gives the relation's subscribers its watermark, as of a commit.
func (r *relation) announce(seq uint64, timestamp int64) {
	if r.progress.watermark != untimed {
		r.feed.Advance(seq, timestamp, r.progress.watermark)
	}
}

// progress returns that of a relation as the transaction so far would leave it.
func (r *reader) progress(of *relation) progress {
	of = r.catalog[of.Name]
	p, known := r.progressed[of]
	switch {
	case known:
	case of.plan != nil:
		p, _ = of.follow(r.progress)
	case of.hasWatermark():
		r.tx.db.gate.Lock()
		p = streamProgress(of.timeline.last(nil).Time)
		r.tx.db.gate.Unlock()
	default:
		p.watermark = untimed
	}
	r.progressed[of] = p
	return p
}
