package main

import "testing"

// As with the contests, these check their own answers.
func TestSmallGrowth(t *testing.T) {
	for _, each := range tenfolds {
		t.Run(each.name, func(t *testing.T) {
			s, err := each.open(busySymbols)
			must(t, err)
			rate, err := s.changes()
			must(t, s.finish())
			must(t, err)
			if rate <= 0 {
				t.Errorf("the rate is %v", rate)
			}
		})
	}
}

func TestTenfoldGivesCosts(t *testing.T) {
	finished := 0
	linear := tenfold{n: 5, open: func(n int) (subject, error) {
		return subject{func() (float64, error) { return 1e9 / float64(n), nil }, func() error { finished++; return nil }}, nil
	}}
	f, err := linear.run(1)
	must(t, err)
	must(t, expect("the figures", f, figures{ours: 50, theirs: 5, note: "50 against 5"}))
	must(t, expect("the subjects finished", finished, 2))
}

func TestStoredRowsAreCounted(t *testing.T) {
	for _, b := range storedBenchmarks(50_000) {
		f, err := b.run(1)
		must(t, err)
		if f.theirs != 38 || f.ours < 8 { // no engine could hold a random price in less
			t.Errorf("the figures of %s are %+v", b.name, f)
		}
	}
}
