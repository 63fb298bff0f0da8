// Command benchmarks measures viewd against a floor or a peer in the same run, and prints the ratios.
// Every benchmark checks its answers, and fails if they are wrong.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
)

type benchmark struct {
	name   string
	peer   string
	unit   string
	target float64 // the least ratio that meets it; for a cost, the greatest; 0 if there is none
	run    func(rounds int) (figures, error)
}

// Units.
const (
	perCPUSecond           = "rows/cpu-s"
	deliveriesPerCPUSecond = "deliveries/cpu-s"
	p99Micros              = "µs at p99"
	nanosPerChange         = "cpu-ns/change"
	bytesPerSocket         = "bytes/connection"
	bytesPerRow            = "bytes/row"
	liveBytes              = "live bytes"
)

// costs are the units of which less is better. All others are rates.
var costs = []string{p99Micros, nanosPerChange, bytesPerSocket, bytesPerRow, liveBytes}

var benchmarks = []benchmark{
	{"predicate", "scalar Go loop", perCPUSecond, 3, runPredicate},
	{"match", "bare Go map", perCPUSecond, 0.5, runMatch},
	{"match-range", "itself with 1,000 filters", perCPUSecond, 0.25, runMatchRange},
	{"group", "Go map loop", perCPUSecond, 0.5, runGroup},
	{"group-update", "Go map loop", perCPUSecond, 0.08, runGroupUpdate},
	{"observe", "itself with the level Off", perCPUSecond, 0.97, runObserve},
	{"join", "Go map loop", perCPUSecond, 0.3, runJoin},
	{"scale", "itself on one core", "rows/s", 1.4, runScale},
	{"durable", "bare group-commit loop", "rows/s", 0.5, runDurable},
}

// extras show how cost grows, and what the ways in cost. They take minutes, and so run only when they are named.
func extras(c contest) []benchmark {
	return slices.Concat(operatorBenchmarks(), growthBenchmarks(), storedBenchmarks(storedRows), heapBenchmarks(), ingest{c, 100_000, 10}.benchmarks(), []benchmark{
		{"observe-single", "itself with the level Off", perCPUSecond, 0.75, runObserveSingle},
		{"backfill", "itself with no view being built", "writes/s", 0.25, runBackfill},
		{"recovery", "itself with no checkpoint being written", "writes/s", 0.25, runRecovery},
	})
}

const usualRounds, quickRounds = 7, 3

// errSkipped marks a benchmark that this machine can't run.
var errSkipped = errors.New("skipped")

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(1)
	}
}

func run() error {
	only := flag.String("run", "", "run only the benchmark with this `name`, or those under it, as with operator, growth or ingest")
	quick := flag.Bool("quick", false, "take the median of 3 rounds instead of 7")
	asJSON := flag.Bool("json", false, "print a JSON object for each benchmark instead of a table")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	combine := flag.Bool("combine", false, "run nothing, and print the medians of the files of -json output that follow the flags")
	chart := flag.String("chart", "", "with -combine, also draw the ratios in this SVG `file`")
	var c contest
	flag.BoolVar(&c.alone, "alone", false, "where viewd is set beside other products, run only viewd, as with -quick")
	flag.StringVar(&c.profiles.CPU, "viewd-cpuprofile", "", "there and in ingest, write a CPU profile of viewd's timed work to this `file`")
	flag.StringVar(&c.profiles.Heap, "viewd-heapprofile", "", "there and in ingest, write a profile of viewd's heap at the end to this `file`")
	flag.Parse()
	if *combine {
		return runCombine(flag.Args(), *chart)
	} else if *chart != "" || flag.NArg() > 0 {
		return errors.New("-chart and names of files need -combine; -run picks a benchmark")
	}
	rounds := usualRounds
	if *quick || c.alone {
		rounds = quickRounds
	}
	if os.Getenv(scaleChild) != "" {
		return runScaleChild()
	}
	if spec := os.Getenv(serverChild); spec != "" {
		return runServerChild(spec)
	}
	chosen, err := choose(*only, slices.Concat(benchmarks, c.benchmarks(), nexmarkBenchmarks(nexmarkEvents)), extras(c))
	if err != nil {
		return err
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	table := []string{tableHeading}
	for _, b := range chosen {
		f, err := b.run(rounds)
		if errors.Is(err, errSkipped) {
			fmt.Fprintf(os.Stderr, "%s: %v\n", b.name, err)
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		if *asJSON {
			if err := json.NewEncoder(os.Stdout).Encode(b.report(f)); err != nil {
				return err
			}
			continue
		}
		table = append(table, b.tableRow(f))
	}
	if *asJSON {
		return nil
	}
	return printTable(table)
}

func choose(name string, usual, extra []benchmark) ([]benchmark, error) {
	if name == "" {
		return usual, nil
	}
	var names []string
	var chosen []benchmark
	for _, b := range slices.Concat(usual, extra) {
		if names = append(names, b.name); b.name == name || strings.HasPrefix(b.name, name+"/") {
			chosen = append(chosen, b)
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("no benchmark is called %q; there are %s", name, strings.Join(names, ", "))
	}
	return chosen, nil
}
