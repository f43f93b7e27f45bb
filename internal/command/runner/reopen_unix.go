//go:build unix

package runner

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// mostCopied is the size of the largest file that is copied where it cannot be opened again.
const mostCopied = 64 << 20

// reopen returns the same bytes with a position of their own, or else the file itself.
func reopen(file *os.File) *os.File {
	info, err := file.Stat()
	flags, _ := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err != nil || !info.Mode().IsRegular() || flags&unix.O_ACCMODE != unix.O_RDONLY {
		return file
	}
	// Only Linux has fdinfo. A command that has locked the file would wait for itself to lock it anew.
	if about, err := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", file.Fd())); bytes.Contains(about, []byte("lock:")) {
		return file
	} else if err == nil {
		if again, err := os.Open(fmt.Sprint("/proc/self/fd/", file.Fd())); err == nil {
			return again
		}
	}
	if info.Size() > mostCopied {
		return file
	}
	return copyOf(file)
}

// copyOf returns the file itself if it cannot be copied.
func copyOf(file *os.File) *os.File {
	copied, err := anonymousFile()
	if err == nil {
		_, err = io.Copy(copied, io.NewSectionReader(file, 0, mostCopied))
	}
	if err != nil {
		_ = copied.Close()
		return file
	}
	return copied
}
