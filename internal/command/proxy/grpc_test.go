package proxy

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// failingRPC answers as a gRPC server does when a call fails before its first message.
func failingRPC(code string, pairs ...string) http.HandlerFunc {
	return answering(200, append(pairs, "Content-Type", "application/grpc", grpcStatus, code)...)
}

func (r *running) rpc() answer {
	r.client = clientFor(HTTP2)
	defer r.client.CloseIdleConnections()
	return r.post("/shop.Orders/Pay", "Content-Type", "application/grpc")
}

func TestCallsLeaveAnUnavailableReplicaAndNoneIsSentTwice(t *testing.T) {
	var failed, served atomic.Int32
	r := start(t, Config{}, serve(t, counting(&failed, failingRPC("14"))), serve(t, counting(&served, failingRPC("0"))))
	r.rpc().expect(t, 200, grpcStatus, "14", grpcPushback, "")
	if failed.Load() != 1 || served.Load() != 0 {
		t.Error(failed.Load(), served.Load())
	}
	eventually(t, "a call at the second replica", func() bool { return r.rpc().header.Get(grpcStatus) == "0" })
}

func TestOnlyAnUnavailableWithNoPushbackIsRetriedAndCounted(t *testing.T) {
	for _, c := range []struct {
		upstream http.HandlerFunc
		calls    int32
		pushback string
	}{
		{failingRPC("14"), 3, neverRetry},
		{failingRPC("14", grpcPushback, "500"), 1, "500"},
		{failingRPC("14", grpcPushback, neverRetry), 1, neverRetry},
		{failingRPC("5"), 1, ""},
	} {
		var calls atomic.Int32
		r := start(t, Config{Line: "RETRY(3, waitDuration:1ms, methods:POST) > CB(50%, minCalls:3, wait:1h)"}, serve(t, counting(&calls, c.upstream)))
		if r.rpc().expect(t, 200, grpcPushback, c.pushback); calls.Load() != c.calls {
			t.Errorf("%d calls, want %d", calls.Load(), c.calls)
		}
		r.rpc()
		r.rpc()
		last := r.rpc()
		opened := strings.Contains(last.header.Get("Grpc-Message"), "breaker is open")
		if opened != (c.calls > 1) || opened && last.header.Get(grpcPushback) != neverRetry {
			t.Errorf("after %d calls: %+v", calls.Load(), last)
		}
	}
}
