package server

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestPostgresClientsPresentATokenAsTheirPassword(t *testing.T) {
	t.Parallel()
	f := guarded(t, Options{Limits: Limits{TokenConnections: 1, TokenRate: 2}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- f.server.ServePostgres(f.ctx, listener) }()
	connect := func(password string) (*pgconn.PgConn, error) {
		return pgconn.Connect(f.ctx, "postgres://anybody:"+password+"@"+listener.Addr().String()+"/viewd?sslmode=disable")
	}

	expectText(t, postgresCode(connect("wrong")), "28000")
	ann, err := connect(f.mint(userGrant, "ann", time.Hour))
	must(t, err)
	expectText(t, postgresCode(connect(f.mint(userGrant, "ann", time.Hour))), "53300")
	expectText(t, postgresCode(ann.Exec(f.ctx, "DROP TABLE t").ReadAll()), "42501")
	f.until("it is refused", func() bool { return postgresCode(ann.Exec(f.ctx, "SELECT * FROM t").ReadAll()) == "53400" })

	for lasting := 2 * time.Second; ; lasting *= 2 {
		if brief, err := connect(f.mint(userGrant, lasting.String(), lasting)); err == nil {
			expectText(t, postgresCode(nil, brief.WaitForNotification(f.ctx)), "28000")
			break
		}
		must(t, f.ctx.Err())
	}
	f.server.Close()
	must(t, <-served)
	expectText(t, postgresCode(nil, ann.WaitForNotification(f.ctx)), "57P01")
}

func postgresCode(_ any, err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return "no code"
}

func TestBothPortsShareTheLimitOfConnections(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Connections: 2}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- f.server.ServePostgres(f.ctx, listener) }()
	url := "postgres://anybody@" + listener.Addr().String() + "/viewd?sslmode=disable"

	f.dial().sync()
	var first *pgconn.PgConn
	f.until("the handshake's request has ended", func() bool {
		first, err = pgconn.Connect(f.ctx, url)
		return err == nil
	})
	expectText(t, postgresCode(pgconn.Connect(f.ctx, url)), "53300")
	f.expectReply("POST", "/v1/sql", "SELECT 1", `503 {"error":{"code":"53300"...`)
	must(t, first.Close(f.ctx))
	f.until("there is room", func() bool {
		reply, err := f.do("GET", "/readyz", nil)
		return err == nil && strings.HasPrefix(reply, "200")
	})
	f.server.Close()
	must(t, <-served)
}
