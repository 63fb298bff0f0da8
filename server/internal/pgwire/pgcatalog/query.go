// Package pgcatalog answers queries of pg_catalog and information_schema, as far as psql and drivers need.
//
// The catalogs are views, in catalog.sql, over a few tables that are filled for each query.
// Their functions are expressions over the same tables. The engine's own planner runs the result.
package pgcatalog

import (
	"cmp"
	_ "embed" // for catalog.sql
	"iter"
	"slices"
	"time"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/session"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/views"
)

//go:embed catalog.sql
var source string

// definition is a table, which has a schema, or a view, which has a query.
type definition struct {
	name   string
	schema types.Schema
	query  string
}

var definitions = readDefinitions()

func keyOf(name syntax.RelationName) string {
	return cmp.Or(name.Schema, "pg_catalog") + "." + name.Name
}

func readDefinitions() map[string]*definition {
	statements, err := syntax.Parse(source)
	if err != nil {
		panic(err)
	}
	all := map[string]*definition{}
	for _, statement := range statements {
		switch st := statement.(type) {
		case *syntax.CreateView:
			all[keyOf(st.Name)] = &definition{name: st.Name.Name, query: st.Text}
		case *syntax.CreateTable:
			d := &definition{name: st.Name.Name}
			for _, column := range st.Columns {
				t, err := types.Lookup(column.Type.Name, nil)
				if err != nil {
					panic(err)
				}
				if column.Type.Array {
					t = t.Array()
				}
				d.schema = append(d.schema, types.Column{Name: column.Name.Text, Type: t})
			}
			all[keyOf(st.Name)] = d
		}
	}
	return all
}

// Query is a query that reads the catalogs.
type Query struct{ *syntax.Select }

// plan also returns the tables that the plan's sources stand for.
func (q *Query) plan(params []types.Value, brake scalar.Brake) (plan *views.Plan, tables []*definition, err error) {
	now := time.Now().UnixMicro()
	plan, err = views.NewPlan(q.Select, views.Env{Params: params, Brake: brake, Now: func() int64 { return now },
		Resolve: func(name syntax.RelationName) (views.Source, error) {
			d := definitions[keyOf(name)]
			switch {
			case d != nil && d.schema != nil:
			case name.Schema == "pg_catalog" || name.Schema == "information_schema":
				return views.Source{}, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", keyOf(name)).At(name.Position()).
					WithHint("viewd has only a part of PostgreSQL's catalogs.")
			default:
				return views.Source{}, sqlerr.New(sqlerr.FeatureNotSupported, "a query of the catalogs cannot read %q too", name.Name).At(name.Position())
			}
			if !slices.Contains(tables, d) {
				tables = append(tables, d)
			}
			return views.Source{ID: uint32(slices.Index(tables, d)), Shape: state.Shape{Schema: d.schema}}, nil
		}})
	return plan, tables, err
}

// Describe returns the query's columns, and settles its open parameters.
func (q *Query) Describe(params []types.Value, limits session.QueryLimits) (types.Schema, error) {
	plan, _, err := q.plan(params, limits.Interrupt)
	if err != nil {
		return nil, err
	}
	return plan.Shape.Schema, nil
}

// Run answers the query for some relations, and for settings given as names and values.
func (q *Query) Run(params []types.Value, relations []session.Relation, settings [][2]string, limits session.QueryLimits) (event.Rows, error) {
	plan, tables, err := q.plan(params, limits.Interrupt)
	if err != nil {
		return event.Rows{}, err
	}
	filled := fill(relations, settings)
	rows, err := plan.Query(func(scan int) iter.Seq2[*batch.Batch, error] {
		table := tables[plan.Scans[scan].Source]
		return func(yield func(*batch.Batch, error) bool) {
			for part := range slices.Chunk(filled[table.name], batch.MaxRows) {
				if !yield(batch.FromValues(table.schema.Types(), part...), nil) {
					return
				}
			}
		}
	}, views.Limits(limits))
	if err != nil {
		return event.Rows{}, err
	}
	return event.NewRows(&plan.Shape.Schema, rows, batch.All(rows.Len)), nil
}
