package engine

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/viewd-db/viewd/internal/thorough"
)

// simulatedQueries give three integers, and take one parameter from 0 up to simulatedParams. Each has one right answer.
var simulatedQueries = []string{
	// These need no view.
	"SELECT * FROM items WHERE a = $1",
	"SELECT * FROM heap WHERE b IN (1, $1, 3)",
	"SELECT * FROM ticks WHERE c > 2 * $1",
	"SELECT * FROM groups WHERE a < 5 AND (b + c + $1) % 2 = 0",
	"SELECT * FROM pairs WHERE a = $1 OR c = 4",
	"SELECT a, b, b AS again FROM items WHERE c >= $1",
	"SELECT b, b AS again, c / 3 + $1 AS third FROM items WHERE a < 30",
	// These share one between all values.
	"SELECT c, count(*), sum(a)::bigint FROM heap WHERE b = $1 GROUP BY c",
	"SELECT count(*), coalesce(max(c), -1) AS high, min(a) FROM items WHERE b = $1",
	"SELECT DISTINCT ON (c) c, a, b FROM items WHERE b = $1 ORDER BY c, a DESC",
	"SELECT DISTINCT a, c, 0 AS zero FROM heap WHERE $1 = b % 3",
	"SELECT a, c, rank() OVER (ORDER BY c) FROM items WHERE b = $1",
	"SELECT h.a, h.c, i.c AS other FROM heap h JOIN items i ON i.a = h.c WHERE i.b = $1",
	"SELECT a, b, c FROM ticks WHERE a = $1 ORDER BY c DESC, b LIMIT 3",
	"SELECT a, b, c FROM items ORDER BY c DESC, a LIMIT 4 OFFSET 2 * $1",
	"SELECT a, b, c FROM heap ORDER BY b FETCH FIRST ($1) ROWS WITH TIES",
	// These have one for each.
	"SELECT b, count(*), max(c) FROM items WHERE c > $1 GROUP BY b",
	"SELECT a, b, c FROM ticks ORDER BY c, b, a LIMIT 2 OFFSET $1",
}

const simulatedParams = 3

var simulationSeeds = flag.Int("simulations", thorough.Seeds(12), "how many seeds the simulations of subscribers try")

// simulation writes at random, with tiny limits, and keeps what some queries gave after each commit.
type simulation struct {
	rig
	random  *rand.Rand
	queries []string
	states  []map[asked]itemCounts // by seq
}

type asked struct {
	query string
	param int
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{random: random, rig: newRig(t, Options{
		Reactors: 1 + random.IntN(3), ringSlots: 2, alwaysSpread: random.IntN(2) == 0,
		HistoryBytes: 1 << (10 + random.IntN(10)), FrozenBytes: 1 << (8 + random.IntN(12)), BufferBytes: 1 << (12 + random.IntN(16)),
		workBudget: []time.Duration{time.Hour, time.Hour, -time.Hour}[random.IntN(3)],
	})}
	for i := range 3 { // six seeds in a row have them all
		s.queries = append(s.queries, simulatedQueries[(int(seed)+6*i)%len(simulatedQueries)])
	}
	s.record(s.exec(`DROP TABLE items, heap; DROP STREAM ticks;
		CREATE TABLE items (a bigint PRIMARY KEY, b bigint, c bigint);
		CREATE TABLE heap (a bigint, b bigint, c bigint);
		CREATE STREAM ticks (a bigint, b bigint, c bigint);
		CREATE MATERIALIZED VIEW groups (a, b, c) AS SELECT b, count(*), max(c) FROM items GROUP BY b;
		CREATE MATERIALIZED VIEW pairs AS SELECT h.a, g.b, h.c FROM heap h JOIN groups g ON h.b = g.a`))
	return s
}

func (s *simulation) record(seq uint64) {
	state := map[asked]itemCounts{}
	for _, query := range s.queries {
		for param := range simulatedParams {
			rows, err := s.db.Query(s.Context(), query, param)
			s.must(err)
			state[asked{query, param}] = countItems(rows)
		}
	}
	for len(s.states) <= int(seq) {
		s.states = append(s.states, state)
	}
}

func (s *simulation) writeSomething() {
	statements := []string{
		"INSERT INTO items VALUES ($1, $2, $3), ($1 + 20, $3, $2) ON CONFLICT (a) DO UPDATE SET b = excluded.b, c = excluded.c",
		"INSERT INTO heap VALUES ($1 % 3, $2, $3), ($1 % 3, $2, $3)",
		"INSERT INTO ticks VALUES ($1 % 3, $2, $3), (1, $3, $2)",
		"UPDATE items SET c = (c + $3) % 9, b = $2 WHERE a % 4 = $1 % 4",
		"UPDATE heap SET c = $3 WHERE b = $2",
		"DELETE FROM items WHERE b = $2; DELETE FROM heap WHERE c = $3",
	}
	pick := func() string { return statements[s.random.IntN(len(statements))] }
	s.record(s.exec(pick()+";"+pick(), s.random.IntN(20), s.random.IntN(8), s.random.IntN(8)))
}

// follower is a subscriber that keeps every version of its copy, to be checked at the end.
type follower struct {
	*Subscription
	s        *simulation
	strategy OverflowStrategy
	options  []SubscribeOption

	shown, staged edition // the last whole copy, and the one being received
	versions      []edition
	wanted        int // the parameter of the last Modify
	demand        int64
	paused        bool

	// idle says that TryRecv has given nothing, and OnReady has not been called since.
	idle atomic.Bool
}

// edition is a copy as it was at one commit.
type edition struct {
	asked
	replica
}

func (v edition) clone() edition {
	v.rows = maps.Clone(v.rows)
	return v
}

func (s *simulation) follow(random *rand.Rand) (*follower, error) {
	f := &follower{s: s, strategy: []OverflowStrategy{Conflate, Lossless}[random.IntN(2)]}
	f.shown.asked = asked{s.queries[random.IntN(len(s.queries))], random.IntN(simulatedParams)}
	f.options = []SubscribeOption{
		Overflow(f.strategy), Buffer(1 + random.IntN(3)), BatchRows(1 << random.IntN(8)), OnReady(func() { f.idle.Store(false) }),
	}
	return f, f.connect(random, Position{})
}

// connect subscribes with nothing but the last whole copy, as a client does after a cut link.
func (f *follower) connect(random *rand.Rand, from Position) (err error) {
	f.staged, f.wanted, f.demand, f.paused = f.shown.clone(), f.shown.param, random.Int64N(3), false
	f.idle.Store(false)
	f.Subscription, err = f.s.db.Subscribe(f.s.Context(), f.shown.query, append(f.options, Params(f.wanted), Demand(f.demand), ResumeFrom(from))...)
	if errors.Is(err, ErrLagged) && f.strategy == Lossless && from.Seq > 0 {
		return f.connect(random, Position{})
	}
	return err
}

func (f *follower) act(random *rand.Rand) error {
	switch n := random.IntN(100); {
	case n < 1:
		f.Cancel()
	case n < 7:
		f.Cancel()
		return f.connect(random, f.Position())
	case n < 12:
		f.Pause()
		f.paused = true
	case n < 30:
		f.Resume()
		f.paused = false
	case n < 38:
		f.wanted = random.IntN(simulatedParams)
		if err := f.Modify(f.s.Context(), fmt.Sprint(f.wanted), f.wanted); !errors.Is(err, f.Err()) {
			return err
		}
	case n < 60:
		f.demand += 4
		return f.Request(4)
	default:
		_, err := f.receive()
		return err
	}
	return nil
}

func (f *follower) receive() (bool, error) {
	b, ok, err := f.TryRecv()
	if errors.Is(err, ErrCancelled) || errors.Is(err, ErrLagged) && f.strategy == Lossless {
		return false, nil
	}
	if !ok {
		return false, err
	}
	if f.demand--; f.demand < 0 || f.paused {
		return false, errors.New("a batch came that was not asked for")
	}
	for i, e := range b.Events {
		if err := f.staged.change(e); err != nil {
			return false, err
		}
		// The last commit of a batch with a tag is either the difference, or one after which there was none.
		if !e.More && (b.Tag == "" || i < len(b.Events)-1) {
			f.versions = append(f.versions, f.staged.clone())
		}
	}
	if b.More {
		return true, nil
	}
	if f.staged.seq = b.LastSeq; b.Tag != "" {
		f.staged.param = int(b.Tag[0] - '0')
		f.staged.resets++
		f.versions = append(f.versions, f.staged.clone())
	}
	if f.shown = f.staged.clone(); f.Position().Seq != b.LastSeq || b.Tag != "" && f.Position().Handle != b.Handle {
		return false, fmt.Errorf("the position is %v after a batch that ends at %d", f.Position(), b.LastSeq)
	}
	return true, nil
}

// check has a follower catch up, and compares each version of its copy with its query at that commit.
func (s *simulation) check(f *follower) {
	f.Resume()
	s.must(f.Request(1 << 40))
	f.paused, f.demand = false, 1<<40
	for more := true; more; {
		var err error
		more, err = f.receive()
		s.must(err)
	}
	want := func(v *edition, seq uint64) {
		if want := s.states[seq][v.asked]; v.midway || !maps.Equal(v.rows, want) {
			s.Fatalf("%v, under %v: the copy of commit %d is %v, but at %d it is to be %v", v.asked, f.strategy, v.seq, v.rows, seq, want)
		}
	}
	for i, v := range f.versions {
		want(&v, v.seq)
		if before := f.versions[max(i-1, 0)]; f.strategy == Lossless && before.resets == v.resets {
			for skipped := before.seq + 1; skipped < v.seq; skipped++ {
				want(&before, skipped)
			}
		}
	}
	if f.Err() == nil {
		if want(&f.shown, s.db.Seq()); f.shown.param != f.wanted {
			s.Fatalf("%v never got to the parameter %d", f.shown.asked, f.wanted)
		}
	}
	f.Cancel()
}

func (s *simulation) finish(followers []*follower) {
	for _, f := range followers {
		s.check(f)
	}
	if stats := s.db.Stats(); stats.Subscriptions != 0 || stats.FrozenBytes != 0 || stats.BufferedBytes != 0 {
		s.Errorf("left behind: %+v", stats)
	}
}

// With one goroutine, a seed replays a failure, and a lost wake-up shows at once.
func TestSimulatedSubscribers(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*simulationSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSimulation(t, seed)
			var followers []*follower
			for step := range 100 {
				if s.writeSomething(); step%3 == 0 {
					f, err := s.follow(s.random)
					s.must(err)
					followers = append(followers, f)
				}
				for i, f := range followers {
					if s.random.IntN(1+i%6) > 0 { // some stall more than others
						continue
					}
					wasIdle := f.idle.Load()
					got, err := f.receive()
					if s.must(err); got && wasIdle {
						t.Fatal("a batch was ready, but OnReady had not been called")
					}
					f.idle.Store(!got)
					s.must(f.act(s.random))
				}
			}
			s.finish(followers)
		})
	}
}

func TestSimulatedSubscribersRaceTheWriter(t *testing.T) {
	for seed := range uint64(*simulationSeeds / 2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSimulation(t, seed)
			var followers [3][]*follower
			var running sync.WaitGroup
			commits := make(chan struct{}, 300)
			for i := range followers {
				random, own := rand.New(rand.NewPCG(seed, uint64(1+i))), &followers[i]
				running.Go(func() {
					for range commits {
						var err error
						if len(*own) == 0 || random.IntN(8) == 0 {
							var f *follower
							f, err = s.follow(random)
							*own = append(*own, f)
						}
						for n := 0; n < 30 && err == nil; n++ {
							yieldOften(random)
							err = (*own)[random.IntN(len(*own))].act(random)
						}
						if err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			for range cap(commits) / 2 {
				commits <- struct{}{}
				commits <- struct{}{}
				s.writeSomething()
			}
			close(commits)
			if running.Wait(); !t.Failed() {
				s.finish(slices.Concat(followers[:]...))
			}
		})
	}
}
