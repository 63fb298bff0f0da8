package sink

import (
	"context"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/internal/record"
	"github.com/viewd-db/viewd/engine/logging"
)

// writeBytes is how many bytes of lines gather before they are written.
const writeBytes = 256 << 10

type file struct {
	dir, path string
	rolling   logging.Rolling
	encoder   *record.Encoder
	lines     []byte
	out       *logging.RollingFile // nil until it is first needed
}

// File returns a sink that appends JSON Lines to a path, which can't lead out of dir. Flush syncs the file.
func File(dir, path string, rolling logging.Rolling) engine.Sink {
	return newFile("", dir, path, rolling)
}

func newFile(relation, dir, path string, rolling logging.Rolling) *file {
	rolling.Prefix = record.Prefix
	return &file{dir: dir, path: path, rolling: rolling, encoder: record.NewEncoder(relation)}
}

func (f *file) Deliver(_ context.Context, batch engine.ChangeEventBatch) error {
	for r := range record.All(batch) {
		if f.lines = append(f.encoder.Append(f.lines, r), '\n'); len(f.lines) >= writeBytes {
			if err := f.write(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *file) write() (err error) {
	if f.out == nil {
		if f.out, err = logging.OpenRollingFile(f.dir, f.path, f.rolling); err != nil {
			return err
		}
	}
	_, err = f.out.Write(f.lines)
	f.lines = f.lines[:0]
	return err
}

func (f *file) Flush(context.Context) error {
	if err := f.write(); err != nil {
		return err
	}
	return f.out.Sync()
}

func (f *file) Shutdown(context.Context) error {
	out := f.out
	if f.out, f.lines = nil, nil; out == nil {
		return nil
	}
	return out.Close()
}
