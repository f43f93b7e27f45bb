//go:build unix

package runner

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// inheritedFiles returns the descriptors from 3 on that this process was started with. A
// number that it was not given is nil. Each attempt is given them by name, since package
// os may otherwise use one of their numbers for itself between fork and exec.
func inheritedFiles() (files []*os.File) {
	last := 255 // some systems do not list them
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		last = max(last, fd)
	}
	for fd := 3; fd <= last; fd++ {
		// All that this process opens itself is closed on exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			files = append(files, make([]*os.File, fd-3-len(files))...)
			files = append(files, os.NewFile(uintptr(fd), "descriptor "+strconv.Itoa(fd)))
		}
	}
	return files
}

// trackDescriptors notes the state of those files that an attempt could use up or add to.
func trackDescriptors(files []*os.File) (tracked descriptors) {
	for _, file := range files {
		info, err := file.Stat()
		if err != nil || sameAsAny(info, os.Stdout, os.Stderr) {
			continue
		}
		flags, _ := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
		access := flags & unix.O_ACCMODE
		switch mode := info.Mode(); {
		case mode&os.ModeSocket != 0:
			if _, err := unix.Getpeername(int(file.Fd())); err == nil {
				tracked = append(tracked, unwatched{file, "a socket"})
			}
		case mode&os.ModeNamedPipe != 0:
			if !isJobserver(info, files) {
				tracked = append(tracked, trackPipe(file, access)...)
			}
		case mode&(os.ModeCharDevice|os.ModeDir) != 0:
		case access == unix.O_WRONLY && flags&unix.O_APPEND != 0: // a log
		default:
			if b := mark(file); b != nil {
				tracked = append(tracked, seekable{b, access, info})
			}
		}
	}
	return tracked
}

// isJobserver reports whether both ends of a pipe were inherited. That is how make
// shares its job slots, which a command takes and puts back.
func isJobserver(pipe os.FileInfo, files []*os.File) bool {
	hasEnd := func(access int) bool {
		return slices.ContainsFunc(files, func(file *os.File) bool {
			flags, _ := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
			return flags&unix.O_ACCMODE == access && sameAsAny(pipe, file)
		})
	}
	return hasEnd(unix.O_RDONLY) && hasEnd(unix.O_WRONLY)
}

func trackPipe(file *os.File, access int) descriptors {
	if watched, err := watchPipe(file, access); err == nil {
		return descriptors{watched}
	}
	if access == unix.O_WRONLY {
		return nil
	}
	return descriptors{unwatched{file, "a pipe"}}
}

// A seekable is a file, which can be read again, but not unwritten.
type seekable struct {
	*bookmark
	access int
	before os.FileInfo
}

func (s seekable) number() int { return int(s.shared.Fd()) }

func (s seekable) spent() error {
	if _, moved := s.position(s.shared); s.access == unix.O_RDONLY || !moved {
		return nil
	}
	now, err := s.shared.Stat()
	if err == nil && s.access == unix.O_RDWR && now.Size() == s.before.Size() && now.ModTime().Equal(s.before.ModTime()) {
		return nil
	}
	return fmt.Errorf("%s was written to, and a retry would write it all again; if it is a log, open it with >>", s.shared.Name())
}

// An unwatched is a stream of which there is no telling whether an attempt has used it.
type unwatched struct {
	file *os.File
	kind string
}

func (u unwatched) spent() error {
	return fmt.Errorf("%s is %s, and cannot be rewound; if the command does not need it, close it with %d<&-", u.file.Name(), u.kind, u.file.Fd())
}
