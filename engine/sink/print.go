package sink

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/internal/record"
	"github.com/viewd-db/viewd/internal/event"
)

// Style is how Print shows a record.
type Style string

// The styles. Any other is taken for Full.
const (
	Full    Style = "full"    // a line with the time, the seq, the type and each column by name
	Compact Style = "compact" // a line with the seq, a sign and the values
	Pretty  Style = "pretty"  // a heading, and a line for each column
	JSON    Style = "json"    // a line as in a file
)

type printer struct {
	Noop
	relation string
	to       io.Writer
	style    Style
	encoder  *record.Encoder
	lines    []byte
}

// Print returns a sink that writes records for people to read, as to os.Stdout.
// In every style, what a terminal would act on or not show is escaped.
func Print(to io.Writer, style Style) engine.Sink { return newPrinter("", to, style) }

func newPrinter(relation string, to io.Writer, style Style) *printer {
	p := &printer{to: to, style: style, encoder: record.NewEncoder(relation)}
	if relation != "" {
		p.relation = " " + word(relation)
	}
	return p
}

func (p *printer) Deliver(_ context.Context, batch engine.ChangeEventBatch) error {
	for r := range record.All(batch) {
		if p.lines = append(p.append(p.lines, r), '\n'); len(p.lines) >= writeBytes {
			if err := p.write(); err != nil {
				return err
			}
		}
	}
	return p.write()
}

func (p *printer) write() (err error) {
	if len(p.lines) > 0 {
		_, err = p.to.Write(p.lines)
	}
	p.lines = p.lines[:0]
	return err
}

var signs = map[string]string{"insert": "+", "delete": "-", "update": "~", "snapshot": "=", record.Reset: record.Reset}

func (p *printer) append(dst []byte, r record.Record) []byte {
	const layout = "2006-01-02T15:04:05.000Z"
	switch p.style {
	case JSON:
		return appendPrintableJSON(dst, p.encoder.Append(nil, r))
	case Compact:
		dst = fmt.Appendf(dst, "%d %s", r.Seq, signs[r.Type])
	case Pretty:
		dst = fmt.Appendf(dst, "%s%s, seq %d, at %s", r.Type, p.relation, r.Seq, r.Time.UTC().Format(layout))
	default:
		dst = fmt.Appendf(dst, "%s %d %s%s", r.Time.UTC().Format(layout), r.Seq, r.Type, p.relation)
	}
	schema, _, _ := event.Unpack(r.Row)
	width := 0
	for _, column := range schema {
		width = max(width, utf8.RuneCountInString(word(column.Name)))
	}
	for c, column := range schema {
		switch p.style {
		case Compact:
			dst = append(dst, ' ')
		case Pretty:
			dst = fmt.Appendf(dst, "\n  %-*s  ", width, word(column.Name))
		default:
			dst = fmt.Appendf(dst, " %s=", word(column.Name))
		}
		now := value(r.Row, c)
		if r.Old.Len() > 0 && value(r.Old, c) != now {
			dst = append(append(dst, value(r.Old, c)...), "->"...)
		}
		dst = append(dst, now...)
	}
	return dst
}

func value(row event.Rows, column int) string {
	if row.IsNull(0, column) {
		return "NULL"
	}
	return word(row.Format(0, column))
}

// word quotes a text unless it is printable, and can be taken for nothing but one value.
func word(text string) string {
	quoted := strconv.Quote(text)
	if len(quoted) > len(text)+2 || text == "" || text == "NULL" || strings.ContainsAny(text, " =>") {
		return quoted
	}
	return text
}

// appendPrintableJSON escapes what JSON allows bare in a string but a terminal would act on, such as C1 controls and bidi overrides.
func appendPrintableJSON(dst, json []byte) []byte {
	for _, r := range string(json) {
		if strconv.IsPrint(r) {
			dst = utf8.AppendRune(dst, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}
