//go:build unix

package runner

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// detach keeps a process out of reach of the terminal's signals, and out of the working directory.
func detach(cmd *exec.Cmd) {
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
}

// interruptRead makes a read of a pipe return, with nothing taken from it.
func interruptRead(pipe *os.File) { _ = pipe.SetReadDeadline(time.Now()) }

// awaitReadable returns when a read would not block.
func awaitReadable(file *os.File) { poll(file, unix.POLLIN, -1) }

// hasReader reports whether any process holds the other end of a pipe.
func hasReader(w *os.File) bool {
	return poll(w, unix.POLLOUT, 0)&(unix.POLLERR|unix.POLLHUP|unix.POLLNVAL) == 0
}

// poll returns what has happened to a file, which is POLLNVAL if it is closed.
func poll(file *os.File, events int16, milliseconds int) int16 {
	polled := []unix.PollFd{{Events: events, Revents: unix.POLLNVAL}}
	withFD(file, func(fd int) {
		polled[0].Fd = int32(fd)
		for {
			if _, err := unix.Poll(polled, milliseconds); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	})
	return polled[0].Revents
}

// withFD is File.Fd without the switch to blocking mode.
func withFD(file *os.File, use func(int)) {
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { use(int(fd)) })
	}
}
