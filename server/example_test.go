package server_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/viewd-db/viewd/client"
	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/server"
)

// A program that embeds the engine can serve it too.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	db, err := engine.Open(engine.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = db.Close() }()
	if _, err := db.Exec(ctx, `CREATE TABLE stock (item text PRIMARY KEY, n integer); INSERT INTO stock VALUES ('bolt', 40)`); err != nil {
		log.Panic(err)
	}

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	served := make(chan error)
	go func() { served <- server.New(db, server.Options{}).Serve(ctx, listener) }()

	c, err := client.Dial(ctx, "http://"+listener.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	rows, err := c.Query(ctx, `SELECT n FROM stock WHERE item = $1`, "bolt")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(rows.Int(0, 0), "bolts")

	_ = c.Close()
	stop()
	fmt.Println("stopped:", <-served)
	// Output:
	// 40 bolts
	// stopped: <nil>
}
