// Package redistest runs real Redis or Valkey servers on loopback, for tests, benchmarks and examples.
package redistest

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
)

var errMissing = errors.New("install redis-server or valkey-server, or set REDIS_SERVER to its path")

// Skippable reports whether Start failed only because there is no server to run. In CI that is a failure.
func Skippable(err error) bool { return errors.Is(err, errMissing) && os.Getenv("CI") == "" }

// A Server keeps nothing on disk, so each start is empty.
type Server struct {
	Addr    string
	BusPort string // for a cluster's own traffic
	dir     string
	args    []string
	cmd     *exec.Cmd
}

// Start returns a running server, which the caller must close.
func Start(cluster bool) (s *Server, err error) {
	s = &Server{}
	if s.dir, err = os.MkdirTemp("", "rebound-redis"); err != nil {
		return nil, err
	}
	for range 5 { // something else may take a free port first
		port := freePort()
		s.Addr, s.BusPort = "127.0.0.1:"+port, freePort()
		if s.args = []string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", s.dir}; cluster {
			s.args = append(s.args, "--cluster-enabled", "yes", "--cluster-port", s.BusPort)
		}
		if err = s.Restart(); err == nil {
			return s, nil
		}
	}
	s.Close()
	return nil, err
}

func freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "none"
	}
	defer func() { _ = listener.Close() }()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// Restart kills the server if it runs, and starts it again on the same port.
func (s *Server) Restart() error {
	s.Kill()
	redis, _ := exec.LookPath("redis-server")
	valkey, _ := exec.LookPath("valkey-server")
	path := cmp.Or(os.Getenv("REDIS_SERVER"), redis, valkey)
	if path == "" {
		return errMissing
	}
	cmd := exec.Command(path, s.args...)
	log, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	s.cmd = cmd
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	var last string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if last = lines.Text(); strings.Contains(last, "Ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return nil
		}
	}
	return fmt.Errorf("%s did not start: %s", path, last)
}

// Signal sends a signal to the server, such as one that pauses it.
func (s *Server) Signal(signal os.Signal) { _ = s.cmd.Process.Signal(signal) }

// Kill ends the server at once.
func (s *Server) Kill() {
	if s.cmd != nil {
		_, _ = s.cmd.Process.Kill(), s.cmd.Wait()
		s.cmd = nil
	}
}

// Close kills the server and removes its folder.
func (s *Server) Close() {
	s.Kill()
	os.RemoveAll(s.dir)
}
