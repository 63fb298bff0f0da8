package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"syscall"
	"time"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/engine/internal/disk"
	"github.com/viewd-db/viewd/engine/internal/stored"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// storage is an engine's data folder: its identity, the last checkpoint, and the log from there on.
type storage struct {
	db     *DB
	folder disk.Folder
	lock   io.Closer
	log    *commitlog.Segmented

	// writing is a token that the one who writes a checkpoint holds.
	writing chan struct{}
	ctx     context.Context // ends when the engine closes
	stop    context.CancelFunc
	running sync.WaitGroup

	// The gate guards these.
	tail     int64 // about what replaying the log would cost, as bytes
	due      int64 // the tail at which the next checkpoint starts
	starting bool
	stats    StorageStats
}

// StorageStats describes a data folder.
type StorageStats struct {
	LogBytes, CheckpointBytes int64
	// CheckpointSeq is the commit of the last checkpoint, or 0.
	CheckpointSeq uint64
	// Replayed is how many commits Open read from the log.
	Replayed uint64
}

const checkpointName = "checkpoint"

// commitBytes is what a commit counts for in the tail beyond its rows, since many small ones are slow to replay.
const commitBytes = 1 << 10

// open recovers a new engine from its folder, if it has one, and then lets its clock run.
// After an error it has changed nothing but what a crash left unfinished, and the engine is to be closed.
func (db *DB) open() (err error) {
	if db.options.Cluster.isSet() {
		return db.join()
	}
	folder := db.options.folder
	if db.options.Dir != "" {
		folder, err = disk.OpenFolder(db.options.Dir)
	}
	if err == nil && folder != nil {
		err = db.lock(folder)
	}
	db.recovering = true
	if err = errors.Join(err, db.durables.load(db)); err == nil && db.storage != nil {
		err = db.storage.recover()
	}
	if err != nil {
		return err
	}
	db.start()
	return nil
}

// start ends the recovery.
func (db *DB) start() {
	db.durables.recovered()
	db.gate.Lock()
	defer db.gate.Unlock()
	db.lastID, db.sequencer.lastTimestamp, db.recovering = db.applier.lastID, db.ticker.last, false
	for _, r := range db.applier.relations {
		db.applier.listen(r) // a view may await an idle stream
	}
	if db.ticker.arm(); db.storage != nil {
		db.sequencer.log = db.storage.log
		db.storage.grew(0)
	}
}

func (db *DB) lock(folder disk.Folder) error {
	lock, err := folder.Lock()
	if err != nil {
		return err
	}
	s := &storage{db: db, folder: folder, lock: lock, writing: make(chan struct{}, 1)}
	s.ctx, s.stop = context.WithCancel(context.Background())
	db.storage, db.options.durables = s, smallFile{folder, "subscriptions", stored.Format{Kind: "subs", Version: 1}}
	return nil
}

func (s *storage) recover() error {
	db, start := s.db, time.Now()
	id, err := readIdentity(s.folder)
	if err != nil {
		return err
	}
	if err := s.loadCheckpoint(); err != nil {
		return err
	}
	var found commitlog.Recovery
	s.log, found, err = commitlog.Open(s.folder, commitlog.Options{SyncInterval: db.options.SyncInterval, SegmentBytes: db.options.segmentBytes})
	if err != nil {
		return err
	}
	if t := found.Torn; t != nil {
		db.options.Logger.Warn("cut an unfinished write off the end of the log", "file", t.File, "offset", t.Offset, "bytes", t.Bytes)
	}
	if found.MayHaveLost {
		db.options.Logger.Warn("the last commits before the crash may be lost, as the log was synced at an interval; no subscriber can resume")
	}
	unrepeatable, err := s.replayLog()
	if err != nil {
		return err
	}
	if id == "" || unrepeatable {
		if id, err = newIdentity(s.folder); err != nil {
			return err
		}
	}
	db.dispatcher.SetEpoch(fmt.Sprint(id, " ", found.Losses))
	if s.due = s.nextDue(); unrepeatable {
		s.due = 0
	}
	db.options.Logger.Info("opened the data folder", "seq", db.Seq(), "checkpoint", s.stats.CheckpointSeq, "replayed", s.stats.Replayed, "took", time.Since(start))
	return disk.RemoveLeftovers(s.folder)
}

func (s *storage) loadCheckpoint() error {
	file, err := s.folder.Open(checkpointName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	if s.stats.CheckpointBytes, err = file.Size(); err != nil {
		return err
	}
	err = s.db.loadFrom(bufio.NewReaderSize(io.NewSectionReader(file, 0, s.stats.CheckpointBytes), 1<<20), s.folder.Path(checkpointName))
	s.stats.CheckpointSeq = s.db.Seq()
	return err
}

// replayLog also reports whether a commit may have come out differently than it first did.
func (s *storage) replayLog() (unrepeatable bool, err error) {
	records, err := s.log.Read(s.db.Seq() + 1)
	if err != nil {
		return false, fmt.Errorf("%s does not go on from the checkpoint, which is of commit %d: %w", s.folder.Path("the log"), s.db.Seq(), err)
	}
	defer records.Close()
	for {
		record, err := records.Next()
		if errors.Is(err, io.EOF) {
			return unrepeatable, nil
		} else if err != nil {
			return false, err
		}
		if err := s.db.replay(record); err != nil {
			return false, fmt.Errorf("commit %d of %s: %w", record.Seq, s.folder.Path("the log"), err)
		}
		unrepeatable = unrepeatable || record.Unrepeatable
		s.stats.Replayed++
	}
}

// storageError gives a failure of the disk its SQLSTATE.
func storageError(what string, err error) error {
	if known, ok := errors.AsType[*sqlerr.Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, commitlog.ErrInDoubt):
		return sqlerr.New(sqlerr.OutcomeUnknown, "%s: %w", what, err).WithHint("Mend the disk, restart, and look whether it is there.")
	case errors.Is(err, syscall.ENOSPC) && !errors.Is(err, commitlog.ErrBroken):
		return sqlerr.New(sqlerr.DiskFull, "%s: %w", what, err).WithHint("Nothing was written. Make room, and try again.")
	}
	return sqlerr.New(sqlerr.IOError, "%s: %w", what, err)
}

// close must come after the engine has been closed.
func (s *storage) close() (err error) {
	s.stop()
	if s.running.Wait(); s.log != nil {
		err = s.log.Close()
	}
	return errors.Join(err, s.lock.Close())
}
