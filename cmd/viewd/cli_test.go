package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/viewd-db/viewd/internal/kept"
)

// viewdCommand prepares a run of viewd. Arguments such as NAME=value go into its environment.
func viewdCommand(t testing.TB, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // only a failing test gets that far
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0"}
	for _, arg := range args {
		if regexp.MustCompile(`^[A-Z_]+=`).MatchString(arg) {
			cmd.Env = append(cmd.Env, arg)
		} else {
			cmd.Args = append(cmd.Args, arg)
		}
	}
	return cmd
}

type outcome struct {
	out, err string
	code     int
}

func runViewd(t *testing.T, input string, args ...string) outcome {
	var out, errs strings.Builder
	cmd := viewdCommand(t, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{out.String(), errs.String(), cmd.ProcessState.ExitCode()}
}

// serveSQL starts a server, and returns the variable that points commands at it.
func serveSQL(t *testing.T, sql string) (p *process, url string) {
	p = start(t, "serve", "--pin=false", "--reactors=1", "--listen", "127.0.0.1:0")
	url = "VIEWD_URL=" + p.await(`url=(\S+)`)
	mustSQL(t, url, sql)
	return p, url
}

func mustSQL(t *testing.T, url, sql string) {
	t.Helper()
	if got := runViewd(t, "", url, "sql", sql); got.code != 0 {
		t.Fatalf("%s: %+v", sql, got)
	}
}

func TestSQLOutput(t *testing.T) {
	_, url := serveSQL(t, `CREATE TABLE t (id bigint PRIMARY KEY, name text, n numeric);
		INSERT INTO t VALUES (1, '東京', -12345678901234567.89), (2, E'a,"b"\nc', NULL), (3, '', 0), (9007199254740993, '=1+1', 1)`)
	const all = "SELECT * FROM t ORDER BY id"
	for _, c := range []struct {
		input string
		args  []string
		want  outcome
	}{
		{args: []string{all}, want: outcome{out: "" +
			"              id  name                        n\n" +
			"----------------  ------  ---------------------\n" +
			"               1  東京    -12345678901234567.89\n" +
			"               2  a,\"b\"↵                   NULL\n" +
			"                  c\n" +
			"               3                              0\n" +
			"9007199254740993  =1+1                        1\n" +
			"(4 rows)\n"}},
		{args: []string{all, "--format", "csv"}, want: outcome{
			out: "id,name,n\n1,東京,-12345678901234567.89\n2,\"a,\"\"b\"\"\nc\",\n3,\"\",0\n9007199254740993,'=1+1,1\n"}},
		{args: []string{`SELECT '-x' AS "@a", E'\t+1' AS b, 'c;d' AS c`, "-f", "csv"}, want: outcome{out: "'@a,b,c\n'-x,\"'\t+1\",\"c;d\"\n"}},
		{args: []string{"SELECT '=1' AS a", "-f", "csv", "--verbatim"}, want: outcome{out: "a\n=1\n"}},
		{args: []string{"SELECT * FROM t WHERE id > $1 ORDER BY id", "-p", "2", "VIEWD_SQL_FORMAT=json"}, want: outcome{
			out: `[{"id":3,"name":"","n":0},` + "\n " + `{"id":9007199254740993,"name":"=1+1","n":1}]` + "\n"}},
		{args: []string{"SELECT $1::text AS a", "-p", "x', 'y", "-f", "json"}, want: outcome{out: `[{"a":"x', 'y"}]` + "\n"}},
		{args: []string{"DELETE FROM t WHERE false; SELECT id FROM t WHERE false", "-f", "json"}, want: outcome{out: "[]\n", err: "DELETE 0\n"}},
		{input: "\ufeffUPDATE t\r\nSET n = n WHERE id = 1;\r\nCREATE TABLE u (a int)", want: outcome{out: "UPDATE 1\nCREATE TABLE\n"}},
		{input: "DELETE FROM t;\nSELECT '東',\tnme FROM t;", want: outcome{code: exitFailed, err: "" +
			"viewd: error: column \"nme\" does not exist (SQLSTATE 42703)\n" +
			"  line 2: SELECT '東', nme FROM t;\n" +
			"                       ^\n" +
			"  hint: Did you mean \"name\"?\n"}},
		{args: []string{"-- a = 1\nSELECT $1::text AS a", "--param=x\ny", "-f", "json"}, want: outcome{out: `[{"a":"x\ny"}]` + "\n"}},
		{input: "-- nothing\n", want: outcome{err: "notice: there is no statement to run\n"}},
		{args: []string{"SELECT count(*) FROM t", "-f", "csv"}, want: outcome{out: "count\n4\n"}},
	} {
		if got := runViewd(t, c.input, append([]string{url, "sql"}, c.args...)...); got != c.want {
			t.Errorf("%q %q:\n got %#v\nwant %#v", c.args, c.input, got, c.want)
		}
	}
}

func TestSubscribeInAPipe(t *testing.T) {
	_, url := serveSQL(t, `CREATE TABLE t (id int PRIMARY KEY, name text, n int); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 0)`)
	p := start(t, url, "subscribe", "SELECT id, name FROM t WHERE n > $1 ORDER BY -n", "-p", "0")
	p.await("commit")
	mustSQL(t, url, `UPDATE t SET name = E'\u009b' WHERE id = 1`)
	p.await("commit")
	mustSQL(t, url, `UPDATE t SET n = 0`)
	p.await("commit")
	p.signal(os.Interrupt)
	p.wantExit(true)
	want := `{"type":"reset","seq":1}
{"type":"snapshot","seq":1,"row":{"id":1,"name":"a"}}
{"type":"commit","seq":1}
{"type":"update","seq":2,"row":{"id":1,"name":"\u009b"},"old":{"id":1,"name":"a"}}
{"type":"commit","seq":2}
{"type":"delete","seq":3,"row":{"id":1,"name":"\u009b"}}
{"type":"commit","seq":3}
`
	if p.seen != want {
		t.Errorf("got\n%swant\n%s", p.seen, want)
	}

	p = start(t, url, "subscribe", "t WHERE id = 2")
	p.await("commit")
	mustSQL(t, url, `DROP TABLE t`)
	p.await("dropped")
	if p.wantExit(false); p.cmd.ProcessState.ExitCode() != exitEnded {
		t.Errorf("a dropped table gave %v", p.cmd.ProcessState)
	}
}

func TestSQLInAnotherEncodingNamesItsLine(t *testing.T) {
	if _, err := new(sqlCommand).post(t.Context(), "SELECT 'é',\n'caf\xe9'"); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}

func TestExitCodes(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(secret, []byte(strings.Repeat("s", 32)), 0o600))
	guarded := "VIEWD_URL=" + start(t, "serve", "--pin=false", "--listen", "127.0.0.1:0", "--jwt-secret-file", secret).await(`url=(\S+)`)
	mint := func(grant string) string {
		return "VIEWD_TOKEN=" + runViewd(t, "", "token", "--jwt-secret-file", secret, grant).out
	}
	admin, reader := mint("--admin"), mint("--read=t")
	serving := func(handler http.HandlerFunc) string {
		s := httptest.NewServer(handler)
		t.Cleanup(s.Close)
		return "VIEWD_URL=" + s.URL
	}
	proxy := serving(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	cutOff := serving(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	foreign := serving(func(http.ResponseWriter, *http.Request) {})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	down := "VIEWD_URL=" + listener.Addr().String()
	check(t, listener.Close())

	for _, c := range []struct {
		code int
		says string
		args []string
	}{
		{0, "viewd ", []string{"--version"}},
		{0, "Examples:", []string{"help", "sql"}},
		{0, "CREATE TABLE", []string{guarded, admin, "sql", "CREATE TABLE t (a int)"}},
		{exitFailed, "does not exist", []string{guarded, admin, "subscribe", "nothing"}},
		{exitFailed, "syntax error at end of input", []string{guarded, admin, "subscribe", "t WHERE a ="}},
		{exitFailed, `Did you mean "SELECT"`, []string{guarded, admin, "subscribe", "selct * FROM t"}},
		{exitFailed, `"viewd subscribe"`, []string{guarded, admin, "sql", "SUBSCRIBE t"}},
		{exitUsage, "UTF-8", []string{guarded, admin, "sql", "SELECT '\xff'"}},
		{exitFailed, "doesn't answer as viewd", []string{foreign, "sql", "SELECT 1"}},
		{exitUsage, "viewd sql --help", []string{"sql", "--format", "xml"}},
		{exitUsage, "--url takes", []string{"backup", "-", "--url", "ftp://127.0.0.1"}},
		{exitUsage, "needs a terminal", []string{guarded, "subscribe", "t", "-f", "table"}},
		{exitUsage, "what the token allows", []string{"token"}},
		{exitUnavailable, "start it with", []string{down, "sql", "SELECT 1"}},
		{exitUnavailable, "connect", []string{down, "subscribe", "t"}},
		{exitUnavailable, "No row was loaded", []string{down, "load", "t", "-"}},
		{exitUnavailable, "502", []string{proxy, "backup", "-"}},
		{exitUnavailable, "may or may not", []string{cutOff, "sql", "DELETE FROM t"}},
		{exitUnavailable, "EOF (SQLSTATE 08007)", []string{cutOff, "sql", "TABLE t"}},
		{exitDenied, "28000", []string{guarded, "sql", "SELECT 1"}},
		{exitDenied, "28000", []string{guarded, "subscribe", "t"}},
		{exitDenied, "42501", []string{guarded, reader, "sql", "DELETE FROM t"}},
		{exitDenied, "42501", []string{guarded, reader, "backup", "-"}},
	} {
		if runtime.GOOS == "windows" && c.says == "UTF-8" { // its arguments are UTF-16
			continue
		}
		if got := runViewd(t, "a\n1\n", c.args...); got.code != c.code || !strings.Contains(got.out+got.err, c.says) {
			t.Errorf("%q: got %+v, want %d and %q", c.args, got, c.code, c.says)
		}
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	call, word := regexp.MustCompile(`viewd ((?:'[^']*'|[^'|<>)#])*)`), regexp.MustCompile(`'[^']*'|\S+`)
	for _, command := range newParser().Model.Children {
		if len(examples[command.Name]) == 0 {
			t.Errorf("%s has no example", command.Name)
		}
		for _, example := range examples[command.Name] {
			parsed, err := newParser().Parse(word.FindAllString(call.FindStringSubmatch(example)[1], -1))
			if err != nil || parsed.Selected().Name != command.Name {
				t.Errorf("%s: %v", example, err)
			}
		}
	}
}

func TestEachFlagIsKept(t *testing.T) {
	var offered []string
	for _, command := range newParser().Model.Children {
		offered = append(offered, command.Name)
		for _, flag := range command.Flags {
			offered = append(offered, strings.Join(append([]string{command.Name, "--" + flag.Name}, flag.Envs...), " "))
		}
	}
	kept.Check(t, "testdata/flags.txt", offered)
}

func TestCompletions(t *testing.T) {
	for line, want := range map[string]string{
		"s": "serve sql subscribe", "help v": "version", "completion ": "bash zsh fish", "nothing --": "",
		"sql --fo": "--format", "subscribe --no": "--no-snapshot", "load t ": "", "serve --data ": "",
		"sql -f ": "table csv json", "sql --format=c": "csv", "sql --format = j": "json", "sql --format =": "table csv json",
	} {
		got := strings.Join(completions(newParser().Model.Node, strings.Split(line, " ")), " ")
		if got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}
