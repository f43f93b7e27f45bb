package runner

import (
	"errors"
	"io"
	"os"
)

// An input gives every attempt the same standard input.
type input interface {
	// connect sets the command's Stdin. It calls failed if reading breaks off, so
	// that the command does not take half of its input for all of it.
	connect(cmd *Command, failed func(error)) (stop func(), err error)
	// lost says why another attempt could not have the same input, or is nil.
	lost() error
}

func newInput(stdin *os.File, limit int64) input {
	info, err := stdin.Stat()
	if err != nil || info.Mode()&(os.ModeCharDevice|os.ModeDir) != 0 {
		return inherited{stdin, -1}
	}
	if start, err := stdin.Seek(0, io.SeekCurrent); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return inherited{stdin, start}
	}
	return &piped{source: stdin, kept: spool{limit: limit}, chunk: make([]byte, chunkSize)}
}

// inherited is a file, which is rewound to start, or a terminal, which is not.
type inherited struct {
	file  *os.File
	start int64
}

func (in inherited) connect(cmd *Command, _ func(error)) (stop func(), err error) {
	cmd.Stdin = in.file
	if in.start >= 0 {
		_, err = in.file.Seek(in.start, io.SeekStart)
	}
	return func() {}, err
}

func (inherited) lost() error { return nil }

// piped is a pipe, which is read only as fast as the command takes it, and kept.
type piped struct {
	source  *os.File
	kept    spool
	chunk   []byte
	pending chan read // a read that is under way, perhaps since an earlier attempt
	ended   bool
	err     error // why kept is not all that was read
}

type read struct {
	n   int
	err error
}

func (in *piped) lost() error { return in.err }

func (in *piped) connect(cmd *Command, failed func(error)) (func(), error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdin = r
	stop, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		if err := in.copyTo(r, w, stop); err != nil {
			failed(err)
			return // the pipe stays open until the command is gone
		}
		_ = w.Close()
	}()
	return func() {
		close(stop)
		_ = w.Close()
		<-done
		_ = r.Close()
	}, nil
}

// copyTo gives a pipe what earlier attempts were given, and then goes on from the source.
// A failed write means that the attempt is over, and is no error.
func (in *piped) copyTo(r, w *os.File, stop <-chan struct{}) error {
	if err := in.kept.copyTo(w); err != nil {
		if broken, ok := errors.AsType[*os.PathError](err); ok && broken.Op == "read" {
			return err
		}
		return nil
	}
	if in.kept.size() == 0 && in.pending == nil && !in.ended {
		shown, wanted := preview(in.source, r, w, stop)
		if !wanted {
			return nil
		}
		if _, err := io.ReadFull(in.source, in.chunk[:shown]); err != nil {
			return err
		}
		in.err = in.kept.keep(in.chunk[:shown])
	}
	for !in.ended {
		if in.pending == nil {
			in.pending = make(chan read, 1)
			go func(result chan<- read) {
				n, err := in.source.Read(in.chunk)
				result <- read{n, err}
			}(in.pending)
		}
		var got read
		select {
		case got = <-in.pending:
			in.pending = nil
		case <-stop:
			return nil
		}
		if in.ended = got.err != nil; in.ended && !errors.Is(got.err, io.EOF) {
			return got.err
		}
		if in.err == nil {
			if in.err = in.kept.keep(in.chunk[:got.n]); in.err != nil {
				in.kept.empty()
			}
		}
		if n, _ := w.Write(in.chunk[:got.n]); n < got.n {
			break
		}
	}
	return nil
}
