package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/observe"
	"github.com/viewd-db/viewd/server"
)

type serveCommand struct {
	listenFlag
	PGListen     string        `name:"pg-listen" placeholder:"ADDR" help:"Address for PostgreSQL clients, such as 127.0.0.1:5433. With tokens, the password is one."`
	Data         string        `placeholder:"DIR" help:"Folder for the data, in which a write that has returned survives a crash. Without it, all is in memory."`
	SyncInterval time.Duration `placeholder:"100ms" help:"Let writes return before they are on disk, and sync this often. A power cut can lose that much."`
	Init         string        `placeholder:"FILE.sql" help:"SQL to run as one transaction before serving."`
	Files        string        `placeholder:"DIR" help:"The only folder that SQL may read or write, as a FILE sink does. Neither .. nor a link leads out of it."`
	Reactors     int           `placeholder:"N" help:"Cores that maintain the views. The default is all that the process may use."`
	Pin          bool          `default:"true" help:"Bind each reactor to its core, where the system allows it. On unless --pin=false."`

	CheckpointBytes byteSize `placeholder:"256MiB" help:"How much the log grows before a checkpoint trims it."`
	StreamBytes     byteSize `placeholder:"128MiB" help:"Memory for the rows that each stream or windowed view retains."`
	HistoryBytes    byteSize `placeholder:"16MiB" help:"Memory for each relation's recent changes, from which slow subscribers catch up."`
	DurableBytes    byteSize `placeholder:"256MiB" help:"Memory for each relation's changes while durable subscriptions have not acknowledged them."`
	FrozenBytes     byteSize `placeholder:"256MiB" help:"Memory for overwritten rows that unfinished snapshots and queries still need."`
	BufferBytes     byteSize `placeholder:"1GiB" help:"Memory for what waits for all slow subscribers together, beyond the histories."`

	HistoryAge   time.Duration `placeholder:"5m" help:"How long each relation keeps its recent changes, and so how long a subscriber has to resume."`
	Linger       time.Duration `placeholder:"1m" help:"How long a temporary view outlasts its last subscriber."`
	BlockTimeout time.Duration `placeholder:"30s" help:"How long a subscriber under the strategy block may hold a write back."`

	IdempotencyWindow time.Duration `placeholder:"1h" help:"How long an idempotency key is remembered."`
	IdempotencyKeys   int           `placeholder:"1000000" help:"How many idempotency keys are remembered. Past it the oldest go early."`

	Cluster   clusterFlags `embed:"" group:"Cluster"`
	Access    accessFlags  `embed:"" group:"Access"`
	Limits    limitFlags   `embed:"" group:"Limits"`
	Observing observeFlags `embed:"" group:"Metrics and traces"`
	Logging   loggingFlags `embed:"" group:"The server's own log"`
}

// Run serves until ctx ends.
func (c *serveCommand) Run(ctx context.Context) error {
	log, err := c.Logging.open()
	if err != nil {
		return err
	}
	defer log.close()
	logger := log.Logger
	options := server.Options{Logger: logger, Limits: c.Limits.ofServer(), Drain: c.Cluster.drain()}
	if err := c.Access.apply(&options); err != nil {
		return err
	}
	listener, err := c.listen(ctx, options)
	if err != nil {
		return err
	}
	postgres, err := c.listenForPostgres(ctx, options)
	if err != nil {
		return errors.Join(err, listener.Close())
	} else if postgres != nil {
		defer func() { _ = postgres.Close() }() // in case it is never served
	}
	started := server.WhileStarting(listener, options)
	collector := observe.NewCollector(c.Observing.Observe)
	db, err := c.open(ctx, logger, collector)
	if started(); err != nil {
		return errors.Join(err, listener.Close())
	}
	stopExports, err := c.Observing.export(ctx, db, collector, &options)
	if err != nil {
		return errors.Join(err, listener.Close(), db.Close())
	}
	stats := db.Stats()
	logger.Info("serving", "url", c.Access.scheme()+listener.Addr().String(), "reactors", stats.Reactors, "pinned", stats.PinnedReactors)
	if c.Data == "" && c.Cluster.Log == "" {
		logger.Info("all data is in memory, and is lost when viewd stops; --data keeps it")
	}

	serving, stop := whileMember(ctx, db)
	defer stop()
	err = errors.Join(serveBoth(serving, server.New(db, options), listener, postgres), db.Node().Err)
	stopExports()
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	logger.Info("stopped")
	return nil
}

func (c *serveCommand) open(ctx context.Context, logger *slog.Logger, sink engine.EventSink) (*engine.DB, error) {
	if c.Data == "" && c.SyncInterval != 0 {
		return nil, usage("--sync-interval needs --data")
	}
	if c.Data != "" && c.Cluster.Log != "" {
		return nil, usage("--log takes the place of --data; viewd backup and viewd restore move data from one to the other")
	}
	cluster, err := c.Cluster.cluster()
	if err != nil {
		return nil, err
	}
	connectors, err := c.connectors()
	if err != nil {
		return nil, err
	}
	c.Limits.limitGarbage()
	db, err := engine.Open(engine.Options{
		Limits:            c.Limits.ofEngine(),
		TemporaryViews:    c.Limits.MaxTemporaryViews,
		Connectors:        connectors,
		Dir:               c.Data,
		Cluster:           cluster,
		SyncInterval:      c.SyncInterval,
		CheckpointBytes:   int(c.CheckpointBytes),
		Logger:            logger,
		EventSink:         sink,
		Reactors:          c.Reactors,
		Pin:               c.Pin,
		StreamBytes:       int(c.StreamBytes),
		HistoryBytes:      int(c.HistoryBytes),
		HistoryAge:        c.HistoryAge,
		Linger:            c.Linger,
		BlockTimeout:      c.BlockTimeout,
		DurableBytes:      int(c.DurableBytes),
		IdempotencyWindow: c.IdempotencyWindow,
		IdempotencyKeys:   c.IdempotencyKeys,
		FrozenBytes:       int(c.FrozenBytes),
		BufferBytes:       int(c.BufferBytes),
	})
	if err != nil || c.Init == "" {
		return db, err
	}
	if err := runInit(ctx, db, c.Init, db.Logger()); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
