package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/internal/broker"
	"github.com/viewd-db/viewd/engine/internal/cluster"
	"github.com/viewd-db/viewd/engine/internal/connector"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// Log returns a cluster's log, for engine.Cluster. The address is such as kafka://host:9092/name.
// It is the topic of that name, which is created if it is missing, and is written under the transactional id viewd-name.
func Log(address string) engine.Broker {
	return func(ctx context.Context, timeout time.Duration) (cluster.Log, error) {
		a, err := broker.ParseLog(address, "kafka", "9092")
		if err != nil {
			return nil, err
		}
		o := connector.NewOptions(append(a.Options, connector.Option{Name: "topic", Value: a.Name}, connector.Option{Name: "brokers", Value: strings.Join(a.Servers, ",")})...)
		t, replicas := readTopic(o, timeout), o.Int("replicas", 0, 1, 9)
		if err := o.Err(); err != nil {
			return nil, o.ScrubError(err)
		}
		c, err := t.connect()
		if err != nil {
			return nil, o.ScrubError(err)
		}
		l := &log{client: c, setup: cluster.Setup{MessageBytes: broker.LogMessageBytes, Server: a.Servers[0]}}
		if err := l.prepare(ctx, int(replicas)); err != nil {
			l.Close()
			return nil, o.ScrubError(err)
		}
		return l, nil
	}
}

// log makes each message a transaction. A claim starts a new epoch of the one transactional id, which fences all earlier writers.
// A position is the offset of the message after it, and the marker that ends a transaction has one too.
type log struct {
	*client
	setup cluster.Setup
}

func (l *log) Setup() cluster.Setup { return l.setup }

func (l *log) prepare(ctx context.Context, replicas int) error {
	_, partitions, err := l.describe(ctx)
	if err != nil && sqlerr.From(err).Code == sqlerr.UndefinedObject {
		err = l.create(ctx, replicas)
		for partitions = 0; err == nil && partitions == 0 && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			_, partitions, _ = l.describe(ctx) // not every broker knows of it at once
		}
	}
	if err != nil {
		return err
	}
	described, err := l.admin.DescribeTopicConfigs(ctx, l.name)
	if err == nil {
		err = described[0].Err
	}
	if err != nil {
		return l.explain(err)
	}
	unfit := func(format string, args ...any) error {
		return sqlerr.New(sqlerr.WrongObjectType, "Kafka topic %q can't be a cluster's log, as %s", l.name, fmt.Sprintf(format, args...)).
			WithHint("Choose a new name, and viewd creates it.")
	}
	if partitions != 1 {
		return unfit("it has %d partitions, not one", partitions)
	}
	for _, config := range described[0].Configs {
		if want, ok := logConfigs[config.Key]; ok && config.MaybeValue() != want {
			return unfit("its %s is %s, not %s", config.Key, config.MaybeValue(), want)
		}
		const batchRoom = 256
		if limit, err := strconv.Atoi(config.MaybeValue()); config.Key == "max.message.bytes" && err == nil {
			if l.setup.MessageBytes = min(l.setup.MessageBytes, limit-batchRoom); limit < 4*batchRoom {
				return unfit("it takes messages of only %d bytes", limit)
			}
		}
	}
	return nil
}

// logConfigs keep Kafka from removing or losing messages by itself.
var logConfigs = map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "unclean.leader.election.enable": "false"}

func (l *log) create(ctx context.Context, replicas int) error {
	if replicas == 0 {
		brokers, err := l.admin.ListBrokers(ctx)
		if err != nil {
			return l.explain(err)
		}
		replicas = min(len(brokers), 3)
	}
	configs := map[string]*string{"min.insync.replicas": new(strconv.Itoa(replicas/2 + 1))}
	for name, value := range logConfigs {
		configs[name] = &value
	}
	if _, err := l.admin.CreateTopic(ctx, 1, int16(replicas), configs, l.name); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return l.explain(err)
	}
	return nil
}

// End doesn't count a transaction that is open, or what follows it.
func (l *log) End(ctx context.Context) (uint64, error) {
	at, err := l.locate(ctx, l.admin.ListCommittedOffsets)
	if err != nil {
		return 0, err
	}
	return uint64(at.Next[0]), nil
}

func (l *log) Read(ctx context.Context, from uint64) (cluster.Reader, error) {
	origin, _, err := l.describe(ctx)
	if err != nil {
		return nil, err
	}
	return broker.ReadLog(ctx, l.topic, origin, 0, from)
}

func (l *log) Claim(ctx context.Context, _ uint64, message []byte) (cluster.Writer, error) {
	c, err := l.connect(kgo.TransactionalID("viewd-"+l.name), kgo.DefaultProduceTopic(l.name), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		// Kafka answers a commit before it has written the marker, and refuses the next transaction until then. The default wait is 20 ms.
		kgo.ConcurrentTransactionsBackoff(2*time.Millisecond))
	if err != nil {
		return nil, err
	}
	w := &logWriter{client: c, next: -1}
	if _, err := w.Append(ctx, message); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

type logWriter struct {
	*client
	next int64 // the offset that its next message must get, or -1 for any
}

// Append gives up on time by closing the client, since franz-go waits for the outcome of what it has sent.
func (w *logWriter) Append(ctx context.Context, message []byte) (uint64, error) {
	record, done := &kgo.Record{Value: message}, make(chan error, 1)
	go func() { done <- w.commit(ctx, record) }()
	select {
	case err := <-done:
		return uint64(record.Offset + 1), err
	case <-ctx.Done():
		return 0, w.explain(ctx.Err())
	}
}

func (w *logWriter) commit(ctx context.Context, record *kgo.Record) error {
	err := w.kafka.BeginTransaction()
	if err == nil {
		err = w.kafka.ProduceSync(ctx, record).FirstErr()
	}
	switch {
	case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
		return cluster.ErrFenced
	case err != nil:
		return w.explain(err)
	case w.next >= 0 && record.Offset != w.next: // whatever the epochs say, somebody else has written; the next claim aborts this
		return cluster.ErrFenced
	}
	w.next = record.Offset + 2
	if err := w.kafka.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return w.explain(err)
	}
	return nil
}

func (l *log) Trim(ctx context.Context, before uint64) error {
	if start, err := l.locate(ctx, l.admin.ListStartOffsets); err != nil || uint64(start.Next[0]) >= before {
		return err
	}
	offsets := kadm.Offsets{}
	offsets.AddOffset(l.name, 0, int64(before), -1)
	results, err := l.admin.DeleteRecords(ctx, offsets)
	if err == nil {
		err = results.Error()
	}
	if err != nil {
		return l.explain(err)
	}
	return nil
}
