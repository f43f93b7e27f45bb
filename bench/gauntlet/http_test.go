package gauntlet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rebound-go/rebound/reboundhttp"
)

// recycleEvery is how many requests a server takes before it ends a connection.
const recycleEvery = 50

func callOf(req *http.Request) int {
	id, _ := strconv.Atoi(req.URL.Path[1:])
	return id
}

func (t *trial) openHTTP() sender {
	var protocols http.Protocols
	protocols.SetHTTP1(t.way == viaHTTP1)
	protocols.SetUnencryptedHTTP2(t.way != viaHTTP1)
	listener, dial := t.listen()
	server := &http.Server{
		Handler: t.httpHandler(), Protocols: &protocols, ErrorLog: log.New(io.Discard, "", 0),
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 100_000},
	}
	go func() { _ = server.Serve(listener) }()
	base := &http.Transport{
		Protocols: &protocols, MaxIdleConnsPerHost: 100,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}
	t.Cleanup(func() {
		_ = server.Close()
		base.CloseIdleConnections()
	})
	client := &http.Client{Transport: t.httpTransport(base)}
	return func(ctx context.Context, id int) error { return t.sendHTTP(ctx, client, id) }
}

func (t *trial) httpTransport(base http.RoundTripper) http.RoundTripper {
	switch {
	case t.way.server || t.policy == none:
		return base
	case t.policy.peer != nil:
		return t.policy.peer.transport(base)
	case t.keyed:
		return reboundhttp.NewTransport(base, t.rebound(), reboundhttp.WithKey(t.clientOfRequest))
	}
	return reboundhttp.NewTransport(base, t.rebound())
}

func (t *trial) clientOfRequest(req *http.Request) string { return t.client(callOf(req)) }

func (t *trial) sendHTTP(ctx context.Context, client *http.Client, id int) error {
	c, method, body := t.calls[id], http.MethodGet, io.Reader(nil)
	switch c.shape {
	case write:
		method, body = http.MethodPost, strings.NewReader("order")
	case upload:
		reader, writer := io.Pipe()
		defer func() { _ = reader.Close() }()
		go func() { writer.CloseWithError(produce(ctx, c, func() error { return writePiece(writer) })) }()
		method, body = http.MethodPost, reader
	default:
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1/"+strconv.Itoa(id), body)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	got, err := io.Copy(io.Discard, resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode != http.StatusOK:
		return errors.New(resp.Status)
	case int(got) != max(c.pieces, 1):
		return fmt.Errorf("got %d pieces of %d", got, c.pieces)
	}
	return nil
}

func writePiece(w io.Writer) error {
	_, err := io.WriteString(w, ".")
	return err
}

func (t *trial) httpHandler() http.Handler {
	handler := http.Handler(http.HandlerFunc(t.serveHTTP))
	switch {
	case !t.way.server || t.policy == none:
	case t.policy.peer != nil:
		handler = t.policy.peer.middleware(handler)
	default:
		guard, err := reboundhttp.Middleware(t.rebound(), reboundhttp.LimitBy(t.clientOfRequest))
		if err != nil {
			t.Fatal(err)
		}
		handler = guard(handler)
	}
	var requests atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if t.wire == recycled && requests.Add(1)%recycleEvery == 0 {
			w.Header().Set("Connection", "close") // in HTTP/2, a graceful GOAWAY
		}
		handler.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), idKey{}, callOf(req))))
	})
}

func (t *trial) serveHTTP(w http.ResponseWriter, req *http.Request) {
	ctx, c := req.Context(), t.calls[callOf(req)]
	switch t.receive(ctx, callOf(req)) {
	case failed:
		w.WriteHeader(http.StatusServiceUnavailable)
	case throttled:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	case hung:
	case served:
		switch c.shape {
		case upload:
			if body, err := io.ReadAll(req.Body); err == nil {
				_, _ = w.Write(body)
			}
		case stream:
			flush := http.NewResponseController(w).Flush
			_ = flush()
			_ = produce(ctx, c, func() error { return errors.Join(writePiece(w), flush()) })
		default:
			_ = produce(ctx, c, func() error { return writePiece(w) })
		}
	}
}
