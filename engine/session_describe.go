package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/session"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/views"
)

func (s *openSession) Describe(ctx context.Context, statement syntax.Statement, params []types.Value) (types.Schema, error) {
	who := callerOf(ctx)
	if err := who.authorize([]syntax.Statement{statement}); err != nil {
		return nil, err
	}
	c, err := s.catalog(ctx)
	if err != nil {
		return nil, err
	}
	// The transaction is only for planning: it reads no row, and is never submitted.
	tx := &transaction{db: s.db, ctx: ctx, commit: &commit{db: s.db, timestamp: s.db.now()}}
	d := dml{tx: tx, access: s.db.access(ctx, who, c), params: params}
	for {
		schema, err := d.reader().describe(statement)
		if err == nil || !giveExamples(params) {
			return schema, err
		}
	}
}

// giveExamples puts a 1 in place of each NULL number or interval, for a place that takes no NULL,
// such as the size of a window. It reports whether there was any.
func giveExamples(params []types.Value) (gave bool) {
	for i, p := range params {
		if id := p.Type.ID; p.Null && (id == types.Interval || id.Layout() != types.Bytes) {
			if example, err := types.Parse(p.Type, "1"); err == nil {
				params[i], gave = example, true
			}
		}
	}
	return gave
}

func (r *reader) describe(statement syntax.Statement) (types.Schema, error) {
	switch st := statement.(type) {
	case *syntax.Select:
		return r.columnsOf(st, nil)
	case *syntax.Follow:
		live, err := views.PlanLive(st.Query, r.env(views.Env{Params: r.params, Resolve: newSources(r.find, nil).resolve}))
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(slices.Clone(live.Shape.Schema), func(c types.Column) bool { return c.Hidden }), nil
	case *syntax.Explain:
		var err error
		if st.Query != nil {
			_, err = r.plan(st.Query, nil)
		}
		return textColumns("QUERY PLAN"), err
	case *syntax.Show:
		result, err := r.tx.exec(r.catalog, st, r.params)
		schema, _, _ := event.Unpack(result.Rows)
		return schema, err
	case *syntax.Insert:
		return r.describeInsert(st)
	case *syntax.Update:
		return r.describeUpdate(st)
	case *syntax.Delete:
		return r.describeUpdate(&syntax.Update{Pos: st.Pos, Table: st.Table, From: st.Using, Where: st.Where, Returning: st.Returning})
	case *session.Copy:
		table, err := r.findWritable(st.Table, true)
		if err != nil {
			return nil, err
		}
		columns, err := copyColumns(table, insertOf(st))
		return types.Pick(table.Shape.Schema, columns), err
	}
	return nil, nil
}

func (r *reader) columnsOf(query *syntax.Select, targets []types.Column) (types.Schema, error) {
	p, err := r.plan(query, targets)
	if err != nil {
		return nil, err
	}
	return p.plan.Shape.Schema, nil
}

func (r *reader) describeInsert(st *syntax.Insert) (types.Schema, error) {
	table, err := r.findWritable(st.Table.RelationName, true)
	if err != nil {
		return nil, err
	}
	columns, err := copyColumns(table, st)
	if err != nil {
		return nil, err
	}
	targets := types.Pick(table.Shape.Schema, columns)
	if st.Query != nil {
		_, err = r.plan(st.Query, targets)
	}
	scope := r.scope(table)
	for _, row := range st.Rows {
		for i := 0; i < min(len(row), len(targets)) && err == nil; i++ {
			if hasSubquery(row[i]) {
				_, err = r.plan(&syntax.Select{Pos: st.Pos, Items: []syntax.SelectItem{{Expr: row[i]}}}, targets[i:i+1])
			} else {
				_, err = scope.BindAssignment(row[i], targets[i])
			}
		}
	}
	own := r.give(aliasOf(st.Table), table.Shape.Schema, nil)
	if on := st.OnConflict; on != nil && err == nil {
		from := &syntax.Join{Pos: on.Pos, Left: own, Right: r.give(excluded, table.Shape.Schema, nil)}
		err = r.describeSet(table, from, on.Set, on.Where)
	}
	if err != nil || st.Returning == nil {
		return nil, err
	}
	return r.columnsOf(&syntax.Select{Pos: st.Pos, Items: st.Returning, From: own}, nil)
}

func (r *reader) describeUpdate(st *syntax.Update) (types.Schema, error) {
	table, err := r.findWritable(st.Table.RelationName, false)
	if err != nil {
		return nil, err
	}
	from := joinedFrom(&syntax.Update{Table: r.give(aliasOf(st.Table), table.Shape.Schema, nil), From: st.From})
	if err := r.describeSet(table, from, st.Set, st.Where); err != nil || st.Returning == nil {
		return nil, err
	}
	return r.columnsOf(&syntax.Select{Pos: st.Pos, Items: st.Returning, From: from}, nil)
}

// describeSet binds the values of a SET list, and a condition.
func (r *reader) describeSet(table *relation, from syntax.From, assignments []syntax.Assignment, where syntax.Expr) error {
	set, err := newSetList(table, assignments)
	if err != nil {
		return err
	}
	query := &syntax.Select{From: from, Where: where}
	for _, value := range append(slices.Clip(set.values), &syntax.Literal{}) { // a query needs some column
		query.Items = append(query.Items, syntax.SelectItem{Expr: value})
	}
	_, err = r.plan(query, types.Pick(table.Shape.Schema, set.columns[:len(set.values)]))
	return err
}

func (s *openSession) Relations(ctx context.Context) (list []session.Relation, err error) {
	who := callerOf(ctx)
	c, err := s.catalog(ctx)
	for _, name := range slices.Sorted(maps.Keys(c)) {
		r := c[name]
		if r.Kind == syntax.Index {
			name = r.indexedName()
		}
		if who.isGranted(who.Read, name) {
			list = append(list, c.describeRelation(r, who.Admin))
		}
	}
	return list, err
}

func (s *openSession) QueryLimits(ctx context.Context) session.QueryLimits {
	return session.QueryLimits(s.db.queryLimits(ctx))
}

// describeRelation gives the SQL of views and of checks only with full, since SHOW CREATE is only for admins too.
func (c catalog) describeRelation(r *relation, full bool) session.Relation {
	out := session.Relation{ID: r.ID, Schema: "public", Name: r.Name, Kind: r.Kind, Unique: r.Unique, Constraint: r.Constraint}
	switch {
	case r.isSystem():
		out.Schema, out.Name = systemSchema, strings.TrimPrefix(r.Name, systemSchema+".")
	case r.Kind == syntax.Table:
		out.Key, out.KeyName = r.Shape.Key, r.KeyName
	case r.Kind == syntax.Index:
		out.On = c[r.indexedName()].ID
	}
	for i, column := range r.ownColumns() {
		out.Columns = append(out.Columns, session.Column{Column: column})
		if r.Defaults != nil {
			out.Columns[i].Default, out.Columns[i].Identity = r.Defaults[i].Text, r.Defaults[i].Identity
		}
	}
	if !full {
		return out
	}
	out.Query = r.Query
	for _, k := range r.Checks {
		out.Checks = append(out.Checks, session.Check{Name: k.Name, Text: k.Text})
	}
	return out
}
