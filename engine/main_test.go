package engine

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/viewd-db/viewd/internal/thorough"
)

func TestMain(m *testing.M) {
	thorough.CollectLess()
	goleak.VerifyTestMain(m)
}
