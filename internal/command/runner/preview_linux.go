package runner

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// preview copies the start of the source into the command's pipe without taking it
// from the source, and waits until the command reads. So a command that never does
// leaves the source as it was, as in "while read x; do rebound run ...; done". It
// returns how many bytes it copied, and false if the attempt ended with none read.
func preview(source, r, w *os.File, stop <-chan struct{}) (shown int, wanted bool) {
	for pause, stopped := 100*time.Microsecond, false; ; pause = min(2*pause, 10*time.Millisecond) {
		if shown == 0 && !stopped {
			var err error
			withFD(source, func(from int) {
				withFD(w, func(to int) {
					n, teeErr := unix.Tee(from, to, chunkSize, unix.SPLICE_F_NONBLOCK)
					shown, err = max(int(n), 0), teeErr
				})
			})
			if shown == 0 && !errors.Is(err, unix.EAGAIN) { // it has ended, or is not a pipe
				return 0, true
			}
		}
		unread := shown
		withFD(r, func(fd int) { unread, _ = unix.IoctlGetInt(fd, unix.TIOCINQ) })
		if unread < shown || stopped {
			return shown, unread < shown
		}
		select {
		case <-stop:
			stopped = true
		case <-time.After(pause):
		}
	}
}

// withFD is File.Fd without the switch to blocking mode.
func withFD(file *os.File, use func(int)) {
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { use(int(fd)) })
	}
}
