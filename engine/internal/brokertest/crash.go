package brokertest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"go.uber.org/goleak"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/thorough"
)

// victimDir names the variable that makes a test binary an engine to be killed.
const victimDir = "VIEWD_TEST_VICTIM"

// Main is the TestMain of a package that runs the Suite.
func Main(m *testing.M, connector engine.Connector, options ...goleak.Option) {
	dir := os.Getenv(victimDir)
	if dir == "" {
		thorough.OverlapWaits()
		goleak.VerifyTestMain(m, options...)
		return
	}
	db, err := engine.Open(engine.Options{Dir: dir, Connectors: []engine.Connector{connector}, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = db.SubscribeFunc(context.Background(), "SELECT * FROM t", func(context.Context, engine.ChangeEvent) error {
			_, err := fmt.Println()
			return err
		}, engine.SkipSnapshot())
	}
	if err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // so that it does not outlive the test
}

// testCrash kills an engine again and again while messages flow into a table that would show any repeat.
func testCrash(r Rig, b Broker, s Suite) {
	dir := r.TempDir()
	first := Open(r.T, s.Connector, dir)
	first.Exec("CREATE TABLE t (n bigint); CREATE SOURCE s FROM %s INTO t", b.Source(""))
	Check(r, first.DB.Close())

	sent := 0
	for round := range 4 {
		victim := exec.CommandContext(r.Context(), os.Args[0])
		victim.Env, victim.Stderr = append(os.Environ(), victimDir+"="+dir), os.Stderr
		_, err := victim.StdinPipe()
		Check(r, err)
		out, err := victim.StdoutPipe()
		Check(r, err)
		Check(r, victim.Start())
		killed := make(chan struct{})
		go func() {
			defer close(killed)
			for events, seen := bufio.NewScanner(out), 0; seen <= 3*round && events.Scan(); {
				seen++
			}
			_ = victim.Process.Kill() // its state is checked below
			_ = victim.Wait()
		}()
		isDead := Eventually(func() bool {
			b.Send(numbers(sent, sent+20)...)
			sent += 20
			select {
			case <-killed:
				return true
			default:
				return false
			}
		})
		if !isDead || victim.ProcessState.ExitCode() == 1 && runtime.GOOS != "windows" {
			r.Fatalf("the engine did not get to commit %d times", 3*round+1)
		}
	}
	last := Open(r.T, s.Connector, dir)
	b.Send(numbers(sent, sent+1)...)
	last.Await("SELECT count(*), count(DISTINCT n), max(n) FROM t", fmt.Sprintf("%d|%d|%d", sent+1, sent+1, sent))
	last.WantRejects()
}
