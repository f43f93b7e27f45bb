package reboundadmin

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strconv"

	"github.com/rebound-go/rebound"
)

// A cause is all that is kept of an error, whose text may hold a secret. From 100 up, it is an HTTP status.
type cause uint16

const (
	otherError cause = iota + 1
	injectedFault
	timeout
	unknownHost
	noConnection
	badCertificate
	brokenConnection
	openBreaker
	rateLimit
	fullBulkhead
	otherStep
)

var causeNames = [...]string{
	otherError: "an error", injectedFault: "an injected fault", timeout: "a timeout", unknownHost: "a failed DNS lookup", noConnection: "no connection",
	badCertificate: "a bad certificate", brokenConnection: "a broken connection",
	openBreaker: "CB", rateLimit: "LIMIT", fullBulkhead: "BULKHEAD", otherStep: "a step",
}

func (c cause) String() string {
	if int(c) < len(causeNames) {
		return causeNames[c]
	}
	return "HTTP " + strconv.Itoa(int(c))
}

func causeOf(e *rebound.Event) cause {
	switch {
	case e.Injected:
		return injectedFault
	case errors.Is(e.Err, context.DeadlineExceeded):
		return timeout
	case e.Status >= 400 && e.Status <= 999:
		return cause(e.Status)
	case holds[*net.DNSError](e.Err):
		return unknownHost
	case holds[*tls.CertificateVerificationError](e.Err):
		return badCertificate
	}
	switch op, isNetwork := errors.AsType[*net.OpError](e.Err); {
	case isNetwork && op.Op == "dial":
		return noConnection
	case isNetwork, errors.Is(e.Err, io.EOF), errors.Is(e.Err, io.ErrUnexpectedEOF):
		return brokenConnection
	}
	return otherError
}

func holds[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func refusalOf(err error) cause {
	switch {
	case errors.Is(err, rebound.ErrOpen):
		return openBreaker
	case errors.Is(err, rebound.ErrRateLimited):
		return rateLimit
	case errors.Is(err, rebound.ErrBulkheadFull):
		return fullBulkhead
	}
	return otherStep
}
