package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/engine/internal/receipts"
	"github.com/viewd-db/viewd/internal/codec"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

// A write with a key claims it before all else, and keeps it until it has been applied or has failed.
// So only one write with a key is ever in the sequencer, and a retry waits outside for its outcome.
// The receipt is in the same record as the rows: no crash or backup has one without the other.

// IdempotencyKey makes a Write safe to repeat, or an Exec if it comes before the parameters. Within Options.IdempotencyWindow,
// a call with the key of one that succeeded changes nothing, and returns that one's result, without its notices.
// It is an error if the two ask for different things. A key is 1 to 255 printable ASCII characters, without spaces.
// SQL that returns rows can't have one.
func IdempotencyKey(key string) WriteOption {
	return func(w *request.Write) { w.Key = &request.Key{Text: key} }
}

// claim is a write's hold on its key. It is nil for a write that has none.
type claim struct {
	key    commitlog.Key
	digest uint64
}

// claim returns either the outcome of an earlier write with the key, or a claim that is owed a release. The key may be nil.
func (db *DB) claim(ctx context.Context, key *request.Key) (*claim, *receipts.Entry, error) {
	if key == nil {
		return nil, nil, nil
	}
	if err := key.Check(); err != nil {
		return nil, nil, err
	}
	c := &claim{callerOf(ctx).keyOf(key), key.Digest}
	for {
		switch found := db.receipts.Claim(c.key); {
		case found.Busy != nil:
			select {
			case <-found.Busy:
			case <-ctx.Done():
				return nil, nil, cancelled(ctx)
			}
		case found.Entry != nil && found.Entry.Digest != key.Digest:
			return nil, nil, sqlerr.New(sqlerr.KeyReused, "the idempotency key %q was used for a different request, in commit %d", key.Text, found.Entry.Seq).
				WithHint("Nothing was written. Give each request a key of its own, and repeat a request exactly.")
		case found.Entry != nil:
			return nil, found.Entry, nil
		case isPastWindow(key, found):
			db.release(c)
			return nil, nil, errUnsafeRetry(fmt.Sprintf("the keys through commit %d have been forgotten", found.Forgotten))
		default:
			return c, nil, nil
		}
	}
}

// keyOf gives each caller keys of its own, so that none can learn of another's, or use one up. A key has no space in it.
func (p *principal) keyOf(key *request.Key) commitlog.Key {
	if p.Admin {
		return receipts.KeyOf(key.Text)
	}
	return receipts.KeyOf(p.identity() + " " + key.Text)
}

func (db *DB) release(c *claim) {
	if c != nil {
		db.receipts.Release(c.key)
	}
}

// isPastWindow reports whether a retry's first attempt may be among the writes that have been forgotten.
func isPastWindow(key *request.Key, found receipts.Status) bool {
	return key.SentAfter != nil && *key.SentAfter < found.Forgotten
}

func errUnsafeRetry(why string) error {
	return sqlerr.New(sqlerr.OutcomeUnknown, "the outcome of the first attempt is unknown: %s", why).
		WithHint("It was not run again. Check whether it took effect before you repeat it.")
}

// withDigest returns a copy of a key that no longer needs its request.
func withDigest(key *request.Key, digest uint64) *request.Key {
	settled := *key
	settled.Digest, settled.Content = digest, nil
	return &settled
}

// digestKeys does that for all of a write's keys.
func digestKeys(table string, rows any, w *request.Write) (err error) {
	settle := func(key *request.Key) *request.Key {
		if key == nil || err != nil {
			return key
		}
		var digest uint64
		digest, err = digestWrite(table, w.Mode, rows, key.Content)
		return withDigest(key, digest)
	}
	w.Key = settle(w.Key)
	for i := range w.Parts {
		w.Parts[i].Key = settle(w.Parts[i].Key)
	}
	return err
}

// digestWrite hashes what a write asks for. It doesn't depend on the table's columns, which may change before a retry.
func digestWrite(table string, mode WriteMode, rows any, content []byte) (uint64, error) {
	form, text := "values", []byte(nil)
	switch rows := rows.(type) {
	case JSON:
		form, text = "json", rows
	case request.TextJSON:
		form, text = "text json", rows
	case CSV:
		form, text = "csv", rows
	case codec.Records:
		form = "arrow"
	case codec.File:
		form = rows.Form
	}
	seed := xxh3.HashStringSeed(table, xxh3.HashStringSeed(mode.String(), xxh3.HashString(form)))
	if content != nil {
		text = content
	} else if form == "values" {
		return codec.DigestRows(seed, rows)
	}
	return xxh3.HashSeed(text, seed), nil
}

func digestSQL(sql string, params []types.Value) uint64 {
	return codec.DigestValues(xxh3.HashStringSeed(sql, xxh3.HashString("sql")), params)
}

// keyFor returns the key that some statements are to run under, which is nil if they can do without.
func keyFor(statements []syntax.Statement, key *request.Key) (*request.Key, error) {
	switch {
	case key == nil:
		return nil, nil
	case key.Optional && allOnlyRead(statements):
		return nil, nil
	case !slices.ContainsFunc(statements, isUnkeyable):
		return key, nil
	case !key.Optional:
		return nil, sqlerr.Unsupported("an idempotency key on SQL that returns rows or drops a subscription").
			WithHint("Leave out RETURNING, and send queries by themselves.")
	case key.SentAfter != nil:
		return nil, errUnsafeRetry("SQL that both writes and returns rows, or drops a subscription, is not remembered")
	}
	return nil, nil
}

// isUnkeyable reports whether a statement returns rows, which no receipt holds, or takes effect outside a commit.
func isUnkeyable(s syntax.Statement) bool {
	switch st := s.(type) {
	case *syntax.Insert:
		return st.Returning != nil
	case *syntax.Update:
		return st.Returning != nil
	case *syntax.Delete:
		return st.Returning != nil
	}
	return onlyReads(s) || isDropSubscription(s)
}

// remember puts a receipt in the commit, if the write stands.
func (tx *transaction) remember(c *claim, reply string) {
	tx.commit.receipts = append(tx.commit.receipts, commitlog.Receipt{Key: c.key, Digest: c.digest, Reply: reply})
}

// rememberWrite keeps the reply as the rows written and those rejected, with a space between.
func (tx *transaction) rememberWrite(c *claim, result WriteResult) {
	if c != nil {
		tx.remember(c, strconv.Itoa(result.Rows)+" "+strconv.Itoa(result.Rejected))
	}
}

func recallWrite(e *receipts.Entry) (WriteResult, error) {
	result := WriteResult{Seq: e.Seq}
	if _, err := fmt.Sscan(e.Reply, &result.Rows, &result.Rejected); err != nil {
		return WriteResult{}, errBadReceipt(e)
	}
	return result, nil
}

// rememberSQL keeps the reply as a line for each statement: its count, a space and its command.
func (tx *transaction) rememberSQL(c *claim, results []StatementResult) {
	if c == nil {
		return
	}
	var reply []byte
	for _, r := range results {
		reply = fmt.Appendln(reply, r.Count, r.Command)
	}
	tx.remember(c, string(reply))
}

func recallSQL(e *receipts.Entry) (Result, error) {
	result := Result{Seq: e.Seq, Statements: []StatementResult{}}
	for line := range strings.Lines(e.Reply) {
		digits, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		count, err := strconv.Atoi(digits)
		if err != nil {
			return Result{}, errBadReceipt(e)
		}
		result.Statements = append(result.Statements, StatementResult{Command: command, Count: count})
	}
	return result, nil
}

func errBadReceipt(e *receipts.Entry) error {
	return fmt.Errorf("the request took effect in commit %d, but its reply was stored as %.100q", e.Seq, e.Reply)
}
