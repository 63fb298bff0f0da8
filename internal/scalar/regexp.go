package scalar

import (
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// pattern is a compiled regular expression with PostgreSQL's meaning. Goroutines may share it.
//
// Package regexp always agrees with PostgreSQL on whether there is a match. It agrees on where, if it is asked for the
// longest, or if every quantifier is lazy. It may differ on what the groups take when there are several ways to
// match, so a twin with other preferences is asked too, and a match on which the two differ is refused.
type pattern struct {
	global bool // the flag g was given
	groups int

	main, twin *matcher // twin is nil if it would be the same
	noExtent   error    // why it can't be told where a match ends, or nil
	noGroups   error    // the same for what the groups take

	brake Brake // see under
}

var (
	errMixedGreed = sqlerr.Unsupported("a regular expression with a non-greedy quantifier beside a greedy one or |").
			WithHint("Use a negated set, such as [^,]*, in place of .*?.")
	errStaleGroups = sqlerr.Unsupported("capturing from a repeated group that holds another group or may be empty").
			WithHint("Write the repeated part with (?:…), and capture around it.")
	errTangledGroups = sqlerr.Unsupported("capturing where several quantifiers or alternatives compete with what follows them").
				WithHint("Make the parts of the pattern start with different characters.")
	errAmbiguousGroups = sqlerr.Unsupported("capturing from a regular expression that matches the same text in several ways").
				WithHint("Make its alternatives and repeated groups unambiguous.")
)

func compileRegexp(source, flags string) (*pattern, error) {
	if len(source) > maxPatternBytes {
		return nil, sqlerr.New(sqlerr.LimitExceeded, "regular expression is longer than the limit of %d KiB", maxPatternBytes>>10)
	}
	t, p := translator{rest: source}, new(pattern)
	for _, flag := range flags {
		if flag == 'g' {
			p.global = true
		} else if !t.setOption(flag) {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid regular expression option: %q", string(flag))
		}
	}
	whole := t.translate()
	if t.err != nil {
		return nil, t.err
	}
	p.groups = t.groups
	if endIsFixed := strings.HasSuffix(whole.source, `\z`); t.lazy && (t.alternates || t.greedy && !endIsFixed) {
		p.noExtent = errMixedGreed
	}
	if t.staleGroups {
		p.noGroups = errStaleGroups
	} else if t.tangledGroups {
		p.noGroups = errTangledGroups
	}
	var err error
	if p.main, err = newMatcher(whole.source, &t); err == nil && p.groups > 0 && whole.twin != whole.source {
		p.twin, err = newMatcher(whole.twin, &t)
	}
	return p, err
}

// withoutGroups returns the pattern for a caller that wants only whole matches, which are refused less often.
func (p *pattern) withoutGroups() *pattern {
	return &pattern{global: p.global, main: p.main, noExtent: p.noExtent, brake: p.brake}
}

// under returns the pattern for one evaluation.
func (p pattern) under(brake Brake) *pattern {
	p.brake = brake
	return &p
}

func (p *pattern) matches(text string) (bool, error) {
	switch from := p.main.landmark.skip(text, 0); {
	case from < 0:
		return false, nil
	case p.main.resumed == nil:
		text = text[from:]
	}
	if r := p.main.reader(text, 0, p.brake); r != nil {
		return p.main.re.MatchReader(r), nil
	}
	return p.main.re.MatchString(text), nil
}

// find returns the first match that starts at or after the byte from, or nil. A match is the byte offsets of
// its start and end, and then those of each group, which are -1 for one that took no part.
func (p *pattern) find(text string, from int) ([]int, error) {
	switch {
	case p.noExtent != nil:
		return nil, p.noExtent
	case p.noGroups != nil:
		return nil, p.noGroups
	}
	match, err := p.main.find(text, from, p.groups, p.brake)
	if match == nil || p.twin == nil {
		return match, err
	}
	other, err := p.twin.find(text, match[0], p.groups, p.brake)
	if err == nil && !slices.Equal(match, other) {
		err = errAmbiguousGroups
	}
	return match, err
}

// each calls visit on the matches from the byte from on, until it returns false.
// Unlike in package regexp, an empty match may follow another directly.
func (p *pattern) each(text string, from int, visit func(match []int) bool) error {
	for from <= len(text) {
		p.brake.Check() // each search may read all the rest
		match, err := p.find(text, from)
		if match == nil || err != nil || !visit(match) {
			return err
		}
		if from = match[1]; match[0] == match[1] {
			from += max(1, charBytes(text[from:]))
		}
	}
	return nil
}
