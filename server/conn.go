package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/wire"
)

// conn is a WebSocket. It has up to three parts at work:
//
//   - The reader is a goroutine that lives as long as it does, and owns the other two. It carries out
//     request, resume, unsubscribe and auth itself, and queues every other message as a task.
//   - The runner carries out the tasks in order, and queues their replies. It has a worker while there are tasks.
//   - The writer sends the replies, and gives the subscriptions turns. It has a worker while there is something
//     to send, and is the only one that waits for the client to read.
//
// When replies pile up the runner waits, and when tasks or replies do the reader waits, so both are bounded.
// Batches are never queued here: they stay in the engine until their turn.
type conn struct {
	server    *Server
	ws        *websocket.Conn
	link      *link
	ctx       context.Context // ends when the connection is dropped
	cancel    context.CancelFunc
	heartbeat *time.Timer
	jobs      sync.WaitGroup // the runner and the writer
	buffered  quota.Bytes    // by the engine, for all the subscriptions

	standing      atomic.Pointer[standing] // stored under mu
	reauthorizing sync.Mutex

	// flow orders the changes to the subscriptions' demand and pausing. It is taken before mu.
	flow sync.Mutex

	// mu guards the rest. A commit takes it, so it is never held over I/O or a call into the engine.
	mu       sync.Mutex
	room     sync.Cond // a backlog has shrunk, or the connection was dropped
	dropped  bool
	leaving  bool                      // the server is stopping, and takes no further task
	ids      map[wire.ID]*subscription // those in use; nil for a sql, write or sync
	blocking int                       // how many of the subscriptions have the strategy block
	silent   time.Duration             // how long the peer has given no sign of life, in whole heartbeats

	running  bool
	tasks    []task
	taskLoad backlog

	writing   bool
	due       round
	ready     line
	replyLoad backlog
}

// backlog measures what has been queued and is not yet done with.
type backlog struct{ count, bytes int }

const (
	maxBacklog       = 4096
	maxTaskBytes     = wire.MaxRequestBytes // so that no one request stops the reader
	maxReplyBytes    = 4 << 20
	maxBufferedBytes = 64 << 20
)

func (b *backlog) add(bytes int)    { b.count, b.bytes = b.count+1, b.bytes+bytes }
func (b *backlog) remove(bytes int) { b.count, b.bytes = b.count-1, b.bytes-bytes }

func (b *backlog) isFull(maxBytes int) bool { return b.count >= maxBacklog || b.bytes > maxBytes }

func newConn(s *Server, ws *websocket.Conn, link *link, p *pass) *conn {
	c := &conn{server: s, ws: ws, link: link, ids: map[wire.ID]*subscription{}}
	c.room.L, c.buffered.Limit = &c.mu, maxBufferedBytes
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heartbeat = time.AfterFunc(s.options.heartbeat, c.beat)
	if p != nil {
		c.stand(p, nil)
	} else if s.options.Tokens != nil {
		c.stand(nil, errNoToken())
	}
	return c
}

// serve is the reader. When it returns, nothing is left of the connection.
func (c *conn) serve() {
	for c.awaitRoom() {
		if !c.readMessage() {
			break
		}
	}
	c.drop()
	c.jobs.Wait()
	c.mu.Lock()
	c.standDown()
	subscriptions := c.live()
	for _, s := range subscriptions {
		c.retire(s)
	}
	c.mu.Unlock()
	for _, s := range subscriptions {
		s.handle.Cancel()
	}
	_ = c.ws.CloseNow() // the link is closed already; this frees the library's part
}

// drop ends the connection without a word, and abandons its tasks. It doesn't wait.
func (c *conn) drop() {
	c.mu.Lock()
	c.dropped = true
	c.heartbeat.Stop()
	c.room.Broadcast()
	c.mu.Unlock()
	c.cancel()
	_ = c.link.Close()
}

// leave has the connection finish the tasks that it has, tell its client that the server is stopping, and close.
func (c *conn) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leaving || c.dropped {
		return
	}
	c.queueTask(task{run: func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.due.farewell = errStopping()
		c.startWriter()
	}})
	c.leaving = true
}

// queueReply needs mu.
func (c *conn) queueReply(message []byte) {
	c.due.replies = append(c.due.replies, message)
	c.replyLoad.add(len(message))
	c.startWriter()
}

// answer queues the last message for an id, and frees the id if owner still has it.
func (c *conn) answer(id wire.ID, owner *subscription, message []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.release(id, owner)
	c.queueReply(message)
}

// release needs mu.
func (c *conn) release(id wire.ID, owner *subscription) {
	if c.ids[id] != owner {
		return
	}
	if delete(c.ids, id); owner != nil && owner.blocks {
		c.blocking--
	}
}
