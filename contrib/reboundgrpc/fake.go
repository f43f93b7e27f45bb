package reboundgrpc

import (
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound/driver"
)

// codeOfStatus reverses the HTTP mappings of google.rpc.Code. Where several codes share a status, it has the
// most general. 502 is not among them, and is as in gRPC's "HTTP to gRPC Status Code Mapping".
var codeOfStatus = map[int]codes.Code{
	0:                              codes.Unavailable, // the other side cannot be reached
	http.StatusBadRequest:          codes.InvalidArgument,
	http.StatusUnauthorized:        codes.Unauthenticated,
	http.StatusForbidden:           codes.PermissionDenied,
	http.StatusNotFound:            codes.NotFound,
	http.StatusConflict:            codes.Aborted,
	http.StatusTooManyRequests:     codes.ResourceExhausted,
	499:                            codes.Canceled,
	http.StatusInternalServerError: codes.Internal,
	http.StatusNotImplemented:      codes.Unimplemented,
	http.StatusBadGateway:          codes.Unavailable,
	http.StatusServiceUnavailable:  codes.Unavailable,
	http.StatusGatewayTimeout:      codes.DeadlineExceeded,
}

// injected is the failure that a FAULT gives for an HTTP status.
func injected(httpStatus int) *driver.Outcome {
	code, known := codeOfStatus[httpStatus]
	if !known {
		code = codes.Unknown
	}
	return judge(status.Error(code, "injected by FAULT"), nil, false)
}

// Fake implements driver.Faker, for unary calls and streams.
func (*rpc) Fake(_ any, httpStatus int, _ *driver.Rules) (any, *driver.Outcome) {
	return nil, injected(httpStatus)
}

// Fake answers in the handler's place.
func (*handler) Fake(_ any, httpStatus int, _ *driver.Rules) (any, *driver.Outcome) {
	return nil, injected(httpStatus)
}
