// Package server serves an engine over HTTP and WebSocket, as docs/protocol.md describes.
// It has no query logic: it decodes requests, calls the engine, and encodes what comes back.
package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// Options sets up a Server. The zero value works.
type Options struct {
	// Logger is told of internal failures, of peers that are dropped, and once a minute of a refused origin. The default discards it all.
	Logger *slog.Logger
	// Grace is how long the requests in progress may take once the server is stopping.
	// The default is five seconds.
	Grace time.Duration
	// Drain is how long Serve may take, before that, to hand its WebSockets' clients to the other nodes of a cluster.
	Drain time.Duration

	// Tokens makes every route with data need a token. Without it, whoever reaches the server is an admin.
	Tokens *Tokens
	// Origins are the other sites whose pages may call the server, such as "https://example.com", or "*" for all.
	Origins []string
	// Hosts are the names that a server without tokens answers to, besides localhost and addresses, or "*" for all.
	Hosts []string
	// TLS, if not nil, secures the connections that the server accepts.
	TLS *tls.Config
	// Limits bounds what clients can ask.
	Limits Limits
	// Metrics serves /metrics, as prom.Handler does, and Profiles serves /debug/pprof/. Both are for admins, and may be nil.
	Metrics, Profiles http.Handler

	// Limits that tests change.
	heartbeat        time.Duration
	stall            time.Duration // how long a peer may take over stallBytes of a reply, or pause in a body
	silence          time.Duration // how long a WebSocket's peer may send nothing, not even a pong
	gathering        time.Duration // how long a connection's messages may wait for others to share a write
	staleGrace       time.Duration // how long a node is stale before it hands off its clients
	maxSubscriptions int           // on one connection
}

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Grace = cmp.Or(o.Grace, 5*time.Second)
	o.heartbeat = cmp.Or(o.heartbeat, 10*time.Second)
	o.stall = cmp.Or(o.stall, 5*time.Minute)
	o.silence = cmp.Or(o.silence, 2*time.Minute)
	o.gathering = cmp.Or(o.gathering, 2*time.Millisecond)
	o.staleGrace = cmp.Or(o.staleGrace, 5*time.Second)
	o.Limits = o.Limits.withDefaults()
	o.maxSubscriptions = cmp.Or(o.maxSubscriptions, 200_000)
	return o
}

// Server is the network face of an engine. Call Serve, or mount it as an http.Handler and call Close at the end.
type Server struct {
	db       *engine.DB
	options  Options
	routes   *http.ServeMux
	origins  http.CrossOriginProtection
	foreign  rate.Sometimes // logs a refused origin
	workers  workers
	encoders encoders
	accounts accounts
	large    chan struct{} // holds a token for each large request that is in the engine

	// stopping ends when Close is called, and expired when the grace has run out.
	stopping, expired context.Context
	stop, expire      context.CancelFunc
	closeOnce         sync.Once
	draining          atomic.Bool

	mu       sync.Mutex // guards conns and requests, and orders additions to active before stop
	conns    map[*conn]struct{}
	requests int            // HTTP requests under way, and PostgreSQL connections
	active   sync.WaitGroup // those, and WebSockets
}

// New returns a server for db. It never closes db: do that after the server has stopped.
func New(db *engine.DB, options Options) *Server {
	s := &Server{
		db: db, options: options.withDefaults(),
		large: make(chan struct{}, maxLargeRequests), conns: map[*conn]struct{}{}, foreign: rate.Sometimes{Interval: time.Minute},
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.expired, s.expire = context.WithCancel(context.Background())
	s.accounts.limits, s.accounts.byID = &s.options.Limits, map[[sha256.Size]byte]*account{}
	s.workers.init()
	s.encoders.init()
	s.routes = s.newRoutes()
	if db.Node().Changed != nil {
		s.active.Go(func() { s.shedWhenStale(s.stopping) })
	}
	return s
}

// ServeHTTP answers a request. For a WebSocket it returns after the handshake, and the connection lives on.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// Close refuses further requests, lets those in progress finish, and tells each WebSocket's client
// to reconnect. Whatever is left after Options.Grace is cut off. It returns once all that has ended.
func (s *Server) Close() {
	s.closeOnce.Do(func() {
		s.mu.Lock()
		s.stop()
		s.mu.Unlock()
		s.eachConn((*conn).leave)

		var cutter sync.WaitGroup
		cutter.Go(func() {
			select {
			case <-time.After(s.options.Grace):
				s.options.Logger.Warn("cutting off the clients that are left", "grace", s.options.Grace)
				s.expire()
				s.eachConn((*conn).drop)
			case <-s.expired.Done():
			}
		})
		s.active.Wait()
		s.expire()
		cutter.Wait()
		s.workers.close()
	})
}

// enter counts a request, or a PostgreSQL connection, as active until exit, unless the server is stopping or full.
func (s *Server) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() != nil {
		return errStopping()
	}
	if limit := s.options.Limits.Connections; s.requests+len(s.conns) >= limit {
		return sqlerr.New(sqlerr.TooManyConnections, "the server has its limit of %d connections", limit).
			WithHint("Try again later, or raise --max-connections.")
	}
	s.requests++
	s.active.Add(1)
	return nil
}

func (s *Server) exit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests--
	s.active.Done()
}

// adopt runs a connection to its end. The request that made it must still be active.
func (s *Server) adopt(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
	if s.expired.Err() != nil {
		c.drop()
	} else if s.stopping.Err() != nil {
		c.leave()
	}
	s.active.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

func (s *Server) eachConn(f func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		f(c)
	}
}

func errStopping() error {
	return sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down").WithHint("Connect again.")
}

// logFailure logs an error that is not the client's doing.
func (s *Server) logFailure(err error) {
	if statusOf(err) == http.StatusInternalServerError {
		s.options.Logger.Error("request failed", "error", err)
	}
}
