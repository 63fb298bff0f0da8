package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/event"
	"github.com/viewd-db/viewd/internal/request"
	"github.com/viewd-db/viewd/internal/types"
)

// record is a row as it is sent. A rank of 0 is NULL.
type record struct{ id, rank int64 }

// shown leaves out the column that sorts it.
type shown struct{ ID int64 }

var schema = types.Schema{{Name: "id", Type: types.Bigint.Type()}, {Name: "rank", Type: types.Bigint.Type(), Hidden: true}}

func rowsOf(records ...record) event.Rows {
	values := make([][]types.Value, len(records))
	for i, r := range records {
		values[i] = []types.Value{{Type: schema[0].Type, Int: r.id}, {Type: schema[1].Type, Int: r.rank, Null: r.rank == 0}}
	}
	return event.NewRows(&schema, batch.FromValues(schema.Types(), values...), batch.All(len(records)))
}

func batchOf(kind event.Type, seq uint64, records ...record) event.ChangeEventBatch {
	return event.ChangeEventBatch{
		Events: []event.ChangeEvent{{Type: kind, Seq: seq, Rows: rowsOf(records...)}}, LastSeq: seq, Reset: kind == event.Snapshot,
	}
}

func unfinished(b event.ChangeEventBatch) event.ChangeEventBatch {
	b.More = true
	return b
}

// puppet is a source that a test in a bubble plays.
type puppet struct {
	order     []event.Order
	retention time.Duration

	batches chan event.ChangeEventBatch
	life    context.Context
	end     context.CancelCauseFunc
	wake    func()
	tags    chan string
}

func (p *puppet) Key() []string                      { return nil }
func (p *puppet) Order() []event.Order               { return p.order }
func (p *puppet) Retention() time.Duration           { return p.retention }
func (p *puppet) Sync(context.Context, uint64) error { return nil }
func (p *puppet) Through() uint64                    { return 0 }
func (p *puppet) Cancel()                            { p.end(event.ErrCancelled); p.wake() }

func (p *puppet) Modify(_ context.Context, tag string, _ ...any) error {
	p.tags <- tag
	return nil
}

func (p *puppet) TryRecv() (event.ChangeEventBatch, bool, error) {
	select {
	case b := <-p.batches:
		return b, true, nil
	default:
		return event.ChangeEventBatch{}, false, context.Cause(p.life)
	}
}

func (p *puppet) send(b event.ChangeEventBatch) {
	p.batches <- b
	p.wake()
	synctest.Wait()
}

// open returns a copy whose snapshot, at seq 1, has the given rows.
func (p *puppet) open(t *testing.T, records ...record) *Copy[shown] {
	p.batches, p.tags = make(chan event.ChangeEventBatch, 1), make(chan string, 8)
	p.life, p.end = context.WithCancelCause(t.Context())
	p.batches <- batchOf(event.Snapshot, 1, records...)
	c, err := Open[shown](t.Context(), request.Subscribe{}, func(s request.Subscribe) (Source, error) {
		p.wake = s.OnReady
		return p, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Cancel)
	return c
}

func wantVersion(t *testing.T, v Version[shown], want string) {
	t.Helper()
	if got := fmt.Sprint(v.Seq, v.Rows()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestVersionsEqualASortedList(t *testing.T) {
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			order := event.Order{Column: "rank", Desc: seed&1 != 0, NullsFirst: seed&2 != 0}
			place := func(x record) int64 {
				switch {
				case x.rank == 0 && order.NullsFirst:
					return -100
				case x.rank == 0:
					return 100
				case order.Desc:
					return -x.rank
				}
				return x.rank
			}
			p := &puppet{order: []event.Order{order}}
			c := p.open(t)

			var held []record
			var versions []Version[shown]
			var want [][]shown
			for seq := uint64(2); seq < 400; seq++ {
				fresh, i := record{r.Int64N(12), r.Int64N(9) - 4}, r.IntN(len(held)+1)
				switch choice := r.IntN(5); {
				case i == len(held) || choice < 3:
					held = append(held, fresh)
					p.send(batchOf(event.Insert, seq, fresh))
				case choice == 3:
					p.send(batchOf(event.Delete, seq, held[i]))
					held = slices.Delete(held, i, i+1)
				default:
					b := batchOf(event.Update, seq, fresh)
					b.Events[0].Old, held[i] = rowsOf(held[i]), fresh
					p.send(b)
				}
				slices.SortFunc(held, func(a, b record) int { return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.id, b.id)) })
				ids := make([]shown, len(held))
				for i, x := range held {
					ids[i].ID = x.id
				}
				versions, want = append(versions, c.Current()), append(want, ids)
			}
			for i, v := range versions { // later commits must have left each as it was
				if at := v.Len() / 2; !slices.Equal(v.Rows(), want[i]) || v.Len() > 0 && v.At(at) != want[i][at] {
					t.Fatalf("seed %d: at seq %d got %v, want %v", seed, v.Seq, v.Rows(), want[i])
				}
			}
		})
	}
}

func TestOnlyWholeCommitsAreShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &puppet{}
		c := p.open(t, record{id: 1})
		p.send(unfinished(batchOf(event.Delete, 2, record{id: 1})))
		wantVersion(t, c.Current(), "1 [{1}]")
		p.send(unfinished(batchOf(event.Snapshot, 3, record{id: 7})))
		wantVersion(t, c.Current(), "1 [{1}]")
		p.send(batchOf(event.Snapshot, 4, record{id: 2}))
		wantVersion(t, c.Current(), "4 [{2}]")

		p.send(unfinished(batchOf(event.Insert, 5, record{id: 3})))
		p.end(event.ErrClosed)
		p.wake()
		<-c.Done()
		var seen []string
		for v, err := range c.Versions(t.Context()) {
			seen = append(seen, fmt.Sprint(v.Rows(), err))
		}
		if want := []string{"[{2}] <nil>", "[] subscription closed"}; !slices.Equal(seen, want) || !errors.Is(c.Err(), event.ErrClosed) {
			t.Errorf("got %q and %v, want %q", seen, c.Err(), want)
		}
	})
}

func TestRowsAgeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		after := func(d time.Duration) { <-time.After(d); synctest.Wait() }
		p := &puppet{retention: time.Hour}
		c := p.open(t, record{id: 1}, record{id: 2})
		after(time.Minute)
		p.send(batchOf(event.Insert, 2, record{id: 1}, record{id: 3}))
		after(59*time.Minute - 1)
		wantVersion(t, c.Current(), "2 [{1} {1} {2} {3}]")
		after(1)
		wantVersion(t, c.Current(), "2 [{1} {3}]")

		p.send(unfinished(batchOf(event.Delete, 3, record{id: 2}))) // it has aged out here, but not yet there
		after(time.Minute)
		wantVersion(t, c.Current(), "2 [{1} {3}]")
		p.send(batchOf(event.Insert, 3, record{id: 4}))
		wantVersion(t, c.Current(), "3 [{4}]")
	})
}

func TestDeleteOfAnUnknownRowEndsTheCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &puppet{}
		c := p.open(t, record{1, 1})
		p.send(batchOf(event.Delete, 2, record{1, 2}))
		if wantVersion(t, c.Current(), "1 [{1}]"); c.Err() == nil || p.life.Err() == nil {
			t.Errorf("the copy ended with %v, and its source with %v", c.Err(), p.life.Err())
		}
	})
}

func TestSupersededModifyReturnsWithTheLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &puppet{}
		c := p.open(t, record{id: 1})
		results := make(chan Version[shown], 2)
		var tag string
		for range 2 {
			go func() {
				v, _ := c.Modify(t.Context())
				results <- v
			}()
			tag = <-p.tags
		}
		if p.send(batchOf(event.Insert, 2, record{id: 2})); len(results) > 0 {
			t.Error("Modify returned before its batch")
		}
		p.send(event.ChangeEventBatch{LastSeq: 3, Tag: tag})
		wantVersion(t, <-results, "3 [{1} {2}]")
		wantVersion(t, <-results, "3 [{1} {2}]")
	})
}

func BenchmarkUpdate(b *testing.B) {
	for _, n := range []int64{1_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			t := newTable([]event.Order{{Column: "rank"}}, nil, 0, decodeStructs[shown])
			records := make([]record, n)
			for i := range n {
				records[i] = record{i, 1 + rand.Int64N(n)}
			}
			apply := func(change event.ChangeEventBatch) {
				if err := t.apply(&change, time.Time{}); err != nil {
					b.Fatal(err)
				}
				t.freeze()
			}
			apply(batchOf(event.Snapshot, 1, records...))
			for b.Loop() {
				r := &records[rand.Int64N(n)]
				old := rowsOf(*r)
				r.rank = 1 + rand.Int64N(n)
				change := batchOf(event.Update, 2, *r)
				change.Events[0].Old = old
				apply(change)
			}
		})
	}
}
