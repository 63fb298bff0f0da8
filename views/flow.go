package views

import (
	"slices"
	"sync"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
)

// Flow maintains the result of a plan.
type Flow struct {
	// Loading may be set on a new flow while it is fed the rows that exist. Aggregates and windows, whose results
	// each piece would only change again, then hold them back until the first step without it.
	Loading bool
	// Frontiers are those of each of the plan's Scans, as they stand once the next step's changes are made.
	// While it is nil, nothing is closed or let go. A flow must be stepped when they move, even with no changes.
	Frontiers []state.Frontiers
	// Now is the time of the next step, in microseconds. It must not go back. A flow must be stepped once it is Due.
	Now int64
	// Timer, if set, reads a clock in any unit. It serves Explain alone.
	Timer func() int64
	// Brake, if set, is asked now and then whether a step may go on, given what it has Made so far. It may be asked on any reactor.
	Brake func(made int) error
	// Interrupt, if set, is asked far more often, while expressions are evaluated. It too may be asked on any reactor.
	Interrupt scalar.Brake

	root    *metered
	net     bool
	sides   []*storedSide
	clocks  []*clockOperator
	catches map[*flowShape]bool
	brake   brake
	awaits  bool
}

// Output is what one step changed.
type Output struct {
	Changes []batch.Change
	// Net says that the changes need no summing up; see state.Store.Apply.
	Net bool
	// Faults are the rows that could not be computed and are left out of the result.
	Faults []Fault
	// Err says that the step was given up, by the brake or by a panic. The flow is then good only to be released.
	Err error
}

// Start returns a flow over empty inputs, with its state in the given number of partitions.
// Its first step also gives the rows that the result has when the inputs are empty.
func (p *Plan) Start(parts int) *Flow {
	f, b := &Flow{net: p.root.shape().net}, newBuilder(parts)
	b.interrupt = func() error {
		if f.Interrupt == nil {
			return nil
		}
		return f.Interrupt()
	}
	f.root = &metered{operator: p.root.start(b)}
	f.sides, f.clocks, f.catches = b.sides, b.clocks, b.catches
	return f
}

// Step takes the net change of each of the plan's Scans.
func (f *Flow) Step(run state.Runner, inputs [][]batch.Change) (out Output) {
	defer sqlerr.Contain(&out.Err)
	f.brake.Runner, f.brake.ask = run, f.Brake
	f.brake.made.Store(0)
	s := step{run: &f.brake, interrupt: f.Interrupt, inputs: inputs, catches: f.catches, loading: f.Loading, now: f.Now, frontiers: f.Frontiers, timer: f.Timer}
	changes := f.root.step(&s)
	if f.awaits = s.awaits; s.isOverdrawn() {
		return Output{Err: f.brake.failure.Load()}
	}
	return Output{Changes: changes, Net: f.net, Faults: s.faults}
}

// Awaits reports whether the last step left results held back, which a later frontier alone will let out.
func (f *Flow) Awaits() bool { return f.awaits }

// Made returns how many bytes the last step's joins and set-returning functions made.
func (f *Flow) Made() int { return int(f.brake.made.Load()) }

// Size returns the bytes of the operators' state.
func (f *Flow) Size() int { return f.root.explain().size() }

func (o Operator) size() int {
	for _, input := range o.Inputs {
		o.Bytes += input.size()
	}
	return o.Bytes
}

// Operator describes one operator of a flow, and the state that it holds.
type Operator struct {
	Name, Detail string
	Rows, Bytes  int
	Inputs       []Operator
	// If it is Metered, Gave is the changed rows that it has put out, and Took is the Timer's time for it and its inputs.
	Metered    bool
	Gave, Took int64
	// Growth is set if the operator's state has no bound. An operator sets it as if its inputs never ended,
	// and Explain clears it where they do.
	Growth *Growth

	extent extent
	passes int // how many of the first inputs it keeps nothing of
}

// Explain describes the flow, from the operator that gives its result down to its scans.
func (f *Flow) Explain() Operator {
	root := f.root.explain()
	root.settleGrowth(map[string]bool{})
	return root
}

// An operator turns the changes of its inputs, which it steps itself, into those of its output.
type operator interface {
	step(*step) []batch.Change
	explain() Operator
	memory() memory
}

type step struct {
	run       *brake
	interrupt scalar.Brake
	inputs    [][]batch.Change
	loading   bool
	now       int64
	timer     func() int64
	frontiers []state.Frontiers
	awaits    bool                // see Flow.Awaits
	catches   map[*flowShape]bool // the nodes whose failures go to caught

	mu     sync.Mutex // taken only when a row fails
	faults []Fault
	caught map[*flowShape][]failedRows
}

// each applies a stateless operator to every change, keeping their order.
func (s *step) each(component string, in []batch.Change, apply func(batch.Change) []batch.Change) []batch.Change {
	out := make([][]batch.Change, len(in))
	s.run.Run(component, len(in), func(i int) { out[i] = apply(in[i]) })
	return slices.Concat(out...)
}
