// Package mcp stands between an agent and a stdio MCP server. Tool calls run under
// a policy, a server that dies is started again, and all else passes through.
package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/toolcall"
)

// lastCalls is how long calls may go on once the agent has closed its end.
const lastCalls = 10 * time.Second

type proxy struct {
	rules  *toolcall.Rules
	args   []string
	ctx    context.Context // of every tool call
	quit   context.CancelCauseFunc
	urgent <-chan struct{} // closed by a signal, after which the agent will soon kill this process
	heldAt time.Time       // when the policy last held a call back; only the reader of the agent uses it
	prefix string          // of the ids made here, which the agent's cannot match
	lastID atomic.Int64
	calls  sync.WaitGroup
	alive  sync.WaitGroup // sessions

	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	session *session // nil while there is no server
	started int
	working bool // the server has answered something, or been sent a tool call
	closing bool
	running map[string]*call // by the agent's id
	setup   setup
}

func newProxy(ctx context.Context, rules *toolcall.Rules, args []string, out io.Writer) *proxy {
	p := &proxy{
		rules: rules, args: args, out: out, prefix: "rebound-" + rand.Text()[:8] + "-",
		running: map[string]*call{}, urgent: ctx.Done(),
	}
	p.ctx, p.quit = context.WithCancelCause(ctx)
	return p
}

// Run serves the agent until its input or ctx ends, and leaves no process behind.
func Run(ctx context.Context, rules *toolcall.Rules, args []string, in io.Reader, out io.Writer) error {
	p := newProxy(ctx, rules, args, out)
	defer p.quit(nil)
	if _, err := p.server(); err != nil {
		return err
	}
	go func() {
		err := eachLine(in, p.fromAgent)
		late := time.AfterFunc(lastCalls, func() { p.quit(err) })
		p.calls.Wait()
		late.Stop()
		p.quit(err)
	}()
	<-p.ctx.Done()

	p.mu.Lock()
	if p.closing = true; p.session != nil {
		p.session.close()
	}
	p.mu.Unlock()
	gone := make(chan struct{})
	go func() {
		p.alive.Wait()
		close(gone)
	}()
	select {
	case <-gone:
	case <-time.After(3 * stopGrace): // the server has been killed, and the agent does not read the last replies
	}
	if err := context.Cause(p.ctx); ctx.Err() == nil && err != context.Canceled { //nolint:errorlint // the cause that quit(nil) leaves
		return err
	}
	return nil
}

func (p *proxy) newID() (id, key string) {
	id = p.prefix + strconv.FormatInt(p.lastID.Add(1), 10)
	return id, "string " + id
}

func (p *proxy) toAgent(line []byte) {
	p.writing.Lock()
	defer p.writing.Unlock()
	if _, err := p.out.Write(append(line, '\n')); err != nil {
		p.quit(fmt.Errorf("writing to the agent: %w", err))
	}
}

func (p *proxy) fail(id json.RawMessage, reason string) {
	p.toAgent(message(members{"id": id, "error": members{"code": -32603, "message": reason}}))
}

func logf(format string, args ...any) { fmt.Fprintf(os.Stderr, "rebound: "+format+"\n", args...) }

func (p *proxy) fromAgent(line []byte) {
	m := objectOf(line)
	method, key := m.text("method"), m.key("id")
	switch {
	case method == "tools/call" && key != "":
		p.startCall(m)
		return
	case method == "notifications/cancelled" && p.cancel(m.child("params").key("requestId")):
		return
	case method == "" && key != "":
		p.answerServer(m, line)
		return
	}
	s, err := p.server()
	if err != nil && key != "" {
		p.fail(m["id"], err.Error())
	} else if err == nil {
		s.forward(m, line)
	}
}

// cancel ends a tool call, and reports whether the id was one's. Any other
// request is no longer waited for.
func (p *proxy) cancel(key string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.running[key]; c != nil {
		c.cancel()
		return true
	}
	p.setup.forget(key)
	if s := p.session; s != nil && s.passed[key] != nil {
		if request := s.passed[key]; request.text("method") != listen {
			go s.suspectHang(request.child("params").child("_meta"), nil)
		}
		delete(s.passed, key)
	}
	return false
}

// answerServer passes on a response, unless the server that asked is gone.
func (p *proxy) answerServer(m object, line []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.session; s != nil {
		if asked, ok := s.asked[m.key("id")]; ok {
			s.closeQuestion(m.key("id"))
			if s.restarted {
				line = m.with("id", asked.own)
			}
			s.enqueue(&outgoing{line: line, urgent: true})
			if asked.forRoots {
				s.noteRootsAnswered(m)
			}
		}
	}
}
