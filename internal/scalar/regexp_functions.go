package scalar

import (
	"slices"
	"strings"

	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

var regexpFunctions = []entry{
	define("~", "Whether the text has a match.", takes(tText, tText).gives(tBool, matchWith(""))),
	define("~*", "Whether it has a match, in any case.", takes(tText, tText).gives(tBool, matchWith("i"))),
	define("!~", "Whether it has no match.", takes(tText, tText).gives(tBool, negated(matchWith("")))),
	define("!~*", "Whether it has no match, in any case.", takes(tText, tText).gives(tBool, negated(matchWith("i")))),
	define("regexp_like", "Whether the text has a match, given a pattern and flags.",
		takes(tText, tText, tText).optional(1, tBool, searching(compileSingle, regexpLike, 1, 2))...),
	define("regexp_count", "Counts the matches, given a pattern, a start and flags.",
		takes(tText, tText, tInt, tText).optional(2, tInt, searching(compileSingle, regexpCount, 1, 3))...),
	define("regexp_substr", "A match, given a pattern, a start, which match, flags and which group.",
		takes(tText, tText, tInt, tInt, tText, tInt).optional(4, tText, searching(compileSingle, regexpSubstr, 1, 4))...),
	define("substring", "The first match, or its first group if the pattern has one.",
		takes(tText, tText).gives(tText, searching(compileSingle, regexpSubstring, 1, 2))),
	define("regexp_replace",
		"Replaces the first match, or all with the flag `g`, or from a start the nth (0 for all). `\\1` is a group and `\\&` the match.",
		slices.Concat(
			takes(tText, tText, tText, tText).optional(1, tText, searching(compileWithFlags, regexpReplace, 1, 3)),
			takes(tText, tText, tText, tInt, tInt, tText).optional(2, tText, searching(compileWithFlags, regexpReplace, 1, 5)))...),
}

func matchWith(flags string) kernel {
	compile := func(source string) (*pattern, error) { return compileRegexp(source, flags) }
	return func(c *call) {
		liftPrepared(1, compile, func(p *pattern, text string) (bool, error) { return p.under(c.brake).matches(text) })(c)
	}
}

// searching is prepared for a function of a regular expression.
func searching(compile func([]string) (*pattern, error), f func(*pattern, []types.Value) (types.Value, error), positions ...int) kernel {
	return func(c *call) {
		var own pattern
		prepared(compile, func(p *pattern, args []types.Value) (types.Value, error) {
			own = *p.under(c.brake)
			return f(&own, args)
		}, positions...)(c)
	}
}

func compileWithFlags(texts []string) (*pattern, error) { return compileRegexp(texts[0], texts[1]) }

func compileSingle(texts []string) (*pattern, error) {
	if strings.Contains(texts[1], "g") {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `this function does not support the "global" option`)
	}
	return compileWithFlags(texts)
}

// atLeast returns integer argument i, or least if the overload has no such.
func atLeast(args []types.Value, i int, name string, least int64) (int64, error) {
	switch {
	case i >= len(args) || args[i].Type.ID != tInt:
		return least, nil
	case args[i].Int < least:
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for parameter %q: %d", name, args[i].Int)
	}
	return args[i].Int, nil
}

// eachFromStart visits the matches in the first argument, from the character that argument i gives.
func eachFromStart(p *pattern, args []types.Value, i int, visit func(match []int) bool) error {
	start, err := atLeast(args, i, "start", 1)
	if text := args[0].Text; err == nil && start-1 <= length(text) {
		return p.each(text, skipChars(text, start-1), visit)
	}
	return err
}

func groupOf(text string, match []int, group int) types.Value {
	if 2*group >= len(match) || match[2*group] < 0 {
		return types.Value{Null: true}
	}
	return types.Value{Text: text[match[2*group]:match[2*group+1]]}
}

func regexpLike(p *pattern, args []types.Value) (types.Value, error) {
	found, err := p.matches(args[0].Text)
	return types.Value{Bool: found}, err
}

func regexpCount(p *pattern, args []types.Value) (n types.Value, err error) {
	err = eachFromStart(p.withoutGroups(), args, 2, func([]int) bool {
		n.Int++
		return true
	})
	return n, err
}

func regexpSubstring(p *pattern, args []types.Value) (types.Value, error) {
	match, err := p.find(args[0].Text, 0)
	return groupOf(args[0].Text, match, min(p.groups, 1)), err
}

func regexpSubstr(p *pattern, args []types.Value) (types.Value, error) {
	result := types.Value{Null: true}
	n, err := atLeast(args, 3, "n", 1)
	if err != nil {
		return result, err
	}
	group, err := atLeast(args, 5, "subexpr", 0)
	if err != nil {
		return result, err
	}
	if group == 0 || group == 1 && p.groups == 0 {
		p, group = p.withoutGroups(), 0
	}
	err = eachFromStart(p, args, 2, func(match []int) bool {
		if n--; n == 0 {
			result = groupOf(args[0].Text, match, int(group))
		}
		return n > 0
	})
	return result, err
}

func regexpReplace(p *pattern, args []types.Value) (types.Value, error) {
	text, replacement := args[0].Text, args[2].Text
	which, err := atLeast(args, 4, "n", 0)
	if err != nil {
		return types.Value{}, err
	}
	if len(args) < 5 && !p.global {
		which = 1
	}
	if !strings.Contains(replacement, `\`) || !strings.ContainsAny(replacement, "123456789") {
		p = p.withoutGroups()
	}
	var out []byte
	copied, seen := 0, int64(0)
	err = eachFromStart(p, args, 3, func(match []int) bool {
		if seen++; seen >= which {
			out, copied = appendReplacement(append(out, text[copied:match[0]]...), replacement, text, match), match[1]
		}
		return seen != which && len(out) <= maxTextBytes
	})
	return types.Value{Text: string(out) + text[copied:]}, err
}

// appendReplacement stops early once dst is too long to be a result.
func appendReplacement(dst []byte, replacement, text string, match []int) []byte {
	for len(dst) <= maxTextBytes {
		before, after, escaped := strings.Cut(replacement, `\`)
		dst = append(dst, before...)
		switch {
		case !escaped:
			return dst
		case strings.HasPrefix(after, "&"):
			dst, replacement = append(dst, text[match[0]:match[1]]...), after[1:]
		case after != "" && '1' <= after[0] && after[0] <= '9':
			dst, replacement = append(dst, groupOf(text, match, int(after[0]-'0')).Text...), after[1:]
		default:
			dst, replacement = append(dst, '\\'), strings.TrimPrefix(after, `\`)
		}
	}
	return dst
}
