//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/viewd-db/viewd/internal/natstest"
)

// daemon is a process that can be killed, paused and started again.
type daemon struct {
	t             testing.TB
	name, address string
	command       []string
	log           *os.File
	cmd           *exec.Cmd
}

func newDaemon(t testing.TB, name, address string, command ...string) *daemon {
	log, err := os.Create(filepath.Join(t.TempDir(), name))
	check(t, err)
	d := &daemon{t: t, name: name, address: address, command: command, log: log}
	d.start()
	t.Cleanup(func() {
		d.kill()
		if text, _ := os.ReadFile(log.Name()); t.Failed() && len(text) > 0 {
			t.Logf("%s ends with:\n%s", name, text[max(0, len(text)-3000):])
		}
		check(t, log.Close())
	})
	return d
}

func (d *daemon) start() {
	d.cmd = exec.Command(d.command[0], d.command[1:]...)
	d.cmd.Env, d.cmd.Stdout, d.cmd.Stderr = []string{asCommand + "=1"}, d.log, d.log
	check(d.t, errOf(d.cmd.StdinPipe())) // a broker runs for as long as this is open
	check(d.t, d.cmd.Start())
}

func (d *daemon) signal(s syscall.Signal) { check(d.t, d.cmd.Process.Signal(s)) }

func (d *daemon) kill() {
	_ = d.cmd.Process.Kill() // it may have ended
	_ = d.cmd.Wait()
}

var impatient = &http.Client{Timeout: time.Second}

// get returns the status and the body, or 0.
func (d *daemon) get(path string) (int, string) {
	reply, err := impatient.Get("http://" + d.address + path)
	if err != nil {
		return 0, ""
	}
	defer func() { _ = reply.Body.Close() }()
	body, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(body)
}

func (d *daemon) isReady() bool {
	status, _ := d.get("/readyz")
	return status == http.StatusOK
}

type sqlReply struct {
	Seq     uint64
	Error   *struct{ Code string }
	Results []struct {
		Count int
		Rows  json.RawMessage
	}
}

func (d *daemon) sql(ctx context.Context, body string) (reply sqlReply, err error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+d.address+"/v1/sql", strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply, err
}

// freeAddress stays below the ports that systems give to outgoing connections, so that it is still free after a restart.
func freeAddress(t testing.TB, taken map[string]bool) string {
	for {
		address := fmt.Sprint("127.0.0.1:", 20000+rand.N(10000))
		if listener, err := net.Listen("tcp", address); err == nil {
			if check(t, listener.Close()); !taken[address] {
				taken[address] = true
				return address
			}
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to be that", what)
		}
	}
}

// fleet is viewd's nodes on a JetStream cluster.
type fleet struct {
	t              testing.TB
	brokers, nodes []*daemon
	kafka          string // the address of one that takes the brokers' place
	taken          map[string]bool
}

func startKafka(t testing.TB) *fleet {
	c, err := kfake.NewCluster(kfake.NumBrokers(3))
	check(t, err)
	t.Cleanup(c.Close)
	return &fleet{t: t, kafka: strings.Join(c.ListenAddrs(), ","), taken: map[string]bool{}}
}

func startBrokers(t testing.TB, count int) *fleet {
	f := &fleet{t: t, taken: map[string]bool{}}
	var routes []string
	for range count {
		routes = append(routes, "nats://"+freeAddress(t, f.taken))
	}
	for i, route := range routes {
		name, address, dir := fmt.Sprint("broker", i), freeAddress(t, f.taken), t.TempDir()
		config := fmt.Sprintf("server_name: %s\nlisten: %s\njetstream { store_dir: %q, sync_interval: always }\n", name, address, dir)
		if count > 1 {
			config += fmt.Sprintf("cluster { name: test, listen: %s, routes: [%s] }\n", strings.TrimPrefix(route, "nats://"), strings.Join(routes, ", "))
		}
		file := filepath.Join(dir, "nats.conf")
		check(t, os.WriteFile(file, []byte(config), 0o600))
		f.brokers = append(f.brokers, newDaemon(t, name, address, natstest.Program(t), file))
	}
	// A stream can be placed only once the servers have found each other.
	eventually(t, "JetStream is up", func() bool {
		return f.ask(func(ctx context.Context, js jetstream.JetStream) error {
			_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "probe", Replicas: count})
			return err
		})
	})
	return f
}

func addressesOf(daemons []*daemon) string {
	var addresses []string
	for _, d := range daemons {
		addresses = append(addresses, d.address)
	}
	return strings.Join(addresses, ",")
}

func (f *fleet) log() string {
	if f.kafka != "" {
		return "kafka://" + f.kafka + "/shop"
	}
	return "nats://" + addressesOf(f.brokers) + "/shop"
}

func (f *fleet) ask(request func(context.Context, jetstream.JetStream) error) bool {
	conn, err := nats.Connect(addressesOf(f.brokers), nats.NoReconnect())
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*time.Second)
	defer cancel()
	js, err := jetstream.New(conn)
	return err == nil && request(ctx, js) == nil
}

func (f *fleet) addNodes(count int, args ...string) {
	for range count {
		address := freeAddress(f.t, f.taken)
		f.nodes = append(f.nodes, newDaemon(f.t, fmt.Sprint("node", len(f.nodes)), address,
			append([]string{os.Args[0], "serve", "--listen", address, "--log", f.log(), "--reactors", "1", "--pin=false"}, args...)...))
	}
	f.awaitNodes()
}

// awaitNodes restarts a node that has found a gap, as its supervisor would.
func (f *fleet) awaitNodes() {
	for _, d := range f.nodes {
		eventually(f.t, d.name+" is ready", func() bool {
			if pid, _ := syscall.Wait4(d.cmd.Process.Pid, nil, syscall.WNOHANG, nil); pid > 0 {
				text, _ := os.ReadFile(d.log.Name())
				if lines := strings.Split(strings.TrimSpace(string(text)), "\n"); !strings.Contains(lines[len(lines)-1], "no longer has the entries") {
					f.t.Fatalf("%s has ended", d.name)
				}
				d.start()
			}
			return d.isReady()
		})
	}
}

func (f *fleet) node(leads bool) *daemon {
	at := -1
	eventually(f.t, "such a node is found", func() bool {
		at = slices.IndexFunc(f.nodes, func(d *daemon) bool {
			status, metrics := d.get("/metrics")
			return status == http.StatusOK && strings.Contains(metrics, "\nviewd_leader 1") == leads
		})
		return at >= 0
	})
	return f.nodes[at]
}

// broker waits until the log has all its replicas.
func (f *fleet) broker(leads bool) (found *daemon) {
	eventually(f.t, "the log has all its replicas", func() bool {
		return f.ask(func(ctx context.Context, js jetstream.JetStream) error {
			stream, err := js.Stream(ctx, "shop")
			if err != nil {
				return err
			}
			info := stream.CachedInfo().Cluster
			if info.Leader == "" || slices.ContainsFunc(info.Replicas, func(p *jetstream.PeerInfo) bool { return p.Offline || p.Active > 2*time.Second || p.Lag > 100 }) {
				return io.ErrNoProgress
			}
			found = f.brokers[slices.IndexFunc(f.brokers, func(d *daemon) bool { return (d.name == info.Leader) == leads })]
			return nil
		})
	})
	return found
}
