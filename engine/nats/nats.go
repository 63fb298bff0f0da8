// Package nats lets CREATE SOURCE read a stream of NATS JetStream, and CREATE SINK write one. It also has a cluster's Log.
//
//	db, err := engine.Open(engine.Options{Connectors: []engine.Connector{nats.Connector()}})
package nats

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/internal/broker"
	"github.com/viewd-db/viewd/engine/internal/connector"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// keyHeader has a message's key as JSON, since NATS has no keys of its own.
const keyHeader = "Viewd-Key"

// Connector returns NATS, for engine.Options.
func Connector() engine.Connector {
	return engine.Connector{Name: "nats", NewSource: newSource, NewSink: newSink}
}

// server is the way to a NATS server or cluster.
type server struct {
	url, domain string
	timeout     time.Duration
	options     []nats.Option
}

func readServer(o *connector.Options, timeout time.Duration) server {
	s := server{url: o.Required("url"), domain: o.Text("domain", ""), timeout: timeout}
	if strings.Trim(s.url, ", /") == "" { // which the library would take for this machine
		o.Fail("url", "must be such as 'nats://host:4222'")
	}
	// The engine does the reconnecting, from the position that it has stored.
	s.options = []nats.Option{nats.Name("viewd"), nats.NoReconnect(), nats.Timeout(s.timeout), nats.FlusherTimeout(s.timeout)}
	if config := broker.TLS(o, "tls"); config != nil {
		s.options = append(s.options, nats.Secure(config))
	}
	if hasUser, hasPassword := o.Has("user"), o.Has("password"); hasUser || hasPassword {
		s.options = append(s.options, nats.UserInfo(o.Required("user"), o.Required("password")))
	}
	if o.Has("token") {
		s.options = append(s.options, nats.Token(o.Required("token")))
	}
	if o.Has("credentials") {
		text := []byte(o.Required("credentials"))
		if _, err := nkeys.ParseDecoratedUserNKey(text); err != nil {
			o.Fail("credentials", "must be the text of a .creds file, not its name")
		}
		s.options = append(s.options, nats.UserCredentialBytes(text))
	}
	if o.Has("seed") {
		s.options = append(s.options, readSeed(o))
	}
	return s
}

func readSeed(o *connector.Options) nats.Option {
	pair, err := nkeys.FromSeed([]byte(strings.TrimSpace(o.Required("seed"))))
	if err != nil {
		o.Fail("seed", "must be the seed of a user's NKey, which starts with SU")
		return nil
	}
	public, _ := pair.PublicKey() // FromSeed has checked it
	return nats.Nkey(public, pair.Sign)
}

// checkSubject refuses what the server would, or would take for something else.
func checkSubject(o *connector.Options, subject string, wildcards bool) {
	tokens := strings.Split(subject, ".")
	for i, token := range tokens {
		switch {
		case token == "" || strings.ContainsAny(token, " \t\r\n") || token == ">" && i < len(tokens)-1:
			o.Fail("subject", "must be such as 'orders.new', with no spaces")
		case !wildcards && (token == "*" || token == ">"):
			o.Fail("subject", "of a sink can't have wildcards")
		}
	}
}

// client is a connection. Once that is lost, it stays so.
type client struct {
	conn    *nats.Conn
	js      jetstream.JetStream
	timeout time.Duration
}

// dialer closes its connection if a context ends before the handshake does.
type dialer struct {
	ctx     context.Context
	timeout time.Duration
	release func() bool
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: d.timeout}).DialContext(d.ctx, network, address)
	if err == nil {
		d.release()
		d.release = context.AfterFunc(d.ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func (s server) connect(ctx context.Context) (*client, error) {
	d := &dialer{ctx, s.timeout, func() bool { return false }}
	// The library would print to standard error what it can't return. explain asks for that instead.
	silent := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect(s.url, append([]nats.Option{nats.SetCustomDialer(d), nats.SkipHostLookup(), silent}, s.options...)...)
	if d.release(); err != nil {
		return nil, sqlerr.New(sqlerr.UnableToConnect, "could not connect to NATS: %w", err)
	}
	c := &client{conn: conn, timeout: s.timeout}
	options := []jetstream.JetStreamOpt{jetstream.WithPublishAsyncMaxPending(2 * broker.SendMessages)}
	if s.domain == "" {
		c.js, err = jetstream.New(conn, options...)
	} else {
		c.js, err = jetstream.NewWithDomain(conn, s.domain, options...)
	}
	if err != nil {
		conn.Close()
		return nil, c.explain(err)
	}
	return c, nil
}

func (c *client) Close() { c.conn.Close() }

// explain gives an error of the library its SQLSTATE, and the likely fix.
func (c *client) explain(err error) error {
	switch last := c.conn.LastError(); {
	case errors.Is(last, nats.ErrPermissionViolation): // the request itself just gets no answer
		return sqlerr.New(sqlerr.InsufficientPrivilege, "%w", last)
	case c.conn.IsClosed():
		return sqlerr.New(sqlerr.ConnectionFailure, "the connection to NATS was lost")
	case errors.Is(err, context.DeadlineExceeded):
		return sqlerr.New(sqlerr.ConnectionFailure, "NATS gave no answer within %v", c.timeout)
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled):
		return sqlerr.New(sqlerr.UnableToConnect, "JetStream does not answer").WithHint("Start the NATS server with -js, and check the option domain.")
	case errors.Is(err, nats.ErrMaxPayload):
		return sqlerr.New(sqlerr.LimitExceeded, "a message is larger than the %d bytes that NATS takes", c.conn.MaxPayload()).WithHint("Raise the server's max_payload.")
	}
	return sqlerr.New(sqlerr.UnableToConnect, "%w", err)
}

// streamOf returns the name of the stream that stores a subject.
func (c *client) streamOf(ctx context.Context, subject string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	name, err := c.js.StreamNameBySubject(ctx, subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return "", sqlerr.New(sqlerr.UndefinedObject, "no NATS stream stores the subject %q", subject).WithHint("Create one there first.")
	} else if err != nil {
		return "", c.explain(err)
	}
	return name, nil
}
