package ring0

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"testing"
	"unsafe"
)

func holdsPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return holdsPointers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsPointers(field.Type) {
				return true
			}
		}
		return false
	default:
		return t.Kind() > reflect.Complex128
	}
}

// Both types lie in memory that the garbage collector takes for bytes, so a pointer in either would dangle.
func TestRefsAndSlotsAreOneCacheLineWithoutPointers(t *testing.T) {
	for _, typ := range []reflect.Type{reflect.TypeFor[NotificationRef](), reflect.TypeFor[NotificationSlot]()} {
		if typ.Size() != 64 || holdsPointers(typ) {
			t.Errorf("%v is %d bytes; holds pointers: %t", typ, typ.Size(), holdsPointers(typ))
		}
	}
}

func isAligned[T any](p *T) bool { return uintptr(unsafe.Pointer(p))%64 == 0 }

func TestRingSlotsAreAligned(t *testing.T) {
	for asked, want := range map[int]int{1: 1, 2: 2, 3: 4, 8: 8, 100: 128, 4096: 4096} {
		ring, got := newNotificationRing(asked), 0
		for ; ring.hasRoom(); got++ {
			if ref := ring.claim(); !isAligned(ref) {
				t.Fatalf("a ring of %d has a slot at %p", asked, ref)
			}
		}
		if got != want {
			t.Errorf("a ring of %d holds %d refs, want %d", asked, got, want)
		}
	}
}

func TestEachSourceSlotHasItsOwnCacheLine(t *testing.T) {
	pool, seen := newPool(t, Config{Reactors: 3}), map[*NotificationSlot]bool{}
	for id := range uint32(20) {
		source := pool.NewSource(id, "source", nil)
		for reactor := range 3 {
			slot := &source.slots[reactor]
			if !isAligned(slot) || seen[slot] {
				t.Fatalf("the slot at %p is out of line, or shared", slot)
			}
			seen[slot] = true
		}
	}
}

func TestRefsAreHiddenUntilPublished(t *testing.T) {
	ring, taken := newNotificationRing(2), 0
	count := func(*NotificationRef) { taken++ }
	for ring.hasRoom() {
		ring.claim()
	}
	if ring.drain(count); taken != 0 || ring.hasRoom() || ring.depth() != 2 {
		t.Fatalf("before publishing, took %d at a depth of %d", taken, ring.depth())
	}
	ring.publish()
	if ring.drain(count); taken != 2 || !ring.hasRoom() || ring.depth() != 0 {
		t.Fatalf("after publishing, took %d and left %d", taken, ring.depth())
	}
}

func TestRingKeepsOrderAndLosesNothing(t *testing.T) {
	const refs = 50_000
	nth := func(i uint64) NotificationRef { return NotificationRef{Seq: i, selection: [3]uint64{i, -i, ^i}} }
	for _, slots := range []int{1, 2, 64} {
		t.Run(fmt.Sprint(slots, " slots"), func(t *testing.T) {
			ring := newNotificationRing(slots)
			var producer sync.WaitGroup
			producer.Go(func() {
				for i := range uint64(refs) {
					for !ring.hasRoom() {
						ring.publish()
						runtime.Gosched()
					}
					if *ring.claim() = nth(i); i%7 == 0 {
						ring.publish()
					}
				}
				ring.publish()
			})
			for next := uint64(0); next < refs; runtime.Gosched() {
				ring.drain(func(ref *NotificationRef) {
					if *ref != nth(next) && !t.Failed() {
						t.Errorf("ref %d is %+v", next, *ref)
					}
					next++
				})
			}
			producer.Wait()
		})
	}
}
