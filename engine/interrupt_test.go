package engine

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/views"
)

// endless is a condition on a number that would take many minutes for one row where that is above 0.
func endless(n string) string {
	return "repeat('a', 8000000 * " + n + "::int) LIKE '%' || repeat('a', 400000) || 'b'"
}

func TestDeadlineEndsAStatementWithinOneExpression(t *testing.T) {
	r := newRig(t, Options{})
	r.upsert(item{1, 1, 1})
	for _, sql := range []string{
		"SELECT " + endless("1"),
		"SELECT " + endless("val") + " FROM items",
		"SELECT id FROM items WHERE " + endless("val"),
		"SELECT 1 FROM items a JOIN items b ON a.val < (" + endless("b.val") + ")::int",
		"SELECT 1 FROM items, regexp_split_to_table(repeat('a', 8000000 * val::int), '(a{1,200}){1,5}[bc]')",
		"SELECT max(s) FROM (SELECT string_agg('', '') OVER (ORDER BY i) s FROM generate_series(1, 200000) i) q",
		"INSERT INTO items VALUES (2, 2, (" + endless("1") + ")::int)",
		"UPDATE items SET grp = (" + endless("val") + ")::int",
		"DELETE FROM items WHERE " + endless("val"),
		"DELETE FROM items RETURNING " + endless("val"),
		"CREATE MATERIALIZED VIEW v AS SELECT id FROM items WHERE " + endless("val"),
		"CREATE MATERIALIZED VIEW v AS SELECT id, " + endless("1") + " FROM items",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := r.db.Exec(ctx, sql); codeOfError(err) != sqlerr.QueryCanceled {
			t.Errorf("%s gave %v", sql, err)
		}
		cancel()
	}
	for _, query := range []string{
		"SELECT * FROM items WHERE " + endless("1"),
		"SELECT count(*) FROM items WHERE " + endless("val"),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := r.db.Subscribe(ctx, query); codeOfError(err) != sqlerr.QueryCanceled {
			t.Errorf("subscribing to %s gave %v", query, err)
		}
		cancel()
	}
	r.upsert(item{2, 2, 2})
	r.wantRows("SELECT count(*) FROM items WHERE grp = id", "2")
}

// To share a total among its parameters, planning runs it over no rows.
func TestDeadlineEndsThePlanningOfASharedTotal(t *testing.T) {
	r := newRig(t, Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	query := "SELECT max(n) FROM (SELECT count(*) n FROM items HAVING " + endless("(count(*) + 1)") + ") q WHERE n = $1"
	r.wantCode(errOf(r.db.Subscribe(ctx, query, Params(1))), sqlerr.QueryCanceled)
}

func TestDeadlineEndsAWriteWithinACheckOrAPolicy(t *testing.T) {
	for _, rule := range []string{
		"ALTER TABLE items ADD CHECK (NOT " + endless("val") + ")",
		"CREATE POLICY p ON items USING (NOT " + endless("val") + ")",
	} {
		r := newRig(t, Options{})
		r.exec(rule)
		for _, write := range []func(context.Context) error{
			func(ctx context.Context) error { return errOf(r.db.Exec(ctx, "INSERT INTO items VALUES (1, 1, 1)")) },
			func(ctx context.Context) error { return errOf(r.db.Write(ctx, "items", item{1, 1, 1})) },
		} {
			ctx, cancel := context.WithTimeout(r.as(inGroup(1)), 50*time.Millisecond)
			r.wantCode(write(ctx), sqlerr.QueryCanceled)
			cancel()
		}
		r.upsert(item{2, 2, 0})
		r.wantRows("SELECT id FROM items", "2")
	}
}

func TestFilterTimeEndsItsSubscriberAlone(t *testing.T) {
	for _, query := range []string{
		"SELECT * FROM items WHERE " + endless("val"),
		"SELECT id, " + endless("val") + " FROM items",
		"SELECT count(*) FROM items WHERE " + endless("val"),
	} {
		for _, inSnapshot := range []bool{false, true} {
			if inSnapshot && strings.Contains(query, "count") {
				continue // building a view is part of the request
			}
			r := newRig(t, Options{Limits: Limits{FilterTime: 100 * time.Millisecond}})
			plain := r.subscribe("SELECT * FROM items")
			if inSnapshot {
				r.upsert(item{1, 1, 1})
			}
			costly := r.subscribe(query)
			r.upsert(item{2, 2, 1})
			var err error
			for err == nil {
				_, err = costly.Recv(t.Context())
			}
			r.wantCode(err, sqlerr.QueryCanceled)
			r.wantCurrent(plain, new(replica), "SELECT * FROM items")
		}
	}
}

func TestKeysOfAnAggregateOrAWindowAreBounded(t *testing.T) {
	r := newRig(t, Options{})
	keys := strings.Repeat("id, ", views.MaxColumns) + "id"
	for _, call := range []string{"array_agg(id ORDER BY " + keys + ")", "rank() OVER (ORDER BY " + keys + ")", "rank() OVER (PARTITION BY " + keys + ")"} {
		r.wantCode(errOf(r.db.Query(t.Context(), "SELECT "+call+" FROM items")), sqlerr.TooManyColumns)
	}
}

// Comparing each condition of one arm with each of the other would take minutes.
func TestLongArmsOfAnOrArePlanned(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	r.upsert(item{1, 1, 2})
	arm := func(condition string) string { return strings.Repeat(condition+" AND ", 20000) + condition }
	r.wantRows("SELECT count(*) FROM items a JOIN items b ON "+arm("a.id < b.val")+" OR "+arm("a.id > b.val"), "1")
}

func TestWhatARequestMadeOutlivesItsContext(t *testing.T) {
	const join = "SELECT a.id, b.grp, b.val FROM items a JOIN items b ON a.val < b.val + 1"
	r := newRig(t, Options{})
	r.upsert(item{1, 1, 1})
	ctx, cancel := context.WithCancel(r.as(inGroup(1)))
	r.must(errOf(r.db.Subscribe(ctx, join))) // which ends with ctx, but its temporary view serves the next
	sub, err := r.db.Subscribe(r.as(inGroup(1)), join)
	r.must(err)
	if views := r.db.Stats().TemporaryViews; views != 1 {
		t.Fatalf("there are %d temporary views", views)
	}
	r.must(errOf(r.db.Exec(WithCaller(ctx, &Caller{Admin: true}), "CREATE MATERIALIZED VIEW v AS "+join)))
	cancel()

	r.upsert(item{2, 2, 2})
	r.wantRows("SELECT count(*) FROM v", "3")
	r.wantCurrent(sub, new(replica), join)
}
