// Package token checks and mints the JSON Web Tokens that callers present. No error of its own repeats any part of a token.
package token

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/viewd-db/viewd/internal/jsonb"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/subject"
)

const (
	// MaxBytes bounds a token.
	MaxBytes = 32 << 10
	// skew is how far the issuer's clock may be ahead. Expiry gets no such grace.
	skew = time.Minute
)

// Options says which tokens are accepted. It has exactly one of Secret, PublicKey and JWKSURL.
type Options struct {
	Secret           []byte
	PublicKey        []byte
	JWKSURL          string
	Issuer, Audience string
	DefaultGrant     json.RawMessage
}

// Token is what a valid token says.
type Token struct {
	Grant
	Claims  json.RawMessage
	Expires time.Time
	// Holder is the same for a token and those that refresh it.
	Holder string
}

// Verifier checks tokens. Any number of goroutines may use it.
type Verifier struct {
	parser       *jwt.Parser
	keys         func(ctx context.Context, id, algorithm string) ([]jwt.VerificationKey, error)
	hasAudience  bool
	defaultGrant *Grant
}

// NewVerifier checks the options. It does no I/O.
func NewVerifier(o Options) (*Verifier, error) {
	rules := []jwt.ParserOption{jwt.WithExpirationRequired(), jwt.WithLeeway(skew), jwt.WithJSONNumber(), jwt.WithIssuer(o.Issuer)}
	if o.Audience != "" {
		rules = append(rules, jwt.WithAudience(o.Audience))
	}
	v := &Verifier{parser: jwt.NewParser(rules...), hasAudience: o.Audience != ""}
	if len(o.DefaultGrant) > 0 {
		grant, err := parseGrant(o.DefaultGrant)
		if err != nil {
			return nil, errors.New("the default grant " + err.Error())
		}
		if v.defaultGrant = &grant; grant.Admin {
			return nil, errors.New("the default grant can't be that of an admin")
		}
	}
	var fixed keyring
	var err error
	switch secret, public, set := o.Secret != nil, o.PublicKey != nil, o.JWKSURL != ""; {
	case secret && !public && !set:
		fixed, err = secretKeys(o.Secret)
	case public && !secret && !set:
		fixed, err = publicKeys(o.PublicKey)
	case set && !secret && !public:
		remote, err := newKeySet(o.JWKSURL)
		if err != nil {
			return nil, err
		}
		v.keys = remote.find
		return v, nil
	default:
		err = errors.New("tokens need exactly one of a secret, a public key and a JWKS URL")
	}
	if err != nil {
		return nil, err
	}
	v.keys = func(_ context.Context, _, algorithm string) ([]jwt.VerificationKey, error) {
		return fixed.find("", algorithm), nil
	}
	return v, nil
}

// Verify fails with SQLSTATE 28000, or with 57P03 if it can't get the keys to tell.
func (v *Verifier) Verify(ctx context.Context, text string) (*Token, error) {
	if len(text) > MaxBytes {
		return nil, refuse("is longer than %d bytes", MaxBytes)
	}
	claims := jwt.MapClaims{}
	_, err := v.parser.ParseWithClaims(strings.TrimSpace(text), claims, func(t *jwt.Token) (any, error) {
		if _, ok := t.Header["crit"]; ok { // RFC 7515, section 4.1.11
			return nil, refuse("needs an extension that this server doesn't have")
		}
		id, _ := t.Header["kid"].(string)
		keys, err := v.keys(ctx, id, t.Method.Alg())
		if err == nil && len(keys) == 0 {
			err = refuse("is not signed with a key and an algorithm that this server accepts")
		}
		return jwt.VerificationKeySet{Keys: keys}, err
	})
	if err != nil {
		return nil, explain(err)
	}
	expires, _ := claims.GetExpirationTime() // the parser has checked it
	if !time.Now().Before(expires.Time) {
		return nil, Expired()
	}
	if claims["aud"] != nil && !v.hasAudience { // RFC 7519, section 4.1.3
		return nil, refuse("names an audience, and this server has none").WithHint("Start the server with --jwt-audience.")
	}
	t := &Token{Expires: expires.Time, Claims: encode(claims)}
	packed, err := jsonb.Parse(string(t.Claims))
	if err != nil { // the engine would see no claims, and so take all such callers for one
		return nil, refuse("has a claim that jsonb can't hold, such as a text with a NUL in it")
	}
	t.Holder = string(subject.Of(jsonb.Open(packed)))
	switch given := claims[grantClaim]; {
	case given != nil:
		if t.Grant, err = parseGrant(encode(given)); err != nil {
			return nil, refuse("has a claim %s that %v", grantClaim, err)
		}
	case v.defaultGrant != nil:
		t.Grant = *v.defaultGrant
	default:
		return nil, refuse("has no claim %s", grantClaim).WithHint("Add one, or start the server with --jwt-default-grant.")
	}
	return t, nil
}

// encode takes what was decoded from JSON, and so can't fail.
func encode(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

func refuse(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidAuthorization, "the token "+format, args...)
}

// Expired returns the error for a token whose time is up.
func Expired() error { return refuse("has expired").WithHint("Get a new one, and resume.") }

// explain puts the library's error in our own words, as its own can quote the token.
func explain(err error) error {
	if own, ok := errors.AsType[*sqlerr.Error](err); ok {
		return own
	}
	var reason string
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Expired()
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		reason = "has a wrong signature"
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		reason = "is not valid yet"
	case errors.Is(err, jwt.ErrTokenInvalidIssuer):
		reason = "is from another issuer"
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		reason = "is for another audience"
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		reason = "lacks exp, or an iss or aud that this server requires"
	}
	return refuse("%s", cmp.Or(reason, "is not a well-formed JWT"))
}
