package engine

import (
	"cmp"
	"time"

	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/ring1"
)

// Limits bounds what a DB can be asked to do. A field that is zero has its default.
type Limits struct {
	// MemoryBytes is the budget for the process's heap, your own program's share included. Past it, writes that add
	// data are refused with SQLSTATE 53200. The default is 60% of the machine's memory, or of its cgroup's.
	MemoryBytes int
	// ResultBytes caps a query's result, and what its joins make of a few rows. The default is 1 GiB, or an eighth of the budget if that is less.
	ResultBytes int
	// FilterTime is how long a subscriber's filter, select list or temporary view may work on one batch of rows.
	// Past it, the subscription ends with SQLSTATE 57014. The default is 5 s.
	FilterTime time.Duration

	// SQLBytes caps the text of a request. The default, and the most, is 16 MiB.
	SQLBytes int
	// SQLDepth caps its nesting. The default, and the most, is 1,000 levels.
	SQLDepth int
	// ListItems caps an IN list. The default is a million.
	ListItems int
	// PatternBytes caps a regular expression that the text spells out. The default, and the most for any, is 32 KiB.
	PatternBytes int
}

func (l Limits) withDefaults() (Limits, error) {
	most := syntax.Most()
	switch {
	case min(l.MemoryBytes, l.ResultBytes, l.SQLBytes, l.SQLDepth, l.ListItems, l.PatternBytes) < 0 || l.FilterTime < 0:
		return l, sqlerr.New(sqlerr.InvalidParameterValue, "no limit may be negative")
	case l.SQLBytes > most.Bytes || l.SQLDepth > most.Depth || l.PatternBytes > most.PatternBytes:
		return l, sqlerr.New(sqlerr.InvalidParameterValue, "the limits on SQL can be at most %d bytes, %d levels, and %d bytes of a regular expression",
			most.Bytes, most.Depth, most.PatternBytes)
	}
	l.MemoryBytes = cmp.Or(l.MemoryBytes, memory.Available()/5*3)
	l.ResultBytes = cmp.Or(l.ResultBytes, min(1<<30, l.MemoryBytes/8))
	l.FilterTime = cmp.Or(l.FilterTime, 5*time.Second)
	l.SQLBytes, l.SQLDepth = cmp.Or(l.SQLBytes, most.Bytes), cmp.Or(l.SQLDepth, most.Depth)
	l.ListItems, l.PatternBytes = cmp.Or(l.ListItems, 1_000_000), cmp.Or(l.PatternBytes, most.PatternBytes)
	return l, nil
}

// charge has a selection count towards its caller's allowance until it is released. The caller holds its view already.
func (t *target) charge(s *ring1.Selection, allowance *quota.Allowance) {
	if allowance == nil {
		return
	}
	var view string
	if t.view != nil {
		view = t.view.key
	}
	allowance.Take(view)
	release := s.Release
	s.Release = func(superseded bool) {
		if allowance.Return(view); release != nil {
			release(superseded)
		}
	}
}

// parser is for what a caller sends. What is stored was accepted once, and is parsed whatever the limits are now.
func (db *DB) parser() syntax.Limits {
	l := &db.options.Limits
	return syntax.Limits{Bytes: l.SQLBytes, Depth: l.SQLDepth, ListItems: l.ListItems, PatternBytes: l.PatternBytes}
}
