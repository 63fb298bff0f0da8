package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/filter"
	"github.com/viewd-db/viewd/internal/quota"
	"github.com/viewd-db/viewd/internal/request"
)

// In these tests a row's tenant is its grp.
const ownItems = `CREATE POLICY own ON items USING (grp = claim('grp')::bigint)`

// inGroup returns a caller of one tenant, with all grants on the rig's relations and on a view v.
func inGroup(grp int) *Caller {
	names := []string{"items", "heap", "ticks", "v"}
	return &Caller{Read: names, Write: names, Query: true, Claims: fmt.Appendf(nil, `{"sub": "user %d", "grp": %[1]d}`, grp)}
}

func (r rig) as(caller *Caller) context.Context { return WithCaller(r.Context(), caller) }

func (r rig) subscribeAs(caller *Caller, query string, options ...SubscribeOption) *Subscription {
	r.Helper()
	sub, err := r.db.Subscribe(r.as(caller), query, options...)
	r.must(err)
	return sub
}

func (r rig) wantRowsAs(caller *Caller, sql, want string) {
	r.Helper()
	rows, err := r.db.Query(r.as(caller), sql)
	if r.must(err); spellRows(rows) != want {
		r.Fatalf("%s gave %q, want %q", sql, spellRows(rows), want)
	}
}

// newTenantRig has a row of tenant 1 and a row of tenant 2 in items, which is protected.
func newTenantRig(t *testing.T, options Options) rig {
	r := newRig(t, options)
	r.exec(ownItems + `; INSERT INTO items VALUES (1, 1, 10), (2, 2, 0)`)
	return r
}

// errOf drops a call's result.
func errOf[T any](_ T, err error) error { return err }

func TestEveryVerbIsHeldToTheGrants(t *testing.T) {
	r := newRig(t, onDisk(t))
	ignore := func(context.Context, ChangeEvent) error { return nil }
	for _, caller := range []*Caller{nil, {Read: []string{"heap", "viewd.registry"}, Write: []string{"heap"}, Query: true}} {
		ctx, db := r.as(caller), r.db
		for verb, err := range map[string]error{
			"Exec":           errOf(db.Exec(ctx, "DELETE FROM items")),
			"Query":          errOf(db.Query(ctx, "SELECT * FROM items")),
			"Write":          errOf(db.Write(ctx, "items", item{})),
			"Write to none":  errOf(db.Write(ctx, "nothing", item{})),
			"Subscribe":      errOf(db.Subscribe(ctx, "SUBSCRIBE items")),
			"projected":      errOf(db.Subscribe(ctx, "SELECT id + 1 FROM items")),
			"with a view":    errOf(db.Subscribe(ctx, "SELECT * FROM heap WHERE id IN (SELECT id FROM items)")),
			"system view":    errOf(db.Subscribe(ctx, "SUBSCRIBE viewd.relations")),
			"Block":          errOf(db.Subscribe(ctx, "SUBSCRIBE heap", Overflow(Block))),
			"Durable":        errOf(db.Subscribe(ctx, "SUBSCRIBE items", Durable("d"))),
			"SubscribeFunc":  errOf(db.SubscribeFunc(ctx, "SUBSCRIBE items", ignore)),
			"SubscribeLive":  errOf(SubscribeLive[item](ctx, db, "SUBSCRIBE items")),
			"FollowRegistry": errOf(db.FollowRegistry(ctx, "mirror")),
			"SyncSource":     errOf(db.SyncSource(ctx, "shop")),
			"Backup":         errOf(db.Backup(ctx, io.Discard)),
			"Checkpoint":     db.Checkpoint(ctx),
		} {
			if codeOfError(err) != "42501" {
				t.Errorf("%s gave %v, want SQLSTATE 42501", verb, err)
			}
		}
	}
	reader := &Caller{Read: []string{"items"}}
	r.wantCode(errOf(r.db.Subscribe(r.as(reader), "SELECT count(*) FROM items")), "42501")
	r.wantCode(errOf(r.db.Subscribe(r.as(reader), "SUBSCRIBE items", Where("id IN (SELECT id FROM heap)"))), "0A000")
	r.wantBatches(r.subscribeAs(reader, "SELECT id FROM items WHERE val > 0 ORDER BY val LIMIT 3"), "snapshot")
	r.wantRows("SELECT name FROM viewd.durable_subscriptions", "")
}

func TestOnlyThoseWhoCouldSeeARowHearOfIt(t *testing.T) {
	for _, query := range []string{"SUBSCRIBE items", "SELECT id, grp, val + 0 FROM items", "SELECT * FROM items ORDER BY id LIMIT 5", "SELECT a.* FROM items a JOIN items b USING (id)"} {
		r := newTenantRig(t, Options{})
		one, two, three := r.subscribeAs(inGroup(1), query), r.subscribeAs(inGroup(2), query), r.subscribeAs(inGroup(3), query)
		r.wantBatches(one, "snapshot 1,1,10")
		r.wantBatches(two, "snapshot 2,2,0")
		r.wantBatches(three, "snapshot")

		r.exec("UPDATE items SET grp = 2, val = 11 WHERE id = 1")
		r.wantBatches(one, "delete 1,1,10")
		r.wantBatches(two, "insert 1,2,11")
		r.exec("DELETE FROM items WHERE id = 2")
		r.wantBatches(one)
		r.wantBatches(two, "delete 2,2,0")
		r.wantBatches(three)
	}
}

func TestNoNoticeTellsOfAHiddenRow(t *testing.T) {
	r := newTenantRig(t, Options{})
	r.exec(`CREATE MATERIALIZED VIEW v AS SELECT id, grp, 10 / (val - 7) AS val FROM items;
		CREATE POLICY own ON v USING (grp = claim('grp')::bigint AND 1 / (id - 3) < 9);
		ALTER POLICY own ON items USING (grp::text = claim('grp'))`) // which Ring 0 can't check
	open := func() (subs []*Subscription) {
		for _, query := range []string{"SUBSCRIBE items WHERE 10 / val > 0", "SELECT 10 / val FROM items", "SELECT sum(10 / val) FROM items", "SUBSCRIBE v", "SELECT sum(1 / val) FROM v"} {
			subs = append(subs, r.subscribeAs(inGroup(1), query))
		}
		return append(subs, r.subscribeAs(inGroup(1), "SUBSCRIBE items", Expr("10 % val == 0")))
	}
	before, admin := open(), r.subscribe("SUBSCRIBE v")
	r.exec("INSERT INTO items VALUES (3, 2, 0), (4, 2, 7), (5, 2, 100)")
	for i, sub := range append(before, open()...) {
		if _, _, err := sub.TryRecv(); err != nil || sub.Metrics().Notices > 0 {
			t.Errorf("subscription %d got a notice: %v", i, err)
		}
	}
	if admin.Metrics().Notices != 1 {
		t.Error("an admin was not told that the view has errors")
	}
}

func TestTenThousandTenantsAreInTheIndex(t *testing.T) {
	t.Parallel()
	const tenants = 10_000
	r := newRig(t, Options{})
	r.exec(ownItems)
	for views, query := range []string{"SUBSCRIBE items WHERE val > 0", "SELECT * FROM items ORDER BY val LIMIT 3"} {
		subs := make([]*Subscription, tenants)
		for grp := range subs {
			subs[grp] = r.subscribeAs(inGroup(grp), query, SkipSnapshot())
		}
		before := r.db.Stats()
		r.upsert(item{int64(views), 77, 1})
		after := r.db.Stats()
		// Ring 0 names a row once for each filter that it lets the row through to.
		if refs, offers := after.Refs-before.Refs, after.Offers-before.Offers; refs != 1 || offers != 1 || after.TemporaryViews != views {
			t.Errorf("%s: a row cost %d refs and %d offers, with %d temporary views", query, refs, offers, after.TemporaryViews)
		}
		r.wantBatches(subs[77], fmt.Sprintf("insert %d,77,1", views))
		for _, sub := range subs {
			sub.Cancel()
		}
	}
}

// The index scans only the filters that have no equality, so a policy costs what the caller's own equality would.
func TestAPolicyMakesTheFilterThatAnEqualityWould(t *testing.T) {
	r := newRig(t, Options{})
	r.exec("CREATE TABLE t (tenant text, org int, team varchar(8), val int); CREATE POLICY p ON t USING (false)")
	filterOf := func(ctx context.Context, where string) *filter.Filter {
		q := r.db.newSubscribed("SUBSCRIBE t WHERE "+where, new(request.Subscribe))
		target, err := q.target(r.db.access(ctx, callerOf(ctx), *r.db.catalog.Load()), nil)
		r.must(err)
		return target.filter
	}
	caller := &Caller{Read: []string{"t"}, Claims: []byte(`{"tenant": "a", "org": 7, "teams": ["x", "y"], "app": {"team": "z"}}`)}
	for policy, plain := range map[string]string{
		"tenant = claim('tenant')":                            "tenant = 'a'",
		"tenant = claim('tenant') OR claim('role') = 'staff'": "tenant = 'a'",
		"org = claim('org')::int OR tenant = claim('tenant')": "(org = 7 OR tenant = 'a')",
		"claims() -> 'teams' ? team":                          "team IN ('x', 'y')",
		"team = claims() #>> '{app,team}'":                    "team = 'z'",
	} {
		r.exec("ALTER POLICY p ON t USING (" + policy + ")")
		if got := filterOf(r.as(caller), "val > 1"); got.Ring1 != nil || got.Key() != filterOf(r.Context(), plain+" AND val > 1").Key() {
			t.Errorf("%s does not make the filter %s", policy, plain)
		}
	}
}

func TestAChangedPolicyTakesEffectInItsCommit(t *testing.T) {
	r := newTenantRig(t, Options{})
	plain, paused := r.subscribeAs(inGroup(1), "SUBSCRIBE items"), r.subscribeAs(inGroup(1), "SUBSCRIBE items")
	total, unmoved := r.subscribeAs(inGroup(1), "SELECT sum(val) FROM items"), r.subscribeAs(inGroup(2), "SUBSCRIBE items")
	lossless := r.subscribeAs(inGroup(1), "SUBSCRIBE items", Overflow(Lossless))
	changes := r.subscribeAs(inGroup(1), "SUBSCRIBE items", SkipSnapshot())
	for _, sub := range []*Subscription{plain, paused, lossless} {
		r.wantBatches(sub, "snapshot 1,1,10")
	}
	r.wantBatches(total, "snapshot 10")
	r.wantBatches(unmoved, "snapshot 2,2,0")
	paused.Pause()

	r.upsert(item{1, 1, 11})
	r.exec("ALTER POLICY own ON items USING (grp = 2); INSERT INTO items VALUES (3, 1, 30), (4, 2, 40)")
	r.wantBatches(plain, "snapshot 2,2,0 4,2,40")
	r.wantBatches(total, "snapshot 40")
	r.wantBatches(unmoved, "insert 4,2,40")
	r.wantBatches(lossless, "update 1,1,10 to 1,1,11", "snapshot 2,2,0 4,2,40")
	r.wantBatches(changes, "update 1,1,10 to 1,1,11", "insert 4,2,40")

	r.upsert(item{3, 1, 31})
	paused.Resume()
	r.wantBatches(paused, "snapshot 2,2,0 4,2,40")
	r.exec("DROP POLICY own ON items")
	r.wantBatches(plain, "snapshot")
	r.exec("ALTER TABLE items DISABLE ROW LEVEL SECURITY")
	r.wantBatches(total, "snapshot 82")
	r.exec(ownItems)
	r.wantBatches(total, "snapshot 42")
	r.exec("DROP TABLE items")
	r.wantBatches(total, (&ClosedError{Reason: "dropped"}).Error())
}

func TestAModifyThatWaitsIsHeldToANewPolicy(t *testing.T) {
	r := newTenantRig(t, Options{})
	sub := r.subscribeAs(inGroup(1), "SUBSCRIBE items WHERE val > $1", Params(100))
	r.wantBatches(sub, "snapshot")
	r.must(sub.Modify(r.Context(), "wider", -1)) // the subscription's caller counts, not this context's
	r.exec("ALTER POLICY own ON items USING (grp = 2)")
	if b, _, err := sub.TryRecv(); err != nil || b.Tag != "wider" || spellEvents(b.Events...) != "snapshot 2,2,0" {
		t.Fatalf("got %q with tag %q: %v", spellEvents(b.Events...), b.Tag, err)
	}
	r.must(sub.Modify(r.Context(), "", 0))
	r.wantBatches(sub, "delete 2,2,0")
}

func TestReauthorize(t *testing.T) {
	for _, query := range []string{"SUBSCRIBE items", "SELECT * FROM items ORDER BY id LIMIT 5", "SELECT * FROM items WHERE claim('grp') > '' UNION ALL SELECT * FROM heap"} {
		r := newTenantRig(t, Options{})
		sub := r.subscribeAs(inGroup(1), query)
		r.wantBatches(sub, "snapshot 1,1,10")

		renewed := inGroup(1)
		renewed.Claims = []byte(`{"grp": 1, "exp": 2}`)
		r.upsert(item{3, 1, 30})
		r.must(sub.Reauthorize(r.as(renewed)))
		r.wantBatches(sub, "insert 3,1,30")

		r.must(sub.Reauthorize(r.as(inGroup(2))))
		r.upsert(item{4, 1, 40})
		r.wantBatches(sub, "snapshot 2,2,0")
		r.must(sub.Reauthorize(r.as(&Caller{Admin: true, Claims: renewed.Claims})))
		r.wantBatches(sub, "snapshot 1,1,10 2,2,0 3,1,30 4,1,40")

		r.upsert(item{5, 1, 50})
		r.wantCode(sub.Reauthorize(r.as(&Caller{Read: []string{"heap"}, Query: true})), "42501")
		r.wantCode(errOfRecv(sub), "42501")
		if stats := r.db.Stats(); stats.Subscriptions != 0 {
			t.Errorf("%d subscriptions are left", stats.Subscriptions)
		}
	}
	r := newTenantRig(t, Options{})
	for _, sub := range []*Subscription{
		r.subscribeAs(&Caller{Admin: true}, "SUBSCRIBE items", Overflow(Block)),
		r.subscribe("SUBSCRIBE items"), r.subscribe("SUBSCRIBE items WHERE id = $1", Params(2)), r.subscribe("SUBSCRIBE items", Durable("d")),
	} {
		r.must(sub.Reauthorize(r.Context()))
		r.wantCode(sub.Reauthorize(r.as(inGroup(1))), "42501")
		r.wantCode(errOfRecv(sub), "42501")
	}
}

func errOfRecv(sub *Subscription) error {
	_, _, err := sub.TryRecv()
	return err
}

func TestAHandleNamesThePolicyInForce(t *testing.T) {
	for _, query := range []string{"SUBSCRIBE items", "SELECT * FROM items ORDER BY id LIMIT 5"} {
		r := newTenantRig(t, Options{})
		sub := r.subscribeAs(inGroup(1), query)
		r.wantBatches(sub, "snapshot 1,1,10")
		from := ResumeFrom(sub.Position())
		r.exec("INSERT INTO items VALUES (3, 1, 30), (4, 2, 40)")
		r.wantBatches(r.subscribeAs(inGroup(1), query, from), "insert 3,1,30")
		r.wantBatches(r.subscribeAs(inGroup(2), query, from), "snapshot 2,2,0 4,2,40")

		r.exec("CREATE POLICY large ON items AS RESTRICTIVE USING (val > 10)")
		r.wantBatches(r.subscribeAs(inGroup(1), query, from), "snapshot 3,1,30")
		r.wantCode(errOf(r.db.Subscribe(r.as(inGroup(1)), query, from, Overflow(Lossless))), "72000")
		r.wantBatches(sub, "snapshot 3,1,30")
		r.exec("DELETE FROM items WHERE id > 2")
		r.wantBatches(r.subscribeAs(inGroup(1), query, ResumeFrom(sub.Position())), "delete 3,1,30")
	}
}

func TestWriteIsHeldToThePolicies(t *testing.T) {
	r := newTenantRig(t, Options{})
	write := func(mode WriteMode, rows ...item) (WriteResult, error) {
		return r.db.Write(r.as(inGroup(1)), "items", rows, Mode(mode))
	}
	_, err := write(ModeInsert, item{3, 1, 0}, item{2, 2, 0}) // the policy comes before the key
	if r.wantCode(err, "42501"); !strings.HasPrefix(err.Error(), "row 2") {
		t.Errorf("%v doesn't name the row", err)
	}
	r.wantCode(errOf(write(ModeUpsert, item{2, 1, 5})), "42501")
	r.wantCode(errOf(write(ModeUpsert, item{1, 2, 5})), "42501")
	r.must(errOf(write(ModeUpsert, item{1, 1, 11}, item{3, 1, 30})))
	if result, err := write(ModeDelete, item{ID: 2}, item{ID: 3}); err != nil || result.Rows != 1 {
		t.Errorf("%d rows were deleted, want 1: %v", result.Rows, err)
	}
	r.wantRows("SELECT * FROM items", "1,1,11 2,2,0")
}

func TestEachCallerHasItsOwnIdempotencyKeys(t *testing.T) {
	r := newRig(t, Options{})
	for _, claims := range []string{`{"sub": "a", "v": 1}`, `{"sub": "a", "v": 2}`, `{"sub": "a", "iss": "x"}`, `{"v": 1, "exp": 1}`, `{"v": 1, "exp": 2}`, `{"v": 2}`,
		`{"sub": "", "v": 1}`, `{"sub": "", "v": 2}`, `{"sub": null, "v": 1}`, `{"sub": null, "v": 2}`, `{"sub": 7, "v": 1}`, `{"sub": 7, "v": 2}`} {
		caller := &Caller{Write: []string{"heap"}, Claims: []byte(claims)}
		r.must(errOf(r.db.Write(r.as(caller), "heap", item{}, IdempotencyKey("k"))))
	}
	r.write("heap", item{}, IdempotencyKey("k"))
	r.wantRows("SELECT count(*) FROM heap", "10")
}

func TestADurableNameIsItsCreators(t *testing.T) {
	options := onDisk(t)
	r := newTenantRig(t, options)
	sub := r.subscribeAs(inGroup(1), "SUBSCRIBE items", Durable("feed"))
	r.wantBatches(sub, "snapshot 1,1,10")
	r.must(sub.Ack(sub.Position().Seq))
	r.must(sub.Reauthorize(r.as(inGroup(1))))
	r.exec("INSERT INTO items VALUES (3, 1, 30), (4, 2, 40)")
	r = r.reopen(options)

	r.wantCode(errOf(r.db.Subscribe(r.as(inGroup(2)), "SUBSCRIBE items", Durable("feed"))), "42501")
	r.wantCode(errOf(r.db.Exec(r.as(inGroup(2)), "DROP SUBSCRIPTION feed")), "42501")
	if _, err := r.db.Exec(r.as(inGroup(2)), "DROP SUBSCRIPTION fees"); codeOfError(err) != "42704" || strings.Contains(err.Error(), "feed") {
		t.Errorf("a near miss gave %v", err)
	}
	r.wantRowsAs(inGroup(2), "SHOW SUBSCRIPTIONS", "")
	sub = r.subscribeAs(inGroup(1), "SUBSCRIBE items", Durable("feed"))
	r.wantBatches(sub, "insert 3,1,30")

	r.exec("ALTER POLICY own ON items USING (true)")
	if err := errOfRecv(sub); !errors.Is(err, ErrLagged) {
		t.Errorf("a change of its rows gave the consumer %v", err)
	}
	r.wantCode(errOf(r.db.Subscribe(r.as(inGroup(1)), "SUBSCRIBE items", Durable("feed"))), "72000")
	r.must(errOf(r.db.Exec(r.as(inGroup(1)), "DROP SUBSCRIPTION feed")))

	r = newTenantRig(t, Options{})
	for n := range maxDurablesEach {
		r.subscribeAs(inGroup(1), "SUBSCRIBE items", Durable(fmt.Sprint("d", n)))
	}
	r.wantCode(errOf(r.db.Subscribe(r.as(inGroup(1)), "SUBSCRIBE items", Durable("more"))), "54000")
	r.subscribeAs(inGroup(2), "SUBSCRIBE items", Durable("more"))
}

func TestPoliciesOutliveARestartAndARestore(t *testing.T) {
	options := onDisk(t)
	r := newTenantRig(t, options)
	r.exec(`CREATE POLICY "A b" ON items AS RESTRICTIVE FOR SELECT USING (false); CREATE POLICY own ON heap USING (true)`)
	r.exec(`ALTER POLICY "A b" ON items USING (val >= 0); DROP TABLE heap`)
	want := spellRows(r.query("SHOW POLICIES"))
	check := func(r rig) {
		r.wantRows("SHOW POLICIES", want)
		r.wantRowsAs(inGroup(2), "SELECT * FROM items", "2,2,0")
		r.exec("CREATE TABLE heap (id int); INSERT INTO heap VALUES (1)")
		r.wantRowsAs(inGroup(2), "SELECT * FROM heap", "")
		r.exec("DROP TABLE heap")
	}
	r = r.reopen(options)
	check(r)
	r.must(r.db.Checkpoint(t.Context()))
	r = r.reopen(options)
	check(r)

	var backup bytes.Buffer
	r.must(errOf(r.db.Backup(t.Context(), &backup)))
	restored := onDisk(t)
	r.must(errOf(Restore(restored.Dir, &backup)))
	check(r.reopen(restored))
}

func TestAccessByMembership(t *testing.T) {
	r := newRig(t, Options{})
	r.exec(`CREATE TABLE members (grp bigint, person text, PRIMARY KEY (grp, person));
		CREATE MATERIALIZED VIEW v AS SELECT m.person, i.* FROM items i JOIN members m USING (grp);
		CREATE POLICY own ON v USING (person = claim('sub'));
		INSERT INTO items VALUES (1, 7, 10), (2, 8, 20)`)
	sub := r.subscribeAs(inGroup(1), "SELECT id FROM v")
	r.wantBatches(sub, "snapshot")
	r.exec("INSERT INTO members VALUES (7, 'user 1'), (8, 'user 2')")
	r.wantBatches(sub, "insert 1")
	r.exec("DELETE FROM members")
	r.wantBatches(sub, "delete 1")
}

func TestTenantsShareTheWindowsOfAStream(t *testing.T) {
	r := newRig(t, Options{})
	r.exec(`CREATE STREAM v (grp bigint, ts timestamptz, WATERMARK FOR ts AS ts); CREATE POLICY own ON v USING (grp = claim('grp')::bigint)`)
	const query = "SELECT count(*) FROM TUMBLE(v, ts, INTERVAL '1 day') GROUP BY window_end EMIT ON WINDOW CLOSE"
	subs := map[string]*Subscription{"2": r.subscribeAs(inGroup(1), query), "1": r.subscribeAs(inGroup(2), query), "": r.subscribeAs(inGroup(3), query)}
	r.exec("INSERT INTO v VALUES (1, '2020-01-01'), (1, '2020-01-01'), (2, '2020-01-01'), (3, '2020-01-03')")
	// A row that a policy refuses moves no watermark.
	r.wantCode(errOf(r.db.Exec(r.as(inGroup(1)), "INSERT INTO v VALUES (2, '2020-02-01')")), "42501")
	for want, sub := range subs {
		var counts []string
		for b, ok, _ := sub.TryRecv(); ok; b, ok, _ = sub.TryRecv() {
			for _, e := range b.Events {
				counts = append(counts, spellRows(e.Rows))
			}
		}
		if got := strings.Join(counts, ""); got != want {
			t.Errorf("a tenant counted %q, want %q", got, want)
		}
	}
	if views := r.db.Stats().TemporaryViews; views != 1 {
		t.Errorf("there are %d temporary views, want 1", views)
	}
}

func TestASourceIsHiddenButForWhatItFeeds(t *testing.T) {
	r := newRig(t, newUpstream().options(Options{}))
	r.exec(`CREATE SOURCE shop FROM fake FOR TABLES (a); CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM a`)
	r.must(errOf(r.db.SyncSource(r.as(inGroup(1)), "shop")))
	r.wantCode(errOf(r.db.SyncSource(r.as(&Caller{Read: []string{"items"}}), "shop")), "42501")
	for _, err := range []error{errOf(r.db.SyncSource(r.as(inGroup(1)), "shops")), errOf(r.db.Exec(r.as(&Caller{Write: []string{"a"}}), "DELETE FROM a"))} {
		if err == nil || strings.Contains(err.Error(), `"shop"`) {
			t.Errorf("got %v, want an error that doesn't name the source", err)
		}
	}
}

func TestAChangedPolicyKeepsASubscriptionOnItsAllowance(t *testing.T) {
	r := newTenantRig(t, Options{})
	ctx := quota.WithAllowance(r.as(inGroup(1)), &quota.Allowance{Subscriptions: 1, TemporaryViews: 1})
	sub, err := r.db.Subscribe(ctx, "SELECT count(*) FROM items")
	r.must(err)
	r.exec("ALTER POLICY own ON items USING (true)")
	r.wantBatches(sub, "snapshot 2")
	r.wantCode(errOf(r.db.Subscribe(ctx, "SUBSCRIBE items")), "53400")
	sub.Cancel()
	r.must(errOf(r.db.Subscribe(ctx, "SELECT max(id) FROM items")))
}

// BenchmarkPolicyChange is a change that gives 10,000 subscribers another filter.
func BenchmarkPolicyChange(b *testing.B) {
	db, err := Open(Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	_, err = db.Exec(b.Context(), "CREATE TABLE items (grp bigint, val bigint);"+ownItems)
	for grp := 0; grp < 10_000 && err == nil; grp++ {
		_, err = db.Subscribe(WithCaller(b.Context(), inGroup(grp)), "SUBSCRIBE items")
	}
	for n := 0; err == nil && b.Loop(); n++ {
		_, err = db.Exec(b.Context(), fmt.Sprintf("ALTER POLICY own ON items USING (grp = claim('grp')::bigint AND val > %d)", n))
	}
	if err != nil {
		b.Fatal(err)
	}
}
