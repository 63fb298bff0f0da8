package views

import (
	"cmp"
	"slices"

	"github.com/viewd-db/viewd/internal/datetime"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

const (
	// maxHops is the most windows of a HOP that one row may be in.
	maxHops = 1000
	// maxWindowDays bounds a size, a slide and a gap, so that sums of them cannot overflow.
	maxWindowDays = 36600
)

func windowColumns(time types.Type) types.Schema {
	return types.Schema{{Name: "window_start", Type: time.ID.Type()}, {Name: "window_end", Type: time.ID.Type()}}
}

// timeWindow binds TUMBLE, HOP or SESSION: the columns of the input, and then window_start and window_end.
func (p *planner) timeWindow(w *syntax.TimeWindow, outer *scope) (from, error) {
	f, err := p.from(w.Input, outer, nil)
	if err != nil {
		return from{}, err
	}
	time, err := p.windowTime(w, f.columns)
	if err != nil {
		return from{}, err
	}
	lengths := make([]int64, len(w.Lengths))
	for i, e := range w.Lengths {
		if lengths[i], err = p.windowLength(w, e); err != nil {
			return from{}, err
		}
	}
	g := grid{slide: lengths[0], size: lengths[len(lengths)-1]}
	if (g.size-1)/g.slide >= maxHops {
		return from{}, sqlerr.New(sqlerr.LimitExceeded, "the size of a HOP can be at most %d times its slide", maxHops).At(w.Position()).
			WithHint("Each row is counted in every window that holds it. The slide comes before the size.")
	}
	added := p.newColumns(windowColumns(time.Type))
	var session *sessionWindow
	if w.Kind == "SESSION" {
		session = &sessionWindow{w.Pos, time, g.size, added}
	} else {
		f.rows, p.windowBounds = newHopRel(f.rows, time, g, added), append(p.windowBounds, added...)
	}
	for _, id := range added {
		f.columns = append(f.columns, scopeColumn{name: p.columns[id].Name, id: id, session: session})
	}
	return f, f.realias(w)
}

// realias gives the columns of a window the names that it has for them, or else those of its input.
func (f from) realias(w *syntax.TimeWindow) error {
	alias, names := syntax.Name{Pos: w.Pos, Text: cmp.Or(w.Alias.Text, f.columns[0].table)}, make([]string, len(f.columns))
	for c, column := range f.columns {
		names[c] = column.name
	}
	err := rename(names, alias, w.Columns)
	for c := range f.columns {
		f.columns[c].table, f.columns[c].name = alias.Text, names[c]
	}
	return err
}

// windowTime returns the time column as a timestamp.
func (p *planner) windowTime(w *syntax.TimeWindow, columns []scopeColumn) (*scalar.Expr, error) {
	time, err := p.column(&scope{columns: columns}, w.Time)
	if err != nil {
		return nil, err
	}
	switch time.Type.ID {
	case types.Timestamp, types.Timestamptz:
		return time, nil
	case types.Date:
		return scalar.Convert(time, types.Timestamp.Type())
	}
	return nil, sqlerr.New(sqlerr.DatatypeMismatch, "the time column of %s must be a timestamp or a date, not %s", w.Kind, time.Type).
		At(w.Time.Position())
}

// windowLength returns a size, a slide or a gap in microseconds.
func (p *planner) windowLength(w *syntax.TimeWindow, written syntax.Expr) (int64, error) {
	refuse := func(code, must string) *sqlerr.Error {
		return sqlerr.New(code, "an interval of %s must %s", w.Kind, must).At(written.Position())
	}
	if contains(func(e syntax.Expr) bool { _, ok := e.(*syntax.ColumnRef); return ok || syntax.IsSubquery(e) }, written) {
		return 0, refuse(sqlerr.InvalidParameterValue, "be a constant")
	}
	e, err := (&scalar.Scope{Params: p.env.Params, Brake: p.env.Brake}).Bind(written)
	if err == nil && e.Type.ID == types.Unknown {
		e, err = scalar.Convert(e, types.Interval.Type())
	}
	switch {
	case err != nil:
		return 0, err
	case e.Type.ID != types.Interval:
		return 0, refuse(sqlerr.DatatypeMismatch, "be of type interval, not "+e.Type.String()).WithHint("Write it as INTERVAL '10 seconds'.")
	case e.Op != scalar.OpConst || e.Value.Null:
		return 0, refuse(sqlerr.InvalidParameterValue, "be a constant that is not NULL")
	}
	i := types.IntervalOf(e.Value.Text)
	days := int64(i.Days) + i.Micros/datetime.MicrosPerDay
	length := min(max(days, -1), maxWindowDays+2)*datetime.MicrosPerDay + i.Micros%datetime.MicrosPerDay
	switch {
	case i.Months != 0:
		return 0, refuse(sqlerr.InvalidParameterValue, "have no months or years").
			WithHint("Their lengths vary. Use days, or GROUP BY date_trunc('month', %s).", w.Time.Name)
	case length <= 0:
		return 0, refuse(sqlerr.InvalidParameterValue, "be greater than zero")
	case length > maxWindowDays*datetime.MicrosPerDay:
		return 0, refuse(sqlerr.InvalidParameterValue, "be at most "+spellLength(maxWindowDays*datetime.MicrosPerDay))
	}
	return length, nil
}

// hopRel joins each row to the windows that hold its time.
type hopRel struct {
	embedded
	input relation
	time  *scalar.Expr
	grid  grid
	ids   []int // of windowColumns
}

func newHopRel(input relation, time *scalar.Expr, g grid, added []int) relation {
	r := &hopRel{embedded{extending(input, added, time)}, input, time, g, added}
	if !isTimedScan(input) { // a window out of range is not worth catching, as in onlyMovesTime
		r.is.canFail = true
	}
	return r
}

func (r *hopRel) lower(p *planner, want request) flow {
	p.hops = append(p.hops, r)
	pushed, rest := want.pushDownTo(r.input.outline().columns)
	f, time := p.compute(p.lowerInput(r.input, pushed, rest, r.time), []*scalar.Expr{r.time})
	kept, at := wanted(idsOf(rest.needs(), f.key()), f.ids, f.positions(f.ids))
	n := &site{node: newHop(f.node, at, time[0], r.grid), ids: f.ids}
	return flow{n, slices.Concat(kept, r.ids)}.filter(rest.conditions)
}
