package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"time"
)

// serverChild holds a serverSpec, as JSON, in the environment of a process that is to be a server.
const serverChild = "VIEWD_BENCHMARK_SERVER"

// anyLoopbackPort is where every server listens.
const anyLoopbackPort = "127.0.0.1:0"

// serverSpec tells a child which server to be.
type serverSpec struct {
	Name     string
	Init     string // viewd: SQL to run before serving
	Unpinned bool   // viewd: leave the reactors to the scheduler
	Sparse   bool   // the peers: tune for many topics and mostly idle connections
	Profiles profiles
}

// start starts the server, which then runs until the process ends, and returns the URL of its WebSocket.
func (s serverSpec) start() (string, error) {
	switch s.Name {
	case viewdName:
		return startViewd(s.Init, !s.Unpinned)
	case natsName:
		return startNATS(s.Sparse)
	case centrifugeName:
		return startCentrifuge(s.Sparse)
	}
	return "", fmt.Errorf("no server is called %q", s.Name)
}

// An order is what the runner asks of a server's process. Each is answered with a usage.
type order string

const (
	readCPU       order = "cpu"
	readMemory    order = "memory"
	startProfiles order = "start"
	stopProfiles  order = "stop"
)

// usage is what a process has used so far. Only readMemory fills in the bytes.
type usage struct {
	CPU      time.Duration
	Resident int64
	Live     int64 // heap objects and stacks
}

// process is a server in a process of its own, so that none of the load generator's time or memory counts as its.
// It takes orders on its standard input and ends when that closes, so it never outlives the runner.
type process struct {
	url     string
	command *exec.Cmd
	orders  io.WriteCloser
	answers *json.Decoder
}

func startProcess(spec serverSpec) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	p := &process{command: exec.Command(self)}
	p.command.Env, p.command.Stderr = append(os.Environ(), serverChild+"="+string(encoded)), os.Stderr
	if p.orders, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	p.answers = json.NewDecoder(answers)
	if err := p.answers.Decode(&p.url); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the server: %w", err), p.stop())
	}
	return p, nil
}

func (p *process) ask(o order) (u usage, err error) {
	if err = json.NewEncoder(p.orders).Encode(o); err == nil {
		err = p.answers.Decode(&u)
	}
	if err != nil {
		return usage{}, fmt.Errorf("the server did not answer %q: %w", o, err)
	}
	return u, nil
}

func (p *process) stop() error { return errors.Join(p.orders.Close(), p.command.Wait()) }

// runServerChild is the other end of a process.
func runServerChild(encoded string) error {
	var spec serverSpec
	if err := json.Unmarshal([]byte(encoded), &spec); err != nil {
		return err
	}
	url, err := spec.start()
	if err != nil {
		return err
	}
	orders, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	if err := answers.Encode(url); err != nil {
		return err
	}
	for {
		var o order
		if err := orders.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		u := usage{CPU: cpuTime()}
		switch o {
		case readMemory:
			u.Resident, u.Live, err = settledMemory()
		case startProfiles:
			err = spec.Profiles.start()
		case stopProfiles:
			err = spec.Profiles.stop()
		}
		if err := errors.Join(err, answers.Encode(u)); err != nil {
			return err
		}
	}
}

// settledMemory returns the memory that this process would hold after a long idle time.
// That takes several collections: a sync.Pool outlasts one, and each shrinks a stack only by half.
func settledMemory() (resident, live int64, err error) {
	runtime.GC()
	runtime.GC()
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	resident, err = residentBytes()
	return resident, int64(stats.HeapAlloc + stats.StackInuse), err
}
