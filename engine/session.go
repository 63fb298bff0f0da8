package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/viewd-db/viewd/internal/session"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

func init() {
	session.Open = func(db any, maxBytes int) session.Session { return db.(*DB).newSession(maxBytes) }
}

func (db *DB) newSession(maxBytes int) session.Session {
	s := &openSession{db: db, maxBytes: maxBytes}
	if db.member != nil {
		return &memberSession{openSession: s}
	}
	return s
}

// openSession keeps a transaction open without holding anything of the engine.
//
// Each of its statements is a rehearsal: a transaction that is resolved like any other, after a replay of the
// writes before it, and then fails on purpose. A write's edits are kept, so its replay gives the same rows, with the
// identities and times that it drew. Committing is the replay alone. DDL is done again in each.
type openSession struct {
	db       *DB
	maxBytes int

	writes    []*staged
	bytes     int
	footprint footprint
	alone     bool // some write needs a commit of its own
	ddl       int  // statements among the writes
	// redefined is, with DDL, the catalog as the latest rehearsal left it. It is nil after a rollback.
	redefined catalog
	notices   int // of DDL, which each rehearsal repeats
}

// errRehearsed ends a rehearsal that went well.
var errRehearsed = errors.New("rehearsed")

// internalStatement is a statement that the engine makes itself. It stands for the one that it embeds.
type internalStatement struct {
	syntax.Statement
	alone bool // see needsOwnCommit
	run   func(*transaction, catalog) (StatementResult, error)
}

func (s *openSession) Parse(sql string) ([]syntax.Statement, int, error) {
	return s.db.parser().ParseSession(sql)
}

func (s *openSession) Exec(ctx context.Context, statements []syntax.Statement, params []types.Value) (Result, error) {
	if err := callerOf(ctx).authorize(statements); err != nil {
		return Result{}, err
	}
	return s.db.execAnywhere(ctx, statements, params, nil)
}

func (s *openSession) Stage(ctx context.Context, statement syntax.Statement, params []types.Value) (Result, error) {
	if err := callerOf(ctx).authorize([]syntax.Statement{statement}); err != nil {
		return Result{}, err
	}
	switch statement.(type) {
	case *syntax.CreateSource, *syntax.CreateSink, *syntax.DropObject, *syntax.DropSubscription:
		return Result{}, sqlerr.New(sqlerr.ActiveTransaction, "a source, a sink or a subscription cannot be created or dropped inside a transaction block").
			At(statement.Position()).WithHint("Send the statement on its own.")
	}
	if onlyReads(statement) && len(s.writes) == 0 {
		return s.Exec(ctx, []syntax.Statement{statement}, params)
	}
	next := &staged{statement: statement, params: params, footprint: &s.footprint}
	result, err := s.rehearse(ctx, next)
	if err != nil {
		return Result{}, err
	}
	if needsOwnCommit(statement) { // it ran a query
		for i := len(s.writes) - 1; i >= 0 && !s.writes[i].wasRead; i-- {
			s.writes[i].wasRead = true
		}
	}
	if onlyReads(statement) {
		return result, nil
	}
	if next.bytes = next.size(); isDDL(statement) {
		s.ddl++
	}
	s.writes, s.bytes, s.alone = append(s.writes, next), s.bytes+next.bytes, s.alone || needsOwnCommit(statement)
	if err := s.checkSize(); err != nil {
		s.Rollback(len(s.writes) - 1)
		return Result{}, err
	}
	return result, nil
}

func (s *openSession) checkSize() error {
	if s.bytes > s.maxBytes {
		return sqlerr.New(sqlerr.LimitExceeded, "the transaction holds more than %d bytes", s.maxBytes).WithHint("Split it into several.")
	}
	return s.db.budget.checkWork("the transaction", 0, func() int { return s.bytes })
}

// rehearse runs a statement after the staged writes.
func (s *openSession) rehearse(ctx context.Context, next *staged) (Result, error) {
	hasDDL := s.ddl > 0 || isDDL(next.statement)
	var statements []syntax.Statement
	run := func(tx *transaction, c catalog) error { return s.rehearseWrite(tx, c, next) }
	if hasDDL {
		statements, run = s.replay(true), next.record
	}
	stands := next.statement
	if isDDL(stands) {
		statements, stands = append(statements, stands), &syntax.Show{}
		run = func(*transaction, catalog) error { return nil }
	}
	var redefined catalog
	statements = append(statements, &internalStatement{stands, s.alone || needsOwnCommit(stands), func(tx *transaction, c catalog) (StatementResult, error) {
		if err := run(tx, c); err != nil {
			return StatementResult{}, err
		}
		redefined = c
		return StatementResult{}, errRehearsed
	}})
	result, err := s.db.execParsed(ctx, statements, nil, nil)
	if !errors.Is(err, errRehearsed) {
		return Result{}, err
	}
	if hasDDL {
		s.redefined = redefined
	}
	if !isDDL(next.statement) {
		return Result{Statements: []StatementResult{next.result}}, nil
	}
	notices := result.Notices[min(s.notices, len(result.Notices)):]
	next.notices = len(notices)
	s.notices += next.notices
	return Result{Notices: notices, Statements: result.Statements[len(statements)-2:][:1]}, nil
}

// rehearseWrite spares a statement the replay if it meets none of the staged rows. So a transaction
// that changes many rows by their keys, a statement for each, takes linear time.
func (s *openSession) rehearseWrite(tx *transaction, c catalog, next *staged) error {
	if !s.footprint.restarts {
		before := tx.commit.savepoint()
		if next.recordApart(tx, c) {
			return nil
		}
		for _, m := range slices.Backward(tx.commit.moves[before.moves:]) {
			*m.counter = m.before // nobody has seen the values that it drew
		}
		tx.commit.rollBack(before)
	}
	tx.rehearsal = &rehearsal{}
	for _, w := range s.writes {
		if err := w.replay(tx, c); err != nil {
			return err
		}
	}
	return next.record(tx, c)
}

// replay returns statements that make the staged writes again.
func (s *openSession) replay(rehearsed bool) []syntax.Statement {
	statements := make([]syntax.Statement, len(s.writes))
	for i, w := range s.writes {
		if statements[i] = w.statement; isDDL(w.statement) {
			continue
		}
		statements[i] = &internalStatement{w.statement, s.alone, func(tx *transaction, c catalog) (StatementResult, error) {
			if rehearsed {
				tx.rehearsal = &rehearsal{}
			}
			return StatementResult{}, w.replay(tx, c)
		}}
	}
	return statements
}

func (s *openSession) Commit(ctx context.Context) (Result, error) {
	if len(s.writes) == 0 {
		return Result{}, nil
	}
	defer s.Rollback(0)
	result, err := s.db.execParsed(ctx, s.replay(false), nil, nil)
	if err != nil {
		failure := *sqlerr.From(err)
		failure.Position = 0 // it is in the text of an earlier request
		return Result{}, &failure
	}
	return Result{Seq: result.Seq, Notices: result.Notices[min(s.notices, len(result.Notices)):]}, nil
}

func (s *openSession) Close() {}

func (s *openSession) Staged() int { return len(s.writes) }

func (s *openSession) Rollback(keep int) {
	if keep == 0 {
		*s = openSession{db: s.db, maxBytes: s.maxBytes}
		return
	}
	for _, w := range s.writes[keep:] {
		if s.bytes, s.notices = s.bytes-w.bytes, s.notices-w.notices; isDDL(w.statement) {
			s.ddl, s.redefined = s.ddl-1, nil
		}
	}
	s.writes = slices.Delete(s.writes, keep, len(s.writes))
}

// catalog returns the relations as the open transaction sees them.
func (s *openSession) catalog(ctx context.Context) (catalog, error) {
	if s.ddl == 0 {
		return *s.db.catalog.Load(), nil
	}
	if s.redefined == nil {
		if _, err := s.Stage(ctx, &syntax.Show{What: "tables"}, nil); err != nil {
			return nil, err
		}
	}
	return s.redefined, nil
}
