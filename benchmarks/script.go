package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"time"
)

// A message is one row on its way through a server.
type message struct {
	topic        topic
	row          []byte // as it is written
	want         []byte // as subscribers must get it; it starts with the same id
	due, arrived time.Duration
}

// A script is the messages of one round. Their ids count up from first.
type script struct {
	first    int64
	messages []message
	batch    int           // messages sent together; the next batch waits until these are delivered
	apart    bool          // each message is a write of its own
	overlap  bool          // the next batch waits only until the server, a flusher, has taken these
	interval time.Duration // if set, the time between the batches' due times; no message may then have two readers
}

// find returns the message of which a subscriber has got the row, if that row is right to the byte.
func (s *script) find(row []byte) (id int64, m *message, err error) {
	for _, c := range bytes.TrimPrefix(row, []byte(`{"id":`)) {
		if c < '0' || c > '9' {
			break
		}
		id = 10*id + int64(c-'0')
	}
	if id < s.first || id-s.first >= int64(len(s.messages)) {
		return 0, nil, fmt.Errorf("got %q, which was not written in this round", row)
	}
	if m = &s.messages[id-s.first]; !bytes.Equal(row, m.want) {
		return 0, nil, fmt.Errorf("got %s, not %s", row, m.want)
	}
	return id, m, nil
}

// A ticker makes trades whose JSON is 100 bytes, in the very form that viewd gives them back.
// Every ticker makes the same ones.
type ticker struct {
	nextID int64
	random *rand.Rand
	// view, if set, gives the row that a trade leads to. Otherwise subscribers get the trade itself.
	view func(*trade) []byte
}

func newTicker() *ticker {
	return &ticker{nextID: 1_000_000_000, random: rand.New(rand.NewPCG(9, 0))}
}

// script returns a trade for each of the symbols, under the topic of that symbol or else under allSymbols.
func (k *ticker) script(symbols []int, bySymbol bool) *script {
	s := &script{first: k.nextID, messages: make([]message, len(symbols))}
	for i, n := range symbols {
		// The price and the time end in a 1, as zeros there would be left out.
		t := trade{
			id: k.nextID, name: [6]byte([]byte(symbol(n))), price: float64(100_001+10*k.random.IntN(90_000)) / 1000,
			qty: 10 + k.random.Int64N(90), ts: 1_800_000_000_000_001 + 10*k.nextID,
		}
		k.nextID++
		m := &s.messages[i]
		m.topic, m.row = allSymbols, t.appendJSON(nil)
		if bySymbol {
			m.topic = topic(n)
		}
		if m.want = m.row; k.view != nil {
			m.want = k.view(&t)
		}
	}
	return s
}

const timeLayout = "2006-01-02T15:04:05.999999-07:00"

func (t *trade) appendJSON(dst []byte) []byte {
	return fmt.Appendf(dst, `{"id":%d,"symbol":%q,"price":%v,"qty":%d,"ts":%q}`,
		t.id, t.symbol(), t.price, t.qty, t.time().Format(timeLayout))
}

// summaryColumns is a select list over trades t, grouped by symbol. Its id says which trade a row follows from.
const summaryColumns = "max(t.id) AS id, t.symbol, count(*) AS trades, sum(t.qty) AS volume, max(t.price) AS high"

// summaries returns the plain twin of a view of summaryColumns, for a ticker. more gives any further fields of a row.
func summaries(more func(*trade) string) func(*trade) []byte {
	type summary struct {
		trades, volume int64
		high           float64
	}
	bySymbol := map[[6]byte]summary{}
	return func(t *trade) []byte {
		s := bySymbol[t.name]
		s = summary{s.trades + 1, s.volume + t.qty, max(s.high, t.price)}
		bySymbol[t.name] = s
		return fmt.Appendf(nil, `{"id":%d,"symbol":%q,"trades":%d,"volume":%d,"high":%v%s}`,
			t.id, t.symbol(), s.trades, s.volume, s.high, more(t))
	}
}

// cycle returns n symbols that go through a fixed shuffle of the first so many, again and again.
// No symbol comes twice in a batch, where a view would show only the net change.
func cycle(n, symbols int) []int {
	order, list := rand.New(rand.NewPCG(10, 0)).Perm(symbols), make([]int, n)
	for i := range list {
		list[i] = order[i%symbols]
	}
	return list
}
