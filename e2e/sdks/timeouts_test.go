package sdks

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

// A pipeListener is a network in memory, over which a bubble's clock can run.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l *pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l.conns <- far
	return near, nil
}

// stallTwice serves every request of the default transport. It leaves the first two unanswered.
func stallTwice(t *testing.T) *atomic.Int32 {
	var requests atomic.Int32
	listener := &pipeListener{make(chan net.Conn), make(chan struct{})}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if requests.Add(1) <= 2 {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, made.Body)
	})}
	go func() { _ = server.Serve(listener) }()
	usual := http.DefaultTransport
	http.DefaultTransport, asWritten = &http.Transport{DialContext: listener.dial}, true
	t.Cleanup(func() {
		http.DefaultTransport, asWritten = usual, false
		_ = server.Close()
	})
	return &requests
}

// mock is where the SDKs are pointed. Nothing dials it.
const mock = "http://127.0.0.1:1"

func TestEachRecipeAsWrittenRetriesAttemptsThatTimeOut(t *testing.T) {
	for name, limit := range map[string]time.Duration{"OpenAI": 10 * time.Minute, "an Anthropic message": 10 * time.Minute, "Stripe": 80 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			requests, began := stallTwice(t), time.Now()
			err := sdkCalls[name](t.Context(), mock, false)
			if took := time.Since(began); err != nil || requests.Load() != 3 || took < 2*limit || took > 2*limit+2*time.Second {
				t.Errorf("%s: %d requests in %v: %v", name, requests.Load(), took, err)
			}
		})
	}
}

func TestAnthropicsOwnTimeoutWouldEndTheCallAtTheFirstAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := stallTwice(t)
		client, repeatable := anthropicAt(mock, false)
		_, err := client.Messages.New(t.Context(), anthropic.MessageNewParams{Model: "m", MaxTokens: 10}, repeatable, option.WithRequestTimeout(0))
		if err == nil || requests.Load() != 1 {
			t.Errorf("%d requests: %v", requests.Load(), err)
		}
	})
}
