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
// returns how many bytes have been copied, counting those that an earlier preview had
// shown, and false if it was stopped or lost its reader with none read.
func preview(source, w *os.File, shown int, stop <-chan struct{}) (_ int, wanted bool) {
	began := time.Now()
	for pause, stopped := 100*time.Microsecond, false; ; {
		stopped = stopped || !hasReader(w)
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
		withFD(w, func(fd int) { unread, _ = unix.IoctlGetInt(fd, unix.TIOCINQ) })
		if unread < shown || stopped {
			return shown, unread < shown
		}
		select {
		case <-stop:
			stopped = true
		case <-time.After(pause): // a daemon may hold the pipe for days, so the pauses grow
			pause = min(2*pause, 10*time.Millisecond+time.Since(began)/1000, time.Second)
		}
	}
}
