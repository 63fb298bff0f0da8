package scalar

import "github.com/viewd-db/viewd/internal/sqlerr"

// A Brake is asked whether an evaluation may go on: before each operation, between rows that are large, and within
// the functions whose work can be the product of their arguments' lengths. An error gives the whole evaluation up,
// by a panic with an *sqlerr.Error. A nil Brake stops nothing.
type Brake func() error

// brakeWork is about how many bytes are gone through between two questions to a Brake.
const brakeWork = 1 << 20

// Check asks, and panics with the error.
func (b Brake) Check() {
	if b == nil {
		return
	}
	if err := b(); err != nil {
		panic(sqlerr.From(err))
	}
}

// Paced returns a comparison that also checks a brake now and then, so that a sort can be given up.
func Paced[T any](brake Brake, compare func(a, b T) int) func(a, b T) int {
	if brake == nil {
		return compare
	}
	var calls uint8
	return func(a, b T) int {
		if calls++; calls == 0 {
			brake.Check()
		}
		return compare(a, b)
	}
}

// isHeavy reports whether a kernel has so much to read that it should ask the brake at each row.
func isHeavy(args []operand) bool {
	work := 0
	for i := range args {
		if arg := &args[i]; arg.Len == 1 {
			work += len(arg.Data) * len(arg.rows)
		} else {
			work += len(arg.Data)
		}
	}
	return work > brakeWork
}

// pace comes before each row of a kernel that may read text.
func (c *call) pace() {
	if c.heavy {
		c.brake.Check()
	}
}

// braked2 is lift2 for a function that asks the brake itself.
func braked2[A, B, R native](f func(Brake, A, B) (R, error)) kernel {
	return func(c *call) { run2(c, func(a A, b B) (R, error) { return f(c.brake, a, b) }) }
}
