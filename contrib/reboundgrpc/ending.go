package reboundgrpc

import (
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// outcomeKey is the trailer in which a guarded server says what became of a call that failed.
const outcomeKey = "rebound-outcome"

// The values of that trailer.
const (
	outcomeRefused = "refused" // the handler did not run
	outcomeFailed  = "failed"  // the handler ran, and the status is its answer
	outcomeUnknown = "unknown" // the handler does not know whether its own write took effect
)

// transportCodes are those that gRPC itself gives to a call whose answer it has lost.
var transportCodes = []codes.Code{codes.Unavailable, codes.Internal, codes.Unknown, codes.ResourceExhausted}

// Neither grpc-go nor a proxy has a type for the statuses that it makes up, so these are parts of their messages.
var (
	// The other side turned the stream away unread. grpc-go resends such a stream once by itself, and
	// if it then cannot connect, it reports that beside the peer of the first stream.
	turnedAway = []string{
		"RST_STREAM with error code: REFUSED_STREAM",
		"the stream is rejected because server is draining the connection",
		"transport: Error while dialing",
		"unexpected HTTP status code received from server: 429",
	}
	// A message could not be sent. On the client it is the request, and on the server the reply.
	unsendable = []string{
		"grpc: error while marshaling",
		"grpc: error while compressing",
		"grpc: message too large",
		"trying to send message larger than max",
	}
	// The answer was lost on its way, here or at a proxy. The last four are Envoy's.
	answerLost = []string{
		"stream terminated by RST_STREAM",
		"error reading from server",
		"received no response message",
		"upstream request timeout",
		"reset reason: connection termination",
		"reset reason: remote reset",
		"reset reason: protocol error",
	}
)

// An ending is what a client saw of an attempt that failed.
type ending struct {
	err          error
	opened       bool // the attempt got a stream on a connection
	manyRequests bool // it is a client stream, so a message that fails need not be the first
	headers      bool // the server's headers arrived
	trailer      metadata.MD
}

// heard reports whether any of a gRPC answer arrived. A status that comes without headers
// has its content-type in the trailer, so that is never empty.
func (e ending) heard() bool { return e.headers || len(e.trailer) > 0 }

// inDoubt reports whether the attempt left, and got no clear answer.
func (e ending) inDoubt() bool {
	st := status.Convert(e.err)
	outcomes := e.trailer.Get(outcomeKey)
	heard := e.heard()
	switch {
	case !e.opened, slices.Equal(outcomes, []string{outcomeRefused}):
		return false
	case !heard && mentions(st, turnedAway), !heard && !e.manyRequests && mentions(st, unsendable):
		return false
	case slices.Contains(outcomes, outcomeUnknown), cutShort(st.Code()), mentions(st, unsendable), mentions(st, answerLost):
		return true
	case slices.Contains(outcomes, outcomeFailed) && st.Code() == codes.ResourceExhausted:
		return false
	case heard && !e.headers:
		_, forbidden := pushback(e.trailer)
		return forbidden && st.Code() == codes.Unavailable
	}
	return slices.Contains(transportCodes, st.Code())
}

// cutShort reports whether a code says that somebody stopped waiting, which tells nothing of the work.
func cutShort(code codes.Code) bool { return code == codes.DeadlineExceeded || code == codes.Canceled }

func mentions(st *status.Status, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(st.Message(), phrase) })
}
