// Package session is what the engine offers a connection that has state, such as one of the PostgreSQL wire protocol.
package session

import (
	"context"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// Open starts a session on an *engine.DB. MaxBytes bounds its open transaction.
// The engine sets it, so that the server has sessions and the engine's own API does not.
var Open func(db any, maxBytes int) Session

// Session runs the statements of one connection, for one goroutine at a time.
//
// It has an open transaction: the writes that Stage has taken since the last Commit. They hold no lock,
// and nobody else sees them. Each method but Exec sees them, over the latest commit.
type Session interface {
	// Parse is syntax.Limits.ParseSession under the engine's limits.
	Parse(sql string) (statements []syntax.Statement, params int, err error)
	// Exec runs statements as a commit of their own.
	Exec(ctx context.Context, statements []syntax.Statement, params []types.Value) (event.Result, error)
	// Stage runs a statement in the open transaction. One that fails leaves the transaction as it was.
	Stage(ctx context.Context, statement syntax.Statement, params []types.Value) (event.Result, error)
	// Commit makes the open transaction one commit, or fails and drops it.
	Commit(ctx context.Context) (event.Result, error)
	// Staged returns how many writes the open transaction has.
	Staged() int
	// Rollback drops all but the first so many of them.
	Rollback(keep int)
	// Close drops the open transaction, and is the last call.
	Close()

	// Describe returns the columns of a statement's rows, or nil if it gives none; for a *Copy, those that it takes.
	// It gives each scalar.OpenParam among the parameters the type that its first use calls for, if one does.
	Describe(ctx context.Context, statement syntax.Statement, params []types.Value) (types.Schema, error)
	// Relations returns the tables, streams, views and indexes that the caller may read, by name.
	Relations(ctx context.Context) ([]Relation, error)
	// QueryLimits returns the bounds on a query of those, which lasts for as long as ctx.
	QueryLimits(ctx context.Context) QueryLimits
}

// QueryLimits converts to views.Limits.
type QueryLimits struct {
	ResultBytes int
	Check       func(made int, held func() int) error
	Interrupt   scalar.Brake
}

// Copy is a statement that inserts rows which have been read already.
type Copy struct {
	*syntax.CopyFrom
	// Rows have the columns that Describe gave.
	Rows []*batch.Batch
}

// Relation describes a relation for a catalog.
type Relation struct {
	ID           uint32
	Schema, Name string
	Kind         syntax.Kind
	Columns      []Column // of an index, those that it is on
	Key          []int    // a table's primary key, or nil
	KeyName      string
	Checks       []Check
	Query        string // of a view

	// Of an index:
	On                 uint32
	Unique, Constraint bool
}

// Column is a column with its default.
type Column struct {
	types.Column
	Default  string // an expression, or ""
	Identity syntax.Identity
}

// Check is a CHECK constraint.
type Check struct{ Name, Text string }
