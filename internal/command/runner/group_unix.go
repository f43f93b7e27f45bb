//go:build unix

package runner

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

var stopSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

// A group is a process group of the command's own. So a signal sent to Rebound's
// group does not reach it, and it gets each signal once, from Rebound.
type group struct {
	id       int
	terminal *terminal // nil without one
}

func (g *group) start(command *Command, interrupted func(syscall.Signal)) (*exec.Cmd, error) {
	starting.Lock()
	defer starting.Unlock()
	if interrupted != nil {
		controlling() // from here on, Ctrl-Z is relayed
	}
	cmd, err := searchAndStart(command)
	if err != nil {
		return nil, err
	}
	g.id = cmd.Process.Pid
	if interrupted != nil {
		g.terminal = lendTerminal(g.id, interrupted)
	}
	return cmd, nil
}

// forward also continues the group, since a stopped process acts on no signal.
func (g *group) forward(s syscall.Signal) {
	g.terminal.expect(s)
	_ = syscall.Kill(-g.id, s)
	_ = syscall.Kill(-g.id, syscall.SIGCONT)
}

func (g *group) terminate() {
	g.terminal.stopWatching()
	g.forward(syscall.SIGTERM)
}

func (g *group) kill()               { _ = syscall.Kill(-g.id, syscall.SIGKILL) }
func (g *group) release(killed bool) { g.terminal.close(killed) }

// alive reports whether any process of the group still runs. In a container whose
// first process reaps nothing, dead ones linger, and only /proc tells them apart.
func (g *group) alive() bool {
	if err := syscall.Kill(-g.id, 0); errors.Is(err, syscall.ESRCH) {
		return false
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		// After the name in brackets come the state, the parent and the group.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) > 2 && string(fields[2]) == strconv.Itoa(g.id) && fields[0][0] != 'Z' {
			return true
		}
	}
	return paths == nil
}

func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// anonymousFile returns a private file that has no name, so nothing is left behind.
func anonymousFile() (*os.File, error) {
	file, err := os.CreateTemp("", "rebound-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
