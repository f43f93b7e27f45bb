package reboundhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

const (
	envoy    = "X-Envoy-Expected-Rq-Timeout-Ms"
	patience = "Rebound-Patience"
)

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func retryOnce(ctx context.Context) {
	_ = rebound.MustParse("RETRY(2, waitDuration:0s)").Run(ctx, func(ctx context.Context) error {
		if rebound.Attempt(ctx) == 1 {
			return io.ErrUnexpectedEOF
		}
		return nil
	})
}

// visitWith makes one request of a guarded handler, and returns the response and how long it took.
func visitWith(t *testing.T, h http.Header, body io.Reader, handler http.HandlerFunc) (*httptest.ResponseRecorder, time.Duration) {
	req, w, began := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", body), httptest.NewRecorder(), time.Now()
	req.Header = h
	guarded(t, rebound.MustParse("CB"), handler).ServeHTTP(w, req)
	return w, time.Since(began)
}

func TestAHandlerThatRetriesAnswersBeforeItsCallerLeaves(t *testing.T) {
	for _, name := range []string{patience, envoy, "Rebound-Timeout"} {
		for line, forbids := range map[string]string{
			"DEADLINE(1m) > TIMEOUT(600ms) > RETRY(9, waitDuration:1ms)": "false",
			"TIMEOUT(990ms) > RETRY(9, waitDuration:1ms)":                "", // it has made no retry, so its caller may
		} {
			synctest.Test(t, func(t *testing.T) {
				w, took := visitWith(t, header(name, "1000"), nil, func(_ http.ResponseWriter, req *http.Request) {
					child, cancel := context.WithCancel(req.Context())
					defer cancel()
					err := rebound.MustParse(line).Run(child, hang)
					if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(child.Err(), context.DeadlineExceeded) || strings.Contains(err.Error(), "1m") {
						t.Error(err, child.Err())
					}
				})
				if w.Code != 503 || w.Header().Get("X-Should-Retry") != forbids || took < 950*ms || took >= time.Second {
					t.Errorf("%s, %s: %d, %v after %v", name, line, w.Code, w.Header(), took)
				}
			})
		}
	}
}

type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(2 * time.Second)
	return r.Reader.Read(p)
}

func TestACallersWaitCutsNoTransfer(t *testing.T) {
	for _, name := range []string{patience, envoy} {
		synctest.Test(t, func(t *testing.T) {
			upload := slowReader{iotest.OneByteReader(strings.NewReader("rows"))}
			w, _ := visitWith(t, header(name, "1000"), upload, func(w http.ResponseWriter, req *http.Request) {
				retryOnce(req.Context())
				rows, _ := io.ReadAll(req.Body)
				for _, row := range rows {
					if time.Sleep(900 * ms); req.Context().Err() == nil {
						_, _ = w.Write([]byte{row})
					}
				}
				if _, bounded := req.Context().Deadline(); bounded {
					t.Error("a call that the handler makes would be cut")
				}
			})
			if w.Code != 200 || w.Body.String() != "rows" {
				t.Errorf("%s: %d %q", name, w.Code, w.Body)
			}
		})
	}
}

func TestEnvoysClockRunsOnceTheRequestHasBeenRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, took := visitWith(t, header(envoy, "1000"), strings.NewReader("rows"), func(_ http.ResponseWriter, req *http.Request) {
			_, _ = io.ReadFull(req.Body, make([]byte, 1))
			_, _ = io.ReadFull(slowReader{req.Body}, make([]byte, 3))
			_ = hang(req.Context())
		})
		if w.Code != 503 || took != 3*time.Second {
			t.Errorf("%d after %v", w.Code, took)
		}
	})
}

func TestTheNextHopIsToldTheShortestWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []string
		c := newClient(t, roundTripFunc(func(req *http.Request) (*http.Response, error) {
			told = append(told, req.Header.Get(patience)+req.Header.Get("Rebound-Timeout"))
			return &http.Response{StatusCode: 200, Body: http.NoBody}, nil
		}), "TIMEOUT(800ms)", reboundhttp.WithPropagation("next.test"))
		visitWith(t, header(patience, "1000"), nil, func(w http.ResponseWriter, req *http.Request) {
			call := func(ctx context.Context) { c.do(request(t, "GET", "http://next.test", nil).WithContext(ctx)) }
			call(req.Context())
			time.Sleep(700 * ms)
			call(req.Context())
			call(context.WithoutCancel(req.Context()))
			w.WriteHeader(200)
			call(req.Context())
		})
		if got := strings.Join(told, " "); got != "800 300 800 800" {
			t.Error(got)
		}
	})
}
