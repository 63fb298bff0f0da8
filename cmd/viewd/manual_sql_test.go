//go:build unix

package main

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/viewd-db/viewd/client"
)

var (
	endOfStatement = regexp.MustCompile(`; *(--.*)?\n\s*`)
	canBeFollowed  = regexp.MustCompile(`^(SELECT|SUBSCRIBE)\b`)
)

func TestTheManualsSQLRuns(t *testing.T) {
	t.Parallel()
	eachStage(t, func(s stage, p page, blocks []block) {
		run := s.runOverWebSocket()
		if p.name == "docs/pgwire.md" {
			run = s.runOverPostgres()
		}
		for _, b := range blocks {
			for _, statement := range endOfStatement.Split(s.ours.Replace(b.text), -1) {
				if statement == "" {
					continue
				}
				if err := run(statement); err != nil {
					s.Errorf("%s\n%v", statement, err)
				}
			}
		}
	}, "sql")
}

// A query is subscribed to, which runs it too.
func (s stage) runOverWebSocket() func(string) error {
	c, err := client.Dial(s.Context(), s.address)
	check(s, err)
	s.Cleanup(func() { check(s, c.Close()) })
	return func(statement string) error {
		var params []any
		if strings.Contains(statement, "$1") {
			params = append(params, "1")
		}
		if !canBeFollowed.MatchString(statement) {
			return errOf(c.Exec(s.Context(), statement, params...))
		}
		sub, err := c.Subscribe(s.Context(), statement, client.Params(params...))
		if err != nil {
			return err
		}
		defer sub.Cancel()
		return errOf(sub.Recv(s.Context()))
	}
}

// A COPY that never ends is cut off at its first row.
func (s stage) runOverPostgres() func(string) error {
	conn, err := pgconn.Connect(s.Context(), "postgres://viewd@"+s.pgAddress+"/viewd")
	check(s, err)
	s.Cleanup(func() { _ = conn.Conn().Close() })
	return func(statement string) error {
		if !strings.HasPrefix(statement, "COPY") {
			return errOf(conn.Exec(s.Context(), statement).ReadAll())
		}
		var first firstWrite
		if _, err := conn.CopyTo(s.Context(), &first, statement); first == "" {
			return err
		}
		return nil
	}
}

type firstWrite string

func (w *firstWrite) Write(p []byte) (int, error) {
	*w = firstWrite(p)
	return 0, io.ErrClosedPipe
}
