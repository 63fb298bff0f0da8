package engine

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/viewd-db/viewd/internal/thorough"
)

var tenantSeeds = flag.Int("tenant-seeds", thorough.Seeds(30), "how many random histories of tenants and policies to run")

// A value says whose it is: its hundreds are its row's tenant, and its tens the row's owner.
// So any value in any result, even of an aggregate, can be held to the policies.

type claimsTwin struct{ tenant, user int64 } // 0 is a missing claim

func (c claimsTwin) caller() *Caller {
	var claims []string
	if c.tenant > 0 {
		claims = append(claims, fmt.Sprintf(`"tenant": "t%d", "tenants": ["t%[1]d", "t%d"]`, c.tenant, c.tenant+1))
	}
	if c.user > 0 {
		claims = append(claims, fmt.Sprintf(`"user": %d`, c.user))
	}
	names := []string{"docs"}
	return &Caller{Read: names, Write: names, Query: true, Claims: []byte("{" + strings.Join(claims, ",") + "}")}
}

// policyTwin is a policy, and what it means.
type policyTwin struct {
	sql   string
	holds func(c claimsTwin, tenant, owner int64) bool
}

func (p policyTwin) isRestrictive() bool { return strings.HasPrefix(p.sql, "AS RESTRICTIVE") }

var policyTwins = []policyTwin{
	{"USING (tenant = claim('tenant'))", func(c claimsTwin, t, _ int64) bool { return t == c.tenant }},
	{"USING (tenant || '' = claim('tenant'))", func(c claimsTwin, t, _ int64) bool { return t == c.tenant }},
	{"USING (claims() -> 'tenants' ? tenant)", func(c claimsTwin, t, _ int64) bool { return c.tenant > 0 && (t == c.tenant || t == c.tenant+1) }},
	{"USING (tenant = claim('tenant') AND owner = claim('user')::int)", func(c claimsTwin, t, o int64) bool { return t == c.tenant && o == c.user }},
	{"USING (tenant = claim('tenant') AND 6 / (owner - 1) > 0)", func(c claimsTwin, t, o int64) bool { return t == c.tenant && o > 1 }},
	{"AS RESTRICTIVE USING (owner <= claim('user')::int)", func(c claimsTwin, _, o int64) bool { return o <= c.user }},
}

// sightTwin is the policies in force, by their places in policyTwins, and a caller's claims.
type sightTwin struct {
	policies []int
	claims   claimsTwin
}

func (s sightTwin) allows(value int64) (allowed bool) {
	for _, p := range s.policies {
		holds := policyTwins[p].holds(s.claims, value/100, value/10%10)
		if policyTwins[p].isRestrictive() && !holds {
			return false
		}
		allowed = allowed || holds && !policyTwins[p].isRestrictive()
	}
	return allowed
}

// tenantQueries have a value in each column that is named val. In the last ones, only hidden rows can fail.
var tenantQueries = []string{
	"SELECT * FROM docs",
	"SELECT id, val FROM docs WHERE val % 10 >= $1",
	"SELECT * FROM docs ORDER BY val DESC, id LIMIT 3",
	"SELECT id, val FROM docs ORDER BY id LIMIT 2 OFFSET $1",
	"SELECT count(*), max(val) AS val FROM docs",
	"SELECT min(val) AS val, sum(val) FROM docs WHERE owner = $1",
	"SELECT owner, max(val) AS val FROM docs GROUP BY ROLLUP (owner)",
	"SELECT DISTINCT ON (owner) val FROM docs ORDER BY owner, val",
	"SELECT id, lag(val) OVER (ORDER BY id) AS val FROM docs",
	"SELECT a.id, b.val FROM docs a LEFT JOIN docs b ON b.id = a.id + 1",
	"SELECT id, (SELECT max(val) FROM docs b WHERE b.owner = a.owner) AS val FROM docs a WHERE a.owner = $1",
	"SELECT * FROM docs WHERE 1 / (tenant <> 't9')::int > 0",
	"SELECT max(val / (tenant <> 't9')::int) AS val FROM docs",
}

// tenantWatcher is a subscriber, with all the sights that it has had.
type tenantWatcher struct {
	sub    *Subscription
	query  string
	params []any
	sights []tenure
	rows   map[string]int
}

// tenure is a sight, which holds for the commits from first to last.
type tenure struct {
	sightTwin
	first, last uint64
}

func (w *tenantWatcher) sight() sightTwin { return w.sights[len(w.sights)-1].sightTwin }

// see ends the present tenure with one commit, and starts the next with another.
func (w *tenantWatcher) see(next sightTwin, last, first uint64) {
	if len(w.sights) > 0 {
		w.sights[len(w.sights)-1].last = last
	}
	w.sights = append(w.sights, tenure{next, first, 1<<64 - 1})
}

func valuesIn(rows Rows) (values []int64) {
	for c, column := range rows.Columns() {
		for row := 0; row < rows.Len() && column.Name == "val"; row++ {
			if !rows.IsNull(row, c) {
				values = append(values, rows.Int(row, c))
			}
		}
	}
	return values
}

// apply checks each value of a batch against the sights of its commit, and brings the copy up to date.
func (w *tenantWatcher) apply(b ChangeEventBatch) error {
	for _, e := range b.Events {
		for _, value := range append(valuesIn(e.Old), valuesIn(e.Rows)...) {
			if !slices.ContainsFunc(w.sights, func(t tenure) bool { return t.first <= e.Seq && b.FirstSeq <= t.last && t.allows(value) }) {
				return fmt.Errorf("%s: a %v of commit %d has %d, though the sights were %v", w.query, e.Type, e.Seq, value, w.sights)
			}
		}
		if e.Reset {
			w.rows = map[string]int{}
		}
		weight := 1
		if e.Type == Delete {
			weight = -1
		}
		countTexts(w.rows, e.Old, -1)
		countTexts(w.rows, e.Rows, weight)
	}
	return nil
}

// countTexts leaves out the hidden columns, which a plain query lacks.
func countTexts(counts map[string]int, rows Rows, weight int) map[string]int {
	shown := len(slices.DeleteFunc(rows.Columns(), func(c Column) bool { return c.Hidden }))
	for _, row := range scriptRows(rows) {
		row = strings.Join(strings.Split(row, " | ")[:shown], " | ")
		if counts[row] += weight; counts[row] == 0 {
			delete(counts, row)
		}
	}
	return counts
}

// tenantWorld is one random history.
type tenantWorld struct {
	rig
	*rand.Rand
	policies []int
	watchers []*tenantWatcher
}

func newTenantWorld(t *testing.T, seed int) *tenantWorld {
	w := &tenantWorld{rig: newRig(t, Options{Reactors: 1 + seed%2}), Rand: rand.New(rand.NewPCG(uint64(seed), 9)), policies: []int{0}}
	w.exec(`CREATE TABLE docs (id int PRIMARY KEY, tenant text, owner int, val bigint);
		INSERT INTO docs VALUES (99, 't9', 1, 910); CREATE POLICY p0 ON docs ` + policyTwins[0].sql)
	return w
}

func (w *tenantWorld) claims() claimsTwin { return claimsTwin{w.Int64N(4), w.Int64N(4)} }

type doc struct {
	ID         int
	Tenant     string
	Owner, Val int64
}

func (w *tenantWorld) doc() doc {
	tenant, owner := 1+w.Int64N(3), 1+w.Int64N(3)
	return doc{w.IntN(20), fmt.Sprint("t", tenant), owner, tenant*100 + owner*10 + w.Int64N(10)}
}

func (w *tenantWorld) statement() string {
	d := w.doc()
	const returning = " RETURNING val"
	switch w.IntN(6) {
	case 0:
		return fmt.Sprintf("DELETE FROM docs WHERE id %% 10 = %d", d.ID%9) + returning
	case 1:
		return fmt.Sprintf("UPDATE docs SET tenant = '%s', owner = %d, val = %d WHERE id BETWEEN %d AND %[4]d + 2", d.Tenant, d.Owner, d.Val, d.ID) + returning
	}
	return fmt.Sprintf(`INSERT INTO docs VALUES (%d, '%s', %d, %d)
		ON CONFLICT (id) DO UPDATE SET tenant = excluded.tenant, owner = excluded.owner, val = excluded.val`, d.ID, d.Tenant, d.Owner, d.Val) + returning
}

// writeAsTenant checks that a write shows and changes only what its caller may see.
func (w *tenantWorld) writeAsTenant() {
	sight, before := sightTwin{w.policies, w.claims()}, w.query("SELECT id, val FROM docs")
	var rows Rows
	var err error
	if ctx := w.as(sight.claims.caller()); w.IntN(2) == 0 {
		rows, err = w.db.Query(ctx, w.statement())
	} else {
		_, err = w.db.Write(ctx, "docs", w.doc(), Mode(WriteMode(w.IntN(3))))
	}
	if code := codeOfError(err); code != "42501" && code != "23505" {
		w.must(err)
	}
	values := valuesIn(rows)
	for row := range countTexts(countTexts(map[string]int{}, before, -1), w.query("SELECT id, val FROM docs"), 1) {
		var id, value int64
		w.must(errOf(fmt.Sscanf(row, "%d | %d", &id, &value)))
		values = append(values, value)
	}
	if at := slices.IndexFunc(values, func(v int64) bool { return !sight.allows(v) }); at >= 0 {
		w.Fatalf("a writer with %v reached %d", sight, values[at])
	}
}

// togglePolicy creates or drops one, in a commit that also has rows.
func (w *tenantWorld) togglePolicy() (seq uint64) {
	p := w.IntN(len(policyTwins))
	sql := fmt.Sprintf("CREATE POLICY p%d ON docs %s", p, policyTwins[p].sql)
	if at := slices.Index(w.policies, p); at >= 0 {
		sql, w.policies = fmt.Sprintf("DROP POLICY p%d ON docs", p), slices.Delete(slices.Clone(w.policies), at, at+1)
	} else {
		w.policies = append(slices.Clip(w.policies), p)
	}
	return w.exec(sql + ";" + w.statement())
}

func (w *tenantWorld) watch(query string) *tenantWatcher {
	watcher := &tenantWatcher{query: query}
	if strings.Contains(query, "$1") {
		watcher.params = []any{w.IntN(4)}
	}
	w.open(watcher, Overflow([]OverflowStrategy{Conflate, Lossless}[w.IntN(2)]), Buffer(1+w.IntN(4)), BatchRows(1+w.IntN(8)))
	return watcher
}

// open subscribes with new claims, or sometimes the same.
func (w *tenantWorld) open(watcher *tenantWatcher, options ...SubscribeOption) {
	sight := sightTwin{w.policies, w.claims()}
	if watcher.sights != nil && w.IntN(2) == 0 {
		sight = watcher.sight()
	}
	watcher.sights = nil
	watcher.see(sight, 0, 0)
	watcher.sub = w.subscribeAs(sight.claims.caller(), watcher.query, append(options, Params(watcher.params...))...)
}

// receive takes up to n batches. A notice fails the test, as no row that a tenant may see fails.
func (w *tenantWorld) receive(watcher *tenantWatcher, n int) {
	for ; n > 0; n-- {
		b, ok, err := watcher.sub.TryRecv()
		if w.must(err); !ok {
			return
		}
		w.must(watcher.apply(b))
	}
}

// wantRight checks a watcher's copy, and its query run once, against an admin's query over the rows that the twin allows.
func (w *tenantWorld) wantRight(watcher *tenantWatcher) {
	watcher.sub.Resume()
	w.receive(watcher, 1<<30)
	allowed := slices.DeleteFunc(valuesIn(w.query("SELECT val FROM docs")), func(v int64) bool { return !watcher.sight().allows(v) })
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(allowed), "[]"), " ", ",")
	want, err := w.db.Query(w.Context(), "WITH docs AS (SELECT * FROM docs WHERE val = ANY('{"+list+"}')) "+watcher.query, watcher.params...)
	w.must(err)
	once, err := w.db.Query(w.as(watcher.sight().claims.caller()), watcher.query, watcher.params...)
	if w.must(err); spellRows(once) != spellRows(want) || !maps.Equal(watcher.rows, countTexts(map[string]int{}, want, 1)) {
		w.Fatalf("%s with %v: the copy is %v and a query gives %s, want %s", watcher.query, watcher.sight(), watcher.rows, spellRows(once), spellRows(want))
	}
}

func (w *tenantWorld) step() {
	watcher := w.watchers[w.IntN(len(w.watchers))]
	switch n := w.IntN(20); {
	case n < 5:
		w.exec(w.statement())
	case n < 8:
		w.writeAsTenant()
	case n < 9:
		seq := w.togglePolicy()
		for _, each := range w.watchers {
			each.see(sightTwin{w.policies, each.sight().claims}, seq-1, seq)
		}
	case n < 11:
		claims := w.claims()
		w.must(watcher.sub.Reauthorize(w.as(claims.caller())))
		watcher.see(sightTwin{w.policies, claims}, w.db.Seq(), w.db.Seq())
	case n < 13 && watcher.params != nil:
		watcher.params = []any{w.IntN(4)}
		w.must(watcher.sub.Modify(w.Context(), "", watcher.params...))
	case n < 14:
		watcher.sub.Pause()
	case n < 15:
		w.wantRight(watcher)
		watcher.sub.Cancel()
		w.exec(w.statement())
		w.open(watcher, ResumeFrom(watcher.sub.Position()))
	case n < 17:
		w.wantRight(watcher)
	default:
		w.receive(watcher, 1+w.IntN(3))
	}
}

func TestNoBatchHoldsAnotherTenantsValue(t *testing.T) {
	t.Parallel()
	for seed := range *tenantSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newTenantWorld(t, seed)
			for range 4 {
				query := tenantQueries[w.IntN(len(tenantQueries))]
				w.watchers = append(w.watchers, w.watch(query), w.watch(query)) // which may share a view
			}
			for range 250 {
				w.step()
			}
			for _, watcher := range w.watchers {
				w.wantRight(watcher)
			}
		})
	}
}

// Here commits and readers go on while subscriptions are being rebound. What they got is checked afterwards.
func TestPoliciesChangeUnderWritersAndReaders(t *testing.T) {
	t.Parallel()
	w := newTenantWorld(t, 1)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	received := make([][]ChangeEventBatch, len(tenantQueries))
	for i, query := range tenantQueries {
		watcher := &tenantWatcher{query: strings.ReplaceAll(query, "$1", "2")}
		w.open(watcher, BatchRows(2))
		w.watchers = append(w.watchers, watcher)
		running.Go(func() {
			for b, err := watcher.sub.Recv(ctx); err == nil; b, err = watcher.sub.Recv(ctx) {
				received[i] = append(received[i], b)
			}
		})
	}
	writer := &tenantWorld{Rand: rand.New(rand.NewPCG(2, 9))}
	running.Go(func() {
		for ctx.Err() == nil {
			_, _ = w.db.Exec(ctx, writer.statement()) // it fails only when it is stopped
		}
	})
	for range 60 {
		seq := w.togglePolicy()
		for _, each := range w.watchers {
			each.see(sightTwin{w.policies, each.sight().claims}, seq-1, seq)
		}
	}
	stop()
	running.Wait()
	for i, watcher := range w.watchers {
		for _, b := range received[i] {
			w.must(watcher.apply(b))
		}
		if watcher.sub.Metrics().Notices > 0 {
			t.Errorf("%s got a notice", watcher.query)
		}
		w.wantRight(watcher)
	}
}
