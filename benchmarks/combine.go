package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A series is the reports of one benchmark from several runs, the worst first.
type series []report

// runCombine prints the medians of some files of -json output, and draws them if there is a name for the chart.
func runCombine(files []string, chart string) error {
	all, err := readSeries(files)
	if err != nil {
		return err
	}
	table := []string{tableHeading + "\truns\trange"}
	for _, s := range all {
		table = append(table, s.tableRow())
	}
	if err := printTable(table); err != nil || chart == "" {
		return err
	}
	svg, err := drawChart(all)
	if err != nil {
		return err
	}
	return os.WriteFile(chart, svg, 0o666)
}

// readSeries returns a series for each benchmark in the files, in the order in which they first appear.
func readSeries(files []string) (all []series, err error) {
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for i, line := range strings.Split(string(text), "\n") {
			if strings.TrimSpace(line) == "" {
				continue
			}
			if all, err = addReport(all, line); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
			}
		}
	}
	if all == nil {
		return nil, errors.New("there is nothing to combine; name files of -json output after the flags")
	}
	for _, s := range all {
		slices.SortFunc(s, func(a, b report) int { return cmp.Compare(a.figure(), b.figure()) })
		if s[0].isCost() {
			slices.Reverse(s)
		}
	}
	return all, nil
}

func addReport(all []series, line string) ([]series, error) {
	var r report
	if err := json.Unmarshal([]byte(line), &r); err != nil {
		return nil, fmt.Errorf("not a line of -json: %w", err)
	} else if r.Name == "" || r.Unit == "" {
		return nil, errors.New("not a line of -json: it needs a name and a unit")
	}
	i := slices.IndexFunc(all, func(s series) bool { return s[0].Name == r.Name })
	if i < 0 {
		return append(all, series{r}), nil
	}
	switch first := all[i][0]; {
	case r.Unit != first.Unit || r.Target != first.Target:
		return nil, fmt.Errorf("%s has another unit or target than in an earlier run", r.Name)
	case (r.Ratio == 0) != (first.Ratio == 0):
		return nil, fmt.Errorf("%s ran with its peer in some runs, and alone in others", r.Name)
	}
	all[i] = append(all[i], r)
	return all, nil
}

// figure is what runs are ranked by: the ratio, or viewd's own figure if it ran alone.
func (r report) figure() float64 { return cmp.Or(r.Ratio, r.Ours) }

// median returns the middle run, or the worse of the middle two. A condition other than the ratio
// is judged apart but alike: it must hold in more than half the runs.
func (s series) median() report {
	misses := 0
	for _, r := range s {
		if r.OtherMiss {
			misses++
		}
	}
	middle := s[(len(s)-1)/2]
	middle.OtherMiss = 2*misses >= len(s)
	return middle
}

func (s series) worst() report { return s[0] }
func (s series) best() report  { return s[len(s)-1] }

func (s series) tableRow() string {
	middle, a, b := s.median(), s.worst().figure(), s.best().figure()
	span := fmt.Sprintf("%.3f–%.3f", min(a, b), max(a, b))
	if middle.Ratio == 0 {
		span = rounded(min(a, b)) + "–" + rounded(max(a, b))
	}
	return fmt.Sprintf("%s\t%d\t%s\t%s", middle.cells(), len(s), span, middle.Note)
}
