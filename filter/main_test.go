package filter

import (
	"testing"

	"github.com/viewd-db/viewd/internal/thorough"
)

func TestMain(m *testing.M) {
	thorough.CollectLess()
	m.Run()
}
