package scalar

import (
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/types"
)

// rowwise makes a kernel of a function of Values, which is the easiest kind to write and the slowest to run.
// The result needs only the field of its layout, or Null. f must not keep the slice.
func rowwise(f func(args []types.Value) (types.Value, error)) kernel {
	return func(c *call) { c.eachRow(f) }
}

// eachRow fills in the result with what f gives for each row that is not NULL there already.
func (c *call) eachRow(f func(args []types.Value) (types.Value, error)) {
	args, out, layout := make([]types.Value, len(c.args)), &c.out, c.out.Type.Layout()
	if layout == types.Bytes {
		c.writeText(func(dst []byte, i int) ([]byte, error) {
			value, err := f(c.load(args, i))
			if value.Null {
				out.SetNull(i)
			}
			return append(dst, value.Text...), err
		})
		return
	}
	for i := range out.Len {
		if out.IsNull(i) {
			continue
		}
		c.pace()
		switch value, err := f(c.load(args, i)); {
		case err != nil:
			c.fail(i, err)
		case value.Null:
			out.SetNull(i)
		case layout == types.Bits:
			out.Bits().Set(i, value.Bool)
		case layout == types.Ints:
			out.Ints()[i] = value.Int
		case layout == types.Floats:
			out.Floats()[i] = value.Float
		default:
			out.Decimals()[i] = value.Decimal
		}
	}
}

// load fills args with the arguments for position i of the result, and returns it.
func (c *call) load(args []types.Value, i int) []types.Value {
	for j := range args {
		c.args[j].Load(&args[j], int(c.args[j].rows[i]))
	}
	return args
}

// preparation is what was made of some text arguments, such as a compiled pattern. A call in an Expr
// remembers its latest, so constants are prepared once. Goroutines share it, so value must never change.
type preparation[P any] struct {
	texts []string
	value P
	err   error
}

// prepareOnce returns what prepare makes of texts, which it calls only if they differ from the last ones.
func prepareOnce[P any](c *call, prepare func(texts []string) (P, error), texts ...string) (P, error) {
	p, _ := c.memo.Load().(*preparation[P])
	if p == nil || !slices.Equal(p.texts, texts) {
		c.brake.Check()
		p = &preparation[P]{texts: make([]string, len(texts))}
		for i, text := range texts {
			p.texts[i] = strings.Clone(text) // or it would keep a batch alive
		}
		p.value, p.err = prepare(p.texts)
		c.memo.Store(p)
	}
	return p.value, p.err
}

// prepared is rowwise for a function that first makes something of the arguments at the given positions,
// which are of the Bytes layout. prepare gets their texts, and "" for a position that the overload lacks.
func prepared[P any](
	prepare func(texts []string) (P, error), f func(p P, args []types.Value) (types.Value, error), positions ...int,
) kernel {
	return func(c *call) {
		texts := make([]string, len(positions))
		varies := slices.ContainsFunc(positions, func(at int) bool { return at < len(c.args) && c.args[at].Len > 1 })
		var p P
		var err error
		ready := false
		c.eachRow(func(args []types.Value) (types.Value, error) {
			if !ready {
				for i, position := range positions {
					if position < len(args) {
						texts[i] = args[position].Text
					}
				}
				p, err = prepareOnce(c, prepare, texts...)
				ready = !varies
			}
			if err != nil {
				return types.Value{}, err
			}
			return f(p, args)
		})
	}
}

// liftPrepared is lift2 for a function that first makes something of its text argument at a position, 0 or 1.
func liftPrepared[P any, A, R native](position int, prepare func(string) (P, error), f func(P, A) (R, error)) kernel {
	first := ofFirst(prepare)
	return func(c *call) {
		if position == 1 {
			c.args[0], c.args[1] = c.args[1], c.args[0]
		}
		run2(c, func(text string, a A) (result R, _ error) {
			p, err := prepareOnce(c, first, text)
			if err != nil {
				return result, err
			}
			return f(p, a)
		})
	}
}

// ofFirst adapts a function that prepares one text to what prepared takes.
func ofFirst[P any](prepare func(string) (P, error)) func([]string) (P, error) {
	return func(texts []string) (P, error) { return prepare(texts[0]) }
}
