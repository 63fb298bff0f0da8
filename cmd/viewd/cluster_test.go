//go:build unix

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/viewd-db/viewd/client"
)

func (f *fleet) want(words string, args ...string) {
	f.t.Helper()
	if output, err := viewdCommand(f.t, args...).CombinedOutput(); !strings.Contains(string(output), words) {
		f.t.Fatalf("%v gave %q (%v), want %q", args, output, err, words)
	}
}

func TestASingleServersDataMovesToACluster(t *testing.T) {
	t.Parallel()
	f := startBrokers(t, 1)
	address, backup := freeAddress(t, f.taken), filepath.Join(t.TempDir(), "backup")
	single := newDaemon(t, "single", address, os.Args[0], "serve", "--listen", address)
	eventually(t, "the server is ready", single.isReady)
	f.want("INSERT 2", "sql", "--url", address, "CREATE TABLE t (id serial PRIMARY KEY, v text); INSERT INTO t (v) VALUES ('a'), ('b')")
	f.want("", "backup", "--url", address, backup)
	single.kill()

	f.want("either --data or --log", "restore", backup)
	f.want("takes the place of --data", "serve", "--listen", "127.0.0.1:0", "--log", f.log(), "--data", t.TempDir())
	f.want("restored commit 1", "restore", backup, "--log", f.log())
	f.want("has never run", "restore", backup, "--log", f.log())
	postgres := freeAddress(t, f.taken)
	f.addNodes(1)
	f.addNodes(1, "--pg-listen", postgres)

	conn, err := pgx.Connect(t.Context(), "postgres://"+postgres+"?sslmode=disable")
	check(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	check(t, pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
		var id int
		if err := tx.QueryRow(t.Context(), "INSERT INTO t (v) VALUES ($1) RETURNING id", "c").Scan(&id); err != nil || id != 3 {
			t.Errorf("the follower gave the id %d: %v", id, err)
		}
		return errOf(tx.CopyFrom(t.Context(), pgx.Identifier{"t"}, []string{"v"}, pgx.CopyFromRows([][]any{{"d"}})))
	}))
	f.want("abcd", "sql", "--url", address+","+f.nodes[1].address, "SELECT string_agg(v, '' ORDER BY id) FROM t")
}

func TestANodeIsNotReadyWithoutItsBroker(t *testing.T) {
	t.Parallel()
	f := startBrokers(t, 1)
	f.addNodes(1, "--cluster-timeout", "1s")
	node := f.nodes[0]
	f.brokers[0].kill()
	eventually(t, "the node is not ready", func() bool { status, _ := node.get("/readyz"); return status == http.StatusServiceUnavailable })
	if reply, err := node.sql(t.Context(), "CREATE TABLE t (n int)"); err != nil || reply.Error == nil || reply.Error.Code != "57P03" {
		t.Errorf("a write gave %+v and %v", reply.Error, err)
	}
	f.want("this node is stale", "sql", "--url", node.address, "SELECT 1")
	f.brokers[0].start()
	f.awaitNodes()
	eventually(t, "it takes writes again", func() bool {
		reply, err := node.sql(t.Context(), "CREATE TABLE IF NOT EXISTS t (n int)")
		return err == nil && reply.Error == nil
	})
}

func TestAStoppingNodeHandsOffItsClientsOneByOne(t *testing.T) {
	t.Parallel()
	f := startBrokers(t, 1)
	f.addNodes(1, "--drain", "1m")
	node, left := f.nodes[0], make(chan struct{}, 30)
	for range cap(left) {
		c, err := client.Dial(t.Context(), node.address, client.Backoff(time.Hour, time.Hour))
		check(t, err)
		defer func() { _ = c.Close() }()
		changed := c.Link().Changed
		go func() { <-changed; left <- struct{}{} }()
	}
	node.signal(syscall.SIGTERM)
	<-left
	status, _ := node.get("/readyz")
	_, refusal := client.Dial(t.Context(), node.address)
	reply, err := node.sql(t.Context(), "SELECT 1")
	if len(left) == cap(left)-1 || status != http.StatusServiceUnavailable || refusal == nil || err != nil || reply.Error != nil {
		t.Errorf("with %d clients gone, it is ready by %d, and gives %v to a new one and %v to a query", 1+len(left), status, refusal, err)
	}
	check(t, node.cmd.Wait())
}
