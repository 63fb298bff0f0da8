package nexmark

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/sink"
)

// Run is an engine with the three streams, a view called result, and one subscriber to that.
type Run struct {
	// Notices are what creating the view gave.
	Notices []*engine.Error

	db       *engine.DB
	sub      *engine.Subscription
	consume  func(rows engine.Rows, weight int)
	files    string // the folder of its sinks, if it has any
	inserted int
}

// Start opens an engine, and runs the statements that create the view. Consume is given each row that the view
// gains, with the weight 1, and each that it loses, with -1.
func Start(options engine.Options, sql string, consume func(rows engine.Rows, weight int)) (*Run, error) {
	var err error
	r := &Run{consume: consume}
	if strings.Contains(sql, "CREATE SINK") {
		if r.files, err = os.MkdirTemp("", "nexmark"); err != nil {
			return nil, err
		}
		options.Connectors = sink.Connectors(r.files)
	}
	if r.db, err = engine.Open(options); err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.files))
	}
	if err := r.create(sql); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Run) create(sql string) error {
	ctx := context.Background()
	if _, err := r.db.Exec(ctx, file("sql/streams")); err != nil {
		return err
	}
	created, err := r.db.Exec(ctx, sql)
	if err != nil {
		return err
	}
	r.Notices = created.Notices
	r.sub, err = r.db.Subscribe(ctx, "SELECT * FROM result", engine.SkipSnapshot())
	return err
}

// Write makes a commit for each stream that has events, and then has the subscriber read all that came of them.
func (r *Run) Write(b Batch) error {
	if err := errors.Join(r.write("person", b.people), r.write("auction", b.auctions), r.write("bid", b.bids)); err != nil {
		return err
	}
	for seq := r.db.Seq(); ; {
		if behind, _ := r.sub.Behind(seq); !behind {
			return nil
		}
		received, err := r.sub.Recv(context.Background())
		if err != nil {
			return err
		}
		for _, e := range received.Events {
			switch e.Type {
			case engine.Insert:
				r.inserted += e.Rows.Len()
				r.consume(e.Rows, 1)
			case engine.Delete:
				r.consume(e.Rows, -1)
			case engine.Update:
				r.consume(e.Old, -1)
				r.consume(e.Rows, 1)
			case engine.Snapshot:
				return errors.New("the subscriber fell behind, and got a snapshot")
			}
		}
	}
}

func (r *Run) write(stream string, rows arrow.RecordBatch) error {
	if rows.NumRows() == 0 {
		return nil
	}
	written, err := r.db.Write(context.Background(), stream, rows)
	if written.Rejected > 0 {
		return fmt.Errorf("%s rejected %d rows", stream, written.Rejected)
	}
	return err
}

// Close closes the engine, and removes its files.
func (r *Run) Close() error { return errors.Join(r.db.Close(), os.RemoveAll(r.files)) }
