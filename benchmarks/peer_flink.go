package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/viewd-db/viewd/benchmarks/flink"
)

const (
	flinkName   = "Flink 2.2 SQL"
	flinkWarmUp = 3 * time.Second
)

const flinkTrades = `
	CREATE TABLE trades (id BIGINT, symbol STRING, price DOUBLE, qty BIGINT, ts BIGINT) WITH ('connector' = 'runner');`

// startFlink returns a cluster that has the tables' rows.
func startFlink(tables map[string][]arrow.RecordBatch) (*flink.Cluster, error) {
	c, err := flink.Start()
	if err != nil {
		return nil, err
	}
	for name, records := range tables {
		if err := c.Load(name, records); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// A flinkJob is a script, the number of rows that it is credited with, and the check of each round's answer.
type flinkJob struct {
	script string
	rows   int
	check  func(flink.Sums) error
}

// rate warms the job up, for a round or more, and then returns the best rate of half the rounds.
// The best is the warmest, where the JIT compiler has not finished yet.
func (j flinkJob) rate(c *flink.Cluster, rounds int) (float64, error) {
	if err := c.Submit(j.script); err != nil {
		return 0, err
	}
	var rates []float64
	for warm, until := false, wallTime()+flinkWarmUp; len(rates) < max(rounds/2, 1); warm = wallTime() >= until {
		answer, cpu, err := c.Round()
		if err != nil {
			return 0, err
		}
		if err := j.check(answer); err != nil {
			return 0, fmt.Errorf("in Flink's answer, %w", err)
		}
		if warm {
			rates = append(rates, float64(j.rows)/cpu.Seconds())
		}
	}
	return slices.Max(rates), c.Cancel()
}

// note runs the job in a cluster of its own, as a second peer, and says how viewd's rate compares.
func (j flinkJob) note(tables map[string][]arrow.RecordBatch, ours float64, rounds int) (string, error) {
	c, err := startFlink(tables)
	if errors.Is(err, flink.ErrMissing) {
		return err.Error(), nil
	} else if err != nil {
		return "", err
	}
	theirs, err := j.rate(c, rounds)
	return fmt.Sprintf("%s: %s, a ratio of %.2f", flinkName, rounded(theirs), ours/theirs), errors.Join(err, c.Close())
}

// checkFlinkSums allows the sums of floats to have been rounded in another order.
func checkFlinkSums(got, want flink.Sums) error {
	if got.Rows != want.Rows || !slices.Equal(got.Ints, want.Ints) || !slices.EqualFunc(got.Floats, want.Floats, near) {
		return fmt.Errorf("the sums are %+v, not %+v", got, want)
	}
	return nil
}
