package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/server"
)

const viewdName = "viewd"

// startViewd does what viewd serve --init does, with no other flag but --pin.
func startViewd(init string, pin bool) (string, error) {
	db, err := engine.Open(engine.Options{Pin: pin})
	if err != nil {
		return "", err
	}
	if _, err := db.Exec(context.Background(), init); err != nil {
		return "", err
	}
	port, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return "", err
	}
	go func() {
		log.Fatal(server.New(db, server.Options{Logger: slog.Default()}).Serve(context.Background(), port))
	}()
	return "ws://" + port.Addr().String() + "/v1/ws", nil
}

// viewd takes writes into the stream trades, and its subscribers follow a relation. Both are made by init.
type viewd struct {
	init, relation string
	unpinned       bool
	profiles       profiles
}

func (v viewd) spec() serverSpec {
	return serverSpec{Name: viewdName, Init: v.init, Unpinned: v.unpinned, Profiles: v.profiles}
}

func (viewd) greeting(int) []byte { return nil }

func (v viewd) subscribe(id int, t topic) []byte {
	request := fmt.Appendf(nil, `{"op":"subscribe","id":%d,"view":%q`, id, v.relation)
	if t != allSymbols {
		request = fmt.Appendf(request, `,"where":"symbol = $1","params":[%q]`, t)
	}
	return append(request, '}')
}

func (viewd) write(id int, messages []message) []byte {
	request := fmt.Appendf(nil, `{"op":"write","id":%d,"table":"trades","rows":[`, id)
	for _, m := range messages {
		request = append(append(request, m.row...), ',')
	}
	return append(request[:len(request)-1], "]}"...)
}

func (viewd) flush(id int) []byte { return fmt.Appendf(nil, `{"op":"sync","id":%d}`, id) }

func (viewd) scan(data []byte, to listener) error {
	switch _, op, _ := bytes.Cut(data, []byte(`"op":`)); {
	case hasPrefix(op, `"batch"`):
		return scanEvents(data, to)
	case hasPrefix(op, `"subscribed"`), hasPrefix(op, `"progress"`) && bytes.Contains(data, []byte(`"id":`)):
		to.confirmed()
	case hasPrefix(op, `"result"`), hasPrefix(op, `"progress"`):
	default:
		return unexpected(data)
	}
	return nil
}

// scanEvents finds the rows of each event of a batch. It passes over the old rows of an update.
func scanEvents(data []byte, to listener) error {
	for {
		var found bool
		if _, data, found = bytes.Cut(data, []byte(`"rows":[`)); !found {
			return nil
		}
		for hasPrefix(data, "{") {
			row, rest := cutRow(data)
			if err := to.row(row); err != nil {
				return err
			}
			data = bytes.TrimPrefix(rest, []byte(","))
		}
	}
}
