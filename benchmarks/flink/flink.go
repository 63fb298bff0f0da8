// Package flink runs Flink SQL in a JVM of its own, over rows that are in its memory beforehand, and times it.
package flink

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

//go:embed java
var sources embed.FS

//go:embed settings.sql
var settings string

// The serial collector takes the least CPU time. A large young generation makes it rare, and no page is first touched in a round.
var jvmOptions = []string{
	"-XX:+UseSerialGC", "-Xms4g", "-Xmx4g", "-Xmn2g", "-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages",
	"-XX:-UseDynamicNumberOfCompilerThreads", // cpuTime must see them all
	"-XX:-UsePerfData", "-Xlog:disable", "-Xlog:all=warning:stderr", "-Djava.io.tmpdir=.",
	"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED",
}

// Cluster is a JVM with a whole Flink cluster in it, which runs one job at a time.
// It takes orders on its standard input and ends when that closes, so it never outlives the runner.
type Cluster struct {
	// Dir is its working folder, which it removes when it ends.
	Dir string

	jvm     *exec.Cmd
	orders  io.WriteCloser
	answers *json.Decoder
}

// Start compiles the Java and starts it. The error is ErrMissing if this machine lacks something.
func Start() (*Cluster, error) {
	jars, err := find()
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	if c.Dir, err = os.MkdirTemp("", "flink"); err != nil {
		return nil, err
	}
	if err := c.start("java" + string(filepath.ListSeparator) + jars); err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.Dir))
	}
	return c, nil
}

func (c *Cluster) start(classPath string) error {
	if err := os.CopyFS(c.Dir, sources); err != nil {
		return err
	}
	files, err := fs.Glob(sources, "java/*.java")
	if err != nil {
		return err
	}
	javac := exec.Command("javac", append([]string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classPath}, files...)...)
	javac.Dir = c.Dir
	if output, err := javac.CombinedOutput(); err != nil {
		return fmt.Errorf("javac: %w\n%s", err, output)
	}
	c.jvm = exec.Command("java", append(jvmOptions, "-cp", classPath, "Peer", c.Dir)...)
	c.jvm.Dir, c.jvm.Stderr = c.Dir, os.Stderr
	if c.orders, err = c.jvm.StdinPipe(); err != nil {
		return err
	}
	answers, err := c.jvm.StdoutPipe()
	if err != nil {
		return err
	}
	c.answers = json.NewDecoder(answers)
	return c.jvm.Start()
}

// Close ends the JVM, and removes its files.
func (c *Cluster) Close() error {
	return errors.Join(c.orders.Close(), c.jvm.Wait(), os.RemoveAll(c.Dir))
}

// Sums is the number of a result's rows, and a sum over each of its columns: in Floats for a DOUBLE, and otherwise in Ints.
// There a time counts as its microseconds, a decimal as the bits of the nearest float64, and a text as 256 times its size plus its last byte.
type Sums struct {
	Rows   int
	Ints   []int64
	Floats []float64
}

// Submit plans and starts a job. The script creates a view called answer, from tables with 'connector' = 'runner'.
func (c *Cluster) Submit(script string) error { return c.ask("submit", settings+script, nil) }

// Round sends all the rows through the job, which starts with no state.
// The CPU time runs from when every operator is open until the sink has read the last change.
func (c *Cluster) Round() (answer Sums, cpu time.Duration, err error) {
	if err := c.ask("prepare", "", nil); err != nil {
		return Sums{}, 0, err
	}
	before, err := cpuTime(c.jvm.Process.Pid)
	if err != nil {
		return Sums{}, 0, err
	}
	if err := c.ask("run", "", &answer); err != nil {
		return Sums{}, 0, err
	}
	after, err := cpuTime(c.jvm.Process.Pid)
	return answer, after - before, err
}

// Cancel ends the job.
func (c *Cluster) Cancel() error { return c.ask("cancel", "", nil) }

func (c *Cluster) ask(verb, script string, answer *Sums) error {
	err := json.NewEncoder(c.orders).Encode(map[string]string{"verb": verb, "script": script})
	if err == nil {
		err = c.answers.Decode(&answer)
	}
	if err != nil {
		return fmt.Errorf("no answer from Flink to %q: %w", verb, err)
	}
	return nil
}
