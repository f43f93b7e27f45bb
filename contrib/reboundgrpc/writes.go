package reboundgrpc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// Idempotent names methods that may be sent again although the server may have carried
// them out, such as "/shop.Orders/Get". A name that ends in a slash covers all beneath it.
func Idempotent(methods ...string) ClientOption {
	return func(c *client) { c.idempotent = append(c.idempotent, methods...) }
}

// isIdempotent reports whether the caller or the method's .proto says that it may run twice.
func (r *rpc) isIdempotent() bool {
	listed := func(name string) bool {
		return name == r.method || strings.HasSuffix(name, "/") && strings.HasPrefix(r.method, name)
	}
	if slices.ContainsFunc(r.idempotent, listed) {
		return true
	}
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(r.method, "/"), "/", ".")))
	if found == nil {
		return false
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

func hasKey(ctx context.Context) bool {
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	keys := outgoing.Get("idempotency-key")
	return len(keys) > 0 && strings.TrimSpace(keys[0]) != ""
}

// failed judges a client's attempt.
//
// A write in doubt may be resent under its key, or if it was cut short and RETRY lists that code,
// which can mean nothing else. Both leave the call in doubt, so that no policy around it tries again.
func (r *rpc) failed(ctx context.Context, end ending) *driver.Outcome {
	code := status.Code(end.err)
	// Under a key, ABORTED is HTTP's 409: the attempt that is in doubt is still running.
	stillRunning := code == codes.Aborted && r.inDoubt.Load() && hasKey(ctx)
	// With a connection ready, an attempt that got no stream in time was waiting behind our own, for MaxConcurrentStreams.
	queued := code == codes.DeadlineExceeded && !end.opened && (end.timedOut || expired(ctx)) && r.conn.GetState() == connectivity.Ready
	failure := end.judge(stillRunning || queued)
	failure.Err = withEnd(ctx, failure.Err)
	if queued {
		failure.Trouble = driver.Ours
	}
	if !end.inDoubt() || r.isIdempotent() {
		return failure
	}
	r.inDoubt.Store(true)
	failure.Effect = driver.Unknown
	if hasKey(ctx) || cutShort(code) {
		failure.Permits = driver.Always
	} else {
		failure.Err = fmt.Errorf("%w (to allow a resend, see reboundgrpc.Idempotent)", rebound.Unknown(end.err))
	}
	return failure
}

// OutcomeUnknown reports whether err is that of a call that may have been carried out: it
// left, and no clear answer came. A rebound policy around the call does not retry it either.
// It is the same as errors.Is(err, rebound.ErrOutcomeUnknown).
func OutcomeUnknown(err error) bool { return errors.Is(err, rebound.ErrOutcomeUnknown) }
