package filter

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/syntax"
)

// visits counts the groups that the index comes to for a batch's one row, whether or not they then pass.
func visits(ix *Index, row *batch.Batch) int {
	n, found := len(ix.scanned), make([]*constant, 1)
	for _, f := range ix.families {
		if f.scannable && f.isQuickerToScan(row) {
			n += f.anchors
		} else if f.lookUp(row, 0, found, new(lookUpScratch)); found[0] != nil {
			f.search(found[0], row, 0, func(uint64) { n++ })
		}
	}
	return n
}

func TestARowVisitsOnlyTheGroupsItCanMatch(t *testing.T) {
	// In filter i, %[1] is i, %[2] is i + 1, and %[3] and %[4] are the row and column of i in a square.
	const side = 20
	row := rowsOf(t, "a long common start 007,7,0,7.5,7.5,7.5,true,2024-01-01,0007-06-01")
	for sql, want := range map[string]int{
		"qty = %[1]d AND live":                                  1,
		"id = 0 AND qty = %[1]d AND price > 1":                  1,
		"id = %[3]d AND qty = %[4]d":                            1,
		"id IN (%[3]d, -1) AND qty IN (%[4]d, -1)":              1,
		"qty = ANY('{%[1]d,%[2]d,NULL}')":                       2,
		"qty IN (%[1]d, %[1]d.5)":                               1,
		"qty = %[1]d OR id = %[2]d":                             1,
		"qty = %[1]d OR id IS NULL":                             1,
		"live AND (qty = %[1]d AND id = 0 OR price > 100%[1]d)": 1,
		"qty = %[1]d AND sym LIKE '%%7' OR id = %[2]d":          1,
		"id = 0 AND price > %[1]d":                              8,
		"price > 0 AND qty BETWEEN %[1]d AND %[2]d":             2,
		"qty < 1.5 - %[1]d":                                     0,
		"id > 9007199254740992::float8 * %[2]d":                 0,
		"price NOT BETWEEN -%[1]d AND %[1]d":                    8,
		"amount BETWEEN %[1]d AND %[2]d":                        1,
		"fee BETWEEN %[1]d::float8 AND %[2]d::float8":           1,
		"ts BETWEEN '%04[2]d-01-01' AND '%04[2]d-12-31'":        1,
		"sym >= 'a long common start %03[1]d' AND sym <= 'b'":   8,
	} {
		ix := new(Index)
		for i := range side * side {
			ix.Add(compile(t, fmt.Sprintf(sql, i, i+1, i/side, i%side)))
		}
		if got, matched := visits(ix, row), len(match(ix, new(Scratch), row)); got != want || matched != want {
			t.Errorf("%s: %d groups visited and %d matched, want %d", sql, got, matched, want)
		}
	}
}

func TestRangesAreScannedWhereTheyAreFewOrMatchMuch(t *testing.T) {
	lines := make([]string, 1000)
	for i := range lines {
		lines[i] = fmt.Sprint("a,", i)
	}
	rows := rowsOf(t, lines...)
	for _, c := range []struct{ narrow, broad, scanned int }{{3, 0, 3}, {0, 3, 3}, {0, 500, 500}, {500, 0, 0}, {500, 3, 3}} {
		ix, calls := new(Index), new(callCounter)
		for i := range c.narrow {
			ix.Add(compile(t, fmt.Sprintf("qty BETWEEN %d AND %d", 2*i, 2*i+1)))
		}
		for i := range c.broad {
			ix.Add(compile(t, fmt.Sprint("qty > ", i)))
		}
		if ix.Match(rows, new(Scratch), calls); calls.rows != c.scanned {
			t.Errorf("of %d narrow and %d broad ranges, %d were scanned, want %d", c.narrow, c.broad, calls.rows, c.scanned)
		}
	}
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryFollowsTheFilters(t *testing.T) {
	const filters, staying = 25_000, 250
	for sql, limit := range map[string]int{
		"sym = $1 AND price > $2":            350,
		"sym = 'one' AND price > $2":         280,
		"sym >= $1 AND sym < $1 || 'z'":      320,
		"sym = $1 OR price BETWEEN 0 AND $2": 1000,
		"sym <> $1":                          200,
	} {
		condition, groups, empty := parse(t, sql), make([]Group, filters), heapBytes()
		ix := new(Index)
		for i := range groups {
			f, err := Compile(condition, "trades", schema, []ScalarValue{{Text: fmt.Sprintf("S%05d", i)}, {Text: fmt.Sprint(i)}})
			if err != nil {
				t.Fatal(err)
			}
			groups[i] = ix.Add(f)
		}
		full := heapBytes() - empty
		newRandom(t, 1).Shuffle(filters, func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
		for _, g := range groups[staying:] {
			ix.Remove(g)
		}
		// What stays besides the filters is the list of groups, up to the highest number in use.
		left := heapBytes() - empty
		t.Logf("%s: %d bytes a filter; %.1f%% of that is left", sql, full/filters, 100*float64(left)/float64(full))
		if full > filters*limit || left > 2*staying*limit+32*filters {
			t.Errorf("%s: %d filters take %d bytes, and %d of them %d", sql, filters, full, staying, left)
		}
		runtime.KeepAlive(ix)
		runtime.KeepAlive(groups)
	}
}

func TestGroupNumbersStaySmall(t *testing.T) {
	var gs groups
	for range 200 {
		id := gs.claim()
		gs.list[id].filter = new(Filter)
	}
	for id := Group(1); id < 199; id++ {
		gs.release(id)
	}
	id := gs.claim()
	gs.list[id].filter = new(Filter)
	if gs.release(199); id != 1 || cap(gs.list) > 8 {
		t.Errorf("got number %d, and room for %d groups", id, cap(gs.list))
	}
}

func BenchmarkCompileAndAdd(b *testing.B) {
	condition, err := syntax.ParseExpr("sym = $1 AND price > $2")
	if err != nil {
		b.Fatal(err)
	}
	ix := new(Index)
	for i := 0; b.Loop(); i++ {
		number := strconv.Itoa(i)
		f, err := Compile(condition, "trades", schema, []ScalarValue{{Text: number}, {Text: number}})
		if err != nil {
			b.Fatal(err)
		}
		ix.Add(f)
	}
}
