package stored

import (
	"io"
	"math/rand/v2"
)

// The tags of the frames in a file that is written once.
const (
	tagValue = 1
	tagEnd   = 2
)

// Writer writes a file of any size, such as a checkpoint, as a value in each frame and then an end marker.
// Its first error sticks.
type Writer struct {
	w      io.Writer
	salt   Salt
	offset int64
	coder  Coder
	err    error
}

// NewWriter starts a file.
func NewWriter(w io.Writer, format Format) *Writer {
	out := &Writer{w: w, salt: Salt(rand.Uint32())}
	out.write(format.Header(out.salt))
	return out
}

func (w *Writer) write(b []byte) {
	if w.err == nil {
		_, w.err = w.w.Write(b)
		w.offset += int64(len(b))
	}
}

// Write adds a frame of all that code codes, which is held in memory meanwhile.
func (w *Writer) Write(code func(*Coder)) error { return w.frame(tagValue, code) }

// Close adds the end marker. It leaves the underlying writer open.
func (w *Writer) Close() error { return w.frame(tagEnd, func(*Coder) {}) }

func (w *Writer) frame(tag uint64, code func(*Coder)) error {
	if w.err != nil {
		return w.err
	}
	w.coder = Coder{b: append(w.coder.b[:0], make([]byte, FrameHeaderSize)...)}
	code(&w.coder)
	w.err = w.coder.err
	w.salt.Seal(w.coder.b, w.offset, tag)
	w.write(w.coder.b)
	return w.err
}

// Reader reads what a Writer wrote, and nothing past its end marker. Its first error sticks.
type Reader struct {
	frames *Frames
	err    error
}

// NewReader checks the header of a file, which errors call name.
func NewReader(r io.Reader, name string, format Format) (*Reader, error) {
	frames, err := ReadFrames(r, name, format)
	if err != nil {
		return nil, err
	}
	return &Reader{frames: frames}, nil
}

// Read decodes the next frame, all of which code must use. It returns io.EOF at the end marker,
// and otherwise errors of type *Error. A file without the marker is damaged.
func (r *Reader) Read(code func(*Coder)) error {
	if r.err != nil {
		return r.err
	}
	tag, payload, err := r.frames.Next()
	switch {
	case err != nil:
		r.err = err
	case tag == tagEnd:
		r.err = io.EOF
	case tag != tagValue:
		r.err = r.frames.Locate(Damaged("a frame has tag %d", tag))
	default:
		if err := decode(payload, code); err != nil {
			r.err = r.frames.Locate(err)
		}
	}
	return r.err
}
