package server

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/wire"
)

// route is a path with its one method, its query parameters, and a handler that replies unless it fails.
type route struct {
	method, pattern string
	parameters      []string
	handle          func(*exchange) error
	who             audience
	lasting         bool // it is a GET that can write or hold writers back, so its origin is checked as that of a POST is
	always          bool // it is served while the server is stopping
}

func (s *Server) listRoutes() []route {
	return append([]route{
		{method: http.MethodPost, pattern: "/v1/sql", handle: s.postSQL},
		{method: http.MethodPost, pattern: "/v1/tables/{name}/rows", parameters: rowsParameters, handle: s.postRows},
		{method: http.MethodGet, pattern: "/v1/ws", handle: s.upgrade, who: sockets, lasting: true},
		{method: http.MethodGet, pattern: eventsPath, parameters: append(wire.QueryFields(), tokenParameter), handle: s.getEvents, lasting: true},
		{method: http.MethodGet, pattern: "/v1/backup", handle: s.getBackup, who: admins, lasting: true},
		{method: http.MethodGet, pattern: "/healthz", handle: replyOK, who: anyone, always: true},
		{method: http.MethodGet, pattern: "/readyz", handle: s.getReady, who: anyone},
		{method: http.MethodGet, pattern: "/{$}", handle: getConsole, who: anyone},
		{method: http.MethodGet, pattern: "/console/{file}", handle: getConsole, who: anyone},
	}, s.observeRoutes()...)
}

func (s *Server) newRoutes() *http.ServeMux {
	// The patterns name no method, as the mux would refuse the other ones in plain text.
	mux := http.NewServeMux()
	var patterns []string
	for _, r := range s.listRoutes() {
		patterns = append(patterns, r.pattern)
		mux.Handle(r.pattern, s.handler(r.always, func(x *exchange) error {
			if x.shared && isPreflight(x.r) {
				x.answerPreflight(r.method)
				return nil
			}
			if err := s.check(r, x); err != nil {
				return err
			}
			if err := s.authorize(x, r.who); err != nil {
				return err
			}
			return r.handle(x)
		}))
	}
	mux.Handle("/", s.handler(false, func(x *exchange) error {
		return withStatus{wire.Unknown("route", x.r.URL.Path, patterns), http.StatusNotFound}
	}))
	return mux
}

// check refuses a request whose method, host, origin or query the route doesn't take.
func (s *Server) check(r route, x *exchange) error {
	if method := x.r.Method; method != r.method && (method != http.MethodHead || r.method != http.MethodGet) {
		x.w.Header().Set("Allow", r.method)
		err := sqlerr.New(sqlerr.ProtocolViolation, "%s takes %s, not %.16s", r.pattern, r.method, method)
		return withStatus{err, http.StatusMethodNotAllowed}
	}
	if err := s.checkHost(x.r); err != nil && r.who != anyone {
		return err
	}
	if !x.shared {
		if err := s.checkOrigin(x.r, r.lasting); err != nil {
			return err
		}
	}
	query, err := url.ParseQuery(x.r.URL.RawQuery)
	if err != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "malformed query string: %v", err)
	}
	for name, values := range query {
		if !slices.Contains(r.parameters, name) {
			return wire.Unknown("query parameter", name, r.parameters)
		}
		if len(values) > 1 {
			return sqlerr.New(sqlerr.ProtocolViolation, "the query parameter %q is given twice", name)
		}
	}
	return nil
}

func replyOK(x *exchange) error {
	x.reply(http.StatusOK, []byte(`{"status":"ok"}`))
	return nil
}

func (s *Server) postSQL(x *exchange) error {
	body, err := x.body()
	if err != nil {
		return err
	}
	// No SQL starts with a brace, so JSON is known even under the form type that curl gives it.
	var request wire.Request
	if mediaType(x.r) == "application/json" || bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		if request, err = wire.DecodeSQL(body); err != nil {
			return err
		}
	} else {
		request.SQL = string(bytes.TrimPrefix(body, []byte("\ufeff")))
	}
	if err := x.readKey(&request); err != nil {
		return err
	}
	result, err := s.exec(x.ctx, &request)
	if err != nil {
		return err
	}
	x.reply(http.StatusOK, wire.AppendResult(nil, "", result, request.Numbers))
	return nil
}

// mediaType returns the Content-Type without its parameters.
func mediaType(r *http.Request) string {
	kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(kind))
}
