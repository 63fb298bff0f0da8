package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestSmallIngest(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "cpu")
	for _, b := range (ingest{contest{profiles: profiles{CPU: profile}}, 1500, 2}).benchmarks() {
		t.Run(b.name, func(t *testing.T) {
			f, err := b.run(1)
			must(t, err)
			if written, err := os.ReadFile(profile); f.ours <= 0 || len(written) == 0 {
				t.Errorf("the figures are %+v, and the profile has %d bytes: %v", f, len(written), err)
			}
			must(t, os.Remove(profile))
		})
	}
}

func TestIngestChecksRows(t *testing.T) {
	for want, spoil := range map[string]func([]trade) []trade{
		"rows written is 9": func(trades []trade) []trade { return trades[1:] },
		"a row is":          func(trades []trade) []trade { trades[3].price++; return trades },
		"distinct rows":     func(trades []trade) []trade { trades[3] = trades[4]; return trades },
	} {
		spoilt := format{contentType: "text/csv", encode: func(trades []trade) ([]byte, error) { return encodeCSV(spoil(slices.Clone(trades))) }}
		_, err := ingest{rows: 10, passes: 1}.overHTTP(spoilt, 1)
		wantError(t, err, want)
	}
}
