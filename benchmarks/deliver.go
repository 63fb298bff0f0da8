package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"quamina.net/go/quamina"

	"github.com/viewd-db/viewd/engine"
)

// deliver has a filter symbol = X AND price > Y for each symbol, which half the rows pass.
// Both sides are libraries, and run in this process. They do so one after the other, or each would
// pay for collecting the other's heap, and for one long stretch, so that each pays for its own.
type deliver struct {
	contest
	filters int
	rows    int // in a pass
}

// tally is what one subscriber has got.
type tally struct{ rows, prices uint64 }

func (t *tally) add(price float64) { t.rows, t.prices = t.rows+1, t.prices+math.Float64bits(price) }

// deliverInput is the filters and the rows.
type deliverInput struct {
	above  []float64 // by symbol
	trades []trade
	batch  int // rows in a write to viewd
}

func newDeliverInput(filters int, trades []trade, batch int) deliverInput {
	in := deliverInput{trades: trades, batch: batch}
	for _, t := range newTrades(2, filters, 1) {
		in.above = append(in.above, t.price)
	}
	return in
}

// match returns the subscriber of a trade's symbol, and whether the trade passes its filter.
func (in deliverInput) match(t *trade) (subscriber int, ok bool) {
	subscriber, err := strconv.Atoi(t.symbol()[1:])
	return subscriber, err == nil && t.price > in.above[subscriber]
}

func (in deliverInput) check(got []tally, passes int) error {
	want := make([]tally, len(in.above))
	for i := range passes * len(in.trades) {
		t := &in.trades[i%len(in.trades)]
		if subscriber, ok := in.match(t); ok {
			want[subscriber].add(t.price)
		}
	}
	for i := range want {
		if got[i] != want[i] {
			return expect("the tally of "+symbol(i), got[i], want[i])
		}
	}
	return nil
}

func (b deliver) run(rounds int) (f figures, err error) {
	in := newDeliverInput(b.filters, newTrades(3, b.rows, b.filters), batchRows)
	if f.ours, err = in.measure(rounds, b.profiles, in.callbacks); err == nil && !b.alone {
		f.theirs, err = in.measure(rounds, profiles{}, in.quamina)
	}
	return f, err
}

// A deliverer sets up one side. Its pass goes through the trades once, and adds what it delivers to the tallies.
type deliverer func(got []tally) (pass, stop func() error, err error)

// measure returns the rate of some passes, after one to warm up.
func (in deliverInput) measure(passes int, p profiles, setUp deliverer) (_ float64, err error) {
	got := make([]tally, len(in.above))
	pass, stop, err := setUp(got)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	if err := errors.Join(pass(), p.start()); err != nil {
		return 0, err
	}
	rate, err := timed(passes*len(in.trades), func() (err error) {
		for i := 0; i < passes && err == nil; i++ {
			err = pass()
		}
		return err
	})()
	if err := errors.Join(err, p.stop()); err != nil {
		return 0, err
	}
	return rate, in.check(got, 1+passes)
}

// callbacks is viewd's side: from Write until each callback has read its prices.
func (in deliverInput) callbacks(got []tally) (pass, stop func() error, err error) {
	db, err := engine.Open(engine.Options{})
	if err != nil {
		return nil, nil, err
	}
	ctx, pending := context.Background(), newCountdown()
	_, err = db.Exec(ctx, tradesDDL)
	for i := 0; i < len(got) && err == nil; i++ {
		mine := &got[i]
		_, err = db.SubscribeFunc(ctx, "SELECT * FROM trades WHERE symbol = $1 AND price > $2", func(_ context.Context, e engine.ChangeEvent) error {
			if n := e.Rows.Len(); n > 0 {
				for row := range n {
					mine.add(e.Rows.Float(row, 2))
				}
				pending.arrive(n)
			}
			return nil
		}, engine.Params(symbol(i), in.above[i]))
	}
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	records := toRecordsOf(in.trades, in.batch)
	matches := make([]int, len(records))
	for i := range in.trades {
		if _, ok := in.match(&in.trades[i]); ok {
			matches[i/in.batch]++
		}
	}
	return func() error {
		for i, record := range records {
			pending.expect(matches[i])
			if _, err := db.Write(ctx, "trades", record); err != nil {
				return err
			}
			// As a pipeline does, the writer lets the callbacks catch up now and then.
			if i%128 == 127 {
				if err := pending.wait(); err != nil {
					return err
				}
			}
		}
		return pending.wait()
	}, db.Close, nil
}

// quamina only matches, on the JSON that is its one form of input. It has no ranges, so each event says
// in a further field whether it passes. That field sorts after symbol, which keeps the automaton small.
func (in deliverInput) quamina(got []tally) (pass, stop func() error, err error) {
	q, err := quamina.New()
	for i := 0; i < len(got) && err == nil; i++ {
		err = q.AddPattern(i, fmt.Sprintf(`{"symbol":[%q],"verdict":["y"]}`, symbol(i)))
	}
	// The two fields come first, as quamina stops reading an event once it has all that its patterns name.
	const event = `{"symbol":%q,"verdict":%q,"id":%d,"price":%v,"qty":%d,"ts":%d}`
	text, ends := []byte{}, make([]int, len(in.trades))
	for i := range in.trades {
		t, verdict := &in.trades[i], "n"
		if _, ok := in.match(t); ok {
			verdict = "y"
		}
		text = fmt.Appendf(text, event, t.symbol(), verdict, t.id, t.price, t.qty, t.ts)
		ends[i] = len(text)
	}
	return func() error {
		start := 0
		for i, end := range ends {
			subscribers, err := q.MatchesForEvent(text[start:end])
			if err != nil {
				return err
			}
			for _, subscriber := range subscribers {
				got[subscriber.(int)].add(in.trades[i].price)
			}
			start = end
		}
		return nil
	}, func() error { return nil }, err
}
