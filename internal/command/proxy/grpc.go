package proxy

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

const (
	grpcUnknown           = 2
	grpcDeadlineExceeded  = 4
	grpcResourceExhausted = 8
	grpcInternal          = 13
	grpcUnavailable       = 14

	grpcStatus   = "Grpc-Status"
	grpcPushback = "Grpc-Retry-Pushback-Ms"
	neverRetry   = "-1" // as a pushback
)

func isGRPC(req *http.Request) bool {
	if req.ProtoMajor != 2 {
		return false
	}
	rest, found := strings.CutPrefix(req.Header.Get("Content-Type"), "application/grpc")
	return found && !strings.HasPrefix(rest, "-web")
}

// judgeGRPC treats an UNAVAILABLE as a 503, if it is the whole answer and so stands in the header. A server
// that sends a pushback has said itself whether to retry and when, and that is left to the client.
func judgeGRPC(resp *http.Response, _ func() []byte) reboundhttp.Decision {
	if resp.Header.Get(grpcStatus) == strconv.Itoa(grpcUnavailable) && resp.Header[grpcPushback] == nil {
		return reboundhttp.Retry
	}
	return reboundhttp.Undecided
}

// restateGRPC tells a client not to retry a call that the proxy has retried in vain.
func restateGRPC(resp *http.Response) {
	if judgeGRPC(resp, nil) == reboundhttp.Retry && rebound.Attempt(resp.Request.Context()) > 1 {
		resp.Header.Set(grpcPushback, neverRetry)
	}
}

// failGRPC gives a status of gRPC's own, since its clients take a 502 or a 504 for UNAVAILABLE, which they retry.
func failGRPC(w http.ResponseWriter, v *visit, f failure) {
	header := w.Header()
	header.Set("Content-Type", "application/grpc")
	header.Set(grpcStatus, strconv.Itoa(f.grpcCode))
	header.Set("Grpc-Message", "rebound: "+f.text)
	if v.forbidsRetry() {
		header.Set(grpcPushback, neverRetry)
	}
	w.WriteHeader(http.StatusOK)
	v.status = f.code // for the access log
}
