package scalar

import (
	"math"
	"strconv"
	"strings"

	"github.com/viewd-db/viewd/internal/datetime"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

var formatFunctions = []entry{
	define("to_char", "Writes a value by a format, such as `'YYYY-MM-DD HH24:MI'` or `'FM9,990.00'`.",
		takes(tTimestamp, tText).gives(tText, byTemplate(formatTime)),
		takes(tTimestamptz, tText).gives(tText, byTemplate(formatTime)),
		takes(tInterval, tText).gives(tText, byTemplate(formatTime)),
		takes(tInt, tText).gives(tText, byPicture),
		takes(tBigint, tText).gives(tText, byPicture),
		takes(tReal, tText).gives(tText, byPicture),
		takes(tDouble, tText).gives(tText, byPicture),
		takes(tNumeric, tText).gives(tText, byPicture)),
	define("to_date", "Reads a date by a format.", takes(tText, tText).gives(tDate, byTemplate(readDate))),
	define("to_timestamp", "Reads an instant by a format.", takes(tText, tText).gives(tTimestamptz, byTemplate(readTimestamp))),
}

func byTemplate(f func(datetime.Template, []types.Value) (types.Value, error)) kernel {
	return prepared(ofFirst(datetime.ParseTemplate), f, 1)
}

func formatTime(t datetime.Template, args []types.Value) (types.Value, error) {
	switch v := &args[0]; {
	case args[1].Text == "" || datetime.IsInfinite(v.Int):
		return types.Value{Null: true}, nil
	case v.Type.ID == tInterval:
		text, err := t.AppendInterval(nil, types.IntervalOf(v.Text))
		return types.Value{Text: string(text)}, err
	default:
		return types.Value{Text: string(t.Append(make([]byte, 0, 64), v.Int, v.Type.ID == tTimestamptz))}, nil
	}
}

func readDate(t datetime.Template, args []types.Value) (types.Value, error) {
	days, _, err := t.Read(args[0].Text)
	return intResult(days, err)
}

func readTimestamp(t datetime.Template, args []types.Value) (types.Value, error) {
	days, micros, err := t.Read(args[0].Text)
	if err != nil {
		return types.Value{}, err
	}
	return intResult(datetime.Combine(days, micros))
}

var byPicture = prepared(ofFirst(parsePicture), (*picture).format, 1)

// picture is a format for numbers.
type picture struct {
	before, after   string // plain text
	whole, fraction string // of 9 and 0, and in whole also commas
	point           bool
	trim, signed    bool // FM, and S before the digits
}

// maxPictureBytes bounds a format for numbers.
const maxPictureBytes = 256

func parsePicture(format string) (*picture, error) {
	const plain = " $%#()+-:/*€£¥"
	var p picture
	rest := strings.NewReplacer("G", ",", "g", ",", "D", ".", "d", ".", "fm", "FM", "s", "S").Replace(format)
	take := func(chars string) (taken string) {
		n := len(rest) - len(strings.TrimLeft(rest, chars))
		taken, rest = rest[:n], rest[n:]
		return taken
	}
	p.trim = strings.Contains(rest, "FM")
	rest = strings.ReplaceAll(rest, "FM", "")
	p.before = take(plain)
	rest, p.signed = strings.CutPrefix(rest, "S")
	p.whole = take("90,")
	rest, p.point = strings.CutPrefix(rest, ".")
	p.fraction = take("90")
	p.after = take(plain)
	if rest != "" || len(format) > maxPictureBytes || strings.Trim(p.whole, ",") != p.whole || p.whole == "" || p.point && p.fraction == "" {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "the number format %.100q is not supported", format).
			WithHint("Use 9, 0, commas and a point, with FM or S before them and signs such as $ or %% around them.")
	}
	return &p, nil
}

// digits rounds a number for the picture. A float gets no more places than it is good for.
func (p *picture) digits(v *types.Value) (string, error) {
	places := len(p.fraction)
	switch layout := v.Type.Layout(); {
	case layout == types.Ints:
		return strconv.FormatInt(v.Int, 10) + "." + strings.Repeat("0", places), nil
	case layout == types.Decimals && v.Decimal.IsFinite():
		rounded, err := v.Decimal.Round(places)
		whole, fraction, _ := strings.Cut(rounded.String(), ".")
		return whole + "." + fraction + strings.Repeat("0", max(0, places-len(fraction))), err
	case layout == types.Decimals || math.IsNaN(v.Float) || math.IsInf(v.Float, 0):
		return "", sqlerr.Unsupported("formatting NaN or an infinity")
	}
	good := 15
	if v.Type.ID == tReal {
		good = 6
	}
	good -= len(strconv.FormatFloat(math.Abs(v.Float), 'f', 0, 64))
	return strconv.FormatFloat(v.Float, 'f', max(0, min(places, good)), 64), nil
}

func (p *picture) format(args []types.Value) (types.Value, error) {
	number, err := p.digits(&args[0])
	number, negative := strings.CutPrefix(number, "-")
	whole, fraction, _ := strings.Cut(number, ".")
	slots := strings.ReplaceAll(p.whole, ",", "")
	if len(whole) > len(slots) {
		whole, fraction = strings.Repeat("#", len(slots)), strings.Repeat("#", len(fraction))
	}
	point := fraction != ""
	if p.trim {
		fraction = fraction[:max(len(strings.TrimRight(fraction, "0")), min(len(fraction), strings.LastIndex(p.fraction, "0")+1))]
	}
	if whole == "0" && fraction != "" {
		whole = ""
	}
	if first := strings.Index(slots, "0"); first >= 0 {
		whole = strings.Repeat("0", max(0, len(slots)-first-len(whole))) + whole
	}
	// The digits go in from the right, and the sign just before them.
	laid, start := []byte(p.whole), len(p.whole)
	for ; whole != ""; start-- {
		if laid[start-1] != ',' {
			laid[start-1], whole = whole[len(whole)-1], whole[:len(whole)-1]
		}
	}
	text := string(laid[start:])
	switch {
	case negative:
		text = "-" + text
	case p.signed:
		text = "+" + text
	case !p.trim:
		text = " " + text
	}
	if !p.trim {
		text = strings.Repeat(" ", start) + text
	}
	if point {
		text += "." + fraction
	}
	return types.Value{Text: p.before + text + p.after}, err
}
