package runner

import (
	"context"
	"os"
	"syscall"
	"time"
)

// A Child is a running command, and every process that it starts.
type Child struct {
	group
	exited chan struct{}
	state  *os.ProcessState // set before exited is closed
}

// startChild starts a command. It calls interrupted for a signal that the terminal
// sent to the command and not to this process.
func startChild(command *Command, interrupted func(syscall.Signal)) (*Child, error) {
	c := &Child{exited: make(chan struct{})}
	cmd, err := c.start(command, interrupted)
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // the status is in cmd.ProcessState
		c.state = cmd.ProcessState
	}()
	return c, nil
}

// wait returns when the command has exited. If ctx ends first, it ends the group,
// and reports that.
func (c *Child) wait(ctx context.Context, grace time.Duration) (ended bool) {
	defer func() { c.release(ended) }()
	select {
	case <-c.exited:
	case <-ctx.Done():
	}
	select {
	case <-c.exited:
		return false
	default:
		c.end(grace)
		return true
	}
}

// killWait bounds the wait for killed processes, one of which may be stuck in the kernel.
const killWait = 5 * time.Second

// end asks the group to terminate, kills what is left after the grace, and returns
// once it is gone.
func (c *Child) end(grace time.Duration) {
	c.terminate()
	c.waitGone(grace)
	c.kill()
	<-c.exited
	c.waitGone(killWait)
}

func (c *Child) waitGone(limit time.Duration) {
	began := time.Now()
	for pause := time.Millisecond; c.alive() && time.Since(began) < limit; pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
	}
}

// Start starts a command in a group of its own, which is never lent the terminal.
func Start(command *Command) (*Child, error) { return startChild(command, nil) }

// Exited is closed once the command itself has exited.
func (c *Child) Exited() <-chan struct{} { return c.exited }

// State says how the command ended, once it has exited.
func (c *Child) State() *os.ProcessState { return c.state }

// End ends whatever is left of a group from Start: TERM, the grace, and KILL.
func (c *Child) End(grace time.Duration) {
	c.end(grace)
	c.release(true)
}
