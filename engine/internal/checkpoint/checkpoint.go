// Package checkpoint is the file that holds a whole database as of one commit. A backup is the same.
// docs/storage.md gives the format.
package checkpoint

import (
	"errors"
	"io"

	"github.com/viewd-db/viewd/engine/internal/commitlog"
	"github.com/viewd-db/viewd/engine/internal/stored"
	"github.com/viewd-db/viewd/internal/batch"
	"github.com/viewd-db/viewd/internal/state"
)

var format = stored.Format{Kind: "ckpt", Version: 1}

// Spacing returns how much the log is to grow before the next checkpoint, given the least and the size of the last.
// It keeps what checkpoints write to about half of what the log does.
func Spacing(least, last int64) int64 { return max(least, 2*last) }

// Head is all that a checkpoint holds but rows.
type Head struct {
	Seq       uint64
	Timestamp int64
	LastID    uint32     // the greatest that any relation or object has had
	Relations []Relation // each after those that it reads
	Objects   []Object
}

// Object is a source or a sink.
type Object struct {
	commitlog.Object
	Since    uint64 // the commit that created it
	Position string // of a source
}

// Relation is the current version of one.
type Relation struct {
	commitlog.Definition
	Version   uint64  // the commit that installed it
	Counters  []int64 // the last value of each identity column, and 0 for the others
	Watermark commitlog.Watermark
	LostRows  bool // some had aged out of an earlier version
	// The SQLSTATE and the reason for a view that is out of service.
	StopCode, StopReason string
}

func codeHead(c *stored.Coder, h *Head) {
	stored.Field(c, "seq", &h.Seq, stored.Uint)
	stored.Field(c, "time", &h.Timestamp, stored.Int)
	stored.Field(c, "last_id", &h.LastID, stored.Uint)
	stored.List(c, "relations", &h.Relations, func(c *stored.Coder, r *Relation) {
		stored.Field(c, "definition", &r.Definition, commitlog.CodeDefinition)
		stored.Field(c, "version", &r.Version, stored.Uint)
		stored.List(c, "counters", &r.Counters, stored.Int)
		stored.Field(c, "watermark", &r.Watermark, commitlog.CodeWatermark)
		stored.Field(c, "lost_rows", &r.LostRows, stored.Bool)
		stored.Field(c, "stop_code", &r.StopCode, stored.String)
		stored.Field(c, "stop_reason", &r.StopReason, stored.String)
		c.End()
	})
	stored.List(c, "objects", &h.Objects, func(c *stored.Coder, o *Object) {
		stored.Field(c, "object", &o.Object, commitlog.CodeObject)
		stored.Field(c, "since", &o.Since, stored.Uint)
		stored.Field(c, "position", &o.Position, stored.String)
		c.End()
	})
	c.End()
}

// node is the frame that opens an image. Its rows follow, and then its parts.
type node struct {
	name    string
	numbers []int64
	parts   int
}

func codeNode(c *stored.Coder, n *node) {
	stored.Field(c, "name", &n.name, stored.String)
	stored.List(c, "numbers", &n.numbers, stored.Int)
	stored.Field(c, "parts", &n.parts, stored.Int)
	c.End()
}

// piece is a frame of an image's rows. The last has none.
type piece struct{ rows []*batch.Batch }

func codePiece(c *stored.Coder, p *piece) {
	stored.List(c, "rows", &p.rows, func(c *stored.Coder, b **batch.Batch) {
		if c.IsDecoding() {
			*b = new(batch.Batch)
		}
		stored.Batch(c, *b)
	})
	c.End()
}

// pieceBytes is the size at which a frame takes no further batch.
const pieceBytes = 256 << 10

// Write writes a checkpoint. It reads the image's cursors through next, which may fail, and leaves them open.
func Write(w io.Writer, head *Head, image *state.Image, next func(state.Cursor) (*batch.Batch, bool, error)) error {
	out := writer{Writer: stored.NewWriter(w, format), next: next}
	if err := out.Write(func(c *stored.Coder) { codeHead(c, head) }); err != nil {
		return err
	}
	if err := out.image(image); err != nil {
		return err
	}
	return out.Close()
}

type writer struct {
	*stored.Writer
	next  func(state.Cursor) (*batch.Batch, bool, error)
	piece piece
	size  int
}

func (w *writer) image(im *state.Image) error {
	err := w.Write(func(c *stored.Coder) { codeNode(c, &node{im.Name, im.Numbers, len(im.Parts)}) })
	for i := 0; i < len(im.Rows) && err == nil; i++ {
		err = w.add(im.Rows[i])
	}
	for done := im.Frozen == nil; !done && err == nil; {
		var rows *batch.Batch
		if rows, done, err = w.next(im.Frozen); rows != nil && err == nil {
			err = w.add(rows)
		}
	}
	if len(w.piece.rows) > 0 && err == nil {
		err = w.flush()
	}
	if err == nil {
		err = w.flush()
	}
	for i := 0; i < len(im.Parts) && err == nil; i++ {
		err = w.image(&im.Parts[i])
	}
	return err
}

func (w *writer) add(rows *batch.Batch) error {
	if w.piece.rows, w.size = append(w.piece.rows, rows), w.size+rows.Size(); w.size < pieceBytes {
		return nil
	}
	return w.flush()
}

func (w *writer) flush() error {
	err := w.Write(func(c *stored.Coder) { codePiece(c, &w.piece) })
	w.piece, w.size = piece{}, 0
	return err
}

// maxDepth bounds how deep images lie within each other.
const maxDepth = 10_000

// Read reads a whole checkpoint, which errors call name. They are of type *stored.Error.
func Read(r io.Reader, name string) (*Head, *state.Image, error) {
	return read(r, name, true)
}

// Verify is Read that keeps no rows.
func Verify(r io.Reader, name string) (*Head, error) {
	head, _, err := read(r, name, false)
	return head, err
}

func read(r io.Reader, name string, keep bool) (*Head, *state.Image, error) {
	frames, err := stored.NewReader(r, name, format)
	if err != nil {
		return nil, nil, err
	}
	in, head, image := reader{frames, name, keep}, &Head{}, &state.Image{}
	if err = in.frame(func(c *stored.Coder) { codeHead(c, head) }); err == nil {
		err = in.image(image, 0)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := frames.Read(func(c *stored.Coder) { c.Fail("more follows the end of the checkpoint") }); !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	return head, image, nil
}

type reader struct {
	*stored.Reader
	name string
	keep bool
}

func (r reader) frame(code func(*stored.Coder)) error {
	err := r.Read(code)
	if errors.Is(err, io.EOF) {
		return &stored.Error{File: r.name, Err: stored.Damaged("the checkpoint ends early")}
	}
	return err
}

func (r reader) image(im *state.Image, depth int) error {
	var n node
	err := r.frame(func(c *stored.Coder) {
		if codeNode(c, &n); depth > maxDepth {
			c.Fail("its parts lie more than %d deep", maxDepth)
		}
	})
	im.Name, im.Numbers = n.name, n.numbers
	for more := true; more && err == nil; {
		var p piece
		err = r.frame(func(c *stored.Coder) { codePiece(c, &p) })
		if more = len(p.rows) > 0; r.keep {
			im.Rows = append(im.Rows, p.rows...)
		}
	}
	for i := 0; i < n.parts && err == nil; i++ {
		im.Parts = append(im.Parts, state.Image{})
		err = r.image(&im.Parts[i], depth+1)
	}
	return err
}
