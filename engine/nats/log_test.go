package nats

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/internal/brokertest"
	"github.com/viewd-db/viewd/engine/internal/cluster"
	"github.com/viewd-db/viewd/engine/internal/cluster/clustertest"
)

func TestLogContract(t *testing.T) {
	t.Parallel()
	clustertest.TestLog(t, func(t *testing.T) cluster.Broker {
		return Log(startNode(t, "").URL() + "/shop")
	})
}

func TestStoreContract(t *testing.T) {
	t.Parallel()
	log, err := Log(startNode(t, "max_payload: 64KB").URL()+"/shop")(t.Context(), time.Minute)
	check(t, err)
	defer log.Close()
	clustertest.TestStore(t, log.Setup().Store, 1<<20)
}

func TestALargeObjectTakesItsTime(t *testing.T) {
	t.Parallel()
	n := startNode(t, fmt.Sprintf("max_payload: 16KB\njetstream {max_buffered_msgs: %d, sync_interval: always}", 3*uploadWindow))
	log, err := Log(n.URL()+"/shop")(t.Context(), time.Minute)
	check(t, err)
	defer log.Close()
	const size = 8 << 20
	objects := log.Setup().Store
	check(t, objects.Put(t.Context(), "large", bytes.NewReader(make([]byte, size))))
	for _, isCut := range []bool{false, true} {
		content, err := objects.Get(t.Context(), "large")
		check(t, err)
		if isCut {
			content.(object).client.Close()
		} else {
			time.Sleep(5100 * time.Millisecond) // past the library's default
		}
		if got, err := io.Copy(io.Discard, content); (err != nil) != isCut || !isCut && got != size {
			t.Errorf("with the connection cut (%v), it gave %d bytes and %v", isCut, got, err)
		}
		check(t, content.Close())
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	n := startNode(t, `authorization {user: ann, password: "p@ss"}`, nats.UserInfo("ann", "p@ss"))
	address := "nats://ann:p%40ss@" + n.Address
	brokertest.TestCluster(t, engine.Cluster{Log: Log(address + "/shop")}, engine.Cluster{Log: Log(address + "/copy")})
	shop, err := n.js.Stream(t.Context(), "shop")
	if check(t, err); shop.CachedInfo().State.FirstSeq <= 1 {
		t.Error("the log has not been trimmed")
	}
}

func TestUnfitLogsAreRefused(t *testing.T) {
	t.Parallel()
	n := startNode(t, "authorization {token: s3cret}", nats.Token("s3cret"))
	n.create(jetstream.StreamConfig{Name: "aged", Subjects: []string{"viewd.aged"}, MaxAge: time.Hour})
	n.create(jetstream.StreamConfig{Name: "brief", Subjects: []string{"viewd.brief"}, Storage: jetstream.MemoryStorage})
	good := "nats://s3cret@" + n.Address
	for address, words := range map[string]string{
		good + "/EVENTS":              "doesn't store just the subject",
		good + "/aged":                "removes messages by itself",
		good + "/brief":               "only in memory",
		good + "/a.b":                 "must end in a name",
		good:                          "must end in a name",
		good + ",/shop":               "must list HOST:PORT",
		good + "/shop?replica=1":      `"replicas"`,
		good + "/shop?token=x":        "twice",
		good + "/shop?seed_file=none": "seed_file",
		"nats://s3cret%@host/shop":    "percent-encoded",
		"nats://s3cret-not@" + n.Address + "/shop": "Authorization Violation",
	} {
		_, err := Log(address)(t.Context(), time.Minute)
		if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave %v, want %q", address, err, words)
		}
	}
}

// The forms that need no broker are here too, beside the first that does.
func TestCommits(t *testing.T) {
	t.Parallel()
	log := Log(startNode(t, "").URL() + "/shop")
	for form, options := range map[string]engine.Options{"memory": {}, "folder": {Dir: t.TempDir()}, "nats": {Cluster: engine.Cluster{Log: log}}} {
		t.Run(form, func(t *testing.T) { brokertest.TestCommits(t, options) })
	}
}
