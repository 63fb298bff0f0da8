package datetime

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// Template is a compiled format of to_char, to_date or to_timestamp.
type Template []templateItem

// templateItem is a keyword, or if that is nil, one character.
type templateItem struct {
	*keyword
	text    string // as written
	quoted  bool
	trim    bool   // FM came before it
	ordinal string // TH or th, if one came after it
}

// keyword prints either a number, padded with zeros, or a word, padded with spaces and in the case of the keyword.
type keyword struct {
	name   string
	width  int
	number func(m *moment) int
	word   func(m *moment) string
}

// moment is what a template prints. For an interval, only fields is set.
type moment struct {
	fields
	time  time.Time
	zoned bool
}

func (m *moment) of(f Field) int { return int(f.ofDay(TimestampToDate(m.time.UnixMicro()))) }

func numberOf(f Field, modulus int) func(*moment) int {
	return func(m *moment) int { return int(magnitude(int64(m.of(f)))) % modulus }
}

func fractionOf(unit int) func(*moment) int { return func(m *moment) int { return m.micros / unit } }

func either(test func(*moment) bool, yes, no string) func(*moment) string {
	return func(m *moment) string {
		if test(m) {
			return yes
		}
		return no
	}
}

func (m *moment) isAfternoon() bool { return m.hour%24 >= 12 }
func (m *moment) isBC() bool        { return m.time.Year() <= 0 }
func (m *moment) hour12() int       { return (m.hour+11)%12 + 1 }

const unlimited = 1 << 30

// keywords has each name before any that is a prefix of it. One that prints nothing is refused.
var keywords = []keyword{
	{name: "HH24", width: 2, number: func(m *moment) int { return m.hour }},
	{name: "HH12", width: 2, number: (*moment).hour12},
	{name: "HH", width: 2, number: (*moment).hour12},
	{name: "MI", width: 2, number: func(m *moment) int { return m.minute }},
	{name: "SSSSS", number: func(m *moment) int { return int(m.clock()) }},
	{name: "SSSS", number: func(m *moment) int { return int(m.clock()) }},
	{name: "SS", width: 2, number: func(m *moment) int { return m.second }},
	{name: "MS", width: 3, number: fractionOf(1000)},
	{name: "US", width: 6, number: fractionOf(1)},
	{name: "FF1", width: 1, number: fractionOf(100_000)},
	{name: "FF2", width: 2, number: fractionOf(10_000)},
	{name: "FF3", width: 3, number: fractionOf(1000)},
	{name: "FF4", width: 4, number: fractionOf(100)},
	{name: "FF5", width: 5, number: fractionOf(10)},
	{name: "FF6", width: 6, number: fractionOf(1)},
	{name: "AM", word: either((*moment).isAfternoon, "PM", "AM")},
	{name: "PM", word: either((*moment).isAfternoon, "PM", "AM")},
	{name: "A.M.", word: either((*moment).isAfternoon, "P.M.", "A.M.")},
	{name: "P.M.", word: either((*moment).isAfternoon, "P.M.", "A.M.")},
	{name: "AD", word: either((*moment).isBC, "BC", "AD")},
	{name: "BC", word: either((*moment).isBC, "BC", "AD")},
	{name: "Y,YYY"}, {name: "A.D."}, {name: "B.C."}, {name: "IDDD"}, {name: "RM"}, {name: "FX"}, {name: "TM"}, {name: "CC"},
	{name: "YYYY", width: 4, number: func(m *moment) int { return m.year }},
	{name: "YYY", width: 3, number: numberOf(fieldYear, 1000)},
	{name: "YY", width: 2, number: numberOf(fieldYear, 100)},
	{name: "Y", width: 1, number: numberOf(fieldYear, 10)},
	{name: "IYYY", width: 4, number: numberOf(fieldISOYear, unlimited)},
	{name: "IYY", width: 3, number: numberOf(fieldISOYear, 1000)},
	{name: "IY", width: 2, number: numberOf(fieldISOYear, 100)},
	{name: "IW", width: 2, number: numberOf(fieldWeek, unlimited)},
	{name: "ID", width: 1, number: numberOf(fieldISOWeekday, unlimited)},
	{name: "I", width: 1, number: numberOf(fieldISOYear, 10)},
	{name: "Month", width: 9, word: func(m *moment) string { return m.time.Month().String() }},
	{name: "Mon", word: func(m *moment) string { return m.time.Month().String()[:3] }},
	{name: "MM", width: 2, number: func(m *moment) int { return m.month }},
	{name: "Day", width: 9, word: func(m *moment) string { return m.time.Weekday().String() }},
	{name: "Dy", word: func(m *moment) string { return m.time.Weekday().String()[:3] }},
	{name: "DDD", width: 3, number: numberOf(fieldYearDay, unlimited)},
	{name: "DD", width: 2, number: func(m *moment) int { return m.day }},
	{name: "D", width: 1, number: func(m *moment) int { return m.of(fieldWeekday) + 1 }},
	{name: "WW", width: 2, number: func(m *moment) int { return (m.time.YearDay() + 6) / 7 }},
	{name: "W", width: 1, number: func(m *moment) int { return (m.day + 6) / 7 }},
	{name: "Q", width: 1, number: numberOf(fieldQuarter, unlimited)},
	{name: "J", number: numberOf(fieldJulian, unlimited)},
	{name: "TZH", word: func(*moment) string { return "+00" }},
	{name: "TZM", word: func(*moment) string { return "00" }},
	{name: "TZ", word: either(func(m *moment) bool { return m.zoned }, "UTC", "")},
	{name: "OF", word: func(*moment) string { return "+00" }},
}

// maxTemplateBytes bounds a format.
const maxTemplateBytes = 4096

// cutCased takes a keyword off s, as it is spelt, or all in upper or in lower case.
func cutCased(s, name string) (found, rest string) {
	if n := len(name); len(s) >= n && (s[:n] == name || s[:n] == strings.ToUpper(name) || s[:n] == strings.ToLower(name)) {
		return s[:n], s[n:]
	}
	return "", s
}

// ParseTemplate compiles a format.
func ParseTemplate(format string) (Template, error) {
	if len(format) > maxTemplateBytes {
		return nil, sqlerr.New(sqlerr.LimitExceeded, "format is longer than the limit of %d bytes", maxTemplateBytes)
	}
	var t Template
	for quoted := false; format != ""; {
		var item templateItem
		if !quoted {
			if item, format = cutKeyword(format); item.keyword != nil && item.number == nil && item.word == nil {
				return nil, item.unsupported("a format")
			}
		}
		switch {
		case item.keyword != nil:
			t = append(t, item)
		case format == "":
		case format[0] == '"':
			quoted, format = !quoted, format[1:]
		default:
			if len(format) > 1 && format[0] == '\\' && (quoted || format[1] == '"') {
				format = format[1:]
			}
			_, size := utf8.DecodeRuneInString(format)
			t, format = append(t, templateItem{text: format[:size], quoted: quoted}), format[size:]
		}
	}
	return t, nil
}

func cutKeyword(format string) (item templateItem, rest string) {
	prefix, format := cutCased(format, "FM")
	for i := range keywords {
		if item.text, rest = cutCased(format, keywords[i].name); item.text != "" {
			item.keyword, item.trim = &keywords[i], prefix != ""
			item.ordinal, rest = cutCased(rest, "TH")
			_, rest = cutCased(rest, "SP") // PostgreSQL accepts it, and does nothing
			return item, rest
		}
	}
	return item, format
}

func (item templateItem) unsupported(where string) error {
	return sqlerr.Unsupported(fmt.Sprintf("the pattern %s in %s", item.text, where))
}

// Append formats a finite timestamp. zoned says that it is an instant, so that TZ has a value.
func (t Template) Append(dst []byte, micros int64, zoned bool) []byte {
	m := moment{time: ToTime(micros), zoned: zoned}
	m.setClock(TimeOfDay(micros))
	year, month, day := m.time.Date()
	m.year, m.month, m.day = max(year, 1-year), int(month), day // Go's year 0 is 1 BC
	return t.print(dst, &m)
}

// AppendInterval formats an interval, none of whose parts may be negative.
func (t Template) AppendInterval(dst []byte, i Interval) ([]byte, error) {
	if i.Months < 0 || i.Days < 0 || i.Micros < 0 {
		return nil, sqlerr.Unsupported("formatting a negative interval")
	}
	for _, item := range t {
		if item.keyword != nil && !is(item.name, "YYYY", "MM", "DD", "HH24", "HH12", "HH", "MI", "SS", "SSSS", "MS", "US", "AM", "PM") {
			return nil, item.unsupported("the format of an interval")
		}
	}
	m := moment{fields: fields{year: int(i.Months / 12), month: int(i.Months % 12), day: int(i.Days)}}
	m.setClock(i.Micros)
	return t.print(dst, &m), nil
}

func (f *fields) setClock(micros int64) {
	f.hour, f.minute = int(micros/microsPerHour), int(micros/microsPerMinute%60)
	f.second, f.micros = int(micros/microsPerSecond%60), int(micros%microsPerSecond)
}

func (t Template) print(dst []byte, m *moment) []byte {
	for i := range t {
		switch item := &t[i]; {
		case item.keyword == nil:
			dst = append(dst, item.text...)
		case item.word != nil:
			word := item.word(m)
			dst = append(append(dst, inCaseOf(item.text, word)...), strings.Repeat(" ", item.padding(len(word)))...)
		default:
			n := item.number(m)
			digits := strconv.AppendInt(make([]byte, 0, 20), int64(n), 10)
			if dst = append(append(dst, strings.Repeat("0", item.padding(len(digits)))...), digits...); item.ordinal != "" {
				dst = append(dst, inCaseOf(item.ordinal, ordinalSuffix(n))...)
			}
		}
	}
	return dst
}

// padding returns how much a keyword adds to text of some length.
func (item *templateItem) padding(length int) int {
	if item.trim && !is(item.name, "MS", "US") && item.name[0] != 'F' {
		return 0
	}
	return max(0, item.width-length)
}

func inCaseOf(model, word string) string {
	switch model {
	case strings.ToUpper(model):
		return strings.ToUpper(word)
	case strings.ToLower(model):
		return strings.ToLower(word)
	}
	return word
}

func ordinalSuffix(n int) string {
	if n%10 > 3 || n/10%10 == 1 {
		return "th"
	}
	return [...]string{"th", "st", "nd", "rd"}[n%10]
}
