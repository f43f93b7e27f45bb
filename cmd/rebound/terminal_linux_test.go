package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// A console is an interactive shell on a real terminal.
type console struct {
	*process
	keyboard *os.File
}

func openConsole(t *testing.T) *console {
	t.Parallel()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	_ = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	n, _ := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	screen, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	c := &console{command(t, "bash", "--norc", "--noediting", "-i"), keyboard}
	c.Stdin, c.Stdout, c.Stderr, c.SysProcAttr.Setctty = screen, screen, screen, true
	c.Env = append(c.Env, "PS1=status=$?;", "TERM=xterm", "NO_COLOR=", "HISTFILE=")
	c.start()
	go func() { _, _ = io.Copy(&c.stdout, keyboard) }()
	t.Cleanup(func() { _, _, _ = screen.Close(), keyboard.Close(), c.Wait() })
	c.types("", "status=0;")
	c.types("stty -echo\n", "status=0;")
	return c
}

// types presses keys, and returns what the screen shows until it shows the text.
func (c *console) types(keys, text string) string {
	c.t.Helper()
	if keys != "" {
		c.stdout.mu.Lock()
		c.stdout.text.Reset()
		c.stdout.mu.Unlock()
	}
	_, _ = c.keyboard.WriteString(keys)
	await(c.t, &c.stdout, text)
	return c.stdout.String()
}

const ctrlC, ctrlZ = "\x03", "\x1a"

func TestACommandCanPromptOnEveryAttempt(t *testing.T) {
	c := openConsole(t)
	c.types(`rebound run -p 'TIMEOUT(1m) > RETRY(waitDuration:0)' -- sh -c 'echo ask$REBOUND_ATTEMPT >&2; read a </dev/tty; echo "<$a>"; [ $a = right ]' | cat`+"\n", "ask1")
	c.types("wrong\n", "ask2")
	if screen := c.types("right\n", "status=0;"); !strings.Contains(screen, "<right>") || strings.Contains(screen, "wrong") {
		t.Error(screen)
	}
	// A script gets the terminal back afterwards.
	c.types(`sh -c 'rebound run -- sh -c "echo first; read a"; echo second; read b; echo "<$b>"'`+"\n", "first")
	c.types("a\n", "second")
	c.types("b\n", "<b>")
}

func TestCtrlCEndsTheRunEvenIfTheCommandTrapsIt(t *testing.T) {
	c := openConsole(t)
	for _, prompt := range []string{"", "echo ask; read a; "} {
		for _, wrap := range []string{"for i in 1 2; do %s; done", `echo 'for i in 1 2; do %s; done' >loop; bash loop`} {
			// A shell runs a trap only between commands, so no sleep may be long.
			run := `rebound run -p "RETRY(waitDuration:0)" -- sh -c "trap \"echo trapped; sleep 0.2; exit 1\" INT; ` + prompt + `echo ready; while sleep 0.05; do :; done"`
			c.types(fmt.Sprintf(wrap, run)+"\n", "")
			if prompt != "" {
				c.types("", "ask")
				c.types("yes\n", "")
			}
			c.types("", "ready")
			if screen := c.types(ctrlC, "status=130;"); strings.Count(screen, "trapped") != 1 || strings.Contains(screen, "ready") {
				t.Errorf("%q in %q: %q", prompt, wrap, screen)
			}
		}
	}
}

func TestACommandThatPromptsAtOnceNeverHangs(t *testing.T) {
	c := openConsole(t)
	c.types(`rebound run --quiet -p 'RETRY(300, waitDuration:0)' -- sh -c 'read a; exit 7'`+"\n"+strings.Repeat("\n", 300), "status=7;")
}

func TestCtrlZStopsTheCommandTooAndFgGoesOn(t *testing.T) {
	needs(t, "pgrep")
	c := openConsole(t)
	// Nothing forks from "ready" on, since a parent cannot stop while its stopped child has yet to exec.
	c.types(`rebound run -- sh -c 'echo $$ >pid; until pgrep -xf -g $$ "sh -c read _"; do :; done; echo ready; until [ -e go ]; do :; done; echo ask; read a; echo again; read a; echo "<$a>"'`+"\n", "ready")
	c.types(ctrlZ, "Stopped")
	c.types("until ps -o stat= -p $(cat pid) | grep T; do sleep 0.05; done; touch go; fg\n", "ask")
	c.types("one\n", "again")
	c.types(ctrlZ, "Stopped")
	c.types("fg\n", "rebound run")
	c.types("two\n", "<two>")
	c.types("", "status=0;")
}

func TestATimeLimitAtAPromptPutsTheTerminalsModesBack(t *testing.T) {
	c := openConsole(t)
	c.types(`rebound run -p 'TIMEOUT(2s)' -- sh -c 'stty -icanon; sleep 60'; stty -a; echo end`+"\n", "end\r")
	if screen := c.types("", "status="); !strings.Contains(screen, " icanon") || !strings.Contains(screen, "timed out after 2s") {
		t.Error(screen)
	}
}

func TestATerminalGetsACountdownAndColour(t *testing.T) {
	c := openConsole(t)
	c.types("rebound run -p 'RETRY(waitDuration:1m)' -- false\n", "attempt 2 in 59s")
	c.types(ctrlC, "status=130;")
	c.types("rebound check -p RETRY; echo done\n", "done")
	c.types("", "\x1b[1;33mwarning")
	if screen := c.types("NO_COLOR=1 rebound check -p RETRY\n", "1 warning"); strings.Contains(screen, "\x1b[1") {
		t.Errorf("%q", screen)
	}
}
