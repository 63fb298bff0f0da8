package main

import (
	"context"
	"net/url"
	"os"
	"strconv"

	"golang.org/x/term"

	"github.com/viewd-db/viewd/cmd/viewd/internal/load"
	"github.com/viewd-db/viewd/internal/datafile"
)

type loadCommand struct {
	Table string `arg:"" help:"The exact name of a table or stream. A table that is missing is made from the file."`
	File  string `arg:"" help:"CSV, TSV, JSON, JSON Lines, Arrow or Parquet, gzipped or not; - for standard input."`
	remote

	Mode       string  `default:"insert" enum:"insert,upsert,delete" help:"What to do with the rows: insert, upsert or delete."`
	Create     bool    `default:"true" negatable:"" help:"Make the table if it is missing."`
	PrimaryKey string  `placeholder:"A,B" help:"The primary key of a table that is made."`
	Skip       uint    `placeholder:"N" help:"Leave out the first N rows, to go on with a load that failed."`
	Replay     string  `placeholder:"COLUMN" help:"Send each row when it is due by this column's time, counting from the first row's."`
	Speed      float64 `default:"1" help:"Replay this many times as fast."`

	Format        string `group:"How to read the file" default:"" enum:",csv,tsv,json,arrow,parquet" env:"VIEWD_LOAD_FORMAT" placeholder:"NAME" help:"csv, tsv, json (also JSON Lines), arrow or parquet."`
	Encoding      string `group:"How to read the file" placeholder:"NAME" help:"Such as windows-1250 or shift_jis. UTF-8, UTF-16 and Windows-1252 need no naming."`
	Delimiter     string `group:"How to read the file" placeholder:"CHAR" help:"What separates fields, if not a comma, semicolon, tab or bar."`
	HeaderLine    uint   `group:"How to read the file" placeholder:"N" help:"The line that names the columns."`
	Columns       string `group:"How to read the file" placeholder:"A,B" help:"The names of the fields, for a file with no header."`
	Null          string `group:"How to read the file" placeholder:"TEXT" help:"A field that stands for NULL, such as NA."`
	Trim          bool   `group:"How to read the file" help:"Drop spaces around fields."`
	KeepEmpty     bool   `group:"How to read the file" help:"Take a line with no values for a row of NULLs."`
	IgnoreUnknown bool   `group:"How to read the file" help:"Leave out fields that have no column."`
	Decimal       string `group:"How to read the file" placeholder:"MARK" help:"point or comma: what 1,234 and 1.234 mean."`
	DateOrder     string `group:"How to read the file" placeholder:"ORDER" help:"dmy, mdy or ymd: what 03/04/2026 means."`
	Epoch         string `group:"How to read the file" placeholder:"UNIT" help:"s, ms, us, ns or excel: the unit of a number that is a time."`
	TimeZone      string `group:"How to read the file" placeholder:"ZONE" help:"The zone of times that name none, if not UTC."`
}

// Run loads the file.
func (c *loadCommand) Run(ctx context.Context) (err error) {
	job := load.Job{
		Server: c.call, Table: c.Table, File: os.Stdin, Format: datafile.Format(c.Format), Skip: int(c.Skip),
		Create: c.Create, Key: datafile.SplitNames(c.PrimaryKey), Replay: c.Replay, Speed: c.Speed,
		Log: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd())),
	}
	if !(c.Speed > 0) {
		return usage("--speed must be more than 0")
	}
	if c.Speed != 1 && c.Replay == "" {
		return usage("--speed needs --replay, which names the column of times")
	}
	if err := job.Mode.UnmarshalText([]byte(c.Mode)); err != nil {
		return err
	}
	job.Options, err = datafile.ParseOptions(url.Values{
		"encoding": {c.Encoding}, "delimiter": {c.Delimiter}, "header_line": {strconv.FormatUint(uint64(c.HeaderLine), 10)},
		"columns": {c.Columns}, "null": {c.Null}, "trim": {strconv.FormatBool(c.Trim)}, "keep_empty": {strconv.FormatBool(c.KeepEmpty)},
		"ignore_unknown": {strconv.FormatBool(c.IgnoreUnknown)}, "decimal": {c.Decimal}, "date_order": {c.DateOrder},
		"epoch": {c.Epoch}, "time_zone": {c.TimeZone},
	})
	if err != nil {
		return usageError{err}
	}
	if c.File != "-" {
		if job.File, err = os.Open(c.File); err != nil {
			return err
		}
		defer func() { _ = job.File.Close() }()
	}
	return job.Run(ctx)
}
