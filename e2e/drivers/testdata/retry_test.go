// Package user tests generated Go. compilers_test.go copies this file beside it.
package user

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// post sends a POST through a RetryTransport over base, and returns its status.
func post(ctx context.Context, base http.RoundTripper, url, key, body string) (int, error) {
	req, _ := http.NewRequestWithContext(ctx, "POST", url, strings.NewReader(body))
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := (&http.Client{Transport: RetryTransport{base}}).Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

// serve answers with each status in turn, and repeats the last. A 0 drops the connection.
func serve(t *testing.T, statuses ...int) (*httptest.Server, *atomic.Int32) {
	var seen atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		status := statuses[min(int(seen.Add(1)), len(statuses))-1]
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/moved")
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server, &seen
}

func TestABaseMayFetchATokenBeforeTheWrite(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		var writes atomic.Int32
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			if req.URL.Path != "/token" {
				writes.Add(1)
			}
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		defer server.Close()
		base := transportFunc(func(req *http.Request) (*http.Response, error) {
			fetch, _ := http.NewRequestWithContext(req.Context(), "POST", server.URL+"/token", nil)
			token, err := server.Client().Do(fetch)
			if err != nil {
				return nil, err
			}
			token.Body.Close()
			return server.Client().Transport.RoundTrip(req)
		})
		if status, err := post(context.Background(), base, server.URL, "", "pay"); status != 200 || writes.Load() != 1 {
			t.Errorf("HTTP/2 %v: %d, %v after %d writes", http2, status, err, writes.Load())
		}
	}
}

func TestDoubtLastsAcrossRedirectsAndResendsByNetHTTP(t *testing.T) {
	for _, c := range []struct {
		name     string
		statuses []int // the first answers a request that leaves a connection to reuse
		want     int
	}{
		{"net/http resends by itself", []int{200, 0, 409, 201}, 201},
		{"a resend is redirected", []int{200, 503, 307, 409, 201}, 201},
		{"a redirect alone is no doubt", []int{200, 307, 409}, 409},
	} {
		server, seen := serve(t, c.statuses...)
		base := server.Client().Transport
		post(context.Background(), base, server.URL, "", "")
		if status, err := post(context.Background(), base, server.URL, "k", "pay"); status != c.want || int(seen.Load()) != len(c.statuses) {
			t.Errorf("%s: %d, %v after %d requests", c.name, status, err, seen.Load())
		}
	}
}

func TestAnOuterTransportDoesNotRetryAnUnknownOutcome(t *testing.T) {
	server, seen := serve(t, 0)
	_, err := post(context.Background(), RetryTransport{server.Client().Transport}, server.URL, "k", "pay")
	if !errors.Is(err, ErrOutcomeUnknown) || seen.Load() != 3 {
		t.Errorf("%v after %d requests", err, seen.Load())
	}
}

func TestAWriteThatNeverLeftIsNotUnknown(t *testing.T) {
	server, seen := serve(t, 200)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := post(ctx, server.Client().Transport, server.URL, "", "pay"); !errors.Is(err, context.Canceled) || errors.Is(err, ErrOutcomeUnknown) {
		t.Errorf("cancelled: %v", err)
	}
	// The server has no TLS, so the handshake fails.
	secure := strings.Replace(server.URL, "http:", "https:", 1)
	if _, err := post(context.Background(), &http.Transport{}, secure, "", "pay"); err == nil || errors.Is(err, ErrOutcomeUnknown) || seen.Load() != 0 {
		t.Errorf("no connection: %v", err)
	}
}

func TestAnUnknownOutcomeKeepsItsCause(t *testing.T) {
	timesOut := transportFunc(func(*http.Request) (*http.Response, error) { return nil, context.DeadlineExceeded })
	_, err := post(context.Background(), timesOut, "http://127.0.0.1", "", "pay")
	if !errors.Is(err, ErrOutcomeUnknown) || !errors.Is(err, context.DeadlineExceeded) || !os.IsTimeout(err) {
		t.Error(err)
	}
}

// resetFirst starts an HTTP/2 server that resets the first request with the given code, after a 103
// if hint is set, and answers the others with 200. It counts the requests.
func resetFirst(t *testing.T, code byte, hint bool) (*httptest.Server, *atomic.Int32) {
	const data, headers, reset, settings, endStream, endHeaders = 0, 1, 3, 4, 1, 4
	var seen atomic.Int32
	speak := func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		write := func(kind, flags, stream byte, payload ...byte) {
			conn.Write(append([]byte{0, 0, byte(len(payload)), kind, flags, 0, 0, 0, stream}, payload...))
		}
		io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
		write(settings, 0, 0)
		for {
			var head [9]byte
			if _, err := io.ReadFull(conn, head[:]); err != nil {
				return
			}
			io.CopyN(io.Discard, conn, int64(head[1])<<8|int64(head[2]))
			kind, flags, stream := head[3], head[4], head[8]
			switch {
			case kind != data && kind != headers || flags&endStream == 0:
			case seen.Add(1) > 1:
				write(headers, endStream|endHeaders, stream, 0x88) // :status 200
			default:
				if hint {
					write(headers, endHeaders, stream, 0x08, 3, '1', '0', '3')
				}
				write(reset, 0, stream, 0, 0, 0, code)
			}
		}
	}
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": speak}
	server.StartTLS()
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	return server, &seen
}

func TestOverHTTP2OnlyARefusedWriteIsResent(t *testing.T) {
	const protocolError, refusedStream = 1, 7
	server, seen := resetFirst(t, refusedStream, false)
	if status, err := post(context.Background(), server.Client().Transport, server.URL, "", "pay"); status != 200 || seen.Load() != 2 {
		t.Errorf("refused: %d, %v after %d requests", status, err, seen.Load())
	}
	for _, hint := range []bool{false, true} {
		for _, body := range []string{"", "pay"} {
			server, seen := resetFirst(t, protocolError, hint)
			if _, err := post(context.Background(), server.Client().Transport, server.URL, "", body); !errors.Is(err, ErrOutcomeUnknown) || seen.Load() != 1 {
				t.Errorf("hint %v, body %q: %v after %d requests", hint, body, err, seen.Load())
			}
		}
	}
}
