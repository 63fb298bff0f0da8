package server

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/token"
)

// TokenOptions says which JSON Web Tokens are accepted. It has exactly one of Secret, PublicKey and JWKSURL.
type TokenOptions struct {
	// Secret is an HMAC key of at least 32 bytes.
	Secret []byte
	// PublicKey is one or more RSA, ECDSA or Ed25519 keys or certificates, in PEM form.
	PublicKey []byte
	// JWKSURL is where a provider publishes its keys.
	JWKSURL string
	// Issuer, if not empty, must be a token's. Audience must be among a token's, if either has any.
	Issuer, Audience string
	// DefaultGrant stands in for a missing viewd claim. It can't be an admin's.
	DefaultGrant json.RawMessage
}

// Tokens checks tokens, for Options.
type Tokens struct{ verifier *token.Verifier }

// NewTokens checks the options. A provider's keys are fetched when they are first needed.
func NewTokens(options TokenOptions) (*Tokens, error) {
	verifier, err := token.NewVerifier(token.Options(options))
	if err != nil {
		return nil, err
	}
	return &Tokens{verifier}, nil
}

// pass is a token that was accepted, and counts as one of its holder's connections until it is released.
// It is nil on a server without tokens, where all are admins.
type pass struct {
	caller  *engine.Caller
	expires time.Time
	account *account // nil for an admin
}

// accept checks a token. Replacing is the pass of the same connection that the new one is to replace, or nil.
func (s *Server) accept(ctx context.Context, text string, replacing *pass) (*pass, error) {
	if text == "" {
		return nil, errNoToken()
	}
	t, err := s.options.Tokens.verifier.Verify(ctx, text)
	if err != nil {
		return nil, err
	}
	p := &pass{caller: &engine.Caller{Admin: t.Admin, Read: t.Read, Write: t.Write, Query: t.Query, Claims: t.Claims}, expires: t.Expires}
	if !t.Admin {
		var held *account
		if replacing != nil {
			held = replacing.account
		}
		if p.account, err = s.accounts.open(t.Holder, held); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func errNoToken() error {
	return sqlerr.New(sqlerr.InvalidAuthorization, "this server needs a token").
		WithHint("Send it in the header Authorization: Bearer, or in the op auth; viewd's commands take --token. viewd token makes one.")
}

func (p *pass) isAdmin() bool { return p == nil || p.caller.Admin }

func (p *pass) release() {
	if !p.isAdmin() {
		p.account.close()
	}
}

// spend counts a request towards the holder's rate.
func (p *pass) spend() error {
	if p.isAdmin() {
		return nil
	}
	return p.account.spend()
}

type accountKey struct{}

// bind returns a context for the holder's calls into the engine.
func (p *pass) bind(ctx context.Context) context.Context {
	if p == nil {
		return ctx
	}
	if ctx = engine.WithCaller(ctx, p.caller); p.account != nil {
		ctx = quota.WithAllowance(context.WithValue(ctx, accountKey{}, p.account), &p.account.allowance)
	}
	return ctx
}

// accountOf returns nil for an admin's context.
func accountOf(ctx context.Context) *account {
	a, _ := ctx.Value(accountKey{}).(*account)
	return a
}

// audience is who may use a route, on a server with tokens.
type audience uint8

const (
	holders audience = iota // of any valid token
	admins
	anyone
	sockets // holders, who may present their token later
)

const tokenParameter = "token"

// authorize gives an exchange its pass, before anything of its body is read.
func (s *Server) authorize(x *exchange, who audience) error {
	if s.options.Tokens == nil || who == anyone {
		return nil
	}
	text, err := presentedToken(x.r)
	if err != nil || text == "" && who == sockets {
		return err
	}
	if x.pass, err = s.accept(x.ctx, text, nil); err != nil {
		return err
	}
	if who == admins && !x.pass.isAdmin() {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "only an admin may use %.100s", x.r.URL.Path)
	}
	x.ctx = x.pass.bind(x.ctx)
	return x.pass.spend()
}

// presentedToken reads the query too, which only the route for EventSource lets have one.
func presentedToken(r *http.Request) (string, error) {
	headers, inQuery := r.Header.Values("Authorization"), r.URL.Query().Get(tokenParameter)
	if len(headers) == 0 {
		return inQuery, nil
	}
	scheme, text, _ := strings.Cut(headers[0], " ")
	if len(headers) > 1 || inQuery != "" || !strings.EqualFold(scheme, "Bearer") {
		return "", sqlerr.New(sqlerr.InvalidAuthorization, "a request takes one token, in the header Authorization: Bearer")
	}
	return strings.TrimSpace(text), nil
}
