package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
)

// A Command is a program to start, and what it is given.
type Command struct {
	Args                  []string
	Env                   []string // nil for this process's own
	Stdin, Stdout, Stderr *os.File
	extra                 []*os.File // the descriptors from 3 on
}

// equip gives cmd the command's environment and files.
func (c *Command) equip(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env, cmd.ExtraFiles = c.Env, c.extra
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	return cmd
}

// CannotStart returns the exit status and the message for a command that did not start.
func CannotStart(name string, err error) (int, error) {
	status := ExitCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = ExitNotFound
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return status, fmt.Errorf("cannot run %q: %w", name, err)
}
