package nexmark

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// AwaitSinks returns once each sink has flushed all the rows that the subscriber has read.
func (r *Run) AwaitSinks() error {
	for r.files != "" {
		waiting, err := r.db.Query(context.Background(), "SELECT last_error FROM viewd.sinks WHERE rows < $1", r.inserted)
		switch {
		case err != nil || waiting.Len() == 0:
			return err
		case !waiting.IsNull(0, 0):
			return fmt.Errorf("the sink failed: %s", waiting.Text(0, 0))
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

// Filed reads back the rows that q10 has written.
func (r *Run) Filed(emit Emit) error {
	return eachLine(r.files, func(line []byte) error {
		var record struct {
			Row struct {
				Auction, Bidder, Price int64
				Time                   time.Time `json:"ts"`
				Extra, Day, Minute     string
			}
		}
		if err := json.Unmarshal(line, &record); err != nil {
			return err
		}
		b := record.Row
		emit(b.Auction, b.Bidder, b.Price, Time(b.Time.UnixMicro()), b.Extra, b.Day, b.Minute)
		return nil
	})
}

func eachLine(folder string, read func(line []byte) error) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return err
		}
		for line := range bytes.Lines(text) {
			if err := read(line); err != nil {
				return fmt.Errorf("%s: %w", entry.Name(), err)
			}
		}
	}
	return nil
}
