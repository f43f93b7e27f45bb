package reboundgrpc

import (
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound/driver"
)

// outcomeKey is the trailer in which a guarded server says what became of a call that failed.
const outcomeKey = "rebound-outcome"

// The values of that trailer.
const (
	outcomeRefused = "refused" // the handler did not run
	outcomeFailed  = "failed"  // the handler ran, and the status is its answer
	outcomeUnknown = "unknown" // the handler does not know whether its own write took effect
	outcomeSpent   = "spent"   // beside failed: the negative pushback is there to save load, and nothing is in doubt
)

// transportCodes are those that gRPC itself gives to a call whose answer it has lost.
var transportCodes = []codes.Code{codes.Unavailable, codes.Internal, codes.Unknown, codes.ResourceExhausted}

const (
	endedUnsent = "the stream ended before the request was sent"
	dialFailed  = "transport: Error while dialing" // grpc-go's words
)

// Neither grpc-go nor a proxy has a type for the statuses that it makes up, so these are parts of their messages.
var (
	// A connection turned the stream away unread.
	refusedStream = []string{
		"RST_STREAM with error code: REFUSED_STREAM",
		"the stream is rejected because server is draining the connection",
		endedUnsent,
	}
	// A connection was going away, and dropped the stream before it had written its headers. These are whole messages.
	orphaned = []string{"the connection is draining", "transport is closing"}
	// No server got the stream. grpc-go resends a refused one by itself, and if it then cannot
	// connect, it reports that beside the peer of the first.
	turnedAway = []string{
		dialFailed,
		"unexpected HTTP status code received from server: 429",
	}
	// The server had said that it would close the connection, as MaxConnectionAge has it do, and the call outlasted that.
	recycled = []string{"received prior goaway: code: NO_ERROR"}
	// A message is past a limit on its size, on either side.
	oversized = []string{
		"message larger than max",
		"message after decompression larger than max",
		"grpc: message too large",
	}
	// The request's metadata or options are such that it cannot be sent.
	malformed = []string{
		"there is an empty key in the header",
		"contains illegal characters not in",
		"contains value with non-printable ASCII characters",
		"header list size to send violates the maximum size",
		"grpc: Compressor is not installed",
	}
	// A message could not be sent. On the client it is the request, and on the server the reply.
	unsendable = []string{
		"grpc: error while marshaling",
		"grpc: error while compressing",
		"grpc: message too large",
		"trying to send message larger than max",
	}
	// The answer was lost on its way, here or at a hop that has passed the status on.
	answerLost = []string{
		"stream terminated by RST_STREAM",
		"error reading from server",
		"received no response message",
		"keepalive ping failed",
		"closing transport due to",
	}
)

// An ending is what a client saw of an attempt that failed.
type ending struct {
	err          error
	opened       bool // the attempt got a stream on a connection
	manyRequests bool // it is a client stream, so a message that fails need not be the first
	headers      bool // the server's headers arrived
	timedOut     bool // it is a stream that TIMEOUT ended
	mayLast      bool // it is a stream, and running out of time shows only that it is long or quiet
	trailer      metadata.MD
}

// heard reports whether any of a gRPC answer arrived. A status that comes without headers
// has its content-type in the trailer, so that is never empty.
func (e ending) heard() bool { return e.headers || len(e.trailer) > 0 }

// unread reports whether a connection turned the attempt away, and another may well take it.
func (e ending) unread() bool {
	st := status.Convert(e.err)
	return !e.heard() && st.Code() == codes.Unavailable && (mentions(st, refusedStream) || slices.Contains(orphaned, st.Message()))
}

// unconnected reports whether the attempt found no connection, because grpc-go's latest dial had failed.
func (e ending) unconnected() bool {
	st := status.Convert(e.err)
	return !e.heard() && st.Code() == codes.Unavailable &&
		(strings.Contains(st.Message(), dialFailed) || !e.opened && strings.Contains(st.Message(), "connection error"))
}

// unfit reports whether the call is one that no server, however well, could have served.
func (e ending) unfit() bool {
	st := status.Convert(e.err)
	switch st.Code() {
	case codes.ResourceExhausted:
		return mentions(st, oversized)
	case codes.Internal: // after the headers, only a client stream has anything left to encode
		return !e.opened && mentions(st, malformed) || (!e.heard() || e.manyRequests && e.headers) && mentions(st, unsendable)
	default:
		return false
	}
}

// judge says whether another attempt might help, and whose trouble it is.
func (e ending) judge(transient bool) *driver.Outcome {
	failure, st := judge(e.err, e.trailer, transient), status.Convert(e.err)
	switch {
	case e.unfit():
		failure.Helps, failure.Trouble = nil, driver.Ours
	case e.mayLast && st.Code() == codes.DeadlineExceeded, len(e.trailer) == 0 && mentions(st, recycled):
		failure.Trouble = driver.Ours
	}
	return failure
}

// inDoubt reports whether the attempt left, and got no clear answer.
func (e ending) inDoubt() bool {
	st := status.Convert(e.err)
	outcomes := e.trailer.Get(outcomeKey)
	heard := e.heard()
	switch {
	case !e.opened, slices.Equal(outcomes, []string{outcomeRefused}):
		return false
	case e.unread(), !heard && mentions(st, turnedAway), !heard && !e.manyRequests && mentions(st, unsendable):
		return false
	case slices.Contains(outcomes, outcomeUnknown), cutShort(st.Code()), mentions(st, unsendable), mentions(st, answerLost), e.lostAtProxy():
		return true
	case slices.Contains(outcomes, outcomeFailed) && st.Code() == codes.ResourceExhausted && !mentions(st, oversized):
		return false
	case heard && !e.headers:
		return st.Code() == codes.Unavailable && e.forbiddenUnexplained()
	}
	return slices.Contains(transportCodes, st.Code())
}

// forbiddenUnexplained reports whether a retry is forbidden for a reason that may be a write. Each guard
// that forbids one only to save load adds one value to the pushback, and says so.
func (e ending) forbiddenUnexplained() bool {
	explained := 0
	for _, outcome := range e.trailer.Get(outcomeKey) {
		if outcome == outcomeSpent {
			explained++
		}
	}
	_, forbidden := pushback(e.trailer)
	return forbidden && len(e.trailer.Get(pushbackKey)) > explained
}

// cutShort reports whether a code says that somebody stopped waiting, which tells nothing of the work.
func cutShort(code codes.Code) bool { return code == codes.DeadlineExceeded || code == codes.Canceled }

func mentions(st *status.Status, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(st.Message(), phrase) })
}
