package engine

import (
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
)

// returning computes RETURNING as a query over the rows that a statement wrote or deleted.
func (d dml) returning(table *relation, ref *syntax.TableRef, items []syntax.SelectItem, rows []*batch.Batch) (Rows, error) {
	if err := checkReturning(items); err != nil {
		return Rows{}, err
	}
	r := d.reader()
	result, err := r.query(&syntax.Select{Pos: ref.Pos, Items: items, From: r.give(aliasOf(ref), table.Shape.Schema, rows)})
	return result.Rows, err
}

func checkReturning(items []syntax.SelectItem) error {
	for _, item := range items {
		if err := checkPerRow(item.Expr, "RETURNING"); err != nil {
			return err
		}
	}
	return nil
}

// joinAndReturn is join for a statement whose RETURNING may read the rows of FROM that it matched.
// The join carries those columns along, and the items are computed from them and the rows as written.
func (r *reader) joinAndReturn(table *relation, st *syntax.Update, set setList) ([]batch.Change, Rows, error) {
	if err := checkReturning(st.Returning); err != nil {
		return nil, Rows{}, err
	}
	if itemsHaveSubquery(st.Returning) {
		return nil, Rows{}, sqlerr.Unsupported("a subquery in RETURNING together with FROM or USING").At(st.Returning[0].Expr.Position())
	}
	named, err := r.plan(&syntax.Select{Pos: st.Pos, Items: st.Returning, From: joinedFrom(st)}, nil)
	if err != nil {
		return nil, Rows{}, err
	}
	carrier := carrier{reader: r, table: table, st: st, width: len(table.Shape.Schema)}
	exprs, err := carrier.bind()
	if err != nil {
		return nil, Rows{}, err
	}
	changes, extras, err := r.join(table, st, set, carrier.items)
	if err != nil {
		return nil, Rows{}, err
	}
	schema, parts := named.plan.Shape.Schema, newRows(changes)
	for i, rows := range parts {
		parts[i] = &batch.Batch{Len: rows.Len}
		if parts[i].Cols, err = r.evalAll(exprs, &batch.Batch{Len: rows.Len, Cols: slices.Concat(rows.Cols, extras[i])}); err != nil {
			return nil, Rows{}, err
		}
	}
	rows := batch.Concat(schema.Types(), parts)
	return changes, event.NewRows(&schema, rows, batch.All(rows.Len)), nil
}

// carrier binds RETURNING against the table's columns, followed by those of the items that it collects.
type carrier struct {
	*reader
	table *relation
	st    *syntax.Update
	items []syntax.SelectItem
	width int
}

func (c *carrier) bind() (exprs []*scalar.Expr, err error) {
	schema, alias := c.table.Shape.Schema, aliasOf(c.st.Table)
	scope := c.scope(c.table, alias)
	scope.Intercept = func(e syntax.Expr) (*scalar.Expr, error) {
		ref, ok := e.(*syntax.ColumnRef)
		if !ok || ref.Table == alias || ref.Table == "" && schema.Index(ref.Name) >= 0 {
			return nil, nil
		}
		columns, err := c.carry(ref)
		if err != nil {
			return nil, err
		}
		return columns[0], nil
	}
	for _, item := range c.st.Returning {
		star, ok := item.Expr.(*syntax.Star)
		if !ok {
			e, err := scope.BindValue(item.Expr)
			if err != nil {
				return nil, err
			}
			exprs = append(exprs, e)
			continue
		}
		columns, err := c.carry(star)
		if err != nil {
			return nil, err
		}
		if star.Table == "" || star.Table == alias { // it starts with the table's columns, of which the join has the old values
			for i, column := range schema {
				columns[i] = scalar.NewColumn(i, column.Type)
			}
		}
		exprs = append(exprs, columns...)
	}
	return exprs, nil
}

// carry has the join give a column or a star, and returns what reads it.
func (c *carrier) carry(e syntax.Expr) (columns []*scalar.Expr, err error) {
	item := syntax.SelectItem{Expr: e}
	p, err := c.plan(&syntax.Select{Pos: c.st.Pos, Items: []syntax.SelectItem{item}, From: joinedFrom(c.st)}, nil)
	if err != nil {
		return nil, err
	}
	for _, column := range p.plan.Shape.Schema {
		columns = append(columns, scalar.NewColumn(c.width, column.Type))
		c.width++
	}
	c.items = append(c.items, item)
	return columns, nil
}
