package reboundhttp_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rebound-go/rebound"
)

// behindProxy returns a base whose proxy answers every CONNECT with the given status, and the count of those.
func behindProxy(t *testing.T, status string) (*http.Transport, *atomic.Int32) {
	var connects atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		connects.Add(1)
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 "+status+"\r\n\r\n")
		_ = conn.Close()
	}))
	t.Cleanup(proxy.Close)
	address, _ := url.Parse(proxy.URL)
	return &http.Transport{Proxy: http.ProxyURL(address)}, &connects
}

// A wrappingBase hides a transport, as one for tracing or for tokens does.
type wrappingBase struct{ inner http.RoundTripper }

func (b wrappingBase) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.inner.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("wrapped: %w", err)
	}
	return resp, nil
}

func throughTunnel(c *client, method string) error {
	req, _ := http.NewRequest(method, "https://127.0.0.1:1/", nil)
	resp, err := c.Do(req)
	if err == nil {
		_ = resp.Body.Close()
	}
	return err
}

func TestAProxysPassingFailureIsRetriedInAnyWords(t *testing.T) {
	for status, want := range map[string]struct{ direct, wrapped int32 }{
		"429 Too Many Requests":             {3, 3},
		"429 Slow Down":                     {3, 3},
		"502 Proxy Error":                   {3, 3},
		"502 Tunnel Connection Failed":      {3, 3},
		"502 bad gateway":                   {3, 3},
		"503 Connect failed":                {3, 3},
		"504 Gateway Time-out":              {3, 3},
		"503 Bitte warten":                  {3, 1},
		"503 ":                              {3, 1},
		"503":                               {3, 1},
		"403 Forbidden":                     {1, 1},
		"403 Tunnel Forbidden":              {1, 1},
		"405 Method Not Allowed":            {1, 1},
		"407 Proxy Authentication Required": {1, 1},
	} {
		for _, method := range []string{"GET", "POST"} {
			base, connects := behindProxy(t, status)
			err := throughTunnel(newClient(t, base, quick), method)
			direct := connects.Swap(0)
			errWrapped := throughTunnel(newClient(t, wrappingBase{base}, quick), method)
			if direct != want.direct || connects.Load() != want.wrapped || errors.Is(errors.Join(err, errWrapped), rebound.ErrOutcomeUnknown) {
				t.Errorf("%q, %s: %d and %d attempts: %v; %v", status, method, direct, connects.Load(), err, errWrapped)
			}
		}
	}
}

func TestAProxysThrottlingOrDenialOpensNoBreaker(t *testing.T) {
	for status, opens := range map[string]bool{"503 Connect failed": true, "429 Too Many Requests": false, "403 Forbidden": false} {
		base, _ := behindProxy(t, status)
		c := newClient(t, base, "CB(50%, wait:1m)")
		var err error
		for range 10 {
			err = throughTunnel(c, "GET")
		}
		if errors.Is(err, rebound.ErrOpen) != opens {
			t.Errorf("%s: %v", status, err)
		}
	}
}

func TestAnErrorInChoosingTheProxyIsNotRetried(t *testing.T) {
	c := newClient(t, &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return nil, errors.New("no script") }}, quick)
	if err := throughTunnel(c, "GET"); err == nil || !strings.Contains(err.Error(), "no script") || len(c.seen(rebound.EventRetry)) != 0 {
		t.Error(err)
	}
}
