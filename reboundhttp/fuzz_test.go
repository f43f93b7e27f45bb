package reboundhttp_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

// inPieces gives at most size bytes at a time.
type inPieces struct {
	io.Reader
	size int
}

func (r inPieces) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), r.size)]) }

// judgeStream serves the same event stream to each attempt, and returns what the policy made of it.
func judgeStream(t *testing.T, events string, pieceSize int) (attempts int, failure string) {
	c := newClient(t, roundTripFunc(func(req *http.Request) (*http.Response, error) {
		body := io.NopCloser(inPieces{strings.NewReader(events), pieceSize})
		return &http.Response{StatusCode: http.StatusOK, Header: header("Content-Type", "text/event-stream"), ContentLength: -1, Body: body, Request: req}, nil
	}), "RETRY(2, waitDuration:0)", reboundhttp.WithEventStreams())
	if got := c.get("http://127.0.0.1/"); got != (answer{status: http.StatusOK, body: events}) {
		t.Fatalf("in pieces of %d, the caller got %+v", pieceSize, got)
	}
	calls := c.seen(rebound.EventCall)
	if len(calls) != 1 {
		t.Fatalf("the call ended %d times", len(calls))
	}
	return c.attempts(), fmt.Sprint(calls[0].Err)
}

// The caller gets a stream once and whole. The verdict depends neither on where the stream is split nor on how its
// lines end, and a stream that has delivered an event is never retried.
func FuzzEventStream(f *testing.F) {
	f.Add("data: hello\n\n", uint8(0))
	f.Add(": hi\r\n\r\nevent: ping\r\n\r\nevent: error\r\ndata: {\"error\":{\"type\":\"overloaded_error\"}}\r\n\r\n", uint8(2))
	f.Add("\uFEFFid: 1\r\rdata: {\"error\":\rdata: {\"code\":429}}\r\r", uint8(1))
	f.Add("event: response.failed\ndata: {\"response\":{\"error\":{\"code\":\"invalid_prompt\"}}}\n\ndata: cut", uint8(7))
	f.Add("data: {\"jsonrpc\":\"2.0\",\"error\":{\"code\":503}}\n\n", uint8(30))
	f.Fuzz(func(t *testing.T, events string, piece uint8) {
		if len(events) > 16<<10 { // a longer one may be let through before its first event
			t.Skip()
		}
		attempts, failure := judgeStream(t, events, len(events)+1)
		plain := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(events)
		for _, same := range []string{events, plain, strings.ReplaceAll(plain, "\n", "\r\n")} {
			if n, text := judgeStream(t, same, int(piece)+1); n != attempts || text != failure {
				t.Errorf("%d attempts and %q, but for %q in pieces, %d and %q", attempts, failure, same, n, text)
			}
		}
		if n, _ := judgeStream(t, "data: first\n\n"+events, int(piece)+1); n != 1 {
			t.Errorf("%d attempts at a stream that began well", n)
		}
	})
}

// Whatever a server says of its ranges and versions, a download is a prefix of its first version, and is whole unless it fails.
func FuzzResumedDownload(f *testing.F) {
	const content, old = "abcdefghijklmnopqrstuvwxyz", "Mon, 01 Jan 1990 00:00:00 GMT"
	f.Add(`"v1"`, `"v1"`, "", "", "bytes 10-25/26", uint8(0), uint8(10), true)
	f.Add(`"v1"`, `"v2"`, "", "", "bytes 10-25/26", uint8(0), uint8(10), true)
	f.Add(`W/"v1"`, `W/"v1"`, old, old, "bytes 10-25/*", uint8(0), uint8(10), false)
	f.Add("", "", old, old, "Bytes 4-19/*", uint8(0), uint8(10), false)
	f.Add(`"v1"`, `"v1"`, "", "", "", uint8(1), uint8(3), false)
	f.Add(`"v1"`, `"v1"`, "", "", "bytes */26", uint8(2), uint8(26), false)
	f.Add(`"v1"`, `"v1"`, "", "", "bytes 9-9223372036854775807/*", uint8(0), uint8(10), true)
	f.Add("", `"v1"`, old, old, "bytes 0-10/*", uint8(0), uint8(10), false)
	numbers := regexp.MustCompile(`\d+`)
	f.Fuzz(func(t *testing.T, tag, laterTag, modified, laterModified, contentRange string, status, cut uint8, hasLength bool) {
		// The server's words may be garbled, but it does not lie: it sends the bytes that its numbers name, and names no other size.
		code := []int{http.StatusPartialContent, http.StatusOK, http.StatusRequestedRangeNotSatisfiable}[status%3]
		later, named := content, []int{}
		// Nor does it keep a strong validator when the content changes. An ETag that only a later response has proves nothing.
		if tag != "" && tag != laterTag || tag == "" && modified != laterModified || strings.HasPrefix(tag, "W/") {
			later = strings.ToUpper(content)
		}
		for _, digits := range numbers.FindAllString(contentRange, -1) {
			n, _ := strconv.Atoi(digits) // the largest, if it overflows
			named = append(named, n)
		}
		if len(named)%2 == 1 && named[len(named)-1] != len(content) {
			t.Skip()
		}
		if code == http.StatusPartialContent && len(named) > 1 {
			from := min(named[0], len(content))
			later = later[from:max(from, min(named[1], len(content)-1)+1)]
		}
		synctest.Test(t, func(t *testing.T) {
			requests := 0
			c := newClient(t, roundTripFunc(func(req *http.Request) (*http.Response, error) {
				resp := &http.Response{StatusCode: code, ContentLength: -1, Request: req, Body: io.NopCloser(strings.NewReader(later))}
				resp.Header = header("ETag", laterTag, "Last-Modified", laterModified, "Content-Range", contentRange)
				length := len(later)
				if requests++; requests == 1 {
					resp.StatusCode, resp.Header = http.StatusOK, header("ETag", tag, "Last-Modified", modified, "Date", time.Now().UTC().Format(http.TimeFormat))
					resp.Body = io.NopCloser(io.MultiReader(strings.NewReader(content[:int(cut)%(len(content)+1)]), iotest.ErrReader(io.ErrUnexpectedEOF)))
					length = len(content)
				}
				if hasLength {
					resp.ContentLength = int64(length)
				}
				return resp, nil
			}), quick, reboundhttp.WithResume())
			got := c.get("http://127.0.0.1/")
			if !strings.HasPrefix(content, got.body) || cmp.Or(got.err, got.bodyErr) == nil && got.body != content || requests > 10 {
				t.Errorf("%+v after %d requests", got, requests)
			}
		})
	})
}

// A caller's headers can shorten a handler's time only to what they say, and never lengthen it. They
// set no priority unless the guard was told to believe them.
func FuzzHeadersFromACaller(f *testing.F) {
	f.Add("250", "100", "", "critical")
	f.Add("4294967295", "0", "30", "LOW")
	f.Add("-1", "1e3", "99999999999999999999", "normal, high")
	f.Add("0", "", "0", "")
	f.Fuzz(func(t *testing.T, timeout, patience, envoy, priority string) {
		want := time.Minute
		if n, err := strconv.ParseUint(timeout, 10, 32); err == nil {
			want = min(want, time.Duration(n)*ms)
		}
		if n, err := strconv.ParseUint(envoy, 10, 32); err == nil && n > 0 {
			if patient, err := strconv.ParseUint(patience, 10, 32); err != nil || patient == 0 || n < patient { // or else the caller leaves first
				want = min(want, time.Duration(n)*ms)
			}
		}
		req := httptest.NewRequest(http.MethodGet, "/", nil)
		req.Header = header("Rebound-Timeout", timeout, "Rebound-Patience", patience, "X-Envoy-Expected-Rq-Timeout-Ms", envoy, "Rebound-Priority", priority)
		if believed := reboundhttp.PriorityHeader(req); believed != rebound.Normal && believed.String() != strings.ToLower(priority) {
			t.Errorf("it reads the priority as %v", believed)
		}
		synctest.Test(t, func(t *testing.T) {
			guard, err := reboundhttp.Middleware(rebound.MustParse("TIMEOUT(1m)"))
			if err != nil {
				t.Fatal(err)
			}
			w, began := httptest.NewRecorder(), time.Now()
			guard(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
				if got := rebound.PriorityOf(req.Context()); got != rebound.Normal {
					t.Errorf("the priority is %v", got)
				}
				<-req.Context().Done()
			})).ServeHTTP(w, req)
			if took := time.Since(began); took != want || w.Code < 500 {
				t.Errorf("status %d after %v, want a failure after %v", w.Code, took, want)
			}
		})
	})
}

// What a client writes in X-Forwarded-For has no say in its key, and a key is always an address or a /64.
func FuzzForwardedFor(f *testing.F) {
	f.Add("10.0.0.1, 10.0.0.2", "192.0.2.7:443")
	f.Add(",,", "[2001:db8::1%eth0]:80")
	f.Add("", "::ffff:192.0.2.7")
	f.Fuzz(func(t *testing.T, forged, appended string) {
		keyOf := func(values ...string) string {
			return reboundhttp.ForwardedFor(1)(&http.Request{RemoteAddr: "127.0.0.1:9", Header: http.Header{"X-Forwarded-For": values}})
		}
		key := keyOf(appended)
		if keyOf(forged+", "+appended) != key || keyOf(forged, appended) != key {
			t.Errorf("the client changed its key from %q", key)
		}
		addr, _ := netip.ParseAddr(key)
		if prefix, _ := netip.ParsePrefix(key); !addr.Is4() && (prefix.Bits() != 64 || prefix != prefix.Masked()) {
			t.Errorf("the key is %q", key)
		}
	})
}
