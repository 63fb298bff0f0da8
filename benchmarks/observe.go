package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/observe"
)

// runObserve measures what the collector costs on group.
func runObserve(rounds int) (figures, error) {
	return compareLevels(rounds, newTrades(4, 128*batchRows, groupSymbols), batchRows)
}

// runObserveSingle does so where each commit has one row, and so pays for all the readings of the clock alone.
func runObserveSingle(rounds int) (figures, error) {
	return compareLevels(rounds, newTrades(4, 512, groupSymbols), 1)
}

// compareLevels switches one engine between the levels in many short turns, since the difference
// is smaller than that between two engines, or between one second and the next. It takes the median of each turn's ratio.
func compareLevels(rounds int, trades []trade, commitRows int) (_ figures, err error) {
	const turnsPerRound = 45
	var seen digest
	collector := observe.NewCollector(engine.Off)
	p, err := openPipeline(engine.Options{EventSink: collector}, "CREATE STREAM trades ("+tradeColumns+");"+groupView,
		func(e engine.ChangeEvent) { seen.addRows(e.Rows, 1) })
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, p.db.Close()) }()
	records := toRecordsOf(trades, commitRows)

	want, levels := newHandGroups(), []engine.Level{engine.Off, engine.Production, engine.Diagnostic}
	var off, production, diagnostic []float64
	for range rounds * turnsPerRound {
		var rates [3]float64
		for _, level := range levels {
			collector.SetLevel(level)
			start := cpuTime()
			if err := p.write(records, engine.ModeInsert); err != nil {
				return figures{}, err
			}
			rates[level] = float64(len(trades)) / (cpuTime() - start).Seconds()
			for part := range slices.Chunk(trades, commitRows) {
				want.add(part)
			}
		}
		base := rates[engine.Off]
		off, production, diagnostic = append(off, base), append(production, rates[engine.Production]/base), append(diagnostic, rates[engine.Diagnostic]/base)
		levels = append(levels[1:], levels[0]) // so that none always comes first
	}
	f := figures{ours: median(off) * median(production), theirs: median(off), note: fmt.Sprintf("Diagnostic: %.3f", median(diagnostic))}
	return f, errors.Join(checkGroups(p, want), seen.check(want.seen))
}
