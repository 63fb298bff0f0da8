package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/viewd-db/viewd/internal/codec"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/wire"
)

// maxReplyBytes bounds the reply to a write over HTTP, which holds no rows.
const maxReplyBytes = 1 << 20

// WriteOption changes what Write does.
type WriteOption func(*request.Write)

// Mode says what to do with the rows. The default is ModeInsert.
func Mode(mode WriteMode) WriteOption { return func(w *request.Write) { w.Mode = mode } }

// Write puts rows into a table or a stream, all of them in one commit or none. The name is taken as it is,
// not as SQL. Rows is an Arrow record batch, a struct or a slice of structs, JSON or CSV. Its fields
// are matched to the columns by name, and a column without one gets its default.
//
// Records and structs travel as JSON, and one write may take 64 MiB. The WebSocket can't carry CSV
// or JSON Lines, so they go in an HTTP request.
func (c *Client) Write(ctx context.Context, table string, rows any, options ...WriteOption) (WriteResult, error) {
	settings := request.Collect(options)
	r := wire.Request{Op: wire.OpWrite, Table: table, Mode: settings.Mode}
	if err := setKey(&r, settings.Key); err != nil {
		return WriteResult{}, err
	}
	m, err := c.write(ctx, r, rows)
	if err != nil {
		return WriteResult{}, err
	}
	return WriteResult{Seq: m.Seq, Rows: m.Rows, Rejected: m.Rejected}, nil
}

func (c *Client) write(ctx context.Context, r wire.Request, rows any) (_ *wire.Message, err error) {
	if _, err := r.Mode.MarshalText(); err != nil {
		return nil, err
	}
	if r.Table == "" {
		return nil, sqlerr.New(sqlerr.UndefinedTable, `relation "" does not exist`)
	}
	switch rows := rows.(type) {
	case CSV:
		return c.post(ctx, r, "text/csv", rows)
	case JSON:
		if !fitsMessage(rows) {
			return c.post(ctx, r, "application/json", rows)
		}
		r.Rows = json.RawMessage(rows)
		return c.callOnce(ctx, r)
	}
	if r.Rows, err = codec.RowsToJSON(rows); err != nil {
		return nil, err
	}
	r.JSONBAsText = true
	m, err := c.callOnce(ctx, r)
	return m, withoutLine(err)
}

// withoutLine turns an error's "row 7, line 1" into "row 7", for JSON that the writer never saw.
func withoutLine(err error) error {
	e, ok := errors.AsType[*Error](err)
	if !ok || !strings.HasPrefix(e.Message, "row ") {
		return err
	}
	plain := *e
	plain.Message = strings.Replace(e.Message, ", line 1", "", 1)
	return &plain
}

// fitsMessage reports whether rows are one array or object, with no space before it to shift the line numbers.
func fitsMessage(rows JSON) bool {
	return json.Valid(rows) && (rows[0] == '[' || rows[0] == '{') && utf8.Valid(rows)
}

// post makes a write over HTTP.
func (c *Client) post(ctx context.Context, r wire.Request, contentType string, rows []byte) (*wire.Message, error) {
	if err := checkSize(rows); err != nil {
		return nil, err
	}
	failures := 0
	return c.retry(ctx, r, func(r wire.Request) (*wire.Message, error) {
		if r.SentAfter != nil { // the link may be well, and then nothing else spaces the attempts out
			select {
			case <-time.After(c.backoff.delay(failures)):
			case <-ctx.Done():
			case <-c.life.Done():
			}
			failures++
		}
		return c.sendPost(ctx, r, contentType, rows)
	})
}

// sendPost makes one attempt. Like any call, it waits for the link, and ends with it.
func (c *Client) sendPost(ctx context.Context, r wire.Request, contentType string, rows []byte) (*wire.Message, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()

	target := l.base.JoinPath("v1/tables", url.PathEscape(r.Table), "rows")
	query := target.Query()
	query.Set("mode", r.Mode.String())
	target.RawQuery = query.Encode()
	// The transport may read the body after it has returned, when the caller is free to change the rows.
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(bytes.Clone(rows)))
	if err != nil {
		return nil, sqlerr.From(err)
	}
	present(post.Header, *l.token.Load()).Set("Content-Type", contentType)
	post.Header.Set(wire.HeaderKey, *r.IdempotencyKey)
	if r.SentAfter != nil {
		post.Header.Set(wire.HeaderSentAfter, strconv.FormatUint(*r.SentAfter, 10))
	}
	post.GetBody = nil // or the transport, seeing a key, would send it again without saying that it is a retry
	after := l.seq.Load()
	status, body, err := c.roundTrip(post)
	m := new(wire.Message)
	switch {
	case err != nil && l.life.Err() != nil:
		return nil, &unansweredError{context.Cause(l.life), after}
	case err != nil && ctx.Err() != nil:
		return nil, sqlerr.From(ctx.Err())
	case err != nil:
		return nil, &unansweredError{err, after}
	case json.Unmarshal(body, m) != nil, status != http.StatusOK && m.Error == nil:
		return nil, errProtocol("a write got the status %d and the reply %.100q", status, body)
	case m.Error != nil && isBadToken(m.Error) && c.refreshes:
		l.fail(m.Error)
		return nil, &unansweredError{m.Error, after}
	case m.Error != nil:
		return nil, m.Error
	}
	return m, nil
}

func (c *Client) roundTrip(r *http.Request) (status int, body []byte, err error) {
	response, err := c.http.Do(r)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return response.StatusCode, body, err
}
