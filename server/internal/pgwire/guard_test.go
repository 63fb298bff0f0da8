package pgwire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// endless takes far longer than any test.
const endless = "SELECT count(*) FROM big x, big y, big z WHERE x.n + y.n + z.n < 0"

const big = "CREATE TABLE big (n int); INSERT INTO big SELECT generate_series(1, 5000)"

func TestAPasswordGivesAContextThatCanEnd(t *testing.T) {
	expire, released := make(chan context.CancelCauseFunc, 2), make(chan bool, 2)
	r := start(t, Options{Authenticate: func(ctx context.Context, password string) (context.Context, func(), error) {
		if password != "right" {
			return nil, nil, errors.New("bad token")
		}
		ctx, cancel := context.WithCancelCause(ctx)
		expire <- cancel
		return ctx, func() { released <- true }, nil
	}}, accounts)
	_, err := dial(r.ctx, t, r.url("wrong"))
	equal(t, codeOf(err), "28000")

	idle := r.connect("right")
	idle.want("BEGIN; DELETE FROM a", "BEGIN; DELETE 2")
	(<-expire)(errors.New("expired"))
	equal(t, codeOf(idle.PgConn().WaitForNotification(r.ctx)), "28000")
	<-released

	busy, ended := r.connect("right"), make(chan string)
	go func() { ended <- busy.say("SUBSCRIBE total") }()
	r.awaitSubscriptions(1)
	(<-expire)(sqlerr.New(sqlerr.InvalidAuthorization, "expired"))
	if got := <-ended; !strings.HasSuffix(got, "28000") {
		t.Fatal(got)
	}
	<-released
	r.awaitSubscriptions(0)
}

func TestTLSIsDemanded(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	r := start(t, Options{TLS: &tls.Config{Certificates: web.TLS.Certificates}}, big)
	_, err := dial(r.ctx, t, r.url("")+"?sslmode=disable")
	equal(t, codeOf(err), "28000")
	c, err := dial(r.ctx, t, r.url("")+"?sslmode=require")
	must(t, err)
	c.want("SELECT count(*) FROM big", "5000")
	cancelEndless(r, c)
}

func cancelEndless(r *rig, c *client) {
	ended := make(chan string, 1)
	go func() { ended <- c.say(endless) }()
	r.eventually("cancelled", func() bool {
		must(r.t, c.PgConn().CancelRequest(r.ctx))
		return len(ended) > 0
	})
	equal(r.t, <-ended, "57014")
}

func TestCancelNeedsTheSecret(t *testing.T) {
	r := start(t, Options{}, accounts, big)
	c, ended := r.connect(), make(chan string, 1)
	cancelEndless(r, c)
	c = r.connect()
	c.want("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE a WHERE id = 3; MOVE ALL c", "BEGIN; DECLARE CURSOR; MOVE 2")
	wrong := &pgproto3.CancelRequest{ProcessID: c.PgConn().PID(), SecretKey: []byte{^c.PgConn().SecretKey()[0], 0, 0, 0}}
	go func() { ended <- c.say("FETCH c") }()
	for range 20 {
		equal(t, r.dialRaw().ask(wrong), "closed")
	}
	r.exec("INSERT INTO a VALUES (3, 3)")
	equal(t, <-ended, "2|insert|3|3")
}

func TestStatementTimeout(t *testing.T) {
	var limit atomic.Int64
	r := start(t, Options{StatementTimeout: func(context.Context) time.Duration { return time.Duration(limit.Load()) }}, big)
	c := r.connect()
	c.want("SET statement_timeout = 20", "SET", endless, "57014", "SET statement_timeout = '1h'", "SET")
	c.want("DECLARE c CURSOR WITH HOLD FOR SUBSCRIBE big WHERE n < 0; MOVE ALL c", "DECLARE CURSOR; MOVE 2")
	limit.Store(int64(10 * time.Millisecond))
	c.want(endless, "57014", "FETCH c WITH (timeout = '50 ms')", "FETCH 0")
}

func TestAdmitMayRefuseOrPanic(t *testing.T) {
	const refuse, crash = 1, 2
	var mode atomic.Int32
	r := start(t, Options{Admit: func(context.Context) error {
		switch mode.Load() {
		case refuse:
			return sqlerr.New(sqlerr.InsufficientResources, "too many")
		case crash:
			panic("a bug")
		}
		return nil
	}}, accounts)
	c, other := r.connect(), r.connect()
	c.want("BEGIN; DELETE FROM a WHERE id = 1", "BEGIN; DELETE 1")
	mode.Store(refuse)
	c.want("COMMIT", "COMMIT", "DELETE FROM a", "53000", "DELETE FROM a; SELECT 1", "53000")
	_, err := c.Exec(r.ctx, "DELETE FROM a WHERE id = $1", 2)
	equal(t, codeOf(err), "53000")
	mode.Store(crash)
	c.want("SELECT 1", "XX000")
	equal(t, c.IsClosed(), true)
	mode.Store(0)
	other.want("SELECT * FROM total", "20")
}

func TestBounds(t *testing.T) {
	r := start(t, Options{MaxMessageBytes: 70_000, MaxHeldBytes: 100_000}, big, "CREATE TABLE t (s text)")
	c := r.connect()
	const large = "INSERT INTO t VALUES (repeat('x', 60000))"
	padded := "DELETE FROM t --" + strings.Repeat("x", 60_000)
	c.want("BEGIN; "+large, "BEGIN; INSERT 0 1", large, "54000", "ROLLBACK; BEGIN", "ROLLBACK; BEGIN", padded, "DELETE 0", padded, "54000", "ROLLBACK", "ROLLBACK")
	equal(t, c.copyIn("COPY t FROM STDIN", strings.Repeat("some text\n", 20_000)), "54000")
	equal(t, c.copyIn("COPY t FROM STDIN", strings.Repeat("\n", 20_000)), "54000")
	c.want("SELECT count(*) FROM t", "0")

	repeat := func(format string, n int) (sql string) {
		for i := range n {
			sql += fmt.Sprintf(format, i)
		}
		return sql
	}
	c.want("BEGIN;"+repeat("DECLARE c%d CURSOR FOR SELECT * FROM big;", 5), "BEGIN; "+strings.Repeat("DECLARE CURSOR; ", 3)+"54000", "ROLLBACK", "ROLLBACK")
	start(t, Options{}).connect().want(
		"BEGIN;"+repeat("DECLARE c%d CURSOR FOR SELECT 1;", maxPortals+1), "BEGIN; "+strings.Repeat("DECLARE CURSOR; ", maxPortals)+"54000",
		"ROLLBACK; BEGIN;"+repeat("SAVEPOINT s%d;", maxSavepoints+1), "ROLLBACK; BEGIN; "+strings.Repeat("SAVEPOINT; ", maxSavepoints)+"54000",
	)
	var err error
	for i := 0; i < 100 && err == nil; i++ {
		_, err = c.Prepare(r.ctx, fmt.Sprint("s", i), "SELECT 1")
	}
	equal(t, codeOf(err), "54000")
	c.want("SELECT "+strings.Repeat("format_type(1,1),", 1001)+"1", "54001")

	for frame, want := range map[string]string{"Q\x00\x10\x00\x00": "54000", "Q\x00\x00\x00\x01": "08P01", "?\x00\x00\x00\x04": "08P01"} {
		w := r.raw()
		_, err := w.link.Write([]byte(frame))
		must(t, err)
		equal(t, w.ask(), "FATAL "+want+" closed")
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	r := start(t, Options{Enter: func() (func(), error) { return nil, sqlerr.New(sqlerr.TooManyConnections, "it is full") }})
	equal(t, r.dialRaw().ask(startup(pgproto3.ProtocolVersion30)), "FATAL 53300 closed")
	equal(t, start(t, Options{AuthTimeout: time.Millisecond}).dialRaw().ask(), "FATAL 57014 closed")
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	r := start(t, Options{stall: 200 * time.Millisecond}, big)
	w := r.raw()
	w.Send(&pgproto3.Query{String: "DECLARE c CURSOR WITH HOLD FOR SUBSCRIBE big"})
	equal(t, w.ask(), "DECLARE CURSOR I")
	w.Send(&pgproto3.Query{String: "SELECT repeat('x', 8000) FROM big"})
	must(t, w.Flush())
	r.awaitSubscriptions(0)
}

func TestShutdownTellsEachClient(t *testing.T) {
	r := start(t, Options{}, accounts)
	idle, starting, copying := r.raw(), r.dialRaw(), r.raw()
	copying.Send(&pgproto3.Query{String: "COPY a FROM STDIN"})
	must(t, copying.Flush())
	_, err := copying.Receive()
	must(t, err)
	r.stop()
	for _, w := range []wire{idle, starting, copying} {
		equal(t, w.ask(), "FATAL 57P01 closed")
	}
}

// A context ends before those that are derived from it. Here that takes until the client has gone.
func TestShutdownTellsAClientWhoseOwnContextHasYetToEnd(t *testing.T) {
	r := start(t, Options{Authenticate: func(ctx context.Context, _ string) (context.Context, func(), error) {
		lagging, release := context.WithCancel(context.WithoutCancel(ctx))
		return lagging, release, nil
	}})
	idle := r.connect("any")
	r.stop()
	equal(t, codeOf(idle.PgConn().WaitForNotification(r.ctx)), "57P01")
}
