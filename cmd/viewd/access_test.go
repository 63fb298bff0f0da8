package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/viewd-db/viewd/client"
	"github.com/viewd-db/viewd/server"
)

func TestExposure(t *testing.T) {
	tokens := new(server.Tokens)
	for _, c := range []struct {
		ip       string
		insecure bool
		options  server.Options
		want     string // the start of what is refused or logged
	}{
		{ip: "127.0.0.1"},
		{ip: "::1"},
		{ip: "", want: "anyone who can reach"},
		{ip: "::", want: "anyone who can reach"},
		{ip: "192.0.2.1", want: "anyone who can reach"},
		{ip: "192.0.2.1", insecure: true, want: "time="},
		{ip: "192.0.2.1", options: server.Options{Tokens: tokens}, want: "time="},
		{ip: "192.0.2.1", options: server.Options{Tokens: tokens, TLS: new(tls.Config)}},
	} {
		var said bytes.Buffer
		c.options.Logger = slog.New(slog.NewTextHandler(&said, nil))
		if err := (listenFlag{Insecure: c.insecure}).checkExposure(&net.TCPAddr{IP: net.ParseIP(c.ip)}, c.options); err != nil {
			said.WriteString(err.Error())
		}
		if !strings.HasPrefix(said.String(), c.want) || c.want == "" && said.Len() > 0 {
			t.Errorf("for %+v it said %q", c, &said)
		}
	}
}

func TestParseOrigin(t *testing.T) {
	for given, want := range map[string]string{
		"https://app.example/": "https://app.example", "https://app.example:443": "https://app.example", "http://localhost:5173": "http://localhost:5173",
		"app.example": "", "https://app.example/page": "", "https://*.example": "", "null": "",
	} {
		if got, err := parseOrigin(given); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", given, got, err)
		}
	}
}

// writeCertificate makes a new one for loopback.
func writeCertificate(t *testing.T, chainFile, keyFile string) *x509.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	check(t, os.WriteFile(chainFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	made, err := x509.ParseCertificate(der)
	check(t, err)
	return made
}

func TestCertificateIsReloaded(t *testing.T) {
	dir := t.TempDir()
	c := &certificate{chainFile: filepath.Join(dir, "chain"), keyFile: filepath.Join(dir, "key"), logger: slog.New(slog.DiscardHandler)}
	expect := func(want *x509.Certificate) {
		t.Helper()
		c.checked = time.Time{}
		if got, err := c.get(nil); err != nil || !got.Leaf.Equal(want) {
			t.Errorf("got another certificate, or %v", err)
		}
	}
	first := writeCertificate(t, c.chainFile, c.keyFile)
	expect(first)
	second := writeCertificate(t, c.chainFile, c.keyFile+".new")
	expect(first)
	check(t, os.Rename(c.keyFile+".new", c.keyFile))
	expect(second)
}

func TestServeWithTokensAndTLS(t *testing.T) {
	dir := t.TempDir()
	secret, chain, key := filepath.Join(dir, "secret"), filepath.Join(dir, "chain"), filepath.Join(dir, "key")
	check(t, os.WriteFile(secret, []byte("0123456789abcdef0123456789abcdef\r\n"), 0o600))
	trusted := x509.NewCertPool()
	trusted.AddCert(writeCertificate(t, chain, key))
	web := client.HTTPClient(&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}})

	p := start(t, "serve", "--pin=false", "--listen=127.0.0.1:0", "--jwt-secret-file", secret, "--jwt-audience=app", "--tls-cert", chain, "--tls-key", key)
	url := p.await(`url=(https\S+)`)
	_, err := client.Dial(t.Context(), url, web, client.Token(start(t, "token", "--jwt-secret-file", secret, "--admin").await(`^eyJ\S+`)))
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != "28000" {
		t.Errorf("a token for no audience got %v", err)
	}
	token := start(t, "token", "--jwt-secret-file", secret, "--jwt-audience=app", "--admin").await(`^eyJ\S+`)
	c, err := client.Dial(t.Context(), url, web, client.Token(token))
	check(t, err)
	defer func() { check(t, c.Close()) }()
	_, err = c.Exec(t.Context(), `CREATE TABLE t (id integer)`)
	check(t, err)
	_, err = c.Write(t.Context(), "t", client.CSV("id\n1\n"))
	check(t, err)
}

func TestTokensFromAnOutsideProvider(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k","x":%q}]}`, base64.RawURLEncoding.EncodeToString(public))
	}))
	defer provider.Close()
	schema := filepath.Join(t.TempDir(), "schema.sql")
	check(t, os.WriteFile(schema, []byte(`CREATE TABLE notes (owner text); CREATE TABLE other (n int);
		INSERT INTO notes VALUES ('ann'), ('bob'); CREATE POLICY own ON notes USING (owner = claim('sub'))`), 0o600))
	url := start(t, "serve", "--pin=false", "--listen=127.0.0.1:0", "--init", schema,
		"--jwks-url", provider.URL, "--jwt-issuer=provider", `--jwt-default-grant={"read":["notes"]}`).await(`url=(\S+)`)

	for _, c := range []struct {
		issuer, table, want string
		code                int
	}{{"provider", "notes", "owner\nann\n", 0}, {"provider", "other", "", exitDenied}, {"another", "notes", "", exitDenied}} {
		token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"iss": c.issuer, "sub": "ann", "exp": time.Now().Add(time.Hour).Unix()})
		token.Header["kid"] = "k"
		signed, err := token.SignedString(private)
		check(t, err)
		if got := runViewd(t, "", "sql", "--url", url, "--token", signed, "--format=csv", "TABLE "+c.table); got.out != c.want || got.code != c.code {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

func TestBadAccessFlags(t *testing.T) {
	for want, args := range map[string][]string{
		"exactly one of":   {"serve", "--jwt-issuer=me"},
		"needs tokens":     {"serve", "--allow-origin=*"},
		"--tls-key":        {"serve", "--tls-cert=chain"},
		"may be negative":  {"serve", "--token-rate=-1"},
		"what the token":   {"token", "--jwt-secret-file=secret"},
		"a token needs --": {"token", "--admin"},
	} {
		p := start(t, append(args, "VIEWD_LISTEN=127.0.0.1:0")...)
		p.await(want)
		p.wantExit(false)
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	name := filepath.Join(t.TempDir(), "key")
	const block = "-----BEGIN X-----\nAAAA\n-----END X-----\n"
	for _, c := range []struct {
		read       func(string) ([]byte, error)
		file, want string
	}{
		{readSecret, "\ufeffa b \t\r\n  \n", "a b"},
		{readSecret, " \n", "NAME is empty"},
		{readSecret, "\xff\xfea\x00", "NAME is in UTF-16: save it as UTF-8"},
		{readPEM, "\ufeff" + strings.ReplaceAll(block, "\n", "\r\n"), block},
		{readPEM, strings.ReplaceAll(block, "\n", "\r"), block},
		{readPEM, "\xff\xfe" + strings.Join(strings.Split(block, ""), "\x00") + "\x00", block},
		{readPEM, "", "NAME is not in PEM form: it has no line that starts with -----BEGIN"},
		{readPEM, "-----BEGIN ENCRYPTED PRIVATE KEY-----\n", "NAME is encrypted: make a copy without the passphrase, with openssl pkey"},
	} {
		check(t, os.WriteFile(name, []byte(c.file), 0o600))
		got, err := c.read(name)
		if err != nil {
			got = []byte(strings.ReplaceAll(err.Error(), name, "NAME"))
		}
		if string(got) != c.want {
			t.Errorf("%q gives %q, want %q", c.file, got, c.want)
		}
	}
}
