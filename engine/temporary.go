package engine

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/ring1"
)

// temporaries is the views and indexes that exist only for subscribers. They are not in the catalog or the log,
// and come and go between commits. It needs the gate.
type temporaries struct {
	leases
	views   map[string]*temporary // by temporaryPlan.key
	lastID  uint32
	weighed int64 // when DB.shed last looked
}

// temporary is one of them.
type temporary struct {
	lease
	relation *relation
	pages    map[int64]*lease // each is a user of the view

	started bool          // somebody is building it
	done    chan struct{} // closed, and then nil, once it is built or has failed
}

const (
	// Temporary relations have the upper half of the IDs.
	firstTemporaryID = 1 << 31
	// They are stepped after all others, system views included.
	temporaryDepth = math.MaxInt32 - 2
)

// add returns a temporary that is yet to be built. Forget is called when it ends.
func (ts *temporaries) add(r *relation, forget func()) *temporary {
	for taken := true; taken; _, taken = ts.db.applier.relations[r.ID] {
		ts.lastID++
		r.ID = firstTemporaryID | ts.lastID
	}
	t := &temporary{relation: r, done: make(chan struct{})}
	t.lease = lease{all: &ts.leases, end: func() {
		forget()
		t.uninstall(event.ReasonDropped)
	}}
	r.temporary = t
	return t
}

// view returns the view for a plan, or else a temporary to await and let go.
func (ts *temporaries) view(p *temporaryPlan) (*relation, *temporary, error) {
	for _, input := range p.inputs {
		if err := cmp.Or(ts.db.catalog.Load().check(input, "while subscribing"), input.errStopped()); err != nil {
			return nil, nil, err
		}
	}
	t := ts.views[p.key]
	if t != nil && t.done == nil {
		return t.relation, nil, nil
	}
	if t == nil {
		for limit := ts.db.options.TemporaryViews; len(ts.views) >= limit; {
			if !ts.expireOldest() {
				return nil, nil, sqlerr.New(sqlerr.InsufficientResources, "the limit of %d temporary views has been reached", limit).
					WithHint("Create a materialized view, and subscribe to that through filters.")
			}
		}
		r := &relation{Definition: commitlog.Definition{Name: "temporary view", Kind: syntax.View, Shape: p.plan.Shape}}
		r.plan, r.inputs = p.plan, slices.Clone(p.inputs)
		for _, input := range r.inputs {
			r.widths, r.Retention = append(r.widths, len(input.Shape.Schema)), max(r.Retention, input.retention())
			r.volatile = r.volatile || input.volatile
		}
		key := p.key
		t = ts.add(r, func() { delete(ts.views, key) })
		ts.views[key] = t
	}
	t.take()
	return nil, t, nil
}

// await returns once the temporary is built or has failed, and builds it unless another does.
// Only that one gets the error; the others find it missing, and try for themselves. It must be called without the gate.
func (t *temporary) await(ctx context.Context) error {
	gate := &t.all.db.visitors
	gate.Lock()
	done, started := t.done, t.started
	t.started = true
	gate.Unlock()
	if !started {
		return t.build(ctx)
	}
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return cancelled(ctx)
}

// letGo gives back what was taken for one who awaits. It must be called without the gate.
func (t *temporary) letGo() {
	t.all.db.visitors.Lock()
	defer t.all.db.visitors.Unlock()
	t.giveBack(false)
}

func (t *temporary) build(ctx context.Context) error {
	db, r := t.all.db, t.relation
	db.reset(r)
	fill, err := db.startBackfill(ctx, []*relation{r}, db.now)
	defer fill.close()

	db.gate.Lock()
	defer db.gate.Unlock()
	if err == nil {
		err = t.canInstall()
	}
	if err == nil {
		err = fill.finish()
	}
	if err == nil {
		fill.setNow()
		_, err = fill.feed(nil, nil)
	}
	if err == nil {
		t.install()
	} else {
		t.expire()
	}
	close(t.done)
	t.done = nil
	return err
}

func (t *temporary) canInstall() error {
	db := t.all.db
	if db.closed {
		return errShutdown()
	}
	for _, input := range t.relation.inputs {
		if input.temporary == nil && db.catalog.Load().check(input, "") != nil || input.temporary != nil && input.temporary.end == nil {
			return errOutdated
		}
	}
	return nil
}

func (t *temporary) install() {
	db, r := t.all.db, t.relation
	r.share()
	for _, input := range r.inputs {
		r.depth = max(r.depth, input.depth+1)
		input.readers.add(r, input.ID)
	}
	r.depth = max(r.depth, temporaryDepth)
	db.applier.install(r, db.Seq())
	db.ticker.arm()
}

// uninstall takes the temporary out of service, if it is in it. Any subscribers are told the reason.
func (t *temporary) uninstall(reason string) {
	r := t.relation
	if r.depth < temporaryDepth {
		return
	}
	r.unlink()
	r.depth = 0
	r.dropTemporaries(nil)
	if r.feed != nil {
		db := t.all.db
		delete(db.applier.relations, r.ID)
		db.observer.remove(r)
		db.ticker.set(&r.alarm, never)
		db.ticker.arm()
		r.feed.Close(reason)
	}
	for _, page := range t.pages {
		page.expire()
	}
}

// dropTemporaries ends those that read a relation which is being retired, unless they can go on with its next version.
func (r *relation) dropTemporaries(next *relation) {
	reason := event.ReasonSchemaChanged
	if next == nil {
		reason = event.ReasonDropped
	}
	goesOn := next != nil && (r.Kind != syntax.View || sameColumns(r.Shape.Schema, next.Shape.Schema) && canStandIn(r.Shape, next.Shape))
	for _, reader := range slices.Clone(r.readers.all) {
		if t := reader.temporary; t != nil && (!goesOn || reader.Kind == syntax.Index) {
			t.uninstall(reason)
			t.expire()
		}
	}
}

// close ends all subscriptions to temporary views, and stops every timer.
func (ts *temporaries) close() {
	for _, t := range ts.views {
		if t.done == nil {
			t.uninstall(event.ReasonShutdown)
			t.expire()
		}
	}
	for ts.expireOldest() {
	}
}

// lend makes a selection a user of the view, and of its page if it has one.
func (t *temporary) lend(s *ring1.Selection, p *temporaryPlan) {
	l := &t.lease
	if p.plan.HasPages && p.values != nil {
		var number int64
		l, number = t.openPage(p)
		s.Filter = filter.Equal(len(p.plan.Shape.Schema)-1, pageValue(number))
	}
	l.take()
	s.Release = func(superseded bool) { l.giveBack(!superseded) }
}

func (t *temporary) openPage(p *temporaryPlan) (*lease, int64) {
	pages := t.relation.flow.Pages()
	number := pages.Open(p.values, p.page)
	if t.pages[number] == nil {
		if t.pages == nil {
			t.pages = map[int64]*lease{}
		}
		t.take()
		t.pages[number] = &lease{all: t.all, end: func() {
			pages.Close(number)
			delete(t.pages, number)
			t.giveBack(false)
		}}
	}
	return t.pages[number], number
}
