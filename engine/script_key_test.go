package engine

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// A statement that names its keys must cost the same beside many rows as beside none.
// A scan would copy their text, and would fail on the poisoned division.
func TestStatementByKeyTouchesOnlyItsRows(t *testing.T) {
	// Each process hashes with its own seed, so each of the two partitions gets 1250 rows, give or take 25.
	// That is far from 1024 and 8192, where one more row would double an index.
	const neighbours, textBytes, limit = 2500, 1000, 200_000
	db := scriptOpen(t, Options{Reactors: 2})
	exec := func(sql string, params ...any) Result {
		t.Helper()
		result, err := db.Exec(t.Context(), sql, params...)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		return result
	}
	exec(`CREATE TABLE t (id int, part text, n int, note text, PRIMARY KEY (part, id));
		CREATE MATERIALIZED VIEW v AS SELECT id, sum(n) AS n, max(note) AS note FROM t GROUP BY id;
		INSERT INTO t VALUES (1, 'a', 1, ''), (2, 'a', 1, '')`)
	rows := CSV("id,part,n,note\n")
	for i := range neighbours {
		rows = fmt.Appendf(rows, "%d,a,0,%0*d\n", 10+i, textBytes, i)
	}
	if _, err := db.Write(t.Context(), "t", rows); err != nil {
		t.Fatal(err)
	}
	allocated := func(sql string) (uint64, int) {
		var params []any
		if strings.Contains(sql, "$2") {
			params = []any{1, nil}
		} else if strings.Contains(sql, "$1") {
			params = []any{1}
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		result := exec(sql, params...)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc, result.Statements[len(result.Statements)-1].Count
	}
	if bytes, _ := allocated(`SELECT * FROM t WHERE id = 1`); bytes < neighbours*textBytes {
		t.Fatalf("a scan allocated only %d bytes, so this test would miss one", bytes)
	}
	for _, c := range []struct {
		sql   string
		count int
	}{
		{`SELECT * FROM t WHERE 1 / n > 0 AND id = $1 AND part = 'a'`, 1},
		{`SELECT * FROM t WHERE 1 / n > 0 AND id IN (1, 2, 3) AND part IN ('a', 'b')`, 2},
		{`SELECT * FROM t WHERE 1 / n > 0 AND id = $2 AND part = 'a'`, 0},
		{`SELECT * FROM v WHERE 1 / n > 0 AND id = $1`, 1},
		{`UPDATE t SET n = 2 WHERE 1 / n > 0 AND id = $1 AND part = 'a'`, 1},
		{`UPDATE t SET n = 2 WHERE id = $2 AND part = 'a'`, 0},
		{`INSERT INTO t VALUES (1, 'a') ON CONFLICT (id, part) DO UPDATE SET n = 2 / t.n`, 1},
		{`INSERT INTO t VALUES (3, 'a', 1); SELECT * FROM t WHERE 1 / n > 0 AND id = 3 AND part = 'a'`, 1},
		{`DELETE FROM t WHERE 1 / n > 0 AND 'a' = part AND id = 2`, 1},
	} {
		if bytes, count := allocated(c.sql); bytes > limit || count != c.count {
			t.Errorf("%s: %d rows for %d bytes, want %d rows for under %d", c.sql, count, bytes, c.count, limit)
		}
	}
}
