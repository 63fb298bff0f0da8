package scalar

import (
	"slices"

	"github.com/viewd-db/viewd/internal/decimal"
	"github.com/viewd-db/viewd/internal/jsonb"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/types"
)

var jsonFunctions = []entry{
	define("->", "A member of an object, or an element of an array, counted from 0 or, if negative, from the end.",
		takes(tJSONB, tText).gives(tJSONB, findJSONB(byName)),
		takes(tJSONB, tInt).gives(tJSONB, findJSONB(byIndex))),
	define("->>", "The same, as text.",
		takes(tJSONB, tText).gives(tText, findText(byName)),
		takes(tJSONB, tInt).gives(tText, findText(byIndex))),
	define("#>", "The value at the end of a path of names and indexes.", takes(tJSONB, tTexts).gives(tJSONB, findJSONB(byPath))),
	define("#>>", "The same, as text.", takes(tJSONB, tTexts).gives(tText, findText(byPath))),
	define("jsonb_extract_path", "The value at the end of a path, given step by step.",
		takes(tJSONB, tText).gives(tJSONB, findJSONB(bySteps)).variadic()),
	define("jsonb_extract_path_text", "The same, as text.", takes(tJSONB, tText).gives(tText, findText(bySteps)).variadic()),

	define("@>", "Whether the first contains the second.", takes(tJSONB, tJSONB).gives(tBool, braked2(jsonContains))),
	define("<@", "Whether the second contains the first.", takes(tJSONB, tJSONB).gives(tBool, braked2(jsonIsContained))),
	define("?", "Whether the text is a name in an object, or a string in an array.",
		takes(tJSONB, tText).gives(tBool, lift2(jsonHas))),
	define("?|", "Whether any of the texts is.", takes(tJSONB, tTexts).gives(tBool, braked2(jsonHasAny))),
	define("?&", "Whether all of the texts are.", takes(tJSONB, tTexts).gives(tBool, braked2(jsonHasAll))),

	define("||", "Merges two objects, or joins two arrays. Any other value counts as an array of one.",
		takes(tJSONB, tJSONB).gives(tJSONB, makeJSONB(jsonConcat))),
	define("-", "Removes members or strings by name, or an element by index.",
		takes(tJSONB, tText).gives(tJSONB, makeJSONB(jsonDelete)),
		takes(tJSONB, tTexts).gives(tJSONB, makeJSONB(jsonDeleteAll)),
		takes(tJSONB, tInt).gives(tJSONB, makeJSONB(jsonDeleteIndex))),
	define("#-", "Removes the value at the end of a path.", takes(tJSONB, tTexts).gives(tJSONB, makeJSONB(jsonDeletePath))),
	define("jsonb_set", "Replaces the value at the end of a path. Unless the last argument is false, adds it if only the last step is missing.",
		takes(tJSONB, tTexts, tJSONB).gives(tJSONB, makeJSONB(jsonSet)),
		takes(tJSONB, tTexts, tJSONB, tBool).gives(tJSONB, makeJSONB(jsonSet))),
	define("jsonb_strip_nulls", "Removes the members that are null, at every depth.",
		takes(tJSONB).gives(tJSONB, makeJSONB(jsonStripNulls))),

	define("to_jsonb", "Converts a value.", takes(tAnyElement).gives(tJSONB, makeJSONB(toJSONB))),
	define("jsonb_build_array", "An array of the arguments.",
		takes().gives(tJSONB, makeJSONB(buildArray)),
		takes(tAny).gives(tJSONB, makeJSONB(buildArray)).variadic().nonStrict()),
	define("jsonb_build_object", "An object of the arguments, which are names and values in turn.",
		takes().gives(tJSONB, makeJSONB(buildObject)),
		takes(tAny).gives(tJSONB, makeJSONB(buildObject)).variadic().nonStrict()),
	define("jsonb_typeof", "One of object, array, string, number, boolean and null.",
		takes(tJSONB).gives(tText, liftText1(appendJSONKind))),
	define("jsonb_array_length", "The number of elements.", takes(tJSONB).gives(tInt, lift1(jsonArrayLength))),
}

var jsonCasts = []castRule{
	{tJSONB, tBool, explicit, lift1(jsonToBool)},
	{tJSONB, tSmallint, explicit, jsonToNumber(decimalToSmallint)},
	{tJSONB, tInt, explicit, jsonToNumber(decimalToInteger)},
	{tJSONB, tBigint, explicit, jsonToNumber(decimal.Decimal.Int64)},
	{tJSONB, tNumeric, explicit, jsonToNumber(func(d decimal.Decimal) (decimal.Decimal, error) { return d, nil })},
	{tJSONB, tReal, explicit, jsonToFloat},
	{tJSONB, tDouble, explicit, jsonToFloat},
}

// A finder returns the part of a document that the other arguments lead to, which may be Missing.
type finder func(document jsonb.Value, way []types.Value) jsonb.Value

func byName(document jsonb.Value, way []types.Value) jsonb.Value { return document.Field(way[0].Text) }

func byIndex(document jsonb.Value, way []types.Value) jsonb.Value {
	return document.Index(int(way[0].Int))
}

func bySteps(document jsonb.Value, way []types.Value) jsonb.Value {
	for _, step := range way {
		document = document.Step(step.Text)
	}
	return document
}

func byPath(document jsonb.Value, way []types.Value) jsonb.Value {
	for step := range elementsOf(way[0]) {
		if step.Null {
			return jsonb.Value{}
		}
		document = document.Step(step.Text)
	}
	return document
}

func findJSONB(find finder) kernel { return findAs(asJSONB, find) }
func findText(find finder) kernel  { return findAs(asText, find) }

func findAs(as func(jsonb.Value) types.Value, find finder) kernel {
	return rowwise(func(args []types.Value) (types.Value, error) {
		return as(find(jsonb.Open(args[0].Text), args[1:])), nil
	})
}

func asJSONB(v jsonb.Value) types.Value {
	if v.Kind() == jsonb.Missing {
		return types.Value{Null: true}
	}
	return types.Value{Text: v.Pack()}
}

func asText(v jsonb.Value) types.Value {
	if v.Kind() == jsonb.Missing || v.Kind() == jsonb.Null {
		return types.Value{Null: true}
	}
	return types.Value{Text: v.Text()}
}

func jsonContains(brake Brake, document, part string) (bool, error) {
	return jsonb.Open(document).Contains(jsonb.Open(part), brake.Check), nil
}

func jsonIsContained(brake Brake, part, document string) (bool, error) {
	return jsonContains(brake, document, part)
}

func jsonHas(document, name string) (bool, error) { return jsonb.Open(document).Has(name), nil }

func jsonHasAny(brake Brake, document, names string) (bool, error) {
	return hasName(brake, document, names, true), nil
}

func jsonHasAll(brake Brake, document, names string) (bool, error) {
	return !hasName(brake, document, names, false), nil
}

// hasName reports whether one of the names is in the document or, unless within, is not.
func hasName(brake Brake, document, names string, within bool) bool {
	return slices.ContainsFunc(textsOf(names), func(name string) bool {
		brake.Check()
		return jsonb.Open(document).Has(name) == within
	})
}

// textsOf lists the elements of a text[] that are not NULL.
func textsOf(array string) (texts []string) {
	for e := range types.Elements(tTexts.Type(), array) {
		if !e.Null {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

func pathOf(array types.Value) (path jsonb.Path) {
	for step := range elementsOf(array) {
		if path.HasNull = step.Null; step.Null {
			break
		}
		path.Steps = append(path.Steps, step.Text)
	}
	return path
}

// makeJSONB makes a kernel of a function that builds a document.
func makeJSONB(build func(args []types.Value) (jsonb.Value, error)) kernel {
	return rowwise(func(args []types.Value) (types.Value, error) {
		document, err := build(args)
		if err != nil {
			return types.Value{}, err
		}
		return asJSONB(document), document.CheckDepth()
	})
}

func jsonConcat(args []types.Value) (jsonb.Value, error) {
	return jsonb.Open(args[0].Text).Concat(jsonb.Open(args[1].Text)), nil
}

func jsonDelete(args []types.Value) (jsonb.Value, error) {
	return jsonb.Open(args[0].Text).Delete(args[1].Text)
}

func jsonDeleteAll(args []types.Value) (jsonb.Value, error) {
	return jsonb.Open(args[0].Text).Delete(textsOf(args[1].Text)...)
}

func jsonDeleteIndex(args []types.Value) (jsonb.Value, error) {
	return jsonb.Open(args[0].Text).DeleteIndex(int(args[1].Int))
}

func jsonDeletePath(args []types.Value) (jsonb.Value, error) {
	return jsonb.Open(args[0].Text).DeletePath(pathOf(args[1]))
}

func jsonSet(args []types.Value) (jsonb.Value, error) {
	return jsonb.Open(args[0].Text).Set(pathOf(args[1]), jsonb.Open(args[2].Text), len(args) < 4 || args[3].Bool)
}

func jsonStripNulls(args []types.Value) (jsonb.Value, error) {
	return jsonb.Open(args[0].Text).StripNulls(), nil
}

func toJSONB(args []types.Value) (jsonb.Value, error) { return args[0].JSONB() }

// convertAll converts the arguments of a function that builds a document, and stops once they are too much for one.
func convertAll(args []types.Value) ([]jsonb.Value, error) {
	values, size := make([]jsonb.Value, len(args)), 0
	for i, arg := range args {
		var err error
		if values[i], err = arg.JSONB(); err != nil {
			return nil, err
		}
		if size += values[i].Size(); size > maxTextBytes {
			return nil, errTextTooLong
		}
	}
	return values, nil
}

func buildArray(args []types.Value) (jsonb.Value, error) {
	elements, err := convertAll(args)
	return jsonb.NewArray(elements), err
}

func buildObject(args []types.Value) (jsonb.Value, error) {
	if len(args)%2 != 0 {
		return jsonb.Value{}, sqlerr.New(sqlerr.InvalidParameterValue, "argument list must have even number of elements").
			WithHint("Give jsonb_build_object a name and a value for each member.")
	}
	values, err := convertAll(args)
	if err != nil {
		return jsonb.Value{}, err
	}
	members := make([]jsonb.Member, 0, len(args)/2)
	for i := 0; i < len(args); i += 2 {
		name := values[i].Text()
		switch id := args[i].Type.ID; {
		case args[i].Null:
			return jsonb.Value{}, sqlerr.New(sqlerr.InvalidParameterValue, "argument %d: key must not be null", i+1)
		case id == tJSONB || id.IsArray():
			return jsonb.Value{}, sqlerr.New(sqlerr.InvalidParameterValue, "argument %d: key must be a scalar, not %s", i+1, id)
		case isNumber(id):
			name = args[i].String() // a float keeps its exponent
		}
		members = append(members, jsonb.Member{Name: name, Value: values[i+1]})
	}
	return jsonb.NewObject(members), nil
}

func appendJSONKind(dst []byte, document string) []byte {
	return append(dst, jsonb.Open(document).Kind().String()...)
}

// openKind opens a document that must be of one kind. In an error, action says what for.
func openKind(document string, kind jsonb.Kind, action string) (jsonb.Value, error) {
	v := jsonb.Open(document)
	if v.Kind() != kind {
		return v, sqlerr.New(sqlerr.InvalidParameterValue, "cannot %s a jsonb %s", action, v.Kind()).
			WithHint("Test first that jsonb_typeof(…) = '%s'.", kind)
	}
	return v, nil
}

func jsonArrayLength(document string) (int64, error) {
	v, err := openKind(document, jsonb.Array, "get the array length of")
	if err != nil {
		return 0, err
	}
	return int64(v.Len()), nil
}

func jsonToBool(document string) (bool, error) {
	v, err := openKind(document, jsonb.Boolean, "make a boolean of")
	return err == nil && v.Bool(), err
}

// parseJSONNumber reads a document, which must be a number, as a value of type t.
func parseJSONNumber(document string, t types.Type) (types.Value, error) {
	v, err := openKind(document, jsonb.Number, "make a number of")
	if err != nil {
		return types.Value{}, err
	}
	return types.Parse(t, v.Text())
}

// jsonToNumber makes the cast that goes by way of numeric.
func jsonToNumber[R native](f func(decimal.Decimal) (R, error)) kernel {
	return lift1(func(document string) (result R, _ error) {
		n, err := parseJSONNumber(document, tNumeric.Type())
		if err != nil {
			return result, err
		}
		return f(n.Decimal)
	})
}

// jsonToFloat takes numbers that are too large for a numeric, too.
func jsonToFloat(c *call) {
	c.eachRow(func(args []types.Value) (types.Value, error) { return parseJSONNumber(args[0].Text, c.out.Type) })
}
