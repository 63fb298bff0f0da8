package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/viewd-db/viewd/benchmarks/flink"
	"github.com/viewd-db/viewd/benchmarks/nexmark"
	"github.com/viewd-db/viewd/engine"
)

const (
	nexmarkEvents = 500_000
	nexmarkSeed   = 1
	nexmarkGap    = nexmark.Second / 10_000 // 10,000 events in a second of event time
	nexmarkUnit   = "events/cpu-s"

	// Warming Flink takes seconds for each query, so with -quick it runs only one in so many.
	quickFlinkStride = 6
)

// nexmarkSuite is what the queries share, and their figures so far.
type nexmarkSuite struct {
	events  int
	input   []nexmark.Batch
	results []figures
	flink   *flink.Cluster // ends with mean, or else with this process
	skipped error          // why there is none
}

// nexmarkBenchmarks returns one for each query, and last their geometric mean.
func nexmarkBenchmarks(events int) (list []benchmark) {
	s := &nexmarkSuite{events: events}
	for i, q := range nexmark.Queries {
		list = append(list, benchmark{"nexmark/" + q.Name, flinkName, nexmarkUnit, 10, func(rounds int) (figures, error) {
			f, err := s.run(q, rounds)
			if err == nil && (rounds > quickRounds || i%quickFlinkStride == 0) {
				f.theirs, err = s.flinkRate(q, rounds)
			}
			if s.skipped != nil && len(s.results) == 0 {
				f.note = s.skipped.Error()
			}
			s.results = append(s.results, f)
			return f, err
		}})
	}
	return append(list, benchmark{"nexmark", flinkName, nexmarkUnit, 10, s.mean})
}

func nexmarkInput(events int) (input []nexmark.Batch) {
	g := nexmark.NewGenerator(nexmarkSeed, nexmarkGap)
	for range events / batchRows {
		input = append(input, g.Next(batchRows).Batch())
	}
	return append(input, g.Last().Batch())
}

// nexmarkAnswer makes the events anew. If they were kept, the engine would be charged for the collector's scans of their strings.
func nexmarkAnswer(plain func(nexmark.Events, nexmark.Emit), events int) (answer columnSums) {
	g := nexmark.NewGenerator(nexmarkSeed, nexmarkGap)
	all := g.Next(events)
	all.Append(g.Last())
	plain(all, answer.addRow)
	return answer
}

// run takes the median of half the rounds, since there are many queries. Each round has a new engine.
func (s *nexmarkSuite) run(q nexmark.Query, rounds int) (figures, error) {
	if s.input == nil {
		s.input = nexmarkInput(s.events)
	}
	want := nexmarkAnswer(q.Plain, s.events)
	rates := make([]float64, max(rounds/2, 1))
	for i := range rates {
		var got columnSums
		run, err := nexmark.Start(engine.Options{}, q.SQL(), got.consume)
		if err != nil {
			return figures{}, err
		}
		rates[i], err = clock(cpuTime).rate(s.events, func() error {
			for _, b := range s.input {
				if err := run.Write(b); err != nil {
					return err
				}
			}
			return run.AwaitSinks()
		})
		if err == nil && q.Files {
			var filed columnSums
			err = errors.Join(run.Filed(filed.addRow), filed.check(want, false))
		}
		if err := errors.Join(err, run.Close(), got.check(want, q.ByArrival)); err != nil {
			return figures{}, err
		}
	}
	return figures{ours: median(rates)}, nil
}

// flinkRate starts Flink for the first query, and keeps it for the others. The rate is 0 if Flink is skipped.
func (s *nexmarkSuite) flinkRate(q nexmark.Query, rounds int) (_ float64, err error) {
	if s.flink == nil && s.skipped == nil {
		if s.flink, err = startFlink(nexmark.FlinkTables(s.input)); errors.Is(err, flink.ErrMissing) {
			s.skipped = err
		} else if err != nil {
			return 0, err
		}
	}
	if s.skipped != nil {
		return 0, nil
	}
	want := nexmarkAnswer(q.FlinkPlain, s.events)
	check := func(answer flink.Sums) error {
		got := columnSums{rows: answer.Rows, sums: answer.Ints}
		if err := got.check(want, q.ByArrival); err != nil || !q.Files {
			return err
		}
		var filed columnSums
		return errors.Join(nexmark.TakeFlinkFiled(s.flink.Dir, filed.addRow), filed.check(want, false))
	}
	return flinkJob{q.FlinkSQL(), s.events, check}.rate(s.flink, rounds)
}

// mean must follow the queries. If Flink ran, it is over the queries that both did.
func (s *nexmarkSuite) mean(int) (f figures, err error) {
	if s.flink != nil {
		err = s.flink.Close()
	}
	var all, ours, theirs []float64
	for _, query := range s.results {
		if all = append(all, query.ours); query.theirs != 0 {
			ours, theirs = append(ours, query.ours), append(theirs, query.theirs)
		}
	}
	if len(theirs) == 0 {
		f = figures{ours: geometricMean(all), note: fmt.Sprintf("geometric mean of %d queries; %v", len(all), s.skipped)}
	} else {
		f = figures{ours: geometricMean(ours), theirs: geometricMean(theirs), note: fmt.Sprintf("geometric means of %d queries", len(ours))}
		if len(ours) < len(all) {
			f.note += fmt.Sprintf("; viewd's of all %d is %s", len(all), rounded(geometricMean(all)))
		}
	}
	*s = nexmarkSuite{events: s.events}
	return f, err
}

func geometricMean(values []float64) float64 {
	var logs float64
	for _, v := range values {
		logs += math.Log(v)
	}
	return math.Exp(logs / float64(len(values)))
}

// columnSums is the number of a result's rows and a sum over each of its columns, which is cheap to keep up from changes.
type columnSums struct {
	rows    int
	sums    []int64
	columns []engine.Column
}

func textSum(text string) int64 {
	if text == "" {
		return 0
	}
	return int64(len(text))<<8 + int64(text[len(text)-1])
}

// consume reads every value.
func (s *columnSums) consume(rows engine.Rows, weight int) {
	if s.columns == nil {
		s.columns = rows.Columns()
		s.sums = make([]int64, len(s.columns))
	}
	s.rows += weight * rows.Len()
	for c, column := range s.columns {
		var sum int64
		switch column.Type {
		case "bigint", "integer":
			for _, n := range rows.Ints(c) {
				sum += n
			}
		case "text":
			for _, text := range rows.Texts(c) {
				sum += textSum(text)
			}
		case "numeric":
			for i := range rows.Len() {
				sum += int64(math.Float64bits(rows.Float(i, c)))
			}
		default:
			for i := range rows.Len() {
				sum += rows.Time(i, c).UnixMicro()
			}
		}
		s.sums[c] += int64(weight) * sum
	}
}

// addRow is consume for a row of a plain query.
func (s *columnSums) addRow(values ...any) {
	if s.rows++; s.sums == nil {
		s.sums = make([]int64, len(values))
	}
	for c, value := range values {
		switch v := value.(type) {
		case int64:
			s.sums[c] += v
		case string:
			s.sums[c] += textSum(v)
		case nexmark.Numeric:
			f, _ := strconv.ParseFloat(string(v), 64) // a malformed one fails the check
			s.sums[c] += int64(math.Float64bits(f))
		case nexmark.Time:
			s.sums[c] += int64(v)
		}
	}
}

func (s *columnSums) check(want columnSums, onlyLastColumn bool) error {
	switch {
	case s.rows == 0 || want.rows == 0:
		return fmt.Errorf("a result is empty: the subscriber has %d rows, and plain Go %d", s.rows, want.rows)
	case onlyLastColumn:
		return expect("the sum of the last column", s.sums[len(s.sums)-1], want.sums[len(want.sums)-1])
	case !slices.Equal(s.sums, want.sums):
		return fmt.Errorf("the sums of the columns are %v, not %v", s.sums, want.sums)
	}
	return expect("the number of rows", s.rows, want.rows)
}
