package filter

import (
	"slices"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
)

// matched collects each group's rows.
type matched map[Group][]int32

func (m matched) Row(g Group, row int) { m[g] = append(m[g], int32(row)) }

func (m matched) Rows(g Group, rows batch.Bitmap) { m[g] = rows.AppendOnes(m[g], 64*len(rows)) }

func (m matched) All(g Group) { m[g] = append(m[g], everyRow) }

const everyRow = -1

func match(ix *Index, scratch *Scratch, rows *batch.Batch) matched {
	m := matched{}
	ix.Match(rows, scratch, m)
	for g, sel := range m {
		if slices.Equal(sel, []int32{everyRow}) {
			m[g] = batch.All(rows.Len)
		}
	}
	return m
}

func TestIdenticalFiltersShareAGroup(t *testing.T) {
	// The filters of a line are identical, and differ from those of every other line.
	lines := [][]string{
		{"true", "true AND true", "1 = 1"},
		{"false"},
		{"qty = 1", "1 = qty", "trades.QTY = (1)", "qty = 3 - 2", "qty = 1 AND true"},
		{"qty = 2"},
		{"qty <> 1"},
		{"qty < 1", "1 > qty"},
		{"qty > 1"},
		{"id = 1"},
		{"id = 9007199254740992"},
		{"id = 9007199254740993"},
		{"price = 0.1"},
		{"price = 0.10000000000000002"},
		{"ts = '2024-01-01 00:00:00.000001'"},
		{"ts = '2024-01-01 00:00:00.000002'"},
		{"qty BETWEEN 1 AND 2", "qty <= 2 AND qty >= 1"},
		{"qty IN (1, 2)", "qty IN (2, 1, 2)", "qty = 2 OR qty = 1", "qty = ANY('{1,2}')"},
		{"qty NOT IN (1, 2)"},
		{"qty IN (12)"},
		{"sym IS NULL"},
		{"sym IS NOT NULL", "NOT sym IS NULL"},
		{"sym = 'null'"},
		{"sym = ''"},
		{"sym = 'a'"},
		{"sym = 'A'"},
		{"sym IN ('a', 'b')"},
		{`sym IN ('a":text, "b')`},
		{"live"},
		{"NOT live"},
		{"sym = 'a' AND qty = 1", "qty = 1 AND sym = 'a'"},
		{"sym = 'a' OR qty = 1"},
		{"sym = 'a' OR qty = 1 AND id = 1"},
		{"(sym = 'a' OR qty = 1) AND id = 1"},
		{"sym = 'a' OR qty = 1 OR id = 1"},
		{"sym = 'a' AND qty % 2 = 0", "qty % 2 = 0 AND sym = 'a'"},
		{"sym = 'a' AND qty % 2 = 1"},
		{"sym LIKE '%a'"},
		{"sym NOT LIKE '%a'"},
		{"qty / 2 = 1"},
		{"qty / 2.0 = 1"},
		{"amount::integer = 1"},
		{"amount::numeric(5, 1) = 1"},
		{"amount::numeric(5, 2) = 1"},
		// The first guards the division, and the second does not.
		{"qty + 0 <> 0 AND 1 / qty > 0"},
		{"1 / qty > 0 AND qty + 0 <> 0"},
	}
	ix, lineOf := new(Index), map[Group]int{}
	for i, line := range lines {
		first := ix.Add(compile(t, line[0]))
		if other, taken := lineOf[first]; taken {
			t.Errorf("%s shares a group with %s", line[0], lines[other][0])
		}
		lineOf[first] = i
		for _, sql := range line {
			if ix.Add(compile(t, sql)) != first {
				t.Errorf("%s is not in the group of %s", sql, line[0])
			}
		}
	}
}

func TestAGroupLastsUntilItsLastUserLeaves(t *testing.T) {
	ix, scratch, rows := new(Index), new(Scratch), rowsOf(t, "a", "b")
	other := ix.Add(compile(t, "sym = 'b'"))
	g := ix.Add(compile(t, "sym = 'a'"))
	ix.Remove(ix.Add(compile(t, "sym = $1", value(t, 0, "a"))))
	if got := match(ix, scratch, rows); !slices.Equal(got[g], []int32{0}) {
		t.Errorf("the remaining user got %v", got[g])
	}
	ix.Remove(g)
	if got := match(ix, scratch, rows); len(got) != 1 || ix.IsEmpty() {
		t.Errorf("with one filter left, got %v", got)
	}
	if again := ix.Add(compile(t, "sym = 'c'")); again != g {
		t.Errorf("got group %d, want %d reused", again, g)
	}
	ix.Remove(g)
	if ix.Remove(other); !ix.IsEmpty() || len(match(ix, scratch, rows)) != 0 {
		t.Error("the index is not empty")
	}
}
