package scalar

import (
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
)

// The functions that are not in the table.
var (
	aggregates = strings.Fields(`count sum avg min max bool_and bool_or every stddev stddev_pop stddev_samp variance var_pop
		var_samp string_agg array_agg jsonb_agg jsonb_object_agg percentile_cont percentile_disc first last`)
	windowFunctions = strings.Fields(`row_number rank dense_rank percent_rank cume_dist ntile lag lead
		first_value last_value nth_value`)
	conditionals = strings.Fields("coalesce nullif greatest least")
)

// IsAggregate reports whether name is that of an aggregate. Only Scope.Intercept can bind one.
func IsAggregate(name string) bool { return slices.Contains(aggregates, name) }

func (b *binder) call(e *syntax.Call) (*Expr, error) {
	pos := e.Position()
	if err := checkPlainCall(e); err != nil {
		return nil, err.At(pos)
	}
	if len(e.Args) == 0 && slices.Contains(clocks, e.Name) {
		return b.clock(e.Name, pos)
	}
	if len(e.Args) == 1 && slices.Contains(roundedClocks, e.Name) {
		if precision, ok := e.Args[0].(*syntax.Literal); ok && precision.Kind == syntax.Number {
			return b.roundedClock(e.Name, precision.Text, pos)
		}
	}
	if b.Now == nil && IsVolatile(e.Name) {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported,
			"%s is not supported here: a view or filter must give the same result for the same rows", e.Name).
			WithHint("Store the value in a column when the row is written, for example as its DEFAULT.").At(pos)
	}
	args, err := b.each(e.Args...)
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(claimReaders, e.Name):
		return b.claim(e, args)
	case e.Name == "coalesce" && len(args) > 0:
		return coalesce(args, e.Args)
	case (e.Name == "greatest" || e.Name == "least") && len(args) > 0:
		return extreme(e.Name, args, e.Args)
	case e.Name == "nullif" && len(args) == 2:
		return b.nullIf(args[0], args[1], pos)
	case e.Name == "age" && len(args) == 1:
		today, err := b.clock("current_date", pos)
		if err != nil {
			return nil, err
		}
		return b.apply(e.Name, pos, today, args[0])
	}
	return b.apply(e.Name, pos, args...)
}

// checkPlainCall refuses the calls that can't be computed from one row alone.
func checkPlainCall(e *syntax.Call) *sqlerr.Error {
	isWindow := slices.Contains(windowFunctions, e.Name)
	var decoration string
	switch {
	case e.Over != nil && (isWindow || IsAggregate(e.Name)):
		return sqlerr.New(sqlerr.WindowingError, "window function %s is not allowed here", e.Name).
			WithHint("A window function belongs in a select list or ORDER BY, and not inside another or an aggregate.")
	case isWindow && e.WithinGroup:
		return sqlerr.Unsupported(e.Name + " with WITHIN GROUP")
	case isWindow:
		return sqlerr.New(sqlerr.WrongObjectType, "window function %s requires an OVER clause", e.Name)
	case IsAggregate(e.Name):
		return sqlerr.New(sqlerr.GroupingError, "aggregate function %s is not allowed here", e.Name).
			WithHint("An aggregate belongs in a select list, HAVING or ORDER BY, and not inside another.")
	case IsSetReturning(e.Name):
		return misplacedSet(e.Name)
	case e.Name == "grouping":
		return sqlerr.New(sqlerr.GroupingError, "GROUPING is not allowed here").
			WithHint("It belongs in the select list, HAVING or ORDER BY of a query with GROUP BY.")
	case IsRecordReturning(e.Name):
		return sqlerr.Unsupported(e.Name+" outside FROM").WithHint("Write FROM %s(…) AS r(name type, …).", e.Name)
	case functions[e.Name] == nil && isLacking(e.Name):
		return lacking(e.Name)
	case functions[e.Name] == nil && !slices.Contains(clocks, e.Name) && !slices.Contains(conditionals, e.Name) && !slices.Contains(claimReaders, e.Name):
		return nil // that it does not exist matters more
	case e.Star:
		decoration = e.Name + "(*)"
	case e.Distinct:
		decoration = "DISTINCT"
	case e.WithinGroup:
		decoration = "WITHIN GROUP"
	case e.OrderBy != nil:
		decoration = "ORDER BY"
	case e.Filter != nil:
		decoration = "FILTER"
	case e.Over != nil:
		decoration = "OVER"
	default:
		return nil
	}
	return sqlerr.New(sqlerr.WrongObjectType, "%s specified, but %s is not an aggregate function", decoration, e.Name)
}
