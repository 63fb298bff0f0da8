package views

import (
	"errors"
	"iter"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/state"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

var errEnough = sqlerr.New(sqlerr.QueryCanceled, "enough")

func enough() error { return errEnough }

// The queries have no expression, whose binding would ask the brake first.
func TestBrakeStopsTheOrderingOfJoins(t *testing.T) {
	shape := state.Shape{Schema: types.Schema{{Name: "n", Type: types.Bigint.Type()}}}
	env := Env{Brake: enough, Resolve: func(syntax.RelationName) (Source, error) { return Source{ID: 1, Shape: shape}, nil }}
	for sql, want := range map[string]error{"SELECT * FROM a": nil, "SELECT * FROM a, b, c": errEnough} {
		statements, err := syntax.Parse(sql)
		if err == nil {
			_, err = NewPlan(statements[0].(*syntax.Select), env)
		}
		if !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", sql, err, want)
		}
	}
}

func TestInterruptStopsASort(t *testing.T) {
	rows := &batch.Batch{Len: 1000, Cols: []batch.Vector{batch.NewVector(types.Bigint.Type(), 1000)}}
	shape := state.Shape{Schema: types.Schema{{Name: "n", Type: types.Bigint.Type()}}}
	limits := Limits{ResultBytes: 1 << 20, Check: func(int, func() int) error { return nil }, Interrupt: enough}
	for sql, want := range map[string]error{"SELECT n FROM a": nil, "SELECT n FROM a ORDER BY n": errEnough} {
		_, err := planOverShape(t, sql, shape, func() int64 { return 0 }).Query(func(int) iter.Seq2[*batch.Batch, error] {
			return func(yield func(*batch.Batch, error) bool) { yield(rows, nil) }
		}, limits)
		if !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", sql, err, want)
		}
	}
}
