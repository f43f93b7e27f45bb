package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// halves sends "first\n", and the rest once it may. With /sized it declares a length, and with ?cut there is no rest.
func halves(proceed <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/sized":
			w.Header().Set("Content-Length", "10")
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
		}
		fmt.Fprint(w, "first\n")
		w.(http.Flusher).Flush()
		select {
		case <-proceed:
		case <-req.Context().Done():
		}
		if req.URL.RawQuery == "cut" {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, "last")
	}
}

// begin returns the rest of a response whose first line has arrived.
func (r *running) begin(path string) io.Reader {
	resp := must(r.client.Do(r.request("GET", path, nil))) //nolint:bodyclose // the cleanup does
	r.t.Cleanup(func() { _ = resp.Body.Close() })
	body := bufio.NewReader(resp.Body)
	if line, err := body.ReadString('\n'); line != "first\n" {
		r.t.Fatalf("%s began with %q, %v", path, line, err)
	}
	return body
}

func TestAResponseFlowsAtOnceAndACutStaysACut(t *testing.T) {
	proceed := make(chan struct{})
	upstream := serve(t, halves(proceed))
	for _, protocol := range []Protocol{HTTP1, HTTP2} {
		for _, config := range []Config{{}, {Protocol: HTTP2, Guard: "TIMEOUT(1m)"}} {
			r := start(t, config, upstream)
			r.client = clientFor(protocol)
			for _, path := range []string{"/events", "/sized", "/", "/events?cut", "/sized?cut", "/?cut"} {
				body := r.begin(path)
				proceed <- struct{}{}
				if rest, err := io.ReadAll(body); (err != nil) != strings.HasSuffix(path, "cut") || err == nil && string(rest) != "last" {
					t.Errorf("%s %s: %q, %v", protocol, path, rest, err)
				}
			}
			if r.entries(6); strings.Count(r.log.String(), `"error":"cut"`) != 3 {
				t.Error(r.log)
			}
		}
	}
}

func TestACutIsPlainToAnOldClientAndBeforeAnyByte(t *testing.T) {
	proceed := make(chan struct{})
	close(proceed)
	if _, err := io.ReadAll(start(t, Config{}, serve(t, halves(proceed))).dial("GET /?cut HTTP/1.0\r\n\r\n").Reader); err == nil {
		t.Error("an HTTP/1.0 client saw an orderly end")
	}
	headerOnly := serve(t, func(w http.ResponseWriter, req *http.Request) {
		answering(201, "Content-Length", "10")(w, req)
		w.(http.Flusher).Flush()
		dropping(w, req)
	})
	if got := start(t, Config{}, headerOnly).post("/"); got.code != 201 || got.err == nil {
		t.Errorf("%+v", got)
	}
}

func upgrading(w http.ResponseWriter, _ *http.Request) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_, _ = io.Copy(conn, conn)
}

func (r *running) upgrade() wire {
	w := r.dial("GET /socket HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	w.answer().expect(r.t, 101, "Upgrade", "websocket")
	return w
}

func (w wire) echoes() bool {
	fmt.Fprint(w, "ping\n")
	line, _ := w.ReadString('\n')
	return line == "ping\n"
}

func TestAnUpgradeFailsOverAndMayBeQuiet(t *testing.T) {
	t.Parallel()
	for _, config := range []Config{{}, {Protocol: HTTP2, Guard: "BULKHEAD(5)"}} {
		config.ClientTimeout = time.Second
		t.Run(config.Guard, func(t *testing.T) {
			t.Parallel()
			r := start(t, config, down(t), serve(t, upgrading))
			socket := r.upgrade()
			time.Sleep(1200 * time.Millisecond)
			if !socket.echoes() {
				t.Error("no echo")
			}
			_ = socket.Close()
			if e := r.entries(1)[0]; e.Status != 101 || e.Attempts != 2 || e.Error != "" {
				t.Error(r.log)
			}
		})
	}
}

func TestAnUpgradeThatNobodyAskedForHoldsNoSlot(t *testing.T) {
	r := start(t, Config{Line: "BULKHEAD(1)"}, serve(t, upgrading))
	r.get("/").expect(t, 502)
	r.entries(1)
	if !r.upgrade().echoes() {
		t.Error("no echo")
	}
}

func TestARequestAndItsResponseFlowTogether(t *testing.T) {
	t.Parallel()
	r := start(t, Config{ClientTimeout: time.Second}, serve(t, func(w http.ResponseWriter, req *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		for lines := bufio.NewScanner(req.Body); lines.Scan(); w.(http.Flusher).Flush() {
			fmt.Fprintln(w, lines.Text())
		}
	}))
	w := r.dial("POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n2\r\na\n\r\n")
	resp := must(http.ReadResponse(w.Reader, nil)) //nolint:bodyclose // read does
	time.Sleep(1200 * time.Millisecond)
	fmt.Fprint(w, "2\r\nb\n\r\n0\r\n\r\n")
	if got := read(resp); got.body != "a\nb\n" || got.err != nil {
		t.Errorf("%+v", got)
	}
}

func TestAClientIsDroppedForSilenceAndNotForLength(t *testing.T) {
	t.Parallel()
	const limit = time.Second
	upstream := serve(t, func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/endless":
			for range 1 << 12 {
				_, _ = w.Write(make([]byte, 32<<10))
			}
		case "/quiet":
			w.(http.Flusher).Flush()
			time.Sleep(limit * 3 / 2)
			fmt.Fprint(w, "at last")
		default:
			body, _ := io.ReadAll(req.Body)
			_, _ = w.Write(body)
		}
	})
	closed := func(w wire) bool {
		_, err := io.Copy(io.Discard, w.Reader)
		timeout, isNet := err.(net.Error) //nolint:errorlint // net returns it bare
		return !isNet || !timeout.Timeout()
	}
	cases := map[string]func(r *running) bool{
		"a header that stops": func(r *running) bool { return closed(r.dial("GET / HTTP/1.1\r\nHo")) },
		"a header that is too large": func(r *running) bool {
			return r.get("/", "Big", strings.Repeat("a", 20<<10)).code == 431
		},
		"a body that stops": func(r *running) bool {
			w := r.dial("PUT / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\na")
			return w.answer().code == 408 && closed(w)
		},
		"a body that stops, and that nobody wants": func(r *running) bool {
			return closed(r.dial("POST * HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\na"))
		},
		"a client that does not read": func(r *running) bool {
			r.dial("GET /endless HTTP/1.1\r\nHost: x\r\n\r\n")
			return r.entries(1)[0].Error == "slow_client"
		},
		"a body that trickles": func(r *running) bool {
			w := r.dial("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 30\r\n\r\n")
			for range 30 {
				time.Sleep(limit / 20)
				fmt.Fprint(w, "a")
			}
			return len(w.answer().body) == 30
		},
		"a quiet stream": func(r *running) bool { return r.get("/quiet").body == "at last" },
		"a quiet stream over HTTP/2": func(r *running) bool {
			r.client = clientFor(HTTP2)
			return r.get("/quiet").body == "at last"
		},
	}
	done := make(chan struct{})
	for name, holds := range cases { // together, since they mostly wait
		go func() {
			defer func() { done <- struct{}{} }()
			t.Run(name, func(t *testing.T) {
				if r := start(t, Config{ClientTimeout: limit, MaxHeaderBytes: 4 << 10}, upstream); !holds(r) {
					t.Error(r.log)
				}
			})
		}()
	}
	for range cases {
		<-done
	}
}

func TestADrainLetsStreamsAndUpgradesFinish(t *testing.T) {
	proceed := make(chan struct{})
	mux := http.NewServeMux()
	mux.Handle("/", halves(proceed))
	mux.HandleFunc("/socket", upgrading)
	r := start(t, Config{}, serve(t, mux.ServeHTTP))
	stream, socket := r.begin("/events"), r.upgrade()
	r.term()
	r.awaitMessage("under way: 2")
	close(proceed)
	if rest, err := io.ReadAll(stream); string(rest) != "last" || err != nil {
		t.Errorf("%q, %v", rest, err)
	}
	select {
	case <-r.ended:
		t.Error("it did not wait for the upgraded connection")
	case <-time.After(100 * time.Millisecond):
	}
	if !socket.echoes() {
		t.Error("no echo")
	}
	_ = socket.Close()
	if <-r.ended; strings.Count(r.log.String(), "\n") != 2 || strings.Contains(r.said.String(), "cutting") {
		t.Error(r.log, r.said)
	}
}

func TestWhatOutlastsADrainIsToldSo(t *testing.T) {
	arrived := make(chan struct{})
	mux := http.NewServeMux()
	mux.Handle("/", halves(nil))
	mux.HandleFunc("/socket", upgrading)
	mux.HandleFunc("/pay", func(w http.ResponseWriter, req *http.Request) {
		close(arrived)
		stalling(w, req)
	})
	r := start(t, Config{Drain: 20 * time.Millisecond}, serve(t, mux.ServeHTTP))
	stream, socket, write := r.begin("/events"), r.upgrade(), r.dial("POST /pay HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\n\r\na")
	<-arrived
	r.term()
	write.answer().expect(t, 502, "Rebound-Outcome", "unknown", "X-Should-Retry", "false")
	<-r.ended
	if _, err := io.ReadAll(stream); err == nil || socket.echoes() {
		t.Errorf("the stream ended with %v, or the socket lives", err)
	}
}
