package runner

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

var stopSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM}

// A group is a job object. The command shares Rebound's console, so Ctrl-C reaches
// it directly. Windows has no way to ask a process to end, so there is no grace.
type group struct {
	job     windows.Handle
	process *os.Process
}

func (g *group) start(command *Command, _ func(syscall.Signal)) (*exec.Cmd, error) {
	cmd := command.equip(exec.Command(command.Args[0], command.Args[1:]...))
	if ext := strings.ToLower(filepath.Ext(cmd.Path)); (ext == ".bat" || ext == ".cmd") &&
		strings.ContainsAny(strings.Join(cmd.Args[1:], ""), "\"%!^&|<>\r\n") {
		return nil, errors.New("cmd.exe would take part of an argument to this batch file as code; run it through cmd /c, with your own quoting")
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g.job = job
	if err := cmd.Start(); err != nil {
		g.release(false)
		return nil, err
	}
	g.process = cmd.Process
	// If this fails, a time limit still ends the command itself.
	_ = cmd.Process.WithHandle(func(handle uintptr) { _ = windows.AssignProcessToJobObject(g.job, windows.Handle(handle)) })
	return cmd, nil
}

func (g *group) forward(syscall.Signal) {}
func (g *group) terminate()             { g.kill() }
func (g *group) alive() bool            { return false }

func (g *group) kill() {
	_ = windows.TerminateJobObject(g.job, ExitTimedOut)
	_ = g.process.Kill()
}

func (g *group) release(bool) { _ = windows.CloseHandle(g.job) }

func exitStatus(state *os.ProcessState) int { return state.ExitCode() }

func dieOfInterrupt() {}

// anonymousFile returns a file that Windows deletes when this process ends.
func anonymousFile() (*os.File, error) {
	path := filepath.Join(os.TempDir(), "rebound-"+rand.Text())
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
