package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// report is one line of -json.
type report struct {
	Name   string  `json:"name"`
	Ours   float64 `json:"ours"`
	Theirs float64 `json:"theirs"`
	Peer   string  `json:"peer"`
	Unit   string  `json:"unit"`
	Ratio  float64 `json:"ratio"`
	Target float64 `json:"target,omitempty"`
	// OtherMiss says that a condition other than the ratio was not met.
	OtherMiss bool   `json:"other_miss,omitempty"`
	Note      string `json:"note,omitempty"`
}

func (b benchmark) report(f figures) report {
	r := report{
		Name: b.name, Ours: f.ours, Theirs: f.theirs, Peer: cmp.Or(f.peer, b.peer), Unit: b.unit,
		Target: b.target, OtherMiss: f.missed, Note: f.note,
	}
	if f.theirs != 0 {
		r.Ratio = f.ours / f.theirs
	}
	return r
}

func (r report) isCost() bool { return slices.Contains(costs, r.Unit) }

// isJudged reports whether there is both a ratio and a target. The next three methods need them.
func (r report) isJudged() bool { return r.Ratio != 0 && r.Target != 0 }

// margin is how many times better the ratio is than its target.
func (r report) margin() float64 {
	if r.isCost() {
		return r.Target / r.Ratio
	}
	return r.Ratio / r.Target
}

func (r report) met() bool { return r.margin() >= 1 && !r.OtherMiss }

func (r report) bound() string {
	if r.isCost() {
		return fmt.Sprint("≤ ", r.Target)
	}
	return fmt.Sprint("≥ ", r.Target)
}

const tableHeading = "name\tours\ttheirs\tunit\tagainst\tratio\ttarget\tresult"

// cells returns what goes under tableHeading.
func (r report) cells() string {
	var theirs, peer, ratio, bound, verdict string
	if r.Theirs != 0 {
		theirs, peer, ratio = rounded(r.Theirs), r.Peer, fmt.Sprintf("%.3f", r.Ratio)
	}
	if r.isJudged() {
		if bound, verdict = r.bound(), "MISSED"; r.met() {
			verdict = "met"
		}
	}
	return strings.Join([]string{r.Name, rounded(r.Ours), theirs, r.Unit, peer, ratio, bound, verdict}, "\t")
}

func (b benchmark) tableRow(f figures) string { return b.report(f).cells() + "\t" + f.note }

func printTable(rows []string) error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(out, strings.Join(rows, "\n"))
	return errors.Join(err, out.Flush())
}

func rounded(figure float64) string {
	if figure < 1e6 {
		return fmt.Sprintf("%.0f", figure)
	}
	return fmt.Sprintf("%.3fM", figure/1e6)
}
