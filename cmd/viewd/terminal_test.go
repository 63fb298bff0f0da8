//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// console is a command on a pseudo-terminal of its own.
type console struct {
	*testing.T
	cmd    *exec.Cmd
	tty    *os.File
	seen   string
	passed int // how much of seen has been matched
}

func openConsole(t *testing.T, cmd *exec.Cmd, width, height uint16) *console {
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: width, Rows: height})
	check(t, err)
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has ended it, or the test has waited
		_ = tty.Close()
	})
	return &console{T: t, cmd: cmd, tty: tty}
}

// await reads up to the next match of a pattern, in which a line feed also stands for what starts a line of a frame.
func (c *console) await(pattern string) {
	c.Helper()
	re := regexp.MustCompile(strings.ReplaceAll(pattern, "\n", `\r\n(?:\x1b\[K)?`))
	for buffer := make([]byte, 1<<16); ; {
		if match := re.FindStringIndex(c.seen[c.passed:]); match != nil {
			c.passed += match[1]
			return
		}
		n, err := c.tty.Read(buffer)
		if c.seen += string(buffer[:n]); err != nil {
			c.Fatalf("nothing matches %q in %q", pattern, c.seen[c.passed:])
		}
	}
}

func (c *console) press(keys string) {
	_, err := io.WriteString(c.tty, keys)
	check(c.T, err)
}

// enter types a line at the prompt, and waits for what is wanted and then for the next prompt.
func (c *console) enter(line, want string) {
	c.Helper()
	c.press(line + "\r")
	c.await(want + `(?s:.*)\nviewd.> $`)
}

func (c *console) wantExit(code int) {
	c.Helper()
	rest, _ := io.ReadAll(c.tty) // Linux ends it with an error
	c.seen += string(rest)
	if _ = c.cmd.Wait(); c.cmd.ProcessState.ExitCode() != code {
		c.Errorf("ended with %v after %q", c.cmd.ProcessState, c.seen)
	}
}

func TestShell(t *testing.T) {
	_, url := serveSQL(t, `CREATE TABLE t (id int PRIMARY KEY, note text)`)
	home := t.TempDir()
	open := func() *console {
		c := openConsole(t, viewdCommand(t, "sql", url, "TERM=xterm", "NO_COLOR=1", "HOME="+home), 100, 24)
		c.await("viewd=> ")
		return c
	}
	c := open()
	c.enter("INSERT INTO\tt -- a comment;", "")
	c.enter("VALUES (1, 'a;", "")
	c.enter("\tb');", "INSERT 1")
	c.enter("SELECT nte FROM t;", "42703.*\n  line 1: SELECT nte FROM t;\n {17}\\^")
	c.enter("DROP TABLE t", "")
	c.press("z") // the editor prints its prompt before it takes Ctrl-C as a key, and echoes only after
	c.await("z")
	c.press("\x03")
	c.await("viewd=> ")
	c.enter(`\d t`, "note +text")
	c.enter("CREATE SINK s FROM nothing INTO WEBHOOK (secret = 'hush');", "error")

	c.press("SUBSCRIBE t;\r")
	c.await(`1  a;\\n\\tb` + "\n1 row as of")
	c.press("\x03")
	c.await("viewd=> ")
	c.enter(`\format json`, "")
	c.enter("TABLE t;", `\[{"id":1,"note":"a;\\n\\tb"}]`)
	c.press("\x04")
	c.wantExit(0)

	file := filepath.Join(home, ".viewd_history")
	history, err := os.ReadFile(file)
	check(t, err)
	if want := "INSERT INTO t VALUES (1, E'a;\\n\\tb');\nSELECT nte FROM t;\n\\d t\nSUBSCRIBE t;\n\\format json\nTABLE t;\n"; string(history) != want {
		t.Errorf("the history is %q", history)
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("others can read the history: %v, %v", info, err)
	}
	c = open()
	c.enter("\x1b[A", `\(1 row\)`)
	c.enter("\x12INSERT", "23505")
	c.press("quit\r")
	c.wantExit(0)
}

func TestShellRestoresTheTerminalWhenTerminated(t *testing.T) {
	_, url := serveSQL(t, `SELECT 1`)
	master, tty, err := pty.Open()
	check(t, err)
	defer func() { _, _ = master.Close(), tty.Close() }()
	check(t, pty.Setsize(tty, &pty.Winsize{Cols: 80, Rows: 24}))
	before, err := term.GetState(int(tty.Fd()))
	check(t, err)
	cmd := viewdCommand(t, "sql", url, "TERM=xterm", "--history=")
	cmd.Stdin, cmd.Stdout = tty, tty
	check(t, cmd.Start())
	c := &console{T: t, tty: master}
	c.await("viewd=> ")
	c.press("x")
	c.await("x")
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	check(t, cmd.Wait())
	if after, err := term.GetState(int(tty.Fd())); err != nil || *after != *before {
		t.Errorf("the terminal was %v, and is %v: %v", before, after, err)
	}
}

func TestATableTooWideForTheTerminalIsTurned(t *testing.T) {
	_, url := serveSQL(t, `SELECT 1`)
	const query = `VALUES (1, E'twelve chars\nmore'), (NULL, '')`
	for width, want := range map[uint16]string{
		22: "column1  column2\n-------  -------------\n      1  twelve chars↵\n         more\n   NULL\n(2 rows)\n",
		21: "-- row 1\ncolumn1  1\ncolumn2  twelve chars↵\n         more\n-- row 2\ncolumn1  NULL\ncolumn2\n(2 rows)\n",
	} {
		c := openConsole(t, viewdCommand(t, "sql", query, url, "NO_COLOR=1"), width, 24)
		if c.wantExit(0); strings.ReplaceAll(c.seen, "\r", "") != want {
			t.Errorf("in %d columns: %q", width, c.seen)
		}
	}
}

func TestLiveTable(t *testing.T) {
	t.Parallel()
	server, url := serveSQL(t, `CREATE TABLE t (name text PRIMARY KEY, n int); CREATE STREAM s (id int);
		INSERT INTO t VALUES ('a', 9), ('b', 10), ('c', 1), ('d is much too long for a narrow terminal', NULL)`)
	c := openConsole(t, viewdCommand(t, "subscribe", "SELECT * FROM t ORDER BY n DESC", url, "NO_COLOR=1"), 30, 6)
	c.await("name {25}n\nd is much too long for …  NULL\nb +10\na +9\n3 of 4 rows as of commit 1\n")
	mustSQL(t, url, `DELETE FROM t WHERE n IS NULL; UPDATE t SET n = 100 WHERE name = 'c'`)
	c.await(`\r\x1b\[5A.*name +n` + "\nc +100\nb +10\na +9\n3 rows as of commit 2\n")
	check(t, pty.Setsize(c.tty, &pty.Winsize{Cols: 14, Rows: 6}))
	c.await("name\nc\nb\na\n") // a number is never cut
	if regexp.MustCompile(`\x1b\[\d*m`).MatchString(c.seen) {
		t.Errorf("there is colour despite NO_COLOR: %q", c.seen)
	}
	c.press("\x03")
	c.wantExit(0)

	c = openConsole(t, viewdCommand(t, "subscribe", "s", url), 80, 5)
	c.await(`\x1b\[2m0 rows`)
	mustSQL(t, url, `INSERT INTO s VALUES (9), (8), (7), (6)`)
	c.await("\n 7\n 6\n.*2 of 4 rows")
	server.signal(syscall.SIGTERM)
	c.await("disconnected")
}

func TestNoControlCharacterReachesTheTerminal(t *testing.T) {
	const text = "\x1b]0;x\a\r\x7f\u009b\u202e"
	_, url := serveSQL(t, `CREATE TABLE t ("`+text+`" text); INSERT INTO t VALUES ('`+text+`')`)
	for _, args := range [][]string{
		{"sql", "TABLE t"}, {"sql", "TABLE t", "-f", "csv"}, {"sql", "TABLE t", "-f", "json"},
		{"sql", `SELECT '` + text + `'::int`}, {"sql", `DROP TABLE IF EXISTS "` + text + `"`},
		{"subscribe", "t"}, {"subscribe", "t", "-f", "json"}, {"subscribe", `"` + text + `"`},
		{"load", "t", text}, {"restore", text, "--data", t.TempDir()}, {text},
	} {
		c := openConsole(t, viewdCommand(t, append(args, url)...), 200, 24)
		c.await(`202e(?s:.*)\r\n`)
		if regexp.MustCompile(`\x1b]|[\a\x7f\x{9b}\x{202e}]|\r[^\n]`).MatchString(c.seen) {
			t.Errorf("%q shows %q", args, c.seen)
		}
	}
}

func TestCompletionInShells(t *testing.T) {
	for name, c := range map[string]struct {
		args []string
		load string
	}{
		"bash": {[]string{"--norc"}, "source <(viewd completion bash)"},
		"zsh":  {[]string{"-f"}, "autoload compinit; compinit -uD; source <(viewd completion zsh)"},
		"fish": {[]string{"--no-config", "--private"}, "viewd completion fish | source"},
	} {
		t.Run(name, func(t *testing.T) {
			path, err := exec.LookPath(name)
			if err != nil {
				t.Skip(err)
			}
			dir := t.TempDir()
			check(t, os.Symlink(os.Args[0], filepath.Join(dir, "viewd")))
			check(t, os.WriteFile(filepath.Join(dir, "schema.sql"), nil, 0o600))
			cmd := viewdCommand(t, append(c.args, "TERM=dumb", "HOME="+dir, "PATH="+dir+":"+os.Getenv("PATH"))...)
			cmd.Path, cmd.Args[0], cmd.Dir = path, name, dir
			shell := openConsole(t, cmd, 200, 24)
			shell.press(c.load + "; echo loaded'!'\r")
			shell.await("loaded!")
			for typed, want := range map[string]string{"viewd subs\t--form\tjs\t": "subscribe --format json", "viewd sql --format=c\t": "sql --format=csv", "viewd serve --init sch\t": "serve --init schema.sql"} {
				shell.press(typed + "\x01echo done'!' \r")
				shell.await("done! viewd " + want)
			}
		})
	}
}
