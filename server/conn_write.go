package server

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/wire"
)

// round is work for the writer, in the order in which it is done; the subscriptions' turns come before the barrier.
// A round is taken in one piece, so a subscription's turns fall between its subscribed and closed messages.
type round struct {
	replies  [][]byte
	farewell error // why the connection is being closed
	beat     bool
	barrier  *barrier
}

const (
	// turnsPerRound bounds the batches that a reply or a heartbeat waits behind.
	turnsPerRound = 64
	// maxRemarks bounds the notices and lags in a turn.
	maxRemarks = 16
	// maxPooledBytes keeps the buffer of a rare large batch out of the pool.
	maxPooledBytes = 4 << 20
	// closeTimeout is how long a client has to answer the server's close frame.
	closeTimeout = time.Second
)

// line is the subscriptions that wait for a turn, in the order in which they came.
type line struct{ first, last *subscription }

func (l *line) push(s *subscription) {
	if l.first == nil {
		l.first = s
	} else {
		l.last.next = s
	}
	l.last, s.ready = s, true
}

func (l *line) pop() *subscription {
	s := l.first
	if l.first = s.next; l.first == nil {
		l.last = nil
	}
	s.next, s.ready = nil, false
	return s
}

// markReady puts a subscription in line for a turn. It needs mu, and runs on the path of a commit.
func (c *conn) markReady(s *subscription) {
	if !s.ready {
		c.ready.push(s)
		c.startWriter()
	}
}

// startWriter needs mu.
func (c *conn) startWriter() {
	if !c.writing && !c.dropped {
		c.writing = true
		c.jobs.Add(1)
		l := changesLane
		if len(c.due.replies) > 0 || c.due.barrier != nil {
			l = requestsLane
		}
		c.server.workers.submit(l, (*writeJob)(c))
	}
}

// writer gathers a connection's frames, and sends them when nothing more is due, when it has stallBytes of them,
// or when it has been gathering for too long. A connection has one only while it has something to send.
type writer struct {
	*conn
	frames  []byte
	since   time.Time       // the start, or the last flush
	turns   []*subscription // those of this round; after it, those that may have more
	beating []*subscription // those that this round's heartbeat is about
	failed  bool
}

var writers = sync.Pool{New: func() any { return new(writer) }}

type writeJob conn

func (j *writeJob) work() {
	defer j.jobs.Done()
	defer (*conn)(j).contain()
	w := writers.Get().(*writer)
	w.conn, w.failed = (*conn)(j), false
	for w.since = time.Now(); ; {
		r, ok := w.nextRound()
		if ok {
			w.play(r)
		} else if len(w.frames) == 0 {
			break
		}
		if len(w.frames) > 0 && (!ok || time.Since(w.since) > w.server.options.gathering) {
			w.flush(nil)
		}
	}
	clear(w.turns[:cap(w.turns)])
	if w.conn = nil; cap(w.frames) <= maxPooledBytes {
		writers.Put(w)
	}
}

// nextRound takes what is due, or returns false. If there is then nothing to flush either, the writer must end.
func (w *writer) nextRound() (r round, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.turns {
		w.markReady(s)
	}
	w.turns = w.turns[:0]
	for w.ready.first != nil && len(w.turns) < turnsPerRound {
		if s := w.ready.pop(); s.phase == live && !w.dropped {
			w.turns = append(w.turns, s)
		}
	}
	r = w.due
	if w.dropped || len(r.replies)+len(w.turns) == 0 && r.farewell == nil && !r.beat && r.barrier == nil {
		w.writing = len(w.frames) > 0
		return round{}, false
	}
	if w.due = (round{barrier: r.barrier}); r.beat {
		w.beating = w.live()
	}
	return r, true
}

func (w *writer) play(r round) {
	w.sendReplies(r.replies)
	if r.beat {
		w.sendHeartbeat(w.beating)
		w.beating = nil
	}
	if r.farewell != nil {
		w.sendFarewell(sqlerr.From(r.farewell))
		return
	}
	again := w.turns[:0]
	for _, s := range w.turns {
		if !w.turn(s) {
			again = append(again, s)
		}
	}
	if w.turns = again; r.barrier != nil {
		w.advance(r.barrier)
	}
}

// flush sends the frames, of which the last may go on in rest. If it can't, it drops the connection.
func (w *writer) flush(rest []byte) {
	err := w.link.send(w.frames, rest)
	if w.frames, w.since = w.frames[:0], time.Now(); err == nil {
		return
	}
	if errors.Is(err, os.ErrDeadlineExceeded) && w.ctx.Err() == nil {
		w.server.options.Logger.Warn("dropping a client that has stopped reading",
			"client", w.link.RemoteAddr(), "after", w.server.options.stall)
	}
	w.failed = true
	w.drop()
}

// send adds a message. One that would fill the buffer is not copied.
func (w *writer) send(message []byte) {
	if w.frames = appendHeader(w.frames, textFrame, len(message)); len(w.frames)+len(message) >= stallBytes {
		w.flush(message)
	} else {
		w.frames = append(w.frames, message...)
	}
}

func (w *writer) sendReplies(replies [][]byte) {
	if len(replies) == 0 {
		return
	}
	for _, message := range replies {
		w.send(message)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, message := range replies {
		w.replyLoad.remove(len(message))
	}
	w.room.Broadcast()
}

func (w *writer) sendFarewell(reason *sqlerr.Error) {
	message, status := wire.AppendError(nil, "", reason), websocket.StatusPolicyViolation
	if reason.Code == sqlerr.AdminShutdown {
		status = websocket.StatusGoingAway
	}
	w.frames = append(appendHeader(w.frames, textFrame, len(message)), message...)
	w.flush(nil)
	_ = w.link.SetReadDeadline(time.Now().Add(closeTimeout))
	_ = w.ws.Close(status, reason.Message) // the client may have gone first
	w.drop()
}

// turn sends a subscription's next batch, with the notices and lags that come before it.
// Unless it reports that it has now sent all that it can, the subscription must be put back in line.
func (w *writer) turn(s *subscription) (drained bool) {
	if w.failed {
		return true
	}
	remarks, batch, ok := take(s.handle)
	for _, remark := range remarks {
		if event.Ends(remark) {
			w.end(s, remark)
			return true
		}
		w.send(w.server.encodeRemark(s.id, remark))
	}
	if !ok {
		return len(remarks) < maxRemarks
	}
	if err := w.sendBatch(s, batch); err != nil {
		w.end(s, err)
		s.handle.Cancel()
		return true
	}
	return false
}

// extraTurn is a turn for a subscription that has not come through the line.
func (w *writer) extraTurn(s *subscription) (drained bool) {
	w.mu.Lock()
	isLive := s.phase == live
	w.mu.Unlock()
	if drained = !isLive || w.turn(s); !drained {
		w.turns = append(w.turns, s)
	}
	return drained
}

func (w *writer) sendBatch(s *subscription, batch engine.ChangeEventBatch) error {
	frames, err := s.encoder.appendBatch(openFrame(w.frames), s.id, batch)
	if err != nil {
		return err
	}
	w.server.reportEncoded(s.handle, len(frames)-len(w.frames))
	if w.frames = sealFrame(frames, len(w.frames), s.encoder.frame()); len(w.frames) >= stallBytes {
		w.flush(nil)
	}
	if !batch.More {
		s.sent = batch.LastSeq
	}
	return nil
}

// end sends a subscription's last message, unless the client has unsubscribed and so has one already.
func (w *writer) end(s *subscription, reason error) {
	w.mu.Lock()
	wasLive := s.phase == live
	if wasLive {
		w.retire(s)
	}
	w.mu.Unlock()
	if wasLive {
		w.send(w.server.encodeRemark(s.id, reason))
	}
}
