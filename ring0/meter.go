package ring0

import "time"

// Meter learns what a row of one table costs to commit, and so tells when a commit is worth
// spreading over the reactors. No result depends on its answer. The zero value is ready.
type Meter struct{ perRow time.Duration }

const (
	// spreadAbove is the work at which spreading starts to pay for waking the reactors.
	spreadAbove = 200 * time.Microsecond
	// The time of a smaller commit says little about its rows.
	minMeteredRows = 64
	// A row is taken to cost this much until one has been timed.
	assumedPerRow = 30 * time.Nanosecond
)

// ShouldSpread reports whether a commit of so many rows should be spread.
func (m *Meter) ShouldSpread(rows int) bool {
	return rows >= minMeteredRows && time.Duration(rows)*max(m.perRow, assumedPerRow) > spreadAbove
}

// IsLong reports whether such a commit is worth a core that has other work.
func (m *Meter) IsLong(rows int) bool { return time.Duration(rows)*m.perRow > 8*spreadAbove }

// Record takes the time that a commit kept the reactors busy. The estimate falls at once but rises
// slowly, since a garbage collection or a page fault can make any one commit slow.
func (m *Meter) Record(rows int, busy time.Duration) {
	if rows >= minMeteredRows {
		m.perRow = min(busy/time.Duration(rows), max(m.perRow, assumedPerRow)*9/8)
	}
}
