package live

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/rowkey"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

// degree keeps nodes small, as each version copies those on the way to a changed row.
const degree = 16

// entry is one row. Its key holds all of the row's SQL values, so it both sorts and finds the row,
// whichever columns T leaves out.
//
// Nothing that holds entries is generic, or a program would compile the whole B-tree for each type of row.
type entry struct {
	key    string
	serial uint64 // tells equal rows apart
	row    any    // a *T
}

// newEntry allocates the entry and its row together.
func newEntry[T any](row T) *entry {
	both := &struct {
		entry
		value T
	}{value: row}
	both.row = &both.value
	return &both.entry
}

func rowOf[T any](e *entry) T { return *e.row.(*T) }

// decoder makes an entry, with no key yet, of each row.
type decoder func(event.Rows) ([]*entry, error)

func decodeStructs[T any](rows event.Rows) ([]*entry, error) {
	var decoded []T
	if err := rows.Decode(&decoded); err != nil {
		return nil, err
	}
	entries := make([]*entry, len(decoded))
	for i, row := range decoded {
		entries[i] = newEntry(row)
	}
	return entries, nil
}

func (e *entry) less(other *entry) bool {
	return cmp.Or(strings.Compare(e.key, other.key), cmp.Compare(e.serial, other.serial)) < 0
}

type tree = btree.BTreeG[*entry]

// cohort is rows that arrived together, and so age out together. Some may have been deleted since.
type cohort struct {
	expires time.Time
	entries []*entry
}

// table is the rows that the events so far add up to. A row costs O(log n) to add or remove.
type table struct {
	order     []event.Order
	retention time.Duration // 0 if rows don't age out
	decode    decoder

	codec   *rowkey.Codec // made from the first event's columns
	rows    *tree
	serial  uint64
	cohorts []cohort // oldest first
	scratch []byte
}

func newTable(order []event.Order, key []string, retention time.Duration, decode decoder) *table {
	t := &table{retention: retention, decode: decode}
	t.order = append(t.order, order...)
	for _, column := range key {
		t.order = append(t.order, event.Order{Column: column})
	}
	t.reset()
	return t
}

func (t *table) reset() {
	t.rows = btree.NewBTreeGOptions((*entry).less, btree.Options{Degree: degree, NoLocks: true})
	t.cohorts = nil
}

// freeze returns the rows as they are now, in O(1). The table copies a node before it changes it.
func (t *table) freeze() *tree { return t.rows.Copy() }

// apply takes in a batch that arrived at the given time. After an error the table is of no use.
func (t *table) apply(b *event.ChangeEventBatch, now time.Time) error {
	if b.Reset {
		t.reset()
	}
	for _, e := range b.Events {
		var gone, added event.Rows
		switch e.Type {
		case event.Snapshot, event.Insert:
			added = e.Rows
		case event.Delete:
			gone = e.Rows
		case event.Update:
			gone, added = e.Old, e.Rows
		default:
			continue
		}
		if t.codec == nil {
			schema, _, _ := event.Unpack(e.Rows)
			if err := t.describe(schema); err != nil {
				return err
			}
		}
		if err := cmp.Or(t.remove(gone), t.add(added, now)); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) describe(schema types.Schema) error {
	keys := make([]rowkey.SortKey, len(t.order))
	for i, o := range t.order {
		keys[i] = rowkey.SortKey{Column: schema.Index(o.Column), Desc: o.Desc, NullsFirst: o.NullsFirst}
		if keys[i].Column < 0 {
			return sqlerr.New(sqlerr.UndefinedColumn, "the result is sorted by column %q, which it doesn't have", o.Column)
		}
	}
	t.codec = rowkey.NewCodec(schema.Types(), keys)
	return nil
}

func (t *table) keyOf(rows event.Rows, i int) string {
	_, b, sel := event.Unpack(rows)
	t.scratch = t.codec.Append(t.scratch[:0], b.Cols, int(sel[i]))
	return string(t.scratch)
}

func (t *table) add(rows event.Rows, now time.Time) error {
	entries, err := t.decode(rows)
	if err != nil || len(entries) == 0 {
		return err
	}
	for i, e := range entries {
		t.serial++
		e.key, e.serial = t.keyOf(rows, i), t.serial
		t.rows.Set(e)
	}
	if t.retention > 0 {
		t.cohorts = append(t.cohorts, cohort{now.Add(t.retention), entries})
	}
	return nil
}

// remove takes the newest of equal rows, as the source may have let the older ones age out already.
func (t *table) remove(rows event.Rows) error {
	for i := range rows.Len() {
		var found *entry
		last := &entry{key: t.keyOf(rows, i), serial: math.MaxUint64}
		t.rows.Descend(last, func(e *entry) bool {
			found = e
			return false
		})
		switch {
		case found != nil && found.key == last.key:
			t.rows.Delete(found)
		case t.retention == 0:
			return sqlerr.New(sqlerr.Internal, "a row was deleted that the live copy doesn't hold")
		}
	}
	return nil
}

// nextExpiry returns when trim will next have something to do, or false for never.
func (t *table) nextExpiry() (time.Time, bool) {
	if len(t.cohorts) == 0 {
		return time.Time{}, false
	}
	return t.cohorts[0].expires, true
}

// trim removes the rows that have aged out, and reports whether there were any.
func (t *table) trim(now time.Time) bool {
	before := t.rows.Len()
	for len(t.cohorts) > 0 && !t.cohorts[0].expires.After(now) {
		for _, e := range t.cohorts[0].entries {
			t.rows.Delete(e)
		}
		t.cohorts[0], t.cohorts = cohort{}, t.cohorts[1:]
	}
	return t.rows.Len() < before
}
