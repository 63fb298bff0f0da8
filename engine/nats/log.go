package nats

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/internal/broker"
	"github.com/viewd-db/viewd/engine/internal/cluster"
	"github.com/viewd-db/viewd/engine/internal/connector"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// Log returns a cluster's log, for engine.Cluster. The address is such as nats://host:4222/name.
// It is the stream of that name, and the checkpoints are in the object store of that name. Both are created if they are missing.
func Log(address string) engine.Broker {
	return func(ctx context.Context, timeout time.Duration) (cluster.Log, error) {
		a, err := broker.ParseLog(address, "nats", "4222")
		if err != nil {
			return nil, err
		}
		o := connector.NewOptions(append(a.Options, connector.Option{Name: "url", Value: strings.Join(a.Servers, ",")})...)
		l := &log{server: readServer(o, timeout), name: a.Name, subject: "viewd." + a.Name, replicas: int(o.Int("replicas", 0, 1, 5))}
		if err = o.Err(); err == nil {
			err = l.prepare(ctx)
		}
		if err != nil {
			l.Close()
			return nil, o.ScrubError(err)
		}
		return l, nil
	}
}

// log appends each message only if the stream ends where its writer expects. So a claim, which moves the end, fences all earlier writers.
// A position is the sequence number of the message before it.
type log struct {
	name, subject string
	replicas      int
	setup         cluster.Setup

	mu     sync.Mutex
	server server // its url grows with the servers that those tell of
	shared *client
}

func (l *log) Setup() cluster.Setup { return l.setup }

func (l *log) servers() server {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.server
}

// use runs a request over the shared connection. After a failure the next gets a new one, as the server may be the cause.
func (l *log) use(ctx context.Context, request func(*client) error) (err error) {
	l.mu.Lock()
	c := l.shared
	if l.mu.Unlock(); c == nil || c.conn.IsClosed() {
		if c, err = l.servers().connect(ctx); err != nil {
			return err
		}
		c = l.share(c)
	}
	if err = request(c); err == nil || errors.Is(err, cluster.ErrFenced) {
		return err
	}
	if _, isExplained := errors.AsType[*sqlerr.Error](err); !isExplained {
		err = c.explain(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shared == c {
		l.shared = nil
		time.AfterFunc(2*c.timeout, c.Close) // other requests may be using it
	}
	return err
}

// share returns the connection to use, which is another if one has been made meanwhile.
func (l *log) share(c *client) *client {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shared != nil && !l.shared.conn.IsClosed() {
		c.Close()
		return l.shared
	}
	known := strings.Split(l.server.url, ",")
	for _, discovered := range c.conn.DiscoveredServers() {
		if u, err := url.Parse(discovered); err == nil && !slices.Contains(known, u.Host) && len(known) < maxServers {
			known = append(known, u.Host)
		}
	}
	l.shared, l.server.url = c, strings.Join(known, ",")
	return c
}

// maxServers bounds those that a node remembers.
const maxServers = 32

// prepare tries for as long as JetStream may only be electing its own leaders.
func (l *log) prepare(ctx context.Context) error {
	for {
		var isPassing bool
		err := l.use(ctx, func(c *client) error {
			ctx, cancel := context.WithTimeout(ctx, 2*c.timeout)
			defer cancel()
			err := l.create(ctx, c)
			refusal, _ := errors.AsType[*jetstream.APIError](err)
			isPassing = errors.Is(err, context.DeadlineExceeded) && c.conn.LastError() == nil || refusal != nil && refusal.ErrorCode == notAvailable
			return err
		})
		if !isPassing || ctx.Err() != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// notAvailable is the server's code for a JetStream without a leader. The library has no name for it.
const notAvailable jetstream.ErrorCode = 10008

func (l *log) create(ctx context.Context, c *client) error {
	replicas := l.replicas
	if replicas == 0 && c.conn.ConnectedClusterName() != "" {
		replicas = 3
	}
	found, err := c.js.Stream(ctx, l.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		found, err = c.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: l.name, Subjects: []string{l.subject}, Description: "The log of a viewd cluster", Replicas: replicas, Discard: jetstream.DiscardNew,
		})
	}
	if err != nil {
		return err
	}
	config := found.CachedInfo().Config
	if why := l.unfitness(config); why != "" {
		return sqlerr.New(sqlerr.WrongObjectType, "NATS stream %q can't be a cluster's log, as %s", l.name, why).WithHint("Choose a new name, and viewd creates it.")
	}
	if _, err = c.js.ObjectStore(ctx, l.name); errors.Is(err, jetstream.ErrBucketNotFound) {
		_, err = c.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: l.name, Description: "The checkpoints of a viewd cluster", Replicas: config.Replicas})
	}
	limit := int(c.conn.MaxPayload())
	if config.MaxMsgSize > 0 {
		limit = min(limit, int(config.MaxMsgSize))
	}
	const headerRoom = 256
	if limit < 4*headerRoom {
		return sqlerr.New(sqlerr.LimitExceeded, "NATS takes messages of only %d bytes", limit)
	}
	limit = min(limit-headerRoom, broker.LogMessageBytes)
	l.setup = cluster.Setup{MessageBytes: limit, Server: c.conn.ConnectedAddr(), Store: store{l, limit}}
	return err
}

func (l *log) unfitness(c jetstream.StreamConfig) string {
	switch {
	case !slices.Equal(c.Subjects, []string{l.subject}) || len(c.Sources) > 0:
		return fmt.Sprintf("it doesn't store just the subject %s", l.subject)
	case c.Retention != jetstream.LimitsPolicy || c.MaxAge > 0 || c.MaxMsgsPerSubject > 0 || c.Discard == jetstream.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0):
		return "it removes messages by itself"
	case c.Storage != jetstream.FileStorage:
		return "it is kept only in memory"
	}
	return ""
}

func (l *log) describe(ctx context.Context) (info *jetstream.StreamInfo, err error) {
	err = l.use(ctx, func(c *client) error {
		info, err = (&stream{server: l.servers(), name: l.name}).describe(ctx, c)
		return err
	})
	if err != nil {
		return nil, err
	}
	// A replica that has lost its leader answers too, with what it has.
	if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		return nil, sqlerr.New(sqlerr.UnableToConnect, "NATS stream %q has no leader", l.name)
	}
	return info, nil
}

func (l *log) End(ctx context.Context) (uint64, error) {
	info, err := l.describe(ctx)
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}

func (l *log) Read(ctx context.Context, from uint64) (cluster.Reader, error) {
	info, err := l.describe(ctx)
	if err != nil {
		return nil, err
	}
	return broker.ReadLog(ctx, &stream{server: l.servers(), name: l.name}, originOf(info), 1, from)
}

func (l *log) Claim(ctx context.Context, end uint64, message []byte) (cluster.Writer, error) {
	w := &logWriter{l, end}
	if _, err := w.Append(ctx, message); err != nil {
		return nil, err
	}
	return w, nil
}

type logWriter struct {
	log *log
	end uint64
}

func (w *logWriter) Append(ctx context.Context, message []byte) (uint64, error) {
	err := w.log.use(ctx, func(c *client) error {
		ack, err := c.js.Publish(ctx, w.log.subject, message, jetstream.WithExpectLastSequence(w.end), jetstream.WithExpectStream(w.log.name))
		refusal, _ := errors.AsType[*jetstream.APIError](err)
		switch {
		case refusal != nil && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
			return cluster.ErrFenced
		case err == nil && ack.Sequence != w.end+1:
			return fmt.Errorf("NATS stored the message after %d as %d", w.end, ack.Sequence)
		}
		return err
	})
	w.end++
	return w.end, err
}

func (w *logWriter) Close() {}

func (l *log) Trim(ctx context.Context, before uint64) error {
	return l.use(ctx, func(c *client) error {
		found, err := c.js.Stream(ctx, l.name)
		if err != nil {
			return err
		}
		return found.Purge(ctx, jetstream.WithPurgeSequence(before+1))
	})
}

func (l *log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shared != nil {
		l.shared.Close()
	}
}
