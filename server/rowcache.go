package server

import (
	"slices"
	"sync"
	"time"

	"github.com/viewd-db/viewd/internal/arrowipc"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/codec"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/types"
)

const (
	// maxCachedBytes bounds the encoded rows of a server, with the batches that they keep alive.
	maxCachedBytes = 32 << 20
	// maxCachedBatchBytes keeps one batch from taking all of that.
	maxCachedBatchBytes = maxCachedBytes / 8
	// cacheLife is time enough for a commit to reach every subscriber that keeps up.
	cacheLife = 500 * time.Millisecond
	// entryBytes is about what the bookkeeping for a batch or a record takes.
	entryBytes = 256
)

// rowCache keeps what an encoder has made of recent batches. A batch never changes, so its address names it.
// The cache is emptied cacheLife after it was first added to, and when the budget is spent.
type rowCache struct {
	budget  *quota.Bytes
	batches sync.Map // *batch.Batch to *encodedRows

	mu    sync.Mutex
	bytes int // charged to the budget
	timer *time.Timer
}

// of returns a batch's entry, or nil if there is no room for one.
func (c *rowCache) of(b *batch.Batch) *encodedRows {
	if c.budget.IsSpent() {
		if c.empty(); c.budget.IsSpent() {
			return nil
		}
	}
	entry, ok := c.batches.Load(b)
	if !ok {
		size := b.Size()
		if size > maxCachedBatchBytes {
			return nil
		}
		if entry, ok = c.batches.LoadOrStore(b, &encodedRows{cache: c, batch: b}); !ok {
			c.charge(size + entryBytes)
		}
	}
	return entry.(*encodedRows)
}

// charge is called after something has been added, so nothing stays without a timer to remove it.
func (c *rowCache) charge(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes == 0 {
		c.timer = time.AfterFunc(cacheLife, c.empty)
	}
	c.bytes += bytes
	c.budget.Charge(bytes)
}

func (c *rowCache) empty() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes > 0 {
		c.timer.Stop()
		c.batches.Clear()
		c.budget.Charge(-c.bytes)
		c.bytes = 0
	}
}

// encodedRows is the rows of one batch that have been asked for so far. What it holds is only added to,
// so a part that was seen under mu may be read without it.
type encodedRows struct {
	cache *rowCache
	batch *batch.Batch

	mu      sync.Mutex
	text    []byte // JSON objects, each followed by a comma
	rows    int    // in text
	spans   []span // where each row is in text; zero until it is
	records map[selection][]byte
}

type span struct{ from, to int }

// selection names one by its memory, which the subscribers with one filter share.
type selection struct {
	first  *int32
	length int
}

// appendJSON appends the selected rows, of which there is at least one, as an array.
func (e *encodedRows) appendJSON(dst []byte, encoder *codec.JSONEncoder, sel []int32) []byte {
	text, spans := e.encode(encoder, sel)
	dst = append(dst, '[')
	run := spans[sel[0]]
	for _, row := range sel[1:] {
		if next := spans[row]; next.from == run.to {
			run.to = next.to
		} else {
			dst, run = append(dst, text[run.from:run.to]...), next
		}
	}
	return append(append(dst, text[run.from:run.to-1]...), ']')
}

func (e *encodedRows) encode(encoder *codec.JSONEncoder, sel []int32) ([]byte, []span) {
	e.mu.Lock()
	defer e.mu.Unlock()
	before := e.size()
	if e.spans == nil {
		e.spans = make([]span, e.batch.Len)
	}
	for _, row := range sel {
		if from := len(e.text); e.spans[row].to == 0 {
			e.text = append(encoder.AppendRow(e.text, e.batch, row), ',')
			e.spans[row] = span{from, len(e.text)}
			e.makeRoom(len(e.text) - from)
		}
	}
	if grown := e.size() - before; grown > 0 {
		e.cache.charge(grown)
	}
	return e.text, e.spans
}

// makeRoom is for after a row of some size has been encoded. Append alone would copy a large batch's text a dozen times.
func (e *encodedRows) makeRoom(rowBytes int) {
	if e.rows++; cap(e.text)-len(e.text) < rowBytes {
		e.text = slices.Grow(e.text, min(e.batch.Len-e.rows, 7*e.rows)*(len(e.text)/e.rows+8))
	}
}

func (e *encodedRows) size() int { return cap(e.text) + 16*len(e.spans) }

// appendArrow appends the selected rows, of which there is at least one, as a record batch.
// Its buffers can't be pieced together from rows, so it serves only those with the same selection.
func (e *encodedRows) appendArrow(dst []byte, schema types.Schema, sel []int32) ([]byte, error) {
	key := selection{&sel[0], len(sel)}
	if len(sel) == e.batch.Len {
		key.first = nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	record, ok := e.records[key]
	if !ok {
		var err error
		if record, err = arrowipc.AppendRecord(nil, schema, e.batch, sel); err != nil {
			return nil, err
		}
		if e.records == nil {
			e.records = map[selection][]byte{}
		}
		e.records[key] = record
		e.cache.charge(cap(record) + 4*cap(sel) + entryBytes)
	}
	return append(dst, record...), nil
}
