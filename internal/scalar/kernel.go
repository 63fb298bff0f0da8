package scalar

import (
	"slices"
	"sync/atomic"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/decimal"
	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// maxTextBytes bounds one text value that an expression computes.
const maxTextBytes = 64 << 20

var errTextTooLong = sqlerr.New(sqlerr.LimitExceeded, "text value is longer than the limit of %d MiB", maxTextBytes>>20)

// A kernel fills in c.out for the rows that are not NULL there already.
// The lifters below make one from a plain function of single values.
type kernel func(c *call)

// call is one run of a kernel.
type call struct {
	args []operand
	out  batch.Vector  // starts as zeros, and NULL wherever an argument of a strict function is
	memo *atomic.Value // see preparation
	errs []error       // by position in out; nil until one fails
	room [2]operand    // backs args

	brake Brake
	heavy bool // see pace
}

func (ev *evaluator) call(e *Expr, sel []int32) batch.Vector {
	c := &call{out: batch.NewVector(e.Type, len(sel)), memo: e.memo, brake: ev.brake}
	c.args = c.room[:0]
	for i, arg := range e.Args {
		c.args = append(c.args, ev.operand(arg, sel))
		c.args[i].Type = arg.Type // it may have been relabelled
		if !e.fn.seesNull {
			c.args[i].passNulls(&c.out)
		}
	}
	c.heavy = c.brake != nil && isHeavy(c.args)
	e.fn.kernel(c)
	for i, err := range c.errs {
		if err != nil {
			ev.fail(sel[i], err)
		}
	}
	return c.out
}

func (c *call) fail(i int, err error) {
	if c.errs == nil {
		c.errs = make([]error, c.out.Len)
	}
	c.errs[i] = err
	c.out.SetNull(i)
}

// native is the Go type of a value in each layout.
type native interface {
	bool | int64 | float64 | decimal.Decimal | string
}

// read returns an argument as a slice, and the position in it of each row's value.
func read[T native](o *operand) (values []T, rows []int32) {
	switch p := any(&values).(type) {
	case *[]bool:
		*p, rows = unpack(o, o.Bits().Get)
	case *[]string:
		*p, rows = unpack(o, o.Text)
	default:
		values, rows = words[T](&o.Vector), o.rows
	}
	return values, rows
}

// unpack lists the values of a layout that is no slice of them.
func unpack[T any](o *operand, get func(int) T) ([]T, []int32) {
	if o.Len == 1 {
		return []T{get(0)}, o.rows
	}
	values := make([]T, len(o.rows))
	for i, row := range o.rows {
		values[i] = get(int(row))
	}
	return values, batch.All(len(values))
}

// words returns the values of a vector in place. T is neither bool nor string.
func words[T native](v *batch.Vector) (values []T) {
	switch p := any(&values).(type) {
	case *[]int64:
		*p = v.Ints()
	case *[]float64:
		*p = v.Floats()
	case *[]decimal.Decimal:
		*p = v.Decimals()
	}
	return values
}

// results returns a slice for the kernel's results, to be given to store once filled. T is not string.
func results[T native](c *call) []T {
	if c.out.Type.Layout() == types.Bits {
		return make([]T, c.out.Len)
	}
	return words[T](&c.out)
}

func store[T native](c *call, values []T) {
	if bools, ok := any(values).([]bool); ok {
		for i, b := range bools {
			mark(c.out.Bits(), i, b)
		}
	}
}

// The loops of the lifters are functions of their own. A closure would be copied into the package's
// initializer along with the tables, and the compiler then inlines nothing in it.

// lift1 makes a kernel of a function with one argument and a result other than text.
func lift1[A, R native](f func(A) (R, error)) kernel { return func(c *call) { run1(c, f) } }

func run1[A, R native](c *call, f func(A) (R, error)) {
	a, rows := read[A](&c.args[0])
	out, valid := results[R](c), c.out.Valid
	for i, row := range rows {
		if valid != nil && !valid.Get(i) {
			continue
		}
		c.pace()
		if r, err := f(a[row]); err != nil {
			c.fail(i, err)
		} else {
			out[i] = r
		}
	}
	store(c, out)
}

// lift2 is lift1 for two arguments.
func lift2[A, B, R native](f func(A, B) (R, error)) kernel { return func(c *call) { run2(c, f) } }

func run2[A, B, R native](c *call, f func(A, B) (R, error)) {
	a, aRows := read[A](&c.args[0])
	b, bRows := read[B](&c.args[1])
	out, valid := results[R](c), c.out.Valid
	for i, row := range aRows {
		if valid != nil && !valid.Get(i) {
			continue
		}
		c.pace()
		if r, err := f(a[row], b[bRows[i]]); err != nil {
			c.fail(i, err)
		} else {
			out[i] = r
		}
	}
	store(c, out)
}

// total is lift1 for a function that can't fail, and so may as well be given what lies under a NULL.
func total[A, R native](f func(A) R) kernel { return func(c *call) { runTotal(c, f) } }

func runTotal[A, R native](c *call, f func(A) R) {
	a, rows := read[A](&c.args[0])
	out := results[R](c)
	for i, row := range rows {
		c.pace()
		out[i] = f(a[row])
	}
	store(c, out)
}

// liftText1 makes a kernel of a function that appends its text result to dst.
func liftText1[A native](f func(dst []byte, a A) []byte) kernel {
	return func(c *call) {
		a, rows := read[A](&c.args[0])
		c.writeText(func(dst []byte, i int) ([]byte, error) { return f(dst, a[rows[i]]), nil })
	}
}

// liftText2 is liftText1 for two arguments, and a function that may fail.
func liftText2[A, B native](f func(dst []byte, a A, b B) ([]byte, error)) kernel {
	return func(c *call) {
		a, aRows := read[A](&c.args[0])
		b, bRows := read[B](&c.args[1])
		c.writeText(func(dst []byte, i int) ([]byte, error) { return f(dst, a[aRows[i]], b[bRows[i]]) })
	}
}

// liftText3 is liftText2 for three arguments.
func liftText3[A, B, C native](f func(dst []byte, a A, b B, c C) ([]byte, error)) kernel {
	return func(c *call) {
		first, firstRows := read[A](&c.args[0])
		second, secondRows := read[B](&c.args[1])
		third, thirdRows := read[C](&c.args[2])
		c.writeText(func(dst []byte, i int) ([]byte, error) {
			return f(dst, first[firstRows[i]], second[secondRows[i]], third[thirdRows[i]])
		})
	}
}

// writeText fills a text result with what write appends for each row that is not NULL.
func (c *call) writeText(write func(dst []byte, i int) ([]byte, error)) {
	const usualBytes, sampleRows = 8, 32 // the first rows tell how much room the rest will need
	out := &c.out
	out.Data = make([]byte, 0, usualBytes*min(out.Len, 2*sampleRows))
	for i := range out.Len {
		if !out.IsNull(i) {
			c.pace()
			switch data, err := write(out.Data, i); {
			case err != nil:
				c.fail(i, err)
			case len(data)-len(out.Data) > maxTextBytes:
				c.fail(i, errTextTooLong)
			default:
				out.Data = data
			}
		}
		if out.Words[i+1] = uint64(len(out.Data)); len(out.Data) >= memory.Large {
			c.checkGrowth(i+1 < out.Len)
		} else if i+1 == sampleRows && len(out.Data) < sampleRows<<10 {
			out.Data = slices.Grow(out.Data, len(out.Data)*(out.Len-sampleRows)/sampleRows*9/8)
		}
	}
}

// maxGrowthBytes bounds how much more text a kernel gives for one batch than it was given.
const maxGrowthBytes = 256 << 20

// checkGrowth gives up the whole evaluation, by a panic. Failing only the later rows would make a row's value depend on its batch.
func (c *call) checkGrowth(moreRows bool) {
	growth := len(c.out.Data)
	for i := range c.args {
		growth -= len(c.args[i].Data)
	}
	if growth > maxGrowthBytes {
		panic(sqlerr.New(sqlerr.LimitExceeded, "an expression makes more than %d MiB of text for one batch of rows", maxGrowthBytes>>20))
	}
	// There must be room for one more row. Growing by no more than that would copy a large result again and again.
	if data := c.out.Data; moreRows && cap(data)-len(data) < maxTextBytes {
		room := maxTextBytes + min(len(data), maxGrowthBytes-growth)
		c.out.Announce(room)
		c.out.Data = slices.Grow(data, room)
	}
}

// negated makes the kernel of the opposite test.
func negated(k kernel) kernel {
	return func(c *call) {
		k(c)
		for w := range c.out.Words {
			c.out.Words[w] = ^c.out.Words[w]
		}
	}
}
