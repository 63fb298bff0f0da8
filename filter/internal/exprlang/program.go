package exprlang

import (
	"errors"
	"reflect"
	"strings"

	"github.com/expr-lang/expr/vm"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// The bounds on one row. They are counted, never timed, so a row fails everywhere or nowhere.
const (
	// A step is a node run in a loop, or an element or bytesPerStep bytes given to an operation.
	maxSteps     = 100_000
	bytesPerStep = 16
	// maxMemory is the VM's own budget: the elements that it makes, and the bytes by which strings grow.
	maxMemory = 250_000
)

var (
	errNil    = errors.New("an operand is nil")
	errWork   = sqlerr.New(sqlerr.LimitExceeded, "the Expr filter takes more than %d steps", maxSteps)
	errMemory = sqlerr.New(sqlerr.LimitExceeded, "the Expr filter makes more than %d elements or bytes", maxMemory)
)

// Program is a condition for Expr's VM. It never changes, so goroutines may share it.
type Program struct {
	code *vm.Program
	key  string
}

// Key is the same for programs that differ only in spelling, and in how their constants were given.
func (p *Program) Key() string { return p.key }

// Select appends the rows of sel that pass to dst, which may be sel[:0]. A row on which the
// program fails is left out, and the first such failure is returned, unless a nil was its cause.
func (p *Program) Select(rows *batch.Batch, sel, dst []int32, brake scalar.Brake) (_ []int32, failure error) {
	m := &machine{rows: rows}
	for _, row := range sel {
		brake.Check() // one row takes at most maxSteps
		m.row, m.steps = int(row), maxSteps
		clear(m.cells)
		result, err := m.run(p.code)
		switch passes, isBool := result.(bool); {
		case passes:
			dst = append(dst, row)
		case isBool || failure != nil:
		case result != nil:
			failure = notBool(reflect.TypeOf(result))
		case !errors.Is(err, errNil):
			failure = err
		}
	}
	return dst, failure
}

// machine is the VM and the row that it is on. A program reaches it as $env.
//
// The functions that a program calls fail as the VM's own operations do: by a panic, which the VM recovers.
type machine struct {
	vm    vm.VM
	rows  *batch.Batch
	row   int
	cells []any // the row's values, once read, by the program's own numbering
	steps int   // left to take
}

// run returns errNil, or an error with a SQLSTATE.
func (m *machine) run(code *vm.Program) (any, error) {
	m.vm.MemoryBudget = maxMemory
	result, err := m.vm.Run(code, m)
	if err == nil {
		return result, nil
	}
	if errors.Is(err, errNil) {
		return nil, errNil
	}
	if ours, ok := errors.AsType[*sqlerr.Error](err); ok {
		return nil, ours
	}
	switch message := err.Error(); {
	case message == "memory budget exceeded":
		return nil, errMemory
	case strings.HasPrefix(message, "runtime error: integer divide by zero"):
		return nil, sqlerr.New(sqlerr.DivisionByZero, "division by zero")
	default:
		return nil, sqlerr.New(sqlerr.DataException, "the Expr filter failed: %.200s", strings.ToValidUTF8(message, "?"))
	}
}

// cell reads a column when the program first comes to it, and keeps it in a slot for the rest of the row.
func (m *machine) cell(column, slot int) any {
	for len(m.cells) <= slot {
		m.cells = append(m.cells, nil)
	}
	if m.cells[slot] == nil {
		m.cells[slot] = valueOf(m.rows.Cols[column].Value(m.row))
	}
	return m.cells[slot]
}

func (m *machine) spend(steps int) {
	if m.steps -= steps; m.steps < 0 {
		panic(errWork)
	}
}

// weigh takes the steps of going through all of a value, and reports whether there were enough.
// It stops once they run out: an array that holds another twice, and so on down, is small only in memory.
func (m *machine) weigh(value any) bool {
	m.steps--
	switch value := value.(type) {
	case string:
		m.steps -= len(value) / bytesPerStep
	case []byte:
		m.steps -= len(value)
	case []int:
		m.steps -= len(value)
	case []string:
		for _, s := range value {
			m.steps -= 1 + len(s)/bytesPerStep
		}
	case []any:
		for i := 0; i < len(value) && m.steps >= 0; i++ {
			m.weigh(value[i])
		}
	case map[string]any:
		for name, member := range value {
			if m.steps -= len(name) / bytesPerStep; !m.weigh(member) {
				break
			}
		}
	}
	return m.steps >= 0
}
