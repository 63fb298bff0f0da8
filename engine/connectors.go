package engine

import (
	"os"
	"slices"
	"strings"

	"github.com/viewd-db/viewd/engine/internal/connector"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
)

// Connector is a kind of system that CREATE SOURCE or CREATE SINK can name.
// The packages postgres, kafka, nats and sink, below this one, give them. Its fields are for those alone.
type Connector = connector.Connector

// connect returns the connector that a statement names, and its options as the environment now has them.
func (db *DB) connect(kind syntax.ObjectKind, c syntax.Connection) (Connector, *connector.Options, error) {
	var names []string
	for _, known := range db.options.Connectors {
		if kind == syntax.Source && known.NewSource == nil || kind == syntax.Sink && known.NewSink == nil {
			continue
		}
		if names = append(names, strings.ToUpper(known.Name)); known.Name == c.Connector.Text {
			options, err := evalOptions(c.Options)
			return known, options, err
		}
	}
	err := sqlerr.New(sqlerr.UndefinedObject, "there is no connector %q for a %s", c.Connector.Text, objectKindName(kind)).At(c.Connector.Position())
	if names == nil {
		return Connector{}, nil, err.WithHint("An embedded engine has only those in Options.Connectors.")
	}
	return Connector{}, nil, err.WithHint("There are %s.", strings.Join(names, ", "))
}

func evalOptions(options []syntax.Option) (*connector.Options, error) {
	var given []connector.Option
	for _, option := range options {
		o := connector.Option{Name: option.Name.Text, Position: option.Name.Position()}
		if slices.ContainsFunc(given, func(other connector.Option) bool { return other.Name == o.Name }) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "the option %s is given more than once", o.Name).At(o.Position)
		}
		if err := evalOption(&o, option.Value); err != nil {
			return nil, err
		}
		if connector.IsSecretName(o.Name) {
			o.Secrets = append(o.Secrets, o.Value)
		}
		given = append(given, o)
	}
	return connector.NewOptions(given...), nil
}

// evalOption appends to an option's value: a constant, env('NAME'), or several of those joined by ||.
func evalOption(o *connector.Option, e syntax.Expr) error {
	if name, ok := envName(e); ok {
		value, set := os.LookupEnv(name)
		if !set {
			return sqlerr.New(sqlerr.UndefinedObject, "the server has no environment variable %q", name).At(e.Position())
		}
		o.Value, o.Secrets = o.Value+value, append(o.Secrets, value)
		return nil
	}
	switch e := e.(type) {
	case *syntax.Literal:
		if e.Kind != syntax.Null {
			o.Value += e.Text
			return nil
		}
	case *syntax.Binary:
		if e.Op == "||" {
			if err := evalOption(o, e.Left); err != nil {
				return err
			}
			return evalOption(o, e.Right)
		}
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "the option %s must be a constant or env('NAME')", o.Name).
		At(e.Position()).WithHint("Put text in single quotes. Parts can be joined with ||.")
}

func envName(e syntax.Expr) (string, bool) {
	if call, ok := e.(*syntax.Call); ok && call.Name == "env" && len(call.Args) == 1 {
		if name, ok := call.Args[0].(*syntax.Literal); ok && name.Kind == syntax.String {
			return name.Text, true
		}
	}
	return "", false
}

// spellConnection writes a connection as SQL, without the secrets that it spells out.
func spellConnection(c syntax.Connection) string {
	parts := make([]string, len(c.Options))
	for i, option := range c.Options {
		parts[i] = spellName(option.Name.Text) + " = " + spellOption(option.Name.Text, option.Value)
	}
	return strings.ToUpper(c.Connector.Text) + " (" + strings.Join(parts, ", ") + ")"
}

func spellOption(name string, e syntax.Expr) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	parts := joinedParts(e)
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = "x" // for what env gives
		if literal, ok := part.(*syntax.Literal); ok {
			texts[i] = literal.Text
		}
	}
	texts = connector.HideJoined(texts)
	for i, part := range parts {
		variable, isEnv := envName(part)
		switch literal, ok := part.(*syntax.Literal); {
		case isEnv:
			texts[i] = "env(" + quote(variable) + ")"
		case !ok || connector.IsSecretName(name):
			texts[i] = quote(connector.Hidden)
		case literal.Kind == syntax.String || texts[i] != literal.Text:
			texts[i] = quote(texts[i])
		}
	}
	return strings.Join(texts, " || ")
}

func joinedParts(e syntax.Expr) []syntax.Expr {
	if joined, ok := e.(*syntax.Binary); ok {
		return append(joinedParts(joined.Left), joinedParts(joined.Right)...)
	}
	return []syntax.Expr{e}
}
