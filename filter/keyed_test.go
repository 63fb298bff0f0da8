package filter

import (
	"slices"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

func TestEqualValuesMatchHoweverTheyAreWritten(t *testing.T) {
	for _, c := range []struct {
		id    types.ID
		texts [3]string // the first two are equal, and below the third
	}{
		{types.Interval, [...]string{"1 day", "24 hours", "1 mon"}},
		{types.JSONB, [...]string{"[1.0]", "[1]", "[2]"}},
		{types.Numeric.Array(), [...]string{"{1.0}", "{1}", "{1,0}"}},
		{types.Bytea, [...]string{`\x00`, `\000`, `\x0000`}},
	} {
		schema := types.Schema{{Name: "v", Type: c.id.Type()}}
		rows := batch.New(schema.Types(), 0)
		for _, text := range c.texts {
			v, err := types.Parse(c.id.Type(), text)
			if err != nil {
				t.Fatal(err)
			}
			rows.Cols[0].AppendValue(v)
			rows.Len++
		}
		for sql, want := range map[string][]int32{"v = $1": {0, 1}, "v <> $1": {2}, "v > $1": {2}, "v >= $1": {0, 1, 2}} {
			condition, err := syntax.ParseExpr(sql)
			if err != nil {
				t.Fatal(err)
			}
			f, err := Compile(condition, "t", schema, []ScalarValue{{Text: c.texts[0]}})
			if err != nil {
				t.Fatal(err)
			}
			ix := new(Index)
			g := ix.Add(f)
			indexed := match(ix, new(Scratch), rows)[g]
			if plain, err := f.Select(rows, nil); err != nil || !slices.Equal(indexed, want) || !slices.Equal(plain, want) {
				t.Errorf("%s, %s: got %v and %v, %v, want %v", c.id, sql, indexed, plain, err, want)
			}
		}
	}
}
