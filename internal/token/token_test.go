package token

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

var secret = []byte("0123456789abcdef0123456789abcdef")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sign makes a good token, but for the changes. A nil value removes a claim.
func sign(method jwt.SigningMethod, key any, header, changes map[string]any) string {
	claims := jwt.MapClaims{"exp": time.Now().Add(time.Hour).Unix(), "viewd": map[string]any{"read": []string{"t"}}}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	t := jwt.NewWithClaims(method, claims)
	maps.Copy(t.Header, header)
	return must(t.SignedString(key))
}

func withClaims(changes map[string]any) string {
	return sign(jwt.SigningMethodHS256, secret, nil, changes)
}

// expect takes an empty want for success.
func expect(t *testing.T, v *Verifier, text, want string) {
	t.Helper()
	_, err := v.Verify(t.Context(), text)
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestClaims(t *testing.T) {
	type claims = map[string]any
	now := time.Now().Unix()
	strict := Options{Issuer: "me", Audience: "you"}
	for name, c := range map[string]struct {
		options Options
		changes claims
		want    string
	}{
		"good":                 {},
		"just expired":         {changes: claims{"exp": now - 1}, want: "has expired"},
		"long expired":         {changes: claims{"exp": now - 3600}, want: "has expired"},
		"expiry of zero":       {changes: claims{"exp": 0}, want: "has expired"},
		"no expiry":            {changes: claims{"exp": nil}, want: "lacks exp"},
		"expiry as text":       {changes: claims{"exp": "never"}, want: "well-formed"},
		"issuer a bit ahead":   {changes: claims{"nbf": now + 20}},
		"early":                {changes: claims{"nbf": now + 600}, want: "not valid yet"},
		"issuer and audience":  {strict, claims{"iss": "me", "aud": []string{"them", "you"}}, ""},
		"other issuer":         {strict, claims{"iss": "them", "aud": "you"}, "another issuer"},
		"other audience":       {strict, claims{"iss": "me", "aud": "them"}, "another audience"},
		"no audience":          {strict, claims{"iss": "me"}, "lacks"},
		"unexpected audience":  {changes: claims{"aud": "them"}, want: "--jwt-audience"},
		"no grant":             {changes: claims{"viewd": nil}, want: "--jwt-default-grant"},
		"default grant":        {Options{DefaultGrant: []byte(`{"read":["t"]}`)}, claims{"viewd": nil}, ""},
		"unknown kind":         {changes: claims{"viewd": claims{"raed": []string{"t"}}}, want: "is not like"},
		"admin as text":        {changes: claims{"viewd": claims{"admin": "false"}}, want: "is not like"},
		"a NUL in a claim":     {changes: claims{"name": "a\x00b"}, want: "can't hold"},
		"a vast number":        {changes: claims{"n": json.Number("1e999999")}, want: "can't hold"},
		"longer than any real": {changes: claims{"x": strings.Repeat("x", MaxBytes)}, want: "longer than"},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Secret = secret
			expect(t, must(NewVerifier(c.options)), withClaims(c.changes), c.want)
		})
	}
}

func TestWhatATokenSays(t *testing.T) {
	v := must(NewVerifier(Options{Secret: secret, DefaultGrant: []byte(`{"write":["other"]}`)}))
	verify := func(changes map[string]any) *Token { return must(v.Verify(t.Context(), withClaims(changes))) }
	got := verify(map[string]any{"exp": 4e9, "id": int64(9007199254740993)})
	if want := `{"exp":4000000000,"id":9007199254740993,"viewd":{"read":["t"]}}`; string(got.Claims) != want ||
		!reflect.DeepEqual(got.Grant, Grant{Read: []string{"t"}}) || got.Expires.Unix() != 4e9 {
		t.Errorf("got %+v with %s", got, got.Claims)
	}
	for _, c := range []struct {
		a, b map[string]any
		same bool
	}{
		{map[string]any{"sub": "ann", "role": 1}, map[string]any{"sub": "ann", "role": 2}, true},
		{map[string]any{"sub": "ann"}, map[string]any{"sub": "bob"}, false},
		{map[string]any{"sub": "ann", "iss": "a"}, map[string]any{"sub": "ann", "iss": "b"}, false},
		{map[string]any{"sub": 7, "role": 1}, map[string]any{"sub": 7, "role": 2}, true},
		{map[string]any{"sub": "", "tenant": "a"}, map[string]any{"sub": "", "tenant": "b"}, false},
		{map[string]any{"tenant": "a", "jti": "1", "exp": 4e9}, map[string]any{"tenant": "a", "jti": "2"}, true},
		{map[string]any{"tenant": "a"}, map[string]any{"tenant": "b"}, false},
	} {
		if same := verify(c.a).Holder == verify(c.b).Holder; same != c.same {
			t.Errorf("%v and %v have one holder: %v", c.a, c.b, same)
		}
	}
}

func asPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func publicPEM(key crypto.Signer) []byte {
	return asPEM("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Public())))
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func TestTheKeyDecidesTheAlgorithm(t *testing.T) {
	spare := publicPEM(newKey())
	for _, key := range []crypto.Signer{must(rsa.GenerateKey(rand.Reader, 2048)), newKey(), ed25519.NewKeyFromSeed(secret)} {
		public := append(publicPEM(key), spare...)
		v := must(NewVerifier(Options{PublicKey: public}))
		signer := must(WithPrivateKey(asPEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))))
		good := must(signer.Mint(Grant{Admin: true}, time.Now().Add(time.Hour), nil))
		expect(t, v, good, "")
		expect(t, v, sign(jwt.SigningMethodHS256, public, nil, nil), "algorithm")
		expect(t, v, sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil, nil), "algorithm")
		expect(t, v, sign(jwt.SigningMethodES256, newKey(), nil, nil), "wrong signature")
		expect(t, v, sign(signer.method, key, map[string]any{"crit": []string{"b64"}}, nil), "extension")
		expect(t, must(NewVerifier(Options{Secret: secret})), good, "algorithm")
	}
}

func TestBadOptions(t *testing.T) {
	for want, options := range map[string]Options{
		"exactly one of":  {Issuer: "me"},
		"exactly one":     {Secret: secret, JWKSURL: "https://provider.example"},
		"at least 32":     {Secret: secret[1:]},
		"is a PEM file":   {Secret: publicPEM(newKey())},
		"not in PEM":      {PublicKey: secret},
		"2048 bits":       {PublicKey: publicPEM(must(rsa.GenerateKey(rand.Reader, 1024)))},
		`"PRIVATE KEY"`:   {PublicKey: asPEM("PRIVATE KEY", secret)},
		"with https://":   {JWKSURL: "http://provider.example"},
		"of an admin":     {Secret: secret, DefaultGrant: []byte(`{"admin":true}`)},
		"grant is not li": {Secret: secret, DefaultGrant: []byte(`{"read":"t"}`)},
	} {
		if _, err := NewVerifier(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestKeySet(t *testing.T) {
	first, second := newKey(), newKey()
	var published atomic.Pointer[[]any]
	var fetches atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if fetches.Add(1); published.Load() == nil {
			w.WriteHeader(http.StatusBadGateway)
		} else if err := json.NewEncoder(w).Encode(map[string]any{"keys": published.Load()}); err != nil {
			t.Error(err)
		}
	}))
	defer provider.Close()
	set, clock := must(newKeySet(provider.URL)), time.Now()
	set.now = func() time.Time { return clock }
	v := must(NewVerifier(Options{JWKSURL: provider.URL}))
	v.keys = set.find
	by := func(key *ecdsa.PrivateKey, id string) string {
		return sign(jwt.SigningMethodES256, key, map[string]any{"kid": id}, nil)
	}
	after := func(d time.Duration, keys ...any) {
		clock = clock.Add(d)
		if published.Store(&keys); keys == nil {
			published.Store(nil)
		}
	}

	expect(t, v, by(first, "1"), sqlerr.CannotConnectNow)
	after(fetchPause, jose.JSONWebKey{Key: first.Public(), KeyID: "1"}, map[string]string{"kty": "new"},
		jose.JSONWebKey{Key: secret, KeyID: "shared"}, jose.JSONWebKey{Key: second.Public(), KeyID: "2", Use: "enc"})
	var crowd sync.WaitGroup
	for range 20 {
		crowd.Go(func() {
			expect(t, v, by(first, "1"), "")
			expect(t, v, by(second, "2"), "not signed with")
			expect(t, v, sign(jwt.SigningMethodHS256, secret, map[string]any{"kid": "shared"}, nil), "not signed with")
		})
	}
	if crowd.Wait(); fetches.Load() != 2 {
		t.Errorf("the keys were fetched %d times", fetches.Load())
	}

	after(fetchPause, jose.JSONWebKey{Key: first.Public(), KeyID: "1"}, jose.JSONWebKey{Key: second.Public(), KeyID: "2"})
	expect(t, v, by(second, "2"), "")
	expect(t, v, by(second, "1"), "wrong signature")
	after(2*keysFresh, jose.JSONWebKey{Key: second.Public(), KeyID: "2"})
	expect(t, v, by(first, "1"), "not signed with")
	after(2 * keysFresh)
	expect(t, v, by(second, "2"), "")
	after(keysUsable)
	expect(t, v, by(second, "2"), "status 502")
}

func FuzzVerify(f *testing.F) {
	f.Add(sign(jwt.SigningMethodHS256, []byte("another secret, of the same size"), nil, nil))
	f.Add("e30.e30.")
	v := must(NewVerifier(Options{Secret: secret}))
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := v.Verify(t.Context(), text); err == nil || sqlerr.From(err).Code != sqlerr.InvalidAuthorization {
			t.Errorf("got %v", err)
		}
	})
}
