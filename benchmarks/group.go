package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/viewd-db/viewd/benchmarks/flink"
	"github.com/viewd-db/viewd/engine"
)

const (
	groupRows    = 1_000_000
	groupSymbols = 1000
	groupView    = `CREATE MATERIALIZED VIEW result AS
		SELECT symbol, count(*) AS trades, sum(price) AS total, max(price) AS high FROM trades GROUP BY symbol`
)

type totals struct {
	Symbol      string
	Trades      int64
	Total, High float64
}

// handGroups is the floor. It keeps no rows and can't take one back, and its sums round at every row.
type handGroups struct {
	groups  map[string]*handGroup
	changed []*handGroup
	out     []totals
	seen    digest
}

type handGroup struct {
	totals
	listed bool
}

func newHandGroups() *handGroups { return &handGroups{groups: map[string]*handGroup{}} }

// add takes the trades a batch at a time. After each it puts out the groups that changed, and reads them.
func (h *handGroups) add(trades []trade) {
	for chunk := range slices.Chunk(trades, batchRows) {
		for i := range chunk {
			if g := h.count(&chunk[i]); !g.listed {
				g.listed, h.changed = true, append(h.changed, g)
			}
		}
		for _, g := range h.changed {
			g.listed, h.out = false, append(h.out, g.totals)
		}
		for i := range h.out {
			h.seen.add(&h.out[i])
		}
		h.changed, h.out = h.changed[:0], h.out[:0]
	}
}

func (h *handGroups) count(t *trade) *handGroup {
	g := h.groups[t.symbol()]
	if g == nil {
		g = &handGroup{totals: totals{Symbol: t.symbol()}}
		h.groups[t.symbol()] = g
	}
	g.Trades++
	g.Total += t.price
	if t.price > g.High {
		g.High = t.price
	}
	return g
}

func groupFloor(h *handGroups, trades []trade, passes int) round {
	return timed(passes*len(trades), func() error {
		for range passes {
			h.add(trades)
		}
		return nil
	})
}

// digest adds up every value of some rows, so that reading them can't be skipped.
type digest struct {
	symbolBytes, trades, highBits uint64
	total                         float64
}

func (d *digest) add(t *totals) {
	*d = digest{d.symbolBytes + uint64(len(t.Symbol)), d.trades + uint64(t.Trades), d.highBits + math.Float64bits(t.High), d.total + t.Total}
}

func (d *digest) addRows(rows engine.Rows, weight int64) {
	var sum digest
	for _, symbol := range rows.Texts(0) {
		sum.symbolBytes += uint64(len(symbol))
	}
	totals, highs := rows.Floats(2), rows.Floats(3)
	for i, trades := range rows.Ints(1) {
		sum.trades += uint64(trades)
		sum.highBits += math.Float64bits(highs[i])
		sum.total += totals[i]
	}
	w := uint64(weight)
	*d = digest{d.symbolBytes + w*sum.symbolBytes, d.trades + w*sum.trades, d.highBits + w*sum.highBits, d.total + float64(weight)*sum.total}
}

// follow keeps d the digest of the rows that a subscriber holds.
func (d *digest) follow(e engine.ChangeEvent) {
	if e.Type == engine.Delete {
		d.addRows(e.Rows, -1)
		return
	}
	d.addRows(e.Old, -1)
	d.addRows(e.Rows, 1)
}

func (d digest) check(want digest) error {
	if near(d.total, want.total) {
		d.total = want.total
	}
	return expect("the subscriber's digest", d, want)
}

// near allows for sums that round at every row.
func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*b }

// checkGroups holds the view against the hand-written loop.
func checkGroups(p *pipeline, want *handGroups) error {
	rows, err := p.db.Query(context.Background(), "SELECT * FROM result")
	var got []totals
	if err == nil {
		err = rows.Decode(&got)
	}
	if err != nil {
		return err
	}
	for _, g := range got {
		if w := want.groups[g.Symbol]; w == nil || g.Trades != w.Trades || g.High != w.High || !near(g.Total, w.Total) {
			return fmt.Errorf("the view has %+v, not %+v", g, w)
		}
	}
	return expect("the number of groups", len(got), len(want.groups))
}

func runGroup(rounds int) (_ figures, err error) {
	const passes = 20
	var seen digest
	p, err := newPipeline("CREATE STREAM trades ("+tradeColumns+");"+groupView, func(e engine.ChangeEvent) { seen.addRows(e.Rows, 1) })
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, p.db.Close()) }()
	trades, want := newTrades(4, groupRows, groupSymbols), newHandGroups()
	records := slices.Repeat(toRecords(trades), passes)
	f, err := compare(rounds, timed(passes*groupRows, func() error { return p.write(records, engine.ModeInsert) }), groupFloor(want, trades, passes))
	if err := errors.Join(err, checkGroups(p, want), seen.check(want.seen)); err != nil {
		return figures{}, err
	}
	f.note, err = flinkGroup(trades).note(map[string][]arrow.RecordBatch{"trades": records[:len(records)/passes]}, f.ours, rounds)
	return f, err
}

func flinkGroup(trades []trade) flinkJob {
	const script = flinkTrades + `
		CREATE VIEW answer AS SELECT symbol, COUNT(*) AS trades, SUM(price) AS total, MAX(price) AS high FROM trades GROUP BY symbol;`
	h := newHandGroups()
	h.add(trades)
	want := flink.Sums{Rows: len(h.groups), Ints: make([]int64, 4), Floats: make([]float64, 4)}
	for _, g := range h.groups {
		want.Ints[0] += textSum(g.Symbol)
		want.Ints[1] += g.Trades
		want.Floats[2] += g.Total
		want.Floats[3] += g.High
	}
	return flinkJob{script, len(trades), func(got flink.Sums) error { return checkFlinkSums(got, want) }}
}

// upserts is a keyed table under the view, and writes that replace each of its rows twice, in random order.
// Every one brings a new symbol and a new price.
type upserts struct {
	*pipeline
	seen    digest
	records []arrow.RecordBatch
	last    []trade // the table once the records are written
}

func newUpserts() (u *upserts, err error) {
	u = &upserts{}
	if u.pipeline, err = newPipeline("CREATE TABLE trades ("+tradeColumns+", PRIMARY KEY (id));"+groupView, u.seen.follow); err != nil {
		return nil, err
	}
	for seed := range uint64(2) {
		u.last = newTrades(5+seed, groupRows, groupSymbols)
		for i, id := range rand.New(rand.NewPCG(seed, 1)).Perm(groupRows) {
			u.last[i].id = int64(id)
		}
		u.records = append(u.records, toRecords(u.last)...)
	}
	if err := u.write(toRecords(newTrades(7, groupRows, groupSymbols)), engine.ModeInsert); err != nil {
		return nil, errors.Join(err, u.db.Close())
	}
	return u, nil
}

func (u *upserts) round(now clock) round {
	return func() (float64, error) {
		return now.rate(2*groupRows, func() error { return u.write(u.records, engine.ModeUpsert) })
	}
}

// finish checks the answers and closes the engine.
func (u *upserts) finish() error {
	want := newHandGroups()
	want.add(u.last)
	var held digest
	for _, g := range want.groups {
		held.add(&g.totals)
	}
	return errors.Join(checkGroups(u.pipeline, want), u.seen.check(held), u.db.Close())
}

func runGroupUpdate(rounds int) (figures, error) {
	u, err := newUpserts()
	if err != nil {
		return figures{}, err
	}
	f, err := compare(rounds, u.round(cpuTime), groupFloor(newHandGroups(), u.last, 20))
	return f, errors.Join(err, u.finish())
}
