package nexmark

import "embed"

//go:embed sql flink
var files embed.FS

// Query is one of Nexmark's.
type Query struct {
	Name string
	// Plain computes the result of all the events from scratch.
	Plain func(Events, Emit)
	// ByArrival says that the result depends on the clock, and only the sum of its last column on the events alone.
	ByArrival bool
	// Files says that a sink writes the result too.
	Files bool
}

// Queries are q0 to q22.
var Queries = []Query{
	{Name: "q0", Plain: q0}, {Name: "q1", Plain: q1}, {Name: "q2", Plain: q2}, {Name: "q3", Plain: q3},
	{Name: "q4", Plain: q4}, {Name: "q5", Plain: q5}, {Name: "q6", Plain: q6}, {Name: "q7", Plain: q7},
	{Name: "q8", Plain: q8}, {Name: "q9", Plain: q9}, {Name: "q10", Plain: q10, Files: true}, {Name: "q11", Plain: q11},
	{Name: "q12", Plain: q12, ByArrival: true},
	{Name: "q13", Plain: q13}, {Name: "q14", Plain: q14}, {Name: "q15", Plain: q15}, {Name: "q16", Plain: q16},
	{Name: "q17", Plain: q17}, {Name: "q18", Plain: q18}, {Name: "q19", Plain: q19}, {Name: "q20", Plain: q20},
	{Name: "q21", Plain: q21}, {Name: "q22", Plain: q22},
}

// SQL returns the statements that create the query as a view called result.
func (q Query) SQL() string { return file("sql/" + q.Name) }

func file(name string) string {
	text, err := files.ReadFile(name + ".sql")
	if err != nil {
		panic(err)
	}
	return string(text)
}
