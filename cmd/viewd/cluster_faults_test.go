//go:build unix

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/viewd-db/viewd/client"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/thorough"
)

var (
	faultRounds = flag.Int("fault-rounds", 1, "how often the test of a cluster goes through its faults")
	faultKafka  = flag.Bool("fault-kafka", false, "run that test on kfake, with no faults of the broker")
)

const (
	registers = 4
	faultsSQL = `
		CREATE TABLE registers (id int PRIMARY KEY, value bigint); INSERT INTO registers SELECT generate_series(0, 3), 0;
		CREATE TABLE marks (id bigint, pad text);
		CREATE MATERIALIZED VIEW tally AS SELECT id % 7 AS bucket, count(*) AS n, sum(id)::bigint AS total FROM marks GROUP BY 1`
)

// swap sets a register to a value that is new: if it has the old one, or with none, whatever it has.
type swap struct {
	register   int
	old, value int64
}

type swapOutcome struct{ isKnown, swapped bool }

var registerModel = porcupine.NondeterministicModel{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		parts := make([][]porcupine.Operation, registers)
		for _, op := range history {
			at := op.Input.(swap).register
			parts[at] = append(parts[at], op)
		}
		return parts
	},
	Init: func() []any { return []any{int64(0)} },
	Step: func(state, input, output any) []any {
		in, out := input.(swap), output.(swapOutcome)
		switch matches := in.old < 0 || in.old == state; {
		case !out.isKnown && matches:
			return []any{state, in.value}
		case out.isKnown && out.swapped != matches:
			return nil
		case matches:
			return []any{in.value}
		}
		return []any{state}
	},
}

// ordeal is the load on a fleet, and all that its clients have seen.
type ordeal struct {
	*fleet
	began  time.Time
	lastID atomic.Int64
	latest [registers]atomic.Int64 // a guess, so that some swaps succeed

	mu       sync.Mutex
	history  []porcupine.Operation
	marked   map[int64]uint64  // the commit of each mark that was acknowledged, or 0 if it is in doubt
	tallies  map[uint64]string // as first seen, by commit
	compared int
}

func TestAClusterSurvivesItsFaults(t *testing.T) {
	thorough.Only(t)
	t.Parallel()
	o := &ordeal{began: time.Now(), marked: map[int64]uint64{}, tallies: map[uint64]string{}}
	if *faultKafka {
		o.fleet = startKafka(t)
	} else {
		o.fleet = startBrokers(t, 3)
	}
	o.addNodes(3, "--checkpoint-bytes", "4MiB", "--history-bytes", "256MiB", "--drain", "1s")
	check(t, errOf(o.dial().Exec(t.Context(), faultsSQL)))
	for _, d := range o.nodes { // reads are local, and the next client may come to any node
		eventually(t, d.name+" has the relations", func() bool {
			reply, err := d.sql(t.Context(), tallySQL)
			return err == nil && reply.Error == nil
		})
	}

	load, stopLoad := context.WithCancel(t.Context())
	var writers, readers sync.WaitGroup
	defer readers.Wait()
	defer writers.Wait()
	defer stopLoad()
	for i := range 6 {
		c := o.dial()
		writers.Go(func() { o.write(load, c, i%2 == 0) })
	}
	for _, d := range o.nodes {
		writers.Go(func() { o.sample(load, d) })
	}
	following, stopFollowing := context.WithCancel(t.Context())
	defer stopFollowing()
	var roamers []*roamer
	for range 4 {
		r := o.subscribe(following)
		roamers = append(roamers, r)
		readers.Go(func() { r.followMarks(following) })
		readers.Go(func() { r.followTally(following) })
	}

	for range *faultRounds {
		o.inflict("the leader is killed", o.node(true), syscall.SIGKILL)
		o.inflict("the leader is paused", o.node(true), syscall.SIGSTOP)
		o.inflict("the leader is stopped", o.node(true), syscall.SIGTERM)
		o.inflict("a follower is killed", o.node(false), syscall.SIGKILL)
		o.inflict("a follower is paused", o.node(false), syscall.SIGSTOP)
		if *faultKafka {
			continue
		}
		o.inflict("the log's broker is killed", o.broker(true), syscall.SIGKILL)
		o.inflict("the log's broker is paused", o.broker(true), syscall.SIGSTOP)
		if *faultRounds > 1 {
			o.inflict("another broker is killed", o.broker(false), syscall.SIGKILL)
			o.inflict("another broker is paused", o.broker(false), syscall.SIGSTOP)
		}
	}
	stopLoad()
	writers.Wait()
	o.verify(roamers)
}

func errOf[T any](_ T, err error) error { return err }

func (o *ordeal) dial() *client.Client {
	c, err := client.Dial(o.t.Context(), addressesOf(o.nodes), client.Backoff(20*time.Millisecond, 200*time.Millisecond))
	check(o.t, err)
	o.t.Cleanup(func() { _ = c.Close() })
	return c
}

// inflict keeps up a fault until another node takes writes, and for a while after.
func (o *ordeal) inflict(fault string, victim *daemon, signal syscall.Signal) {
	witness := o.nodes[slices.IndexFunc(o.nodes, func(d *daemon) bool { return d != victim })]
	if victim.signal(signal); signal != syscall.SIGSTOP {
		_ = victim.cmd.Wait() // it has been killed
	}
	struck := time.Now()
	probe := func() bool {
		reply, err := witness.sql(o.t.Context(), "UPDATE registers SET value = 0 WHERE id < 0")
		return err == nil && reply.Error == nil
	}
	eventually(o.t, "writes go on after "+fault, probe)
	o.t.Logf("%s: writes went on after %v", fault, time.Since(struck).Round(time.Millisecond))
	if time.Sleep(500 * time.Millisecond); signal == syscall.SIGSTOP {
		victim.signal(syscall.SIGCONT)
	} else {
		victim.start()
	}
	o.awaitNodes()
	eventually(o.t, "writes go on", probe)
	time.Sleep(500 * time.Millisecond)
}

// write goes through the Go client, which retries under a key, or else over HTTP to any node with no key.
func (o *ordeal) write(load context.Context, c *client.Client, isKeyed bool) {
	for pace := time.Tick(25 * time.Millisecond); load.Err() == nil; <-pace {
		id, register := o.lastID.Add(1), rand.N(registers)
		in := swap{register, o.latest[register].Load(), id}
		if rand.N(4) == 0 {
			in.old = -1
		}
		sql := fmt.Sprintf("UPDATE registers SET value = %d WHERE id = %d AND (value = %d OR %[3]d < 0)", id, register, in.old)
		isMarked := rand.N(3) > 0 // otherwise it may change nothing
		if isMarked {
			pad := 10
			if id%400 == 0 {
				pad = 1500_000 // more than a message holds
			}
			sql += fmt.Sprintf("; INSERT INTO marks VALUES (%d, repeat('x', %d))", id, pad)
		}
		op := porcupine.Operation{Input: in, Call: int64(time.Since(o.began))}
		seq, count, code := o.send(c, isKeyed, sql)
		op.Return, op.Output = int64(time.Since(o.began)), swapOutcome{code == "", count == 1}
		switch code {
		case "":
			if count == 1 {
				o.latest[register].Store(id)
			}
		case sqlerr.OutcomeUnknown:
			op.Return = math.MaxInt64
		case sqlerr.CannotConnectNow, sqlerr.AdminShutdown, sqlerr.UnableToConnect: // these promise that nothing was written
			continue
		default:
			o.t.Errorf("%s gave %s", sql, code)
		}
		o.mu.Lock()
		if o.history = append(o.history, op); isMarked {
			o.marked[id] = seq
		}
		o.mu.Unlock()
	}
}

func (o *ordeal) send(c *client.Client, isKeyed bool, sql string) (seq uint64, count int, code string) {
	if isKeyed {
		result, err := c.Exec(o.t.Context(), sql)
		if err != nil {
			return 0, 0, sqlerr.From(err).Code
		}
		return result.Seq, result.Statements[0].Count, ""
	}
	switch reply, err := o.nodes[rand.N(len(o.nodes))].sql(o.t.Context(), sql); {
	case errors.Is(err, syscall.ECONNREFUSED):
		return 0, 0, sqlerr.UnableToConnect
	case err != nil:
		return 0, 0, sqlerr.OutcomeUnknown
	case reply.Error != nil:
		return 0, 0, reply.Error.Code
	default:
		return reply.Seq, reply.Results[0].Count, ""
	}
}

const tallySQL = "SELECT coalesce(string_agg(bucket || ':' || n || ':' || total, ' ' ORDER BY bucket), '') AS t FROM tally"

func (o *ordeal) sample(load context.Context, d *daemon) {
	for pace := time.Tick(40 * time.Millisecond); load.Err() == nil; <-pace {
		if reply, err := d.sql(load, tallySQL); err == nil && reply.Error == nil {
			o.saw(d.name, reply.Seq, strings.Split(string(reply.Results[0].Rows), `"`)[3])
		}
	}
}

func (o *ordeal) saw(who string, seq uint64, tally string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if first, ok := o.tallies[seq]; !ok {
		o.tallies[seq] = tally
	} else if o.compared++; first != tally {
		o.t.Errorf("at commit %d, %s has %s, and another had %s", seq, who, tally, first)
	}
}

// roamer is a client that goes to another node whenever it loses one.
type roamer struct {
	*ordeal
	marks *client.Subscription
	tally *client.Live[bucket]
	got   map[int64]uint64 // the commit in which each mark came; guarded by mu
}

type bucket struct{ Bucket, N, Total int64 }

func spellTally(buckets []bucket) string {
	var words []string
	for _, b := range buckets {
		words = append(words, fmt.Sprintf("%d:%d:%d", b.Bucket, b.N, b.Total))
	}
	return strings.Join(words, " ")
}

func (o *ordeal) subscribe(ctx context.Context) (r *roamer) {
	c, r := o.dial(), &roamer{ordeal: o, got: map[int64]uint64{}}
	var err error
	r.marks, err = c.Subscribe(ctx, "SELECT id FROM marks", client.Overflow(client.Lossless))
	check(o.t, err)
	r.tally, err = client.SubscribeLive[bucket](ctx, c, "SELECT * FROM tally")
	check(o.t, err)
	return r
}

func (r *roamer) followMarks(ctx context.Context) {
	for e := range r.marks.Changes(ctx) {
		r.mu.Lock()
		if e.Reset && len(r.got) > 0 {
			r.t.Error("a lossless subscriber got a second snapshot")
		}
		for row := range e.Rows.Len() {
			id := e.Rows.Int(row, 0)
			if _, ok := r.got[id]; ok {
				r.t.Errorf("mark %d came twice", id)
			}
			if r.got[id] = e.Seq; e.Type == client.Snapshot {
				r.got[id] = 0
			}
		}
		r.mu.Unlock()
	}
	if ctx.Err() == nil {
		r.t.Errorf("a subscription ended with %v", r.marks.Err())
	}
}

func (r *roamer) followTally(ctx context.Context) {
	var last uint64
	for version, err := range r.tally.Versions(ctx) {
		if ctx.Err() != nil {
			return
		} else if err != nil || version.Seq < last {
			r.t.Errorf("after commit %d, a subscriber got %d and %v", last, version.Seq, err)
		}
		last = version.Seq
		r.saw("a subscriber", last, spellTally(version.Rows()))
	}
}

func (o *ordeal) verify(roamers []*roamer) {
	t, c := o.t, o.dial()
	last, err := c.Exec(t.Context(), "INSERT INTO marks VALUES (0)")
	check(t, err)
	o.marked[0] = last.Seq
	rows, err := c.Query(t.Context(), "SELECT id FROM marks", client.AfterSeq(last.Seq))
	check(t, err)
	stored := map[int64]bool{}
	for row := range rows.Len() {
		id := rows.Int(row, 0)
		if _, wasSent := o.marked[id]; !wasSent || stored[id] {
			t.Errorf("mark %d is stored twice, or was refused", id)
		}
		stored[id] = true
	}
	for _, d := range o.nodes {
		reply, err := d.sql(t.Context(), fmt.Sprintf(`{"sql": %s, "seq": %d}`, strconv.Quote(tallySQL), last.Seq))
		check(t, err)
		o.saw(d.name, reply.Seq, strings.Split(string(reply.Results[0].Rows), `"`)[3])
	}
	for _, r := range roamers {
		eventually(t, "a subscriber has the last mark", func() bool {
			o.mu.Lock()
			defer o.mu.Unlock()
			return r.got[0] > 0 || t.Failed()
		})
		check(t, errOf(r.tally.Wait(t.Context(), last.Seq)))
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	doubts := 0
	for id, seq := range o.marked {
		if seq == 0 {
			doubts++
		} else if !stored[id] {
			t.Errorf("mark %d was acknowledged in commit %d, and is lost", id, seq)
		}
		for _, r := range roamers {
			if got, ok := r.got[id]; ok != stored[id] || seq > 0 && got > 0 && got != seq {
				t.Errorf("mark %d of commit %d came to a subscriber in %d (%v)", id, seq, got, ok)
			}
		}
	}
	o.verifyTallies(roamers[0].got)
	if verdict := porcupine.CheckOperationsTimeout(registerModel.ToModel(), o.history, 2*time.Minute); verdict != porcupine.Ok {
		t.Errorf("the history is %s", verdict)
	}
	t.Logf("%d writes in %d commits, %d marks in doubt, %d results compared at equal seq", len(o.history), last.Seq, doubts, o.compared)
}

// verifyTallies works out each tally that was seen from the marks up to its commit.
func (o *ordeal) verifyTallies(came map[int64]uint64) {
	commitOf := func(id int64) uint64 { return max(came[id], o.marked[id]) }
	ids := slices.SortedFunc(maps.Keys(came), func(a, b int64) int { return int(commitOf(a)) - int(commitOf(b)) })
	buckets := make([]bucket, 7)
	for _, seq := range slices.Sorted(maps.Keys(o.tallies)) {
		for ; len(ids) > 0 && commitOf(ids[0]) <= seq; ids = ids[1:] {
			b := &buckets[ids[0]%7]
			*b = bucket{ids[0] % 7, b.N + 1, b.Total + ids[0]}
		}
		if want := spellTally(slices.DeleteFunc(slices.Clone(buckets), func(b bucket) bool { return b.N == 0 })); o.tallies[seq] != want {
			o.t.Fatalf("at commit %d the tally was %s, want %s", seq, o.tallies[seq], want)
		}
	}
}
