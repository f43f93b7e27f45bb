package reboundhttp

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
)

// errorKind is what a base transport's error says about trying again.
type errorKind uint8

const (
	transient errorKind = iota // the network or the server failed, and may recover
	lasting                    // the host is unknown or cannot be trusted
	malformed                  // net/http would not send the request
	local                      // the caller's doing, or an error that is not known here
)

// net/http gives these errors no exported type.
var (
	malformedTexts = []string{
		"unsupported protocol scheme", "net/http: invalid ", "http: no Host in request URL", "http: nil Request.",
	}
	transientTexts = []string{
		"http: server closed idle connection", "transport connection broken: malformed", "stream error: stream ID",
		"connection error: ", "http2: server sent GOAWAY", "http2: Transport received", "http2: Transport: cannot retry",
		"http2: client connection lost", "http2: client conn ", "http2: no cached connection", "net/http: cannot rewind body",
	}
)

func kindOf(err error) errorKind {
	if isLasting(err) {
		return lasting
	}
	// This is copying the body to the connection, and either side may have failed.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "readfrom" && !is[*os.SyscallError](op.Err) {
		return kindOf(op.Err)
	}
	text := err.Error()
	switch {
	case errors.Is(err, context.Canceled):
		return local
	case is[*net.OpError](err), is[*net.DNSError](err), isTimeout(err),
		errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, net.ErrClosed),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.EPIPE),
		anyOf(text, transientTexts, strings.Contains):
		return transient
	case anyOf(text, malformedTexts, strings.HasPrefix):
		return malformed
	}
	return local
}

func isLasting(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsNotFound
	}
	// A TLS alert, such as the server refusing the client's certificate.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return !strings.HasSuffix(op.Error(), "internal error")
	}
	return is[*tls.CertificateVerificationError](err) || is[tls.RecordHeaderError](err) || is[*net.AddrError](err)
}

func isDialError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

type timeoutError interface {
	error
	Timeout() bool
}

func isTimeout(err error) bool {
	t, ok := errors.AsType[timeoutError](err)
	return ok && t.Timeout()
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func anyOf(text string, known []string, matches func(text, known string) bool) bool {
	for _, k := range known {
		if matches(text, k) {
			return true
		}
	}
	return false
}
