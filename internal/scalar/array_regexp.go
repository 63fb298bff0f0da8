package scalar

import (
	"iter"

	"github.com/viewd-db/viewd/internal/types"
)

func regexpMatch(p *pattern, args []types.Value) (types.Value, error) {
	match, err := p.find(args[0].Text, 0)
	if match == nil || err != nil {
		return types.Value{Null: true}, err
	}
	return collectArray(func(yield func(types.Value) bool) {
		for group := min(p.groups, 1); group <= p.groups; group++ {
			e := groupOf(args[0].Text, match, group)
			if e.Type = tText.Type(); !yield(e) {
				return
			}
		}
	})
}

// splitAtMatches returns the parts of text between the matches.
// An empty match counts for nothing at either end of the text, or straight after another.
func splitAtMatches(p *pattern, text string) (iter.Seq[types.Value], error) {
	bounds := []int{0} // of each part in turn
	err := p.withoutGroups().each(text, 0, func(match []int) bool {
		if match[0] < len(text) && match[1] > bounds[len(bounds)-1] {
			bounds = append(bounds, match[0], match[1])
		}
		return true
	})
	bounds = append(bounds, len(text))
	return func(yield func(types.Value) bool) {
		for i := 0; i < len(bounds); i += 2 {
			if !yield(types.Value{Type: tText.Type(), Text: text[bounds[i]:bounds[i+1]]}) {
				return
			}
		}
	}, err
}

func regexpSplitToArray(p *pattern, args []types.Value) (types.Value, error) {
	parts, err := splitAtMatches(p, args[0].Text)
	if err != nil {
		return types.Value{}, err
	}
	return collectArray(parts)
}

func regexpSplitToTable(x *expansion) error {
	var flags string
	if len(x.args) > 2 {
		flags = x.args[2].Text
	}
	p, err := prepareOnce(&call{memo: x.memo, brake: x.brake}, compileSingle, x.args[1].Text, flags)
	if err != nil {
		return err
	}
	parts, err := splitAtMatches(p.under(x.brake), x.args[0].Text)
	if err != nil {
		return err
	}
	return x.putAll(parts)
}
