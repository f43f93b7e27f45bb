package reboundhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundtest"
)

// A trickle yields 512 KB over about 1.6 s, with pauses far below any limit here.
type trickle struct{ sent, inChunk int }

const trickleSize = 512 << 10

func (r *trickle) Read(p []byte) (int, error) {
	if r.sent == trickleSize {
		return 0, io.EOF
	}
	if r.inChunk == 0 {
		time.Sleep(25 * ms)
		r.inChunk = 8 << 10
	}
	n := min(len(p), r.inChunk)
	r.sent, r.inChunk = r.sent+n, r.inChunk-n
	return n, nil
}

func sendTrickle(w http.ResponseWriter, _ *http.Request) {
	for source := new(trickle); ; {
		if _, err := io.CopyN(w, source, 8<<10); err != nil {
			return
		}
		_ = http.NewResponseController(w).Flush()
	}
}

func TestASlowDownloadOutlivesTimeoutButNotDeadline(t *testing.T) {
	onBothProtocols(t, sendTrickle, func(t *testing.T, url string, base http.RoundTripper) {
		if got := newClient(t, base, "DEADLINE(1m) > TIMEOUT(1s) > "+quick).get(url); len(got.body) != trickleSize || got.bodyErr != nil {
			t.Errorf("%d bytes, %v, %v", len(got.body), got.err, got.bodyErr)
		}
		if got := newClient(t, base, "DEADLINE(1s) > TIMEOUT(1m)").get(url); !errors.Is(got.bodyErr, rebound.ErrTimeout) {
			t.Errorf("%d bytes, %v, %v", len(got.body), got.err, got.bodyErr)
		}
	})
}

func TestASteadyUploadOutlivesTimeout(t *testing.T) {
	count := func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, strconv.FormatInt(n, 10))
	}
	onBothProtocols(t, count, func(t *testing.T, url string, base http.RoundTripper) {
		for _, getBody := range []func() (io.ReadCloser, error){nil, func() (io.ReadCloser, error) { return io.NopCloser(new(trickle)), nil }} {
			req := request(t, "POST", url, new(trickle))
			req.GetBody = getBody
			if got := newClient(t, base, "TIMEOUT(1s)").do(req); got.body != strconv.Itoa(trickleSize) {
				t.Error(got)
			}
		}
	})
}

func TestSilenceBeforeTheHeadersIsRetried(t *testing.T) {
	onBothProtocols(t, reply{Fault: reboundtest.Stall}.ServeHTTP, func(t *testing.T, url string, base http.RoundTripper) {
		c := newClient(t, base, "TIMEOUT(100ms) > "+quick)
		err := c.get(url).err
		if !errors.Is(err, rebound.ErrTimeout) || !os.IsTimeout(err) || len(c.seen(rebound.EventTimeout)) != 3 {
			t.Error(err)
		}
		c = newClient(t, base, quick+" > DEADLINE(100ms)")
		if err := c.get(url).err; !errors.Is(err, rebound.ErrTimeout) || c.attempts() != 3 {
			t.Error(err)
		}
		source, _ := io.Pipe() // an upload that never produces anything
		if err := newClient(t, base, "TIMEOUT(100ms) > "+quick).do(request(t, "PUT", url, source)).err; !errors.Is(err, rebound.ErrTimeout) {
			t.Error(err)
		}
		c = newClient(t, base, quick)
		c.Timeout = 100 * ms
		if err := c.get(url).err; !os.IsTimeout(err) || c.attempts() != 1 {
			t.Errorf("%d attempts: %v", c.attempts(), err)
		}
	})
}

func TestIdleBoundsABlockedReadOnly(t *testing.T) {
	onBothProtocols(t, reply{Body: "abcd", Fault: reboundtest.StallBody}.ServeHTTP, func(t *testing.T, url string, base http.RoundTripper) {
		resp, err := newClient(t, base, "TIMEOUT(1m, idle:200ms)").Do(request(t, "GET", url, nil))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		time.Sleep(400 * ms) // a caller who is slow to read is no silence of the server's
		if resp.Request.Context().Err() != nil {
			t.Error("the context ended with no read blocked")
		}
		if body, err := io.ReadAll(resp.Body); string(body) != "ab" || !errors.Is(err, rebound.ErrTimeout) {
			t.Errorf("%q, %v", body, err)
		}
	})
}

func TestTheAttemptsContextEndsWithTheBody(t *testing.T) {
	server := scripted(t)
	for _, line := range []string{"TIMEOUT(1m)", "DEADLINE(1m)"} {
		for name, end := range map[string]func(io.ReadCloser){
			"read":   func(body io.ReadCloser) { _, _ = io.ReadAll(body) },
			"closed": func(body io.ReadCloser) { _ = body.Close() },
		} {
			resp, err := newClient(t, nil, line).Do(request(t, "GET", server.URL, nil))
			if err != nil {
				t.Fatal(err)
			}
			ctx := resp.Request.Context()
			before := ctx.Err()
			if end(resp.Body); before != nil || !errors.Is(ctx.Err(), context.Canceled) {
				t.Errorf("%s, %s: %v before and %v after", line, name, before, ctx.Err())
			}
			_ = resp.Body.Close()
		}
	}
}

func TestAnUpgradedConnectionIsWritableAndHasNoIdleLimit(t *testing.T) {
	t.Parallel()
	url, base := start(t, false, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		time.Sleep(200 * ms)
		_, _ = io.Copy(conn, conn)
	})
	req := request(t, "GET", url, nil)
	req.Header = header("Connection", "Upgrade", "Upgrade", "websocket")
	resp, err := newClient(t, base, "DEADLINE(2s) > TIMEOUT(1m, idle:50ms)").Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	_, _ = io.WriteString(resp.Body.(io.Writer), "ping")
	if echoed, err := io.ReadAll(resp.Body); string(echoed) != "ping" || !errors.Is(err, rebound.ErrTimeout) {
		t.Errorf("%q, %v", echoed, err)
	}
}
