package runner

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

// An input gives every attempt the same standard input.
type input interface {
	// connect sets the command's Stdin. It calls failed if reading breaks off, so
	// that the command does not take half of its input for all of it.
	connect(cmd *Command, failed func(error)) error
	// disconnect ends the latest attempt's input.
	disconnect()
	// handOver leaves the rest of the input to whoever reads it next, by a forwarder if need be.
	handOver() error
	// lost says why another attempt could not have the same input, or is nil.
	lost() error
}

func newInput(stdin *os.File, limit int64) input {
	info, err := stdin.Stat()
	if err != nil || info.Mode()&(os.ModeCharDevice|os.ModeDir) != 0 {
		return inherited{stdin}
	}
	if b := mark(stdin); b != nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return &rewound{inherited: inherited{stdin}, mark: b}
	}
	return &piped{source: stdin, kept: spool{limit: limit}, chunk: make([]byte, chunkSize)}
}

// inherited is an input that is never replayed, such as a terminal.
type inherited struct{ file *os.File }

func (in inherited) connect(cmd *Command, _ func(error)) error {
	cmd.Stdin = in.file
	return nil
}

func (inherited) disconnect()     {}
func (inherited) handOver() error { return nil }
func (inherited) lost() error     { return nil }

// rewound is a file, which each retry reads from where the first attempt began.
type rewound struct {
	inherited
	mark *bookmark
	used bool
}

func (in *rewound) connect(cmd *Command, _ func(error)) (err error) {
	cmd.Stdin = in.file
	if in.used {
		cmd.Stdin, err = in.mark.rewind()
	}
	in.used = true
	return err
}

func (in *rewound) handOver() error {
	in.mark.finish()
	return nil
}

// piped is a pipe, which is read only as fast as the command takes it, and kept.
type piped struct {
	source  *os.File
	kept    spool
	chunk   []byte
	pending chan read   // a read that is under way, perhaps since an earlier attempt
	claimed atomic.Bool // that read has begun to take from the source, or else may not
	ended   bool
	err     error // why kept is not all that was read
	feed    *feed // nil between attempts
}

// A feed is the copying of the input to one attempt's pipe.
type feed struct {
	r, w       *os.File
	stop, done chan struct{}
	shown      int       // how much of the source the preview has put in the pipe
	unsent     io.Reader // what had been read from the source when a write was cut short, or nil
}

// halt ends the copying, and closes this process's reading end.
func (f *feed) halt() {
	close(f.stop)
	if f.w.SetWriteDeadline(time.Now()) != nil {
		_ = f.w.Close()
	}
	<-f.done
	_ = f.r.Close()
}

type read struct {
	n   int
	err error
}

func (in *piped) lost() error { return in.err }

func (in *piped) connect(cmd *Command, failed func(error)) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	f := &feed{r: r, w: w, stop: make(chan struct{}), done: make(chan struct{})}
	cmd.Stdin, in.feed = r, f
	go func() {
		defer close(f.done)
		if err := in.copyTo(f); err != nil {
			failed(err) // the pipe stays open until the command is gone
		} else if in.ended && f.unsent == nil {
			_ = w.Close()
		}
	}()
	return nil
}

func (in *piped) disconnect() {
	if in.feed != nil {
		in.feed.halt()
		_ = in.feed.w.Close()
		in.feed = nil
	}
}

func (in *piped) handOver() error {
	f := in.feed
	if f == nil {
		return nil
	}
	f.halt()
	defer func() { _ = f.w.Close() }()
	if in.ended && f.unsent == nil || !hasReader(f.w) {
		return nil
	}
	if in.untouched() { // a loop around this run may be reading the source
		return startForwarder(in.source, f.w, nil, "--preview", "--shown", strconv.Itoa(f.shown))
	}
	backlog := f.unsent
	if in.pending != nil && in.claimed.Swap(true) {
		taken := bytes.NewReader(in.chunk[:(<-in.pending).n])
		if backlog == nil {
			backlog = taken
		} else {
			backlog = io.MultiReader(backlog, taken)
		}
	}
	return startForwarder(in.source, f.w, backlog)
}

func (in *piped) untouched() bool {
	return in.kept.size() == 0 && in.pending == nil && in.err == nil && !in.ended
}

// read takes the source's next chunk. Until there is one, it can be called off with nothing lost.
func (in *piped) read(result chan<- read) {
	awaitReadable(in.source)
	if !in.claimed.Swap(true) {
		n, err := in.source.Read(in.chunk)
		result <- read{n, err}
	}
}

// copyTo gives a pipe what earlier attempts were given, and then goes on from the source.
// A failed write means that the attempt is over, and is no error.
func (in *piped) copyTo(f *feed) error {
	if n, err := io.Copy(f.w, in.kept.from(0)); err != nil {
		if broken, ok := errors.AsType[*os.PathError](err); ok && broken.Op == "read" {
			return err
		}
		f.unsent = in.kept.from(n)
		return nil
	}
	if in.untouched() {
		shown, wanted := preview(in.source, f.w, 0, f.stop)
		if !wanted {
			f.shown = shown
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
			in.claimed.Store(false)
			go in.read(in.pending)
		}
		var got read
		select {
		case got = <-in.pending:
			in.pending = nil
		case <-f.stop:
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
		if n, _ := f.w.Write(in.chunk[:got.n]); n < got.n {
			f.unsent = bytes.NewReader(in.chunk[n:got.n])
			break
		}
	}
	return nil
}
