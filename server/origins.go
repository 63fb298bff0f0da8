package server

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/wire"
)

// This file keeps the pages of other sites from acting through a user's browser, unless they are allowed to.

// checkHost stops DNS rebinding, by which a page makes its own name lead here. That takes a name, so any address passes.
// With tokens it gains the page nothing.
func (s *Server) checkHost(r *http.Request) error {
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	_, err := netip.ParseAddr(name)
	if s.options.Tokens != nil || err == nil || name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") || isListed(s.options.Hosts, name) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "requests for the foreign host %.100q are refused", name).
		WithHint("Set up tokens, or allow it with --allow-host.")
}

func isListed(list []string, name string) bool {
	return slices.ContainsFunc(list, func(allowed string) bool { return allowed == "*" || strings.EqualFold(allowed, name) })
}

// share lets the page that made a request read the reply, if its origin is listed, and reports whether it is.
func (s *Server) share(x *exchange) bool {
	if len(s.options.Origins) == 0 {
		return false
	}
	header, origin := x.w.Header(), x.r.Header.Get("Origin")
	if header.Add("Vary", "Origin"); origin == "" || !isListed(s.options.Origins, origin) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	return true
}

var allowedHeaders = strings.Join([]string{"Authorization", "Content-Type", "Content-Encoding", "Last-Event-ID", wire.HeaderKey, wire.HeaderSentAfter}, ", ")

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
}

func (x *exchange) answerPreflight(method string) {
	header := x.w.Header()
	header.Set("Access-Control-Allow-Methods", method)
	header.Set("Access-Control-Allow-Headers", allowedHeaders)
	header.Set("Access-Control-Max-Age", "600")
	x.w.WriteHeader(http.StatusNoContent)
}

// checkOrigin is for a request whose origin is not listed. A GET passes unless it is lasting: the browser hides its reply.
func (s *Server) checkOrigin(r *http.Request, lasting bool) error {
	if lasting {
		asPost := *r
		asPost.Method, r = http.MethodPost, &asPost
	}
	if s.origins.Check(r) != nil {
		s.foreign.Do(func() { // a browser tells the page only that its link failed
			s.options.Logger.Warn("a page was refused; --allow-origin would let it in", "origin", fmt.Sprintf("%.100s", r.Header.Get("Origin")))
		})
		return sqlerr.New(sqlerr.InsufficientPrivilege, "requests from the foreign origin %.100q are refused", r.Header.Get("Origin")).
			WithHint("Allow it with --allow-origin.")
	}
	return nil
}
