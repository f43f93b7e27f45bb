package mcp

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/internal/command/runner"
)

// stopGrace is how long a server has to end: after its input is closed, and again after TERM.
const stopGrace = 1500 * time.Millisecond

// A session is one life of the server.
type session struct {
	*proxy
	restarted  bool
	delivering atomic.Bool // a message of its is on the way to the agent
	ready      atomic.Bool // its set-up has been restored
	called     atomic.Bool // it has been sent a tool call
	roots      rootsExchange
	gone       chan struct{} // closed once all that it wrote has been read
	ending     string        // how it ended
	stop       func()        // starts its orderly end, by closing stopping
	stopping   chan struct{}

	// The proxy's lock guards these.
	awaited map[string]attempt  // requests made here
	passed  map[string]object   // the agent's requests that went straight through
	asked   map[string]question // the server's requests, by the id that the agent sees
	hints   *hints
	unfit   error    // why it was stopped as unfit for use, if it was
	spoke   bool     // it has sent a message
	silence *silence // nil unless it has said nothing since a request was given up

	queueing sync.Mutex
	queue    []*outgoing // unbounded, so that a server that does not read holds nothing else up
	wake     chan struct{}
}

// An attempt is a request made here. Its call is nil if it is not a tool call's.
type attempt struct {
	answer chan object
	call   *call
	asking func() (answered func()) // see toolcall.Asking
}

// An outgoing is a line for the server. Whoever takes it first sends it, or withdraws it.
type outgoing struct {
	line     []byte // nil closes the server's input
	urgent   bool   // it is sent even while a restarted server is being set up
	toolCall bool
	taken    atomic.Bool
}

// ExitError is the end of a server that never worked, which is not started again.
type ExitError struct {
	Status int
	error
}

// server returns the running server, and starts one if there is none.
func (p *proxy) server() (*session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing {
		return nil, errors.New("the connection is closing")
	}
	if p.session != nil {
		return p.session, nil
	}
	fromServer, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = stdout.Close() }()
	stdin, toServer, err := os.Pipe()
	if err != nil {
		_ = fromServer.Close()
		return nil, err
	}
	defer func() { _ = stdin.Close() }()
	process, err := runner.Start(&runner.Command{Args: p.args, Stdin: stdin, Stdout: stdout, Stderr: os.Stderr})
	if err != nil {
		_, _ = fromServer.Close(), toServer.Close()
		status, err := runner.CannotStart(p.args[0], err)
		return nil, &ExitError{status, err}
	}
	s := p.newSession()
	p.session, p.started = s, p.started+1
	go s.write(toServer, p.setup.replay(s), p.setup.rootsToRestore())
	p.alive.Go(func() { s.watch(process, toServer, fromServer) })
	return s, nil
}

func (p *proxy) newSession() *session {
	s := &session{
		proxy: p, restarted: p.started > 0, gone: make(chan struct{}), stopping: make(chan struct{}), wake: make(chan struct{}, 1),
		awaited: map[string]attempt{}, passed: map[string]object{}, asked: map[string]question{}, hints: newHints(),
		roots: rootsExchange{asked: make(chan object), answered: make(chan object)},
	}
	s.stop = sync.OnceFunc(func() { close(s.stopping) })
	return s
}

// close ends the server as the protocol asks: its input first, then TERM, then KILL.
func (s *session) close() {
	s.enqueue(&outgoing{})
	s.stop()
}

func (s *session) isStopping() bool {
	select {
	case <-s.stopping:
		return true
	default:
		return false
	}
}

// watch reads the server until it is gone.
func (s *session) watch(process *runner.Child, input, output *os.File) {
	read := make(chan struct{})
	go func() {
		defer close(read)
		if err := eachLine(output, s.fromServer); errors.Is(err, errTooLong) {
			logf("stopping the server: %v", err)
		}
		s.stop()
	}()
	select {
	case <-process.Exited():
	case <-s.stopping:
		select {
		case <-process.Exited():
		case <-s.urgent:
		case <-time.After(stopGrace):
		}
	}
	process.End(stopGrace)
	for waiting := true; waiting; {
		select {
		case <-read:
			waiting = false
		case <-time.After(stopGrace): // the agent is slow to read, or something outside the group holds the pipe
			waiting = s.delivering.Load()
		}
	}
	_, _ = input.Close(), output.Close()
	s.bury(fmt.Errorf("the server exited (%v)", process.State()), process.State().ExitCode())
}

// bury answers all that the server left open.
func (s *session) bury(ending error, status int) {
	s.mu.Lock()
	if s.unfit != nil {
		ending = fmt.Errorf("%w, and %w", s.unfit, ending)
	}
	passed, asked, closing, working := s.passed, s.asked, s.closing, s.working
	s.session, s.passed, s.asked, s.ending = nil, map[string]object{}, map[string]question{}, ending.Error()
	s.mu.Unlock()
	close(s.gone)
	for _, request := range passed {
		if request.text("method") != listen || closing { // that one is sent again to the next server
			s.fail(request["id"], s.ending)
		}
	}
	for _, q := range asked {
		s.toAgent(cancellation(q.shown, s.ending))
	}
	if !closing && !working {
		s.quit(&ExitError{max(status, 1), fmt.Errorf("%w before it answered anything", ending)})
	} else if !closing {
		logf("%v; it will be started again when it is needed", ending)
	}
}
