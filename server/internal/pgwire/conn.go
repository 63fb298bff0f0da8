package pgwire

import (
	"cmp"
	"context"
	"errors"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/viewd-db/viewd/internal/session"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/server/internal/pgwire/pgcatalog"
)

// conn is one client. It belongs to the goroutine that serves it, but for what a cancel request reads.
type conn struct {
	*server
	ctx      context.Context // carries the caller
	release  func()
	exit     func()
	identity pgcatalog.Identity
	in       inbox
	out      outbox

	id        uint32
	secret    []byte
	interrupt atomic.Pointer[context.CancelCauseFunc] // of the statement that is running

	session  session.Session
	tx       transaction
	settings settings
	initial  values // the settings that the client started with
	reported values // as the client last heard of them

	statements    map[string]*prepared
	preparedBytes int
	portals       map[string]*portal
	// skipping says that a message of the extended protocol has failed, so all up to Sync is passed over.
	skipping bool
}

// serve runs a connection to its end. It has a token of starting.
func (s *server) serve(life context.Context, link net.Conn) {
	ctx, end := context.WithCancelCause(life)
	c := &conn{
		server: s, ctx: ctx, secret: make([]byte, 4), session: session.Open(s.db, s.MaxHeldBytes),
		in: inbox{messages: make(chan message), ended: make(chan struct{})}, out: outbox{link: link, stall: s.stall},
		reported: values{}, statements: map[string]*prepared{}, portals: map[string]*portal{},
	}
	var helpers sync.WaitGroup
	finished := make(chan struct{})
	watch := func(ctx context.Context) { helpers.Go(func() { cutOff(ctx, link, finished) }) }

	late := time.AfterFunc(s.AuthTimeout, func() {
		end(sqlerr.New(sqlerr.QueryCanceled, "canceling authentication due to timeout"))
	})
	watch(ctx)
	err := c.guard(c.start)
	late.Stop()
	<-s.starting
	if err == nil {
		if c.Authenticate != nil {
			watch(c.ctx)
		}
		link := c.out.link
		helpers.Go(func() { c.in.run(c.ctx, link, s.MaxMessageBytes) })
		err = c.guard(c.run)
	}

	c.closePortals(func(*portal) bool { return true })
	c.session.Close()
	s.unregister(c)
	// The link may have been cut off for ctx before c.ctx, which is derived from it, has heard.
	if cause := cmp.Or(context.Cause(c.ctx), context.Cause(ctx)); cause != nil {
		err = unauthorized(cause)
	}
	end(errGone)
	if !errors.Is(err, errGone) {
		c.out.send(report("FATAL", sqlerr.From(err)))
		_ = c.out.flush()
	}
	_ = c.out.link.Close()
	close(finished)
	helpers.Wait()
	if c.release != nil {
		c.release()
	}
}

// cutOff frees a connection whose context has ended from a client that neither sends nor reads.
func cutOff(ctx context.Context, link net.Conn, finished <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-finished:
		return
	}
	_ = link.SetReadDeadline(time.Now())
	select {
	case <-time.After(farewell):
		_ = link.Close()
	case <-finished:
	}
}

// guard turns a panic into the end of this connection alone.
func (c *conn) guard(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			c.Logger.Error("a PostgreSQL connection panicked", "error", sqlerr.Recovered(value), "stack", string(debug.Stack()))
			c.out.buf = nil // it may end in half a message
			err = sqlerr.New(sqlerr.Internal, "internal error").WithHint("The server's log has the details.")
		}
	}()
	return f()
}

// run answers messages until the connection can't go on, and returns why.
func (c *conn) run() error {
	for err := c.ready(); ; {
		if err != nil {
			return err
		}
		var m message
		if m, err = c.in.next(c.ctx); err != nil {
			return err
		}
		if err = c.handle(m); err == nil && c.out.isFull() {
			err = c.out.flush()
		}
	}
}

// handle answers a message. It returns only errors that end the connection.
func (c *conn) handle(m message) error {
	var step func([]byte) error
	switch m.kind {
	case 'S':
		c.skipping = false
		return c.finish(nil)
	case 'H':
		return c.out.flush()
	case 'd', 'c', 'f': // what is left of a COPY that has failed
		return nil
	case 'Q', 'F':
		if c.skipping {
			return nil
		} else if m.kind == 'F' {
			return c.finish(sqlerr.Unsupported("the fast-path function call"))
		}
		return c.finish(decoded(c.query)(m.body))
	case 'P':
		step = decoded(c.parse)
	case 'B':
		step = decoded(c.bind)
	case 'D':
		step = decoded(c.describe)
	case 'E':
		step = decoded(c.execute)
	case 'C':
		step = decoded(c.close)
	default:
		return violation("invalid frontend message type %q", m.kind)
	}
	if c.skipping {
		return nil
	}
	err := step(m.body)
	if c.skipping = err != nil; c.skipping {
		if err := c.fail(err); err != nil {
			return err
		}
		return c.out.flush()
	}
	return nil
}

// decoded makes the handler of a message into one of its body.
func decoded[M any, P interface {
	*M
	Decode([]byte) error
}](handle func(P) error) func([]byte) error {
	return func(body []byte) error {
		m := P(new(M))
		if err := m.Decode(body); err != nil {
			return violation("invalid message format: %v", err)
		}
		return handle(m)
	}
}

// finish ends a simple query, or the messages up to a Sync, given how they went.
func (c *conn) finish(err error) error {
	if err == nil && !c.tx.block {
		err = c.interruptible(c.commit)
	}
	if err != nil {
		if err := c.fail(err); err != nil {
			return err
		}
	}
	return c.ready()
}

// fail tells the client of an error, which aborts its transaction. It returns one that ends the connection instead.
func (c *conn) fail(err error) error {
	failure := sqlerr.From(err)
	if _, ends := errors.AsType[fatal](err); ends || c.ctx.Err() != nil || failure.Code == sqlerr.AdminShutdown {
		return err
	}
	if failure.Code == sqlerr.Internal {
		c.Logger.Error("statement failed", "error", err)
	}
	c.out.send(report("ERROR", failure))
	c.abort()
	return nil
}

func (c *conn) ready() error {
	c.reportSettings()
	c.out.send(&pgproto3.ReadyForQuery{TxStatus: c.tx.status()})
	return c.out.flush()
}

// interruptible runs a statement, which a cancel request can end.
func (c *conn) interruptible(statement func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	c.interrupt.Store(&cancel)
	defer c.interrupt.Store(nil)
	return explain(ctx, statement(ctx))
}

var errTimeout = sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to statement timeout")

// timed calls the engine under the statement timeout: the server's or the client's, whichever is shorter.
func timed[T any](ctx context.Context, c *conn, call func(context.Context) (T, error)) (T, error) {
	var limit time.Duration
	if c.StatementTimeout != nil {
		limit = c.StatementTimeout(c.ctx)
	}
	if own, _ := parseTimeout(c.settings.current.get("statement_timeout")); own > 0 && (limit == 0 || own < limit) {
		limit = own
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, errTimeout)
		defer cancel()
	}
	result, err := call(ctx)
	return result, explain(ctx, err)
}

// explain replaces a context's bare error with its cause.
func explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}
