package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/viewd-db/viewd/engine"
)

// ingest has one writer, with one write in flight, fill a stream that has no view and no subscriber.
type ingest struct {
	contest
	rows   int // that differ
	passes int // over them, in a round
}

// A format is a form in which a request carries rows.
type format struct {
	name, contentType string
	encode            func([]trade) ([]byte, error)
}

var formats = []format{
	{"jsonl", "application/x-ndjson", encodeJSONLines},
	{"csv", "text/csv", encodeCSV},
	{"arrow", "application/vnd.apache.arrow.stream", encodeArrow},
}

func encodeJSONLines(trades []trade) (body []byte, _ error) {
	for i := range trades {
		body = append(trades[i].appendJSON(body), '\n')
	}
	return body, nil
}

func encodeCSV(trades []trade) ([]byte, error) {
	body := []byte("id,symbol,price,qty,ts\n")
	for _, t := range trades {
		body = fmt.Appendf(body, "%d,%s,%v,%d,%s\n", t.id, t.symbol(), t.price, t.qty, t.time().Format(timeLayout))
	}
	return body, nil
}

func encodeArrow(trades []trade) ([]byte, error) {
	var body bytes.Buffer
	w := ipc.NewWriter(&body, ipc.WithSchema(tradeSchema))
	err := errors.Join(w.Write(toRecordsOf(trades, len(trades))[0]), w.Close())
	return body.Bytes(), err
}

func (b ingest) benchmarks() (list []benchmark) {
	for _, f := range formats {
		list = append(list, benchmark{"ingest/" + f.name, "", perCPUSecond, 0, func(rounds int) (figures, error) { return b.overHTTP(f, rounds) }})
	}
	return append(list, benchmark{"ingest/single", "", perCPUSecond, 0, b.inProcess})
}

// overHTTP posts batches to a server in a process of its own.
func (b ingest) overHTTP(form format, rounds int) (_ figures, err error) {
	trades := newTrades(4, b.rows, groupSymbols)
	var bodies [][]byte
	size := 0
	for batch := range slices.Chunk(trades, batchRows) {
		body, err := form.encode(batch)
		if err != nil {
			return figures{}, err
		}
		bodies, size = append(bodies, body), size+len(body)
	}
	r, err := newRig(b.field(tradesDDL, "trades")[0])
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, r.close()) }()

	serverCPU := func() (time.Duration, error) {
		u, err := r.process.ask(readCPU)
		return u.CPU, err
	}
	f, err := b.measure(rounds, r.profiled, serverCPU, func() (written int, err error) {
		for i := 0; i < len(bodies) && err == nil; i++ {
			var reply struct{ Rows int }
			err = post(r.process, "/v1/tables/trades/rows", form.contentType, bodies[i], &reply)
			written += reply.Rows
		}
		return written, err
	})
	if err != nil {
		return figures{}, err
	}
	f.note += fmt.Sprintf("; %.0f bytes a row", float64(size)/float64(b.rows))
	var reply struct{ Results [1]struct{ Rows []tradeRow } }
	if err := post(r.process, "/v1/sql", "text/plain", []byte(distinctTrades), &reply); err != nil {
		return figures{}, err
	}
	return f, checkTrades(reply.Results[0].Rows, trades)
}

// inProcess calls Write with one struct at a time.
func (b ingest) inProcess(rounds int) (_ figures, err error) {
	db, err := engine.Open(engine.Options{})
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	ctx := context.Background()
	if _, err := db.Exec(ctx, tradesDDL); err != nil {
		return figures{}, err
	}
	trades := newTrades(4, b.rows, groupSymbols)
	ownCPU := func() (time.Duration, error) { return cpuTime(), nil }
	b.passes = 1 // as a row takes so much longer alone
	f, err := b.measure(rounds, b.profiles.during, ownCPU, func() (written int, err error) {
		for i := 0; i < len(trades) && err == nil; i++ {
			var result engine.WriteResult
			result, err = db.Write(ctx, "trades", trades[i].row())
			written += result.Rows
		}
		return written, err
	})
	if err != nil {
		return figures{}, err
	}
	held, err := db.Query(ctx, distinctTrades)
	if err != nil {
		return figures{}, err
	}
	var rows []tradeRow
	if err := held.Decode(&rows); err != nil {
		return figures{}, err
	}
	return f, checkTrades(rows, trades)
}

// measure takes the median rates of some rounds, after one to warm up. A pass returns how many rows viewd says it wrote.
func (b ingest) measure(rounds int, profiled func(func() error) error, cpu func() (time.Duration, error), pass func() (int, error)) (figures, error) {
	var perCPU, perWall []float64
	play := func() error {
		before, err := cpu()
		start, rows := wallTime(), 0
		for i := 0; i < b.passes && err == nil; i++ {
			var written int
			written, err = pass()
			rows += written
		}
		if err != nil {
			return err
		}
		perWall = append(perWall, float64(rows)/(wallTime()-start).Seconds())
		after, err := cpu()
		perCPU = append(perCPU, float64(rows)/(after-before).Seconds())
		return errors.Join(err, expect("the number of rows written", rows, b.passes*b.rows))
	}
	if err := play(); err != nil {
		return figures{}, err
	}
	err := profiled(func() (err error) {
		for i := 0; i < rounds && err == nil; i++ {
			err = play()
		}
		return err
	})
	if err != nil {
		return figures{}, err
	}
	return figures{ours: median(perCPU[1:]), note: rounded(median(perWall[1:])) + " a wall second"}, nil
}

// post sends a request to the port of a server's WebSocket, and decodes the reply.
func post(to *process, path, contentType string, body []byte, reply any) error {
	address, err := url.Parse(to.url)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: patience}
	response, err := client.Post("http://"+address.Host+path, contentType, bytes.NewReader(body))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return unexpected(text)
	}
	return json.Unmarshal(text, reply)
}

// distinctTrades gives back the trades of one pass, unless a row that the stream still retains is wrong.
const distinctTrades = "SELECT DISTINCT * FROM trades ORDER BY id"

// tradeRow is a trade as a program would write it and read it.
type tradeRow struct {
	ID     int64
	Symbol string
	Price  float64
	Qty    int64
	TS     time.Time
}

func (t *trade) row() tradeRow { return tradeRow{t.id, t.symbol(), t.price, t.qty, t.time()} }

func checkTrades(got []tradeRow, want []trade) error {
	if err := expect("the number of distinct rows", len(got), len(want)); err != nil {
		return err
	}
	for i, row := range got {
		row.TS = row.TS.UTC()
		if err := expect("a row", row, want[i].row()); err != nil {
			return err
		}
	}
	return nil
}
