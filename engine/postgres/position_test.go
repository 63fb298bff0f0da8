package postgres

import (
	"reflect"
	"testing"
)

// Were the digests in a stored position to be made in another way, every source would take a new snapshot.
func TestAStoredPositionIsRead(t *testing.T) {
	const stored = `{"slot":"viewd_1","history":"7001/1","lsn":4294967301,"marked":4294967296,` +
		`"shape":{"layout":9645629581933129044,"widths":[3],"label":16414,"files":6181777834127972708,"stamps":14386547633934774157}}`
	tables := []*table{{
		OID: 16384, Kind: kindPartitioned, Width: 3, Publication: "16400",
		Parts: []part{{File: 16385, Key: []string{"id", "mood"}}, {File: 16390}},
		Columns: []column{
			{Number: 1, Name: "id", OID: 20, Stamp: "740"},
			{Number: 3, Name: "mood", OID: 16410, Stamp: "741", Labels: map[uint32]string{16412: "sad", 16414: "glad"}},
		},
	}}
	want := position{Slot: "viewd_1", History: "7001/1", LSN: 1<<32 + 5, Marked: 1 << 32, Shape: shapeOf(tables)}
	if got, err := parsePosition(stored); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %v, %v; want %v", got, err, want)
	}
}
