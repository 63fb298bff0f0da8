package views

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/types"
)

var planSchema = schemaOf("a b c", types.Integer, types.Integer, types.Integer)

func TestPlanKnowsItsShape(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT 1":        "key []",
		"VALUES (1), (2)": "bag",
		"SELECT a FROM stream UNION ALL VALUES (1)":              "bag",
		"SELECT a FROM stream UNION ALL SELECT b FROM stream":    "bag, append-only",
		"SELECT l.a FROM keyed l LEFT JOIN keyed r ON l.b = r.a": "key [0]",
		"SELECT c, a FROM keyed WHERE b > 0":                     "key [1]",
		"SELECT b FROM keyed":                                    "bag",
		"SELECT a / 2 FROM keyed":                                "bag",
		"SELECT b, c, a FROM pairs":                              "key [2 0]",
		"SELECT a, c FROM pairs":                                 "bag",
		"SELECT * FROM bag":                                      "bag",
		"SELECT a FROM keyed ORDER BY b":                         "key [0]",

		"SELECT a + 1 FROM stream WHERE b > 0":       "bag, append-only",
		"SELECT count(*) FROM stream":                "key []",
		"SELECT max(c), b FROM stream GROUP BY b":    "key [1]",
		"SELECT b % 2, c FROM bag GROUP BY c, b % 2": "key [1 0]",
		"SELECT b FROM bag GROUP BY b, c":            "bag",
		"SELECT DISTINCT b, c FROM bag":              "key [0 1]",

		"SELECT n, b FROM (SELECT b, count(*) AS n FROM bag GROUP BY b) s": "key [1]",

		// A side keeps its key if its rows meet at most one of the other's.
		"SELECT l.a, r.c FROM keyed l JOIN keyed r ON l.b = r.a":               "key [0]",
		"SELECT l.c, r.a FROM keyed l JOIN keyed r ON l.a = r.b + 1":           "key [1]",
		"SELECT r.a FROM keyed l JOIN keyed r ON l.a = r.a":                    "key [0]",
		"SELECT r.a FROM keyed l JOIN keyed r ON l.b = r.a":                    "bag",
		"SELECT l.a FROM keyed l JOIN keyed r ON l.b = r.a / 2":                "bag",
		"SELECT l.a, r.a FROM keyed l JOIN keyed r ON l.b = r.b":               "key [0 1]",
		"SELECT l.a FROM keyed l JOIN pairs r ON l.b = r.a":                    "bag",
		"SELECT l.a FROM keyed l JOIN pairs r ON l.b = r.a AND l.c = r.b":      "key [0]",
		"SELECT l.a FROM keyed l JOIN bag r ON l.a = r.a":                      "bag",
		"SELECT l.a FROM keyed l JOIN (SELECT max(a) FROM bag) r ON l.b = max": "key [0]",
		"SELECT l.a FROM stream l JOIN stream r ON l.a = r.a":                  "bag, append-only",
		"SELECT l.a FROM stream l JOIN keyed r ON l.a = r.a":                   "bag",
	} {
		shape, got := mustPlan(t, sql, planSchema, nil).Shape, "bag"
		if shape.Key != nil {
			got = fmt.Sprint("key ", shape.Key)
		}
		if shape.AppendOnly {
			got += ", append-only"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestQueryLooksUpKeys(t *testing.T) {
	shapes := map[uint32]state.Shape{}
	for _, source := range sources(planSchema) {
		shapes[source.ID] = source.Shape
	}
	for from, want := range map[string]string{
		"keyed WHERE a = 1 AND b = 2":                 "[1]",
		"keyed WHERE 1 + 1 = a":                       "[2]",
		"keyed WHERE a IN (3, 1, 3)":                  "[1, 3]",
		"keyed WHERE a IN (1, 2) AND a = 2":           "[2]",
		"keyed WHERE a = NULL":                        "[]",
		"pairs WHERE b IN (7, 8) AND a IN (1, 2)":     "[1 7, 1 8, 2 7, 2 8]",
		"pairs WHERE a = 1":                           "all",
		"keyed WHERE a = 1 OR b = 2":                  "all",
		"keyed WHERE a NOT IN (1, 2)":                 "all",
		"keyed WHERE a >= 1":                          "all",
		"keyed WHERE a = b":                           "all",
		"bag WHERE a = 1":                             "all",
		"bag JOIN keyed k ON k.b = bag.b AND k.a = 5": "all [5]",
	} {
		var got []string
		for _, scan := range mustPlan(t, "SELECT 1 FROM "+from, planSchema, func() int64 { return 0 }).Scans {
			if keys := Keys(scan.Condition, shapes[scan.Source]); keys == nil {
				got = append(got, "all")
			} else {
				got = append(got, "["+strings.Join(slices.Sorted(slices.Values(spell(keys))), ", ")+"]")
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", from, got, want)
		}
	}
}

func TestPlanningGrowsInStepWithTheAggregates(t *testing.T) {
	allocations := func(calls int) float64 {
		sums := make([]string, calls)
		for i := range sums {
			sums[i] = fmt.Sprintf("sum(a + %d)", i)
		}
		return testing.AllocsPerRun(1, func() { mustPlan(t, "SELECT "+strings.Join(sums, ", ")+" FROM bag", planSchema, nil) })
	}
	if few, many := allocations(50), allocations(500); many > 12*few {
		t.Errorf("50 aggregates take %v allocations, and 500 take %v", few, many)
	}
}
