package runner

import (
	"context"
	"os/exec"
	"syscall"
	"time"
)

// A child is a running command, and every process that it starts.
type child struct {
	group
	exited chan struct{}
}

// startChild starts a command. It calls interrupted for a signal that the terminal
// sent to the command and not to this process.
func startChild(cmd *exec.Cmd, interrupted func(syscall.Signal)) (*child, error) {
	c := &child{exited: make(chan struct{})}
	if err := c.start(cmd, interrupted); err != nil {
		return nil, err
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // the status is in cmd.ProcessState
	}()
	return c, nil
}

// wait returns when the command has exited. If ctx ends first, it ends the group,
// and reports that.
func (c *child) wait(ctx context.Context, grace time.Duration) (ended bool) {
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
func (c *child) end(grace time.Duration) {
	c.terminate()
	c.waitGone(grace)
	c.kill()
	<-c.exited
	c.waitGone(killWait)
}

func (c *child) waitGone(limit time.Duration) {
	began := time.Now()
	for pause := time.Millisecond; c.alive() && time.Since(began) < limit; pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
	}
}
