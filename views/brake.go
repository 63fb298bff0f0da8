package views

import (
	"sync/atomic"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
)

// brakeBytes is how much a step makes between two questions to its brake.
const brakeBytes = 1 << 20

// brake is a Runner that gives a step up, once a task has been stopped or has panicked. It does that by a panic
// of its own, in the step's goroutine, so that no operator gets a part of its input.
type brake struct {
	state.Runner
	ask     func(made int) error
	made    atomic.Int64
	failure atomic.Pointer[sqlerr.Error]

	task, contained func(int) // the second is bound once
}

// Run implements state.Runner.
func (b *brake) Run(component string, n int, task func(int)) {
	if b.contained == nil {
		b.contained = b.contain
	}
	b.task = task
	b.Runner.Run(component, n, b.contained)
	if b.task = nil; b.failure.Load() != nil {
		panic(b.failure.Load())
	}
}

func (b *brake) contain(i int) {
	defer func() {
		if value := recover(); value != nil {
			b.failure.CompareAndSwap(nil, sqlerr.Recovered(value))
		}
	}()
	if b.failure.Load() == nil {
		b.task(i)
	}
}

// charge counts what an operator made that gives many rows for one. It must then stop if the step is overdrawn.
func (s *step) charge(rows *batch.Batch) {
	s.interrupt.Check()
	b, size := s.run, int64(rows.Size()+rows.Len)
	if made := b.made.Add(size); b.ask != nil && made/brakeBytes != (made-size)/brakeBytes {
		if err := b.ask(int(made)); err != nil {
			b.failure.CompareAndSwap(nil, sqlerr.From(err))
		}
	}
}

func (s *step) isOverdrawn() bool { return s.run.failure.Load() != nil }
