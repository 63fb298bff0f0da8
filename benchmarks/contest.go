package main

import (
	"errors"
	"slices"
	"time"
)

// A contest runs the benchmarks that set viewd beside other products.
type contest struct {
	alone    bool     // leave the others out
	profiles profiles // of viewd, once it has warmed up
}

const bothFanoutPeers = "the better of NATS and Centrifuge"

func (c contest) benchmarks() []benchmark {
	return []benchmark{
		{"deliver", "quamina", perCPUSecond, 3, deliver{c, 100_000, 500_000}.run},
		{"fanout-burst", bothFanoutPeers, deliveriesPerCPUSecond, 2, fanout{c, 1000, 256, 4}.run},
		{"fanout-single", bothFanoutPeers, deliveriesPerCPUSecond, 1, fanout{c, 1000, 1, 100}.run},
		{"latency", natsName, p99Micros, 1.5, latency{c, 2500, time.Millisecond}.run},
		{"memory", bothFanoutPeers, bytesPerSocket, 0.9, idleMemory{c, 4000, 11}.run},
		{"whole-job", natsName, perCPUSecond, 0.7, wholeJob{c, 1000, 100, batchRows, 20 * time.Millisecond}.run},
	}
}

const tradesDDL = "CREATE STREAM trades (" + tradeColumns + ");"

// field returns viewd, serving a relation that init makes, and then the others if they take part.
func (c contest) field(init, relation string, others ...peer) []peer {
	if c.alone {
		others = nil
	}
	return append([]peer{viewd{init: init, relation: relation, profiles: c.profiles}}, others...)
}

// oneByOne measures each server with no other running.
func oneByOne[T any](field []peer, measure func(*rig) (T, error)) (results []T, err error) {
	for _, p := range field {
		r, err := newRig(p)
		if err != nil {
			return nil, err
		}
		result, err := measure(r)
		if err := errors.Join(r.blame(err), r.close()); err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

// inTurns sets up all the servers, and has them play a round each in turn, so that the machine's noise falls on all alike.
// It returns the outcomes of each server, without a first round that warms it up.
func inTurns(field []peer, rounds int, setUp func(*rig) error, next func(*rig) *script) (outcomes [][]outcome, err error) {
	var rigs []*rig
	defer func() {
		for _, r := range rigs {
			err = errors.Join(err, r.close())
		}
	}()
	for _, p := range field {
		r, err := newRig(p)
		if err != nil {
			return nil, err
		}
		rigs = append(rigs, r)
		if err = setUp(r); err == nil {
			_, err = r.play(next(r))
		}
		if err != nil {
			return nil, r.blame(err)
		}
	}
	outcomes = make([][]outcome, len(rigs))
	return outcomes, rigs[0].profiled(func() error {
		for range rounds {
			for i, r := range rigs {
				o, err := r.play(next(r))
				if err != nil {
					return r.blame(err)
				}
				outcomes[i] = append(outcomes[i], o)
			}
		}
		return nil
	})
}

func medianOf(outcomes []outcome, figure func(outcome) float64) float64 {
	values := make([]float64, len(outcomes))
	for i, o := range outcomes {
		values[i] = figure(o)
	}
	return median(values)
}

// A score is one server's figure, and what else there is to say of it.
type score struct {
	value float64
	note  string
}

// rank sets viewd's score against the best of the others', which best picks from their values.
func rank(field []peer, scores []score, best func([]float64) float64) figures {
	f, values := figures{ours: scores[0].value}, []float64{}
	for i, s := range scores {
		if i > 0 {
			f.note += "; "
			values = append(values, s.value)
		}
		f.note += field[i].spec().Name + ": " + s.note
	}
	if len(values) > 0 {
		f.theirs = best(values)
		f.peer = field[1+slices.Index(values, f.theirs)].spec().Name
	}
	return f
}
