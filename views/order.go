package views

import (
	"cmp"
	"math"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

type sortKey struct {
	column           int
	desc, nullsFirst bool
}

// page is OFFSET and LIMIT, as the positions of the first row wanted and of the first one after.
type page struct {
	start, end int
	withTies   bool
}

const noLimit = math.MaxInt32

var wholePage = page{end: noLimit}

func (p page) isAll() bool { return p.start == 0 && p.end == noLimit }

func (p *planner) page(q *syntax.Select) (page, error) {
	offset, err := p.count(q.Offset, "OFFSET", sqlerr.InvalidOffset, 0)
	if err != nil {
		return page{}, err
	}
	limit, err := p.count(q.Limit, "LIMIT", sqlerr.InvalidLimit, noLimit)
	return page{offset, min(offset+limit, noLimit), q.WithTies}, err
}

func (p *planner) count(e syntax.Expr, clause, code string, absent int) (int, error) {
	if e == nil {
		return absent, nil
	}
	scope := scalar.Scope{Params: p.env.Params, Now: p.env.Now, Claims: p.env.Claims, Brake: p.env.Brake}
	n, err := scope.AssignedValue(e, types.Column{Name: clause, Type: types.Bigint.Type()})
	switch {
	case err != nil && sqlerr.From(err).Code == sqlerr.UndefinedColumn:
		return 0, sqlerr.New(sqlerr.InvalidColumnReference, "argument of %s must not name a column", clause).At(sqlerr.From(err).Position)
	case err != nil && sqlerr.From(err).Code == sqlerr.DatatypeMismatch:
		return 0, sqlerr.New(sqlerr.DatatypeMismatch, "argument of %s must be a number", clause).At(e.Position())
	case err != nil:
		return 0, err
	case n.Null:
		return absent, nil
	case n.Int < 0:
		return 0, sqlerr.New(code, "%s must not be negative", clause).At(e.Position())
	}
	return int(min(n.Int, noLimit)), nil
}

// arrange sorts rows and returns those of a page.
func arrange(rows *batch.Batch, order []sortKey, p page, brake scalar.Brake) *batch.Batch {
	if len(order) == 0 && p.start == 0 && p.end >= rows.Len {
		return rows
	}
	sorted := slices.Clone(batch.All(rows.Len))
	slices.SortFunc(sorted, scalar.Paced(brake, func(i, j int32) int {
		for _, key := range order {
			if c := key.compare(&rows.Cols[key.column], int(i), int(j)); c != 0 {
				return c
			}
		}
		return cmp.Compare(i, j)
	}))
	return rows.Take(sorted[min(p.start, rows.Len):min(p.end, rows.Len)])
}

func (k sortKey) compare(v *batch.Vector, i, j int) int {
	if a, b := v.IsNull(i), v.IsNull(j); a || b {
		return cmp.Compare(types.Bit(a != k.nullsFirst), types.Bit(b != k.nullsFirst))
	}
	if k.desc {
		i, j = j, i
	}
	return types.Compare(v.Value(i), v.Value(j))
}
