package server

import (
	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/wire"
)

// task is a message that takes effect in its turn: a call, which has one answer, or else whatever run does.
type task struct {
	call  *wire.Request
	run   func()
	bytes int
}

// queueTask needs mu.
func (c *conn) queueTask(t task) {
	if c.dropped || c.leaving {
		return
	}
	c.tasks = append(c.tasks, t)
	c.taskLoad.add(t.bytes)
	if !c.running {
		c.running = true
		c.jobs.Add(1)
		c.server.workers.submit(requestsLane, (*runJob)(c))
	}
}

// runJob is the runner.
type runJob conn

func (j *runJob) work() {
	c := (*conn)(j)
	defer c.jobs.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.tasks) > 0 && !c.dropped {
		if c.replyLoad.isFull(maxReplyBytes) {
			c.room.Wait()
			continue
		}
		n := countJoinable(c.tasks[:min(len(c.tasks), maxBacklog-c.replyLoad.count)])
		taken := c.tasks[:n]
		c.tasks = c.tasks[n:]
		c.mu.Unlock()
		if n == 1 || !c.insertTogether(taken) {
			for _, t := range taken {
				c.run(t)
			}
		}
		c.mu.Lock()
		for _, t := range taken {
			c.taskLoad.remove(t.bytes)
		}
		clear(taken)
		c.room.Broadcast()
	}
	c.tasks, c.running = nil, false
}

func (c *conn) run(t task) {
	defer c.contain()
	if t.call == nil {
		t.run()
		return
	}
	message, err := c.call(t.call)
	if err != nil {
		c.server.logFailure(err)
		message = wire.AppendError(nil, t.call.ID, err)
	}
	c.answer(t.call.ID, nil, message)
}

// writtenBytes is room for the usual result of a write.
const writtenBytes = 80

// call carries out a request that has one answer, and returns that.
func (c *conn) call(r *wire.Request) (message []byte, err error) {
	defer c.server.contain(&err)
	ctx, err := c.caller()
	if err != nil {
		return nil, err
	}
	switch r.Op {
	case wire.OpSync:
		return c.sync(ctx, r)
	case wire.OpWrite:
		result, err := c.server.write(ctx, r, r.RowsToWrite(), nil)
		return wire.AppendWritten(make([]byte, 0, writtenBytes), r.ID, result), err
	default:
		result, err := c.server.exec(ctx, r)
		return wire.AppendResult(nil, r.ID, result, r.Numbers), err
	}
}

// countJoinable returns how many tasks, from the first, are inserts that can be made as one write; or else 1.
// Only inserts can: the rows of a later upsert or delete could hide that an earlier one had to fail.
func countJoinable(tasks []task) int {
	first, bytes := tasks[0].call, 0
	for n, t := range tasks {
		r := t.call
		if bytes += t.bytes; r == nil || r.Op != wire.OpWrite || r.Mode != engine.ModeInsert ||
			r.Table != first.Table || r.JSONBAsText != first.JSONBAsText || bytes > largeRequestBytes {
			return max(n, 1)
		}
	}
	return len(tasks)
}

// insertTogether makes one commit of inserts, and answers each. If it returns false nothing has been written,
// and they must be run one by one to find whose fault that is, or which is a retry.
func (c *conn) insertTogether(inserts []task) bool {
	ctx, err := c.caller()
	if err != nil {
		return false
	}
	first, parts := inserts[0].call, make([]request.Part, len(inserts))
	all := wire.Request{Table: first.Table, JSONBAsText: first.JSONBAsText}
	for i, t := range inserts {
		all.Rows, parts[i].Rows = wire.JoinRows(all.Rows, t.call.Rows)
		parts[i].Key = t.call.Key()
	}
	result, err := c.server.write(ctx, &all, all.RowsToWrite(), parts)
	if err != nil && sqlerr.From(err).Code != sqlerr.OutcomeUnknown {
		return false
	}
	messages := make([][]byte, len(inserts))
	for i, t := range inserts {
		if parts[i].Result.Seq = result.Seq; err != nil {
			messages[i] = wire.AppendError(nil, t.call.ID, err)
		} else {
			messages[i] = wire.AppendWritten(make([]byte, 0, writtenBytes), t.call.ID, parts[i].Result)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, t := range inserts {
		c.release(t.call.ID, nil)
		c.queueReply(messages[i])
	}
	return true
}
