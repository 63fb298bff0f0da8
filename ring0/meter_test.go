package ring0

import (
	"testing"
	"time"
)

// dearMeter has seen rows that cost a millisecond each, often enough to believe it.
func dearMeter() (m Meter) {
	for range 200 {
		m.Record(1000, time.Second)
	}
	return m
}

func TestNewMeterSpreadsOnlyLargeCommits(t *testing.T) {
	var m Meter
	if m.ShouldSpread(1) || m.ShouldSpread(1000) || !m.ShouldSpread(100_000) {
		t.Errorf("spreads 1 row: %t, 1,000: %t, 100,000: %t", m.ShouldSpread(1), m.ShouldSpread(1000), m.ShouldSpread(100_000))
	}
}

func TestMeterSpreadsDearRowsButNeverAFew(t *testing.T) {
	if m := dearMeter(); !m.ShouldSpread(minMeteredRows) || m.ShouldSpread(minMeteredRows-1) {
		t.Errorf("at %v a row, the least commit spread is not %d rows", m.perRow, minMeteredRows)
	}
}

func TestACommitIsLongByItsTimeAndNotItsRows(t *testing.T) {
	if dear := dearMeter(); !dear.IsLong(minMeteredRows) || new(Meter).IsLong(10_000) {
		t.Errorf("a few dear rows are long: %t; many of no known cost: %t", dear.IsLong(minMeteredRows), new(Meter).IsLong(10_000))
	}
}

func TestMeterSettlesOnTheCostOfARow(t *testing.T) {
	var m Meter
	for range 100 {
		m.Record(1000, spreadAbove*2)
	}
	if m.ShouldSpread(500) || !m.ShouldSpread(501) {
		t.Errorf("the estimate is %v a row, want %v", m.perRow, spreadAbove/500)
	}
}

func TestOneSlowCommitBarelyMovesTheMeter(t *testing.T) {
	var m Meter
	if m.Record(1000, time.Second); m.ShouldSpread(1000) {
		t.Errorf("the estimate rose to %v a row", m.perRow)
	}
}

func TestOneQuickCommitBringsTheMeterDown(t *testing.T) {
	m := dearMeter()
	if m.Record(1000, 0); m.ShouldSpread(1000) || !m.ShouldSpread(100_000) {
		t.Errorf("the estimate is %v a row", m.perRow)
	}
}

func TestMeterIgnoresSmallCommits(t *testing.T) {
	m := dearMeter()
	m.Record(0, 0)
	if m.Record(minMeteredRows-1, 0); m != dearMeter() {
		t.Errorf("the estimate moved to %v a row", m.perRow)
	}
}
