package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/views"
)

// budget decides what must give way as memory fills up. It has three marks:
//
//   - Memory is short a little below the budget. A query, or a view that is temporary or being built, is then
//     stopped if it holds a large share, before it can cost anybody else a write.
//   - At the budget, writes that add data are refused.
//   - Between there and the ceiling is the room in which reads, deletes and subscribers go on.
//     Past the ceiling, only the smallest queries do.
type budget struct {
	gauge memory.Gauge
	bytes int
	// credit is what writes have deleted since memory was short, less what they have added. Containers keep
	// the holes for later rows, so the heap doesn't show that room. It belongs to the resolving stage.
	credit int
}

func (b *budget) inUse() int   { return memory.InUse() }
func (b *budget) short() int   { return b.bytes / 10 * 9 }
func (b *budget) ceiling() int { return b.bytes / 4 * 5 }
func (b *budget) share() int   { return b.bytes / 16 }

const (
	// copies is how often what a step's joins have made is yet to be copied: into state, a result, and the history.
	copies = 3
	// slightBytes is what a query may hold whatever else does.
	slightBytes = 1 << 20
)

func (b *budget) errSpent(what string) *sqlerr.Error {
	b.gauge.Freed()
	return sqlerr.New(sqlerr.OutOfMemory, "%s was stopped, as it would take memory beyond the budget of %d MiB", what, b.bytes>>20).
		WithHint("Look for a join that lacks a condition, free some memory, or raise --max-memory.")
}

// checkWork is for what can be given up with no harm done. It has made some bytes in its present step, and holds others.
func (b *budget) checkWork(what string, made int, held func() int) error {
	coming := copies * made
	if !b.gauge.Exceeds(b.short() - coming) {
		return nil
	}
	if own := held() + made + coming; own > b.share() || own > slightBytes && b.gauge.Exceeds(b.ceiling()-coming) {
		return b.errSpent(what)
	}
	return nil
}

// queryLimits returns the bounds on a query that runs for as long as ctx.
func (db *DB) queryLimits(ctx context.Context) views.Limits {
	return views.Limits{ResultBytes: db.options.Limits.ResultBytes, Interrupt: interruptBy(ctx), Check: func(made int, held func() int) error {
		return cmp.Or(cancelled(ctx), db.budget.checkWork("the query", made, held))
	}}
}

// interruptBy returns what gives an evaluation up once ctx has ended.
func interruptBy(ctx context.Context) scalar.Brake {
	if ctx.Done() == nil {
		return nil
	}
	return func() error { return cancelled(ctx) }
}

// limitStep gives a temporary view's next step, which holds up writers, as much time for each batch as a filter has.
func (db *DB) limitStep(r *relation) {
	if r.temporary != nil && r.flow != nil {
		r.flow.Interrupt = quota.Time(db.options.Limits.FilterTime * time.Duration(1+r.changedInputRows()/batch.MaxRows))
	}
}

// brakeToBuild is the brake of a view that is being built, or is temporary.
func (db *DB) brakeToBuild(ctx context.Context, r *relation) func(made int) error {
	return func(made int) error {
		if r.temporary != nil && made > db.options.Limits.ResultBytes {
			return views.ErrFanOut(db.options.Limits.ResultBytes)
		}
		return cmp.Or(cancelled(ctx), db.budget.checkWork("the view", made, func() int { return 0 }))
	}
}

// brakeInService is the brake of a view that commits step. Stopping one in the catalog is the last resort:
// deletes must get through it even when memory is short.
func (db *DB) brakeInService(r *relation) func(made int) error {
	if r.temporary != nil {
		return db.brakeToBuild(context.Background(), r)
	}
	return func(made int) error {
		if b := &db.budget; made > b.bytes/4 || made > b.share() && b.gauge.Exceeds(b.ceiling()-made) {
			return b.errSpent(r.describe())
		}
		return nil
	}
}

// admit refuses a write's edits if they add data, and the budget is spent.
func (db *DB) admit(edits []edit) error {
	b := &db.budget
	if len(edits) == 0 {
		return nil
	}
	isShort := b.gauge.Exceeds(b.short())
	if !isShort && b.credit == 0 {
		return nil
	}
	growth := growthOf(edits)
	if growth < 0 {
		b.gauge.Freed()
	} else if growth > 0 && isShort {
		db.shed()
	}
	limit := b.bytes
	if b.credit >= growth {
		limit = b.ceiling()
	}
	if growth <= 0 || !b.gauge.Exceeds(limit) {
		b.credit = max(0, b.credit-growth)
		return nil
	}
	return sqlerr.New(sqlerr.OutOfMemory, "the write was refused, as the memory budget of %d MiB is spent", b.bytes>>20).
		WithHint("Delete rows, drop views, or raise --max-memory. viewd.relations shows what holds it.")
}

// growthOf returns about how many bytes some edits add.
func growthOf(edits []edit) (bytes int) {
	for _, e := range edits {
		for rows, weight := range batch.Sides(e.changes) {
			for i := range rows.Cols {
				bytes += int(weight) * (8*rows.Len + len(rows.Cols[i].Data))
			}
		}
	}
	return bytes
}

// checkRead is for a write that has read so many bytes of rows, and may hold them all to delete them.
// That is allowed past the ceiling, for as long as the machine has room.
func (b *budget) checkRead(bytes int) error {
	if bytes > b.share() && b.gauge.Exceeds(memory.Available()/4*3) {
		return sqlerr.New(sqlerr.OutOfMemory, "there is no memory for the rows that this write changes").WithHint("Do it in parts, or drop the table.")
	}
	return nil
}

// makeRoom comes before SQL is run, which must not be refused for the rows that a large delete has left in a history.
func (db *DB) makeRoom() {
	if db.budget.gauge.Exceeds(db.budget.ceiling()) {
		db.shed()
	}
}

// shedInterval is how often, in microseconds, the temporary views are weighed while memory is short.
const shedInterval = 1e5

// shedHistories lets go of the outsize commits that histories end with.
func (db *DB) shedHistories() {
	db.gate.Lock()
	defer db.gate.Unlock()
	for _, r := range db.applier.relations {
		if r.feed.Shed() {
			db.budget.gauge.Freed()
		}
	}
}

// shed also stops the largest temporary view if that holds a large share: one subscriber's query must not cost all writers their room.
func (db *DB) shed() {
	db.shedHistories()
	db.gate.Lock()
	defer db.gate.Unlock()
	ts, now := &db.temporaries, db.now()
	if now-ts.weighed < shedInterval && now >= ts.weighed {
		return
	}
	ts.weighed = now
	var built []*relation
	for _, t := range ts.views {
		if t.done == nil {
			built = append(built, t.relation)
		}
	}
	if len(built) == 0 {
		return
	}
	if r := slices.MaxFunc(built, func(x, y *relation) int { return cmp.Compare(x.size(), y.size()) }); r.size() > db.budget.share() {
		db.applier.stop(r, db.budget.errSpent("the view"))
	}
}

// size returns the bytes of a relation's state.
func (r *relation) size() int {
	switch {
	case r.index != nil:
		return r.index.Size()
	case r.flow != nil:
		return r.store.Size() + r.flow.Size()
	}
	return r.store.Size()
}
