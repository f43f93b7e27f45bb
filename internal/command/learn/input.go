package learn

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rebound-go/rebound/internal/lazy"
)

const (
	maxLine  = 1 << 20
	maxEntry = 64 << 20 // of a HAR file, where it holds the bodies
	headSize = 256 << 10
	// readAhead is the most that a format's reader takes at a time.
	readAhead = 64 << 10
)

var (
	errLongLine  = errors.New("it is longer than the limit of 1 MiB")
	errLongEntry = errors.New("it is larger than the limit of 64 MiB; save the log without the bodies")

	harStart      = lazy.Regexp(`^\s*\{(\s*"[^"]*"\s*:\s*"[^"]*"\s*,)*\s*"log"\s*:\s*\{\s*"(version|creator|browser|pages|entries|comment|_\w+)"`)
	documentStart = lazy.Regexp(`^\s*(\[\s*\{|\{\s*\n)`)
	jsonLine      = lazy.Regexp(`(?m)^([^,;\t"{\n]*[ \t])?\t*\{\s*"[^"\n]+"\s*:`)
)

// An input is a log's text. It fails once a record has taken more of it than is allowed.
type input struct {
	text     *bufio.Reader
	allowed  int
	tooLong  error
	crOnly   bool // lines end as on an old Mac
	lastByte byte
	ended    bool
	cutShort bool // the gzip stream was
}

// allow begins a record.
func (in *input) allow(size int, tooLong error) { in.allowed, in.tooLong = size+readAhead, tooLong }

func (in *input) Read(p []byte) (int, error) {
	if in.allowed <= 0 {
		return 0, in.tooLong
	}
	n, err := in.text.Read(p[:min(len(p), readAhead)])
	if in.crOnly {
		copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	}
	if in.allowed -= n; n > 0 {
		in.lastByte = p[n-1]
	}
	in.ended = err == io.EOF
	return n, err
}

// inLastLine reports whether the reader has come to the end, and found no line break there.
func (in *input) inLastLine() bool { return in.ended && in.lastByte != '\n' }

// unzipped takes a gzip stream that breaks off as a log that was cut short.
type unzipped struct {
	*gzip.Reader
	cutShort *bool
}

func (u unzipped) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		*u.cutShort, err = true, io.EOF
	}
	return n, err
}

// open returns a log's text, and the start of it.
func open(log io.Reader) (in *input, head []byte, err error) {
	in = &input{}
	raw := bufio.NewReader(log)
	log = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		zipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, nil, fmt.Errorf("it is a damaged gzip file: %w", err)
		}
		log = unzipped{zipped, &in.cutShort}
	}
	in.text = bufio.NewReaderSize(transform.NewReader(log, unicode.BOMOverride(transform.Nop)), headSize)
	if head, err = in.text.Peek(headSize); err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	if in.crOnly = bytes.Contains(head, []byte("\r")) && !bytes.Contains(head, []byte("\n")); in.crOnly {
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
	}
	return in, head, nil
}

// read gives the collector every row of a log, in whatever format it is.
func (c *collector) read(log io.Reader) error {
	in, head, err := open(log)
	if err != nil {
		return err
	}
	defer func() { c.cutShort = c.cutShort || in.cutShort }()
	switch {
	case len(bytes.TrimSpace(head)) == 0:
		return errors.New("the log is empty")
	case bytes.IndexByte(head[:min(len(head), 512)], 0) >= 0:
		return errors.New("it is neither text nor gzip; unpack it, or save it as CSV in UTF-8")
	case harStart().Match(head):
		return c.readHAR(in)
	case documentStart().Match(head):
		return c.readObjects(in, bytes.TrimSpace(head)[0] == '[')
	}
	header, err := findHeader(head, &c.opts)
	switch {
	case err == nil:
		return c.readTable(in, header)
	case jsonLine().Match(head):
		return c.readLines(in)
	case len(head) == headSize && !bytes.Contains(head, []byte("\n")):
		return line(1).wrap(errors.New("it is too long for a row of column names, whose limit is 256 KiB"))
	}
	return err
}
