// Package reboundtest is a scripted HTTP server for testing how a client copes
// with failure: statuses, delays, resets and stalls, on real sockets.
//
//	server := reboundtest.NewServer(reboundtest.Statuses(503, 503, 200)...)
//	defer server.Close()
//	resp, err := client.Get(server.URL)
//	attempts := len(server.Requests())
package reboundtest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// A Server answers each request with the next Reply of its script. The last reply
// repeats, and an empty script answers 200. It is safe for concurrent use.
type Server struct {
	// URL is the server's address, such as http://127.0.0.1:41234.
	URL string

	server *httptest.Server

	mu       sync.Mutex
	script   []Reply
	requests []Request
}

// A Request is what the server received.
type Request struct {
	At         time.Time // when its headers arrived
	Method     string
	URL        string // the path and the query
	Header     http.Header
	Body       []byte
	BodyErr    error  // set if the body did not arrive whole
	RemoteAddr string // the same for requests on one connection
}

// NewServer starts a server on a free loopback port. Close it when done.
func NewServer(script ...Reply) *Server {
	s := &Server{script: slices.Clone(script)}
	s.server = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.server.URL
	return s
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	got := Request{At: time.Now(), Method: req.Method, URL: req.RequestURI, Header: req.Header, RemoteAddr: req.RemoteAddr}
	got.Body, got.BodyErr = io.ReadAll(req.Body)

	var reply Reply
	s.mu.Lock()
	s.requests = append(s.requests, got)
	if len(s.script) > 0 {
		reply = s.script[0]
	}
	if len(s.script) > 1 {
		s.script = s.script[1:]
	}
	s.mu.Unlock()
	reply.ServeHTTP(w, req)
}

// Script replaces the replies still to come.
func (s *Server) Script(script ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = slices.Clone(script)
}

// Requests returns what the server has received, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Connections returns how many connections have carried a request.
func (s *Server) Connections() int {
	seen := map[string]bool{}
	for _, r := range s.Requests() {
		seen[r.RemoteAddr] = true
	}
	return len(seen)
}

// Close ends any delays and stalls, and stops the server.
func (s *Server) Close() {
	_ = s.server.Listener.Close()
	s.server.CloseClientConnections()
	s.server.Close()
}
