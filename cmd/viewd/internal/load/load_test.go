package load

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/codec"
	"github.com/viewd-db/viewd/internal/wire"
	"github.com/viewd-db/viewd/server"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a server that is called without a network.
type rig struct {
	t      *testing.T
	db     *engine.DB
	server *server.Server
	log    bytes.Buffer
	writes int
	after  func() error // is called after each write, and may lose its reply
}

func newRig(t *testing.T, sql string) *rig {
	r := &rig{t: t, db: must(engine.Open(engine.Options{}))}
	r.server = server.New(r.db, server.Options{})
	t.Cleanup(func() {
		r.server.Close()
		_ = r.db.Close()
	})
	must(r.db.Exec(t.Context(), sql))
	return r
}

func (r *rig) call(ctx context.Context, method, path string, header http.Header, body io.Reader) (io.ReadCloser, error) {
	request, reply := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, body), httptest.NewRecorder()
	if header != nil {
		request.Header = header
	}
	if r.server.ServeHTTP(reply, request); reply.Code != http.StatusOK {
		var m wire.Message
		return nil, errors.Join(json.Unmarshal(reply.Body.Bytes(), &m), m.Error)
	}
	if strings.Contains(path, "/rows") {
		if r.writes++; r.after != nil {
			if err := r.after(); err != nil {
				return nil, err
			}
		}
	}
	return io.NopCloser(reply.Body), nil
}

// job loads a file into t, in small pieces. Without a name, the file comes through a pipe.
func (r *rig) job(name, content string) Job {
	j := Job{Server: r.call, Table: "t", Create: true, Speed: 1, Log: &r.log, pieceBytes: 1 << 10}
	if name == "" {
		var w *os.File
		j.File, w, _ = os.Pipe()
		go func() {
			_, _ = io.WriteString(w, content)
			_ = w.Close()
		}()
	} else {
		name = filepath.Join(r.t.TempDir(), name)
		must(0, os.WriteFile(name, []byte(content), 0o600))
		j.File = must(os.Open(name))
	}
	r.t.Cleanup(func() { _ = j.File.Close() })
	return j
}

func (r *rig) expect(query, want string) {
	r.t.Helper()
	if got := must(r.db.Query(r.t.Context(), query)).Format(0, 0); got != want {
		r.t.Errorf("%s gives %s, want %s", query, got, want)
	}
}

func (r *rig) expectError(err error, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			r.t.Fatalf("got %v, want %q in it", err, part)
		}
	}
}

// lines repeats a format for the numbers from 1 to n.
func lines(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i+1)
	}
	return b.String()
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return packed.String()
}

// The first piece of a CSV has a MiB, so one of several pieces needs more rows than that.
const manyRows = 5000

var padding = strings.Repeat("x", 200)

func TestTheLastRowDecidesATypeToo(t *testing.T) {
	csv := "Title\n\nID;Zip;Day;Pad\n" + lines(manyRows, "%d;12345;03.04.2026;"+padding+"\n") + "0;01234;25.04.2026;\n"
	jsonl := lines(manyRows/50, `{"id": %d, "zip": 12345, "day": "03.04.2026"}`+"\n") + `{"id": 0, "zip": "01234", "day": "25.04.2026"}`
	for _, c := range []struct{ name, content, rows string }{
		{"a.csv", csv, "5001"}, {"a.tsv", strings.ReplaceAll(csv, ";", "\t"), "5001"}, {"", gzipped(csv), "5001"}, {"a.gz", gzipped(jsonl), "101"},
	} {
		r := newRig(t, "")
		must(0, r.job(c.name, c.content).Run(t.Context()))
		r.expect("SELECT concat_ws(' ', count(DISTINCT id), min(zip), min(day), max(day)) FROM t", c.rows+" 01234 2026-04-03 2026-04-25")
		if log := r.log.String(); r.writes < 2 || !strings.Contains(log, `"zip" text, "day" date`) || !strings.Contains(log, "01 rows into t") {
			t.Errorf("%d writes, and the log %s", r.writes, log)
		}
	}
}

func TestArrowAndParquetGiveTheSameRowsInPieces(t *testing.T) {
	fixture := func(name string) string {
		return string(must(os.ReadFile("../../../../internal/parquetfile/testdata/" + name)))
	}
	r := newRig(t, "")
	parquet := fixture("gzip_groups.parquet")
	for _, c := range [][2]string{{"a", parquet}, {"a.gz", gzipped(parquet)}, {"", parquet}, {"", gzipped(fixture("rows.arrow"))}} {
		must(0, r.job(c[0], c[1]).Run(t.Context()))
	}
	r.expect("SELECT concat_ws(' ', count(*), max(total), max(u64), min(id) + 1) FROM t", "600 12345678901234567.89 18446744073709551615 9007199254740993")
	r.expect("SELECT count(*) FROM (SELECT DISTINCT * FROM t) d", "150")

	must(r.db.Exec(t.Context(), "DROP TABLE t; CREATE TABLE t (small int CHECK (small < 40))"))
	j := r.job("a", parquet)
	j.Skip, j.Options.IgnoreUnknown = 100, true
	r.expectError(j.Run(t.Context()), "row 141: ")
}

func TestAFailureSaysHowFarItGot(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, pad text)")
	good := "Title\nid,pad\n" + lines(manyRows+500, "%d,\""+padding+"\n\"\n")
	err := r.job("a.csv", good+"x,\n").Run(t.Context())
	loaded := must(r.db.Query(t.Context(), "SELECT count(*) FROM t")).Format(0, 0)
	r.expectError(err, `line 11003, column "id"`, "add --skip "+loaded)

	j := r.job("a.csv", good+"0,\n")
	must(fmt.Sscan(loaded, &j.Skip))
	must(0, j.Run(t.Context()))
	r.expect("SELECT count(*) FROM t", "5501")

	packed := gzipped(good)
	r.expectError(r.job("a.csv.gz", packed[:100]).Run(t.Context()), "malformed gzip data", "No row was loaded")
}

func TestAPieceSettlesTheOnesAfterIt(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int, day date)")
	const ambiguous = `{"id": %d, "day": "03/04/2026"}` + "\n"
	r.expectError(r.job("a.json", lines(99, ambiguous)).Run(t.Context()), `line 1, column "day"`, "--date-order")
	must(0, r.job("a.json", `{"day": "04/13/2026"}`+lines(99, ambiguous)).Run(t.Context()))
	r.expect("SELECT count(*) FROM t WHERE day = '2026-03-04'", "99")
}

func TestALostReplyRepeatsNoRow(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int)")
	r.after = func() error {
		if r.writes == 2 {
			return io.ErrUnexpectedEOF
		}
		return nil
	}
	must(0, r.job("a.json", lines(500, `{"id": %d}`)).Run(t.Context()))
	r.expect("SELECT count(*) FROM t", "500")

	ctx, interrupt := context.WithCancel(t.Context())
	r.after = func() error {
		interrupt()
		return io.ErrUnexpectedEOF
	}
	r.expectError(r.job("a.json", `{"id": 1} {"id": 2}`).Run(ctx), "rows 1 to 2 may or may not have been written")
}

func TestPiecesShrinkToTheLimitOfTheServer(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int)")
	r.server.Close()
	r.server = server.New(r.db, server.Options{Limits: server.Limits{RequestBytes: 200}})
	must(0, r.job("a.json", lines(500, `{"id": %d}`)).Run(t.Context()))
	r.expect("SELECT count(DISTINCT id) FROM t", "500")
}

func TestABadFileMakesNoTable(t *testing.T) {
	r := newRig(t, "")
	r.expectError(r.job("a.csv", "id,day\n1,03/04/2026\n").Run(t.Context()), `line 2, column "day"`, "--date-order")
	j := r.job("a.csv", "id\n1\n")
	j.Replay = "at"
	r.expectError(j.Run(t.Context()), "--replay")
	j = r.job("a.csv", "id\n1\n")
	j.Create = false
	r.expectError(j.Run(t.Context()), "42P01")
}

func TestNoTableIsMadeBesideTheOneThatWasMeant(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int)")
	for _, name := range []string{"T", "public.t"} {
		j := r.job("a.csv", "id\n1\n")
		j.Table = name
		r.expectError(j.Run(t.Context()), `but "t" does`)
	}
	j := r.job("a.csv", "at\n1700000000\n")
	j.Table, j.Options.Epoch = "Other", codec.Epoch(time.Second)
	must(0, j.Run(t.Context()))
	r.expect(`SELECT at FROM "Other"`, "1700000000")
	if !strings.Contains(r.log.String(), "--epoch") {
		t.Errorf("no warning in %q", r.log.String())
	}
}

func TestAHeaderThatIsTooLongNamesTheWayOut(t *testing.T) {
	r := newRig(t, "")
	file := "id," + strings.Repeat("why ", 20) + "\n1,yes\n"
	r.expectError(r.job("a.csv", file).Run(t.Context()), "longer than 63 bytes", "--columns", "--header-line")
	j := r.job("a.csv", file)
	j.Options.Columns, j.Options.HeaderLine = []string{"id", "why"}, 2
	must(0, j.Run(t.Context()))
	r.expect("SELECT string_agg(id || why, '') FROM t", "1yes")
}

func TestNoControlCharacterReachesTheTerminal(t *testing.T) {
	r := newRig(t, "")
	const header = "a\x1b[2J\u009b\u202e"
	must(0, r.job("a.csv", header+",b\n1,2\n").Run(t.Context()))
	err := r.job("a.csv", "b,unknown\a\n1,2\n").Run(t.Context())
	r.expectError(err, `a\x1b[2j\u009b\u202e`)
	if shown := r.log.String() + err.Error(); strings.ContainsAny(shown, "\a\x1b\u009b\u202e") {
		t.Errorf("shown: %q", shown)
	}
}

func TestProgressIsShownInPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		p := newProgress(&log, true)
		for range 3 {
			time.Sleep(time.Second)
			p.written += 500
			p.show(countRows(p.written), &source{read: int64(p.written), size: 2000})
		}
		_ = p.finish("t", 0, nil)
		if got := log.String(); !strings.Contains(got, "\r1,000 rows, 50% read, 2s\r") || !strings.HasSuffix(got, " \rloaded 1,500 rows into t in 3s\n") {
			t.Errorf("got %q", got)
		}
	})
}

func TestReplayKeepsThePaceOfTheTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var got []string
		j := Job{Table: "t", Replay: "at", Speed: 10, Log: io.Discard, Options: codec.Options{Epoch: codec.Epoch(time.Second)}}
		j.File = (&rig{t: t}).job("a.csv", "id,At\n1,100\n2,100\n3,130\n4,110\n5,\n6,700\n").File
		j.Server = func(_ context.Context, _, path string, _ http.Header, body io.Reader) (io.ReadCloser, error) {
			if path != "/v1/sql" {
				got = append(got, fmt.Sprint(time.Since(start), strings.Fields(string(must(io.ReadAll(body))))[1:]))
			}
			return io.NopCloser(strings.NewReader(`{"results": [{"rows": [{"name": "id", "type": "integer"}]}]}`)), nil
		}
		must(0, j.Run(t.Context()))
		if want := []string{"0s [1,100 2,100]", "3s [3,130 4,110 5,]", "1m0s [6,700]"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
