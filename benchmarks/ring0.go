package main

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sort"
	"testing"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/ring0"
)

// These measure Ring 0 alone, so they start from the engine's own batches and not from Write.

var quoteSchema = types.Schema{{Name: "symbol", Type: types.Text.Type()}, {Name: "price", Type: types.Double.Type()}}

func toBatches(trades []trade, rows int) (batches []*batch.Batch) {
	for chunk := range slices.Chunk(trades, rows) {
		b := batch.New(quoteSchema.Types(), len(chunk))
		for _, t := range chunk {
			b.Cols[0].AppendText(t.symbol())
			b.Cols[1].AppendFloat(t.price)
		}
		b.Len, batches = len(chunk), append(batches, b)
	}
	return batches
}

func addFilter(index *filter.Index, condition string) (filter.Group, error) {
	e, err := syntax.ParseExpr(condition)
	if err != nil {
		return 0, err
	}
	f, err := filter.Compile(e, "trades", quoteSchema, nil)
	if err != nil {
		return 0, err
	}
	return index.Add(f), nil
}

// matchCount counts the rows that an index reports for groups with one comparison.
type matchCount int

func (m *matchCount) Row(filter.Group, int) { *m++ }
func (m *matchCount) All(filter.Group)      { panic("only a filter with no condition is reported whole") }

func (m *matchCount) Rows(_ filter.Group, rows batch.Bitmap) {
	for _, word := range rows {
		*m += matchCount(bits.OnesCount64(word))
	}
}

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %v, not %v", what, got, want)
	}
	return nil
}

func runPredicate(rounds int) (figures, error) {
	const threshold, passes, oneRowLimit = maxPrice / 2, 20_000, 50
	trades, want := newTrades(1, 4*batch.MaxRows, 1000), matchCount(0)
	for _, t := range trades {
		if t.price > threshold {
			want++
		}
	}
	index, scratch := new(filter.Index), new(filter.Scratch)
	if _, err := addFilter(index, fmt.Sprint("price > ", threshold)); err != nil {
		return figures{}, err
	}
	var got matchCount
	repeat := func(batches []*batch.Batch, passes int, match func(*batch.Batch)) func() error {
		return func() error {
			got = 0
			for range passes {
				for _, b := range batches {
					match(b)
				}
			}
			return expect("the number of matches", got, want*matchCount(passes))
		}
	}
	batches, ours := toBatches(trades, batch.MaxRows), func(b *batch.Batch) { index.Match(b, scratch, &got) }

	// The loop makes the same bitmap, a word at a time and without branches.
	bitmap := batch.NewBitmap(batch.MaxRows, false)
	theirs := func(b *batch.Batch) {
		for w := range bitmap {
			var word uint64
			for i, price := range b.Cols[1].Floats()[64*w:][:64] {
				word |= types.Bit(price > threshold) << i
			}
			bitmap[w] = word
		}
		got.Rows(0, bitmap)
	}
	f, err := compare(rounds, timed(passes*len(trades), repeat(batches, passes, ours)), timed(passes*len(trades), repeat(batches, passes, theirs)))
	oneRow, oneRowErr := timed(500*len(trades), repeat(toBatches(trades, 1), 500, ours))()
	f.note, f.missed = fmt.Sprintf("one row alone: %.0f ns (limit %d)", 1e9/oneRow, oneRowLimit), 1e9/oneRow >= oneRowLimit
	return f, errors.Join(err, oneRowErr, expect("allocations a batch", testing.AllocsPerRun(100, func() { ours(batches[0]) }), 0))
}

func runMatch(rounds int) (figures, error) {
	const filters, passes = 100_000, 5
	type subscriber struct {
		above float64
		group filter.Group
	}
	index, bySymbol := new(filter.Index), map[string]subscriber{}
	for i, t := range newTrades(2, filters, 1) {
		group, err := addFilter(index, fmt.Sprintf("symbol = '%s' AND price > %v", symbol(i), t.price))
		if err != nil {
			return figures{}, err
		}
		bySymbol[symbol(i)] = subscriber{t.price, group}
	}
	trades := newTrades(3, 1_000_000, filters)

	var want matchSum
	theirs := func() error {
		want = matchSum{}
		for range passes {
			for i := range trades {
				if s, ok := bySymbol[trades[i].symbol()]; ok && trades[i].price > s.above {
					want.add(s.group, 1)
				}
			}
		}
		return nil
	}

	ours := newMatcher(index, trades, passes)
	defer ours.pool.Close()
	f, err := compare(rounds, ours.round(), timed(passes*len(trades), theirs))
	return f, errors.Join(err, ours.check(want))
}

// runMatchRange gives each filter a band of prices. The bands start at random, so they overlap
// and leave gaps, and together are as wide as the prices are.
func runMatchRange(rounds int) (figures, error) {
	const passes = 2
	trades := newTrades(3, 1_000_000, 1)
	prices := make([]float64, len(trades))
	for i := range trades {
		prices[i] = trades[i].price
	}
	slices.Sort(prices)
	var sides [2]*matcher
	var wants [2]matchSum
	for side, filters := range [...]int{100_000, 1000} {
		index := new(filter.Index)
		for _, t := range newTrades(2, filters, 1) {
			low, high := t.price, t.price+maxPrice/float64(filters)
			group, err := addFilter(index, fmt.Sprintf("price BETWEEN %v AND %v", low, high))
			if err != nil {
				return figures{}, err
			}
			within := sort.Search(len(prices), func(i int) bool { return prices[i] > high }) - sort.SearchFloat64s(prices, low)
			wants[side].add(group, uint64(passes*within))
		}
		sides[side] = newMatcher(index, trades, passes)
		defer sides[side].pool.Close()
	}
	f, err := compare(rounds, sides[0].round(), sides[1].round())
	return f, errors.Join(err, sides[0].check(wants[0]), sides[1].check(wants[1]))
}

// matchSum adds up matches, and the groups that they are for.
type matchSum struct{ rows, groups uint64 }

func (s *matchSum) add(g filter.Group, rows uint64) {
	s.rows, s.groups = s.rows+rows, s.groups+rows*uint64(g)
}

// matcher takes batches through an index to drained NotificationRefs.
type matcher struct {
	pool         *ring0.Pool
	batches      []*batch.Batch
	rows, passes int
	match        func(*batch.Batch)
	got          matchSum // in the last round
}

func newMatcher(index *filter.Index, trades []trade, passes int) *matcher {
	m := &matcher{pool: ring0.NewPool(ring0.Config{}), batches: toBatches(trades, batchRows), rows: len(trades), passes: passes}
	hub, change := m.pool.Hubs()[0], make([]batch.Change, 1)
	commit := []ring0.Changes{{Source: m.pool.NewSource(1, "trades", index), List: change}}
	take := func(ref *ring0.NotificationRef) { m.got.add(ref.Group, uint64(ref.RowCount)) }
	notify, drain := func(step *ring0.Step) { step.Notify(1, 0, commit) }, func() { hub.Drain(take) }
	m.match = func(b *batch.Batch) {
		change[0].New = b
		m.pool.Run(false, notify, drain)
	}
	return m
}

func (m *matcher) round() round {
	return timed(m.passes*m.rows, func() error {
		m.got = matchSum{}
		for range m.passes {
			for _, b := range m.batches {
				m.match(b)
			}
		}
		return nil
	})
}

func (m *matcher) check(want matchSum) error {
	err := expect("the tally of matches", m.got, want)
	return errors.Join(err, expect("allocations a batch", testing.AllocsPerRun(100, func() { m.match(m.batches[0]) }), 0))
}
