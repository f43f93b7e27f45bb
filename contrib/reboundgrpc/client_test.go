package reboundgrpc_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

const thrice = "RETRY(3, waitDuration:1ms)"

func TestOnlyTheListedCodesAreRetriedAndTheLastIsReturned(t *testing.T) {
	aborted := status.Error(codes.Aborted, "busy")
	bothKinds(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			line  string
			errs  []error
			calls int32
			code  codes.Code
		}{
			{thrice, []error{unavailable, unavailable}, 3, codes.OK},
			{thrice, []error{unavailable, unavailable, unavailable}, 3, codes.Unavailable},
			{thrice, []error{unavailable, aborted}, 2, codes.Aborted},
			{"RETRY(3, waitDuration:0, codes:aborted|cancelled)", []error{aborted, status.Error(codes.Canceled, ""), unavailable}, 3, codes.Unavailable},
			{"DEADLINE(1m) > RETRY(waitDuration:1h)", []error{unavailable}, 1, codes.Unavailable},
			{thrice + " > CB(minCalls:2)", []error{unavailable, unavailable}, 2, codes.Unavailable},
		} {
			s := serve(t, failing(c.errs...))
			reply, err := call(t.Context(), dial(t, s, rebound.MustParse(c.line)), method)
			if st := status.Convert(err); s.calls.Load() != c.calls || st.Code() != c.code || err == nil && reply != "ab" || err != nil && st.Message() != "busy" {
				t.Errorf("%s, %v: %q, %v after %d calls", c.line, c.errs, reply, err, s.calls.Load())
			}
		}
	})
}

func TestPushbackAndRetryInfoAreObeyed(t *testing.T) {
	withInfo := must(status.Convert(unavailable).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(30 * time.Millisecond)})).Err()
	bothKinds(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			err      error
			pushback []string
			wait     time.Duration // zero if there is no retry
		}{
			{unavailable, []string{"40"}, 40 * time.Millisecond},
			{withInfo, nil, 30 * time.Millisecond},
			{unavailable, []string{"-1"}, 0},
			{unavailable, []string{"soon"}, 0},
			{unavailable, []string{"1", "2"}, 0},
			{unavailable, []string{"9223372036854775807"}, 0},
			{status.Error(codes.Internal, ""), []string{"1"}, 0},
		} {
			s := serve(t, func(n int, stream grpc.ServerStream) error {
				stream.SetTrailer(metadata.MD{"grpc-retry-pushback-ms": c.pushback})
				return failing(c.err)(n, stream)
			})
			var wait time.Duration
			_, err := call(t.Context(), dial(t, s, rebound.MustParse(thrice, rebound.OnRetry(func(e rebound.Event) { wait = e.Delay }))), method)
			if wait != c.wait || (err == nil) != (c.wait > 0) {
				t.Errorf("%v %v: waited %v, and got %v", c.err, c.pushback, wait, err)
			}
		}
	})
}

func TestThePolicysOwnErrorsHaveAStatus(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		check := func(conn *grpc.ClientConn, ctx context.Context, code codes.Code, want error) {
			t.Helper()
			if _, err := call(ctx, conn, method); status.Code(err) != code || !errors.Is(err, want) {
				t.Errorf("got %v, want %v and %v", err, code, want)
			}
		}
		hung := serve(t, hang)
		check(dial(t, hung, rebound.MustParse("TIMEOUT(50ms) > "+thrice)), t.Context(), codes.DeadlineExceeded, rebound.ErrTimeout)
		check(dial(t, hung, rebound.MustParse("DEADLINE(50ms)")), t.Context(), codes.DeadlineExceeded, rebound.ErrTimeout)
		if hung.calls.Load() > 2 {
			t.Error("a call that timed out was sent again")
		}
		open := rebound.MustParse("CB")
		open.ForceOpen()
		check(dial(t, hung, open), t.Context(), codes.Unavailable, rebound.ErrOpen)
		check(dial(t, hung, rebound.MustParse("LIMIT(1/s)")), rebound.WithCost(t.Context(), 2), codes.ResourceExhausted, rebound.ErrRateLimited)

		ctx, cancel := context.WithCancel(t.Context())
		waiting := rebound.MustParse("RETRY(waitDuration:1h)", rebound.OnRetry(func(rebound.Event) { cancel() }))
		check(dial(t, serve(t, failing(unavailable)), waiting), ctx, codes.Canceled, context.Canceled)
	})
}

func init() {
	var file descriptorpb.FileDescriptorProto
	const text = `name: "test.proto" package: "test" message_type {name: "M"} service {name: "Shop"
		method {name: "Pay" input_type: "M" output_type: "M"}
		method {name: "Get" input_type: "M" output_type: "M" options {idempotency_level: NO_SIDE_EFFECTS}}}`
	must(0, prototext.Unmarshal([]byte(text), &file))
	must(0, protoregistry.GlobalFiles.RegisterFile(must(protodesc.NewFile(&file, nil))))
}

func TestACallWhoseConnectionBreaksIsResentOnlyIfItIsIdempotent(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			method, key string
			calls       int32
		}{{method, "", 1}, {method, "k", 2}, {"/test.Shop/Get", "", 2}, {"/a.B/C", "", 2}, {"/a.B/CD", "", 1}, {"/all.Of/It", "", 2}} {
			broken := make(chan *server, 1)
			s := serve(t, func(n int, stream grpc.ServerStream) error {
				if n == 1 {
					(<-broken).dropConnections()
				}
				return echo(stream)
			})
			broken <- s
			conn := dial(t, s, rebound.MustParse(thrice), reboundgrpc.Idempotent("/a.B/C", "/all.Of/"))
			err := rebound.MustParse(thrice).Run(metadata.AppendToOutgoingContext(t.Context(), "idempotency-key", c.key), func(ctx context.Context) error {
				_, err := call(ctx, conn, c.method)
				return err
			})
			if unknown := c.calls == 1; s.calls.Load() != c.calls || reboundgrpc.OutcomeUnknown(err) != unknown || (status.Code(err) == codes.Unavailable) != unknown {
				t.Errorf("%+v: %v after %d calls", c, err, s.calls.Load())
			}
		}
	})
}

func TestACallThatNeverLeftIsRetried(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		s := serve(t, hang)
		conn := dial(t, s, rebound.MustParse(thrice))
		_ = s.Close()
		_, err := call(t.Context(), conn, method)
		if gaveUp, _ := errors.AsType[*rebound.ExhaustedError](err); gaveUp == nil || gaveUp.Attempts != 3 || status.Code(err) != codes.Unavailable {
			t.Error(err)
		}
	})
}

func TestEachTargetHasItsOwnBreaker(t *testing.T) {
	p := rebound.MustParse("CB(minCalls:1)")
	dead, well := dial(t, serve(t, failing(unavailable)), p), dial(t, serve(t, failing(status.Error(codes.NotFound, ""))), p)
	var got []codes.Code
	for _, conn := range []*grpc.ClientConn{dead, dead, well, well} {
		_, err := unary(t.Context(), conn, method)
		got = append(got, status.Code(err))
	}
	if !slices.Equal(got, []codes.Code{codes.Unavailable, codes.Unavailable, codes.NotFound, codes.OK}) {
		t.Error(got)
	}
}

func TestAStreamIsNotRetriedAfterItsFirstReply(t *testing.T) {
	s := serve(t, func(_ int, stream grpc.ServerStream) error {
		_ = echo(stream)
		return unavailable
	})
	if got, err := streaming(t.Context(), dial(t, s, rebound.MustParse(thrice)), method); got != "ab" || status.Code(err) != codes.Unavailable || s.calls.Load() != 1 {
		t.Error(got, err, s.calls.Load())
	}
}

func TestAStreamWithNoRepliesEndsCleanly(t *testing.T) {
	if got, err := streaming(t.Context(), dial(t, serve(t, failing(unavailable, nil)), rebound.MustParse(thrice)), method); got != "" || err != nil {
		t.Error(got, err)
	}
}

func TestAStreamIsResentWholeOrNotAtAll(t *testing.T) {
	for size, calls := range map[int]int32{1000: 2, 10_000: 1} {
		s := serve(t, func(n int, stream grpc.ServerStream) error {
			if n == 1 {
				_, _ = readAll(stream)
			}
			return failing(unavailable)(n, stream)
		})
		stream := must(dial(t, s, rebound.MustParse(thrice)).NewStream(t.Context(), bidi, method))
		for range 100 {
			must(0, stream.SendMsg(wrapperspb.String(strings.Repeat("x", size))))
		}
		must(0, stream.CloseSend())
		if got, err := readAll(stream); s.calls.Load() != calls || calls == 2 && len(got) != 100*size || calls == 1 && status.Code(err) != codes.Unavailable {
			t.Error(size, len(got), err, s.calls.Load())
		}
	}
}

func TestAStreamOutlastsItsTimeoutAndHoldsItsSlotToTheEnd(t *testing.T) {
	s := serve(t, func(_ int, stream grpc.ServerStream) error {
		_ = stream.SendMsg(wrapperspb.String("first"))
		return echo(stream)
	})
	conn := dial(t, s, rebound.MustParse("TIMEOUT(1s) > BULKHEAD(1, queue:1, maxWait:1200ms)"))
	stream := must(conn.NewStream(t.Context(), bidi, method))
	must(stream.Header())
	if _, err := streaming(t.Context(), conn, method); !errors.Is(err, rebound.ErrBulkheadFull) {
		t.Error(err)
	}
	_, _ = stream.SendMsg(wrapperspb.String(", last")), stream.CloseSend()
	if got := must(readAll(stream)) + must(streaming(t.Context(), conn, method)); got != "first, lastfirstab" {
		t.Error(got)
	}
}

func TestAWriteThatWasAnsweredWithHeadersIsNotResent(t *testing.T) {
	s := serve(t, func(_ int, stream grpc.ServerStream) error {
		stream.SetTrailer(metadata.Pairs("a", "b"))
		_ = stream.SendHeader(nil)
		return unavailable
	})
	if _, err := unary(t.Context(), dial(t, s, rebound.MustParse(thrice)), method); s.calls.Load() != 1 || status.Code(err) != codes.Unavailable {
		t.Error(err, s.calls.Load())
	}
}

func TestAReplayDoesNotWaitOnRepliesThatNobodyCanRead(t *testing.T) {
	const messages, replySize = 240, 100_000
	s := serve(t, func(n int, stream grpc.ServerStream) error {
		for stream.RecvMsg(&wrapperspb.StringValue{}) == nil {
			if n > 1 {
				_ = stream.SendMsg(wrapperspb.String(strings.Repeat("x", replySize)))
			}
		}
		return []error{unavailable, nil}[n-1]
	}, grpc.InitialWindowSize(1<<16))
	stream := must(dial(t, s, rebound.MustParse("DEADLINE(1m) > "+thrice)).NewStream(t.Context(), bidi, method))
	for range messages {
		must(0, stream.SendMsg(wrapperspb.String(strings.Repeat("x", 1000))))
	}
	must(0, stream.CloseSend())
	for i := range messages {
		if err := stream.RecvMsg(&wrapperspb.StringValue{}); err != nil {
			t.Fatal(i, err)
		}
	}
}
