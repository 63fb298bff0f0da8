package engine

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/internal/thorough"
)

var randomSeeds = flag.Uint64("histories", uint64(thorough.Seeds(3)), "how many random histories to run")

// TestRandomHistories runs each history in several ways. After every step, the views, their queries
// run afresh, and the subscribers' copies must all be as the twin has them.
// To replay one: go test -run RandomHistories/seed=17$ -histories 18.
func TestRandomHistories(t *testing.T) {
	for seed := range *randomSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			steps := newRandomHistory(seed)
			for _, options := range []Options{
				{Reactors: 1},
				{Reactors: 1, alwaysSpread: true, ringSlots: 2},
				{Reactors: 2, ringSlots: 2},
				{Reactors: 2, alwaysSpread: true},
				{Reactors: 5},
				{Reactors: 5, alwaysSpread: true, ringSlots: 2},
			} {
				t.Run(fmt.Sprintf("reactors=%d,spread=%t,slots=%d", options.Reactors, options.alwaysSpread, options.ringSlots), func(t *testing.T) {
					t.Parallel()
					options.Clock = newFakeClock(time.Unix(1e9, 0))
					run := randomRun{T: t, db: scriptOpen(t, options)}
					for i, step := range steps {
						run.place = fmt.Sprintf("seed %d, step %d:\n%.2000s%s %.500s", seed, i, step.sql, step.table, step.csv)
						run.take(step)
						run.check(step)
					}
				})
			}
		})
	}
}

type randomRun struct {
	*testing.T
	db        *DB
	place     string
	relations []twinRelation
	copies    []*randomCopy
}

func (r *randomRun) failf(format string, args ...any) {
	r.Helper()
	r.Fatalf("%s\nat %s", fmt.Sprintf(format, args...), r.place)
}

func (r *randomRun) take(step randomStep) {
	var result Result
	var counts []int
	var err error
	if step.table == "" {
		result, err = r.db.Exec(r.Context(), step.sql)
	} else {
		var written WriteResult
		written, err = r.db.Write(r.Context(), step.table, step.csv, Mode(step.mode))
		counts = append(counts, written.Rows)
	}
	if r.expectCode("the step", err, step.code); err != nil {
		return
	}
	for _, s := range result.Statements {
		if slices.Contains([]string{"INSERT", "UPDATE", "DELETE"}, s.Command) {
			counts = append(counts, s.Count)
		}
	}
	if !slices.Equal(counts, step.counts) {
		r.failf("counts are %v, want %v", counts, step.counts)
	}
	if step.reads != "" {
		r.expectRows(step.reads+" within the transaction", randomCount(result.Rows()), step.rows[step.reads])
	}
	for _, relation := range step.created {
		r.relations = append(r.relations, relation)
		r.subscribe(relation)
		r.subscribe(relation)
	}
	r.subscribe(r.relations[len(r.copies)*7%len(r.relations)]) // one more joins late
}

func (r *randomRun) check(step randomStep) {
	faults := map[string]int{}
	for _, relation := range r.relations {
		name := relation.name
		r.expectQuery("TABLE "+name, step.rows[name])
		if n := step.faults[name]; n > 0 {
			faults[name+"|22012"] = n
			_, err := r.db.Query(r.Context(), relation.query)
			r.expectCode(relation.query, err, "22012")
		} else if relation.query != "" {
			r.expectQuery(relation.query, step.rows[name])
		}
	}
	r.expectQuery("SELECT relation, code FROM viewd.errors", faults)
	for _, c := range r.copies {
		if err := c.catchUp(); err != nil {
			r.failf("%s: %v", c.query, err)
		}
		want := map[string]int{}
		for row, n := range step.rows[c.relation.name] {
			first, _, _ := strings.Cut(row, "|")
			if x, err := strconv.Atoi(first); c.keep(x, err != nil) {
				want[row] = n
			}
		}
		r.expectRows(c.query, c.rows, want)
	}
}

func (r *randomRun) expectCode(what string, err error, want string) {
	r.Helper()
	if failure, _ := errors.AsType[*Error](err); (err != nil || want != "") && (failure == nil || failure.Code != want) {
		r.failf("%s gave %v, want SQLSTATE %q", what, err, want)
	}
}

func (r *randomRun) expectQuery(sql string, want map[string]int) {
	r.Helper()
	rows, err := r.db.Query(r.Context(), sql)
	r.expectCode(sql, err, "")
	r.expectRows(sql, randomCount(rows), want)
}

func (r *randomRun) expectRows(what string, got, want map[string]int) {
	r.Helper()
	if maps.Equal(got, want) {
		return
	}
	all := maps.Clone(got)
	maps.Copy(all, want)
	var wrong []string
	for _, row := range slices.Sorted(maps.Keys(all)) {
		if got[row] != want[row] && len(wrong) < 10 {
			wrong = append(wrong, fmt.Sprintf("%s: has %d, want %d", row, got[row], want[row]))
		}
	}
	r.failf("%s:\n%s", what, strings.Join(wrong, "\n"))
}

// randomRows returns the rows with each value as the twin spells it.
func randomRows(rows Rows) []twinRow {
	columns, out := rows.Columns(), make([]twinRow, rows.Len())
	for row := range out {
		out[row] = make(twinRow, len(columns))
		for c, column := range columns {
			switch {
			case rows.IsNull(row, c):
			case column.Type == "double precision":
				out[row][c] = rows.Float(row, c)
			default:
				out[row][c] = rows.Format(row, c)
			}
		}
	}
	return out
}

func randomCount(rows Rows) map[string]int {
	counts := map[string]int{}
	for _, row := range randomRows(rows) {
		counts[row.String()]++
	}
	return counts
}

// randomFilters test a relation's first column, in each of the ways that a filter can be matched.
var randomFilters = []struct {
	sql  string
	keep func(x int, null bool) bool
}{
	{"%s = 2", func(x int, _ bool) bool { return x == 2 }},
	{"%s > 1", func(x int, _ bool) bool { return x > 1 }},
	{"%s %% 8 = 1", func(x int, _ bool) bool { return x%8 == 1 }},
	{"%s IN (1, 3, 4, 4200)", func(x int, _ bool) bool { return x == 1 || x == 3 || x == 4 || x == 4200 }},
	{"%s < 9 AND %[1]s %% 2 = 0", func(x int, null bool) bool { return !null && x < 9 && x%2 == 0 }},
	{"%s IS NULL OR %[1]s < 3", func(x int, null bool) bool { return null || x < 3 }},
	{"%s IS NULL OR true", func(int, bool) bool { return true }},
}

// randomCopy is a subscriber's copy of its slice. It refuses any event that doesn't fit what it holds.
type randomCopy struct {
	query    string
	relation twinRelation
	keep     func(x int, null bool) bool
	sub      *Subscription
	rows     map[string]int
}

func (r *randomRun) subscribe(relation twinRelation) {
	none, err := r.db.Query(r.Context(), "TABLE "+relation.name+" LIMIT 0")
	r.expectCode(relation.name, err, "")
	filter := randomFilters[len(r.copies)%len(randomFilters)]
	c := &randomCopy{relation: relation, keep: filter.keep}
	c.query = "SUBSCRIBE " + relation.name + " WHERE " + fmt.Sprintf(filter.sql, none.Columns()[0].Name)
	c.sub, err = r.db.Subscribe(r.Context(), c.query)
	r.expectCode(c.query, err, "")
	r.copies = append(r.copies, c)
}

// catchUp applies a snapshot or one commit, which is all that can be waiting.
func (c *randomCopy) catchUp() error {
	changed := map[string]int{} // each key, or row if there is none, and which way it went
	for {
		batch, ok, err := c.sub.TryRecv()
		if _, notice := errors.AsType[*Notice](err); notice {
			continue
		}
		for i := 0; i < len(batch.Events) && err == nil; i++ {
			err = c.apply(batch.Events[i], changed)
		}
		if !ok || err != nil {
			return err
		}
	}
}

func (c *randomCopy) apply(e ChangeEvent, changed map[string]int) error {
	if e.Reset {
		c.rows = map[string]int{}
	}
	old, key := randomRows(e.Old), twinBy(c.relation.key...)
	for i, row := range randomRows(e.Rows) {
		text, weight := row.String(), 1
		identity := text
		if c.relation.key != nil {
			identity = key(row).String()
		}
		switch e.Type {
		case Delete:
			weight = -1
		case Update:
			if c.relation.key == nil || key(old[i]).String() != identity || old[i].String() == text {
				return fmt.Errorf("%s was updated to %s", old[i], row)
			}
			if err := c.add(old[i].String(), -1); err != nil {
				return err
			}
		}
		if before := changed[identity]; before == -weight || before != 0 && c.relation.key != nil {
			return fmt.Errorf("the change is not net: %s comes twice", identity)
		}
		changed[identity] = weight
		if err := c.add(text, weight); err != nil {
			return err
		}
	}
	return nil
}

func (c *randomCopy) add(row string, weight int) error {
	switch c.rows[row] += weight; {
	case c.rows[row] < 0:
		return fmt.Errorf("%s was taken away, but is not held", row)
	case c.rows[row] == 0:
		delete(c.rows, row)
	}
	return nil
}
