package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// The plot's place in the picture, in pixels. The template sets the names to its left and the figures to its right.
const plotLeft, plotRight, plotTop, rowHeight, axisHeight = 180, 580, 84, 24, 32

type chart struct {
	Height                   int
	Left, Right, Top, Bottom int // of the plot
	Target                   int // where the margin is 1
	Ticks                    []chartTick
	Rows                     []chartRow
}

type chartTick struct {
	X     int
	Label string
}

type chartRow struct {
	Name, Ratio, Bound, Verdict string
	Met                         bool
	Y, Worst, Median, Best      int
}

// drawChart returns an SVG with each benchmark's margin over its target, on a log scale.
func drawChart(all []series) ([]byte, error) {
	c, err := layOut(all)
	if err != nil {
		return nil, err
	}
	var svg bytes.Buffer
	err = template.Must(template.New("chart").Parse(chartTemplate)).Execute(&svg, c)
	return svg.Bytes(), err
}

// charted leaves out what has no ratio or no target, and the parts of a whole, as nexmark/q5 is of nexmark.
func charted(all []series) []series {
	return slices.DeleteFunc(slices.Clone(all), func(s series) bool {
		whole, _, isPart := strings.Cut(s[0].Name, "/")
		return !s[0].isJudged() || isPart && slices.ContainsFunc(all, func(w series) bool { return w[0].Name == whole })
	})
}

func layOut(all []series) (chart, error) {
	if all = charted(all); len(all) == 0 {
		return chart{}, errors.New("there is nothing to draw: no benchmark has both a ratio and a target")
	}
	// The axis runs between powers of two, and has at least one on each side of the target.
	low, high := -1.0, 1.0
	for _, s := range all {
		low, high = min(low, math.Floor(math.Log2(s.worst().margin()))), max(high, math.Ceil(math.Log2(s.best().margin())))
	}
	x := func(margin float64) int {
		return plotLeft + int(math.Round((math.Log2(margin)-low)/(high-low)*(plotRight-plotLeft)))
	}
	bottom := plotTop + len(all)*rowHeight
	c := chart{Height: bottom + axisHeight, Left: plotLeft, Right: plotRight, Top: plotTop, Bottom: bottom, Target: x(1)}
	for power := low; power <= high; power++ {
		label := fmt.Sprint(math.Exp2(power), "×")
		if power < 0 {
			label = fmt.Sprint("1/", math.Exp2(-power))
		}
		c.Ticks = append(c.Ticks, chartTick{x(math.Exp2(power)), label})
	}
	for i, s := range all {
		r := s.median()
		row := chartRow{
			Name: r.Name, Ratio: strconv.FormatFloat(r.Ratio, 'g', 3, 64), Bound: r.bound(), Verdict: "met", Met: r.met(),
			Y: plotTop + i*rowHeight + rowHeight/2, Worst: x(s.worst().margin()), Median: x(r.margin()), Best: x(s.best().margin()),
		}
		if r.margin() < 1 {
			row.Verdict = "missed"
		} else if r.OtherMiss {
			row.Verdict = "missed in part"
		}
		c.Rows = append(c.Rows, row)
	}
	return c, nil
}
