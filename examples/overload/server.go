package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

// settingsVariable holds the settings, in the process that is to be the server.
const settingsVariable = "OVERLOAD_SERVER"

type settings struct {
	Hashes int    // the work of one request
	Policy string // empty for no guard
}

func newHandler(s settings) (http.Handler, error) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%x\n", burn(s.Hashes))
	})
	if s.Policy == "" {
		return handler, nil
	}
	middleware, err := reboundhttp.Middleware(rebound.MustParse(s.Policy))
	if err != nil {
		return nil, err
	}
	return middleware(handler), nil
}

func burn(hashes int) (sum [sha256.Size]byte) {
	for range hashes {
		sum = sha256.Sum256(sum[:])
	}
	return sum
}

// hashesIn returns how many hashes take a given time. It goes by the fastest of many tries, which nothing interrupted.
func hashesIn(work time.Duration) int {
	const batch = 10_000
	fastest := time.Hour
	for range 100 {
		began := time.Now()
		burn(batch)
		fastest = min(fastest, max(time.Since(began), time.Microsecond))
	}
	return int(batch * work / fastest)
}

// serveIfAsked does not return in a process that startServer began.
func serveIfAsked() {
	if text := os.Getenv(settingsVariable); text != "" {
		log.Fatal(serve(text))
	}
}

func serve(text string) error {
	var s settings
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return fmt.Errorf("%s: %w", settingsVariable, err)
	}
	handler, err := newHandler(s)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { // the input closes if the parent dies
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	fmt.Printf("http://%s\n", listener.Addr())
	return http.Serve(listener, handler)
}

// startServer runs this program again as a server with one processor. stop ends it, and returns the processor time that it used.
func startServer(ctx context.Context, s settings) (url string, stop func() time.Duration, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	text, err := json.Marshal(s)
	if err != nil {
		return "", nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", settingsVariable+"="+string(text))
	cmd.Stderr = os.Stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return "", nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	stop = func() time.Duration {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		stop()
		return "", nil, fmt.Errorf("the server did not start: %w", err)
	}
	return strings.TrimSpace(line), stop, nil
}
