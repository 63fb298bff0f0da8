// Package thorough keeps a plain go test short. With VIEWD_THOROUGH set, as .ci/run has it, the tests do all that they can.
package thorough

import (
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"
)

const variable = "VIEWD_THOROUGH"

// Only skips a test unless the run is thorough.
func Only(t *testing.T) {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skip("it takes long; set " + variable + " to run it")
	}
}

// Seeds returns how many seeds a random test is to try: all in a thorough run, and else a third.
func Seeds(all int) int {
	if os.Getenv(variable) == "" {
		return (all + 2) / 3
	}
	return all
}

// CollectLess has a plain run collect garbage less often, which saves a fifth of its work. It is for TestMain.
func CollectLess() {
	if os.Getenv(variable) == "" {
		debug.SetGCPercent(400)
	}
}

// OverlapWaits runs at least eight parallel tests at a time, unless -parallel says otherwise.
// It is for the TestMain of tests that mostly wait.
func OverlapWaits() {
	if err := flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
}
