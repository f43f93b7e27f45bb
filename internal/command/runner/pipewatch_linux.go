package runner

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A watchedPipe is an inherited pipe whose use the kernel reports. So a pipe that the
// command leaves alone, such as the list that a loop around it reads, prevents no retry.
type watchedPipe struct {
	file   *os.File
	events int // an inotify descriptor, which is readable once the pipe has been used
	unread int // bytes in a pipe for reading, since older kernels do not report splice(2)
}

func watchPipe(file *os.File, access int) (descriptor, error) {
	events, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	pipe, uses := watchedPipe{file: file, events: events}, uint32(0)
	if access != unix.O_WRONLY {
		uses |= unix.IN_ACCESS
		pipe.unread = unreadBytes(int(file.Fd()))
	}
	if access != unix.O_RDONLY {
		uses |= unix.IN_MODIFY
	}
	if _, err := unix.InotifyAddWatch(events, fmt.Sprint("/proc/self/fd/", file.Fd()), uses); err != nil {
		_ = unix.Close(events)
		return nil, err
	}
	return pipe, nil
}

func (p watchedPipe) spent() error {
	if unreadBytes(p.events) == 0 && unreadBytes(int(p.file.Fd())) >= p.unread {
		return nil
	}
	return fmt.Errorf("%s is a pipe that has been used, and cannot be rewound", p.file.Name())
}

func unreadBytes(fd int) int {
	n, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	return int(n)
}
