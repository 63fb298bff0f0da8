package filter

import (
	"cmp"

	"github.com/viewd-db/viewd/filter/internal/exprlang"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// Ring1Predicate is the part of a filter that the dispatcher checks, on the rows that Ring 0 let through.
// It never changes, so goroutines may share it.
type Ring1Predicate struct {
	expr     *scalar.Expr        // what is SQL, or nil
	programs []*exprlang.Program // what is Expr, checked after that
}

// Select appends the rows of sel that pass to dst, which is empty and may be sel[:0].
// A row on which the predicate fails is left out, and the first such failure is returned.
// If it is given up for them all, as by the brake, which may be nil, sqlerr.IsAbandoned holds for that.
func (p *Ring1Predicate) Select(rows *batch.Batch, sel, dst []int32, brake scalar.Brake) (passed []int32, first error) {
	passed = dst // if it panics
	defer sqlerr.Abandon(&first)
	if p.expr != nil {
		passed, failures := p.expr.Select(rows, sel, dst, brake)
		if len(failures) > 0 {
			first = failures[0].Err
		}
		sel, dst = passed, passed[:0]
	}
	for _, program := range p.programs {
		passed, err := program.Select(rows, sel, dst, brake)
		sel, dst, first = passed, passed[:0], cmp.Or(first, err)
	}
	return sel, first
}
