package engine

import (
	"cmp"
	"context"
	"io"

	"github.com/viewd-db/viewd/engine/internal/checkpoint"
	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/engine/internal/disk"
	"github.com/viewd-db/viewd/engine/internal/remote"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// This file decides when a data folder gets a checkpoint, and puts it in place.

func costOf(record *commitlog.Record) int64 {
	cost := commitBytes
	for _, t := range record.Tables {
		for _, c := range t.Changes {
			cost += c.Size()
		}
	}
	return int64(cost)
}

func (s *storage) nextDue() int64 {
	return checkpoint.Spacing(int64(s.db.options.CheckpointBytes), s.stats.CheckpointBytes)
}

// grew starts a checkpoint once the tail is long enough. It needs the gate.
func (s *storage) grew(cost int64) {
	if s.tail += cost; s.tail < s.due || s.starting || s.db.closed || s.db.recovering {
		return
	}
	s.starting = true
	s.running.Go(func() {
		err := s.checkpoint(s.ctx)
		s.db.reportCheckpoint(err, "a checkpoint failed, so the log goes on growing")
		s.db.gate.Lock()
		defer s.db.gate.Unlock()
		if s.starting = false; err != nil {
			s.due = s.tail + s.nextDue()/4
		}
	})
}

// checkpointUnrepeatable follows such a commit. That stands without a checkpoint, but a recovery would start a new epoch for all.
// So its caller can't cancel this, and after a failure the next commit tries again.
func (db *DB) checkpointUnrepeatable(ctx context.Context) {
	if err := db.Checkpoint(context.WithoutCancel(ctx)); err != nil {
		db.reportCheckpoint(err, "the checkpoint after a new view failed")
		db.gate.Lock()
		defer db.gate.Unlock()
		db.storage.due = 0
	}
}

// reportCheckpoint logs the failure of one whose outcome no caller gets, unless Close has cut it short.
func (db *DB) reportCheckpoint(err error, message string) {
	if err != nil && db.storage.ctx.Err() == nil && sqlerr.From(err).Code != sqlerr.AdminShutdown {
		db.options.Logger.Error(message, "error", err)
	}
}

// Checkpoint writes the database to its folder as of the last commit, while writes go on, and trims the log up to there.
// The engine does that by itself as the log grows. In a cluster the leader does it. With neither, it does nothing.
func (db *DB) Checkpoint(ctx context.Context) error {
	if err := requireAdmin(ctx, "a checkpoint"); err != nil {
		return err
	}
	s := db.storage
	if db.member != nil {
		_, err := db.member.ask(ctx, &remote.Call{Op: remote.Checkpoint})
		return err
	} else if s == nil {
		return nil
	}
	if err := db.between(func() error { s.running.Add(1); return nil }); err != nil {
		return err
	}
	defer s.running.Done()
	return s.checkpoint(ctx)
}

func (s *storage) checkpoint(ctx context.Context) error {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return cancelled(ctx)
	}
	s.db.gate.Lock()
	covered := s.tail
	s.db.gate.Unlock()
	f, err := s.db.freeze(ctx)
	defer f.close()
	if err != nil {
		return err
	}
	var size countingWriter
	err = disk.WriteAtomically(s.folder, checkpointName, func(w io.Writer) error {
		size.Writer = w
		// A checkpoint must never be ahead of the log.
		return cmp.Or(s.log.Sync(), f.write(ctx, &size))
	})
	if err != nil {
		return storageError("the checkpoint could not be written", err)
	}
	s.db.gate.Lock()
	s.stats.CheckpointSeq, s.stats.CheckpointBytes = f.head.Seq, size.n
	s.tail, s.due = s.tail-covered, s.nextDue()
	s.db.gate.Unlock()
	if err := s.log.Trim(f.head.Seq + 1); err != nil {
		return storageError("the log could not be trimmed", err)
	}
	return nil
}

type countingWriter struct {
	io.Writer
	n int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.n += int64(n)
	return n, err
}
