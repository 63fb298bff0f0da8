package scalar

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestLikeAgreesWithRegexp(t *testing.T) {
	parts := [][2]string{{"a", "a"}, {"b", "b"}, {"é", "é"}, {"%", ".*"}, {"%", ".*"}, {"_", "."}, {`\%`, "%"}, {`\\`, `\\`}, {`\è`, "è"}}
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var pattern, plain strings.Builder
		for range r.IntN(7) {
			part := pick(r, parts...)
			pattern.WriteString(part[0])
			plain.WriteString(part[1])
		}
		twin := regexp.MustCompile("^" + plain.String() + "$")
		for range 30 {
			text := make([]rune, r.IntN(8))
			for i := range text {
				text[i] = pick(r, 'a', 'a', 'a', 'b', 'b', 'é', 'è', '%', '\\')
			}
			if got, err := like(nil, string(text), pattern.String()); err != nil || got != twin.MatchString(string(text)) {
				t.Fatalf("%q LIKE %q: got %v, %v", string(text), pattern.String(), got, err)
			}
		}
	}
}

// A matcher that tried every way to share the text among the wildcards would never finish this.
func TestLikeDoesNotExplode(t *testing.T) {
	if got, err := like(nil, strings.Repeat("a", 2000), strings.Repeat("%a", 1000)+"%b"); got || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}
