// Package engine embeds viewd in a Go program: rows go in, SQL views stay current,
// and each subscriber gets a snapshot of its own slice and then exact changes.
//
// A DB may be used by any number of goroutines. Once a write has returned, every later query
// and subscription sees it. Failures are an *Error, with PostgreSQL's SQLSTATE.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/engine/internal/disk"
	"github.com/viewd-db/viewd/engine/internal/receipts"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/ring0"
	"github.com/viewd-db/viewd/ring1"
	"github.com/viewd-db/viewd/ring2"
)

// Options sets up a DB. The zero value works.
type Options struct {
	// Dir is the folder that holds the data, which Open creates or recovers. A write that has returned then survives
	// a crash or a power cut. Without it, all is in memory.
	Dir string
	// Cluster, in place of Dir, makes the engine one of several nodes.
	Cluster Cluster
	// SyncInterval, if not zero, lets writes return before they are on disk, and syncs the log that often.
	// A power cut can then lose that much, and after any crash no subscriber can resume.
	SyncInterval time.Duration
	// CheckpointBytes is how much the log grows before a checkpoint trims it, unless twice the last checkpoint is more.
	// The default is 256 MiB.
	CheckpointBytes int
	// Logger hears of recovery, and of failures that no caller waits for, without secrets or row values. The default is slog.Default().
	Logger *slog.Logger

	// Reactors is how many cores maintain the views. The default is all that the process may use.
	Reactors int
	// Pin binds each reactor to its core, where the system allows it.
	Pin bool
	// EventSink observes the hot path.
	EventSink EventSink
	// Observer, if set, is attached before any relation exists.
	Observer *MessageObserver
	// Clock gives the time of commits, and wakes the engine when something is due. The default is the system's.
	Clock Clock

	// Limits bounds memory and SQL.
	Limits Limits

	// Connectors are the systems that CREATE SOURCE and CREATE SINK can name. There are none by default.
	Connectors []Connector

	// StreamBytes caps the rows that each stream retains for snapshots and new views, and the closed windows of each view,
	// unless the retention is forever. The default is 128 MiB.
	StreamBytes int
	// HistoryBytes caps the recent changes that each relation keeps for subscribers that fall behind.
	// The default is 16 MiB.
	HistoryBytes int
	// DurableBytes caps each relation's history instead, whatever its age, while durable subscriptions
	// have not acknowledged it. Past it, the one furthest behind is lost. The default is 256 MiB.
	DurableBytes int
	// FrozenBytes caps the overwritten rows that are kept for all unfinished snapshots and queries together.
	// Past it, the oldest starts again. The default is 256 MiB.
	FrozenBytes int
	// BufferBytes caps what is kept for all slow subscribers together, beyond the histories.
	// Past it they read from the history, and overflow if that is not enough. The default is 1 GiB.
	BufferBytes int

	// HistoryAge is how long the history keeps a change, within HistoryBytes. The default is five minutes.
	HistoryAge time.Duration
	// Linger is how long a temporary view outlasts its last subscriber, so that one can resume. The default is a minute.
	Linger time.Duration
	// BlockTimeout is how long a subscriber under Block may hold a write back, which then fails. The default is 30 seconds.
	BlockTimeout time.Duration
	// TemporaryViews caps the views that subscribers' queries need. The default is 1,024.
	TemporaryViews int
	// IdempotencyWindow is how long an idempotency key is remembered after its commit. The default is an hour.
	IdempotencyWindow time.Duration
	// IdempotencyKeys caps the idempotency keys that are remembered. Past it the oldest go early. The default is a million.
	IdempotencyKeys int

	durables blobStore // keeps the durable subscriptions; nil if nothing outlasts the process

	// For tests.
	epoch        string
	workBudget   time.Duration
	ringSlots    int
	alwaysSpread bool
	log          commitlog.Log
	folder       disk.Folder
	segmentBytes int64
}

// closeTimeout is how long Close waits for callbacks.
const closeTimeout = 5 * time.Second

// DB is an engine.
type DB struct {
	options   Options
	sequencer *sequencer
	receipts  *receipts.Book
	budget    budget
	storage   *storage // nil without a data folder
	member    *member  // nil outside a cluster
	registry  ring2.Registry
	durables  durables
	catalog   atomic.Pointer[catalog]  // as of the last commit; stored with the gate held
	objects   atomic.Pointer[objects]  // the same
	policies  atomic.Pointer[policies] // the same; another only if they have changed
	workers   workers
	events    eventQueue
	rebinding sync.WaitGroup // see enforce

	// ddl is a token that a transaction holds from planning its DDL to committing it. It guards lastID.
	ddl    chan struct{}
	lastID uint32

	visitors visitors

	// gate is held while a commit is applied. It guards the fields below, and the state of every
	// relation. Readers take it for one batch at a time, so they and the commits take turns.
	gate        sync.Mutex
	pool        *ring0.Pool
	dispatcher  *ring1.Dispatcher
	frozen      state.Budget
	applier     applier
	ticker      ticker
	sampler     sampler
	observer    *MessageObserver // may be nil
	temporaries temporaries
	closed      bool
	recovering  bool

	closeOnce sync.Once
}

// Open starts an engine.
func Open(options Options) (*DB, error) {
	if options.Reactors < 0 || options.Reactors > ring0.MaxReactors {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the number of reactors must be from 1 to %d, not %d", ring0.MaxReactors, options.Reactors)
	}
	if min(options.StreamBytes, options.HistoryBytes, options.DurableBytes, options.FrozenBytes, options.BufferBytes, options.TemporaryViews, options.IdempotencyKeys, options.CheckpointBytes) < 0 ||
		min(options.HistoryAge, options.IdempotencyWindow, options.Linger, options.BlockTimeout, options.SyncInterval) < 0 {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "no size, count or time among the options may be negative")
	}
	options.Linger, options.BlockTimeout = cmp.Or(options.Linger, time.Minute), cmp.Or(options.BlockTimeout, 30*time.Second)
	options.TemporaryViews = cmp.Or(options.TemporaryViews, 1024)
	options.CheckpointBytes, options.Logger = cmp.Or(options.CheckpointBytes, 256<<20), cmp.Or(options.Logger, slog.Default())
	options.StreamBytes = cmp.Or(options.StreamBytes, 128<<20)
	options.EventSink = cmp.Or[EventSink](options.EventSink, ring0.NoopEventSink{})
	options.log = cmp.Or[commitlog.Log](options.log, &commitlog.Memory{})
	if options.Clock == nil {
		options.Clock = systemClock{}
	}
	limits, err := options.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	options.Limits = limits
	db := &DB{options: options, ddl: make(chan struct{}, 1)}
	db.options.Logger, db.sampler.db = db.newLogger(options.Logger), db
	db.receipts = receipts.New(cmp.Or(options.IdempotencyWindow, time.Hour), cmp.Or(options.IdempotencyKeys, 1_000_000))
	db.budget.bytes, db.budget.gauge.Slack = limits.MemoryBytes, limits.MemoryBytes/8
	db.visitors.gate = &db.gate
	db.frozen.Limit = cmp.Or(options.FrozenBytes, 256<<20)
	db.pool = ring0.NewPool(ring0.Config{Reactors: options.Reactors, Pin: options.Pin, RingSlots: options.ringSlots, Sink: options.EventSink})
	db.dispatcher = ring1.NewDispatcher(db.pool, ring1.DispatcherConfig{
		Gate: &db.visitors, Frozen: &db.frozen, Sink: options.EventSink, Clock: options.Clock.Now, Epoch: options.epoch,
		PinnedBytes: options.DurableBytes, OnPinned: db.durables.pressed,
		HistoryBytes: options.HistoryBytes, HistoryAge: options.HistoryAge, BufferBytes: options.BufferBytes,
		WorkBudget: options.workBudget, WorkLimit: options.Limits.FilterTime,
	})
	db.temporaries.db, db.temporaries.views = db, map[string]*temporary{}
	db.sequencer, db.ticker.db = newSequencer(db), db
	db.workers.db, db.workers.running = db, map[*object]*worker{}
	db.objects.Store(new(objects))
	db.policies.Store(new(policies))
	db.applier.init(db)
	if options.Observer != nil {
		if err := db.Attach(options.Observer); err != nil {
			db.pool.Close() // nothing else has started
			return nil, err
		}
	}
	if err := db.open(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.workers.adjust()
	return db, nil
}

// Close finishes the writes in progress, refuses further calls, and ends every subscription once it
// has been given what waits for it. It cancels the callbacks' contexts and waits for them to return,
// but for no more than five seconds: then it gives an error.
func (db *DB) Close() (err error) {
	db.closeOnce.Do(func() {
		db.workers.close()
		if db.releaseTransientSources(); db.member != nil {
			db.member.leave()
		}
		db.sequencer.close()
		db.gate.Lock()
		db.closed = true
		db.ticker.arm()
		db.sampler.close()
		db.temporaries.close()
		for _, r := range *db.catalog.Load() {
			if r.feed != nil {
				r.feed.Close(event.ReasonShutdown)
			}
		}
		db.pool.Close()
		db.gate.Unlock()
		db.ticker.running.Wait()
		db.sampler.running.Wait()
		db.rebinding.Wait()

		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		if db.registry.Close(ctx) != nil {
			err = fmt.Errorf("a callback was still running %v after Close", closeTimeout)
		}
		if err = errors.Join(err, db.workers.awaitAttached(), db.durables.close()); db.storage != nil {
			err = errors.Join(err, db.storage.close())
		}
	})
	return err
}

// Seq returns the number of the last commit that all its subscribers have been offered.
// Some may already have the next; see Await.
func (db *DB) Seq() uint64 { return db.dispatcher.Seq() }

// Stats describes a running engine.
type Stats struct {
	Reactors, PinnedReactors      int
	Subscriptions, TemporaryViews int
	// FrozenBytes is what unfinished snapshots keep alive.
	FrozenBytes int
	// MemoryBytes is what the last garbage collection found in use, which is held against BudgetBytes.
	MemoryBytes, BudgetBytes int
	DispatcherMetrics
	StorageStats
}

// Stats returns the present figures.
func (db *DB) Stats() Stats {
	db.gate.Lock()
	defer db.gate.Unlock()
	s := Stats{Subscriptions: db.registry.Len(), TemporaryViews: len(db.temporaries.views), FrozenBytes: db.frozen.Used(), DispatcherMetrics: db.dispatcher.Metrics()}
	s.MemoryBytes, s.BudgetBytes = db.budget.inUse(), db.budget.bytes
	if s.Reactors, s.PinnedReactors = db.pool.Reactors(); db.storage != nil {
		s.StorageStats, s.LogBytes = db.storage.stats, db.storage.log.Size()
	}
	return s
}

func errShutdown() error {
	return sqlerr.New(sqlerr.AdminShutdown, "the engine is closed")
}

// between runs f between two commits, unless the engine is closed.
func (db *DB) between(f func() error) error {
	db.gate.Lock()
	defer db.gate.Unlock()
	if err := db.errEnded(); err != nil {
		return err
	}
	return f()
}

// errEnded needs the gate.
func (db *DB) errEnded() error {
	if db.closed {
		return errShutdown()
	}
	return db.Node().Err
}

func cancelled(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return sqlerr.From(err)
	}
	return nil
}
