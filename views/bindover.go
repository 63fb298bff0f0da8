package views

import (
	"fmt"

	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
)

// windows collects the window functions of a query. Those over the same ordering share an operator.
type windows struct {
	input clause // binds their arguments and orderings
	named map[string]*syntax.Window
	list  []*windowCalls
	byKey map[string]*windowCalls
}

type windowCalls struct {
	ordering
	calls []windowCall
	ids   []int
}

func (p *planner) newWindows(definitions []syntax.NamedWindow, s *scope) (*windows, error) {
	w := &windows{
		input: clause{planner: p, name: "window definitions and their functions' arguments", scope: s, stage: new(stage)},
		named: map[string]*syntax.Window{}, byKey: map[string]*windowCalls{},
	}
	for _, d := range definitions {
		if w.named[d.Name.Text] != nil {
			return nil, sqlerr.New(sqlerr.WindowingError, "window %q is already defined", d.Name.Text).At(d.Name.Position())
		}
		window, err := w.merge(d.Window)
		if err == nil {
			_, err = w.ordering(window)
		}
		if err != nil {
			return nil, err
		}
		w.named[d.Name.Text] = window
	}
	return w, nil
}

// merge returns a window with what it takes from the one that it names.
func (w *windows) merge(window *syntax.Window) (*syntax.Window, error) {
	name := window.Base.Text
	base := w.named[name]
	refuse := func(format string) (*syntax.Window, error) {
		return nil, sqlerr.New(sqlerr.WindowingError, format, name).At(window.Position())
	}
	switch {
	case name == "":
		return window, nil
	case base == nil:
		return nil, sqlerr.New(sqlerr.UndefinedObject, "window %q does not exist", name).At(window.Position())
	case window.Bare:
		return base, nil
	case len(window.PartitionBy) > 0:
		return refuse("cannot override PARTITION BY clause of window %q")
	case len(window.OrderBy) > 0 && len(base.OrderBy) > 0:
		return refuse("cannot override ORDER BY clause of window %q")
	case base.Frame != nil:
		return refuse("cannot copy window %q because it has a frame clause")
	}
	merged := *window
	if merged.PartitionBy = base.PartitionBy; len(merged.OrderBy) == 0 {
		merged.OrderBy = base.OrderBy
	}
	return &merged, nil
}

func (w *windows) ordering(window *syntax.Window) (o ordering, err error) {
	if max(len(window.PartitionBy), len(window.OrderBy)) > MaxColumns {
		return o, tooManyColumns()
	}
	binder := w.input.binder()
	for _, by := range window.PartitionBy {
		e, err := binder.BindValue(by)
		if err != nil {
			return o, err
		}
		o.partition = append(o.partition, e)
	}
	for _, by := range window.OrderBy {
		e, err := binder.BindValue(by.Expr)
		if err != nil {
			return o, err
		}
		o.order = append(o.order, orderExpr{e, by.Desc, by.NullsFirst})
	}
	return o, nil
}

func (o ordering) key() string {
	key := fmt.Append(nil, o.partition)
	for _, by := range o.order {
		key = fmt.Append(key, by.expr, by.desc, by.nullsFirst)
	}
	return string(key)
}

func (w *windows) call(e *syntax.Call) (*scalar.Expr, error) {
	window, err := w.merge(e.Over)
	if err != nil {
		return nil, err
	}
	o, err := w.ordering(window)
	if err != nil {
		return nil, err
	}
	call, err := bindWindowCall(e, window, o.order, w.input.binder())
	if err != nil {
		return nil, err
	}
	key := o.key()
	group := w.byKey[key]
	if group == nil {
		group = &windowCalls{ordering: o}
		w.byKey[key], w.list = group, append(w.list, group)
	}
	if len(group.calls) == MaxColumns || len(w.list) > maxParts {
		return nil, tooManyColumns().At(e.Position())
	}
	id := w.input.newColumn(e.Name, call.result)
	group.calls, group.ids = append(group.calls, call), append(group.ids, id)
	return w.input.ref(id), nil
}

// over returns the rows with a column for each window function.
func (w *windows) over(rows relation) relation {
	rows = w.input.stage.on(rows)
	for _, group := range w.list {
		rows = newWindowRel(rows, group.ordering, group.calls, group.ids)
	}
	return rows
}
