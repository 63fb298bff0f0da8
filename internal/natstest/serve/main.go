//go:build natstest

// Serve is a NATS server for package natstest, which builds it. Its argument is the configuration file.
// It prints its address once it is ready, and stops when its input ends, so it never outlives a test.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func main() {
	options, err := server.ProcessConfigFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	s, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	s.ConfigureLogger()
	if s.Start(); !s.ReadyForConnections(time.Minute) {
		log.Fatal("the server did not start")
	}
	fmt.Println(s.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin) // an error ends it too
	s.Shutdown()
	s.WaitForShutdown()
}
