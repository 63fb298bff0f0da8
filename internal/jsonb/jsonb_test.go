package jsonb

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/viewd-db/viewd/internal/keyed"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// The operations are checked against PostgreSQL's recorded answers in package scalar.

func mustParse(t rapid.TB, text string) string {
	t.Helper()
	value, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func TestBounds(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, want := range map[string]string{
		nested(maxDepth):                 "",
		nested(maxDepth + 1):             sqlerr.TooComplex,
		strings.Repeat("9", 38) + "00":   "",
		strings.Repeat("9", 39):          sqlerr.NumericOutOfRange,
		"-1.7976931348623157e308":        "",
		"4.9406564584124654e-324":        "",
		"1e399":                          "",
		"1e400":                          sqlerr.NumericOutOfRange,
		"-1e-400":                        "",
		"1e-401":                         sqlerr.NumericOutOfRange,
		"0e-255":                         "",
		"0e-256":                         sqlerr.NumericOutOfRange,
		"1e99999999999999999999":         sqlerr.NumericOutOfRange,
		"\"\xff\"":                       sqlerr.InvalidEncoding,
		"1\x00":                          sqlerr.InvalidText,
		"[" + nested(maxDepth-1) + ",1]": "",
	} {
		value, err := Parse(text)
		switch {
		case err == nil && want == "":
			checkRoundTrip(t, text, value)
		case err == nil || sqlerr.From(err).Code != want:
			t.Errorf("%.50s: got %v, want code %q", text, err, want)
		}
	}
	deepest := Open(mustParse(t, nested(maxDepth)))
	if deepest.CheckDepth() != nil || NewArray([]Value{deepest}).CheckDepth() == nil {
		t.Error("CheckDepth and Parse differ on the limit")
	}
}

func TestLongArraysSortByCount(t *testing.T) {
	var last string
	for _, n := range []int{1, 254, 255, 256, 70000} {
		value := NewArray(slices.Repeat([]Value{Open(mustParse(t, "1.50"))}, n)).Pack()
		if v := Open(value); v.Len() != n || v.Index(-1).Text() != "1.50" || value <= last {
			t.Errorf("an array of %d has length %d, or is out of order", n, v.Len())
		}
		last = value
	}
}

// document draws JSON from few enough parts that equal and nearly equal documents are common.
func document(t *rapid.T, depth int) string {
	scalars := strings.Fields(`null true false "" "a" "ab" "b" "é\n" 0 -0.0 1 1.0 1.00 10 1e1 1.5 15 0.15 -1 -1.5 -1.50 -15 1e300 -1e-300`)
	kind := rapid.IntRange(0, 2*min(depth, 1)).Draw(t, "kind")
	if kind == 0 {
		return rapid.SampledFrom(scalars).Draw(t, "scalar")
	}
	items := make([]string, rapid.IntRange(0, 3).Draw(t, "count"))
	for i := range items {
		if items[i] = document(t, depth-1); kind == 2 {
			items[i] = strconv.Quote(rapid.SampledFrom([]string{"", "a", "b", "aa"}).Draw(t, "name")) + ":" + items[i]
		}
	}
	if kind == 1 {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(items, ",") + "}"
}

// decode reads JSON with the standard library, for the plain twins.
func decode(t rapid.TB, text string) (tree any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return tree
}

// flatten gives the rank of a tree's kind, and its parts in the order in which they are compared.
func flatten(tree any) (rank int, parts []any) {
	switch tree := tree.(type) {
	case string:
		return 1, nil
	case json.Number:
		return 2, nil
	case bool:
		return map[bool]int{false: 3, true: 4}[tree], nil
	case []any:
		return 5, tree
	case map[string]any:
		byLength := func(a, b string) int { return cmp.Compare(len(a), len(b)) }
		for _, name := range slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(tree))), byLength) {
			parts = append(parts, name, tree[name])
		}
		return 6, parts
	}
	return 0, nil
}

func compareTrees(a, b any) int {
	aRank, aParts := flatten(a)
	bRank, bParts := flatten(b)
	if order := cmp.Or(cmp.Compare(aRank, bRank), cmp.Compare(len(aParts), len(bParts))); order != 0 {
		return order
	}
	switch a := a.(type) {
	case string:
		other, _ := b.(string)
		return strings.Compare(a, other)
	case json.Number:
		other, _ := b.(json.Number)
		if a == other {
			return 0
		}
		x, _, _ := big.ParseFloat(string(a), 10, 2000, big.ToNearestEven)
		y, _, _ := big.ParseFloat(string(other), 10, 2000, big.ToNearestEven)
		return new(big.Float).SetPrec(200).Set(x).Cmp(new(big.Float).SetPrec(200).Set(y))
	}
	return slices.CompareFunc(aParts, bParts, compareTrees)
}

func TestKeysSortAsTreesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string { return document(t, 2) }), 8, 8).Draw(t, "documents")
		for _, a := range texts {
			checkRoundTrip(t, a, mustParse(t, a))
			for _, b := range texts {
				want := compareTrees(decode(t, a), decode(t, b))
				if a != b && (a == "[]" || b == "[]") {
					want = map[bool]int{true: -1, false: 1}[a == "[]"]
				}
				aKey, _ := keyed.Split(mustParse(t, a))
				bKey, _ := keyed.Split(mustParse(t, b))
				if got := strings.Compare(aKey, bKey); got != want || got != 0 && strings.HasPrefix(aKey, bKey) {
					t.Fatalf("%s against %s: got %d, want %d, and no prefix", a, b, got, want)
				}
			}
		}
	})
}

// rebuild makes v again from its parts.
func rebuild(v Value) Value {
	switch v.Kind() {
	case Array:
		elements := make([]Value, v.Len())
		for i := range elements {
			elements[i] = rebuild(Open(v.Index(i).Pack()))
		}
		return NewArray(elements)
	case Object:
		var members []Member
		for name := range v.Members() {
			members = slices.Insert(members, 0, Member{name, rebuild(v.Field(name))})
		}
		return NewObject(members)
	default:
		return v
	}
}

func checkRoundTrip(t rapid.TB, text, value string) {
	t.Helper()
	printed, v := string(AppendText(nil, value)), Open(value)
	switch {
	case mustParse(t, printed) != value:
		t.Fatalf("%s prints as %s, which reads as something else", text, printed)
	case compareTrees(decode(t, text), decode(t, printed)) != 0:
		t.Fatalf("%s prints as %s, which means something else", text, printed)
	case rebuild(v).Pack() != value || !v.Contains(v, func() {}):
		t.Fatalf("%s is not the sum of its parts", text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"b":[1.50,-2e-3,{}],"a":null,"b":true}`, `"\ud83d\ude00\u001f\/"`, `[[],0e5]`, `[1,]`, `"\ud800"`, `01`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		value, err := Parse(string(text))
		switch {
		case err == nil && !json.Valid(text):
			t.Fatalf("accepted %q", text)
		case err == nil:
			checkRoundTrip(t, string(text), value)
		case sqlerr.From(err).Code == sqlerr.InvalidText && json.Valid(text) && !bytes.Contains(bytes.ToLower(text), []byte(`\ud`)):
			t.Fatalf("refused %q: %v", text, err)
		}
	})
}
