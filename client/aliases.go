package client

import (
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

type (
	// Error is a failure: a SQLSTATE Code, a Message, and perhaps a Position in the SQL and a Hint.
	Error = sqlerr.Error
	// Rows is rows that never change and may be kept. Read them through the typed accessors, which
	// allocate nothing, as structs with Decode, or as an Arrow record batch with Record.
	Rows = event.Rows
	// Column is a column's name and SQL type.
	Column = event.Column
	// Result is the outcome of Exec: its Seq, its Notices, and one entry in Statements for each.
	Result = event.Result
	// StatementResult is one statement's Command, Count and Rows.
	StatementResult = event.StatementResult
	// WriteResult is the Seq of a write's commit, and how many Rows it wrote.
	WriteResult = event.WriteResult
	// WriteMode says what a write does with its rows.
	WriteMode = event.WriteMode
	// JSON is rows to write, as an array of objects, one object, or JSON Lines.
	JSON = request.JSON
	// CSV is rows to write, as comma-separated values under a header line.
	CSV = request.CSV

	// ChangeEvent is the Rows that one commit inserted, deleted or updated, or a part of a snapshot.
	// Its Time is zero: the protocol doesn't carry it.
	ChangeEvent = event.ChangeEvent
	// ChangeEventBatch is Events in order, with the first and last commit that they cover.
	// Commits that were conflated count as the last of them, in FirstSeq too.
	ChangeEventBatch = event.ChangeEventBatch
	// EventType says what a ChangeEvent does with its rows.
	EventType = event.Type
	// OverflowStrategy says what happens when a subscriber's buffer is full.
	OverflowStrategy = event.Overflow
	// Position is the Handle and Seq from which a later subscription can resume.
	Position = event.Position
	// Order is one of the keys by which a subscriber is to sort its copy.
	Order = event.Order

	// ClosedError tells why the server, or Close, ended a subscription. It matches ErrClosed.
	ClosedError = event.ClosedError
	// LagError tells how many rows a slow subscriber missed. It matches ErrLagged.
	LagError = event.LagError
	// Notice is something that a subscriber should know, after which the subscription goes on.
	Notice = event.Notice
)

// The types of event.
const (
	Insert    = event.Insert
	Delete    = event.Delete
	Update    = event.Update
	Watermark = event.Watermark
	Snapshot  = event.Snapshot
)

// The modes of a write.
const (
	ModeInsert = event.ModeInsert // a key that is already there fails the whole write
	ModeUpsert = event.ModeUpsert // a row replaces the one with its key
	ModeDelete = event.ModeDelete // the rows with these keys go; other columns are ignored
)

// The overflow strategies.
const (
	Conflate   = event.Conflate   // fold what waits into its net change, or else send a new snapshot
	Lossless   = event.Lossless   // catch up from the history; end with a LagError if that is gone
	DropOldest = event.DropOldest // drop commits, and say so with a LagError
	DropNewest = event.DropNewest
	Block      = event.Block  // hold back the writes that feed the subscription
	Sample     = event.Sample // keep every nth commit; see SampleEvery
)

// The reasons in a ClosedError.
const (
	ReasonDropped       = event.ReasonDropped       // the relation or the durable name was dropped
	ReasonSchemaChanged = event.ReasonSchemaChanged // it was redefined, and the subscriber must start again
	ReasonTakenOver     = event.ReasonTakenOver     // another consumer has subscribed under its durable name
	ReasonShutdown      = event.ReasonShutdown      // the client was closed
)

// What can end a subscription, for errors.Is.
var (
	ErrCancelled = event.ErrCancelled
	ErrClosed    = event.ErrClosed
	ErrLagged    = event.ErrLagged
)
