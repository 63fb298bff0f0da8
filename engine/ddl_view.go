package engine

import (
	"reflect"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/views"
)

func (s *schemaChange) createView(st *syntax.CreateView) error {
	name, _ := nameOf(st.Name) // create reports a bad one
	old := s.catalog[name]
	if old == nil || !st.OrReplace || old.isSystem() {
		return s.create(st.Name, st.IfNotExists, func(r *relation) error {
			err := s.defineView(r, st, nil)
			if err == nil {
				s.noteGrowth(r)
			}
			return err
		})
	}
	if old.Kind != syntax.View {
		return wrongKind(old, syntax.View).At(st.Name.Position())
	}
	next := old.nextVersion()
	if err := s.defineView(next, st, nil); err != nil {
		return err
	}
	if sameColumns(old.Shape.Schema, next.Shape.Schema) && old.Timing == next.Timing && sameTree(reflect.ValueOf(old.query), reflect.ValueOf(next.query)) {
		return nil
	}
	s.noteGrowth(next)
	return s.replaceView(old, next, st.Name.Position())
}

// noteGrowth tells of each operator of a view whose state has no bound, or else of a result that has none.
func (s *schemaChange) noteGrowth(r *relation) {
	for _, op := range r.plan.Unbounded() {
		s.notices = append(s.notices, sqlerr.New(sqlerr.Warning, "%s will keep state without bound: its %s keeps %s",
			r.describe(), op.Name, op.Growth.Keeps).WithHint("%s", op.Growth.WayOut))
	}
	if r.plan.KeepsResult() {
		s.notices = append(s.notices, sqlerr.New(sqlerr.Warning, "%s will keep state without bound: its rows never age out", r.describe()).
			WithHint("Select a time that has a watermark, such as window_end, so that it shows when a row is final."))
	}
}

func (r *relation) isUnbounded() bool { return r.plan.Unbounded() != nil || r.plan.KeepsResult() }

// defineView plans a view. It sees only the first columns of the relations in widths.
func (s *schemaChange) defineView(r *relation, st *syntax.CreateView, widths map[string]int) error {
	p, err := planQuery(st.Query, views.Env{Brake: interruptBy(s.ctx)}, s.catalog.find, widths)
	if err != nil {
		if failure := sqlerr.From(err); failure.Code == sqlerr.UndefinedParameter {
			return sqlerr.Unsupported("a parameter in a view").At(failure.Position).
				WithHint("Write the value out, or give it to a subscriber's filter.")
		}
		return err
	}
	for name := range p.reads {
		if s.catalog[name].isSystem() {
			return sqlerr.Unsupported("a materialized view over a system view").At(st.Query.Position())
		}
	}
	if width := len(p.plan.Shape.Schema); len(st.Columns) > width {
		return sqlerr.New(sqlerr.SyntaxError, "too many column names were specified").At(st.Columns[width].Position())
	}
	r.Kind, r.Query, r.Reads, r.Sees = syntax.View, strings.Clone(st.Text), p.reads, p.sees
	r.query, r.plan, r.inputs = st.Query, p.plan, p.inputs
	for _, input := range r.inputs {
		r.widths = append(r.widths, p.reads[input.Name])
	}
	r.Shape = state.Shape{Key: r.plan.Shape.Key, AppendOnly: r.plan.Shape.AppendOnly, Timed: r.plan.Shape.Timed}
	for c, column := range r.plan.Shape.Schema {
		if column.HasDefault = false; c < len(st.Columns) {
			column.Name = st.Columns[c].Text
		}
		if r.Shape.Schema, err = addColumn(r.Shape.Schema, column, st.Name.Position()); err != nil {
			return sqlerr.From(err).WithHint("Give the view's columns different names with AS.")
		}
	}
	return r.defineOptions(st.Options)
}

// replaceView supersedes a view. Those that read it go on with their state and get the difference,
// unless their plans relied on something that no longer holds. Then they are replaced in turn.
func (s *schemaChange) replaceView(old, next *relation, place int) error {
	dependents := slices.DeleteFunc(s.catalog.dependents(old), func(r *relation) bool { return r.Kind == syntax.Index })
	if next.reads(old) || slices.ContainsFunc(dependents, next.reads) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "%s would depend on itself", old.describe()).At(place)
	}
	if len(dependents) > 0 && !startsWithColumns(next.Shape.Schema, old.Shape.Schema) {
		return sqlerr.New(sqlerr.DependentObjects, "cannot change the columns of %s because %s depends on it", old.describe(), dependents[0].describe()).
			At(place).WithHint("Keep the names and types of the columns and add new ones at the end, or drop the dependent views first.")
	}
	var unlike []*relation
	replace := func(old, next *relation) error {
		if !canStandIn(old.Shape, next.Shape) {
			unlike = append(unlike, old)
		}
		return s.supersede(old, next)
	}
	err := replace(old, next)
	for _, view := range dependents {
		if err != nil || !slices.ContainsFunc(unlike, view.reads) {
			continue
		}
		st, again := &syntax.CreateView{Query: view.query, Text: view.Query}, view.nextVersion()
		again.Timing = view.Timing
		for _, column := range view.Shape.Schema {
			st.Columns = append(st.Columns, syntax.Name{Text: column.Name})
		}
		if err := s.defineView(again, st, view.Reads); err != nil {
			return elsewhere(err, "dependent %s", view.describe())
		}
		if !view.isUnbounded() {
			s.noteGrowth(again)
		}
		err = replace(view, again)
	}
	return err
}

// canStandIn reports whether a plan over one view stays right when it is given the difference to another, and then that one's changes.
func canStandIn(old, next state.Shape) bool {
	if len(old.Schema) != len(next.Schema) {
		return false
	}
	for c, column := range old.Schema {
		if column.NotNull && !next.Schema[c].NotNull {
			return false
		}
	}
	// The difference may reach behind a frontier. And a plan over rows that have an end would let none go once they don't.
	return !old.AppendOnly && !next.AppendOnly && len(old.Timed)+len(next.Timed) == 0 && (old.Key == nil || sameKey(old.Key, next.Key))
}

func sameKey(a, b []int) bool { return (a == nil) == (b == nil) && slices.Equal(a, b) }

func sameColumns(a, b types.Schema) bool {
	return slices.EqualFunc(a, b, func(a, b types.Column) bool { return a.Name == b.Name && a.Type == b.Type })
}

func startsWithColumns(schema, first types.Schema) bool {
	return len(schema) >= len(first) && sameColumns(schema[:len(first)], first)
}

// keyWithin returns a relation's key if it is among the first columns, and otherwise nil: those alone may repeat.
func keyWithin(key []int, width int) []int {
	if slices.ContainsFunc(key, func(c int) bool { return c >= width }) {
		return nil
	}
	return key
}

// sameTree reports whether two syntax trees differ at most in where their nodes stand in the text.
func sameTree(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return !a.IsValid() && !b.IsValid()
	}
	same := true
	switch a.Kind() {
	case reflect.Pointer, reflect.Interface:
		same = sameTree(a.Elem(), b.Elem())
	case reflect.Struct:
		for i := 0; same && i < a.NumField(); i++ {
			same = sameTree(a.Field(i), b.Field(i))
		}
	case reflect.Slice:
		same = a.Len() == b.Len()
		for i := 0; same && i < a.Len(); i++ {
			same = sameTree(a.Index(i), b.Index(i))
		}
	default:
		same = a.Type() == reflect.TypeFor[syntax.Pos]() || a.Equal(b)
	}
	return same
}

// noteAgedInputs tells of each replaced view that could not be computed from all that its inputs were given. It needs the gate.
func (s *schemaChange) noteAgedInputs() {
	for _, r := range s.created {
		if i := slices.IndexFunc(r.inputs, (*relation).hasAged); i >= 0 && r.Kind == syntax.View && r.earlier != nil {
			s.notice(sqlerr.Warning, "%s was computed again without the rows that have aged out of %s", r.describe(), r.inputs[i].describe())
		}
	}
}
