package engine

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/viewd-db/viewd/engine/internal/cluster"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// Cluster makes an engine one of several nodes, which share a log in a broker. Each holds all the data, and takes any call.
type Cluster struct {
	// Log comes from the package nats or kafka, below this one. Without it, the engine is on its own.
	Log Broker
	// Checkpoints comes from the package s3. The default is NATS's own object store; with Kafka, the log is then never trimmed.
	Checkpoints CheckpointStore
	// Listen is where the node takes the others' writes while it leads. The default is a free port
	// on the address from which it reaches the broker. Advertise is how they get there, if that differs.
	Listen, Advertise string
	// Secret must be the same on all nodes. Without one, whoever can read the log can pass for a node.
	Secret []byte
	// Timeout is how long the leader may be silent before another takes over, and the broker before a node is stale.
	// It should be the same on all nodes. The default is three seconds.
	Timeout time.Duration
}

type (
	// Broker is the way to a cluster's log. The packages nats and kafka, below this one, give them. Only the engine may call one.
	Broker = cluster.Broker
	// CheckpointStore holds a cluster's checkpoints as named objects, each whole or not at all. The package s3 gives one.
	CheckpointStore = cluster.Store
)

// minClusterTimeout leaves the shortest waits that follow from it above a millisecond.
const minClusterTimeout = 100 * time.Millisecond

func (c Cluster) config() (cluster.Config, error) {
	config := cluster.Config{Broker: c.Log, Store: c.Checkpoints, Listen: c.Listen, Advertise: c.Advertise, Secret: c.Secret, Timeout: c.Timeout}
	switch {
	case c.Log == nil:
		return config, sqlerr.New(sqlerr.InvalidParameterValue, "a cluster needs a log")
	case c.Timeout != 0 && c.Timeout < minClusterTimeout:
		return config, sqlerr.New(sqlerr.InvalidParameterValue, "a cluster's timeout must be at least %v, not %v", minClusterTimeout, c.Timeout)
	}
	return config, nil
}

func (c Cluster) isSet() bool {
	return c.Log != nil || c.Checkpoints != nil || c.Listen != "" || c.Advertise != "" || c.Secret != nil || c.Timeout != 0
}

// Restore starts a cluster that has never run from what Backup wrote, and returns the seq of its last commit.
// The result is a new database, as with the function of that name.
func (c Cluster) Restore(ctx context.Context, backup io.Reader) (seq uint64, err error) {
	config, err := c.config()
	if err != nil {
		return 0, err
	}
	err = cluster.Restore(ctx, config, func(w io.Writer) (err error) {
		seq, err = copyBackup(w, backup)
		return err
	})
	return seq, err
}

// NodeStatus is an engine's standing in its cluster. One that is on its own always leads, and is never stale.
type NodeStatus struct {
	// Leads says that this node sequences the writes, runs the sources and sinks, and ticks the clock.
	Leads bool
	// Stale says that it may lack commits that are older than Cluster.Timeout, as it is cut off from the broker or behind.
	Stale bool
	// Err is why it has left the cluster for good, as on finding a gap in the log. It then serves nothing, and is to be closed.
	Err error
	// Changed is closed when Node has something newer to tell. It is nil for an engine on its own.
	Changed <-chan struct{}
}

// Node returns the engine's standing.
func (db *DB) Node() NodeStatus {
	if db.member == nil {
		return NodeStatus{Leads: true}
	}
	return *db.member.status.Load()
}

// maxSeqPoll is how late Await can be.
const maxSeqPoll = 20 * time.Millisecond

// Await returns once Seq has reached a commit, such as that of a write to another node.
// By then Seq also covers whatever any subscriber had received before the call.
func (db *DB) Await(ctx context.Context, seq uint64) error {
	seq = max(seq, db.dispatcher.Newest())
	// A caller learns a seq from a commit, so it is nearly always here or close. Polling keeps all cost off the path of a commit.
	for pause := time.Millisecond / 4; db.Seq() < seq; pause = min(2*pause, maxSeqPoll) {
		// It takes no gate, which a long commit would keep past the end of ctx.
		if db.sequencer.isClosed() {
			return errShutdown()
		} else if err := cmp.Or(db.Node().Err, cancelled(ctx)); err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return nil
}
