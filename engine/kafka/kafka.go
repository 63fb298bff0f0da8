// Package kafka lets CREATE SOURCE read a Kafka topic, and CREATE SINK write one. It also has a cluster's Log.
//
//	db, err := engine.Open(engine.Options{Connectors: []engine.Connector{kafka.Connector()}})
package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/internal/broker"
	"github.com/viewd-db/viewd/engine/internal/connector"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// Connector returns KAFKA, for engine.Options.
func Connector() engine.Connector {
	return engine.Connector{
		Name: "kafka",
		NewSource: func(spec connector.SourceSpec) (connector.Source, error) {
			return broker.NewSource(spec, readTopic(spec.Options, broker.Timeout(spec.Options)), true)
		},
		NewSink: newSink,
	}
}

// topic is a topic, and the way to its brokers.
type topic struct {
	name    string
	timeout time.Duration
	options []kgo.Opt
}

func readTopic(o *connector.Options, timeout time.Duration) *topic {
	t := &topic{name: o.Required("topic"), timeout: timeout}
	brokers := strings.Split(o.Required("brokers"), ",")
	for i := range brokers {
		// An empty host would be taken for this machine.
		if brokers[i] = strings.TrimSpace(brokers[i]); brokers[i] == "" || brokers[i][0] == ':' || strings.ContainsAny(brokers[i], "/@ ") {
			o.Fail("brokers", "must list host:port, with commas between them")
		}
	}
	t.options = []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.ClientID("viewd"), kgo.DialTimeout(t.timeout), kgo.RequestRetries(3),
		kgo.MetadataMinAge(time.Second / 4), kgo.DisableClientMetrics(),
	}
	if config := broker.TLS(o, "tls"); config != nil {
		t.options = append(t.options, kgo.DialTLSConfig(config))
	}
	t.options = append(t.options, readSASL(o)...)
	return t
}

func readSASL(o *connector.Options) []kgo.Opt {
	hasLogin, hasToken := o.Has("user"), o.Has("token")
	hasLogin = o.Has("password") || hasLogin
	switch o.Choice("sasl", "none", "plain", "scram-sha-256", "scram-sha-512", "oauthbearer") {
	case "plain":
		return []kgo.Opt{kgo.SASL(plain.Auth{User: o.Required("user"), Pass: o.Required("password")}.AsMechanism())}
	case "scram-sha-256":
		return []kgo.Opt{kgo.SASL(scram.Auth{User: o.Required("user"), Pass: o.Required("password")}.AsSha256Mechanism())}
	case "scram-sha-512":
		return []kgo.Opt{kgo.SASL(scram.Auth{User: o.Required("user"), Pass: o.Required("password")}.AsSha512Mechanism())}
	case "oauthbearer":
		return []kgo.Opt{kgo.SASL(oauth.Auth{Token: o.Required("token")}.AsMechanism())}
	}
	if hasLogin || hasToken {
		o.Fail("sasl", "must name the mechanism for a user, password or token, such as 'scram-sha-512'")
	}
	return nil
}

// client is a connection to a topic's cluster.
type client struct {
	*topic
	kafka *kgo.Client
	admin *kadm.Client
	// refusal is why a broker could last not be reached. franz-go keeps trying, and reports only that time ran out.
	refusal atomic.Pointer[error]
}

func (t *topic) connect(more ...kgo.Opt) (*client, error) {
	c := &client{topic: t}
	kafka, err := kgo.NewClient(append(append(more, t.options...), kgo.WithHooks(c))...)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%w", err)
	}
	c.kafka, c.admin = kafka, kadm.NewClient(kafka)
	return c, nil
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (c *client) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		c.refusal.Store(&err)
	}
}

func (c *client) Close() { c.kafka.Close() }

// describe returns the topic's id, which is all zeros before Kafka 2.8, and how many partitions it has.
func (c *client) describe(ctx context.Context) (id string, partitions int, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	metadata, err := c.admin.Metadata(ctx, c.name)
	if err != nil {
		return "", 0, c.explain(err)
	}
	detail := metadata.Topics[c.name]
	if detail.Err != nil {
		return "", 0, c.explain(detail.Err)
	}
	return detail.ID.String(), len(detail.Partitions), nil
}

// explain gives an error of franz-go its SQLSTATE, and the likely fix.
func (c *client) explain(err error) error {
	if refusal := c.refusal.Swap(nil); errors.Is(err, context.DeadlineExceeded) {
		if err = fmt.Errorf("no answer within %v", c.timeout); refusal != nil {
			err = *refusal
		}
	}
	failure := func(code string) *sqlerr.Error { return sqlerr.New(code, "Kafka topic %q: %w", c.name, err) }
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return sqlerr.New(sqlerr.UndefinedObject, "Kafka has no topic %q", c.name).WithHint("Create it there first.")
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return failure(sqlerr.InsufficientPrivilege).WithHint("A source needs the right to READ the topic, and a sink to WRITE it.")
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return failure(sqlerr.UnableToConnect).WithHint("Check the options sasl, user and password.")
	case errors.Is(err, kerr.OffsetOutOfRange):
		return failure(sqlerr.WrongState).WithHint("If this lasts, the topic has lost messages that were read from it: drop the source and create it again.")
	case errors.Is(err, io.EOF):
		return failure(sqlerr.UnableToConnect).WithHint("The broker hung up. It does so when it stops, or when the options for TLS or SASL don't suit it.")
	case errors.Is(err, kerr.MessageTooLarge):
		return failure(sqlerr.LimitExceeded).WithHint("Raise the option max_message_bytes, and the topic's max.message.bytes.")
	}
	return failure(sqlerr.UnableToConnect)
}
