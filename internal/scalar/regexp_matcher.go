package scalar

import (
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
)

// matcher runs one translation of a pattern. Its groups are named by their numbers, since the twin reorders them.
type matcher struct {
	re *regexp.Regexp
	// resumed starts with the character before the match, for a constraint to see. It is nil if none needs to.
	resumed func() (*regexp.Regexp, error)

	landmark landmark

	mostInstructions int // a bound, which saves counting them
	instructions     func() int
}

func newMatcher(source string, t *translator) (*matcher, error) {
	longest := !t.lazy
	compile := func(source string) (*regexp.Regexp, error) {
		re, err := regexp.Compile(source)
		if err != nil { // the syntax is sound, so it is the size
			return nil, sqlerr.Unsupported("a regular expression this complex").WithHint("Nested counts may multiply to 1000.")
		}
		if longest {
			re.Longest()
		}
		return re, nil
	}
	re, err := compile(source)
	if err != nil {
		return nil, err
	}
	m := &matcher{re: re, landmark: landmarkOf(source), mostInstructions: 2 * len(source), instructions: sync.OnceValue(func() int { return countInstructions(source) })}
	if strings.Contains(source, "{") {
		m.mostInstructions *= 1000 // the most that nested counts multiply to
	}
	if t.looksBack {
		m.resumed = sync.OnceValues(func() (*regexp.Regexp, error) { return compile("(?s:.)(?P<0>" + source + ")") })
	}
	return m, nil
}

func (m *matcher) find(text string, from, groups int, brake Brake) (_ []int, err error) {
	if from = m.landmark.skip(text, from); from < 0 {
		return nil, nil
	}
	re := m.re
	if from > 0 && m.resumed != nil {
		if re, err = m.resumed(); err != nil {
			return nil, err
		}
		_, size := utf8.DecodeLastRuneInString(text[:from])
		from -= size
	}
	var found []int
	if r := m.reader(text[from:], re.NumSubexp(), brake); r != nil {
		found = re.FindReaderSubmatchIndex(r)
	} else {
		found = re.FindStringSubmatchIndex(text[from:])
	}
	if found == nil {
		return nil, nil
	}
	match := slices.Repeat([]int{-1}, 2*(groups+1))
	for i, name := range re.SubexpNames() {
		group := 0
		if i > 0 {
			group, _ = strconv.Atoi(name)
		}
		if group <= groups && found[2*i] >= 0 {
			match[2*group], match[2*group+1] = from+found[2*i], from+found[2*i+1]
		}
	}
	return match, nil
}

// reader returns a text in the form that lets a search be given up, or nil if the search is short anyway.
// Package regexp is much slower on that form. A search takes at most a step for each character and instruction,
// and each step may copy the places of the groups that it captures.
func (m *matcher) reader(text string, groups int, brake Brake) io.RuneReader {
	const shortSearch, groupsPerStep = 16 * brakeWork, 16
	weight := 1 + groups/groupsPerStep
	most := len(text) * m.mostInstructions * weight
	if brake == nil || most <= shortSearch/batch.MaxRows {
		return nil
	}
	brake.Check() // a batch of short searches is not short
	if most <= shortSearch || len(text)*m.instructions()*weight <= shortSearch {
		return nil
	}
	return &brakedText{Reader: strings.NewReader(text), brake: brake, perRune: m.instructions() * weight}
}

func countInstructions(source string) int {
	tree, _ := syntax.Parse(source, syntax.Perl) // it has been compiled before
	program, _ := syntax.Compile(tree.Simplify())
	return len(program.Inst)
}

type brakedText struct {
	*strings.Reader
	brake         Brake
	perRune, work int
}

func (t *brakedText) ReadRune() (rune, int, error) {
	if t.work += t.perRune; t.work > brakeWork {
		t.work = 0
		t.brake.Check()
	}
	return t.Reader.ReadRune()
}
