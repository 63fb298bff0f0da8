package main

import (
	"context"
	"errors"
	"fmt"
)

// A tenfold sets the cost of a change where there are 10 n of something against its cost where there are n.
type tenfold struct {
	name   string
	n      int
	needed float64 // how many times more work the job itself then has
	open   func(n int) (subject, error)
}

// A subject is an engine or a server that holds so many of something.
type subject struct {
	changes round        // the same at any size; its rate is changes per CPU-second
	finish  func() error // checks the answers and lets go of it all
}

// growthSlack is how many times faster than the job a cost may grow, as more state misses the cache more often.
const growthSlack = 2

var tenfolds = []tenfold{
	{"rows", smallState, 1, withRows},
	{"filters", 10_000, 1, withFilters},
	{"views-unfed", 400, 1, withViews("SELECT w, sum(k + %d) AS total FROM u GROUP BY w")},
	// These read the table, but want only rows that are never changed.
	{"views-unmatched", 10, 1, withViews("SELECT g, sum(v) AS total FROM t WHERE k = 99 + %d GROUP BY g")},
	{"views-fed", 5, 10, withViews("SELECT g, sum(v + %d) AS total FROM t GROUP BY g")},
	{"connections", 1000, 1, withConnections},
}

func growthBenchmarks() (list []benchmark) {
	for _, t := range tenfolds {
		list = append(list, benchmark{"growth/" + t.name, "itself with a tenth of them", nanosPerChange, growthSlack * t.needed, t.run})
	}
	return list
}

func (t tenfold) run(rounds int) (_ figures, err error) {
	var sides [2]round
	for i, n := range [...]int{10 * t.n, t.n} {
		s, openErr := t.open(n)
		if openErr != nil {
			return figures{}, openErr
		}
		defer func() { err = errors.Join(err, s.finish()) }()
		sides[i] = s.changes
	}
	rates, err := compare(rounds, sides[0], sides[1])
	return figures{ours: 1e9 / rates.ours, theirs: 1e9 / rates.theirs, note: fmt.Sprintf("%d against %d", 10*t.n, t.n)}, err
}

const growthView = "SELECT g, count(*) AS n, sum(v) AS total FROM t GROUP BY g"

// withRows upserts random rows of a keyed table under one view.
func withRows(n int) (subject, error) {
	db, err := openOperator(growthView, n)
	if err != nil {
		return subject{}, err
	}
	return subject{oneRowChanges(db, n, false), func() error { return errors.Join(checkView(db, "result", growthView), db.Close()) }}, nil
}

// withViews is withRows with further views, each of which has its number, from 1, in the query.
// The changes are to the first half of the table, where k is under 100.
func withViews(query string) func(int) (subject, error) {
	const rows = 2000
	return func(n int) (subject, error) {
		db, err := openOperator(growthView, rows)
		if err != nil {
			return subject{}, err
		}
		each := func(do func(view, query string) error) (err error) {
			for i := 1; i <= n && err == nil; i++ {
				err = do(fmt.Sprint("view", i), fmt.Sprintf(query, i))
			}
			return err
		}
		err = each(func(view, query string) error {
			_, err := db.Exec(context.Background(), "CREATE MATERIALIZED VIEW "+view+" AS "+query)
			return err
		})
		if err != nil {
			return subject{}, errors.Join(err, db.Close())
		}
		check := func(view, query string) error { return checkView(db, view, query) }
		return subject{oneRowChanges(db, rows/2, false), func() error {
			return errors.Join(check("result", growthView), each(check), db.Close())
		}}, nil
	}
}

// busySymbols is how many symbols are written where there are filters or connections for more.
const busySymbols = 10

// withFilters is deliver, a row at a time.
func withFilters(n int) (subject, error) {
	in := newDeliverInput(n, newTrades(3, 4*changesPerRound, busySymbols), 1)
	got, passes := make([]tally, n), 0
	pass, stop, err := in.callbacks(got)
	changes := timed(len(in.trades), func() error {
		passes++
		return pass()
	})
	return subject{changes, func() error { return errors.Join(stop(), in.check(got, passes)) }}, err
}

// withConnections has a server with n sockets, each of which follows a symbol of its own.
// A write reaches one of them, and the next waits for that.
func withConnections(n int) (subject, error) {
	r, err := newRig(viewd{init: tradesDDL, relation: "trades"})
	if err != nil {
		return subject{}, err
	}
	for i := range n {
		if _, err := r.connect(false, topic(i)); err != nil {
			return subject{}, errors.Join(err, r.close())
		}
	}
	changes := func() (float64, error) {
		s := r.ticker.script(cycle(changesPerRound, busySymbols), true)
		s.batch = 1
		o, err := r.play(s)
		return changesPerRound / o.cpu.Seconds(), err
	}
	return subject{changes, func() error { return errors.Join(r.rollCall(), r.close()) }}, nil
}
