package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// Each condition is planned as a threshold. Wrapped in IS TRUE it is a plain join and filter, which is its twin.
func TestThresholdsAgreeWithPlainJoins(t *testing.T) {
	t.Parallel()
	conditions := []string{
		"val > (SELECT avg(val) FROM heap)",
		"(SELECT max(val) FROM heap WHERE heap.id = 1) >= i.val + 1",
		"val < (SELECT avg(val) FROM items o WHERE o.grp = i.grp)",
		"val::text >= (SELECT min(val::text) FROM heap h WHERE h.grp = i.grp)",
		"val / 2.0 <= ANY (SELECT val FROM heap)",
	}
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			r := newRig(t, Options{Reactors: 1 + int(seed%3), alwaysSpread: seed%2 == 0})
			for v, condition := range conditions {
				r.exec(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS SELECT val FROM items i WHERE %s", v, condition))
				if plan := spellRows(r.query(fmt.Sprint("EXPLAIN v", v))); !strings.Contains(plan, "Threshold") {
					t.Fatalf("%s is planned as %s", condition, plan)
				}
			}
			for range 150 {
				var sql strings.Builder
				for range 1 + random.IntN(5) {
					id, grp, val := random.IntN(15), random.IntN(4), random.IntN(12)
					row := fmt.Sprintf("(id, grp, val) VALUES (%d, nullif(%d, 0), nullif(%d, 0));", id, grp, val)
					sql.WriteString([]string{
						fmt.Sprintf("DELETE FROM items WHERE id = %d; INSERT INTO items %s", id, row),
						"INSERT INTO heap " + row,
						fmt.Sprintf("DELETE FROM heap WHERE grp IS NULL OR grp = %d; DELETE FROM items WHERE val = %d;", grp, val),
					}[random.IntN(5)/2])
				}
				r.exec(sql.String())
				for v, condition := range conditions {
					want := spellRows(r.query("SELECT val FROM items i WHERE (" + condition + ") IS TRUE"))
					r.wantRows(fmt.Sprint("TABLE v", v), want)
				}
			}
		})
	}
}
