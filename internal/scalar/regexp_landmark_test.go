package scalar

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

func TestLandmarksChangeNoMatch(t *testing.T) {
	r, used := rand.New(rand.NewPCG(1, 1)), 0
	random := func(most int, parts ...string) string {
		var text strings.Builder
		for range r.IntN(most) {
			text.WriteString(pick(r, parts...))
		}
		return text.String()
	}
	for range 3000 {
		source := random(6, "a", "b", "é", "ab", ".", "[aé]", "[^b]", "(a.)", "(b|é)", "a*", "b?", "(?:ab)+", `\m`, `\y`, "^", "$", " ")
		flags := pick(r, "", "", "i", "n")
		quick, err := compileRegexp(source, flags)
		if err != nil && sqlerr.From(err).Code == sqlerr.FeatureNotSupported {
			continue
		} else if err != nil {
			t.Fatal(source, err)
		}
		plain, _ := compileRegexp(source, flags)
		if plain.main.landmark = (landmark{}); plain.twin != nil {
			plain.twin.landmark = landmark{}
		}
		if quick.main.landmark.before > 0 {
			used++
		}
		text := random(14, "a", "b", "é", "A", " ", "\n")
		all := func(p *pattern) (matches []int) {
			if found, _ := p.matches(text); found {
				matches = []int{}
			}
			_ = p.each(text, 0, func(match []int) bool {
				matches = append(matches, match...)
				return true
			})
			return matches
		}
		if got, want := all(quick), all(plain); !slices.Equal(got, want) || (got == nil) != (want == nil) {
			t.Fatalf("%q with flags %q in %q gave %v, want %v", source, flags, text, got, want)
		}
	}
	if used < 100 {
		t.Errorf("only %d patterns had a landmark to skip to", used)
	}
}
