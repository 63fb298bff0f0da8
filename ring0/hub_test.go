package ring0

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

var schema = types.Schema{{Name: "n", Type: types.Bigint.Type()}}

// conditions has filters that the index finds by hash, by a scan and without looking, each with its twin.
var conditions = map[string]func(n int64) bool{
	"true":                     func(int64) bool { return true },
	"n = 0":                    func(n int64) bool { return n == 0 },
	"n = 500":                  func(n int64) bool { return n == 500 },
	"n IN (1, 2, 3) AND n > 1": func(n int64) bool { return n == 2 || n == 3 },
	"n >= 0":                   func(n int64) bool { return n >= 0 },
	"n > 990":                  func(n int64) bool { return n > 990 },
	"n < 0":                    func(n int64) bool { return n < 0 },
}

// relation is a source, with the twins of its groups.
type relation struct {
	*Source
	twins map[filter.Group]func(int64) bool
}

func newRelation(t *testing.T, pool *Pool, id uint32, filters ...string) relation {
	t.Helper()
	r := relation{pool.NewSource(id, fmt.Sprint("relation ", id), new(filter.Index)), map[filter.Group]func(int64) bool{}}
	for _, sql := range filters {
		condition, err := syntax.ParseExpr(sql)
		if err != nil {
			t.Fatal(err)
		}
		f, err := filter.Compile(condition, r.Name, schema, nil)
		if err != nil {
			t.Fatal(err)
		}
		r.twins[r.Index.Add(f)] = conditions[sql]
	}
	return r
}

func allConditions() []string { return slices.Sorted(maps.Keys(conditions)) }

// randomRows gives batches in which a filter matches every row, many, or a few far apart.
func randomRows(r *rand.Rand, n int) *batch.Batch {
	rows, spread := batch.New(schema.Types(), n), []int64{1, 20, 1000, 1000}[r.IntN(4)]
	for ; rows.Len < n; rows.Len++ {
		rows.Cols[0].AppendInt(r.Int64N(spread))
	}
	return rows
}

func randomChange(r *rand.Rand) batch.Change {
	n := []int{1, 1, 5, 64, 191, 192, 193, 600, batch.MaxRows}[r.IntN(9)]
	old, fresh := randomRows(r, n), randomRows(r, n)
	return []batch.Change{{Old: old}, {New: fresh}, {Old: old, New: fresh}}[r.IntN(3)]
}

// address says which rows a ref is about.
type address struct {
	source, offset uint32
	group          filter.Group
	event          EventType
	old            bool
}

func (r relation) addMatches(matches map[address][]int32, changes []batch.Change) {
	for offset, c := range changes {
		event := Update
		if c.Old == nil {
			event = Insert
		} else if c.New == nil {
			event = Delete
		}
		for rows, weight := range batch.Sides([]batch.Change{c}) {
			for g, passes := range r.twins {
				at := address{r.ID, uint32(offset), g, event, weight < 0}
				for row, n := range rows.Cols[0].Ints() {
					if passes(n) {
						matches[at] = append(matches[at], int32(row))
					}
				}
			}
		}
	}
}

// notify runs one commit, and returns the refs that came through each hub.
func notify(pool *Pool, spread bool, seq uint64, changes []Changes) [][]NotificationRef {
	hubs := pool.Hubs()
	refs := make([][]NotificationRef, len(hubs))
	pool.Run(spread, func(s *Step) { s.Notify(seq, -int64(seq), changes) }, func() {
		for i, hub := range hubs {
			hub.Drain(func(ref *NotificationRef) { refs[i] = append(refs[i], *ref) })
		}
	})
	return refs
}

// resolve checks that each of the named reactors, and no other, ended with a flag. It returns the rows named.
func resolve(t *testing.T, refs [][]NotificationRef, seq uint64, named int) map[address][]int32 {
	t.Helper()
	matches := map[address][]int32{}
	for reactor, list := range refs {
		if (len(list) > 0) != (reactor < named) {
			t.Fatalf("reactor %d sent %d refs, with %d reactors named", reactor, len(list), named)
		}
		for i, ref := range list {
			at := address{ref.Source, ref.BatchOffset, ref.Group, ref.Type, ref.Flags&FlagOld != 0}
			rows, last := ref.AppendRows(matches[at]), i == len(list)-1
			count := len(rows) - len(matches[at])
			if ref.Seq != seq || ref.Timestamp != -int64(seq) || int(ref.RowCount) != count ||
				(ref.Flags&FlagLast != 0) != last || (count == 0) != last || last && int(ref.Reactors) != named {
				t.Fatalf("commit %d, reactor %d: ref %d of %d names %d rows and is %+v", seq, reactor, i+1, len(list), count, ref)
			}
			if !last {
				matches[at] = rows
			}
		}
	}
	return matches
}

func TestRefsNameExactlyTheMatchingRows(t *testing.T) {
	for seed, slots := range []int{1, 2, 4096} {
		t.Run(fmt.Sprintf("%d slots, seed %d", slots, seed), func(t *testing.T) {
			eachPool(t, Config{RingSlots: slots}, func(t *testing.T, pool *Pool) { notifyHistory(t, pool, seed) })
		})
	}
}

func notifyHistory(t *testing.T, pool *Pool, seed int) {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	reactors, _ := pool.Reactors()
	relations := []relation{newRelation(t, pool, 7, allConditions()...), newRelation(t, pool, 8), newRelation(t, pool, 9, "n = 0")}
	announced := make([]uint64, len(relations))
	for seq := uint64(1); seq <= 30; seq++ {
		var changes []Changes
		want, batches := map[address][]int32{}, 0
		for i, relation := range relations {
			list := make([]batch.Change, r.IntN(4)*min(int(seq%10), 1)) // every tenth commit is empty
			for n := range list {
				list[n] = randomChange(r)
			}
			relation.addMatches(want, list)
			changes, batches = append(changes, Changes{relation.Source, list}), batches+len(list)
			announced[i] += uint64(len(list))
		}
		spread, named := seq%3 != 0, 1
		if spread {
			named = max(min(batches, reactors), 1)
		}
		if got := resolve(t, notify(pool, spread, seq, changes), seq, named); !reflect.DeepEqual(got, want) {
			t.Fatalf("commit %d: the refs name\n%.2000s\nwant\n%.2000s", seq, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	for i, relation := range relations {
		var counted uint64
		for reactor := range reactors {
			counted += relation.slots[reactor].Sequence()
		}
		if counted != announced[i] {
			t.Errorf("the slots of %s count %d changes, want %d", relation.Name, counted, announced[i])
		}
	}
}

func TestNeighbouringRowsShareARef(t *testing.T) {
	zeros := &batch.Batch{Len: 400, Cols: []batch.Vector{batch.NewVector(schema[0].Type, 400)}}
	pool := newPool(t, Config{Reactors: 1})
	for sql, want := range map[string]int{"true": 1, "n = 0": 3, "n >= 0": 3, "n < 0": 0} {
		changes := []Changes{{newRelation(t, pool, 1, sql).Source, []batch.Change{{New: zeros}}}}
		if got := len(notify(pool, false, 1, changes)[0]) - 1; got != want {
			t.Errorf("%s: 400 rows take %d refs, want %d", sql, got, want)
		}
	}
}

func TestMatchingAndNotifyingAllocateNothing(t *testing.T) {
	for _, slots := range []int{2, 4096} {
		for _, spread := range []bool{false, true} {
			t.Run(fmt.Sprintf("%d slots, spread %t", slots, spread), func(t *testing.T) {
				eachPool(t, Config{RingSlots: slots}, func(t *testing.T, pool *Pool) { expectNoAllocation(t, pool, spread) })
			})
		}
	}
}

func expectNoAllocation(t *testing.T, pool *Pool, spread bool) {
	r := rand.New(rand.NewPCG(1, 0))
	changes := []Changes{{Source: newRelation(t, pool, 1, allConditions()...).Source}}
	for range 5 {
		changes[0].List = append(changes[0].List, batch.Change{Old: randomRows(r, 100), New: randomRows(r, 100)})
	}
	hubs, rows := pool.Hubs(), 0
	take := func(ref *NotificationRef) { rows += int(ref.RowCount) }
	job := func(s *Step) { s.Notify(1, 0, changes) }
	drain := func() {
		for _, hub := range hubs {
			hub.Drain(take)
		}
	}
	if allocations := testing.AllocsPerRun(50, func() { pool.Run(spread, job, drain) }); allocations != 0 || rows == 0 {
		t.Errorf("%v allocations a commit, for %d rows in all", allocations, rows)
	}
}
