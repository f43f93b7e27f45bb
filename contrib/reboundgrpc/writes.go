package reboundgrpc

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/spec"
)

// Idempotent names methods that may be sent again although the server may have carried
// them out, such as "/shop.Orders/Get". A name that ends in a slash covers all beneath it.
func Idempotent(methods ...string) ClientOption {
	return func(c *client) { c.idempotent = append(c.idempotent, methods...) }
}

// repeatable reports whether the caller or the method's .proto says that it may run twice.
func (r *rpc) repeatable(ctx context.Context) bool {
	listed := func(name string) bool {
		return name == r.method || strings.HasSuffix(name, "/") && strings.HasPrefix(r.method, name)
	}
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	if keys := outgoing.Get("idempotency-key"); len(keys) > 0 && strings.TrimSpace(keys[0]) != "" || slices.ContainsFunc(r.idempotent, listed) {
		return true
	}
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(r.method, "/"), "/", ".")))
	if found == nil {
		return false
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

// failed judges a client's attempt. It is in doubt if it left, and the answer was not a status alone.
//
// grpc-go also reports a connection that broke in mid-call as UNAVAILABLE, and by then the server
// may have acted. A status alone comes with no headers, and a trailer that has its content-type.
func (r *rpc) failed(ctx context.Context, err error, sent bool, header, trailer metadata.MD) *adapter.Verdict {
	v := judge(err, trailer)
	_, forbidden := pushback(trailer)
	inDoubt := sent && (header != nil || len(trailer) == 0 || forbidden)
	if status.Code(err) != codes.Unavailable || !inDoubt || r.repeatable(ctx) {
		return v
	}
	wanted := v.Retry
	v.InDoubt = true
	v.Err, v.Retry = &unknownOutcome{statusError{err, status.Convert(err)}}, func(step *spec.Step) adapter.Advice {
		if wanted(step) == adapter.Again {
			return adapter.Unsafe
		}
		return adapter.Stop
	}
	return v
}

// OutcomeUnknown reports whether err is that of a call that may have been carried out: it
// left, and no clear answer came. A rebound policy around the call does not retry it either.
func OutcomeUnknown(err error) bool {
	_, found := errors.AsType[*unknownOutcome](err)
	return found
}

type unknownOutcome struct{ statusError }


func (e *unknownOutcome) Error() string {
	return e.error.Error() + adapter.OutcomeUnknown + "the call may have been carried out (to allow a resend, see reboundgrpc.Idempotent)"
}
