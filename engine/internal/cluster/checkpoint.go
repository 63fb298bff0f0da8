package cluster

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/viewd-db/viewd/engine/internal/checkpoint"
	"github.com/viewd-db/viewd/engine/internal/stored"
)

// A checkpoint in the store is a cover, and then the machine's state. Its name has its position.

var coverFormat = stored.Format{Kind: "node", Version: 1}

const checkpointPrefix = "checkpoint-"

type cover struct {
	next  uint64 // the position that follows it
	claim claim  // of that time. In a restored one it has only the database.
	notes [][]byte
}

func codeCover(c *stored.Coder, v *cover) {
	stored.Field(c, "next", &v.next, stored.Uint)
	stored.Field(c, "claim", &v.claim, codeClaim)
	stored.List(c, "notes", &v.notes, stored.Bytes)
	c.End()
}

// growth is what a node that starts would have to read.
type growth struct {
	bytes      int64 // of the log since the last checkpoint
	checkpoint int64 // the size of that
}

// costOf counts a message for more than its bytes, since many small ones are slow to read.
func costOf(message []byte) int64 { return int64(len(message)) + 1<<10 }

// listCheckpoints returns their names, oldest first.
func listCheckpoints(ctx context.Context, store Store) ([]string, error) {
	names, err := store.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the checkpoints: %w", err)
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, checkpointPrefix) }), nil
}

// opened is a checkpoint whose cover has been read.
type opened struct {
	cover
	name    string
	counted counter
	state   *bufio.Reader
	close   func()
}

// openLatest returns nil if there is none. It bounds the time until the first bytes, but not that of the rest.
func (n *Node) openLatest() (*opened, error) {
	ctx, cancel := context.WithCancel(n.life)
	defer time.AfterFunc(n.Timeout, cancel).Stop()
	names, err := listCheckpoints(ctx, n.Store)
	if err != nil || len(names) == 0 {
		cancel()
		return nil, err
	}
	o := &opened{name: names[len(names)-1]}
	object, err := n.Store.Get(ctx, o.name)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("%s: %w", o.name, err)
	}
	o.close = func() {
		_ = object.Close() // it was only read
		cancel()
	}
	o.counted.Reader, o.state = object, bufio.NewReaderSize(&o.counted, 1<<20)
	if o.cover, err = readCover(o.state, o.name); err != nil {
		o.close()
		return nil, err
	}
	return o, nil
}

// loadCheckpoint tries again for a while, as a store may be between leaders of its own.
func (n *Node) loadCheckpoint() error {
	o, err := n.openLatest()
	for deadline := time.Now().Add(n.patience()); err != nil && time.Now().Before(deadline) && !errors.Is(err, stored.ErrNewer); o, err = n.openLatest() {
		n.Logger.Warn("can't read the latest checkpoint, and will try again", "error", err)
		time.Sleep(n.Timeout / 2)
	}
	if o == nil {
		return err
	}
	defer o.close()
	n.database = o.claim.database
	n.machine.Name(n.database)
	if err := n.machine.Load(o.notes, o.state, o.name); err != nil {
		return err
	}
	if n.next, n.growth.checkpoint = o.next, o.counted.n; o.claim.address != "" {
		n.enter(o.claim, false)
	}
	n.Logger.Info("loaded a checkpoint", "name", o.name, "bytes", o.counted.n)
	return nil
}

func readCover(in io.Reader, name string) (c cover, err error) {
	frames, err := stored.NewReader(in, name, coverFormat)
	if err == nil {
		err = frames.Read(func(coder *stored.Coder) { codeCover(coder, &c) })
	}
	if err != nil {
		return c, err
	}
	if err := frames.Read(func(c *stored.Coder) { c.Fail("more follows the cover") }); !errors.Is(err, io.EOF) {
		return c, err
	}
	return c, nil
}

type counter struct {
	io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n += int64(n)
	return n, err
}

// putCheckpoint returns its size. If write fails, nothing is stored.
func putCheckpoint(ctx context.Context, store Store, c cover, write func(io.Writer) error) (int64, error) {
	from, to := io.Pipe()
	written := make(chan error, 1)
	go func() {
		frames := stored.NewWriter(to, coverFormat)
		err := errors.Join(frames.Write(func(coder *stored.Coder) { codeCover(coder, &c) }), frames.Close())
		if err == nil {
			err = write(to)
		}
		to.CloseWithError(err)
		written <- err
	}()
	counted := &counter{Reader: from}
	err := store.Put(ctx, fmt.Sprintf("%s%020d", checkpointPrefix, c.next), counted)
	from.CloseWithError(err)
	return counted.n, cmp.Or(<-written, err)
}

// keepCheckpoints takes one whenever the log has grown enough.
func (t *Term) keepCheckpoints() {
	n := t.node
	for pace := time.Tick(n.beat()); t.life.Err() == nil; {
		n.mu.Lock()
		due := n.growth.bytes >= checkpoint.Spacing(n.CheckpointBytes, n.growth.checkpoint)
		n.mu.Unlock()
		wait := pace
		if due {
			if err := t.Checkpoint(t.life); err != nil && t.life.Err() == nil {
				n.Logger.Error("a checkpoint failed, so the log goes on growing", "error", err)
				wait = time.After(n.patience())
			}
		}
		select {
		case <-wait:
		case <-t.life.Done():
		}
	}
}

// Checkpoint stores one, in a term of the node's own that has been entered. Without a store it does nothing.
func (t *Term) Checkpoint(ctx context.Context) error {
	if t == nil {
		return Deposed()
	}
	n := t.node
	if n.Store == nil {
		return nil
	}
	select {
	case n.storing <- struct{}{}:
		defer func() { <-n.storing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c := cover{claim: t.claim}
	frozen, err := n.machine.Freeze(ctx, func() { c.next = n.Position() })
	if err != nil {
		return err
	}
	defer frozen.Close()
	c.notes = frozen.Notes()
	size, err := putCheckpoint(ctx, n.Store, c, func(w io.Writer) error { return frozen.Write(ctx, w) })
	if err != nil {
		return err
	}
	if err := t.append(kindCheckpoint, binary.AppendUvarint(nil, uint64(size))); err != nil {
		return err
	}
	n.update(func() { n.growth = growth{checkpoint: size} })
	return n.trim(ctx)
}

// trim keeps two checkpoints, and the log from the older on. So it takes nothing from a node that is a little behind, or is starting.
func (n *Node) trim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.patience())
	defer cancel()
	names, err := listCheckpoints(ctx, n.Store)
	if err != nil || len(names) < 2 {
		return err
	}
	for _, name := range names[:len(names)-2] {
		if err := n.Store.Delete(ctx, name); err != nil {
			return fmt.Errorf("removing %s: %w", name, err)
		}
	}
	var before uint64
	if _, err := fmt.Sscanf(names[len(names)-2], checkpointPrefix+"%d", &before); err != nil || before == 0 {
		return err
	}
	if err := n.log.Trim(ctx, before); err != nil {
		return fmt.Errorf("trimming the log: %w", err)
	}
	return nil
}

// Restore makes the first checkpoint of a cluster that has never run, from the state that write gives.
func Restore(ctx context.Context, config Config, write func(io.Writer) error) error {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	opening, cancel := context.WithTimeout(ctx, config.patience())
	defer cancel()
	log, err := config.Broker(opening, config.Timeout)
	if err != nil {
		return err
	}
	defer log.Close()
	store := cmp.Or(config.Store, log.Setup().Store)
	if store == nil {
		return errors.New("a backup is restored as a checkpoint, so the cluster needs a store for those")
	}
	end, err := log.End(opening)
	if err != nil {
		return err
	}
	names, err := listCheckpoints(opening, store)
	if err != nil {
		return err
	}
	if end > 0 || len(names) > 0 {
		return errors.New("a backup is restored only into a cluster that has never run: choose a new name for the log, and a new place for the checkpoints")
	}
	_, err = putCheckpoint(ctx, store, cover{claim: claim{database: rand.Text()}}, write)
	return err
}
