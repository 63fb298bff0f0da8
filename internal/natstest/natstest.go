// Package natstest starts real NATS servers for tests, each as a process. It needs only Go.
//
// The server is the largest thing that the tests compile. Built apart, with no inlining, debug information
// or vetting, it takes half the work of importing it.
package natstest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// build puts the program beside the test's own, which go test removes.
var build = sync.OnceValues(func() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, input := range []string{"go.mod", "internal/natstest/serve/main.go"} { // so that the test cache knows them
		if _, err := os.Stat(filepath.Join(root, input)); err != nil {
			return "", err
		}
	}
	program := filepath.Join(filepath.Dir(self), "nats."+filepath.Base(self))
	cmd := exec.Command("go", "build", "-tags=natstest", "-buildvcs=false", "-gcflags=github.com/nats-io/nats-server/...=-l -dwarf=false",
		"-ldflags=-s -w", "-o", program, "./internal/natstest/serve")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "GOGC=400")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the NATS server: %w\n%s", err, out)
	}
	return program, nil
})

// root is the module's folder, found before any test can change the current one.
var root = func() string {
	dir, _ := os.Getwd() // build reports a folder that is wrong
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Program returns the path of a server that takes a configuration file, and runs until its input ends.
func Program(t testing.TB) string {
	t.Helper()
	program, err := build()
	must(t, err)
	return program
}

// Server is one with JetStream, on loopback.
type Server struct {
	// Address is its host and port.
	Address string

	t             testing.TB
	dir, settings string
	cmd           *exec.Cmd // nil while it is down
	input         io.Closer
}

// Start returns a server that lasts as long as the test. The settings are lines of its configuration file.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{Address: "127.0.0.1:-1", t: t, dir: t.TempDir(), settings: strings.Join(settings, "\n")}
	t.Cleanup(s.Stop)
	s.Restart()
	return s
}

// URL returns the address as a client takes it.
func (s *Server) URL() string { return "nats://" + s.Address }

// Stop shuts it down in good order, if it is up.
func (s *Server) Stop() {
	s.t.Helper()
	if cmd := s.cmd; cmd != nil {
		s.cmd = nil
		must(s.t, s.input.Close())
		must(s.t, cmd.Wait())
	}
}

// Restart returns once it is up again, with the same address and streams.
func (s *Server) Restart() {
	t := s.t
	t.Helper()
	s.Stop()
	file := filepath.Join(s.dir, "nats.conf")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "listen: %q\nstore_dir: %q\njetstream: enabled\n%s\n", s.Address, s.dir, s.settings), 0o600))
	cmd := exec.Command(Program(t), file)
	cmd.Stderr = t.Output()
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	s.cmd, s.input = cmd, input
	address, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	s.Address = strings.TrimSpace(address)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal("NATS: ", err)
	}
}
