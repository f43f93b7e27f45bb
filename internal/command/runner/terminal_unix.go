//go:build unix

package runner

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// controlling opens the process's terminal, or returns nil if it has none.
var controlling = sync.OnceValue(func() *os.File {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	suspend, resumed := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(suspend, syscall.SIGTSTP)
	signal.Notify(resumed, syscall.SIGCONT)
	go relaySuspend(suspend, resumed)
	return tty
})

// starting is held while a command and its lookout start, so that Ctrl-Z finds both there.
var starting sync.Mutex

// running is the group of the current attempt, or zero.
var running atomic.Int32

func foreground() int {
	group, _ := unix.IoctlGetInt(int(controlling().Fd()), unix.TIOCGPGRP)
	return int(int32(group))
}

// A terminal lends the foreground to the command's group, if it asks. Lending it
// from the start would take the keyboard from the rest of a pipeline.
//
// The kernel tells a group, and nobody else, that it wants the terminal or that
// Ctrl-C was pressed, and the command may trap those signals. So an idle shell
// stands in the group as a lookout, and what stops or kills it tells the story.
// A nil terminal does nothing.
type terminal struct {
	group       int
	interrupted func(syscall.Signal)
	expected    atomic.Int32 // a signal that Rebound itself is sending
	leash       io.Closer    // lookouts read from this pipe, and exit when it closes
	modes       *term.State  // the terminal's, when it was first lent
	closing     atomic.Bool
	done        chan struct{}
}

func lendTerminal(group int, interrupted func(syscall.Signal)) *terminal {
	if controlling() == nil {
		return nil
	}
	stdin, leash, err := os.Pipe()
	if err != nil {
		return nil
	}
	t := &terminal{group: group, interrupted: interrupted, leash: leash, done: make(chan struct{})}
	running.Store(int32(group))
	lookout := t.post(stdin)
	go func() {
		defer close(t.done)
		defer func() { _ = stdin.Close() }()
		for lookout != nil && t.watch(lookout) {
			lookout = t.post(stdin)
		}
	}()
	return t
}

// post starts a lookout, or returns nil if the group is gone.
//
// The group is paused meanwhile. If it asked for the terminal between the lookout's fork
// and exec, the lookout would stop there, and starting it would never return. Once
// continued, a command that had already asked asks again.
func (t *terminal) post(stdin *os.File) *os.Process {
	_ = syscall.Kill(-t.group, syscall.SIGSTOP)
	defer func() { _ = syscall.Kill(-t.group, syscall.SIGCONT) }()
	lookout, err := os.StartProcess("/bin/sh", []string{"sh", "-c", "read _"}, &os.ProcAttr{
		Env: []string{}, Files: []*os.File{stdin}, Sys: &syscall.SysProcAttr{Setpgid: true, Pgid: t.group},
	})
	if err != nil {
		return nil
	}
	return lookout
}

// watch follows a lookout until it ends, and reports whether another is needed.
func (t *terminal) watch(lookout *os.Process) bool {
	defer func() { _ = lookout.Release() }()
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(lookout.Pid, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || status.Exited():
			return false
		case status.Signaled():
			s := status.Signal()
			fromKeyboard := (s == syscall.SIGINT || s == syscall.SIGQUIT) && foreground() == t.group
			if t.expected.Swap(0) != int32(s) && fromKeyboard {
				keyboardBypassed.Store(true)
				t.interrupted(s)
			}
			return !t.closing.Load()
		case status.StopSignal() == syscall.SIGTTIN, status.StopSignal() == syscall.SIGTTOU:
			t.lend()
		case foreground() == t.group: // Ctrl-Z: the shell waits for Rebound's group to stop
			t.takeBack()
			_ = syscall.Kill(0, syscall.SIGTSTP)
		}
	}
}

func (t *terminal) lend() {
	// In the background there is nothing to lend: stop as the command did, until fg.
	for foreground() != syscall.Getpgrp() && foreground() != t.group && !t.closing.Load() {
		_ = syscall.Kill(0, syscall.SIGTTIN)
		time.Sleep(100 * time.Millisecond)
	}
	if foreground() == syscall.Getpgrp() {
		if t.modes == nil {
			t.modes, _ = term.GetState(int(controlling().Fd()))
		}
		_ = unix.IoctlSetPointerInt(int(controlling().Fd()), unix.TIOCSPGRP, t.group)
	}
	_ = syscall.Kill(-t.group, syscall.SIGCONT)
}

// takeBack returns the foreground to Rebound's group. Asking from the background
// raises SIGTTOU, which Go cannot block and later commands must not inherit as
// ignored. Between fork and exec it is blocked, so a new process does the asking.
func (t *terminal) takeBack() {
	if foreground() == t.group {
		ask := exec.Command("/bin/sh", "-c", ":")
		ask.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Pgid: syscall.Getpgrp(), Ctty: int(controlling().Fd())}
		_ = ask.Run()
	}
}

func (t *terminal) expect(s syscall.Signal) {
	if t != nil {
		t.expected.Store(int32(s))
	}
}

// stopWatching returns once the lookout is gone, and any signal that it met is reported.
func (t *terminal) stopWatching() {
	if t != nil && !t.closing.Swap(true) {
		_ = t.leash.Close()
		_ = syscall.Kill(-t.group, syscall.SIGCONT)
		<-t.done
	}
}

// close takes the terminal back. A command that was killed at a password prompt
// has left echo off, so then the modes are put back too.
func (t *terminal) close(killed bool) {
	if t == nil {
		return
	}
	t.stopWatching()
	t.takeBack()
	running.Store(0)
	if killed && t.modes != nil && foreground() == syscall.Getpgrp() {
		_ = term.Restore(int(controlling().Fd()), t.modes)
	}
}

// relaySuspend makes Ctrl-Z stop the command along with Rebound.
func relaySuspend(suspend, resumed <-chan os.Signal) {
	toCommand := func(s syscall.Signal) {
		starting.Lock()
		defer starting.Unlock()
		if group := running.Load(); group != 0 {
			_ = syscall.Kill(-int(group), s)
		}
	}
	for range suspend {
		// In a session's first group there is no shell to continue what stops.
		if session, _ := unix.Getsid(0); session != syscall.Getpgrp() {
			toCommand(syscall.SIGTSTP)
			for len(resumed) > 0 {
				<-resumed
			}
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			<-resumed
		}
		toCommand(syscall.SIGCONT)
	}
}

// dieOfInterrupt ends a script or a loop that runs Rebound on a terminal. A shell goes on to
// its next command unless it got the interrupt too, and its child died of it.
func dieOfInterrupt() {
	if session, _ := unix.Getsid(0); controlling() != nil && session != os.Getpid() {
		target := os.Getpid()
		if keyboardBypassed.Load() {
			target = 0
		}
		_ = syscall.Kill(target, syscall.SIGINT)
		time.Sleep(time.Second)
	}
}

// keyboardBypassed is set once Ctrl-C has gone to the command's group, and so not
// to Rebound's.
var keyboardBypassed atomic.Bool
