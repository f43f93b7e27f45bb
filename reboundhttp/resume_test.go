package reboundhttp_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/reboundhttp"
)

// A cutWriter breaks a response off after so many bytes.
type cutWriter struct {
	http.ResponseWriter
	room int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.room)])
	if w.room -= n; n < len(p) {
		w.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// pattern is content of any length that is kept nowhere.
type pattern []byte

func (p pattern) ReadAt(to []byte, at int64) (int, error) {
	for n := 0; n < len(to); {
		n += copy(to[n:], p[(int(at)+n)%len(p):])
	}
	return len(to), nil
}

func TestAHugeBodyThatKeepsBreakingArrivesWhole(t *testing.T) {
	const size = 64 << 20
	file := func() *io.SectionReader { return io.NewSectionReader(pattern(strings.Repeat(alphabet, 99)), 0, size) }
	want := crc32.NewIEEE()
	_, _ = io.Copy(want, file())
	for _, http2 := range []bool{false, true} {
		var requests atomic.Int32
		var heaps [2]atomic.Int64
		url, base := start(t, http2, func(w http.ResponseWriter, req *http.Request) {
			if n := requests.Add(1); n == 4 || n == 60 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				heaps[n/60].Store(int64(stats.HeapAlloc))
			}
			w.Header().Set("ETag", `"1"`)
			http.ServeContent(&cutWriter{w, 1 << 20}, req, "", time.Time{}, file())
		})
		c := newClient(t, base, "TIMEOUT(1m) > RETRY(3, budget:10%) > CB(50%, wait:1h) > BULKHEAD(1)", reboundhttp.WithResume())
		resp, err := c.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		got := crc32.NewIEEE()
		_, err = io.Copy(got, resp.Body)
		_ = resp.Body.Close()
		if grown := heaps[1].Load() - heaps[0].Load(); err != nil || got.Sum32() != want.Sum32() || requests.Load() < 64 || grown > 8<<20 {
			t.Errorf("HTTP/2 %v: %v after %d requests, and the heap grew by %d", http2, err, requests.Load(), grown)
		}
	}
}

const alphabet = "abcdefghijklmnopqrstuvwxyz"

func serveAlphabet(w http.ResponseWriter, req *http.Request) {
	http.ServeContent(w, req, "a.txt", time.Time{}, strings.NewReader(alphabet))
}

// flaky serves each request, whose number it gives the handler, and breaks the body after ten bytes. It has a strong ETag to begin with.
func flaky(handler func(n int, w http.ResponseWriter, req *http.Request)) roundTripFunc {
	var requests atomic.Int32
	return func(req *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		w.Header().Set("ETag", `"1"`)
		handler(int(requests.Add(1)), w, req)
		if w.Header().Get("Drop") != "" {
			return nil, io.EOF
		}
		resp := w.Result()
		switch {
		case w.Header().Get("Empty") != "":
			resp.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
		case w.Header().Get("Stall") != "":
			resp.Body = io.NopCloser(io.MultiReader(io.LimitReader(w.Body, 10), every(time.Hour, "")(req.Context())))
		case w.Body.Len() >= 10 && w.Header().Get("Whole") == "":
			resp.Body = io.NopCloser(iotest.DataErrReader(io.MultiReader(io.LimitReader(w.Body, 10), iotest.ErrReader(io.ErrUnexpectedEOF))))
		}
		return resp, nil
	}
}

func TestWhatIsResumedAndWhatIsNot(t *testing.T) {
	type handler = func(int, http.ResponseWriter, *http.Request)
	always := func(pairs ...string) handler {
		return func(_ int, w http.ResponseWriter, req *http.Request) {
			for name, values := range header(pairs...) {
				w.Header()[name] = values
			}
			serveAlphabet(w, req)
		}
	}
	// later serves the first request as usual.
	later := func(then handler) handler {
		return func(n int, w http.ResponseWriter, req *http.Request) {
			if n == 1 {
				serveAlphabet(w, req)
			} else {
				then(n, w, req)
			}
		}
	}
	part := func(contentRange, body string) handler {
		return func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Range", contentRange)
			w.Header().Set("Whole", "yes")
			w.WriteHeader(206)
			_, _ = io.WriteString(w, body)
		}
	}
	dated := func(age time.Duration) handler {
		return func(_ int, w http.ResponseWriter, req *http.Request) {
			sent := time.Unix(1e9, 0).UTC()
			w.Header().Del("ETag")
			w.Header().Set("Date", sent.Format(http.TimeFormat))
			http.ServeContent(w, req, "a.txt", sent.Add(-age), strings.NewReader(alphabet))
		}
	}
	ignoringRange := func(n int, w http.ResponseWriter, req *http.Request) {
		req = req.Clone(req.Context())
		req.Header.Del("Range")
		always("Whole", "yes")(n, w, req)
	}
	ten := alphabet[:10]
	for name, c := range map[string]struct {
		handler     handler
		asked       string // the caller's own Range
		want, fails string
		requests    int
	}{
		"a strong ETag":         {handler: always(), want: alphabet},
		"an old date":           {handler: dated(time.Hour), want: alphabet},
		"a weak ETag":           {handler: always("ETag", `W/"1"`), want: ten, fails: "unexpected EOF", requests: 1},
		"a recent date":         {handler: dated(time.Second), want: ten, fails: "unexpected EOF", requests: 1},
		"a range":               {handler: always(), asked: "bytes=2-24", want: alphabet[2:25]},
		"a suffix":              {handler: always(), asked: "bytes=-22", want: alphabet[4:]},
		"a 200":                 {handler: later(ignoringRange), want: alphabet},
		"a 200 for a range":     {handler: later(ignoringRange), asked: "bytes=2-20", want: alphabet[2:21]},
		"an earlier start":      {handler: later(part("bytes 5-25/26", alphabet[5:])), want: alphabet},
		"a later start":         {handler: later(part("bytes 11-25/26", alphabet[11:])), want: ten, fails: "another range"},
		"nothing new":           {handler: later(part("bytes 0-9/26", ten)), want: ten, fails: "another range"},
		"no Content-Range":      {handler: later(part("", alphabet[10:])), want: ten, fails: "another range"},
		"another size":          {handler: later(part("bytes 10-25/27", alphabet[10:])), want: ten, fails: "has changed"},
		"another version":       {handler: later(always("ETag", `"2"`)), want: ten, fails: "has changed", requests: 2},
		"another encoding":      {handler: later(always("Content-Encoding", "br")), want: ten, fails: "has changed"},
		"no progress":           {handler: later(always("Empty", "yes")), want: ten, fails: "after 3 attempts", requests: 4},
		"dropped connections":   {handler: later(always("Drop", "yes")), want: ten, fails: "after 3 attempts", requests: 4},
		"a body that goes idle": {handler: always("Stall", "yes"), want: alphabet},
		"If-Range is ignored": {handler: later(func(n int, w http.ResponseWriter, req *http.Request) {
			w.Header().Set("ETag", `"2"`)
			part("bytes 10-25/26", alphabet[10:])(n, w, req)
		}), want: ten, fails: "has changed"},
		"it has moved": {handler: later(func(_ int, w http.ResponseWriter, req *http.Request) {
			http.Redirect(w, req, "/other", http.StatusFound)
		}), want: ten, fails: "302"},
		"short ranges": {handler: later(func(n int, w http.ResponseWriter, req *http.Request) {
			part(fmt.Sprintf("bytes %d-%d/*", 2+4*n, 5+4*n), alphabet[2+4*n:6+4*n])(n, w, req)
		}), want: alphabet},
		"a break after the last byte": {handler: func(n int, w http.ResponseWriter, req *http.Request) {
			if n == 1 {
				_, _ = io.WriteString(w, ten)
			} else {
				http.ServeContent(w, req, "a.txt", time.Time{}, strings.NewReader(ten))
			}
		}, want: ten},
	} {
		synctest.Test(t, func(t *testing.T) {
			req, client := request(t, "GET", "http://files.test", nil), newClient(t, flaky(c.handler), "TIMEOUT(1s) > "+quick, reboundhttp.WithResume())
			if c.asked != "" {
				req.Header.Set("Range", c.asked)
			}
			got := client.do(req)
			if got.body != c.want || (got.bodyErr == nil) != (c.fails == "") || !strings.Contains(fmt.Sprint(got.bodyErr), c.fails) || errors.Is(got.bodyErr, io.EOF) ||
				errors.Is(got.bodyErr, reboundhttp.ErrChanged) != (c.fails == "has changed") || c.requests > 0 && client.attempts() != c.requests {
				t.Errorf("%s: %+v after %d requests", name, got, client.attempts())
			}
			if req.Header.Get("Range") != c.asked {
				t.Errorf("%s: the request was changed", name)
			}
		})
	}
}

func TestADownloadIsResumedWhereARedirectLedAndThroughGzip(t *testing.T) {
	var text, packed bytes.Buffer
	for i := range 50_000 {
		fmt.Fprintln(&text, i*i)
	}
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(text.Bytes())
	_ = packer.Close()
	var requests atomic.Int32
	url, base := start(t, false, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/file" {
			http.Redirect(w, req, "/file", http.StatusFound)
			return
		}
		w.Header().Set("ETag", `"1"`)
		w.Header().Set("Content-Encoding", "gzip")
		http.ServeContent(&cutWriter{w, int(requests.Add(1)) * packed.Len() / 4}, req, "a.txt", time.Time{}, bytes.NewReader(packed.Bytes()))
	})
	for encoding, want := range map[string]string{"": text.String(), "gzip": packed.String()} {
		requests.Store(0)
		req := request(t, "GET", url, nil)
		req.Header.Set("Accept-Encoding", encoding)
		if got := newClient(t, base, quick, reboundhttp.WithResume()).do(req); got.body != want || got.bodyErr != nil || requests.Load() < 3 {
			t.Errorf("%q: %d bytes after %d requests: %v", encoding, len(got.body), requests.Load(), got.bodyErr)
		}
	}
}

func TestADownloadThatProgressesOutlastsTheBudgetAndTheBreaker(t *testing.T) {
	content := strings.Repeat(alphabet, 40)
	for failures := range 3 {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, flaky(func(n int, w http.ResponseWriter, req *http.Request) {
				if (n-1)%(failures+1) != 0 {
					w.WriteHeader(503)
					return
				}
				http.ServeContent(w, req, "a.txt", time.Time{}, strings.NewReader(content))
			}), "RETRY(3, budget:10%, reserve:2) > CB(50%)", reboundhttp.WithResume())
			if got := c.get("http://files.test"); got.body != content || got.bodyErr != nil {
				t.Errorf("%d failures for each piece: %d bytes, %v", failures, len(got.body), got.bodyErr)
			}
			if failures == 0 && (c.policy.For("files.test:80").BreakerState() != breaker.Closed || len(c.seen(rebound.EventRefusal)) > 0) {
				t.Error("the breaks opened the breaker")
			}
		})
	}
}

func TestCloseAndDeadlineEndAWaitToResume(t *testing.T) {
	for _, closes := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, flaky(func(n int, w http.ResponseWriter, req *http.Request) {
				if n > 2 {
					w.WriteHeader(503)
					return
				}
				time.Sleep(20 * time.Second)
				serveAlphabet(w, req)
			}), "DEADLINE(1m) > RETRY(forever, waitDuration:5s)", reboundhttp.WithResume())
			began, limit := time.Now(), time.Minute
			resp, err := c.Get("http://files.test")
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if closes {
				limit = 42 * time.Second
				time.AfterFunc(limit-time.Since(began), func() { _ = resp.Body.Close() })
			}
			if got, err := io.ReadAll(resp.Body); len(got) != 20 || err == nil || time.Since(began) > limit {
				t.Errorf("closes %v: %q, %v after %v", closes, got, err, time.Since(began))
			}
		})
	}
}
