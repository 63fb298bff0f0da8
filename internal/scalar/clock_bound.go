package scalar

import (
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/datetime"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// Bound is a date or a timestamp that is computed from the clock alone, and never falls as that goes on.
// So a value that it has passed stays passed.
type Bound struct{ expr *Expr } // column 0 is the clock

// lastInstant is the start of the year 10000. To a Bound, the clock runs from 1970 until then.
const lastInstant = 253402300800e6

// newBound returns an error unless e, which has a moving clock in it, is a bound.
func newBound(e *Expr) (*Bound, error) {
	expr, err := rising(e)
	if err != nil {
		return nil, err
	}
	b := &Bound{expr}
	for _, now := range [...]int64{0, lastInstant} { // what is in range at both ends is so in between
		if _, failures := b.eval(now); failures != nil {
			return nil, failures[0].Err
		}
	}
	return b, nil
}

// rising returns e with a column in place of the clock, if it is known never to fall.
func rising(e *Expr) (_ *Expr, err error) {
	if e.fn == &movingClock {
		return NewColumn(0, e.Type), nil
	}
	varies := func(arg *Expr) bool { return arg.Op != OpConst }
	at := slices.IndexFunc(e.Args, varies)
	switch {
	case at < 0 || slices.ContainsFunc(e.Args[at+1:], varies) || e.Type.ID != tDate && !isTimestamp(e.Type.ID):
		return nil, errNotABound
	case e.keepsOrderOf(at) || followsClock(e, at):
	case e.Op == opCall && isOperator(e.fn.name):
		return nil, errMonths
	default:
		return nil, errNotABound
	}
	rewritten := *e
	rewritten.Args = slices.Clone(e.Args)
	rewritten.Args[at], err = rising(e.Args[at])
	return &rewritten, err
}

var (
	errNotABound = sqlerr.New(sqlerr.FeatureNotSupported, "a view can compare only with a time that follows from the clock alone and never goes back").
			WithHint("Use now() or current_date, with constant intervals, date_trunc or date_bin, and move the rest to the other side: " +
			"seen > now() - INTERVAL '1 minute', or seen + ttl > now().")
	errMonths = sqlerr.New(sqlerr.FeatureNotSupported, "a view cannot move now() by months or years: at the end of a month the result goes back").
			WithHint("Count in days, as in INTERVAL '30 days', or start from current_date.")
)

// followsClock reports whether e keeps the order of an argument that comes from the clock, beyond what keepsOrderOf knows.
func followsClock(e *Expr, at int) bool {
	if e.Op != opCall {
		return false
	}
	switch e.fn.name {
	case "+", "-": // by months, which may take two days to the same one
		return isMidnight(e.Args[at])
	case "date_trunc", dateForComparison.name: // no zone of today sets its clocks back into the day before
		return true
	case "timezone": // other zones do set them back
		return e.Args[0].Type.ID == tInterval || strings.EqualFold(e.Args[0].Value.Text, "UTC")
	}
	return false
}

// isMidnight reports whether e is known to have no time of day.
func isMidnight(e *Expr) bool {
	switch e = bare(e); {
	case e.Type.ID == tDate:
		return true
	case e.Op != opCall:
		return false
	case e.fn.name == castName:
		return isMidnight(e.Args[0])
	case e.fn.name == "date_trunc" && len(e.Args) == 2:
		field, err := datetime.ParseField(e.Args[0].Value.Text)
		if err != nil {
			return false
		}
		start, err := field.Truncate(datetime.MicrosPerDay - 1)
		return err == nil && start <= 0
	}
	return isOperator(e.fn.name) && isMidnight(e.Args[0]) && e.Args[1].Op == OpConst &&
		e.Args[1].Type.ID == tInterval && types.IntervalOf(e.Args[1].Value.Text).Micros == 0
}

func (b *Bound) eval(now int64) (batch.Vector, []Failure) {
	clock := batch.Repeat(types.Value{Type: tTimestamptz.Type(), Int: now}, 1)
	return b.expr.Eval(&batch.Batch{Len: 1, Cols: []batch.Vector{clock}}, batch.All(1), nil)
}

// At returns the bound at a time.
func (b *Bound) At(now int64) int64 {
	v, _ := b.eval(min(max(now, 0), lastInstant))
	return v.Ints()[0]
}

// Reaches returns the first time at which the bound, which is now below a value, is at least that. It reports whether there is one.
func (b *Bound) Reaches(value, now int64) (int64, bool) {
	// Most bounds keep pace with the clock. If this overflows, it is only a bad guess.
	if guess := now + (value - b.At(now)); guess > now && b.At(guess) >= value && b.At(guess-1) < value {
		return guess, true
	}
	early, late := now, int64(lastInstant)
	if b.At(late) < value {
		return 0, false
	}
	for late-early > 1 {
		if middle := early + (late-early)/2; b.At(middle) < value {
			early = middle
		} else {
			late = middle
		}
	}
	return late, true
}

func (b *Bound) String() string { return b.expr.Describe(func(int) string { return "now()" }) }
