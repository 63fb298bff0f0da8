package server

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/token"
)

var testSecret = []byte("0123456789abcdef0123456789abcdef")

// guarded starts a server with tokens, and a table t.
func guarded(t *testing.T, options Options) *fixture {
	t.Helper()
	var err error
	options.Tokens, err = NewTokens(TokenOptions{Secret: testSecret})
	must(t, err)
	f := start(t, options)
	f.exec(`CREATE TABLE t (id integer PRIMARY KEY)`)
	return f
}

func (f *fixture) mint(grant token.Grant, subject string, lasting time.Duration) string {
	signer, err := token.WithSecret(testSecret)
	must(f.t, err)
	text, err := signer.Mint(grant, time.Now().Add(lasting), map[string]any{"sub": subject})
	must(f.t, err)
	return text
}

var (
	adminGrant = token.Grant{Admin: true}
	userGrant  = token.Grant{Read: []string{"t"}, Write: []string{"t"}, Query: true}
)

func (f *fixture) bearer(grant token.Grant, subject string) string {
	return "Authorization: Bearer " + f.mint(grant, subject, time.Hour)
}

func (f *fixture) expectReply(method, path, body, pattern string, headers ...string) {
	f.t.Helper()
	reply, err := f.do(method, path, strings.NewReader(body), headers...)
	must(f.t, err)
	expectText(f.t, reply, pattern)
}

func (f *fixture) dialAs(text string) *peer {
	f.t.Helper()
	p := f.dial()
	p.send(`{"op":"auth","id":"auth","token":%q}`, text)
	p.expect(`{"op":"result","id":"auth","seq":...`)
	return p
}

// expireTokens does what their timers would.
func (f *fixture) expireTokens() {
	var timers sync.WaitGroup
	f.server.eachConn(func(c *conn) { timers.Go(func() { c.lapse(c.standing.Load()) }) })
	timers.Wait()
}

func TestEveryDataRouteNeedsAToken(t *testing.T) {
	var log bytes.Buffer
	f := guarded(t, Options{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	stale := f.mint(adminGrant, "", -time.Minute)
	open := map[string]bool{"/healthz": true, "/readyz": true, "/{$}": true, "/console/{file}": true}
	for _, r := range f.server.listRoutes() {
		if r.who == anyone {
			if !open[r.pattern] {
				t.Errorf("%s needs no token", r.pattern)
			}
			continue
		}
		path := strings.NewReplacer("{name}", "t", "{$}", "").Replace(r.pattern)
		f.expectReply(r.method, path, "", `401 {"error":{"code":"28000","message":"the token has expired"...`, "Authorization: Bearer "+stale)
		f.expectReply(r.method, path, "", `401 {"error":{"code":"28000"...`, "Authorization: Basic "+f.mint(adminGrant, "", time.Hour))
		if r.who != sockets {
			f.expectReply(r.method, path, "", `401 {"error":{"code":"28000","message":"this server needs a token"...`)
		}
		if !strings.HasPrefix(path, "/v1/") || path == "/v1/backup" {
			f.expectReply(r.method, path, "", `403 {"error":{"code":"42501"...`, f.bearer(userGrant, "ann"))
		}
	}
	f.expectReply("GET", "/readyz", "", "200 ...")
	f.expectReply("GET", "/", "", "200 <!doctype html>...")
	f.expectReply("GET", "/console/nothing.js", "", `404 {"error":{"code":"08P01"...`)
	f.expectReply("POST", "/v1/sql", "SELECT * FROM t", "200 ...", f.bearer(userGrant, "ann"))
	f.expectReply("POST", "/v1/sql?token="+stale, "SELECT 1", `400 ...unknown query parameter \"token\"...`)
	f.expectReply("GET", "/v1/subscribe?view=t&token="+stale, "", "401 ...")
	if f.stop(); strings.Contains(log.String(), "eyJ") {
		t.Errorf("a token is in the log: %s", &log)
	}
}

func TestASocketDoesNothingBeforeAuth(t *testing.T) {
	p := guarded(t, Options{Limits: Limits{AuthTime: patience}}).dial()
	for _, request := range []string{`"subscribe","view":"t"`, `"sql","sql":"DROP TABLE t"`, `"write","table":"t","rows":{"id":1}`, `"sync"`, `"auth","token":"x"`} {
		p.send(`{"id":1,"op":%s}`, request)
		p.expect(`{"op":"error","id":1,"error":{"code":"28000"...`)
	}
	p.send(`{"op":"auth","id":1,"token":%q}`, strings.Repeat("x", maxStrangerBytes))
	p.expect(`{"op":"error","id":1,"error":{"code":...`)
	p.send(`{"op":"auth","id":1,"token":%q}`, p.mint(userGrant, "ann", time.Hour))
	p.send(`{"op":"sql","id":2,"sql":"SELECT * FROM t"}`)
	p.expect(`{"op":"result","id":1,"seq":1}`)
	p.expect(`{"op":"result","id":2,...,"rows":[]}]}`)
}

func TestASocketWithoutATokenIsClosed(t *testing.T) {
	p := guarded(t, Options{Limits: Limits{AuthTime: time.Millisecond}}).dial()
	p.expect(`{"op":"error","error":{"code":"28000","message":"no valid token came within 1ms"}}`)
	if _, _, err := p.ws.Read(p.ctx); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
		t.Errorf("got %v", err)
	}
}

func TestRefreshLeavesNoGap(t *testing.T) {
	f := guarded(t, Options{})
	p := f.dialAs(f.mint(userGrant, "ann", time.Hour))
	p.send(`{"op":"subscribe","id":1,"view":"t","overflow":"lossless"}`)
	p.sync()
	stop := f.keepWriting(`INSERT INTO t VALUES ($1)`)
	for i := range 50 {
		p.send(`{"op":"auth","id":2,"token":%q}`, f.mint(userGrant, "ann", time.Hour+time.Duration(i)*time.Second))
		for m := p.receive(); m.ID != "2"; m = p.receive() {
			if m.Reset {
				t.Fatal("a refresh brought a new snapshot")
			}
		}
	}
	stop()
	p.sync()
	p.send(`{"op":"auth","id":2,"token":"x"}`)
	p.expect(`{"op":"error","id":2,"error":{"code":"28000"...`)
	f.exec(`INSERT INTO t VALUES (-1)`)
	p.sync()
	p.expectRows("1", `SELECT * FROM t`)
}

func TestRefreshDoesNotWaitBehindASync(t *testing.T) {
	f := guarded(t, Options{})
	p := f.dialAs(f.mint(userGrant, "ann", time.Hour))
	p.send(`{"op":"sync","id":1,"seq":%d}`, f.db.Seq()+1)
	p.send(`{"op":"auth","id":2,"token":%q}`, f.mint(userGrant, "ann", 2*time.Hour)+"\n") // as read from a file
	p.expect(`{"op":"result","id":2...`)
	f.exec(`INSERT INTO t VALUES (1)`)
	p.expect(`{"op":"progress","id":1,...`)
}

func TestExpiryStopsTheRows(t *testing.T) {
	f := guarded(t, Options{Limits: Limits{AuthTime: patience}})
	p := f.dialAs(f.mint(userGrant, "ann", time.Hour))
	p.send(`{"op":"subscribe","id":1,"view":"t"}`)
	handle := p.receive().Handle
	seq := p.sync().Seq
	f.expireTokens()
	f.exec(`INSERT INTO t VALUES (1)`)
	p.send(`{"op":"sync","id":2}`)
	for _, id := range []string{"", `"id":1,`, `"id":2,`} {
		p.expect(`{"op":"error",` + id + `"error":{"code":"28000","message":"the token has expired"...`)
	}

	p.send(`{"op":"auth","id":2,"token":%q}`, f.mint(userGrant, "ann", time.Hour))
	p.send(`{"op":"subscribe","id":1,"view":"t","resume":{"handle":%q,"seq":%d}}`, handle, seq)
	p.expect(`{"op":"result","id":2...`)
	p.expect(`{"op":"subscribed","id":1,..."resumed":true...`)
	p.expect(`{"op":"batch","id":1,"seq":2,"events":[{"type":"insert","seq":2,"rows":[{"id":1}]}]}`)
}

// Where the machine is too slow to connect in time, the token is refused instead, and the test tries a longer one.
func TestTokensExpireByTheClock(t *testing.T) {
	t.Parallel()
	f := guarded(t, Options{})
	for lasting := 2 * time.Second; ; lasting *= 2 {
		text, p := f.mint(userGrant, "ann", lasting), f.dial()
		p.send(`{"op":"auth","id":1,"token":%q}`, text)
		_, answer, err := p.ws.Read(f.ctx)
		must(t, err)
		events, err := f.do("GET", "/v1/subscribe?view=t&token="+text, nil)
		must(t, err)
		if bytes.Contains(answer, []byte("result")) && strings.HasPrefix(events, "200") {
			expectText(t, events, `200 data: {"op":"subscribed"...data: {"op":"error","error":{"code":"28000","message":"the token has expired"...`)
			p.expect(`{"op":"error","error":{"code":"28000","message":"the token has expired"...`)
			return
		}
	}
}

func TestLimitsOfAToken(t *testing.T) {
	f := guarded(t, Options{Limits: Limits{TokenConnections: 2, TokenStatementTime: time.Millisecond}})
	ann := f.mint(userGrant, "ann", time.Hour)
	first, second := f.dialAs(ann), f.dialAs(f.mint(userGrant, "ann", 2*time.Hour))
	f.expectReply("POST", "/v1/sql", "SELECT 1", `503 {"error":{"code":"53300"...--token-connections...`, f.bearer(userGrant, "ann"))
	first.send(`{"op":"auth","id":1,"token":%q}`, ann) // a refresh is no further connection
	first.expect(`{"op":"result"...`)
	second.send(`{"op":"auth","id":1,"token":%q}`, f.mint(userGrant, "bob", time.Hour))
	second.expect(`{"op":"result"...`)
	f.dialAs(ann)

	f.exec(`INSERT INTO t SELECT generate_series(1, 100000)`)
	f.expectReply("POST", "/v1/sql", `SELECT count(*) FROM t a, t b`, `504 {"error":{"code":"57014","message":"the statement was stopped after 1ms"...`, f.bearer(userGrant, "cy"))
	f.expectReply("POST", "/v1/sql", `SELECT count(DISTINCT id) FROM t`, `200 ...`, f.bearer(adminGrant, "ann"))
}

func TestSubscriptionsOfAToken(t *testing.T) {
	f := guarded(t, Options{Limits: Limits{TokenSubscriptions: 3, TokenViews: 1}})
	ann := f.mint(userGrant, "ann", time.Hour)
	first, second := f.dialAs(ann), f.dialAs(ann)
	subscribe := func(p *peer, id int, query, want string) {
		t.Helper()
		p.send(`{"op":"subscribe","id":%d,"sql":%q,"demand":0}`, id, query)
		p.expect(want)
	}
	const accepted = `{"op":"subscribed"...`
	subscribe(first, 1, `SELECT count(*) FROM t`, accepted)
	subscribe(second, 1, `SELECT max(id) FROM t`, `{"op":"error","id":1,"error":{"code":"53400"...--token-views...`)
	subscribe(second, 1, `SELECT nothing FROM t`, `{"op":"error"...`)
	subscribe(first, 2, `SELECT count(*) FROM t`, accepted)
	subscribe(first, 3, `SELECT * FROM t`, accepted)
	subscribe(second, 1, `SELECT * FROM t`, `{"op":"error","id":1,"error":{"code":"53400"...--token-subscriptions...`)
	subscribe(f.dialAs(f.mint(userGrant, "bob", time.Hour)), 1, `SELECT max(id) FROM t`, accepted)

	must(t, first.ws.CloseNow())
	f.until("they have ended", func() (ended bool) {
		f.server.mu.Lock()
		defer f.server.mu.Unlock()
		return len(f.server.conns) == 2
	})
	subscribe(second, 1, `SELECT min(id) FROM t`, accepted)
}

func TestRateOfAToken(t *testing.T) {
	f := guarded(t, Options{Limits: Limits{TokenRate: 2}})
	p := f.dialAs(f.mint(userGrant, "ann", time.Hour))
	p.send(`{"op":"subscribe","id":1,"view":"t"}`)
	p.sync()
	f.until("it is refused", func() bool {
		reply, err := f.do("POST", "/v1/sql", strings.NewReader("SELECT 1"), f.bearer(userGrant, "ann"))
		must(t, err)
		return matches(reply, `429 {"error":{"code":"53400"...--token-rate...`)
	})
	f.expectReply("POST", "/v1/sql", "SELECT 1", `200 ...`, f.bearer(userGrant, "bob"))
	p.send(`{"op":"unsubscribe","id":1}`)
	p.expect(`{"op":"closed","id":1...`)
}

func TestIdleAccountsAreForgotten(t *testing.T) {
	all := &New(new(engine.DB), Options{}).accounts
	kept, err := all.open("kept", nil)
	must(t, err)
	for i := range 10 * minSweep {
		a, err := all.open(fmt.Sprint(i), nil)
		must(t, err)
		a.close()
	}
	if len(all.byID) > minSweep || !slices.Contains(slices.Collect(maps.Values(all.byID)), kept) {
		t.Errorf("%d accounts are left", len(all.byID))
	}
}

func TestEachHolderHasItsOwnKeys(t *testing.T) {
	f := guarded(t, Options{})
	for i, subject := range []string{"ann", "bob", "ann", "bob"} {
		f.expectReply("POST", "/v1/tables/t/rows", fmt.Sprintf(`{"id":%d}`, i%2), fmt.Sprintf(`200 {"seq":%d,"rows":1...`, 2+i%2),
			f.bearer(userGrant, subject), "Content-Type: application/json", "Idempotency-Key: 1")
	}
}

func TestLimitOfConnections(t *testing.T) {
	f := start(t, Options{Limits: Limits{Connections: 1}})
	p := f.dial()
	p.sync()
	f.expectReply("POST", "/v1/sql", "SELECT 1", `503 {"error":{"code":"53300"...--max-connections...`)
	f.expectReply("GET", "/healthz", "", "200 ...")
	must(t, p.ws.CloseNow())
	f.until("there is room", func() bool {
		reply, err := f.do("GET", "/readyz", nil)
		return err == nil && strings.HasPrefix(reply, "200")
	})
}

// ask returns a reply's status and the origin that may read it.
func (f *fixture) ask(method, path, host string, headers ...string) string {
	link, err := dialNarrow(f.ctx, "tcp", strings.TrimPrefix(f.url, "http://"))
	must(f.t, err)
	defer func() { _ = link.Close() }()
	_, err = io.WriteString(link, strings.Join(append([]string{method + " " + path + " HTTP/1.1", "Host: " + host}, headers...), "\r\n")+"\r\n\r\n")
	must(f.t, err)
	reply, err := http.ReadResponse(bufio.NewReader(link), nil)
	must(f.t, err)
	defer func() { _ = reply.Body.Close() }()
	return strings.TrimSpace(fmt.Sprint(reply.StatusCode, " ", reply.Header.Get("Access-Control-Allow-Origin")))
}

func TestHosts(t *testing.T) {
	f := start(t, Options{Hosts: []string{"Viewd.internal"}})
	for host, want := range map[string]string{
		"localhost:1": "200", "LOCALHOST.": "200", "app.localhost": "200", "[::1]:1": "200", "192.0.2.1": "200", "viewd.internal:1": "200",
		"other.example": "403", "localhost.other.example": "403", "127.0.0.1.other.example:1": "403", "notlocalhost": "403",
	} {
		expectText(t, host+" "+f.ask("POST", "/v1/sql", host), host+" "+want)
	}
	expectText(t, f.ask("GET", "/healthz", "other.example"), "200")
	f = guarded(t, Options{})
	expectText(t, f.ask("POST", "/v1/sql", "other.example", f.bearer(adminGrant, "")), "200")
}

func TestOrigins(t *testing.T) {
	logged := make(lines, 10)
	f := guarded(t, Options{Origins: []string{"https://app.example"}, Logger: slog.New(slog.NewTextHandler(logged, nil))})
	const listed, preflight = "Origin: https://app.example", "Access-Control-Request-Method: POST"
	upgrade := "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="
	expectText(t, f.ask("OPTIONS", "/v1/sql", "localhost", listed, preflight), "204 https://app.example")
	expectText(t, f.ask("POST", "/v1/sql", "localhost", listed), "401 https://app.example")
	expectText(t, f.ask("POST", "/v1/sql", "localhost", listed, f.bearer(adminGrant, "")), "200 https://app.example")
	expectText(t, f.ask("GET", "/v1/ws", "localhost", listed, upgrade), "101 https://app.example")
	for _, origin := range []string{"http://app.example", "https://app.example:1", "https://app.example.other.example", "null"} {
		expectText(t, f.ask("OPTIONS", "/v1/sql", "localhost", "Origin: "+origin, preflight), "405")
		expectText(t, f.ask("POST", "/v1/sql", "localhost", "Origin: "+origin, f.bearer(adminGrant, "")), "403")
		expectText(t, f.ask("GET", "/v1/ws", "localhost", "Origin: "+origin, upgrade), "403")
	}
	if expectText(t, <-logged, "...--allow-origin...origin=http://app.example..."); len(logged) > 0 {
		t.Errorf("it also logged %s", <-logged)
	}
}

// lines takes a log.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestAPanicEndsOnlyItsRequest(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	f := unserved(t, engine.Options{}, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	f.server.routes.Handle("/bug", f.server.handler(false, func(*exchange) error { panic("a user's value") }))
	f.serve()
	f.expectReply("GET", "/bug", "", `500 {"error":{"code":"XX000"...`)
	_, err := admit(context.Background(), f.server, 2*largeRequestBytes, func() (int, error) { panic("a user's value") })
	if err == nil || len(f.server.large) != 0 {
		t.Errorf("got %v, with %d places taken", err, len(f.server.large))
	}

	broken := f.dial()
	broken.sync()
	f.server.eachConn(func(c *conn) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.queueTask(task{run: func() { panic("a user's value") }})
	})
	if _, _, err := broken.ws.Read(f.ctx); err == nil {
		t.Error("the connection went on")
	}
	f.dial().sync()
	if f.stop(); strings.Count(log.String(), "a request panicked") != 3 || strings.Contains(log.String(), "user's value") {
		t.Errorf("the log has: %s", &log)
	}
}
