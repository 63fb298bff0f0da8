package engine

import (
	"github.com/viewd-db/viewd/engine/internal/connector"
	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/ring0"
	"github.com/viewd-db/viewd/ring1"
	"github.com/viewd-db/viewd/ring2"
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
	ChangeEvent = event.ChangeEvent
	// ChangeEventBatch is Events in order, with the first and last commit that they cover.
	ChangeEventBatch = event.ChangeEventBatch
	// EventType says what a ChangeEvent does with its rows.
	EventType = event.Type
	// OverflowStrategy says what happens when a subscriber's buffer is full.
	OverflowStrategy = event.Overflow

	// Position is the Handle and Seq from which a later subscription can resume.
	Position = event.Position
	// Order is one of the keys by which a subscriber is to sort its copy.
	Order = event.Order

	// Subscription is a subscription that its owner receives from: with Recv, TryRecv, Events or Changes.
	Subscription = ring2.Subscription
	// Handle controls a subscription that a callback consumes.
	Handle = ring2.Handle
	// Callback consumes a subscription: OnChange, OnError and OnComplete.
	Callback = ring2.Callback
	// ID names a subscription, as in viewd.subscriptions.
	ID = ring2.ID
	// State is where a subscription is in its life.
	State = ring2.State
	// Metrics describes one subscription's flow.
	Metrics = ring2.Metrics
	// Entry is what a Subscription and a Handle have in common, such as Pause, Modify and Cancel.
	Entry = ring2.Entry
	// DispatcherMetrics is the part of Stats that counts deliveries.
	DispatcherMetrics = ring1.DispatcherMetrics

	// ClosedError tells why the engine ended a subscription. It matches ErrClosed.
	ClosedError = event.ClosedError
	// LagError tells how many rows a slow subscriber missed. It matches ErrLagged.
	LagError = event.LagError
	// Notice is something that a subscriber should know, after which the subscription goes on.
	Notice = event.Notice
	// PanicError is a panic in a callback.
	PanicError = ring2.PanicError

	// FilterError is why a subscription's filter was refused. It wraps an *Error.
	FilterError = filter.CompileError
	// FilterErrorKind says what is wrong with a filter.
	FilterErrorKind = filter.ErrorKind

	// Sink takes changes out of the engine: Deliver, Flush and Shutdown. The package sink has several.
	Sink = connector.Sink

	// EventSink observes the hot path. Embed NoopEventSink to implement only some of its methods.
	EventSink = ring0.EventSink
	// NoopEventSink ignores everything.
	NoopEventSink = ring0.NoopEventSink
	// Level says how much an EventSink wants to hear.
	Level = ring0.Level
	// Status says how a step ended.
	Status = ring0.Status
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
	ModeDelete = event.ModeDelete // the rows with these keys go; other columns may be left out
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

// The levels of an EventSink.
const (
	Off        = ring0.Off
	Production = ring0.Production
	Diagnostic = ring0.Diagnostic
)

// What an EventSink hears of besides operators: components of RecordInvocation, and a stream of RecordElementTransfer.
const (
	StageResolve = ring0.StageResolve // checking a commit's writes against the tables
	StageLog     = ring0.StageLog
	StageApply   = ring0.StageApply
	StageCommit  = ring0.StageCommit // all three, with the waits between them
	StepMaintain = ring0.Maintain    // all the steps of one relation in a commit
	StepDeliver  = ring0.Deliver     // from a commit to when a subscriber takes it
	WriteStream  = ring0.WriteStream // the writes that wait for a commit
)

// The ways in which a step ends.
const (
	Succeeded = ring0.Succeeded
	Failed    = ring0.Failed
)

// The states of a subscription.
const (
	Active    = ring2.Active
	Paused    = ring2.Paused
	Cancelled = ring2.Cancelled
)

// The kinds of FilterError.
const (
	BadExpression = filter.BadExpression
	UnknownColumn = filter.UnknownColumn
	TypeMismatch  = filter.TypeMismatch
)

// The reasons in a ClosedError.
const (
	ReasonDropped       = event.ReasonDropped       // the relation or the durable name was dropped
	ReasonSchemaChanged = event.ReasonSchemaChanged // it was redefined, and the subscriber must start again
	ReasonTakenOver     = event.ReasonTakenOver     // another consumer has subscribed under its durable name
	ReasonShutdown      = event.ReasonShutdown      // the engine is closing
)

// What can end a subscription, for errors.Is.
var (
	ErrCancelled = event.ErrCancelled
	ErrClosed    = event.ErrClosed
	ErrLagged    = event.ErrLagged
)
