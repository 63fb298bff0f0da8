package main

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

// wholeJobDDL takes the number of symbols. A symbol's sector is its last digit.
const wholeJobDDL = tradesDDL + `
	CREATE TABLE instruments (symbol text PRIMARY KEY, sector text);
	INSERT INTO instruments SELECT 'S' || lpad(n::text, 5, '0'), 'sector ' || n %% 10 FROM generate_series(0, %d - 1) n;
	CREATE MATERIALIZED VIEW result AS
		SELECT ` + summaryColumns + `, i.sector
		FROM trades t JOIN instruments i ON i.symbol = t.symbol GROUP BY t.symbol, i.sector`

const stalledEvery = 20 // one socket in so many

// wholeJob writes batches at a fixed rate. Each row has one subscriber, to which viewd sends the change that
// it makes to a join and aggregate, and NATS the row itself.
type wholeJob struct {
	contest
	sockets, topicsEach int
	batch               int
	interval            time.Duration
}

func (b wholeJob) symbols() int { return b.sockets * b.topicsEach }

// run times one long stretch, with as many trades for each symbol as there are rounds.
// The median of short rounds would leave out the collections of so large a heap.
func (b wholeJob) run(rounds int) (figures, error) {
	field, rows := b.field(fmt.Sprintf(wholeJobDDL, b.symbols()), "result", nats{sparse: true}), rounds*b.symbols()
	outcomes, err := oneByOne(field, func(r *rig) (o outcome, err error) {
		if err := b.setUp(r); err != nil {
			return o, err
		}
		s := r.ticker.script(cycle(rows, b.symbols()), true)
		s.batch, s.interval, s.overlap = b.batch, b.interval, true
		err = r.profiled(func() (err error) {
			o, err = r.play(s)
			return err
		})
		return o, err
	})
	if err != nil {
		return figures{}, err
	}
	scores := make([]score, len(field))
	for i, o := range outcomes {
		scores[i] = score{float64(rows) / o.cpu.Seconds(), fmt.Sprintf("p50 %.1f ms, p99 %.1f ms, %.0f%% of a core, %.0f rows/s",
			o.micros(p50)/1000, o.micros(p99)/1000, o.percentCPU(), float64(rows)/o.wall.Seconds())}
	}
	f := rank(field, scores, slices.Max)
	// A server that ends more than 5% late has not kept up.
	f.missed = outcomes[0].wall > time.Duration(rows/b.batch)*b.interval*105/100
	return f, nil
}

// setUp connects the sockets, fills the links of those that stall, and gives every symbol a first trade.
func (b wholeJob) setUp(r *rig) error {
	if r.name() == viewdName {
		r.ticker.view = summaries(func(t *trade) string { return fmt.Sprintf(`,"sector":"sector %c"`, t.name[5]) })
	}
	var stalled []*socket
	for i := range b.sockets {
		stalls, topics := i%stalledEvery == stalledEvery-1, dealt(i, b.sockets, b.topicsEach)
		s, err := r.connect(stalls, topics...)
		if err != nil {
			return err
		}
		if stalls {
			r.stall(s)
			stalled = append(stalled, s)
		}
	}
	if err := clog(r, stalled); err != nil {
		return err
	}
	warm := r.ticker.script(cycle(b.symbols(), b.symbols()), true)
	warm.batch, warm.overlap = b.batch, true
	_, err := r.play(warm)
	return err
}

// clog writes to stalled sockets until the kernel takes no more for them, so that the server has to cope itself.
// At the rate of the job that would take minutes.
func clog(r *rig, stalled []*socket) error {
	const mostPasses, stillPasses = 1000, 3
	var links []net.Conn
	var symbols []int
	for _, s := range stalled {
		links = append(links, s.link)
		for t := range s.latest {
			symbols = append(symbols, int(t))
		}
	}
	slices.Sort(symbols)
	symbols = append(symbols, 0) // one that is read, so that there is something to wait for
	var held int64
	still := 0
	for range mostPasses {
		s := r.ticker.script(symbols, true)
		s.batch = len(symbols)
		if _, err := r.play(s); err != nil {
			return err
		}
		now, err := unsentBytes(links)
		if err != nil {
			return err
		}
		if now == 0 || now != held {
			held, still = now, 0
		} else if still++; still == stillPasses {
			return nil
		}
	}
	return errors.New("the links of the stalled sockets did not fill")
}
