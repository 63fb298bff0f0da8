package scalar

import (
	"slices"
	"strconv"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/datetime"
	"github.com/viewd-db/viewd/internal/decimal"
	"github.com/viewd-db/viewd/internal/types"
)

// consent is how plainly a cast must be asked for. Each level allows the casts of those before it.
type consent uint8

const (
	implicit   consent = iota // wherever another type is needed
	assignment                // on storing in a column
	explicit                  // only with CAST or ::
)

type castKey struct{ from, to types.ID }

type cast struct {
	needs consent
	fn    *function // nil if the values stay as they are
}

var casts = indexCasts(basicCasts, jsonCasts)

// basicCasts leaves out the casts to and from text that findCast supplies, but for those with a quicker kernel.
var basicCasts = []castRule{
	{tBool, tInt, explicit, total(func(b bool) int64 { return int64(types.Bit(b)) })},
	{tInt, tBool, explicit, total(func(i int64) bool { return i != 0 })},

	{tSmallint, tInt, implicit, nil},
	{tSmallint, tBigint, implicit, nil},
	{tSmallint, tNumeric, implicit, total(decimal.FromInt)},
	{tSmallint, tReal, implicit, total(intToReal)},
	{tSmallint, tDouble, implicit, total(intToFloat)},
	{tInt, tSmallint, assignment, lift1(toSmallint)},
	{tInt, tBigint, implicit, nil},
	{tInt, tReal, implicit, total(intToReal)},
	{tInt, tNumeric, implicit, total(decimal.FromInt)},
	{tInt, tDouble, implicit, total(intToFloat)},
	{tBigint, tSmallint, assignment, lift1(toSmallint)},
	{tBigint, tReal, implicit, total(intToReal)},
	{tBigint, tInt, assignment, lift1(toInteger)},
	{tBigint, tNumeric, implicit, total(decimal.FromInt)},
	{tBigint, tDouble, implicit, total(intToFloat)},
	{tNumeric, tSmallint, assignment, lift1(decimalToSmallint)},
	{tNumeric, tReal, implicit, lift1(decimalToReal)},
	{tNumeric, tInt, assignment, lift1(decimalToInteger)},
	{tNumeric, tBigint, assignment, lift1(decimal.Decimal.Int64)},
	{tNumeric, tDouble, implicit, lift1(decimalToFloat)},
	{tReal, tSmallint, assignment, lift1(floatToSmallint)},
	{tReal, tInt, assignment, lift1(floatToInteger)},
	{tReal, tBigint, assignment, lift1(floatToBigint)},
	{tReal, tNumeric, assignment, lift1(realToDecimal)},
	{tReal, tDouble, implicit, nil},
	{tDouble, tSmallint, assignment, lift1(floatToSmallint)},
	{tDouble, tReal, assignment, lift1(toReal)},
	{tDouble, tInt, assignment, lift1(floatToInteger)},
	{tDouble, tBigint, assignment, lift1(floatToBigint)},
	{tDouble, tNumeric, assignment, lift1(decimal.FromFloat)},

	{tDate, tTimestamp, implicit, lift1(datetime.DateToTimestamp)},
	{tDate, tTimestamptz, implicit, lift1(datetime.DateToTimestamp)},
	{tTimestamp, tDate, assignment, total(datetime.TimestampToDate)},
	{tTimestamp, tTimestamptz, implicit, nil},
	{tTimestamptz, tDate, assignment, total(datetime.TimestampToDate)},
	{tTimestamptz, tTimestamp, assignment, nil},
	{tTimestamp, tTime, assignment, rowwise(timeOfTimestamp)},
	{tTimestamptz, tTime, assignment, rowwise(timeOfTimestamp)},
	{tTime, tInterval, implicit, liftText1(func(dst []byte, micros int64) []byte {
		return types.AppendIntervalValue(dst, datetime.Interval{Micros: micros})
	})},
	{tInterval, tTime, assignment, total(func(s string) int64 { return datetime.TimeOfDay(types.IntervalOf(s).Micros) })},

	{tBool, tText, assignment, liftText1(strconv.AppendBool)},
	{tInt, tText, assignment, liftText1(appendInt)},
	{tBigint, tText, assignment, liftText1(appendInt)},
	{tNumeric, tText, assignment, liftText1(appendDecimal)},
	{tDouble, tText, assignment, liftText1(types.AppendFloat)},
	{tDate, tText, assignment, liftText1(datetime.AppendDate)},
	{tTimestamp, tText, assignment, liftText1(datetime.AppendTimestamp)},
	{tTimestamptz, tText, assignment, liftText1(datetime.AppendTimestamptz)},

	{tText, tVarchar, implicit, nil},
	{tVarchar, tText, implicit, nil},
}

type castRule struct {
	from, to types.ID
	needs    consent
	kernel   kernel // nil if the values stay as they are
}

func indexCasts(lists ...[]castRule) map[castKey]cast {
	index := map[castKey]cast{}
	for _, rule := range slices.Concat(lists...) {
		c := cast{needs: rule.needs}
		if rule.kernel != nil {
			c.fn = &function{name: castName, kernel: rule.kernel}
		}
		index[castKey{rule.from, rule.to}] = c
	}
	return index
}

// findCast returns the cast between two types that are not both arrays. Every type has one to and from text.
func findCast(from, to types.ID) (cast, bool) {
	if c, ok := casts[castKey{from, to}]; ok || from == to {
		return c, true
	}
	switch {
	case isString(from):
		return cast{explicit, &parseText}, true
	case to == tVarchar:
		return findCast(from, tText)
	case to == tText:
		return cast{assignment, &printText}, true
	}
	return cast{}, false
}

func canCast(from, to types.ID, given consent) bool {
	if from.IsArray() && to.IsArray() {
		from, to = from.Elem(), to.Elem()
	}
	c, ok := findCast(from, to)
	return from == types.Unknown || ok && c.needs <= given
}

// The names of the functions that cast. One that cuts text gives other results, so its Expr needs another String.
const (
	castName = "cast"
	cutName  = "cut"
)

// These casts take the modifiers from the type of their result.
var (
	parseText = function{name: castName, kernel: func(c *call) {
		c.eachRow(func(args []types.Value) (types.Value, error) { return types.Parse(c.out.Type, args[0].Text) })
	}}
	printText = function{name: castName, kernel: func(c *call) {
		a := &c.args[0]
		c.writeText(func(dst []byte, i int) ([]byte, error) { return a.Value(int(a.rows[i])).Append(dst), nil })
	}}
	fitNumeric = function{name: castName, kernel: func(c *call) {
		precision, scale := int(c.out.Type.Precision), int(c.out.Type.Scale)
		run1(c, func(d decimal.Decimal) (decimal.Decimal, error) { return d.Fit(precision, scale) })
	}}
	fitSeconds = function{name: castName, kernel: func(c *call) { run1(c, c.out.Type.Round) }}
	fitVarchar = function{name: castName, kernel: parseText.kernel}
	cutVarchar = function{name: cutName, kernel: func(c *call) {
		liftText1(func(dst []byte, s string) []byte { return append(dst, s[:skipChars(s, int64(c.out.Type.Length))]...) })(c)
	}}
)

// castElements returns the cast of an array that applies each, an expression of column 0, to its elements.
func castElements(name string, each *Expr) *function {
	return &function{name: name, kernel: rowwise(func(args []types.Value) (types.Value, error) {
		column := batch.EmptyVector(args[0].Type.Elem(), 0)
		for element := range types.Elements(args[0].Type, args[0].Text) {
			column.AppendValue(element)
		}
		v, failures := each.Eval(&batch.Batch{Len: column.Len, Cols: []batch.Vector{column}}, batch.All(column.Len), nil)
		if failures != nil {
			return types.Value{}, failures[0].Err
		}
		elements := make([]types.Value, v.Len)
		for i := range elements {
			elements[i] = v.Value(i)
		}
		return types.Value{Text: string(types.AppendArray(nil, elements))}, nil
	})}
}

// timeOfTimestamp is NULL for an infinity.
func timeOfTimestamp(args []types.Value) (types.Value, error) {
	return types.Value{Int: datetime.TimeOfDay(args[0].Int), Null: datetime.IsInfinite(args[0].Int)}, nil
}
