package runner

import (
	"io"
	"os"
)

// A bookmark is where an inherited file stood when the run began. The file's position is shared
// with whoever opened it, such as a loop that starts a run in the background for each line. That
// loop would do its lines again if the file were rewound, so retries get a position of their own.
type bookmark struct {
	shared *os.File
	start  int64
	own    *os.File // nil until a retry finds the position moved
}

// mark returns nil for a file that has no position.
func mark(file *os.File) *bookmark {
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	return &bookmark{shared: file, start: start}
}

// position returns where a file stands, and whether that is away from the start.
func (b *bookmark) position(file *os.File) (at int64, moved bool) {
	at, err := file.Seek(0, io.SeekCurrent)
	return at, err != nil || at != b.start
}

// rewind returns the file as the first attempt found it.
func (b *bookmark) rewind() (*os.File, error) {
	if b.own == nil {
		if _, moved := b.position(b.shared); !moved {
			return b.shared, nil
		}
		b.own = reopen(b.shared)
	}
	_, err := b.own.Seek(b.start, io.SeekStart)
	return b.own, err
}

// finish leaves the shared position where the last attempt stopped, if that read anything.
func (b *bookmark) finish() {
	if b.own == nil {
		return
	}
	if at, moved := b.position(b.own); moved {
		_, _ = b.shared.Seek(at, io.SeekStart)
	}
}
