package main

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// saved writes a file of -json output.
func saved(t *testing.T, lines ...string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "run.json")
	must(t, os.WriteFile(name, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return name
}

// jsonLine is what -json prints for a benchmark whose target is 2.
func jsonLine(t *testing.T, name, unit string, f figures) string {
	t.Helper()
	line, err := json.Marshal(benchmark{name: name, peer: "peer", unit: unit, target: 2}.report(f))
	must(t, err)
	return string(line)
}

func TestMedianOfRuns(t *testing.T) {
	ratio := func(r float64) figures { return figures{ours: 10 * r, theirs: 10} }
	inPart := figures{ours: 90, theirs: 10, missed: true}
	for name, c := range map[string]struct {
		unit string
		runs []figures
		want string
	}{
		"rate":           {perCPUSecond, []figures{ratio(9), ratio(1), ratio(2)}, "2.000\t≥ 2\tmet\t3\t1.000–9.000"},
		"cost":           {p99Micros, []figures{ratio(3), ratio(1), ratio(4)}, "3.000\t≤ 2\tMISSED\t3\t1.000–4.000"},
		"two rates":      {perCPUSecond, []figures{ratio(3), ratio(1)}, "1.000\t≥ 2\tMISSED\t2"},
		"two costs":      {p99Micros, []figures{ratio(3), ratio(1)}, "3.000\t≤ 2\tMISSED\t2"},
		"one other miss": {perCPUSecond, []figures{inPart, ratio(3), ratio(10)}, "9.000\t≥ 2\tmet"},
		"half of them":   {perCPUSecond, []figures{inPart, ratio(3)}, "3.000\t≥ 2\tMISSED"},
		"alone":          {perCPUSecond, []figures{{ours: 7}, {ours: 5}, {ours: 6}}, "b\t6\t\trows/cpu-s\t\t\t\t\t3\t5–7"},
	} {
		t.Run(name, func(t *testing.T) {
			var files []string
			for _, f := range c.runs {
				files = append(files, saved(t, jsonLine(t, "b", c.unit, f)))
			}
			all, err := readSeries(files)
			must(t, err)
			if row := all[0].tableRow(); len(all) != 1 || !strings.Contains(row, c.want) {
				t.Errorf("the first of %d rows is %q, and should hold %q", len(all), row, c.want)
			}
		})
	}
}

func TestCombineRefuses(t *testing.T) {
	paired, alone := jsonLine(t, "b", perCPUSecond, figures{ours: 1, theirs: 1}), jsonLine(t, "b", perCPUSecond, figures{ours: 1})
	for want, lines := range map[string][]string{
		"nothing to combine":         {},
		"run.json:2: not a line":     {paired, tableHeading},
		"needs a name":               {"{}"},
		"another unit or target":     {paired, strings.Replace(paired, `"target":2`, `"target":3`, 1)},
		"in some runs, and alone in": {paired, alone},
	} {
		_, err := readSeries([]string{saved(t, lines...)})
		wantError(t, err, want)
	}
	_, err := drawChart([]series{{{Name: "b", Ours: 1}}})
	wantError(t, err, "nothing to draw")
}

func TestChart(t *testing.T) {
	all, err := readSeries([]string{saved(t,
		jsonLine(t, "rate", perCPUSecond, figures{ours: 4, theirs: 1}),
		jsonLine(t, "rate", perCPUSecond, figures{ours: 16, theirs: 1}),
		jsonLine(t, "rate", perCPUSecond, figures{ours: 2, theirs: 1}),
		jsonLine(t, "rate/part", perCPUSecond, figures{ours: 1, theirs: 1}),
		jsonLine(t, "alone", perCPUSecond, figures{ours: 1}),
		jsonLine(t, "a <cost>", p99Micros, figures{ours: 4, theirs: 1}),
		jsonLine(t, "lone/part", p99Micros, figures{ours: 1, theirs: 1, missed: true}),
	)})
	must(t, err)
	c, err := layOut(all)
	must(t, err)
	at := map[string]int{}
	for _, tick := range c.Ticks {
		at[tick.Label] = tick.X
	}
	want := []chartRow{
		{"rate", "4", "≥ 2", "met", true, 96, c.Target, at["2×"], plotRight},
		{"a <cost>", "4", "≤ 2", "missed", false, 120, plotLeft, at["1/2"], plotLeft},
		{"lone/part", "1", "≤ 2", "missed in part", false, 144, at["2×"], at["2×"], at["2×"]},
	}
	if !slices.Equal(c.Rows, want) {
		t.Errorf("the rows are %v, not %v", c.Rows, want)
	}

	svg, err := drawChart(all)
	must(t, err)
	var picture struct {
		Dots []struct{} `xml:"g>circle"`
	}
	must(t, xml.Unmarshal(svg, &picture))
	must(t, expect("the number of dots", len(picture.Dots), 1))
}
