package runner

import (
	"io"
	"os"
	"os/exec"
)

// ForwardCommand names the hidden subcommand that runs a Forwarder.
const ForwardCommand = "forward"

// A Forwarder is a process that takes over one of the pipes of a run, so that the run can end
// while a process that its command left behind still uses the pipe.
type Forwarder struct {
	Backlog bool // descriptor 3 holds what goes first
	Preview bool // nothing may be taken from stdin until stdout's reader begins to read
	Shown   int  // how much of stdin the run's preview has already put in stdout
}

// Run copies stdin to stdout until either ends.
func (f Forwarder) Run() error {
	if f.Preview {
		shown, wanted := preview(os.Stdin, os.Stdout, f.Shown, nil)
		if !wanted {
			return nil
		}
		if _, err := io.CopyN(io.Discard, os.Stdin, int64(shown)); err != nil {
			return err
		}
	}
	if f.Backlog {
		file := os.NewFile(3, "backlog")
		if _, err := io.Copy(os.Stdout, file); err != nil {
			return err
		}
		_ = file.Close()
	}
	_, err := io.Copy(os.Stdout, os.Stdin)
	return err
}

// startForwarder starts a Forwarder with the given flags, which outlives this process. The backlog may be nil.
func startForwarder(from, to *os.File, backlog io.Reader, flags ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, append([]string{ForwardCommand}, flags...)...)
	cmd.Stdin, cmd.Stdout = from, to
	if backlog != nil {
		file, err := anonymousFile()
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if _, err := io.Copy(io.NewOffsetWriter(file, 0), backlog); err != nil {
			return err
		}
		cmd.Args, cmd.ExtraFiles = append(cmd.Args, "--backlog"), []*os.File{file}
	}
	detach(cmd)
	return cmd.Start()
}
