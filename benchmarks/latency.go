package main

import (
	"fmt"
	"slices"
	"time"
)

const latencyDDL = tradesDDL + `
	CREATE MATERIALIZED VIEW result AS SELECT ` + summaryColumns + ` FROM trades t GROUP BY t.symbol`

// latency times single rows from one socket to another: through a GROUP BY view, or relayed by NATS.
type latency struct {
	contest
	writes   int // in a round
	interval time.Duration
}

// run ranks viewd as it is served by default, pinned. Its unpinned twin takes its turns too, but is only noted.
func (b latency) run(rounds int) (figures, error) {
	field := b.field(latencyDDL, "result", nats{})
	unpinned := viewd{init: latencyDDL, relation: "result", unpinned: true}
	outcomes, err := inTurns(append(field, unpinned), rounds, b.setUp, b.next)
	if err != nil {
		return figures{}, err
	}
	scores := make([]score, len(field))
	for i := range field {
		scores[i] = latencyScore(outcomes[i])
	}
	f := rank(field, scores, slices.Min)
	f.note += fmt.Sprintf("; viewd unpinned: %s; %d writes each", latencyScore(outcomes[len(field)]).note, rounds*b.writes)
	return f, nil
}

// latencyScore takes the median of the rounds, except for p99.9. One round has too few writes for that,
// so it is of all their writes together.
func latencyScore(rounds []outcome) score {
	var all outcome
	for _, o := range rounds {
		all.latencies = append(all.latencies, o.latencies...)
	}
	slices.Sort(all.latencies)
	middle := medianOf(rounds, func(o outcome) float64 { return o.micros(p50) })
	tail := medianOf(rounds, func(o outcome) float64 { return o.micros(p99) })
	return score{tail, fmt.Sprintf("p50 %.0f µs, p99 %.0f µs, p99.9 %.0f µs, %.1f%% of a core",
		middle, tail, all.micros(p999), medianOf(rounds, outcome.percentCPU))}
}

func (b latency) setUp(r *rig) error {
	if r.name() == viewdName {
		r.ticker.view = summaries(func(*trade) string { return "" })
	}
	_, err := r.connect(false, allSymbols)
	return err
}

func (b latency) next(r *rig) *script {
	s := r.ticker.script(cycle(b.writes, 1000), false)
	s.batch, s.interval = 1, b.interval
	return s
}
