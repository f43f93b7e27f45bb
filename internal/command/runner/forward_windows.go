package runner

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach keeps a process out of reach of Ctrl-C, and out of the working directory.
func detach(cmd *exec.Cmd) {
	cmd.Dir, cmd.SysProcAttr = os.TempDir(), &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

// interruptRead makes a read of a pipe that is under way return, with nothing taken from it.
func interruptRead(pipe *os.File) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(handle uintptr) { _ = windows.CancelIoEx(windows.Handle(handle), nil) })
	}
}

// Windows cannot poll a pipe, so input is never handed over.
func awaitReadable(*os.File)  {}
func hasReader(*os.File) bool { return false }
