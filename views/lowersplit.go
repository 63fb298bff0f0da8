package views

import (
	"slices"

	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/types"
)

// This file turns a join on alternatives, an OR or the elements of an array, into joins that an index can serve.

// maxArms bounds the joins that one OR becomes, each of which stores both sides.
const maxArms = 16

// link is how well an index can serve the conditions of a join.
type link int

const (
	noLink link = iota
	rangeLink
	equalLink
)

func bestLink(left, right flow, conditions []*scalar.Expr) link {
	_, byArms := bestOr(left, right, conditions)
	return max(linkOf(left, right, conditions), byArms)
}

// linkOf doesn't look into ORs.
func linkOf(left, right flow, conditions []*scalar.Expr) link {
	l, r, m := idsOf(left.ids), idsOf(right.ids), matchOn(left, right, conditions)
	switch {
	case len(m.rest) < len(conditions), slices.ContainsFunc(m.rest, func(e *scalar.Expr) bool { return isMembership(e, l, r) }):
		return equalLink
	case len(bestInequalities(m.rest, l, r)) > 0:
		return rangeLink
	}
	return noLink
}

// isSearchable reports whether an index can serve a condition between some columns and the others that it reads.
func isSearchable(e *scalar.Expr, columns ids) bool {
	return bestLink(flow{ids: columns}, flow{ids: readBy(e).without(columns)}, []*scalar.Expr{e}) != noLink
}

// isMembership reports whether a condition looks for a value of one side in an array of the other.
func isMembership(e *scalar.Expr, left, right ids) bool {
	value, elements, ok := e.AsMembership()
	return ok && (splits(value, elements.Args[0], left, right) || splits(value, elements.Args[0], right, left))
}

// bestOr returns the position of the OR that is best split, and the weakest link among its arms; or else noLink.
func bestOr(left, right flow, conditions []*scalar.Expr) (at int, best link) {
	var isOutside func(*scalar.Expr) bool
	for i, e := range conditions {
		if e.Op != scalar.OpOr || len(e.Args) > maxArms {
			continue
		}
		if isOutside == nil {
			isOutside = among(conditions)
		}
		var links []link
		for _, arm := range e.Args {
			// What is checked outside the OR as well gains nothing. An arm that only filters the sides wastes no pair.
			own := slices.DeleteFunc(arm.Conjuncts(), isOutside)
			if lastJoining(left, right, own) >= 0 {
				links = append(links, linkOf(left, right, own))
			}
		}
		if len(links) > 0 && slices.Min(links) > best {
			at, best = i, slices.Min(links)
		}
	}
	return at, best
}

// lastJoining returns the position of the last condition that needs both sides, or -1.
func lastJoining(left, right flow, conditions []*scalar.Expr) int {
	for i, e := range slices.Backward(conditions) {
		if !idsOf(left.ids).covers(e) && !idsOf(right.ids).covers(e) {
			return i
		}
	}
	return -1
}

// filterSides checks on each side the conditions that need no more than it, and returns the others.
// They may be what keeps a key from failing.
func filterSides(left, right flow, conditions []*scalar.Expr) (_, _ flow, joining []*scalar.Expr) {
	toLeft, rest := request{conditions: conditions}.pushDown(idsOf(left.ids).covers)
	toRight, rest := rest.pushDown(idsOf(right.ids).covers)
	return left.filter(toLeft), right.filter(toRight), rest.conditions
}

// joinArms is a union of one join for each arm of the OR at a position. A pair comes from the first arm that it meets.
func (p *planner) joinArms(left, right flow, conditions []*scalar.Expr, at int, needs ids) flow {
	left, right = left.share(), right.share()
	before, after := conditions[:at:at], conditions[at+1:]
	var arms []flow
	for _, arm := range conditions[at].Args {
		// What follows the arm's last joining condition is checked only on pairs, as it is written.
		own := arm.Conjuncts()
		end := lastJoining(left, right, own) + 1
		if end == 0 {
			end = len(own)
		}
		l, r, joining := filterSides(left, right, slices.Concat(before, own[:end]))
		arms = append(arms, p.joinOnce(l, r, slices.Concat(joining, own[end:], after), needs).only(needs))
		before = append(before, mustCompose("$1 IS NOT TRUE", arm))
	}
	return keyByPair(p.unite(arms[0], arms[1:]...), left, right)
}

// joinElements joins on the membership at a position, as an equality with each distinct element of the array.
func (p *planner) joinElements(left, right flow, conditions []*scalar.Expr, at int, needs ids) flow {
	value, elements, _ := conditions[at].AsMembership()
	l, r, before := filterSides(left, right, conditions[:at])
	owner := &l
	if !splits(elements.Args[0], value, idsOf(l.ids), idsOf(r.ids)) {
		owner = &r
	}
	added := []int{p.newColumn("element", elements.Columns[0].Type), p.newColumn("ordinality", types.Bigint.Type())}
	equal := mustCompose("$1 = $2", value, p.ref(added[0]))
	conditions = slices.Concat(before, []*scalar.Expr{equal}, conditions[at+1:])

	f, args := p.compute(*owner, elements.Args)
	kept, keptAt := wanted(idsOf(needs, readBy(conditions...), idsOf(l.ids).within(idsOf(r.ids))), f.ids, f.positions(f.ids))
	spread := newExpand(f.node, keptAt, elements, args, types.Pick(p.columns, added))
	*owner = flow{siteIf(elements.Columns[0].Type != elements.Args[0].Type.Elem(), spread, f.ids), slices.Concat(kept, added)}
	return keyByPair(p.joinPairs(l, r, matchOn(l, r, conditions), needs), left, right)
}

// keyByPair declares the key of a flow that has each pair of left and right rows once at most.
func keyByPair(f, left, right flow) flow {
	if l, r := left.key(), right.key(); l != nil && r != nil {
		key := slices.Concat(l, idsOf(r).without(idsOf(l)))
		if at := f.positions(key); !slices.Contains(at, -1) {
			f.node.shape().Key = at
		}
	}
	return f
}
