package scalar

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLongPartsAreFoundAsPackageStringsDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	blocks := []string{strings.Repeat("ab", 50), strings.Repeat("ab", 50), strings.Repeat("a", 99), "é"}
	draw := func(n int) (text string) {
		for range n {
			text += blocks[r.IntN(len(blocks))]
		}
		return text
	}
	found := 0
	for range 2000 {
		text, part := draw(r.IntN(40)), draw(3+r.IntN(3))
		if len(part) > longPart {
			found += strings.Count(text, part)
		}
		replaced, _ := appendReplaced(nil, text, part, "-")
		if !slices.Equal(slices.Collect(splitAt(text, part)), strings.Split(text, part)) ||
			countOf(text, part) != strings.Count(text, part) || string(replaced) != strings.ReplaceAll(text, part, "-") {
			t.Fatalf("differs for %q in %q", part, text)
		}
	}
	if found < 100 {
		t.Errorf("only %d long parts were there to be found", found)
	}
}

// Package strings would compare 2 TB for each of these.
func TestSearchingATextThatRepeatsItselfEnds(t *testing.T) {
	t.Parallel()
	const text, part = `repeat(rpad('a', 32, 'b'), 500000)`, `repeat(rpad('a', 32, 'b'), 250000) || 'c'`
	for sql, want := range map[string]int64{
		`strpos(` + text + `, ` + part + `)`:                       0,
		`octet_length(replace(` + text + `, ` + part + `, ''))`:    16_000_000,
		`octet_length(split_part(` + text + `, ` + part + `, -1))`: 16_000_000,
		`cardinality(string_to_array(` + text + `, ` + part + `))`: 1,
	} {
		if got := mustBind(t, &Scope{}, sql); got.Op != OpConst || got.Value.Int != want {
			t.Errorf("%s gave %.40s, want %d", sql, got, want)
		}
	}
}
