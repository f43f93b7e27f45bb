package runner

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// A relay passes signals on to the running attempt, and sees that no other follows.
type relay struct {
	incoming chan os.Signal
	endWait  context.CancelFunc

	mu        sync.Mutex
	child     *Child         // nil between attempts
	first     syscall.Signal // zero until one arrives
	seen      int
	inAttempt bool // the first arrived while the command ran
}

func relaySignals(endWait context.CancelFunc) *relay {
	r := &relay{incoming: make(chan os.Signal, 8), endWait: endWait}
	for _, s := range stopSignals {
		if !signal.Ignored(s) { // as under nohup: the command is to ignore it too
			signal.Notify(r.incoming, s)
		}
	}
	// A closed stdout or stderr must be an error to handle, and not leave the command unwatched.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for s := range r.incoming {
			r.mu.Lock()
			if r.note(s.(syscall.Signal)); r.child != nil {
				r.child.forward(s.(syscall.Signal))
			}
			r.mu.Unlock()
		}
	}()
	return r
}

// note records a signal. It leaves a running attempt's context alone, so that its
// time limit still holds. The caller holds the lock.
func (r *relay) note(s syscall.Signal) {
	if r.seen++; r.first == 0 {
		r.first, r.inAttempt = s, r.child != nil
	}
	if r.child == nil {
		r.endWait()
	}
}

// start starts the command, unless a signal has arrived.
func (r *relay) start(cmd *Command) (*Child, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.first != 0 {
		return nil, context.Canceled
	}
	var err error
	r.child, err = startChild(cmd, func(s syscall.Signal) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.note(s)
	})
	return r.child, err
}

// finished notes that the command has exited, and returns how many signals have arrived.
func (r *relay) finished() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.child = nil
	return r.seen
}

// count returns how many signals have arrived.
func (r *relay) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen
}

// stop gives the signals their usual effect again.
func (r *relay) stop() { signal.Stop(r.incoming) }

// exitStatus returns the status to exit with, given the last attempt's. A command
// that was told to terminate speaks for itself, as a service that shuts down
// cleanly should. An interrupt is always reported as one.
func (r *relay) exitStatus(last int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.first == 0 || r.inAttempt && r.first != syscall.SIGINT {
		return last
	}
	if r.first == syscall.SIGINT {
		dieOfInterrupt()
	}
	return 128 + int(r.first)
}
