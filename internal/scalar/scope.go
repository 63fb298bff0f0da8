package scalar

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// Column is a column that an expression may name. Its place in a Scope is its place in the batch.
type Column struct {
	Table, Name string
	Type        types.Type
}

// ScopeOf lists the columns of one relation under the name that the query gives it.
func ScopeOf(table string, schema types.Schema) []Column {
	columns := make([]Column, len(schema))
	for i, c := range schema {
		columns[i] = Column{Table: table, Name: c.Name, Type: c.Type}
	}
	return columns
}

// Scope is what the names in an expression refer to. Binding does not change it, but for an OpenParam.
type Scope struct {
	Columns []Column
	// Params are bound as constants. One of type Unknown acts as a quoted literal.
	Params []types.Value
	// Now gives the time in microseconds. If it is nil, the functions that read the clock are refused, and the volatile ones.
	Now func() int64
	// ClockMoves allows comparisons with the clock where Now is nil. They become OpClock.
	ClockMoves bool
	// Claims is the caller's. If it is nil, the functions that read them are refused.
	Claims Claims
	// Brake is that of the folding.
	Brake Brake
	// Intercept, if set, is asked first at every node. It returns nil, nil to have the node bound as usual.
	Intercept func(syntax.Expr) (*Expr, error)
}

// Bind types and folds an expression. A quoted literal or NULL on its own is a constant of type Unknown.
func (s *Scope) Bind(e syntax.Expr) (*Expr, error) {
	b := binder{Scope: s}
	return finish(b.bind(e))
}

// BindCondition is Bind for a boolean. The clause, such as WHERE, is named if e is of another type.
func (s *Scope) BindCondition(e syntax.Expr, clause string) (*Expr, error) {
	b := binder{Scope: s}
	return finish(b.condition(e, clause))
}

// BindValue is Bind with Unknown resolved to text.
func (s *Scope) BindValue(e syntax.Expr) (*Expr, error) {
	b := binder{Scope: s}
	return finish(b.value(e))
}

// BindAssignment binds a value to be stored in a column. The result has exactly the column's type.
// DEFAULT is NULL. It does not check NOT NULL.
func (s *Scope) BindAssignment(e syntax.Expr, target types.Column) (*Expr, error) {
	if value, ok := s.plainCell(e, target.Type); ok {
		return NewConst(value), nil
	}
	b := binder{Scope: s}
	bound, err := b.bind(e)
	if err != nil {
		return nil, err
	}
	return assignAt(bound, target, e.Position())
}

// AssignedValue is BindAssignment and evaluation in one, for a scope with no columns.
func (s *Scope) AssignedValue(e syntax.Expr, target types.Column) (types.Value, error) {
	if value, ok := s.plainCell(e, target.Type); ok {
		return value, nil
	}
	bound, err := s.BindAssignment(e, target)
	if err != nil {
		return types.Value{}, err
	}
	v, failures := bound.Eval(&batch.Batch{Len: 1}, batch.All(1), s.Brake)
	if len(failures) > 0 {
		return types.Value{}, failures[0].Err.At(e.Position())
	}
	return v.Value(0), nil
}

// plainCell reads the usual cell of an INSERT straight into its type, with no tree in between.
// It declines all else, and whatever fails, so it never changes an answer.
func (s *Scope) plainCell(e syntax.Expr, t types.Type) (types.Value, bool) {
	var cell types.Value
	switch e := e.(type) {
	case *syntax.Default:
		return types.Null(t), true
	case *syntax.Param:
		if e.Number > len(s.Params) || isOpen(&s.Params[e.Number-1]) {
			return cell, false
		}
		cell = s.Params[e.Number-1]
	case *syntax.Literal:
		if e.Kind == syntax.Boolean || e.Kind == syntax.Number && !isNumber(t.ID) {
			return cell, false
		}
		cell = types.Value{Null: e.Kind == syntax.Null, Text: e.Text}
	default:
		return cell, false
	}
	switch {
	case s.Intercept != nil:
		return cell, false
	case cell.Type.ID != types.Unknown:
		return cell, cell.Type == t && t == t.ID.Type()
	case cell.Null:
		return types.Null(t), true
	}
	value, err := types.Parse(t, cell.Text)
	// The number -0.0 is plain zero, but the text '-0.0' is not.
	return value, err == nil && (t.Layout() != types.Floats || value.Float != 0 || cell.Text[0] != '-')
}

// finish turns a constant that failed to fold into an error, now that nothing can discard it.
func finish(e *Expr, err error) (*Expr, error) {
	switch {
	case err != nil:
		return nil, err
	case e.Op == opFailed:
		return nil, e.err
	}
	if err := checkClock(e); err != nil {
		return nil, err
	}
	return e, nil
}

func (s *Scope) column(ref *syntax.ColumnRef) (*Expr, error) {
	found := -1
	for i, c := range s.Columns {
		if c.Name != ref.Name || ref.Table != "" && c.Table != ref.Table {
			continue
		}
		if found >= 0 {
			err := sqlerr.New(sqlerr.AmbiguousColumn, "column reference %q is ambiguous", ref.Name).At(ref.Position())
			if other := s.Columns[found].Table; other != c.Table {
				err = err.WithHint("Write %q.%q or %q.%[2]q.", other, c.Name, c.Table)
			}
			return nil, err
		}
		found = i
	}
	if found < 0 {
		return nil, s.noSuchColumn(ref).At(ref.Position())
	}
	return NewColumn(found, s.Columns[found].Type), nil
}

func (s *Scope) noSuchColumn(ref *syntax.ColumnRef) *sqlerr.Error {
	var tables, names []string
	for _, c := range s.Columns {
		tables = append(tables, c.Table)
		if ref.Table == "" || c.Table == ref.Table {
			names = append(names, c.Name)
		}
	}
	switch {
	case ref.Table == "" && slices.Contains(tables, ref.Name):
		return errWholeRow
	case ref.Table == "":
		return sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", ref.Name).Suggest(ref.Name, names)
	case names != nil:
		return sqlerr.New(sqlerr.UndefinedColumn, "column %s.%s does not exist", ref.Table, ref.Name).Suggest(ref.Name, names)
	}
	return sqlerr.New(sqlerr.UndefinedTable, "missing FROM-clause entry for table %q", ref.Table).
		Suggest(ref.Table, slices.Compact(tables))
}

func (s *Scope) param(p *syntax.Param) (*Expr, error) {
	if p.Number > len(s.Params) {
		return nil, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", p.Number).
			WithHint("Parameters given: %d.", len(s.Params)).At(p.Position())
	}
	if open := &s.Params[p.Number-1]; isOpen(open) {
		return &Expr{Op: OpConst, Value: types.Value{Null: true}, pos: p.Position(), open: open}, nil
	}
	value := s.Params[p.Number-1]
	value.Type = value.Type.ID.Type() // nothing has held it to a declared scale
	return constantAt(value, p.Position()), nil
}
