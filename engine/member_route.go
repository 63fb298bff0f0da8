package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/viewd-db/viewd/engine/internal/cluster"
	"github.com/viewd-db/viewd/engine/internal/remote"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
)

// This file takes what may make a commit to the leader, be that this node or another.

// line carries calls to another node: a cluster.Term, or a cluster.Conn.
type line interface {
	Call(ctx context.Context, call []byte) ([]byte, error)
}

// route runs here if the node leads, and otherwise there. It does so again when the leader changes, where that is safe.
func (m *member) route(ctx context.Context, repeatable bool, here func(context.Context) error, there func(*cluster.Term) error) error {
	return m.node.Route(ctx, repeatable, func(t *cluster.Term, isOwn bool) error {
		if isOwn {
			return t.Enter(ctx, here)
		}
		return there(t)
	})
}

// ask has the leader answer a call that needs no session, and is safe to repeat.
func (m *member) ask(ctx context.Context, call *remote.Call) (reply *remote.Reply, err error) {
	err = m.route(ctx, true, func(ctx context.Context) (err error) {
		reply, err = (&servant{db: m.db}).perform(ctx, call)
		return err
	}, func(t *cluster.Term) (err error) {
		reply, err = m.send(ctx, t, call)
		return err
	})
	return reply, err
}

// send makes a call for the caller of ctx, and returns once this node has the commit that the leader names.
func (m *member) send(ctx context.Context, over line, call *remote.Call) (*remote.Reply, error) {
	if who := callerOf(ctx); who != embedder {
		call.Caller = (*remote.Caller)(who.Caller)
	}
	data, err := remote.Encode(call)
	if err == nil {
		data, err = over.Call(ctx, data)
	}
	if err != nil {
		return nil, err
	}
	reply, err := remote.Decode[remote.Reply](data)
	switch {
	case err != nil:
		return nil, sqlerr.New(sqlerr.OutcomeUnknown, "%w", err)
	case reply.Failure != nil && reply.Failure.Code == sqlerr.QueryCanceled && ctx.Err() != nil:
		return nil, cancelled(ctx)
	case reply.Failure != nil:
		return nil, reply.Failure.Err()
	}
	err = m.node.Await(ctx, func() bool { return m.db.Seq() >= reply.Seq })
	if err != nil && (call.Op == remote.Exec || call.Op == remote.Write || call.Op == remote.Commit) {
		return nil, sqlerr.New(sqlerr.OutcomeUnknown, "it took effect as of commit %d, but this node does not have that yet: %s", reply.Seq, sqlerr.From(err).Message).
			WithHint("Don't repeat it, unless it has an idempotency key.")
	}
	return reply, err
}

// exec is for statements that have been authorized, and may write.
func (m *member) exec(ctx context.Context, call *remote.Call) (result Result, err error) {
	call.Op = remote.Exec
	err = m.route(ctx, call.Key != nil, func(ctx context.Context) (err error) {
		result, err = m.db.execKeyed(ctx, call.Statements, call.Params, call.Key)
		return err
	}, func(t *cluster.Term) error {
		if err := m.db.awaitRoom(ctx, func() []string { return tablesHeldFor(call.Statements) }); err != nil {
			return err
		}
		reply, err := m.send(ctx, t, call)
		if err == nil {
			result = reply.Result()
		}
		return err
	})
	return result, err
}

// tablesHeldFor leaves out a transaction with DDL, which no subscriber holds back.
func tablesHeldFor(statements []syntax.Statement) []string {
	if slices.ContainsFunc(statements, isDDL) {
		return nil
	}
	return tablesWritten(statements)
}

func (m *member) write(ctx context.Context, table string, rows any, settings request.Write) (result WriteResult, err error) {
	err = m.route(ctx, settings.Key != nil || allHaveKeys(settings.Parts), func(ctx context.Context) (err error) {
		result, err = m.db.writeKeyed(ctx, table, rows, settings)
		return err
	}, func(t *cluster.Term) (err error) {
		result, err = m.sendWrite(ctx, t, table, rows, settings)
		return err
	})
	return result, err
}

// sendWrite reads the rows here, so that the leader needn't.
func (m *member) sendWrite(ctx context.Context, t *cluster.Term, table string, rows any, settings request.Write) (WriteResult, error) {
	db, call := m.db, &remote.Call{Op: remote.Write, Name: table, Mode: settings.Mode, Key: settings.Key, Parts: settings.Parts}
	for {
		known := db.catalog.Load()
		r, input, err := db.readWrite(ctx, table, rows, settings.Mode)
		if err == nil {
			err = db.awaitRoom(ctx, func() []string { return []string{r.Name} })
			if err != nil {
				return WriteResult{}, err
			}
			call.Columns, call.Rows = r.Shape.Schema, input.Parsed()
		} else {
			call.Columns, call.Rows = nil, nil // the leader may yet know the key, or another table
		}
		reply, failure := m.send(ctx, t, call)
		if failure == nil {
			copy(settings.Parts, reply.Parts)
			return reply.Written, nil
		} else if !errors.Is(failure, remote.ErrOutdated) {
			return WriteResult{}, failure
		}
		if failure := m.sync(ctx); failure != nil {
			return WriteResult{}, failure
		} else if db.leads() {
			return WriteResult{}, cluster.Deposed()
		}
		if err != nil && db.catalog.Load() == known {
			return WriteResult{}, err
		}
	}
}

// sync returns once the node has all that the log had at the call.
func (m *member) sync(ctx context.Context) error {
	reply, err := m.ask(ctx, &remote.Call{Op: remote.Latest})
	if errors.Is(err, cluster.ErrInDoubt) {
		return cluster.Deposed()
	} else if err != nil {
		return err
	}
	return m.node.AwaitPosition(ctx, reply.Position)
}

// awaitLogged is for a client that has seen a commit on another node. If that was never made, it waits until the node is sure of it.
func (m *member) awaitLogged(ctx context.Context, seq uint64) error {
	return m.node.CatchUp(ctx, func() bool { return m.Last() >= seq })
}

// catchUp is awaitLogged, and then waits for the commit to be applied. A leader may do that after the others have.
func (m *member) catchUp(ctx context.Context, seq uint64) error {
	if m.db.Seq() >= seq {
		return nil
	}
	if err := m.awaitLogged(ctx, seq); err != nil || m.Last() < seq {
		return err
	}
	return m.db.Await(ctx, seq)
}

// followUp runs, in the background, what must come after a commit of this node that is in doubt. It takes a nil member.
func (m *member) followUp(steps []func(*member)) {
	if m != nil && steps != nil {
		m.running.Go(func() {
			for _, step := range steps {
				step(m)
			}
		})
	}
}

// awaitOutcome returns once the node knows what became of its last term's appends. It fails only if the node leaves first.
func (m *member) awaitOutcome() error {
	for {
		err := m.sync(context.Background())
		if err == nil {
			return nil
		}
		select {
		case <-time.After(m.node.Timeout):
		case <-m.stop:
			return err
		}
	}
}
