package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/engine"
)

// These compare the cost of a one-row change under each operator at two sizes of its state.
const (
	smallState, largeState = 100_000, 1_000_000
	changesPerRound        = 5000
)

// item is a row of the table t. There are ten rows for each k, and ten values of g. The table u has every other k.
type item struct {
	ID, K, G int64
	V        float64
}

const operatorTables = `
	CREATE TABLE t (id bigint PRIMARY KEY, k bigint, g bigint, v double precision);
	CREATE TABLE u (k bigint PRIMARY KEY, w bigint);
	INSERT INTO t SELECT i, i / 10, i % 10, i * 7919 % 1000003 FROM generate_series(0, $1::bigint - 1) i;
	INSERT INTO u SELECT k, k % 7 FROM generate_series(0, $1::bigint / 10, 2) k`

var operatorCases = []struct {
	name, query string
	// appends says that the change is a new last row, since one in the middle would rightly change the rest.
	appends bool
}{
	{name: "filter", query: "SELECT id, v * 2 AS twice FROM t WHERE v > 500000"},
	{name: "join", query: "SELECT id, v, w FROM t JOIN u USING (k)"},
	{name: "outer-join", query: "SELECT id, v, w FROM t FULL JOIN u USING (k)"},
	{name: "anti-join", query: "SELECT id, v FROM t WHERE k NOT IN (SELECT k FROM u)"},
	{name: "band-join", query: "SELECT a.id, b.id AS near, a.v - b.v AS gap FROM t a JOIN t b ON a.g = b.g AND b.id BETWEEN a.id + 1 AND a.id + 15"},
	{name: "interval-join", query: "SELECT id, v, w FROM t LEFT JOIN u ON id BETWEEN u.k * 10 AND u.k * 10 + w"},
	{name: "range-exists", query: "SELECT id, v FROM t WHERE NOT EXISTS (SELECT FROM t b WHERE b.g = t.g AND b.v > t.v)"},
	{name: "or-join", query: "SELECT id, v, w FROM t JOIN u ON u.k IN (t.k, t.k + g)"},
	{name: "array-join", query: "SELECT id, v, w FROM t JOIN u ON u.k = ANY (ARRAY[t.k, t.k + g])"},
	{name: "subquery", query: "SELECT k, (SELECT max(v) FROM t WHERE t.k = u.k) AS high FROM u"},
	{name: "threshold", query: "SELECT id, v FROM t WHERE v > (SELECT avg(v) FROM t)"},
	{name: "aggregate", query: "SELECT g, count(*) AS n, sum(v) AS total, min(v) AS low, stddev(v) AS spread FROM t GROUP BY g"},
	{name: "distinct", query: "SELECT g, count(DISTINCT v) AS kinds FROM t GROUP BY g"},
	{name: "percentile", query: "SELECT g, percentile_cont(0.5) WITHIN GROUP (ORDER BY v) AS middle, last(id ORDER BY v) AS top FROM t GROUP BY g"},
	{name: "rollup", query: "SELECT g, k, sum(v) AS total FROM t GROUP BY ROLLUP (g, k)"},
	{name: "except", query: "SELECT v FROM t EXCEPT ALL SELECT k FROM u"},
	{name: "unnest", query: "SELECT id, x FROM t, unnest(ARRAY[v, k]) x"},
	{name: "top", query: "SELECT id, v FROM t ORDER BY v, id LIMIT 1000 OFFSET 50000"},
	{name: "top-per-group", query: "SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY g ORDER BY v, id) AS place FROM t) s WHERE place <= 10"},
	{name: "leaderboard", query: "SELECT id, rank() OVER (ORDER BY v DESC) FROM t ORDER BY v DESC, id LIMIT 10"},
	{name: "moving-window", query: "SELECT id, lag(v) OVER w, sum(v) OVER (w ROWS 5 PRECEDING) FROM t WINDOW w AS (PARTITION BY g ORDER BY id)"},
	{name: "running-window", query: "SELECT id, rank() OVER w, sum(v) OVER w FROM t WINDOW w AS (ORDER BY id)", appends: true},
}

func operatorBenchmarks() (list []benchmark) {
	for _, c := range operatorCases {
		list = append(list, benchmark{"operator/" + c.name, "itself at a tenth of the rows", "changes/cpu-s", 0.5, func(rounds int) (_ figures, err error) {
			var sides [2]round
			for i, rows := range [...]int{largeState, smallState} {
				db, openErr := openOperator(c.query, rows)
				if openErr != nil {
					return figures{}, openErr
				}
				defer func() { err = errors.Join(err, checkView(db, "result", c.query), db.Close()) }()
				sides[i] = oneRowChanges(db, rows, c.appends)
			}
			return compare(rounds, sides[0], sides[1])
		}})
	}
	return list
}

func openOperator(query string, rows int) (*engine.DB, error) {
	db, err := engine.Open(engine.Options{})
	if err != nil {
		return nil, err
	}
	if _, err = db.Exec(context.Background(), operatorTables, rows); err == nil {
		_, err = db.Exec(context.Background(), "CREATE MATERIALIZED VIEW result AS "+query)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func oneRowChanges(db *engine.DB, rows int, appends bool) round {
	random, next := rand.New(rand.NewPCG(9, 0)), int64(rows)
	return timed(changesPerRound, func() error {
		for range changesPerRound {
			id := random.Int64N(int64(rows))
			if appends {
				id, next = next, next+1
			}
			row := item{id, id / 10, id % 10, float64(random.IntN(1_000_000))}
			if _, err := db.Write(context.Background(), "t", row, engine.Mode(engine.ModeUpsert)); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkView holds the view that was maintained against its query run from scratch.
func checkView(db *engine.DB, view, query string) error {
	var lines [2][]string
	for i, sql := range [...]string{"SELECT * FROM " + view, query} {
		rows, err := db.Query(context.Background(), sql)
		if err != nil {
			return err
		}
		values := make([]string, len(rows.Columns()))
		for row := range rows.Len() {
			for column := range values {
				values[column] = rows.Format(row, column)
			}
			lines[i] = append(lines[i], strings.Join(values, "|"))
		}
		slices.Sort(lines[i])
	}
	if len(lines[0]) == 0 || !slices.Equal(lines[0], lines[1]) {
		return fmt.Errorf("the %d rows of the view %s are not its query's %d", len(lines[0]), view, len(lines[1]))
	}
	return nil
}
