package engine

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/views"
)

// reader runs queries among a transaction's writes, and sees those made so far. It is good until the next.
// A view that they will change has not been stepped yet, so it is computed afresh from its inputs.
//
// To read any relation but those it was given, the transaction must be alone in its commit.
type reader struct {
	dml
	given      catalog
	computed   map[*relation][]*batch.Batch
	stale      map[*relation]bool
	progressed map[*relation]progress
}

func (d dml) reader() *reader {
	return &reader{dml: d, given: catalog{}, computed: map[*relation][]*batch.Batch{}, stale: map[*relation]bool{}, progressed: map[*relation]progress{}}
}

// give lets a query read some rows as if they were a table, under a name that SQL text can't spell.
func (r *reader) give(alias string, schema types.Schema, rows []*batch.Batch) *syntax.TableRef {
	n := len(r.given)
	table := &relation{Definition: commitlog.Definition{
		ID: math.MaxUint32 - uint32(n), Name: "\x00" + strconv.Itoa(n), Shape: state.Shape{Schema: schema, AppendOnly: true},
	}}
	r.given[table.Name], r.computed[table] = table, rows
	return &syntax.TableRef{RelationName: syntax.RelationName{Name: table.Name}, Alias: syntax.Name{Text: alias}}
}

func (r *reader) find(name syntax.RelationName) (*relation, error) {
	if table := r.given[name.Name]; table != nil {
		return table, nil
	}
	return r.access.find(name)
}

// plan plans a query whose first columns are converted to the targets, as by assignment.
func (r *reader) plan(query *syntax.Select, targets []types.Column) (planned, error) {
	return planQuery(query, r.env(views.Env{Params: r.params, Now: r.tx.now, Targets: targets}), r.find, nil)
}

func (r *reader) run(p planned) (*batch.Batch, error) {
	return p.plan.Query(r.rowsOf(p), r.tx.db.queryLimits(r.tx.ctx))
}

func (r *reader) rowsOf(p planned) func(scan int) iter.Seq2[*batch.Batch, error] {
	return func(scan int) iter.Seq2[*batch.Batch, error] {
		return r.rows(p.inputs[scan], p.plan.Scans[scan].Condition)
	}
}

func (r *reader) query(query *syntax.Select) (StatementResult, error) {
	p, err := r.plan(query, nil)
	if err != nil {
		return StatementResult{}, err
	}
	rows, err := r.run(p)
	if err != nil {
		return StatementResult{}, err
	}
	return resultOf("SELECT", p.plan.Shape.Schema, rows), nil
}

// rows yields at least those rows of a relation that meet a condition, which may be nil.
func (r *reader) rows(of *relation, condition *scalar.Expr) iter.Seq2[*batch.Batch, error] {
	batches, known := r.computed[of]
	switch {
	case known:
	case of == r.tx.db.applier.listing:
		r.tx.db.gate.Lock()
		batches = listing(r.catalog.sorted())
		r.tx.db.gate.Unlock()
	case r.isStale(of) && of.plan != nil:
		var err error
		if batches, err = r.compute(of); err != nil {
			return func(yield func(*batch.Batch, error) bool) { yield(nil, err) }
		}
		r.computed[of] = batches
	default:
		return r.tx.scan(of, condition)
	}
	return (&scan{found: batches}).all(r.tx.ctx)
}

// isStale reports whether a relation's store lacks something that the transaction has done.
func (r *reader) isStale(of *relation) bool {
	stale, known := r.stale[of]
	switch {
	case known:
	case of.plan != nil:
		stale = slices.ContainsFunc(of.inputs, func(input *relation) bool {
			current := r.catalog[input.Name]
			return current != input && input.Kind == syntax.View || r.isStale(current)
		})
	default:
		r.tx.db.gate.Lock()
		stale = of.overlay.Len() > 0
		r.tx.db.gate.Unlock()
	}
	r.stale[of] = stale
	return stale
}

// compute runs a view's own plan from scratch. As in the view, a row that fails is left out.
func (r *reader) compute(view *relation) (batches []*batch.Batch, err error) {
	if err := r.checkWhole(view); err != nil {
		if !r.who.Admin && sqlerr.From(err).Code == sqlerr.FeatureNotSupported { // it names what the view reads
			err = sqlerr.New(sqlerr.FeatureNotSupported, "cannot read this view in the transaction that changes it").WithHint("%s", sqlerr.From(err).Hint)
		}
		return nil, err
	}
	flow, inputs := view.plan.Start(1), make([][]batch.Change, len(view.inputs))
	sum := state.NewBag(view.Shape.Schema.Types())
	var changes []batch.Change
	var kept int
	step := func() error {
		out := flow.Step(state.Serial(1), inputs)
		if view.Shape.AppendOnly {
			changes, kept = append(changes, out.Changes...), kept+flow.Made()
		} else {
			sum.Apply(out.Changes...)
		}
		return cmp.Or(out.Err, r.tx.db.budget.checkWork("the query", 0, func() int { return kept + sum.Size() + flow.Size() }))
	}
	flow.Loading, flow.Now = true, r.tx.now()
	flow.Brake, flow.Interrupt = r.tx.db.brakeToBuild(r.tx.ctx, view), r.brake
	for i, input := range view.inputs {
		for rows, err := range r.rows(r.catalog[input.Name], nil) {
			if err != nil {
				return nil, err
			}
			inputs[i] = narrow([]batch.Change{{New: rows}}, view.widths[i], nil)
			if err := step(); err != nil {
				return nil, err
			}
		}
		inputs[i] = nil
	}
	flow.Loading = false
	_, flow.Frontiers = view.follow(r.progress)
	if err := step(); err != nil {
		return nil, err
	}
	return newRows(append(changes, sum.Changes(nil)...)), nil
}

// checkWhole fails if computing a view afresh would not give what stepping it will.
func (r *reader) checkWhole(view *relation) error {
	if view.plan.JoinsOnArrival {
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot read %s in the transaction that changes it, because it joins FOR SYSTEM_TIME",
			view.describe()).WithHint("Send the SELECT on its own, after the write.")
	}
	return r.tx.db.between(func() error {
		if err := view.errStopped(); err != nil {
			return err
		}
		for _, part := range append([]*relation{view}, view.inputs...) {
			if part = r.catalog[part.Name]; part.hasAged() {
				return sqlerr.New(sqlerr.FeatureNotSupported, "cannot read %s in the transaction that changes it, because rows of %s have aged out",
					view.describe(), part.describe()).WithHint("Send the SELECT on its own, after the write.")
			}
		}
		return nil
	})
}
