//go:build unix

package main

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/viewd-db/viewd/client"
)

// BenchmarkCluster writes through a GROUP BY view: to a server with a data folder, and to the leader and a follower of three nodes on three brokers.
func BenchmarkCluster(b *testing.B) {
	f := startBrokers(b, 3)
	f.addNodes(3)
	address := freeAddress(b, f.taken)
	single := newDaemon(b, "single", address, os.Args[0], "serve", "--listen", address, "--data", b.TempDir(), "--reactors", "1", "--pin=false")
	eventually(b, "the server is ready", single.isReady)
	type trade struct{ Sym, Qty int }
	for _, d := range []*daemon{single, f.node(true), f.node(false)} {
		var clients []*client.Client
		for range 16 {
			c, err := client.Dial(b.Context(), d.address)
			check(b, err)
			defer func() { _ = c.Close() }()
			clients = append(clients, c)
		}
		check(b, errOf(clients[0].Exec(b.Context(), `CREATE STREAM IF NOT EXISTS trades (sym int, qty int);
			CREATE MATERIALIZED VIEW IF NOT EXISTS board AS SELECT sym, sum(qty) FROM trades GROUP BY sym`)))
		role := map[*daemon]string{single: "single", f.node(true): "leader", f.node(false): "follower"}[d]
		for _, load := range []struct {
			name          string
			writers, rows int
		}{{"1x1", 1, 1}, {"16x1", 16, 1}, {"4x1000", 4, 1000}} {
			rows := make([]trade, load.rows)
			for i := range rows {
				rows[i] = trade{i, 1}
			}
			b.Run(role+"/"+load.name, func(b *testing.B) {
				var begun atomic.Int64
				var writers sync.WaitGroup
				for _, c := range clients[:load.writers] {
					writers.Go(func() {
						for begun.Add(1) <= int64(b.N) {
							if result, err := c.Write(b.Context(), "trades", rows); err != nil || result.Rows != len(rows) {
								b.Errorf("it wrote %d rows: %v", result.Rows, err)
								return
							}
						}
					})
				}
				writers.Wait()
				b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}
