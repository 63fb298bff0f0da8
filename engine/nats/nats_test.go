package nats

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/viewd-db/viewd/engine/internal/brokertest"
	"github.com/viewd-db/viewd/internal/natstest"
)

var (
	check      = brokertest.Check
	testStream = jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events.>"}}
)

func TestMain(m *testing.M) { brokertest.Main(m, Connector()) }

// node is a real server with one stream, and a client of it.
type node struct {
	*natstest.Server
	t     *testing.T
	login []nats.Option
	js    jetstream.JetStream
}

func startNode(t *testing.T, settings string, login ...nats.Option) *node {
	n := &node{Server: natstest.Start(t, settings), t: t, login: login}
	n.connect()
	n.create(testStream)
	return n
}

func (n *node) connect() {
	conn, err := nats.Connect(n.URL(), append(n.login, nats.NoReconnect(), nats.Timeout(time.Minute))...)
	check(n.t, err)
	n.t.Cleanup(conn.Close)
	n.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	check(n.t, err)
}

func (n *node) create(config jetstream.StreamConfig) jetstream.Stream {
	stream, err := n.js.CreateOrUpdateStream(n.t.Context(), config)
	check(n.t, err)
	return stream
}

func setUp(t *testing.T) (brokertest.Rig, *node) {
	n := startNode(t, "")
	return brokertest.Open(t, Connector(), ""), n
}

func (n *node) Source(options string) string {
	return fmt.Sprintf("NATS (url = '%s', stream = 'EVENTS'%s)", n.URL(), options)
}

func (n *node) Sink(options string) string {
	return fmt.Sprintf("NATS (url = '%s', subject = 'events.all'%s)", n.URL(), options)
}

func (n *node) Send(messages ...brokertest.Message) { n.sendTo("events.all", messages...) }

func (n *node) sendTo(subject string, messages ...brokertest.Message) {
	for _, m := range messages {
		message := &nats.Msg{Subject: subject, Data: []byte(m.Value)}
		if m.Key != "" {
			message.Header = nats.Header{"Viewd-Key": {m.Key}}
		}
		_, err := n.js.PublishMsg(n.t.Context(), message)
		check(n.t, err)
	}
}

func (n *node) Restart(meanwhile func()) {
	n.Stop()
	meanwhile()
	n.Server.Restart()
	n.connect()
}

func (n *node) Trim() { check(n.t, n.create(testStream).Purge(n.t.Context())) }

func (n *node) Recreate() {
	check(n.t, n.js.DeleteStream(n.t.Context(), testStream.Name))
	n.create(testStream)
}

var suite = brokertest.Suite{Connector: Connector(), Start: func(t *testing.T) brokertest.Broker { return startNode(t, "") }}

func TestSuite(t *testing.T) {
	t.Parallel()
	suite.Run(t)
}

func TestSpeed(t *testing.T) { suite.Measure(t) }

func TestASubjectSelectsMessages(t *testing.T) {
	t.Parallel()
	r, n := setUp(t)
	r.Exec("CREATE TABLE t (n int); CREATE SOURCE s FROM %s INTO t", n.Source(", subject = 'events.eu.*'"))
	for i, subject := range []string{"events.us.a", "events.eu.a", "events.us.b", "events.eu.b"} {
		n.sendTo(subject, brokertest.Values(fmt.Sprintf(`{"n":%d}`, i))...)
	}
	r.Await("SELECT n FROM t ORDER BY n", "1; 3")
	r.WantRejects()
	r.Exec("DROP SOURCE s")
	if !brokertest.Eventually(func() bool { return n.create(testStream).CachedInfo().State.Consumers == 0 }) {
		t.Error("a consumer is left")
	}
}

func TestAKeyValueBucketIsAnUpsertStream(t *testing.T) {
	t.Parallel()
	r, n := setUp(t)
	bucket, err := n.js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "prices"})
	check(t, err)
	put := func(key, value string) {
		_, err := bucket.PutString(t.Context(), key, value)
		check(t, err)
	}
	put("a", `{"price":1}`)
	put("eu.b", `{"price":2}`)
	put("eu.b", `{"price":3}`)
	r.Exec("CREATE TABLE t (sym text PRIMARY KEY, price int); CREATE SOURCE s FROM NATS (url = '%s', stream = 'KV_prices', subject = '$KV.prices.>', envelope = 'upsert') INTO t", n.URL())
	r.Await("SELECT * FROM t ORDER BY sym", "a|1; eu.b|3")
	check(t, bucket.Delete(t.Context(), "a"))
	r.Await("SELECT * FROM t", "eu.b|3")
	r.WantRejects()
}

func TestAnEditedStreamIsStillTheSame(t *testing.T) {
	t.Parallel()
	r, n := setUp(t)
	r.Exec("CREATE TABLE t (n int); CREATE SOURCE s FROM %s INTO t", n.Source(""))
	n.Restart(func() {})
	edited := testStream
	edited.MaxAge = time.Hour
	n.create(edited)
	n.Restart(func() {})
	n.Send(brokertest.Values(`{"n":1}`)...)
	r.Await("SELECT n FROM t", "1")
}

func TestWindowsCloseWhenInputStops(t *testing.T) {
	t.Parallel()
	r, n := setUp(t)
	n.Send(brokertest.Values(`{"ts":"2020-01-01 01:10"}`, `{"ts":"2020-01-01 01:59:59.9"}`)...)
	r.Exec(`CREATE STREAM r (ts timestamptz, WATERMARK FOR ts AS ts) WITH (idle_timeout = '200 milliseconds');
		CREATE MATERIALIZED VIEW w AS SELECT count(*) AS n FROM TUMBLE(r, ts, INTERVAL '1 hour') GROUP BY window_start, window_end EMIT ON WINDOW CLOSE;
		CREATE SOURCE s FROM %s INTO r`, n.Source(""))
	r.Await("SELECT n FROM w", "2")
}

func TestMoreThanOnePollOrSendHolds(t *testing.T) {
	t.Parallel()
	r, n := setUp(t)
	r.Exec("CREATE STREAM t (n int); CREATE TABLE copy (n int); INSERT INTO t SELECT generate_series(1, 20000)")
	r.Exec("CREATE SINK k FROM t INTO %s", n.Sink(""))
	r.Await("SELECT rows FROM viewd.sinks", "20000")
	r.Exec("CREATE SOURCE s FROM %s INTO copy", n.Source(""))
	r.Await("SELECT count(*), count(DISTINCT n) FROM copy", "20000|20000")
}

func TestTLSAndLogins(t *testing.T) {
	const secret, wrong = "pa55-w0rd", "n0t-the-0ne"
	cert := brokertest.NewCertificate(t)
	pair, err := nkeys.CreateUser()
	check(t, err)
	public, _ := pair.PublicKey()
	seed, _ := pair.Seed()
	t.Setenv("TEST_SECRET", secret)
	t.Setenv("TEST_SEED", string(seed))
	t.Setenv("TEST_KEY", cert.KeyPEM)
	file := filepath.Join(t.TempDir(), "server.pem")
	check(t, os.WriteFile(file, []byte(cert.PEM+cert.KeyPEM), 0o600))
	secure := fmt.Sprintf(", tls_cert = '%[1]s', tls_key = env('TEST_KEY'), tls_ca = '%[1]s'", cert.PEM)
	for _, way := range []struct {
		demand  string
		login   nats.Option
		options string
	}{
		{fmt.Sprintf("user: ann, password: %q", secret), nats.UserInfo("ann", secret), ", user = 'ann', password = env('TEST_SECRET')"},
		{fmt.Sprintf("token: %q", secret), nats.Token(secret), ", token = env('TEST_SECRET')"},
		{fmt.Sprintf("users: [{nkey: %q}]", public), nats.Nkey(public, pair.Sign), ", seed = env('TEST_SEED')"},
	} {
		n := startNode(t, fmt.Sprintf("tls {cert_file: %[1]q, key_file: %[1]q, ca_file: %[1]q, verify: true, timeout: 60}\nauthorization {%s, timeout: 60}", file, way.demand),
			way.login, nats.Secure(cert.Config))
		r := brokertest.Open(t, Connector(), "")
		r.Exec("CREATE TABLE t (n int PRIMARY KEY); CREATE TABLE copy (n int); INSERT INTO t VALUES (1)")
		refusals := r.Refuse("unknown authority", "CREATE SOURCE s FROM %s INTO copy", n.Source(way.options)) +
			r.Refuse("Authorization Violation", "CREATE SOURCE s FROM NATS (url = 'tls://ann:%s@%s', stream = 'EVENTS'%s) INTO copy", wrong, n.Address, secure)
		r.Exec("CREATE SINK k FROM t INTO %s; CREATE SOURCE s FROM %s INTO copy", n.Sink(secure+way.options), n.Source(secure+way.options))
		r.Exec("CREATE SINK bad FROM t INTO NATS (url = 'tls://ann:%s@%s', subject = 'events.all'%s)", wrong, n.Address, secure)
		r.Await("SELECT n FROM copy", "1")
		r.Await("SELECT state FROM viewd.sinks WHERE name = 'bad'", "retrying")
		r.WantHidden(refusals, secret, wrong, string(seed), "PRIVATE KEY")
	}
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	must := func(text string, err error) string {
		check(t, err)
		return text
	}
	newKey := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		check(t, err)
		return pair, must(pair.PublicKey())
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	_, systemID := newKey(nkeys.PrefixByteAccount)
	user, userID := newKey(nkeys.PrefixByteUser)
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = -1, -1
	settings := fmt.Sprintf("trusted: %q\nsystem_account: %q\nauthorization {timeout: 60}\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}",
		operatorID, systemID, must(jwt.NewAccountClaims(systemID).Encode(operator)), accountID, must(claims.Encode(operator)))
	seed, err := user.Seed()
	check(t, err)
	rights := jwt.NewUserClaims(userID)
	rights.Pub.Deny.Add("events.secret")
	credentials, err := jwt.FormatUserConfig(must(rights.Encode(account)), seed)
	check(t, err)

	n := startNode(t, settings, nats.UserCredentialBytes(credentials))
	r, login := brokertest.Open(t, Connector(), ""), fmt.Sprintf(", credentials = '%s'", credentials)
	r.Exec("CREATE TABLE t (n int PRIMARY KEY); CREATE TABLE copy (n int); INSERT INTO t VALUES (1)")
	r.Exec("CREATE SINK k FROM t INTO %s; CREATE SOURCE s FROM %s INTO copy", n.Sink(login), n.Source(login))
	r.Exec("CREATE SINK denied FROM t INTO NATS (url = '%s', subject = 'events.secret', timeout = '0.5 seconds'%s)", n.URL(), login)
	r.Await("SELECT n FROM copy", "1")
	r.Await("SELECT last_error LIKE '%Permissions Violation%events.secret%' FROM viewd.sinks WHERE name = 'denied'", "true")
	r.WantHidden("", string(seed))
}

func TestASinkSaysWhyItIsStuck(t *testing.T) {
	t.Parallel()
	r, n := setUp(t)
	n.create(jetstream.StreamConfig{Name: "SMALL", Subjects: []string{"small"}, MaxMsgSize: 100})
	r.Exec("CREATE TABLE t (v text); INSERT INTO t VALUES (repeat('x', 2000000)); CREATE SINK large FROM t INTO %s", n.Sink(""))
	r.Exec(`CREATE TABLE u (v text); INSERT INTO u VALUES (repeat('x', 200));
		CREATE SINK missing FROM u INTO NATS (url = '%[1]s', subject = 'other'); CREATE SINK small FROM u INTO NATS (url = '%[1]s', subject = 'small')`, n.URL())
	for name, words := range map[string]string{"large": "max_payload", "missing": `no NATS stream stores the subject "other"`, "small": "message size exceeds"} {
		r.Await(fmt.Sprintf("SELECT strpos(last_error, '%s') > 0 FROM viewd.sinks WHERE name = '%s'", words, name), "true")
	}
}

func TestBadStatementsAreRefused(t *testing.T) {
	t.Parallel()
	r, n := setUp(t)
	n.create(jetstream.StreamConfig{Name: "JOBS", Retention: jetstream.WorkQueuePolicy})
	r.Exec("CREATE TABLE t (n int)")
	for options, words := range map[string]string{
		", subject = 'event.*'":        "It stores events.>",
		", subject = 'events..a'":      "subject must be such as",
		", credentials = 'user.creds'": "not its name",
		", seed = 'guess'":             "seed of a user's NKey",
		", key_format = 'text'":        "unknown option",
		", domain = 'elsewhere'":       "check the option domain",
	} {
		r.Refuse(words, "CREATE SOURCE s FROM %s INTO t", n.Source(options))
	}
	r.Refuse(`no stream "OTHER"`, "CREATE SOURCE s FROM NATS (url = '%s', stream = 'OTHER') INTO t", n.URL())
	r.Refuse("retention is limits", "CREATE SOURCE s FROM NATS (url = '%s', stream = 'JOBS') INTO t", n.URL())
	r.Refuse("can't have wildcards", "CREATE SINK k FROM t INTO NATS (url = '%s', subject = 'events.*')", n.URL())
}
