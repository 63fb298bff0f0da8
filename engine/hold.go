package engine

import (
	"context"
	"slices"
	"time"

	"github.com/viewd-db/viewd/internal/session"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/ring1"
	"github.com/viewd-db/viewd/ring2"
)

// awaitRoom holds a write back, before it is sequenced, while a subscriber under Block that it feeds has a full buffer.
// Tables is asked for the names of what it writes only if there is such a subscriber at all.
func (db *DB) awaitRoom(ctx context.Context, tables func() []string) error {
	var timeout <-chan time.Time
	for {
		hold, table := db.firstHold(ctx, tables)
		if hold == nil {
			return nil
		}
		if timeout == nil {
			timeout = time.After(db.options.BlockTimeout)
		}
		select {
		case <-hold.Released:
		case <-ctx.Done():
			return cancelled(ctx)
		case <-timeout:
			return sqlerr.New(sqlerr.InsufficientResources, "a write to %s was held for %v by a subscriber under the overflow strategy block",
				table.describe(), db.options.BlockTimeout).WithHint("Nothing was written. Try again once the subscriber has caught up.")
		}
	}
}

func (db *DB) firstHold(ctx context.Context, tables func() []string) (*ring1.Hold, *relation) {
	holds := slices.DeleteFunc(db.dispatcher.Holds(), func(h ring1.Hold) bool { return ring2.IsOwn(ctx, h) })
	if len(holds) == 0 {
		return nil, nil
	}
	db.gate.Lock()
	defer db.gate.Unlock()
	for _, name := range tables() {
		table, fed := (*db.catalog.Load())[name], map[uint32]bool{}
		if table == nil { // the write itself will say so
			continue
		}
		table.markFed(fed)
		if at := slices.IndexFunc(holds, func(h ring1.Hold) bool { return fed[h.Source] }); at >= 0 {
			return &holds[at], table
		}
	}
	return nil, nil
}

// markFed marks the relation, and all that its changes can reach.
func (r *relation) markFed(fed map[uint32]bool) {
	if !fed[r.ID] {
		fed[r.ID] = true
		for _, reader := range r.readers.all {
			reader.markFed(fed)
		}
	}
}

// tablesWritten returns the names of the relations that some statements write.
func tablesWritten(statements []syntax.Statement) (tables []string) {
	add := func(names ...syntax.RelationName) {
		for _, name := range names {
			if key, err := nameOf(name); err == nil {
				tables = append(tables, key)
			}
		}
	}
	for _, statement := range statements {
		switch st := statement.(type) {
		case *syntax.Insert:
			add(st.Table.RelationName)
		case *syntax.Update:
			add(st.Table.RelationName)
		case *syntax.Delete:
			add(st.Table.RelationName)
		case *syntax.Truncate:
			add(st.Names...)
		case *session.Copy:
			add(st.Table)
		case *internalStatement:
			tables = append(tables, tablesWritten([]syntax.Statement{st.Statement})...)
		}
	}
	return tables
}
