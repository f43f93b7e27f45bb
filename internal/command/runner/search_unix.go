//go:build unix

package runner

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// defaultPath is searched when PATH is not set.
const defaultPath = "/bin:/usr/bin"

// searchAndStart starts a command by the rules of execvp(3), which timeout(1) and env(1)
// follow. Those of package exec differ: it refuses a relative PATH entry and a script with
// no #! line, and calls a file that may not be run "not found".
func searchAndStart(c *Command) (*exec.Cmd, error) {
	name := c.Args[0]
	if name == "" || strings.Contains(name, "/") {
		return startFile(c, name)
	}
	path, set := os.LookupEnv("PATH")
	if !set {
		path = defaultPath
	}
	var denied, broken, last error
	for dir := range strings.SplitSeq(path, ":") {
		cmd, err := startFile(c, cmp.Or(dir, ".")+"/"+name)
		switch {
		case errors.Is(err, syscall.EACCES):
			denied = err
		case errors.Is(err, noInterpreterError{}):
			broken = err
		case errors.Is(err, syscall.ENOENT):
			last = exec.ErrNotFound
		case errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ESTALE), errors.Is(err, syscall.ENODEV), errors.Is(err, syscall.ETIMEDOUT):
			last = err
		default:
			return cmd, err
		}
	}
	return nil, cmp.Or(denied, broken, last)
}

// startFile starts one file. If the kernel does not know its format, it is a shell script.
func startFile(c *Command, path string) (*exec.Cmd, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	start := func(path string, args []string) (*exec.Cmd, error) {
		cmd := c.equip(&exec.Cmd{Path: path, Args: args, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}})
		return cmd, cmd.Start()
	}
	cmd, err := start(path, c.Args)
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return start("/bin/sh", slices.Concat([]string{"/bin/sh", "--", path}, c.Args[1:]))
	case errors.Is(err, syscall.ENOENT):
		return nil, noInterpreterError{}
	}
	return cmd, err
}

// A noInterpreterError is the kernel's "no such file" for a file that exists.
type noInterpreterError struct{}

func (noInterpreterError) Error() string {
	return "the interpreter on its #! line was not found; check that line, and that it does not end in a carriage return"
}

func (noInterpreterError) Is(target error) bool { return target == fs.ErrNotExist }
