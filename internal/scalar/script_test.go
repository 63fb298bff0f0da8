package scalar

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/sqlerr"
	"github.com/viewd-db/viewd/internal/syntax"
	"github.com/viewd-db/viewd/internal/types"
)

var record = flag.String("record", "", "connection string of a PostgreSQL (C locale, UTC) whose answers are written into testdata")

const arrow = "  =>  "

// TestScripts checks lines of the form "expression  =>  answer". To add one, write the expression
// alone and run the test with -record.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scripts: ", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			script, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			lines := strings.Split(string(script), "\n")
			if *record != "" {
				recordScript(t, path, lines)
			}
			for i, line := range lines {
				if sql, want, ok := splitCase(line); ok {
					checkCase(t, fmt.Sprintf("%s:%d", path, i+1), sql, want)
				}
			}
		})
	}
}

func splitCase(line string) (sql, answer string, ok bool) {
	sql, answer, _ = strings.Cut(strings.TrimSpace(line), arrow)
	return sql, answer, sql != "" && sql[0] != '#'
}

func checkCase(t *testing.T, where, sql, want string) {
	const every = 1000
	for _, columns := range []int{0, 1, every} {
		got, atBinding := answer(t, sql, columns)
		// With one column, the rest is folded before it is known whether any row reaches it.
		if got != want && (columns != 1 || !atBinding) {
			t.Errorf("%s: %s\nwith up to %d literals as columns: got %s, want %s", where, sql, columns, got, want)
		}
	}
}

// answer evaluates sql with its first few typed literals, such as 1 or 'a'::text, read from columns.
func answer(t *testing.T, sql string, columns int) (_ string, failedToBind bool) {
	const rows = 3
	b := &batch.Batch{Len: rows}
	scope := Scope{Intercept: func(e syntax.Expr) (*Expr, error) {
		leaf := e
		if cast, ok := e.(*syntax.Cast); ok {
			leaf = cast.Operand
		}
		if l, ok := leaf.(*syntax.Literal); !ok || len(b.Cols) == columns || leaf != e && l.Kind != syntax.String && l.Kind != syntax.Null {
			return nil, nil
		}
		if c, _ := new(Scope).Bind(e); c != nil && c.Type.ID != types.Unknown {
			b.Cols = append(b.Cols, batch.Repeat(c.Value, rows))
			return NewColumn(len(b.Cols)-1, c.Type), nil
		}
		return nil, nil
	}}
	e, err := scope.BindValue(mustParse(t, sql))
	if err != nil {
		return "error " + sqlerr.From(err).Code, true
	}
	if columns == 0 && e.Op != OpConst {
		t.Errorf("%s was not folded: %s", sql, e)
	}
	v, failures := e.Eval(b, []int32{0, 2}, nil)
	switch {
	case failures != nil:
		return "error " + failures[0].Err.Code, false
	case v.IsNull(1):
		return fmt.Sprintf("NULL %s", v.Type.ID), false
	}
	return fmt.Sprintf("'%s' %s", v.Value(1), v.Type.ID), false
}

func recordScript(t *testing.T, path string, lines []string) {
	query := []string{`CREATE FUNCTION pg_temp.answer(e text) RETURNS text LANGUAGE plpgsql AS $$
		DECLARE answer text;
		BEGIN
			EXECUTE format('SELECT coalesce(chr(39) || v::text || chr(39), ''NULL'') || '' '' || pg_typeof(v) FROM (SELECT %s AS v) s', e) INTO answer;
			RETURN answer;
		EXCEPTION WHEN OTHERS THEN RETURN 'error ' || SQLSTATE;
		END $$;`}
	for _, line := range lines {
		if sql, _, ok := splitCase(line); ok {
			query = append(query, "SELECT pg_temp.answer($case$"+sql+"$case$);")
		}
	}
	psql := exec.CommandContext(t.Context(), "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", *record)
	psql.Stdin, psql.Stderr = strings.NewReader(strings.Join(query, "\n")), os.Stderr
	out, err := psql.Output()
	if err != nil {
		t.Fatal(err)
	}
	answers := strings.Split(string(out), "\n")
	for i, line := range lines {
		if sql, _, ok := splitCase(line); ok {
			lines[i], answers = sql+arrow+answers[0], answers[1:]
		}
	}
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
		t.Fatal(err)
	}
}
