package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// RelationStats is what a table, a stream, a view or an index holds, and has done since the engine was opened.
// Building one over existing rows is not counted.
type RelationStats struct {
	Name, Kind string
	// RowsIn is the rows written to it, or for a view those that changed in what it reads, in the commits that may have concerned it.
	// RowsOut is its own that changed.
	RowsIn, RowsOut int64
	// Busy is how long commits have spent on it. It grows only while the EventSink's level is not Off.
	Busy time.Duration
	// StateBytes is the memory of its rows and its operators.
	StateBytes int
	// Errors is how many different rows it has in viewd.errors.
	Errors      int
	Subscribers int
	// Dropped is the rows that its subscribers were too slow for, or let go by sampling.
	Dropped int64
}

// Relations returns the present figures of all but the system views, by name. It costs nothing for each subscriber.
func (db *DB) Relations() (list []RelationStats) {
	db.visitors.Lock()
	defer db.visitors.Unlock()
	for _, r := range db.catalog.Load().sorted() {
		list = append(list, r.stats())
	}
	return list
}

// Backlog is what waits for the subscribers of one relation.
type Backlog struct {
	// Relation is "temporary view" for all of those together.
	Relation string
	// Lag and Age are those of the subscribers furthest behind; see Metrics.
	Lag           uint64
	Age           time.Duration
	BufferedBytes int
}

// Backlogs returns one for each relation that has subscribers, by name. It looks at each of those, but holds up no commit.
func (db *DB) Backlogs() []Backlog {
	all := map[string]Backlog{}
	for _, s := range db.registry.List() {
		b := all[s.Relation]
		all[s.Relation] = Backlog{s.Relation, max(b.Lag, s.Lag), max(b.Age, s.Age), b.BufferedBytes + s.BufferedBytes}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Backlog) int { return cmp.Compare(a.Relation, b.Relation) })
}

// stats needs the gate.
func (r *relation) stats() RelationStats {
	s := RelationStats{Name: r.Name, Kind: kindName(r.Kind), RowsIn: r.work.rowsIn, RowsOut: r.work.rowsOut, Busy: r.work.busy}
	switch {
	case r.index != nil && r.serial > 0:
		s.StateBytes = r.size()
	case r.feed != nil: // or else its commit is still to come
		s.StateBytes, s.Errors, s.Subscribers, s.Dropped = r.size(), len(r.faults), r.feed.Subscribers(), r.feed.Dropped()
	}
	return s
}

// work counts what commits have done to a relation.
type work struct {
	rowsIn, rowsOut int64
	busy            time.Duration
}

// changedInputRows counts a relation that a view scans twice only once.
func (r *relation) changedInputRows() (rows int) {
	for i, input := range r.inputs {
		if !slices.Contains(r.inputs[:i], input) {
			rows += countRows(input.changed)
		}
	}
	return rows
}
