package views

import (
	"math"
	"slices"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/simd"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// clockTest adds a column with the result of a comparison with the clock, such as seen > now() - INTERVAL '1 minute'.
//
// The bound never falls, so each row's result changes once at most: when the bound passes its value.
// Only the rows that wait for that are kept, in the order of their values, and a step touches only those that are passed.
// What is passed needs no state even if it is deleted later, since its result follows from its value.
type clockTest struct {
	flowShape
	input  node
	test   *scalar.Expr // an OpClock
	extent extent       // finite if the rows that it has passed go no further
}

func newClockTest(input node, test *scalar.Expr) *clockTest {
	from := input.shape()
	n := &clockTest{input: input, test: test}
	n.Schema, n.Key, n.net = append(slices.Clip(from.Schema), types.Column{Name: describe(test, from.Schema), Type: test.Type}), from.Key, true
	return n
}

// holdsOncePassed reports whether a test goes from false to true, and not the other way.
func holdsOncePassed(test *scalar.Expr) bool { return test.Compare.Holds(-1) }

// margin is how far beyond a value the bound must be to have passed it.
func (n *clockTest) margin() int64 {
	return int64(types.Bit(n.test.Compare == simd.Lt || n.test.Compare == simd.Ge))
}

func (n *clockTest) start(b *builder) operator {
	o := &clockOperator{clockTest: n, from: b.start(n.input), waiting: state.NewAgenda(n.input.shape().Schema.Types()), due: state.Never}
	o.passed = n.test.Bound.At(0) - n.margin()
	b.clocks = append(b.clocks, o)
	return o
}

type clockOperator struct {
	*clockTest
	from    operator
	waiting *state.Agenda
	passed  int64 // the greatest value that the bound has passed
	first   int64 // the least value that waits
	due     int64 // when the bound will pass that
}

// ReadsClock reports whether the result may change with time alone.
func (p *Plan) ReadsClock() bool { return len(p.Start(0).clocks) > 0 }

// Due returns the first time at which a step with no changes may give some. It is later than the last step's Now, and may be state.Never.
func (f *Flow) Due() int64 {
	due := int64(state.Never)
	for _, o := range f.clocks {
		due = min(due, o.due)
	}
	return due
}

func (o *clockOperator) step(s *step) (out []batch.Change) {
	in := o.from.step(s)
	if len(in) == 0 && s.now < o.due {
		return nil
	}
	if !o.input.shape().net {
		in = state.Sum(in, o.Key)
	}
	// Old rows go with the results that they had, and new ones come with those of now. So no row changes twice.
	s.run.Run("clock", 1, func(int) {
		out = make([]batch.Change, len(in))
		for i, c := range in {
			out[i].Old = o.take(c.Old, -1, s.interrupt)
		}
		out = o.moveTo(s.now, out)
		for i, c := range in {
			out[i].New = o.take(c.New, 1, s.interrupt)
		}
		o.findDue(s.now)
	})
	return out
}

// take returns rows, which may be nil, with their results, and adds or removes those that wait.
// A row whose value fails has none; the expression that reads the result reports that.
func (o *clockOperator) take(rows *batch.Batch, weight int64, brake scalar.Brake) *batch.Batch {
	if rows == nil {
		return nil
	}
	values, _ := o.test.Args[0].Eval(rows, batch.All(rows.Len), brake)
	results := batch.NewVector(o.test.Type, rows.Len)
	for row, value := range values.Ints()[:rows.Len] {
		if values.IsNull(row) {
			results.SetNull(row)
			continue
		}
		if results.Bits().Set(row, (value <= o.passed) == holdsOncePassed(o.test)); value > o.passed {
			o.waiting.Add(value, rows, row, weight)
		}
	}
	return withColumn(rows, results)
}

func withColumn(rows *batch.Batch, column batch.Vector) *batch.Batch {
	return &batch.Batch{Len: rows.Len, Cols: append(slices.Clip(rows.Cols), column)}
}

// moveTo appends an update for each row that the bound passes on its way to a time.
func (o *clockOperator) moveTo(now int64, out []batch.Change) []batch.Change {
	o.passed = max(o.passed, o.test.Bound.At(now)-o.margin())
	for _, rows := range o.waiting.TakeUpTo(o.passed) {
		with := func(result bool) *batch.Batch {
			return withColumn(rows, batch.Repeat(types.Value{Type: o.test.Type, Bool: result}, rows.Len))
		}
		out = append(out, batch.Change{Old: with(!holdsOncePassed(o.test)), New: with(holdsOncePassed(o.test))})
	}
	return out
}

func (o *clockOperator) findDue(now int64) {
	first, ok := o.waiting.First()
	if ok && first == o.first && o.due != state.Never {
		return
	}
	if o.first, o.due = first, state.Never; ok && first < math.MaxInt64 {
		if at, ok := o.test.Bound.Reaches(first+o.margin(), now); ok {
			o.due = at
		}
	}
}

func (o *clockOperator) explain() Operator {
	return Operator{
		Name: "Clock", Detail: describe(o.test, o.input.shape().Schema),
		Rows: o.waiting.Len(), Bytes: o.waiting.Size(), Inputs: []Operator{o.from.explain()}, extent: o.extent,
	}
}
