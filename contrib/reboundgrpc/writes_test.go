package reboundgrpc_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

func TestAWriteThatTimesOutIsNotRepeatedByAnOuterRetry(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			line       string
			idempotent []string
			mostCalls  int32
		}{
			{"TIMEOUT(100ms) > " + thrice, nil, 1},
			{"DEADLINE(100ms)", nil, 1},
			{"TIMEOUT(100ms) > RETRY(2, waitDuration:1ms, codes:DEADLINE_EXCEEDED)", nil, 2},
			{"TIMEOUT(20ms)", []string{method}, 3},
		} {
			s := serve(t, func(int, grpc.ServerStream) error {
				<-t.Context().Done()
				return nil
			})
			conn := dial(t, s, rebound.MustParse(c.line), reboundgrpc.Idempotent(c.idempotent...))
			connect(t, conn)
			err := rebound.MustParse(thrice).Run(t.Context(), func(ctx context.Context) error {
				_, err := call(ctx, conn, method)
				return err
			})
			if s.calls.Load() > c.mostCalls || reboundgrpc.OutcomeUnknown(err) != (c.idempotent == nil) || !errors.Is(err, rebound.ErrTimeout) {
				t.Errorf("%+v: %v after %d calls", c, err, s.calls.Load())
			}
		}
	})
}

func TestListingDeadlineExceededResendsAWriteAndLeavesItInDoubt(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		s := serve(t, failing(status.Error(codes.DeadlineExceeded, ""), status.Error(codes.NotFound, "")))
		_, err := call(t.Context(), dial(t, s, rebound.MustParse("RETRY(3, waitDuration:1ms, codes:DEADLINE_EXCEEDED)")), method)
		if s.calls.Load() != 2 || status.Code(err) != codes.NotFound || !reboundgrpc.OutcomeUnknown(err) {
			t.Error(err, s.calls.Load())
		}
	})
}

func TestAnUnknownOutcomeKeepsItsStatusAndDetails(t *testing.T) {
	want := must(status.New(codes.Internal, "lost").WithDetails(&errdetails.ErrorInfo{Reason: "DISK"}))
	bothKinds(t, func(t *testing.T, call caller) {
		s := serve(t, func(_ int, stream grpc.ServerStream) error {
			_ = stream.SendHeader(nil)
			return want.Err()
		})
		_, err := call(t.Context(), dial(t, s, rebound.MustParse("RETRY(codes:INTERNAL)")), method)
		if !errors.Is(status.Convert(err).Err(), want.Err()) || !errors.Is(err, rebound.ErrOutcomeUnknown) || s.calls.Load() != 1 {
			t.Error(err, s.calls.Load())
		}
	})
}

func TestAKeyedWriteInDoubtIsRetriedWhileTheServerSaysAborted(t *testing.T) {
	lost, aborted := status.Error(codes.Unavailable, "upstream request timeout"), status.Error(codes.Aborted, "")
	bothKinds(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			errs    []error
			calls   int32
			code    codes.Code
			unknown bool
		}{
			{[]error{lost, aborted}, 3, codes.OK, false},
			{[]error{lost, aborted, aborted}, 3, codes.Aborted, true},
			{[]error{aborted}, 1, codes.Aborted, false},
		} {
			s := serve(t, failing(c.errs...))
			_, err := call(metadata.AppendToOutgoingContext(t.Context(), "idempotency-key", "k"), dial(t, s, rebound.MustParse(thrice)), method)
			if s.calls.Load() != c.calls || status.Code(err) != c.code || reboundgrpc.OutcomeUnknown(err) != c.unknown {
				t.Errorf("%v: %v after %d calls", c.errs, err, s.calls.Load())
			}
		}
	})
}

func TestARequestThatCannotBeSentIsInDoubtOnlyIfOthersMayHaveGoneBefore(t *testing.T) {
	conn := dial(t, serve(t, hang), once)
	limit := grpc.MaxCallSendMsgSize(10)
	for code, request := range map[codes.Code]any{codes.ResourceExhausted: wrapperspb.String(strings.Repeat("x", 10)), codes.Internal: "not protobuf"} {
		if err := conn.Invoke(t.Context(), method, request, nil, limit); status.Code(err) != code || reboundgrpc.OutcomeUnknown(err) {
			t.Error("unary:", err)
		}
		for _, many := range []bool{false, true} {
			stream := must(conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: many, ServerStreams: true}, method, limit))
			for _, err := range []error{stream.SendMsg(request), stream.RecvMsg(&wrapperspb.StringValue{})} {
				if status.Code(err) != code || reboundgrpc.OutcomeUnknown(err) != many {
					t.Errorf("client stream %v: %v", many, err)
				}
			}
		}
	}
}

func TestAProxysOwnAnswerLeavesAWriteInDoubtUnlessItIsARefusal(t *testing.T) {
	withStatus := func(code codes.Code, message string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set("Grpc-Status", strconv.Itoa(int(code)))
			w.Header().Set("Grpc-Message", message)
		}
	}
	envoy := func(reason string) http.HandlerFunc {
		return withStatus(codes.Unavailable, "upstream connect error or disconnect/reset before headers. "+reason)
	}
	linkerd := func(message string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("L5d-Proxy-Error", message)
			withStatus(codes.Unavailable, message)(w, r)
		}
	}
	plain := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	bothKinds(t, func(t *testing.T, call caller) {
		for name, c := range map[string]struct {
			answer  http.HandlerFunc
			unknown bool
		}{
			"403":               {plain(http.StatusForbidden), false},
			"429":               {plain(http.StatusTooManyRequests), false},
			"500":               {plain(http.StatusInternalServerError), true},
			"504":               {plain(http.StatusGatewayTimeout), true},
			"a reset":           {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true},
			"a relayed reset":   {withStatus(codes.Internal, "stream terminated by RST_STREAM with error code: INTERNAL_ERROR"), true},
			"a relayed break":   {withStatus(codes.Unavailable, "error reading from server: EOF"), true},
			"a relayed silence": {withStatus(codes.Unavailable, "keepalive ping failed to receive ACK within timeout"), true},

			"Envoy's break":       {envoy("reset reason: connection termination"), true},
			"Envoy's own reset":   {envoy("reset reason: local reset"), true},
			"Envoy's overload":    {envoy("reset reason: overload manager reset"), true},
			"Envoy's last try":    {envoy("retried and the latest reset reason: remote connection failure"), true},
			"Envoy's idle stream": {withStatus(codes.Unavailable, "stream timeout"), true},
			"Envoy's long stream": {withStatus(codes.Unavailable, "upstream max stream duration reached"), true},
			"Envoy's refusal":     {withStatus(codes.Unavailable, "no healthy upstream"), false},
			"Envoy's full queue":  {envoy("reset reason: overflow"), false},
			"Envoy's failed dial": {envoy("reset reason: remote connection failure, transport failure reason: delayed connect error: 111"), false},

			"Linkerd's break":       {linkerd("Connection reset by peer (os error 104)"), true},
			"Linkerd's failed dial": {linkerd("Connection refused (os error 111)"), false},
		} {
			proxy := httptest.NewUnstartedServer(c.answer)
			proxy.Config.Protocols = new(http.Protocols)
			proxy.Config.Protocols.SetUnencryptedHTTP2(true)
			proxy.Start()
			t.Cleanup(proxy.Close)
			if _, err := call(t.Context(), dial(t, proxy.Listener, once), method); err == nil || reboundgrpc.OutcomeUnknown(err) != c.unknown {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

// refuseStreams answers every request with REFUSED_STREAM.
func refuseStreams(conn net.Conn, refused *atomic.Int32) {
	const reset, refusedStream = 3, 7
	answerHeaders(conn, func(id []byte) []byte {
		refused.Add(1)
		return []byte{0, 0, 4, reset, 0, id[0], id[1], id[2], id[3], 0, 0, 0, refusedStream}
	})
}

// answerHeaders speaks enough HTTP/2 to answer every request with one frame.
func answerHeaders(conn net.Conn, answer func(streamID []byte) []byte) {
	const preface, headers, settings = 24, 1, 4
	defer conn.Close()
	_, _ = conn.Write([]byte{0, 0, 0, settings, 0, 0, 0, 0, 0})
	_, _ = io.CopyN(io.Discard, conn, preface)
	for {
		var frame [9]byte
		if _, err := io.ReadFull(conn, frame[:]); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(frame[0])<<16|int64(frame[1])<<8|int64(frame[2]))
		if frame[3] == headers {
			_, _ = conn.Write(answer(frame[5:]))
		}
	}
}

func TestAWriteThatHTTP2RefusesIsResent(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		t.Cleanup(func() { _ = listener.Close() })
		var refused atomic.Int32
		go func() {
			if conn, err := listener.Accept(); err == nil {
				refuseStreams(conn, &refused)
			}
		}()
		_, err := call(t.Context(), dial(t, listener, rebound.MustParse(thrice)), method)
		if status.Code(err) != codes.Unavailable || reboundgrpc.OutcomeUnknown(err) || refused.Load() < 3 {
			t.Error(err, refused.Load())
		}
	})
}

func TestAReplyThatIsTooLargeLeavesAWriteInDoubtWhateverItsTrailerSays(t *testing.T) {
	s := serveGuarded(t, rebound.MustParse("CB"), func(_ int, stream grpc.ServerStream) error {
		if name, _ := grpc.MethodFromServerStream(stream); name != method {
			return echo(stream)
		}
		_ = stream.SendMsg(wrapperspb.String(strings.Repeat("x", 100)))
		return status.Error(codes.NotFound, "")
	})
	conn := dial(t, s, once)
	stream := must(conn.NewStream(t.Context(), bidi, method, grpc.MaxCallRecvMsgSize(10)))
	must(stream.Header())
	for range 10 { // so that the trailer arrives before the reply is read
		must(unary(t.Context(), conn, "/test.Shop/Get"))
	}
	if _, err := readAll(stream); status.Code(err) != codes.ResourceExhausted || !reboundgrpc.OutcomeUnknown(err) {
		t.Error(err)
	}
}
