package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/types"
	"github.com/viewd-db/viewd/ring0"
)

// Metric is one family of figures, named as Prometheus has it.
type Metric struct {
	Name, Help string
	Kind       Kind
	// Label is the name of its one label, or empty if it has none and so one point.
	Label string
	// Bounds are the upper bounds of a histogram's buckets, but for the last, which has none.
	Bounds []float64
	Points []Point
}

// Kind says what a Metric's values are.
type Kind uint8

// The kinds of metric.
const (
	Counter Kind = iota
	Gauge
	Histogram
)

// Point is a metric's figure for one value of its label.
type Point struct {
	Label string
	// Value is the sum, for a histogram.
	Value float64
	// Counts has one for each of a histogram's buckets. They are not cumulative.
	Counts []uint64
}

// Metrics returns the present figures of the collector and of its engine. After an error, only some are missing.
// The points may be shared between callers, and must not be changed.
//
// Most of the engine's can be read only between commits. If a commit keeps them for five seconds, or until ctx ends,
// they are those of the last reading, and viewd_stalled_seconds says how long it has been.
func (c *Collector) Metrics(ctx context.Context, db *engine.DB) ([]Metric, error) {
	read, stalled, err := c.reader.read(ctx, func() ([]Metric, error) {
		system, err := systemMetrics(context.WithoutCancel(ctx), db)
		return slices.Concat(engineMetrics(db), relationMetrics(db), system), err
	})
	all := slices.Concat(c.stepMetrics(), c.queueMetrics(), read, backlogMetrics(db), []Metric{
		single(Gauge, "viewd_observe_level", "0 for off, 1 for production, 2 for diagnostic.", int(c.Level())),
		single(Gauge, "viewd_stalled_seconds", "How long a commit has kept the engine's figures from being read, or 0.", stalled.Seconds()),
	})
	return slices.DeleteFunc(all, func(m Metric) bool { return len(m.Points) == 0 }), err
}

// at returns the point with a label, which it adds if need be.
func (m *Metric) at(label string) *Point {
	i := slices.IndexFunc(m.Points, func(p Point) bool { return p.Label == label })
	if i < 0 {
		i, m.Points = len(m.Points), append(m.Points, Point{Label: label})
	}
	return &m.Points[i]
}

func newHistogram(name, help, label string, s scale) Metric {
	m := Metric{Name: name, Help: help, Kind: Histogram, Label: label, Bounds: s.bounds()}
	if label == "" {
		new(histogram).addTo(m.at(""), s)
	}
	return m
}

func (c *Collector) stepMetrics() []Metric {
	commits := newHistogram("viewd_commit_seconds", "Time from the start of a commit until it has been offered to its subscribers.", "", latencyScale)
	deliveries := newHistogram("viewd_delivery_seconds", "Time from a batch's oldest commit until its subscriber takes it.", "", latencyScale)
	steps := newHistogram("viewd_step_seconds", "Time of the stages of commits and the steps of operators.", "step", stepScale)
	failures := Metric{Name: "viewd_step_failures_total", Help: "Steps that failed: an append to the log, or rows that a view could not compute.", Label: "step"}
	failures.at(ring0.StageLog)
	failures.at(ring0.Maintain)
	for name, counts := range c.steps.all() {
		switch name {
		case ring0.StageCommit:
			counts.nanoseconds.addTo(commits.at(""), latencyScale)
		case ring0.Deliver:
			counts.nanoseconds.addTo(deliveries.at(""), latencyScale)
		default:
			counts.nanoseconds.addTo(steps.at(name), stepScale)
			if n := counts.failures.Load(); n > 0 {
				failures.at(name).Value += float64(n)
			}
		}
	}
	return []Metric{commits, deliveries, steps, failures}
}

func (c *Collector) queueMetrics() []Metric {
	depths := newHistogram("viewd_queue_depth", "Depth of a queue after each entry: the notification rings, subscribers' buffers, or waiting writes.", "queue", depthScale)
	pressed := Metric{Name: "viewd_backpressure_total", Help: "Times that a queue became full.", Label: "queue"}
	full := Metric{Name: "viewd_backpressure_active", Help: "Queues that are full now.", Kind: Gauge, Label: "queue"}
	for name, counts := range c.streams.all() {
		counts.depths.addTo(depths.at(name), depthScale)
		eased := float64(counts.eased.Load()) // first, so that the difference is never negative
		n := float64(counts.pressed.Load())
		pressed.at(name).Value += n
		full.at(name).Value += n - eased
	}
	copies := Metric{Name: "viewd_copies_total", Help: "Times that rows were copied or encoded.", Label: "to"}
	bytes := Metric{Name: "viewd_copied_bytes_total", Help: "Bytes of those copies.", Label: "to"}
	for name, counts := range c.copies.all() {
		copies.at(name).Value += float64(counts.copies.Load())
		bytes.at(name).Value += float64(counts.bytes.Load())
	}
	return []Metric{depths, pressed, full, copies, bytes}
}

func single[N int | int64 | uint64 | float64](kind Kind, name, help string, value N) Metric {
	return Metric{Name: name, Help: help, Kind: kind, Points: []Point{{Value: float64(value)}}}
}

func engineMetrics(db *engine.DB) []Metric {
	s, node := db.Stats(), db.Node()
	return []Metric{
		single(Gauge, "viewd_leader", "1 on the node that sequences the writes.", types.Bit(node.Leads)),
		single(Gauge, "viewd_stale", "1 while the node is cut off from its cluster's log, or behind.", types.Bit(node.Stale)),
		single(Gauge, "viewd_seq", "The last commit.", db.Seq()),
		single(Gauge, "viewd_reactors", "Reactors.", s.Reactors),
		single(Gauge, "viewd_subscriptions", "Subscriptions.", s.Subscriptions),
		single(Gauge, "viewd_temporary_views", "Views that exist for subscribers' queries.", s.TemporaryViews),
		single(Gauge, "viewd_memory_bytes", "Memory that the last garbage collection found in use.", s.MemoryBytes),
		single(Gauge, "viewd_memory_budget_bytes", "Memory past which writes that add data are refused.", s.BudgetBytes),
		single(Gauge, "viewd_frozen_bytes", "Memory that unfinished snapshots and queries keep alive.", s.FrozenBytes),
		single(Gauge, "viewd_buffered_bytes", "Memory kept for slow subscribers, beyond the histories.", s.BufferedBytes),
		single(Gauge, "viewd_log_bytes", "Size of the log.", s.LogBytes),
		single(Gauge, "viewd_checkpoint_bytes", "Size of the last checkpoint.", s.CheckpointBytes),
		single(Gauge, "viewd_checkpoint_seq", "The commit of the last checkpoint.", s.CheckpointSeq),
		single(Counter, "viewd_commits_total", "Commits applied.", s.Commits),
		single(Counter, "viewd_offers_total", "Times that a commit had rows for a subscriber.", s.Offers),
		single(Counter, "viewd_referrals_total", "Times that a subscriber had to run its own filter, as that was too costly.", s.Referrals),
		single(Counter, "viewd_dropped_rows_total", "Rows that subscribers were too slow for, or let go by sampling.", s.Dropped),
	}
}

// family describes a metric that has a point for each item of a list.
type family[T any] struct {
	kind       Kind
	name, help string
	value      func(T) float64
}

func metricsOf[T any](items []T, label string, labelOf func(T) string, families ...family[T]) (list []Metric) {
	for _, f := range families {
		m := Metric{Name: f.name, Help: f.help, Kind: f.kind, Label: label}
		for _, item := range items {
			m.Points = append(m.Points, Point{Label: labelOf(item), Value: f.value(item)})
		}
		list = append(list, m)
	}
	return list
}

func relationMetrics(db *engine.DB) []Metric {
	type stats = engine.RelationStats
	return metricsOf(db.Relations(), "relation", func(s stats) string { return s.Name }, []family[stats]{
		{Counter, "viewd_relation_rows_in_total", "Rows written, or given to a view by what it reads.", func(s stats) float64 { return float64(s.RowsIn) }},
		{Counter, "viewd_relation_rows_out_total", "Rows of the relation that changed.", func(s stats) float64 { return float64(s.RowsOut) }},
		{Counter, "viewd_relation_busy_seconds_total", "Time that commits spent on the relation.", func(s stats) float64 { return s.Busy.Seconds() }},
		{Counter, "viewd_relation_dropped_rows_total", "Rows that its subscribers missed.", func(s stats) float64 { return float64(s.Dropped) }},
		{Gauge, "viewd_relation_state_bytes", "Memory of its rows and operators.", func(s stats) float64 { return float64(s.StateBytes) }},
		{Gauge, "viewd_relation_errors", "Its different rows in viewd.errors.", func(s stats) float64 { return float64(s.Errors) }},
		{Gauge, "viewd_relation_subscribers", "Its subscribers.", func(s stats) float64 { return float64(s.Subscribers) }},
	}...)
}

func backlogMetrics(db *engine.DB) []Metric {
	type backlog = engine.Backlog
	return metricsOf(db.Backlogs(), "relation", func(b backlog) string { return b.Relation }, []family[backlog]{
		{Gauge, "viewd_relation_lag_commits", "Commits by which its slowest subscriber is behind.", func(b backlog) float64 { return float64(b.Lag) }},
		{Gauge, "viewd_relation_lag_seconds", "Age of the oldest commit that waits for a subscriber.", func(b backlog) float64 { return b.Age.Seconds() }},
		{Gauge, "viewd_relation_buffered_bytes", "Memory that its subscribers' buffers keep alive.", func(b backlog) float64 { return float64(b.BufferedBytes) }},
	}...)
}

// column is a metric that an expression over a system view gives.
type column struct {
	kind             Kind
	name, help, expr string
}

// systemViews have a point for each row, labelled with its name; or without a label, one for all rows.
var systemViews = []struct {
	view, label string
	columns     []column
}{
	{"sources", "source", []column{
		{Gauge, "viewd_source_up", "0 while a source waits to try again, or for memory or a subscriber.", "(state NOT IN ('retrying', 'waiting'))::int"},
		{Gauge, "viewd_source_lag_seconds", "How far it is behind the other system.", "extract(epoch FROM lag)"},
		{Counter, "viewd_source_rows_total", "Rows that it has written.", `"rows"`},
		{Counter, "viewd_source_rejected_rows_total", "Input that it has put in viewd.rejects.", "rejected"},
		{Counter, "viewd_source_failures_total", "Times that it has failed.", "failures"},
	}},
	{"sinks", "sink", []column{
		{Gauge, "viewd_sink_up", "0 while a sink is waiting to try again.", "(state <> 'retrying')::int"},
		{Gauge, "viewd_sink_held_bytes", "History that it has yet to acknowledge.", "held_bytes"},
		{Counter, "viewd_sink_rows_total", "Rows that it has delivered.", `"rows"`},
		{Counter, "viewd_sink_gaps_total", "Times that it may have missed changes.", "gaps"},
		{Counter, "viewd_sink_failures_total", "Times that it has failed.", "failures"},
	}},
	{"durable_subscriptions", "", []column{
		{Gauge, "viewd_durable_lost", "Durable subscriptions that can no longer go on.", "count(*) FILTER (WHERE state = 'lost')"},
		{Gauge, "viewd_durable_held_bytes", "The most history that one of them has yet to acknowledge.", "max(held_bytes)"},
	}},
}

func systemMetrics(ctx context.Context, db *engine.DB) (list []Metric, err error) {
	for _, v := range systemViews {
		query := "SELECT name"
		if v.label == "" {
			query = "SELECT ''"
		}
		for _, c := range v.columns {
			query += ", coalesce(" + c.expr + ", 0)::float8"
		}
		rows, failure := db.Query(ctx, query+" FROM viewd."+v.view)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("viewd.%s: %w", v.view, failure))
			continue
		}
		for i, c := range v.columns {
			m := Metric{Name: c.name, Help: c.help, Kind: c.kind, Label: v.label}
			for row := range rows.Len() {
				m.Points = append(m.Points, Point{Label: rows.Text(row, 0), Value: rows.Float(row, i+1)})
			}
			list = append(list, m)
		}
	}
	return list, err
}
