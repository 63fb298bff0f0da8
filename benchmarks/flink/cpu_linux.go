package flink

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime returns what a JVM has used, less what its JIT compilers have: a job that runs for long stops paying for those.
// The JVM's own reading goes in steps of 10 ms, which is too coarse for a round.
func cpuTime(pid int) (time.Duration, error) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	if err != nil {
		return 0, err
	}
	var compiling time.Duration
	for _, thread := range threads {
		// A thread that has ended meanwhile was no compiler.
		if name, _ := os.ReadFile(thread + "/comm"); !bytes.Contains(name, []byte(" CompilerThre")) {
			continue
		}
		stats, err := os.ReadFile(thread + "/schedstat")
		var used time.Duration
		if err == nil {
			_, err = fmt.Sscan(string(stats), &used)
		}
		if err != nil {
			return 0, err
		}
		compiling += used
	}
	var total unix.Timespec
	err = unix.ClockGettime(int32(^pid<<3|2), &total) // the id that clock_getcpuclockid gives
	return time.Duration(total.Nano()) - compiling, err
}
