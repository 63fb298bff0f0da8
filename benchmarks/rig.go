package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A rig is a server in its own process, with a writer and some subscribers in this one.
// One goroutine drives it.
type rig struct {
	peer    peer
	process *process
	ticker  *ticker
	writer  *socket
	sockets []*socket // the writer too
	readers map[topic]int
	reading sync.WaitGroup

	playing                   atomic.Pointer[script]
	deliveries, confirmations *countdown
}

func newRig(p peer) (r *rig, err error) {
	if err := canMeasureServers(); err != nil {
		return nil, err
	}
	r = &rig{peer: p, ticker: newTicker(), readers: map[topic]int{}, deliveries: newCountdown()}
	r.confirmations = r.deliveries.sibling()
	r.playing.Store(&script{})
	if r.process, err = startProcess(p.spec()); err != nil {
		return nil, r.blame(err)
	}
	if r.writer, err = r.connect(false); err != nil {
		return nil, errors.Join(r.blame(err), r.close())
	}
	return r, nil
}

func (r *rig) name() string { return r.peer.spec().Name }

// blame names the server in an error, if there is one.
func (r *rig) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.name(), err)
}

// close ends the server first, which thus does no work for the sockets that leave.
func (r *rig) close() error {
	err := r.process.stop()
	for _, s := range r.sockets {
		_ = s.ws.CloseNow() // the server has broken the link already
	}
	r.reading.Wait()
	return r.blame(err)
}

// connect adds a socket, and subscribes it to some topics.
func (r *rig) connect(narrow bool, topics ...topic) (*socket, error) {
	s, err := dial(r, narrow)
	if err != nil {
		return nil, err
	}
	r.sockets = append(r.sockets, s)
	r.reading.Go(func() {
		if err := s.read(); err != nil {
			r.deliveries.fail(err)
		}
	})
	if greeting := r.peer.greeting(s.newID()); greeting != nil {
		if err := r.confirm(s, greeting); err != nil {
			return nil, err
		}
	}
	return s, r.subscribe(s, topics...)
}

func (r *rig) subscribe(s *socket, topics ...topic) error {
	requests := make([][]byte, len(topics))
	s.mu.Lock()
	for i, t := range topics {
		requests[i], s.latest[t] = r.peer.subscribe(s.newID(), t), 0
		r.readers[t]++
	}
	s.mu.Unlock()
	return r.confirm(s, requests...)
}

// stall makes a socket stop reading for good. Its rows are no longer waited for.
func (r *rig) stall(s *socket) {
	s.stalled.Store(true)
	for t := range s.latest {
		r.readers[t]--
	}
}

// confirm sends requests, and waits until the server has confirmed each.
func (r *rig) confirm(s *socket, requests ...[]byte) error {
	r.confirmations.expect(len(requests))
	if err := s.send(requests...); err != nil {
		return err
	}
	return r.confirmations.wait()
}

// An outcome is what it took to play a script.
type outcome struct {
	deliveries int
	wall, cpu  time.Duration   // the CPU time is the server's
	latencies  []time.Duration // sorted; only if the script has an interval
}

// Percentiles, in thousandths.
const p50, p99, p999 = 500, 990, 999

// micros returns a percentile of the latencies in microseconds, by nearest rank.
func (o outcome) micros(thousandths int) float64 {
	return float64(o.latencies[(len(o.latencies)*thousandths+999)/1000-1]) / float64(time.Microsecond)
}

// percentCPU is the server's use of one core.
func (o outcome) percentCPU() float64 { return 100 * o.cpu.Seconds() / o.wall.Seconds() }

// play writes a script, and returns once all of it has been delivered. A latency runs from when
// its write was due, so a server that holds up the writer is charged for every write that waits.
func (r *rig) play(s *script) (o outcome, err error) {
	r.playing.Store(s)
	before, err := r.process.ask(readCPU)
	if err != nil {
		return outcome{}, err
	}
	start := wallTime()
	due := start
	for batch := range slices.Chunk(s.messages, s.batch) {
		due += s.interval
		deliveries, err := r.write(s, batch, due)
		if err != nil {
			return outcome{}, err
		}
		o.deliveries += deliveries
	}
	if err := r.deliveries.wait(); err != nil {
		return outcome{}, err
	}
	o.wall = wallTime() - start
	after, err := r.process.ask(readCPU)
	o.cpu = after.CPU - before.CPU
	for _, m := range s.messages {
		if m.arrived != 0 {
			o.latencies = append(o.latencies, m.arrived-m.due)
		}
	}
	slices.Sort(o.latencies)
	return o, err
}

// write sends a batch of a script when it is due, and waits until the next may follow.
// It returns how many deliveries the batch leads to.
func (r *rig) write(s *script, batch []message, due time.Duration) (deliveries int, err error) {
	for i := range batch {
		batch[i].due = due
		deliveries += r.readers[batch[i].topic]
	}
	r.deliveries.expect(deliveries)
	rows, awaited := len(batch), r.deliveries
	if s.apart {
		rows = 1
	}
	var requests [][]byte
	for write := range slices.Chunk(batch, rows) {
		requests = append(requests, r.peer.write(r.writer.newID(), write))
	}
	if s.overlap {
		requests, awaited = append(requests, r.peer.(flusher).flush(r.writer.newID())), r.confirmations
		awaited.expect(1)
	}
	sleepUntil(due)
	if err := r.writer.send(requests...); err != nil {
		return 0, err
	}
	return deliveries, awaited.wait()
}

// rollCall has each subscription prove that it is there, by getting a row. The topics must be the symbols from 0 up.
func (r *rig) rollCall() error {
	s := r.ticker.script(cycle(len(r.readers), len(r.readers)), true)
	s.batch = 256
	_, err := r.play(s)
	return err
}

// profiled does some work, of which the server writes the profiles that its spec asks for.
func (r *rig) profiled(work func() error) error {
	if _, err := r.process.ask(startProfiles); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	_, err := r.process.ask(stopProfiles)
	return err
}
