package proxy

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/rebound-go/rebound/internal/words"
)

const (
	watchInterval = time.Second
	// idleTime is longer than clients and balancers keep a connection, so that they close it, and lose no request to that.
	idleTime = 15 * time.Minute
	// cutTime is for the requests that outlast the drain to tell their clients.
	cutTime = time.Second
)

var errDrained = errors.New("the proxy is stopping")

// Check returns an error if the proxy would forward to itself from this listener.
func (p *Proxy) Check(listener net.Listener) error {
	if own, ok := listener.Addr().(*net.TCPAddr); ok && p.upstreams.loopsTo(own) {
		return errors.New("an --upstream is the proxy's own address, so requests would go round for ever")
	}
	return nil
}

// Serve takes requests until ctx ends, and then lets those under way finish, until Drain has passed or hurry ends.
// The admin listener is nil unless the Config has Admin.
func (p *Proxy) Serve(ctx, hurry context.Context, listener, admin net.Listener) error {
	defer p.close()
	requests, cut := context.WithCancelCause(context.Background())
	defer cut(errDrained)
	if p.policies.profiles != nil {
		go p.policies.watch(requests, p.messages)
	}
	failed := make(chan error, 2)
	if admin != nil {
		server := p.newServer(requests, p.adminHandler())
		defer func() { _ = server.Close() }()
		go func() { failed <- server.Serve(admin) }()
	}
	server := p.newServer(requests, p)
	defer func() { _ = server.Close() }()
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	if active := p.active.Load(); active > 0 {
		p.messages.say("waiting up to %s for the requests under way: %d", words.Duration(p.config.Drain), active)
	}
	if !p.drain(hurry, server, p.config.Drain) {
		p.messages.say("cutting the requests still under way: %d", p.active.Load())
		cut(errDrained)
		p.drain(context.Background(), server, cutTime)
	}
	return nil
}

func (p *Proxy) newServer(requests context.Context, handler http.Handler) *http.Server {
	speaks := new(http.Protocols)
	speaks.SetHTTP1(true)
	speaks.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         speaks,
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: p.config.ClientTimeout},
		MaxHeaderBytes:    p.config.MaxHeaderBytes,
		ReadHeaderTimeout: p.config.ClientTimeout,
		IdleTimeout:       idleTime,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ErrorLog:          log.New(p.messages, "", 0),
	}
}

// drain reports whether every request ended in time. Shutdown alone does not wait for upgraded connections.
func (p *Proxy) drain(ctx context.Context, server *http.Server, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = server.Shutdown(ctx)
	for p.active.Load() > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return p.active.Load() == 0
}

func (p *Proxy) close() {
	if p.accessLog != nil {
		p.accessLog.close()
	}
	p.messages.lines.close()
}
