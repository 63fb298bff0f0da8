// Package kept is for the tests that hold a release to what the earlier ones offered.
package kept

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add what is new to the lists of what releases keep")

// Check fails unless a file has just the lines that are offered now. The flag -update adds to it, and never takes away.
func Check(t *testing.T, file string, offered []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range listed {
		if !slices.Contains(offered, line) {
			t.Errorf("programs may rely on this, which has gone or changed: %s", line)
		}
	}
	for _, line := range offered {
		if slices.Contains(listed, line) {
			continue
		}
		if listed = append(listed, line); !*update {
			t.Errorf("this is new, and will have to be kept for good; -update adds it to %s: %s", file, line)
		}
	}
	if slices.Sort(listed); *update {
		if err := os.WriteFile(file, []byte(strings.Join(listed, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
