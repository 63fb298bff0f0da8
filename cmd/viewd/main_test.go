package main

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/viewd-db/viewd/client"
)

// The tests run their own binary as the command.
const asCommand = "RUN_AS_VIEWD"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	output *bufio.Reader // both stdout and stderr
	seen   string
}

// start runs viewd, with arguments as for viewdCommand.
func start(t *testing.T, args ...string) *process {
	cmd := viewdCommand(t, args...)
	output, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = cmd.Stdout
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // the test may have ended it already
		_ = cmd.Wait()
	})
	return &process{t: t, cmd: cmd, output: bufio.NewReader(output)}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await reads up to a line that matches, and returns the last group of the match.
func (p *process) await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	for {
		line, err := p.output.ReadString('\n')
		p.seen += line
		if match := re.FindStringSubmatch(line); match != nil {
			return match[len(match)-1]
		}
		if err != nil {
			p.t.Fatalf("no line matches %s in:\n%s", pattern, p.seen)
		}
	}
}

func (p *process) signal(s os.Signal) {
	if runtime.GOOS == "windows" {
		p.t.Skip("Windows can't send signals")
	}
	check(p.t, p.cmd.Process.Signal(s))
}

func (p *process) wantExit(success bool) {
	p.t.Helper()
	rest, _ := io.ReadAll(p.output)
	if err := p.cmd.Wait(); (err == nil) != success {
		p.t.Errorf("ended with %v after:\n%s%s", err, p.seen, rest)
	}
}

func TestServeStopsCleanly(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		t.Run(signal.String(), func(t *testing.T) {
			p := start(t, "serve", "--pin=false", "VIEWD_LISTEN=127.0.0.1:0", "VIEWD_REACTORS=3", "VIEWD_STREAM_BYTES=1MiB")
			url := p.await(`url=(\S+) reactors=3 pinned=0`)
			p.await("in memory")
			c, err := client.Dial(t.Context(), url, client.Backoff(time.Hour, time.Hour))
			check(t, err)
			defer func() { check(t, c.Close()) }()
			_, err = c.Exec(t.Context(), `CREATE TABLE t (id integer); SELECT timestamptz '2024-06-01 12:00 Asia/Tokyo'`)
			check(t, err)
			_, err = c.Subscribe(t.Context(), `SUBSCRIBE t`, client.SkipSnapshot())
			check(t, err)

			lost := c.Link().Changed
			p.signal(signal)
			<-lost
			if e, ok := errors.AsType[*client.Error](c.Link().Err); !ok || e.Code != "57P01" {
				t.Errorf("the link ended with %v", c.Link().Err)
			}
			p.await("stopped")
			p.wantExit(true)
		})
	}
}

func TestServePinsItsReactorsByDefault(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux pins")
	}
	if pinned := start(t, "serve", "--listen=127.0.0.1:0", "--reactors=1").await(`pinned=(\d+)`); pinned != "1" {
		t.Errorf("%s reactors are pinned", pinned)
	}
}

func TestSecondSignalStopsAtOnce(t *testing.T) {
	p := start(t, "serve", "--listen", "127.0.0.1:0")
	conn, err := net.Dial("tcp", p.await(`url=http://(\S+)`))
	check(t, err)
	defer func() { _ = conn.Close() }()
	// A clean stop waits for this request, whose body never comes.
	_, err = io.WriteString(conn, "POST /v1/sql HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
	check(t, err)
	_, err = bufio.NewReader(conn).ReadString('\n')
	check(t, err)

	p.signal(syscall.SIGTERM)
	p.signal(os.Interrupt)
	p.await("second signal")
	p.wantExit(false)
}

func TestBadStart(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = busy.Close() }()
	for want, args := range map[string][]string{
		"already in use|Only one usage": {"serve", "--listen", busy.Addr().String()},
		"HOST:PORT":                     {"demo", "--listen", "7480"},
		"number of reactors":            {"serve", "--listen", "127.0.0.1:0", "--reactors=-1"},
		"is not a size":                 {"serve", "--listen", "127.0.0.1:0", "--history-bytes", "lots"},
		"unknown flag --folder":         {"serve", "--listen", "127.0.0.1:0", "--folder", "x"},
		"needs --data":                  {"serve", "--listen", "127.0.0.1:0", "--sync-interval", "1s"},
	} {
		p := start(t, args...)
		p.await(want)
		p.wantExit(false)
	}
}

func TestServeHandsItsTimesToTheEngine(t *testing.T) {
	for _, flag := range []string{"--history-age", "--linger", "--block-timeout", "--idempotency-window"} {
		p := start(t, "serve", "--listen", "127.0.0.1:0", flag+"=-1s")
		p.await("may be negative")
		p.wantExit(false)
	}
}

func TestByteSize(t *testing.T) {
	for text, want := range map[string]byteSize{
		"4096": 4096, "64MiB": 64 << 20, "1 gb": 1e9,
		"": 0, "0": 0, "-1": 0, "1.5GB": 0, "MiB": 0, "1M": 0, "9999999999999GiB": 0,
	} {
		var got byteSize
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %d, %v", text, got, err)
		}
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	p := start(t, "demo", "--listen", "127.0.0.1:0")
	p.await(`^snapshot .* sym=TIDRA .*sector=energy`)
	commands := regexp.MustCompile(`curl (\S+) -d "([^"]+)"`).FindAllStringSubmatch(p.seen, -1)
	if len(commands) != 4 {
		t.Fatalf("want 4 commands in:\n%s", p.seen)
	}
	if !strings.Contains(p.seen, "console at http://"+strings.TrimSuffix(commands[0][1], "v1/sql")+"\n") {
		t.Errorf("want the console's address in:\n%s", p.seen)
	}
	post := func(url, sql string) { // as curl -d does
		response, err := http.Post("http://"+url, "application/x-www-form-urlencoded", strings.NewReader(sql))
		check(t, err)
		body, err := io.ReadAll(response.Body)
		if check(t, errors.Join(err, response.Body.Close())); response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", sql, body)
		}
	}
	// The view can't compute this row's change. Its notice must not stop the demo.
	post(commands[0][1], `UPDATE instruments SET open = 0 WHERE sym = 'AMPRO'`)
	post(commands[0][1], `CREATE TABLE empty (n int); CREATE SINK s FROM empty INTO STDOUT`) // as the console suggests
	for _, command := range commands {
		post(command[1], command[2])
	}
	p.await(`^insert .* sym=QUBOL`)
	p.await(`^update .* sym=TIDRA .* volume=5\d{6}\n`)

	p.signal(os.Interrupt)
	p.wantExit(true)
	if strings.Contains(p.seen, "\x1b") || strings.Contains(p.seen, "sector=tech") {
		t.Errorf("a pipe got an escape sequence, or a row outside the filter:\n%s", p.seen)
	}
}
