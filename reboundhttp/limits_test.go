package reboundhttp_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
)

func rows(w http.ResponseWriter, r *http.Request) {
	for i := 0; r.Context().Err() == nil; i++ {
		fmt.Fprintln(w, "row", i)
		time.Sleep(5 * ms)
	}
}

// thenWait writes one text at once, and another when its context has ended.
func thenWait(contentType, inTime, late string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		done := r.Context().Done()
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, inTime)
		<-done
		if r.Context().Err() != nil {
			fmt.Fprint(w, late)
		}
	}
}

type flushing struct{ http.ResponseWriter }

func (w flushing) Write(p []byte) (int, error) {
	defer w.ResponseWriter.(http.Flusher).Flush()
	return w.ResponseWriter.Write(p)
}

func TestAJSONAnswerThatWasCompleteInTimeIsLeftWhole(t *testing.T) {
	const receipt = ` {"paid": [10, {"note": "a \"{\" and a \\"}]}`
	for _, contentType := range []string{"application/json", "application/json; charset=utf-8", "application/vnd.api+json"} {
		guard := guarded(t, rebound.MustParse("TIMEOUT(500ms)"), thenWait(contentType, receipt, "\n"))
		t.Run(contentType, func(t *testing.T) {
			onBothProtocols(t, guard.ServeHTTP, func(t *testing.T, url string, base http.RoundTripper) {
				if got := newClient(t, base, "CB").do(request(t, "POST", url, strings.NewReader("pay"))); got != (answer{status: 200, body: receipt + "\n"}) {
					t.Error(got)
				}
			})
		})
	}
}

func TestATimeLimitBreaksOffAResponseThatItCutsShort(t *testing.T) {
	handlers := map[string]http.HandlerFunc{
		"/rows": rows,
		"/flushed": func(w http.ResponseWriter, r *http.Request) {
			done := r.Context().Done()
			fmt.Fprintln(w, "row")
			w.(http.Flusher).Flush()
			<-done
		},
		"/buffered": func(w http.ResponseWriter, r *http.Request) {
			buffer := httptest.NewRecorder()
			rows(buffer, r)
			_, _ = buffer.Body.WriteTo(w)
		},
		"/compressed": func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprintln(w, "row")
		},
		"/aborted": func(w http.ResponseWriter, r *http.Request) {
			rows(w, r)
			panic(http.ErrAbortHandler)
		},
		"/json-open":        thenWait("application/json", `{"rows":[{"a":"}]}\"}]}"}`, ""),
		"/json-closed-late": thenWait("application/json", `[1,2`, "]"),
		"/json-values":      thenWait("application/json", "{}\n{}\n", ""),
		"/json-continued":   thenWait("application/json", "{}\n", "{}\n"),
		"/json-lines":       thenWait("application/x-ndjson", "{}\n", ""),
		"/json-watch":       thenWait("application/json;stream=watch", "{}\n", ""),
		"/json-flushed": func(w http.ResponseWriter, r *http.Request) {
			thenWait("application/json", "{}\n", "")(flushing{w}, r)
		},
		"/nested": guarded(t, rebound.MustParse("TIMEOUT(1m)"), rows).ServeHTTP,
		"/begun-late": func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(400 * ms)
			fmt.Fprintln(w, "row")
			rows(w, r)
		},
	}
	for _, line := range []string{"TIMEOUT(300ms)", "DEADLINE(300ms)"} {
		guard := guarded(t, rebound.MustParse(line), func(w http.ResponseWriter, r *http.Request) { handlers[r.URL.Path](w, r) })
		t.Run(line, func(t *testing.T) {
			onBothProtocols(t, func(w http.ResponseWriter, r *http.Request) {
				defer func() { _ = recover() }() // as many routers do
				guard.ServeHTTP(w, r)
			}, func(t *testing.T, url string, base http.RoundTripper) {
				for path := range handlers {
					if got := newClient(t, base, "CB").get(url + path); got.err == nil && got.bodyErr == nil {
						t.Errorf("%s looks whole: %v", path, got)
					}
				}
			})
		})
	}
}

func TestAClientOfHTTP10SeesACutResponseAsBroken(t *testing.T) {
	server := httptest.NewServer(guarded(t, rebound.MustParse("TIMEOUT(300ms)"), rows))
	defer server.Close()
	conn := dial(t, server, "GET / HTTP/1.0\r\n\r\n")
	if text, err := io.ReadAll(conn); err == nil {
		t.Errorf("it ended in order: %s", text)
	}
}

func TestAWholeResponseArrivesEvenIfItIsLate(t *testing.T) {
	heedless := func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "who")
		time.Sleep(200 * ms)
		fmt.Fprint(w, "le")
	}
	handlers := map[string]http.HandlerFunc{
		"/late": func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			fmt.Fprint(w, strings.Repeat(" ", 1<<16), "whole")
		},
		"/heedless":       heedless,
		"/behind-a-limit": guarded(t, rebound.MustParse("LIMIT(100/s)"), heedless).ServeHTTP,
		"/behind-another": guarded(t, rebound.MustParse("TIMEOUT(1m)"), heedless).ServeHTTP,
		"/created": func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, "whole")
			<-r.Context().Done()
		},
		"/declared": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "5")
			fmt.Fprint(w, "whole")
			<-r.Context().Done()
		},
	}
	guard := guarded(t, rebound.MustParse("TIMEOUT(100ms)"), func(w http.ResponseWriter, r *http.Request) { handlers[r.URL.Path](w, r) })
	onBothProtocols(t, guard.ServeHTTP, func(t *testing.T, url string, base http.RoundTripper) {
		c := newClient(t, base, "CB")
		for range 2 { // the connection must stay fit for the next request
			for path := range handlers {
				if got := c.do(request(t, "POST", url+path, strings.NewReader("unread"))); strings.TrimSpace(got.body) != "whole" || got.bodyErr != nil {
					t.Errorf("%s: %.99v", path, got)
				}
			}
		}
	})
}

func TestATimeLimitEndsABlockedRead(t *testing.T) {
	guard := guarded(t, rebound.MustParse("TIMEOUT(100ms)"), func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); !errors.Is(err, rebound.ErrTimeout) {
			t.Error(err)
		}
	})
	onBothProtocols(t, guard.ServeHTTP, func(t *testing.T, url string, base http.RoundTripper) {
		stalled, feed := io.Pipe()
		defer func() { _ = feed.Close() }()
		go fmt.Fprint(feed, "the start")
		if got := newClient(t, base, "CB").do(request(t, "POST", url, stalled)); got.status != 503 {
			t.Error(got)
		}
	})
}

func TestATimeLimitEndsABlockedWrite(t *testing.T) {
	for _, wait := range []time.Duration{0, 200 * ms} {
		returned := make(chan struct{})
		server := httptest.NewServer(guarded(t, rebound.MustParse("TIMEOUT(100ms)"), func(w http.ResponseWriter, _ *http.Request) {
			defer close(returned)
			time.Sleep(wait)
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		}))
		conn := dial(t, server, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		<-returned
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err == nil {
			_, err = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
		}
		if err == nil {
			t.Error("the response looks whole")
		}
		server.Close()
	}
}

func dial(t *testing.T, server *httptest.Server, request string) net.Conn {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprint(conn, request)
	return conn
}

func TestAWriteThatAGuardRefusedIsResent(t *testing.T) {
	var paid atomic.Int32
	busy, free := make(chan struct{}), make(chan struct{})
	url, base := start(t, false, guarded(t, rebound.MustParse("BULKHEAD(1)"), func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			close(busy)
			<-free
		} else {
			paid.Add(1)
		}
	}).ServeHTTP)
	go newClient(t, base, "CB").get(url)
	<-busy
	c := newClient(t, base, "RETRY(5)")
	go func() {
		for c.attempts() == 0 {
			time.Sleep(ms)
		}
		close(free)
	}()
	if got := c.do(request(t, "POST", url, strings.NewReader("pay"))); got.status != 200 || paid.Load() != 1 || c.attempts() < 2 {
		t.Errorf("paid %d times in %d attempts: %v", paid.Load(), c.attempts(), got)
	}
}

func TestOnlyARefusalSaysThatNoHandlerRan(t *testing.T) {
	for name, finish := range map[string]http.HandlerFunc{
		"a status": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) },
		"a body":   func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, stream(strings.NewReader("a"))) },
		"nothing":  ok,
		"too slow": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		w := httptest.NewRecorder()
		guarded(t, rebound.MustParse("TIMEOUT(50ms)"), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Rebound-Refused", "true")
			finish(w, r)
		}).ServeHTTP(w, httptest.NewRequest("POST", "/", nil))
		resp := w.Result()
		if _ = resp.Body.Close(); resp.Header["Rebound-Refused"] != nil {
			t.Errorf("%s: %v", name, resp.Header)
		}
	}
}
