package sql_test

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A fault is what becomes of a COMMIT.
type fault int32

const (
	noFault    fault = iota
	dropCommit       // the connection breaks before the server has it
	dropAnswer       // the connection breaks after the server has answered
	silence          // the server answers, and the client hears nothing more
)

// faults injects one fault, into the next COMMIT.
type faults struct {
	next     atomic.Int32
	injected atomic.Int64
}

func (f *faults) arm(next fault) { f.next.Store(int32(next)) }

func (f *faults) take() fault {
	next := fault(f.next.Swap(0))
	if next != noFault {
		f.injected.Add(1)
	}
	return next
}

// A relay passes connections from loopback to a server.
type relay struct {
	faults
	addr string
	to   atomic.Pointer[server] // for new connections

	mu    sync.Mutex
	conns []net.Conn
}

func newRelay(t testing.TB, to *server) *relay {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r := &relay{addr: listener.Addr().String()}
	r.to.Store(to)
	t.Cleanup(func() {
		_ = listener.Close()
		r.cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.mu.Lock()
			r.conns = append(r.conns, client)
			r.mu.Unlock()
			go r.serve(client)
		}
	}()
	return r
}

// cut breaks every connection.
func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.conns = nil
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	upstream, err := net.Dial("unix", r.to.Load().socket)
	if err != nil {
		return
	}
	var pending atomic.Int32
	go func() {
		defer upstream.Close()
		pass(upstream, client, func(request []byte) bool {
			if isCommit(request) {
				pending.Store(int32(r.take()))
			}
			return fault(pending.Load()) != dropCommit
		})
	}()
	pass(client, upstream, func([]byte) bool { return fault(pending.Load()) == noFault })
	if fault(pending.Load()) == silence {
		_, _ = io.Copy(io.Discard, upstream) // until either end gives up
	}
}

// pass copies until a chunk is not allowed.
func pass(to, from net.Conn, allow func([]byte) bool) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !allow(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// isCommit knows PostgreSQL's Query message and MySQL's COM_QUERY.
func isCommit(request []byte) bool {
	return bytes.EqualFold(request, []byte("Q\x00\x00\x00\x0bCOMMIT\x00")) || bytes.HasSuffix(request, []byte("\x03COMMIT"))
}
