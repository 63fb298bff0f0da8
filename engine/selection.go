package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unique"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/ring1"
	"github.com/viewd-db/viewd/views"
)

// subscribed is what a subscription follows, but for its parameters.
type subscribed struct {
	db                *DB
	text, where, expr string
	columns           string // each with a zero byte before it
	isDurable         bool
}

func (db *DB) newSubscribed(text string, s *request.Subscribe) subscribed {
	q := subscribed{db: db, text: text, where: s.Where, expr: s.Expr, isDurable: s.Durable != ""}
	if s.Columns != nil {
		q.columns = "\x00" + strings.Join(s.Columns, "\x00")
	}
	return q
}

// modifiable is the ring2.Query of the embedder's subscriptions with parameters. Many have the same text, and keep one copy of it.
type modifiable struct{ query unique.Handle[subscribed] }

func (m modifiable) Select(ctx context.Context, params []any, use func(ring1.Selection, *sqlerr.Error) error) error {
	return m.query.Value().with(ctx, embedder, params, func(_ *target, to ring1.Selection, notice *sqlerr.Error) error { return use(to, notice) })
}

func (modifiable) Reauthorize(ctx context.Context, _ *ring1.Outbox) error { return keepAdmin(ctx) }

// target is a query with its parameters, worked out as a selection from a relation.
type target struct {
	relation   *relation // in the catalog, unless view is set
	view       *temporaryPlan
	filter     *filter.Filter
	projection *ring1.Projection

	access    *access // that it was worked out under
	params    []types.Value
	allowance *quota.Allowance // that it is charged to; set by follow
}

// inputs returns the relations of the catalog that the target reads.
func (t *target) inputs() []*relation {
	if t.view != nil {
		return t.view.inputs
	}
	return []*relation{t.relation}
}

// fingerprint stands for access.terms, and is empty if they are. Durable subscriptions store it,
// so a release that binds or spells a policy in another way must still accept the old one.
func (t *target) fingerprint() string {
	if terms := t.access.terms(t.inputs()...); terms != nil {
		return fingerprint(terms)
	}
	return ""
}

// with calls use, between two commits, with the selection for a caller and some parameters, and any notice about it.
func (s subscribed) with(ctx context.Context, who *principal, params []any, use func(*target, ring1.Selection, *sqlerr.Error) error) error {
	// A view that the writers have left too far behind while it was built starts again.
	const attempts = 3
	for expired := 0; ; {
		t, err := s.target(s.db.access(ctx, who, *s.db.catalog.Load()), params)
		if err == nil {
			err = s.checkTarget(t)
		}
		if err == nil {
			err = s.db.follow(ctx, t, use)
		}
		if errors.Is(err, state.ErrExpired) {
			if expired++; expired < attempts {
				continue
			}
		}
		if !errors.Is(err, errOutdated) {
			return err
		}
	}
}

// follow builds what a target lacks, and then calls use between two commits.
func (db *DB) follow(ctx context.Context, t *target, use func(*target, ring1.Selection, *sqlerr.Error) error) error {
	// A view is counted before it is built. One that a change of policy calls for takes another's place, and is never refused.
	if t.allowance = quota.AllowanceOf(ctx); t.view != nil && ctx.Value(sameCaller{}) == nil {
		if err := t.allowance.TakeView(t.view.key); err != nil {
			return err
		}
		defer t.allowance.ReturnView(t.view.key)
	}
	db.ticker.catchUp(ctx)
	for {
		var missing *temporary
		err := db.visit(func() (err error) {
			if !t.access.isCurrent() {
				return errOutdated
			}
			r := t.relation
			if t.view == nil {
				err = db.catalog.Load().check(r, "while subscribing")
			} else if r, missing, err = db.temporaries.view(t.view); missing != nil {
				return nil
			}
			if err = cmp.Or(err, cancelled(ctx)); err != nil {
				return err
			}
			if err := r.errStopped(); err != nil {
				return err
			}
			if missing = db.temporaries.lookupFor(r, t.filter); missing != nil {
				return nil
			}
			db.sampler.watch(r)
			selection := ring1.Selection{Feed: r.feed, Filter: t.filter, Projection: t.projection, Confined: slices.ContainsFunc(t.inputs(), t.access.isBound)}
			if t.view != nil {
				r.temporary.lend(&selection, t.view)
			}
			t.charge(&selection, t.allowance)
			defer db.applier.listen(r)
			if len(r.faults) > 0 && !selection.Confined {
				return use(t, selection, faultsNotice(r))
			}
			return use(t, selection, nil)
		})
		if missing == nil {
			return err
		}
		// A snapshot can do without a lookup, but not without its view.
		if err = missing.await(ctx); err != nil && missing.relation.Kind == syntax.View {
			return err
		}
		defer missing.letGo() // only now can it be taken for idle
		if plan := missing.relation.plan; plan != nil && plan.ReadsClock() {
			db.ticker.tick(ctx) // it was built as of the last commit, however long ago that was
		}
	}
}

func (s subscribed) target(a *access, params []any) (*target, error) {
	q, err := parseSubscription(s.db.parser(), s.text)
	if err == nil {
		err = a.who.checkQuery(q)
	}
	if err != nil {
		return nil, err
	}
	where := q.Where
	if s.where != "" {
		if where, err = s.db.parser().ParseExpr(s.where); err != nil {
			return nil, filter.NewCompileError(err)
		}
	}
	values, err := s.bind(params)
	if err != nil {
		return nil, err
	}
	t, err := s.plan(a, q, where, values)
	if err != nil {
		return nil, err
	}
	t.access, t.params, a.brake = a, values, nil // the subscription outlives the request
	return t, nil
}

func (s subscribed) plan(a *access, q *syntax.Select, where syntax.Expr, values []types.Value) (*target, error) {
	from, _ := q.From.(*syntax.TableRef) // a set operation and VALUES have none
	if from != nil && selectsAll(q, from) && !hasSubquery(q.Where) {
		return s.wholeRows(a, q, from, where, values)
	}
	if s.where != "" || s.expr != "" || s.columns != "" {
		return nil, sqlerr.New(sqlerr.SyntaxError, "a separate filter or list of columns is only for a whole table or view").
			WithHint("Write it into the query.")
	}
	if from != nil && len(from.Columns) == 0 && !hasSubquery(q.Where) && !readsClock(q.Where) {
		if t, err := projectedRows(a, q, from, values); t != nil || err != nil {
			return t, err
		}
	}
	return planTemporary(a, q, s.text, values)
}

func (s subscribed) bind(params []any) ([]types.Value, error) {
	if s.expr != "" {
		if last, err := filter.LastExprParam(s.expr); err != nil {
			return nil, err
		} else if last >= len(params) {
			return convertParams(params)
		}
	}
	return bindParams(params, s.text, s.where)
}

func parseSubscription(parser syntax.Limits, text string) (*syntax.Select, error) {
	statements, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(statements) == 1 {
		switch st := statements[0].(type) {
		case *syntax.Select:
			return st, nil
		case *syntax.Subscribe:
			return st.Query, nil
		}
	}
	return nil, sqlerr.New(sqlerr.SyntaxError, "a subscription takes one SELECT or SUBSCRIBE statement")
}

// selectsAll reports whether a query is SELECT * FROM relation [WHERE …].
func selectsAll(q *syntax.Select, from *syntax.TableRef) bool {
	if len(q.Items) != 1 || q.Distinct || q.Emit != nil || cmp.Or(q.Having, q.Limit, q.Offset) != nil ||
		len(q.With)+len(from.Columns)+len(q.DistinctOn)+len(q.GroupBy)+len(q.Windows)+len(q.OrderBy) > 0 {
		return false
	}
	star, ok := q.Items[0].Expr.(*syntax.Star)
	return ok && (star.Table == "" || star.Table == aliasOf(from))
}

// wholeRows returns the target of a query that selects all, which needs no planning.
func (s subscribed) wholeRows(a *access, q *syntax.Select, from *syntax.TableRef, where syntax.Expr, params []types.Value) (t *target, err error) {
	if s.where != "" && q.Where != nil {
		return nil, sqlerr.New(sqlerr.SyntaxError, "the filter is given twice, in the query and apart from it")
	}
	t = &target{}
	if t.relation, err = a.find(from.RelationName); err != nil {
		return nil, err
	}
	if readsClock(where) && !hasSubquery(where) {
		return s.clockedRows(a, q, where, params)
	}
	if t.filter, err = a.filter(t.relation, aliasOf(from), where, params); err != nil {
		return nil, err
	}
	return t, s.narrow(t, t.relation, params)
}

// narrow applies to a target what is given apart from the SQL: a filter in Expr, and a list of the columns of r.
func (s subscribed) narrow(t *target, r *relation, params []types.Value) (err error) {
	if s.expr != "" {
		t.filter, err = t.filter.AndExpr(s.expr, r.Shape.Schema, params)
	}
	if err == nil && s.columns != "" {
		t.projection, err = r.pick(strings.Split(s.columns, "\x00")[1:])
	}
	return err
}

// pick returns the projection to some of the relation's columns.
func (r *relation) pick(names []string) (*ring1.Projection, error) {
	list := make([]syntax.Name, len(names))
	for i, name := range names {
		list[i].Text = name
	}
	columns, err := r.columns(list)
	if err != nil {
		return nil, err
	}
	shape := state.Shape{Schema: types.Pick(r.Shape.Schema, columns), AppendOnly: r.Shape.AppendOnly}
	if r.Shape.Key != nil && !slices.ContainsFunc(r.Shape.Key, func(c int) bool { return !slices.Contains(columns, c) }) {
		shape.Key = []int{}
		for _, c := range r.Shape.Key {
			shape.Key = append(shape.Key, slices.Index(columns, c))
		}
	}
	exprs := make([]*scalar.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = scalar.NewColumn(c, shape.Schema[i].Type)
	}
	return ring1.NewProjection(shape, nil, exprs, nil), nil
}

// projectedRows returns the target of a query on one relation, or nil if it needs a view.
func projectedRows(a *access, q *syntax.Select, from *syntax.TableRef, params []types.Value) (*target, error) {
	source := newSources(a.find, nil)
	result, err := views.Project(q, views.Env{Params: params, Resolve: source.resolve, Claims: a.claims, Brake: a.brake})
	if result == nil {
		return nil, err
	}
	t := &target{projection: projectionOf(result)}
	if t.relation, err = a.find(from.RelationName); err != nil {
		return nil, err
	}
	t.filter, err = a.filter(t.relation, aliasOf(from), q.Where, params)
	return t, err
}

func projectionOf(r *views.Result) *ring1.Projection {
	var order []event.Order
	for _, by := range r.Order {
		order = append(order, event.Order{Column: r.Shape.Schema[by.Column].Name, Desc: by.Desc, NullsFirst: by.NullsFirst})
	}
	return ring1.NewProjection(r.Shape, order, r.Exprs, r.Absent)
}
