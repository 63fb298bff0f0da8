package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// joinsOfOneIndex all look items up by grp, and some look up a view that is replaced under them.
var joinsOfOneIndex = []string{
	"SELECT a.id, b.id AS other, b.val FROM items a JOIN items b ON a.grp = b.grp",
	"SELECT i.id, h.val FROM items i JOIN heap h ON h.grp = i.grp",
	"SELECT i.val, h.id FROM items i FULL JOIN heap h ON h.grp = i.grp",
	"SELECT id FROM items WHERE grp IN (SELECT grp FROM heap)",
	"SELECT i.id, s.val FROM items i JOIN large s ON s.grp = i.grp",
	"SELECT s.id, h.val FROM large s LEFT JOIN heap h ON h.grp = s.grp",
}

func TestViewsThatShareIndexesStayRight(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			r := newRig(t, Options{Reactors: 1 + int(seed%3), alwaysSpread: seed%2 == 0})
			replace := func() string {
				return fmt.Sprintf(`CREATE OR REPLACE MATERIALIZED VIEW large AS SELECT id, grp, val FROM items WHERE val > %d;`, random.IntN(5))
			}
			r.exec(replace())
			live, shared := map[int]bool{}, false
			for step := range 120 {
				var sql strings.Builder
				for range 1 + random.IntN(4) {
					id, grp, val, view := random.IntN(12), random.IntN(5), random.IntN(8), random.IntN(len(joinsOfOneIndex))
					switch action := random.IntN(14); {
					case action < 4:
						fmt.Fprintf(&sql, "INSERT INTO items (id, grp, val) VALUES (%d, nullif(%d, 0), %d) ON CONFLICT (id) DO UPDATE SET grp = excluded.grp, val = excluded.val;", id, grp, val)
					case action < 7:
						fmt.Fprintf(&sql, "INSERT INTO heap (id, grp, val) VALUES (%d, nullif(%d, 0), %d);", id%3, grp, val%2)
					case action < 9:
						fmt.Fprintf(&sql, "DELETE FROM items WHERE id = %d; DELETE FROM heap WHERE grp = %d;", id, grp)
					case action == 9:
						sql.WriteString(replace())
					case action == 10:
						fmt.Fprintf(&sql, "ALTER TABLE items ADD IF NOT EXISTS extra%d int;", step)
					case live[view] && action == 11:
						live[view] = false
						fmt.Fprintf(&sql, "DROP MATERIALIZED VIEW v%d;", view)
					case !live[view]:
						live[view] = true
						fmt.Fprintf(&sql, "CREATE MATERIALIZED VIEW v%d AS %s;", view, joinsOfOneIndex[view])
					}
				}
				r.exec(sql.String())
				for view, query := range joinsOfOneIndex {
					if live[view] {
						r.wantRows(fmt.Sprintf("(TABLE v%d EXCEPT ALL %s) UNION ALL (%[2]s EXCEPT ALL TABLE v%[1]d)", view, query), "")
						shared = shared || strings.Contains(spellRows(r.query(fmt.Sprint("EXPLAIN v", view))), "Shared index")
					}
				}
				if t.Failed() {
					t.Fatalf("after %s", sql.String())
				}
			}
			if !shared {
				t.Error("no index was ever shared")
			}
		})
	}
}

func TestViewOverAgedStreamKeepsItsOwnIndex(t *testing.T) {
	r := newRig(t, Options{StreamBytes: 1})
	const join = " AS SELECT s.id, i.val FROM s JOIN items i ON i.id = s.id"
	r.exec("CREATE STREAM s (id bigint); CREATE MATERIALIZED VIEW early" + join)
	r.exec("INSERT INTO s VALUES (1)")
	r.exec("CREATE MATERIALIZED VIEW late" + join)
	r.upsert(item{1, 0, 10})
	r.wantRows("TABLE early", "1,10")
	r.wantRows("TABLE late", "")
}
