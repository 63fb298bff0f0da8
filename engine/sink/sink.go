// Package sink has the sinks that need no other system's library: files, webhooks, a terminal, memory, and fan-out.
//
// Give Connectors to engine.Options for CREATE SINK, or attach one to a query with DB.SubscribeSink.
package sink

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/internal/connector"
	"github.com/viewd-db/viewd/engine/logging"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// Connectors returns FILE, WEBHOOK, STDOUT and NOOP. Files stay within the folder files; if that is empty, FILE is refused.
func Connectors(files string) []engine.Connector {
	return []engine.Connector{
		{Name: "file", NewSink: func(spec connector.SinkSpec) (engine.Sink, error) { return declareFile(files, spec) }},
		{Name: "webhook", NewSink: declareWebhook},
		{Name: "stdout", NewSink: declareStdout},
		Named("noop", func() engine.Sink { return Noop{} }),
	}
}

// Named returns a connector without options, so that CREATE SINK … INTO name reaches a sink of your own.
// The name must be in lower case. The sink is asked for by each statement, which only checks it, and again for each run.
func Named(name string, sink func() engine.Sink) engine.Connector {
	return engine.Connector{Name: name, NewSink: func(spec connector.SinkSpec) (engine.Sink, error) {
		return sink(), spec.Options.Err()
	}}
}

func declareFile(files string, spec connector.SinkSpec) (engine.Sink, error) {
	o := spec.Options
	path := o.Required("path")
	if !filepath.IsLocal(path) || filepath.Clean(path) == "." || os.IsPathSeparator(path[len(path)-1]) {
		o.Fail("path", "must name a file within the files folder")
	}
	rolling := logging.Rolling{
		MaxBytes: o.Int("max_bytes", 128<<20, 1, math.MaxInt64),
		Every:    o.Duration("roll_every", 0),
		Keep:     int(o.Int("keep", 0, 1, math.MaxInt32)),
	}
	if files == "" {
		return nil, sqlerr.New(sqlerr.WrongState, "a FILE sink needs a folder for files").WithHint("Start the server with --files DIR.")
	}
	if !isPlainOrMissing(files, path) {
		o.Fail("path", "must name a plain file within the files folder, and no link may lead out of that")
	}
	return newFile(spec.Relation, files, path, rolling), o.Err()
}

// isPlainOrMissing only has a statement fail early. What keeps a sink within its folder is how it opens the file.
func isPlainOrMissing(files, path string) bool {
	root, err := os.OpenRoot(files)
	if err != nil {
		return true // the sink reports that, and tries again
	}
	defer func() { _ = root.Close() }() // nothing is written through it
	info, err := root.Lstat(path)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || err == nil && info.Mode().IsRegular()
}

func declareStdout(spec connector.SinkSpec) (engine.Sink, error) {
	style := spec.Options.Choice("style", string(Full), string(Compact), string(Pretty), string(JSON))
	return newPrinter(spec.Relation, os.Stdout, Style(style)), spec.Options.Err()
}

// Noop is a sink that discards everything. Embed it to write only some of a sink's methods.
type Noop struct{}

// Deliver does nothing.
func (Noop) Deliver(context.Context, engine.ChangeEventBatch) error { return nil }

// Flush does nothing.
func (Noop) Flush(context.Context) error { return nil }

// Shutdown does nothing.
func (Noop) Shutdown(context.Context) error { return nil }
