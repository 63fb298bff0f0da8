package ring1

import (
	"cmp"
	"slices"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// A filter or a projection fails in two ways. A row that fails does so wherever it appears, so leaving it out keeps a copy whole.
// A batch that is abandoned loses rows that would pass in another, so the subscription must end before it is sent that commit.

// worst returns the first error, or rather one that abandoned a batch.
func worst(errs ...error) error {
	first := cmp.Or(errs...)
	if first != nil {
		if i := slices.IndexFunc(errs, sqlerr.IsAbandoned); i >= 0 {
			return errs[i]
		}
	}
	return first
}

func rowNotice(err error) *sqlerr.Error {
	return sqlerr.From(err).Within("the filter or select list failed on a row, which was left out")
}

func errAbandoned(err error) error {
	return sqlerr.From(err).Within("the filter or select list was given up")
}

// survives deals with a failure, or nil, that the subscriber has met, and reports whether it is to go on.
// It is news unless the dispatcher has told of it. It needs taking, and neither the gate nor mu.
func (o *Outbox) survives(err error, isNews bool) bool {
	switch {
	case err == nil:
	case sqlerr.IsAbandoned(err):
		o.Cancel(errAbandoned(err))
		return false
	case isNews:
		o.tell(rowNotice(err))
	}
	return true
}

// fail deals with a failure that the dispatcher has met. No outbox can leave its group during a commit,
// so one that was abandoned is referred to the members, who each end if they do no better.
func (next *draft) fail(err error, now int64) {
	switch g := next.group; {
	case !sqlerr.IsAbandoned(err):
		notice := rowNotice(err)
		for _, outbox := range g.members {
			outbox.tell(notice)
		}
	case g.feed.history.volatile: // they would have nothing to read the commit from
		for _, outbox := range g.members {
			outbox.Close(errAbandoned(err))
		}
	default:
		next.referred, g.cost = true, &cost{until: now + (100 * longestHold).Microseconds(), worked: &worked{}}
	}
}
