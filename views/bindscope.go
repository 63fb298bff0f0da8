package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
)

// scope is the names that one level of a query can see. A nil scope has none.
type scope struct {
	parent  *scope
	columns []scopeColumn
	table   *syntax.CommonTable // of WITH; it sees parent
	group   *grouping           // set where the columns are seen through GROUP BY
	uses    int                 // how often its columns have been named
	outer   ids                 // the columns of the scopes around it that have been named from within
}

// outerUses counts the uses of the scopes around s.
func (s *scope) outerUses() (n int) {
	for s = s.parent; s != nil; s = s.parent {
		n += s.uses
	}
	return n
}

type scopeColumn struct {
	table, name string
	id          int
	// merged says that USING made one column of this and another, so only its table's name reaches it.
	merged bool
	// alone says that it is the only column of a function, and so goes by its table's name too.
	alone bool
	// notNull says that its relation has no NULL in it, and padded that an outer join may add some.
	notNull, padded bool
	// key is the ids of its table's primary key, which decide its value.
	key []int
	// session is set for the two columns that a SESSION adds.
	session *sessionWindow
}

func (c scopeColumn) isNamedBy(table string) bool {
	return table == "" && !c.merged || table != "" && c.table == table
}

// column resolves a name in the nearest scope that has it.
func (p *planner) column(from *scope, ref *syntax.ColumnRef) (*scalar.Expr, error) {
	var seen []scopeColumn
	for s := from; s != nil; s = s.parent {
		var found []scopeColumn
		hasTable := false
		for _, c := range s.columns {
			if hasTable = hasTable || c.table == ref.Table; c.name == ref.Name && c.isNamedBy(ref.Table) {
				found = append(found, c)
			}
		}
		switch {
		case len(found) == 1:
			return p.useFrom(from, s, found[0], ref.Pos)
		case len(found) > 1:
			return nil, explainName(ref, found)
		case hasTable && ref.Table != "":
			return nil, explainName(ref, s.columns)
		}
		seen = append(seen, s.columns...)
	}
	for s := from; s != nil && ref.Table == ""; s = s.parent {
		if i := slices.IndexFunc(s.columns, func(c scopeColumn) bool { return c.alone && c.table == ref.Name }); i >= 0 {
			return p.useFrom(from, s, s.columns[i], ref.Pos)
		}
	}
	return nil, explainName(ref, seen)
}

// explainName returns the binder's error for a name that fits none of the columns, or several.
func explainName(ref *syntax.ColumnRef, columns []scopeColumn) error {
	var names scalar.Scope
	for _, c := range columns {
		names.Columns = append(names.Columns, scalar.Column{Table: c.table, Name: c.name})
	}
	_, err := names.Bind(ref)
	return err
}

// useFrom is use for a name that stands in s, or in a scope within it.
func (p *planner) useFrom(from, s *scope, c scopeColumn, at syntax.Pos) (*scalar.Expr, error) {
	e, err := p.use(s, c, at)
	for ; from != s; from = from.parent {
		from.outer = idsOf(from.outer, readBy(e))
	}
	return e, err
}

func (p *planner) use(s *scope, c scopeColumn, at syntax.Pos) (*scalar.Expr, error) {
	if s.uses++; s.group != nil {
		return s.group.column(c, at)
	}
	return p.ref(c.id), nil
}

// commonTable returns the scope that defines a query of WITH, or nil.
func (s *scope) commonTable(name syntax.RelationName) *scope {
	for ; s != nil && name.Schema == ""; s = s.parent {
		if s.table != nil && s.table.Name.Text == name.Name {
			return s
		}
	}
	return nil
}

// stage is what must be joined to some rows before expressions can be computed from them: their subqueries and
// set-returning functions. Which rows those are may be known only later, once all the aggregates have been seen.
type stage []func(relation) relation

func (s *stage) add(step func(relation) relation) { *s = append(*s, step) }

func (s stage) on(rows relation) relation {
	for _, step := range s {
		rows = step(rows)
	}
	return rows
}

// clause binds the expressions of one part of a query.
type clause struct {
	*planner
	name  string // as messages call it
	scope *scope
	stage *stage

	windows *windows // nil where window functions are not allowed
	sets    *setCall // nil where set-returning functions are not allowed
	// top is the whole condition, in a clause that treats NULL as false.
	top syntax.Expr
}

func (c *clause) binder() *scalar.Scope {
	return &scalar.Scope{Params: c.env.Params, Now: c.env.Now, Claims: c.env.Claims, Brake: c.env.Brake, ClockMoves: true, Intercept: c.intercept}
}

// condition binds WHERE, ON or HAVING, which may be nil.
func (c clause) condition(e syntax.Expr) (*scalar.Expr, error) {
	if e == nil {
		return nil, nil
	}
	c.top = e
	return c.binder().BindCondition(e, c.name)
}

func (c *clause) intercept(e syntax.Expr) (*scalar.Expr, error) {
	if g := c.scope.group; g != nil {
		if key := g.keyFor(e); key != nil {
			return key, nil
		}
	}
	if c.rowArgs[e] {
		if row, err := c.rowAsJSONB(e); row != nil || err != nil {
			return row, err
		}
	}
	switch e := e.(type) {
	case *syntax.ColumnRef:
		return c.column(c.scope, e)
	case *syntax.SubqueryExpr:
		return c.once(e, func() (*scalar.Expr, error) { return c.subqueryExpr(e) })
	case *syntax.Quantified:
		if e.Query != nil {
			return c.once(e, func() (*scalar.Expr, error) { return c.quantified(e) })
		}
	case *syntax.Binary:
		return c.rowComparison(e)
	case *syntax.Call:
		c.allowRows(e)
		return c.call(e)
	}
	return nil, nil
}

// binding is a subquery or a window function, and what it was bound to.
type binding struct {
	written syntax.Expr
	bound   *scalar.Expr
}

// once binds what is written alike to the same columns, so that DISTINCT, GROUP BY and ORDER BY can tell
// that it is the same. A condition needs none of that, and may bind a subquery to suit its place.
func (c *clause) once(e syntax.Expr, bind func() (*scalar.Expr, error)) (*scalar.Expr, error) {
	if c.top != nil {
		return bind()
	}
	for _, b := range c.bindings[c.stage] {
		if syntax.Equal(b.written, e) {
			return b.bound, nil
		}
	}
	bound, err := bind()
	if err == nil {
		if c.bindings == nil {
			c.bindings = map[*stage][]binding{}
		}
		c.bindings[c.stage] = append(c.bindings[c.stage], binding{e, bound})
	}
	return bound, err
}

func (c *clause) call(call *syntax.Call) (*scalar.Expr, error) {
	refuse := func(code, what string) (*scalar.Expr, error) {
		return nil, sqlerr.New(code, "%s are not allowed in %s", what, c.name).At(call.Position())
	}
	switch grouped := c.scope.group; {
	case call.Over != nil && c.windows == nil:
		return refuse(sqlerr.WindowingError, "window functions")
	case call.Over != nil:
		return c.once(call, func() (*scalar.Expr, error) { return c.windows.call(call) })
	case isGroupCall(call) && grouped == nil:
		return refuse(sqlerr.GroupingError, "aggregate functions")
	case isGroupCall(call):
		return grouped.call(call)
	case scalar.IsSetReturning(call.Name) && c.sets == nil:
		return refuse(sqlerr.FeatureNotSupported, "set-returning functions")
	case scalar.IsSetReturning(call.Name):
		return c.once(call, func() (*scalar.Expr, error) { return c.setInSelectList(call) })
	case isVolatile(call):
		return c.draw(call)
	}
	return nil, nil
}

func isGroupCall(call *syntax.Call) bool {
	return call.Over == nil && (isAggregate(call.Name) || call.Name == "grouping")
}

// contains reports whether any node of the expressions, outside their subqueries, passes a test.
func contains(test func(syntax.Expr) bool, exprs ...syntax.Expr) bool {
	return slices.ContainsFunc(exprs, func(e syntax.Expr) (found bool) {
		syntax.Walk(e, func(e syntax.Expr) bool {
			found = found || test(e)
			return !found
		})
		return found
	})
}
