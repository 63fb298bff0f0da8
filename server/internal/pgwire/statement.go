package pgwire

import (
	"context"
	"slices"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/server/internal/pgwire/pgcatalog"
)

// read parses a text, and marks its queries of the catalogs. It also returns the number of its last parameter.
func (c *conn) read(sql string) (statements []syntax.Statement, params int, err error) {
	if c.session.Staged() == 0 {
		c.tx.text = 0
	}
	c.tx.text += len(sql)
	statements, params, err = c.session.Parse(sql)
	for i := 0; i < len(statements) && err == nil; i++ {
		query := &statements[i]
		switch st := statements[i].(type) {
		case *syntax.Declare:
			query = &st.Query
		case *syntax.CopyTo:
			query = &st.Query
		}
		if st, ok := (*query).(*syntax.Select); ok {
			*query, err = pgcatalog.Rewrite(st, c.identity)
		}
	}
	return statements, params, err
}

// answersItself reports whether a statement is the connection's business, and not simply the engine's.
func answersItself(statement syntax.Statement) bool {
	switch st := statement.(type) {
	case *syntax.Begin, *syntax.End, *syntax.Savepoint, *syntax.Set, *syntax.Forget,
		*syntax.Follow, *syntax.Declare, *syntax.Fetch, *syntax.CopyFrom, *syntax.CopyTo, *pgcatalog.Query:
		return true
	case *syntax.Show:
		return showsSetting(st)
	}
	return false
}

// admit is asked before each statement runs.
func (c *conn) admit(statement syntax.Statement) error {
	if err := c.tx.check(statement); err != nil || c.Admit == nil || endsFailure(statement) {
		return err
	}
	return c.Admit(c.ctx)
}

// columnsOf returns the columns of a statement's rows, or nil if it gives none. It settles open parameters.
func (c *conn) columnsOf(ctx context.Context, statement syntax.Statement, params []types.Value) (types.Schema, error) {
	describe := func(ctx context.Context) (types.Schema, error) { return c.session.Describe(ctx, statement, params) }
	switch st := statement.(type) {
	case *syntax.Follow:
		columns, err := timed(ctx, c, describe)
		return slices.Concat(changeColumns, columns), err
	case *syntax.Declare:
		_, err := c.columnsOf(ctx, st.Query, params)
		return nil, err
	case *syntax.CopyTo:
		_, err := c.columnsOf(ctx, st.Query, params)
		return nil, err
	case *syntax.Fetch:
		return c.fetchedColumns(st), nil
	case *pgcatalog.Query:
		return timed(ctx, c, func(ctx context.Context) (types.Schema, error) {
			return st.Describe(params, c.session.QueryLimits(ctx))
		})
	case *syntax.Show:
		if showsSetting(st) {
			return c.show(st).rows.schema, nil
		}
	}
	if statement == nil || answersItself(statement) {
		return nil, nil
	}
	return timed(ctx, c, describe)
}

// perform runs the statement of a portal. Its rows are left in the result, unless it is a COPY.
func (c *conn) perform(ctx context.Context, p *portal) (*result, error) {
	switch st := p.statement.(type) {
	case *syntax.Begin:
		return &result{command: st.Command}, c.begin(st)
	case *syntax.End:
		return c.end(ctx, st)
	case *syntax.Savepoint:
		return &result{command: st.Command}, c.savepoint(st)
	case *syntax.Set:
		return &result{command: st.Command}, c.set(st)
	case *syntax.Forget:
		return c.forget(st)
	case *syntax.Follow:
		return c.subscribe(ctx, st, p.values)
	case *syntax.Declare:
		return c.declare(ctx, st, p)
	case *syntax.Fetch:
		return c.fetch(ctx, st)
	case *syntax.CopyFrom:
		return c.copyFrom(ctx, st)
	case *syntax.CopyTo:
		return c.copyTo(ctx, st, p.values)
	case *pgcatalog.Query:
		return c.queryCatalog(ctx, st, p.values)
	case *syntax.Show:
		if showsSetting(st) {
			return c.show(st), nil
		}
	}
	// A write must not take effect if its rows can then not be sent as the client was told.
	if p.columns != nil && writes(p.statement) {
		if now, err := c.columnsOf(ctx, p.statement, slices.Clone(p.values)); err != nil {
			return nil, err
		} else if !slices.EqualFunc(now, p.columns, sameOID) {
			return nil, errChangedColumns
		}
	}
	return c.submit(ctx, p.statement, p.values)
}

// submit gives a statement to the engine: as a commit of its own if it is all of its transaction.
func (c *conn) submit(ctx context.Context, statement syntax.Statement, params []types.Value) (*result, error) {
	if err := c.checkWrite(statement); err != nil {
		return nil, err
	}
	closes := c.tx.endsAfter && !c.tx.block
	r, err := timed(ctx, c, func(ctx context.Context) (engine.Result, error) {
		if closes && c.isAutocommit() {
			return c.session.Exec(ctx, []syntax.Statement{statement}, params)
		}
		return c.session.Stage(ctx, statement, params)
	})
	if c.out.notify(r.Notices...); err == nil && closes {
		err = c.commitWrites(ctx) // before the client hears that the last statement is done
	}
	if err != nil {
		return nil, err
	}
	return resultOf(r.Statements[0]), nil
}

func (c *conn) queryCatalog(ctx context.Context, q *pgcatalog.Query, params []types.Value) (*result, error) {
	return timed(ctx, c, func(ctx context.Context) (*result, error) {
		relations, err := c.session.Relations(ctx)
		if err != nil {
			return nil, err
		}
		rows, err := q.Run(params, relations, c.settings.current.all(), c.session.QueryLimits(ctx))
		return resultOf(engine.StatementResult{Command: "SELECT", Rows: rows}), err
	})
}

func (c *conn) forget(st *syntax.Forget) (*result, error) {
	command := st.Command + " ALL"
	switch {
	case st.Command == "UNLISTEN": // nothing listens, but a pool sends it to reset a connection
		return &result{command: st.Command}, nil
	case st.Command == "CLOSE" && st.Name != "":
		_, err := c.portalNamed(st.Name)
		c.closePortal(st.Name)
		return &result{command: "CLOSE CURSOR"}, err
	case st.Name != "":
		_, err := c.statementNamed(st.Name)
		c.forgetStatement(st.Name)
		return &result{command: st.Command}, err
	case st.Command == "CLOSE":
		command = "CLOSE CURSOR ALL"
	case st.Command == "DISCARD" && c.tx.block:
		return nil, sqlerr.New(sqlerr.ActiveTransaction, "DISCARD ALL cannot run inside a transaction block")
	case st.Command == "DISCARD":
		c.settings = settings{c.initial, c.initial}
	}
	if st.Command != "DEALLOCATE" {
		c.closePortals(func(*portal) bool { return true })
	}
	if st.Command != "CLOSE" {
		clear(c.statements)
		c.preparedBytes = 0
	}
	return &result{command: command}, nil
}
