package client_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/viewd-db/viewd/client"
	"github.com/viewd-db/viewd/engine"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the simulation's first seed")
	seeds     = flag.Uint64("seeds", 4, "how many seeds the simulation tries")
)

// simulation is one client, whose links to a real server are cut and stalled at random bytes. The seed fixes
// the actions and the faults; how they interleave is left to the scheduler.
type simulation struct {
	t      *testing.T
	ctx    context.Context // its cause is the first failure
	abort  context.CancelCauseFunc
	random *rand.Rand
	client *client.Client
	model  *model
	spills bool

	followers    []follower
	checks, cuts atomic.Int64
	spareFrom    atomic.Int64 // the count of cuts at which links are left whole; 0 unless a write is under way
	seqs         []uint64     // of the client's writes to the stream, each of which is its own number
}

// fail may be called from any goroutine, and must only from the simulation's.
func (s *simulation) fail(err error) {
	if err != nil {
		s.abort(err)
	}
}

func (s *simulation) must(err error) {
	s.t.Helper()
	if s.fail(err); s.ctx.Err() != nil {
		s.t.Fatalf("%v (%v)", context.Cause(s.ctx), err)
	}
}

func TestSimulation(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { simulate(t, seed) })
	}
}

func simulate(t *testing.T, seed uint64) {
	n := startNode(engine.Options{Reactors: 1})
	t.Cleanup(n.stop)
	must(n.db.Exec(t.Context(), `CREATE TABLE items (id integer PRIMARY KEY, grp integer, val integer); CREATE STREAM numbers (id integer)`))
	s := &simulation{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), spills: seed%2 == 0,
		model: &model{db: n.db, random: rand.New(rand.NewPCG(seed, 1)), items: map[int]item{}},
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second) // only so that a hang is reported
	defer cancel()
	s.ctx, s.abort = context.WithCancelCause(ctx)
	p, options := startProxy(t, n.address), []client.DialOption{eagerly}
	if s.spills {
		options = append(options, client.StageAtMost(200))
	}
	s.client = dial(t, p.address, options...)
	numbers, err := s.client.Subscribe(s.ctx, `SUBSCRIBE numbers`, client.SkipSnapshot())
	s.must(err)

	p.follow(s.faults(rand.New(rand.NewPCG(seed, 2))))
	p.point(n.address)
	for range 500 {
		s.step()
	}
	p.follow(nil)
	p.point(n.address) // and with that link goes the last fault
	s.model.finish()   // but its stall may still be making commits
	for _, f := range s.followers {
		f.catchUp(n.db.Seq())
		f.stop()
	}
	s.checkWrites(numbers)
	s.must(nil)
	if t.Logf("%d checks, %d cuts", s.checks.Load(), s.cuts.Load()); s.checks.Load() < 100 || s.cuts.Load() < 5 {
		t.Error("the simulation did too little")
	}
}

// faults stalls a link while commits are made, cuts it, or both.
func (s *simulation) faults(random *rand.Rand) func(bool) fault {
	return func(toClient bool) fault {
		commits, f := random.IntN(3)*random.IntN(3), fault{after: 1 + random.Int64N(12_000), cut: random.IntN(3) > 0}
		if !toClient {
			f.after = 1 + f.after/3
		}
		if from := s.spareFrom.Load(); from > 0 && s.cuts.Load() >= from {
			f.cut = false
		}
		f.stall = func() {
			if f.cut {
				s.cuts.Add(1)
			}
			for range commits {
				s.model.commit()
			}
		}
		return f
	}
}

func (s *simulation) step() {
	i := s.random.IntN(max(len(s.followers), 1))
	switch choice := s.random.IntN(20); {
	case len(s.followers) < 3 || choice == 0 && len(s.followers) < 8:
		s.followers = append(s.followers, s.newFollower())
	case choice == 1:
		s.followers[i].stop()
		s.followers = slices.Delete(s.followers, i, i+1)
	case choice < 4:
		s.write(1 + s.random.IntN(3))
	case choice < 10:
		s.model.commit()
	default:
		s.followers[i].act()
	}
}

// write makes n writes at once, in all the ways that there are.
func (s *simulation) write(n int) {
	first := len(s.seqs)
	s.seqs = append(s.seqs, make([]uint64, n)...)
	// A write that lost every link would rightly give up. Half leaves room for the cuts that are already planned.
	s.spareFrom.Store(s.cuts.Load() + client.MaxSends/2)
	defer s.spareFrom.Store(0)
	var writers sync.WaitGroup
	for id := first; id < first+n; id++ {
		writers.Go(func() {
			if id%4 == 0 {
				result, err := s.client.Exec(s.ctx, `INSERT INTO numbers VALUES ($1)`, id)
				s.seqs[id] = result.Seq
				s.fail(err)
				return
			}
			var rows any = struct{ ID int }{id}
			if id%4 == 1 {
				rows = client.CSV(fmt.Sprint("id\n", id))
			}
			result, err := s.client.Write(s.ctx, "numbers", rows)
			s.seqs[id] = result.Seq
			s.fail(err)
		})
	}
	writers.Wait()
	s.must(nil)
}

func (s *simulation) newFollower() follower {
	// Two things end a lossless subscription if the link is cut in their midst: a commit that spills,
	// and a modify that lets go of a temporary view.
	q, strategy := queries[s.random.IntN(len(queries))], client.Conflate
	if !s.spills && !q.hasView && s.random.IntN(3) > 0 {
		strategy = client.Lossless
	}
	c := &checker{
		simulation: s, query: q, params: []int{s.random.IntN(maxParam + 1)},
		options: []client.SubscribeOption{client.Overflow(strategy), client.Buffer(1 + s.random.IntN(4)), client.BatchRows(1 + s.random.IntN(8))},
	}
	switch way := s.random.IntN(5); way {
	case 0, 1:
		f := &byBatches{checker: c}
		f.subscribe(client.Position{})
		return f
	case 2, 3:
		f := &byEvents{checker: c, changed: make(chan []pair, 1)}
		if way == 2 {
			f.startLoop()
		} else {
			f.startCallback()
		}
		return f
	}
	f := &byCopy{checker: c}
	f.start()
	return f
}

// checkWrites finds each write exactly once, in the commit that its answer named,
// and the same in the stream as in a subscription to it.
func (s *simulation) checkWrites(numbers *client.Subscription) {
	end := len(s.seqs)
	must(s.model.db.Write(s.ctx, "numbers", struct{ ID int }{end}))
	var received []int64
	for e, err := range numbers.Events(s.ctx) {
		s.must(err)
		for _, id := range e.Rows.Ints(0) {
			if id < int64(end) && s.seqs[id] != e.Seq {
				s.t.Errorf("write %d is in commit %d, and was said to be in %d", id, e.Seq, s.seqs[id])
			}
		}
		if received = append(received, e.Rows.Ints(0)...); slices.Contains(received, int64(end)) {
			break
		}
	}
	slices.Sort(received)
	stored := must(s.model.db.Query(s.ctx, `SELECT id FROM numbers ORDER BY id`)).Ints(0)
	if !slices.Equal(received, stored) || len(slices.Compact(received)) != len(stored) {
		s.t.Errorf("received %v of %v", received, stored)
	}
	for id := range s.seqs {
		if !slices.Contains(stored, int64(id)) {
			s.t.Errorf("write %d is lost", id)
		}
	}
}
