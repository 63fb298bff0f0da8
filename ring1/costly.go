package ring1

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/scalar"
)

// cost is the record of a group whose filter or projection has lately been slow. It needs the gate.
//
// One slow piece of work may only have been preempted. So a group is referred, which leaves its commits for its
// members to work out in their own time, after several in a row that, without the slowest, overspend DispatcherConfig.WorkBudget.
type cost struct {
	strikes int
	over    time.Duration
	most    time.Duration // the slowest piece's share of over
	until   int64         // the commits' time at which the dispatcher tries again; 0 if it is not referred
	worked  *worked       // set while it is
}

const (
	// A piece of work is slow if it takes longer than these allow.
	workPerPiece, workPerRow = 20 * time.Microsecond, 500 * time.Nanosecond
	strikesToRefer           = 3
	// firstChecked is the rows of a change's first piece. Each further piece has four times as many.
	firstChecked = 4
	// longestHold is how long the dispatcher works on one change for one group, which is then referred at once.
	longestHold = 50 * time.Millisecond
)

// brake returns what gives the group's work up after some time, or nil if it has none to speak of.
func (g *group) brake(limit time.Duration) scalar.Brake {
	if g.filter.Ring1 == nil && !g.projection.computes() {
		return nil
	}
	return quota.Time(limit)
}

// spend records a piece of work, and reports whether the group is now referred.
func (g *group) spend(took time.Duration, rows int, now int64) bool {
	if g.feed.history.volatile { // its members would have nothing to read the commits from
		return false
	}
	budget, over := g.feed.dispatcher.config.WorkBudget, took-workPerPiece-time.Duration(rows)*workPerRow
	if over <= 0 && budget > 0 {
		g.cost = nil
		return false
	}
	if g.cost == nil {
		g.cost = &cost{}
	}
	c := g.cost
	c.strikes, c.over, c.most = c.strikes+1, c.over+over, max(c.most, over)
	if budget > 0 && (c.strikes < strikesToRefer || c.over-c.most <= budget) {
		return false
	}
	*c = cost{until: now + max(time.Second, 100*c.over).Microseconds(), worked: &worked{}}
	return true
}

// check runs a group's Ring 1 predicate and its projection on a change, unless the group is referred.
func (d *Dispatcher) check(next *draft, c batch.Change, m *match, size int, now int64) {
	g := next.group
	if next.referred = next.referred || g.cost != nil && now < g.cost.until; next.referred {
		return
	}
	limit := min(longestHold, d.config.WorkLimit)
	if g.feed.history.volatile {
		limit = d.config.WorkLimit
	}
	var failure error
	sels, start, brake := m.sels, time.Now(), g.brake(limit)
	spend := func(rows int) {
		before := start
		start = time.Now()
		next.referred = g.spend(start.Sub(before), rows, now)
	}
	if rest := g.filter.Ring1; rest != nil {
		for s, rows := range [...]*batch.Batch{oldSide: c.Old, newSide: c.New} {
			sels[s] = nil
			for left, n := m.sels[s], firstChecked; len(left) > 0; left, n = left[min(n, len(left)):], 4*n {
				piece := left[:min(n, len(left))]
				var err error
				sels[s], err = rest.Select(rows, piece, sels[s], brake)
				failure = worst(failure, err)
				if spend(len(piece)); next.referred {
					return
				}
			}
		}
	}
	if rows := len(sels[oldSide]) + len(sels[newSide]); rows > 0 && g.projection.computes() {
		failure = worst(failure, g.projection.add(&next.commit, c, sels[oldSide], sels[newSide], size, brake))
		spend(rows)
	} else if rows > 0 {
		d.addPicked(next, c, sels[oldSide], sels[newSide], size)
	}
	if failure != nil {
		next.fail(failure, now)
	}
}

// worked is the commits that members of a referred group have lately worked out, so that the others need not.
type worked struct {
	mu      sync.Mutex
	commits []workedCommit // ascending
	size    int
}

type workedCommit struct {
	commit
	err error
}

const maxWorkedBytes = 4 << 20

// commitOf is group.commitOf. Members that want the same commit wait for the one that works it out. W may be nil.
func (w *worked) commitOf(g *group, e *entry) (commit, error) {
	if w == nil {
		return g.commitOf(e)
	}
	w.mu.Lock()
	at, found := slices.BinarySearchFunc(w.commits, e.seq, func(c workedCommit, seq uint64) int { return cmp.Compare(c.last, seq) })
	if !found && at < len(w.commits) { // a straggler must not hold up the rest
		w.mu.Unlock()
		return g.commitOf(e)
	}
	defer w.mu.Unlock()
	if found {
		return w.commits[at].commit, w.commits[at].err
	}
	c, err := g.commitOf(e)
	w.commits, w.size = append(w.commits, workedCommit{c, err}), w.size+c.size+queuedCommitBytes
	for len(w.commits) > 1 && w.size > maxWorkedBytes {
		w.size -= w.commits[0].size + queuedCommitBytes
		w.commits[0], w.commits = workedCommit{}, w.commits[1:]
	}
	return c, err
}
