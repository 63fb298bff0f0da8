package main

import (
	"testing"
	"time"
)

// Each round has the latencies 1 to 1,000 µs, but in one the last four are stalls.
func TestOnlyP999SeesOneRoundsStalls(t *testing.T) {
	rounds := make([]outcome, 3)
	for i := range rounds {
		rounds[i] = outcome{wall: time.Second, cpu: time.Second / 4}
		for n := range time.Duration(1000) {
			if i == 1 && n >= 996 {
				n += 5000
			}
			rounds[i].latencies = append(rounds[i].latencies, (n+1)*time.Microsecond)
		}
	}
	must(t, expect("the score", latencyScore(rounds), score{990, "p50 500 µs, p99 990 µs, p99.9 5997 µs, 25.0% of a core"}))
}
