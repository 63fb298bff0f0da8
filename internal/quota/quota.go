// Package quota bounds what many holders use between them, and the time that one piece of work takes.
package quota

import "sync/atomic"

// Bytes is a shared limit. It refuses nothing itself: a holder asks IsSpent before it grows.
// A nil *Bytes is no limit.
type Bytes struct {
	Limit int
	used  atomic.Int64
}

// Charge counts bytes that are held, or when negative, let go.
func (b *Bytes) Charge(bytes int) {
	if b != nil {
		b.used.Add(int64(bytes))
	}
}

// Used returns the bytes charged.
func (b *Bytes) Used() int { return int(b.used.Load()) }

// IsSpent reports whether the limit has been reached.
func (b *Bytes) IsSpent() bool { return b != nil && b.Used() >= b.Limit }
