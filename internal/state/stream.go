package state

import (
	"math"
	"time"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/types"
)

// Retention says how much is kept, for snapshots and new views, of the rows that will never change.
type Retention struct {
	Age   time.Duration
	Bytes int
}

// Forever is the Age that keeps all rows, whatever their Bytes.
const Forever time.Duration = math.MaxInt64

// stream keeps batches in arrival order, sharing their memory with whoever else holds them.
type stream struct {
	columns   []types.Type
	retention Retention
	budget    *Budget

	// The list runs from pinned, the oldest chunk that a cursor still needs, through first,
	// the oldest retained, to last, which is the stream's own and collects small batches.
	pinned, first, last *chunk
	size                int // of the retained chunks
	aged                bool
}

type chunk struct {
	rows           *batch.Batch
	opened, closed int64 // the times of its first and last commit
	size           int
	cursors        int
	next           *chunk
	directories    []directory
}

const (
	// Smaller batches are copied together, or their headers would outweigh their rows.
	smallBatch, smallBytes = batch.MaxRows / 16, 16 << 10
	// A chunk ages out whole, so its rows are at most this many microseconds apart.
	chunkSpan = 1e6
)

func isSmall(rows *batch.Batch) bool { return rows.Len < smallBatch && rows.Size() < smallBytes }

func newStream(columns []types.Type, retention Retention) *stream {
	only := &chunk{rows: batch.New(columns, 0)}
	return &stream{columns: columns, retention: retention, pinned: only, first: only, last: only}
}

func (s *stream) append(rows *batch.Batch, now int64) {
	small := isSmall(rows)
	if open := s.last; open.rows.Len > 0 && (!small || now-open.opened > chunkSpan) {
		s.seal(batch.New(s.columns, 0))
	}
	c := s.last
	if c.rows.Len == 0 {
		c.opened = now
	}
	c.closed = now
	if !small {
		empty := c.rows
		c.rows = rows
		s.seal(empty)
	} else {
		c.rows.AppendAll(rows)
		if c.rows.Len >= smallBatch {
			s.seal(batch.New(s.columns, 0))
		}
	}
	s.size += c.rows.Size() - c.size
	c.size = c.rows.Size()
}

func (s *stream) seal(empty *batch.Batch) {
	s.last.next = &chunk{rows: empty}
	s.last = s.last.next
}

// due returns when the oldest chunk is to go.
func (s *stream) due() int64 {
	switch {
	case s.first.rows.Len == 0 || s.retention.Age == Forever:
		return math.MaxInt64
	case s.size > s.retention.Bytes:
		return math.MinInt64
	}
	return s.first.closed + s.retention.Age.Microseconds()
}

// age lets go of the chunks that are due, and shows their rows to gone, which may be nil.
func (s *stream) age(now int64, gone func(*batch.Batch)) {
	for c := s.first; s.due() <= now; c = s.first {
		if gone != nil {
			gone(c.rows)
		}
		if c == s.last {
			s.seal(batch.New(s.columns, 0))
		}
		s.first, s.size, s.aged = c.next, s.size-c.size, true
		if s.pinned == c && c.cursors == 0 {
			s.pinned = c.next
		} else {
			s.budget.Charge(c.size)
		}
	}
}

func (s *stream) freeze(budget *Budget) *streamCursor {
	s.budget = budget
	s.first.cursors++
	return &streamCursor{stream: s, at: s.first, end: s.last, endRows: s.last.rows.Len}
}

// leave moves a cursor off a chunk, and lets go of the aged chunks that none will reach.
func (s *stream) leave(c *chunk) {
	c.cursors--
	for s.pinned != s.first && s.pinned.cursors == 0 {
		s.budget.Charge(-s.pinned.size)
		s.pinned = s.pinned.next
	}
}

type streamCursor struct {
	stream  *stream
	at, end *chunk
	endRows int // how many rows end had at the freeze
}

func (c *streamCursor) Next() (*batch.Batch, bool) {
	at := c.at
	if at != c.end {
		c.at = at.next
		c.at.cursors++
		c.stream.leave(at)
		return at.rows, false
	}
	if c.endRows == 0 {
		return nil, true
	}
	return at.rows.Take(batch.All(c.endRows)), true
}

func (c *streamCursor) Close() { c.stream.leave(c.at) }
