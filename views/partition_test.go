package views

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

// This file has what the tests of top and window share: histories of a small relation, and its rows in plain order.

// rankedRow is a partition, a sort key and a value, any of which may be absent.
type rankedRow [3]int

const absent = 1 << 40 // NULL, which by default sorts last

var rankedSchema = schemaOf("p k v", types.Bigint, types.Bigint, types.Bigint)

func spellInt(n int) string {
	if n == absent {
		return types.Null(types.Bigint.Type()).String()
	}
	return strconv.Itoa(n)
}

func (r rankedRow) String() string {
	return spellInt(r[0]) + " " + spellInt(r[1]) + " " + spellInt(r[2])
}

// rankedInput is a node and its operator: rankedRows, followed by some expressions of them.
type rankedInput struct {
	flowShape
	exprs []*scalar.Expr
}

func newRankedInput() *rankedInput {
	n := &rankedInput{}
	n.Schema = slices.Clone(rankedSchema)
	return n
}

func (n *rankedInput) start(*builder) operator     { return n }
func (n *rankedInput) step(s *step) []batch.Change { return s.inputs[0] }
func (n *rankedInput) memory() memory              { return memory{} }
func (n *rankedInput) explain() Operator           { return Operator{} }

func (n *rankedInput) changes(rows []rankedRow, weight int64) (changes []batch.Change) {
	for rows := range slices.Chunk(rows, batch.MaxRows) {
		b := batch.New(rankedSchema.Types(), len(rows))
		for _, row := range rows {
			for c, cell := range row {
				b.Cols[c].AppendValue(types.Value{Int: int64(cell), Null: cell == absent})
			}
		}
		b.Len = len(rows)
		for _, e := range n.exprs {
			v, _ := e.Eval(b, batch.All(b.Len), nil)
			b.Cols = append(b.Cols, v)
		}
		changes = append(changes, batch.Weighted(b, weight))
	}
	return changes
}

// place gives a row a number that sorts as its key does, with the distance between keys kept.
func (key sortKey) place(r rankedRow) int {
	switch k := r[key.column]; {
	case k == absent && key.nullsFirst:
		return -absent
	case k != absent && key.desc:
		return -k
	default:
		return k
	}
}

// checkHistory changes the input at random, and after each step compares the node's result with what recompute
// gives for each sorted partition. Only the first three columns, and those that follow the input's, are compared.
func checkHistory(t *testing.T, r *rand.Rand, input *rankedInput, n node, key sortKey, recompute func([]rankedRow) []string) {
	t.Helper()
	parts, spread := 1+r.IntN(4), []int{2, 8, 40}[r.IntN(3)]
	op, got := n.start(&builder{parts: parts}), map[string]int{}
	shown := slices.Concat(state.Span(len(rankedSchema)), state.Span(len(n.shape().Schema))[len(input.Schema):])
	cell := func(spread int) int {
		if r.IntN(8) == 0 {
			return absent
		}
		return r.IntN(spread) - spread/2
	}
	var rows []rankedRow
	const steps = 30
	for i := range steps {
		var added, removed []rankedRow
		size := 1 + r.IntN(1+r.IntN(2)*r.IntN(20))
		updates := r.IntN(4) == 0
		for range size * r.IntN(2+int(types.Bit(i < steps/2))) * int(types.Bit(!updates)) {
			added = append(added, rankedRow{cell(2), cell(spread), cell(spread)})
		}
		rows = append(rows, added...)
		for !input.AppendOnly && len(rows) > 0 && (len(removed) < size*r.IntN(3) || i == steps-1) {
			at := r.IntN(len(rows))
			removed = append(removed, rows[at])
			rows = slices.Delete(rows, at, at+1)
		}
		for _, row := range removed { // some deletes are halves of updates
			if row[1+r.IntN(2)] = cell(spread); updates && i < steps-1 {
				added, rows = append(added, row), append(rows, row)
			}
		}
		in := slices.Concat(input.changes(removed, -1), input.changes(added, 1))
		for b, weight := range batch.Sides(op.step(&step{run: &brake{Runner: state.Serial(parts)}, inputs: [][]batch.Change{in}})) {
			for _, row := range spell(b.Project(shown)) {
				if got[row] += int(weight); got[row] == 0 {
					delete(got, row)
				}
			}
		}
		if want := recomputeAll(rows, key, recompute); !maps.Equal(got, want) {
			t.Fatalf("step %d added %v and removed %v\n got %v\nwant %v", i, added, removed, got, want)
		}
	}
	if stored := op.explain().Rows; !input.AppendOnly && stored != 0 {
		t.Fatalf("%d rows are stored for an empty input", stored)
	}
}

func recomputeAll(rows []rankedRow, key sortKey, recompute func([]rankedRow) []string) map[string]int {
	byPartition, all := map[int][]rankedRow{}, map[string]int{}
	for _, row := range rows {
		byPartition[row[0]] = append(byPartition[row[0]], row)
	}
	for _, rows := range byPartition {
		slices.SortFunc(rows, func(a, b rankedRow) int { return cmp.Or(key.place(a)-key.place(b), a[2]-b[2]) })
		for _, row := range recompute(rows) {
			all[row]++
		}
	}
	return all
}

// eachSeed runs a test for some seeds, each with its own direction of the sort key.
func eachSeed(t *testing.T, seeds int, test func(*testing.T, *rand.Rand, sortKey)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			test(t, rand.New(rand.NewPCG(uint64(seed), 0)), sortKey{column: 1, desc: seed&1 != 0, nullsFirst: seed&2 != 0})
		})
	}
}

// computed applies a change to an operator's only part, and returns how many rows that gave before summing up.
func computed(o *partitionedOperator, changes []batch.Change) (rows int) {
	o.exchange.AddSides(changes)
	defer o.exchange.Release()
	for b := range batch.Sides(o.parts[0].step(&step{}, o.exchange.Deal(state.Serial(1), o.by), 0, nil)) {
		rows += b.Len
	}
	return rows
}

// evenKeys returns n rows of one partition, with the keys 0, 2, 4 and so on.
func evenKeys(n int) []rankedRow {
	rows := make([]rankedRow, n)
	for i := range rows {
		rows[i] = rankedRow{0, 2 * i, i % 100}
	}
	return rows
}

// spellChanges writes a delete as -row, an insert as +row and an update as old > new.
func spellChanges(changes []batch.Change) string {
	var all []string
	for _, c := range changes {
		for i, row := range spell(c.Rows()) {
			switch {
			case c.Old == nil:
				all = append(all, "+"+row)
			case c.New == nil:
				all = append(all, "-"+row)
			default:
				all = append(all, spell(c.Old)[i]+" > "+row)
			}
		}
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}
