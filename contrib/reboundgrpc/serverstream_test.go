package reboundgrpc_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

// busyStream counts the transfers that are using a handler's value.
type busyStream struct {
	grpc.ServerStream
	busy *atomic.Int32
}

func (s busyStream) RecvMsg(m any) error {
	s.busy.Add(1)
	defer s.busy.Add(-1)
	return s.ServerStream.RecvMsg(m)
}

func (s busyStream) SendMsg(m any) error {
	s.busy.Add(1)
	defer s.busy.Add(-1)
	return s.ServerStream.SendMsg(m)
}

func TestATransferThatATimeLimitEndsLetsGoOfTheHandlersValue(t *testing.T) {
	for name, transfer := range map[string]func(grpc.ServerStream, any) error{"RecvMsg": grpc.ServerStream.RecvMsg, "SendMsg": grpc.ServerStream.SendMsg} {
		t.Run(name, func(t *testing.T) {
			var busy atomic.Int32
			watch := func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
				return handle(service, busyStream{stream, &busy})
			}
			timedOut := make(chan struct{})
			guard := must(reboundgrpc.NewServer(rebound.MustParse("TIMEOUT(100ms)", rebound.WithObserver(func(_ context.Context, e rebound.Event) {
				if e.Kind == rebound.EventTimeout {
					close(timedOut)
				}
			}))))
			s := serve(t, func(_ int, stream grpc.ServerStream) (err error) {
				value := wrapperspb.String(strings.Repeat("x", 1<<16))
				for err == nil { // the client neither sends nor reads, so this blocks
					err = transfer(stream, value)
				}
				if status.Code(err) != codes.DeadlineExceeded || busy.Load() != 0 {
					t.Errorf("got %v, with %d transfers still running", err, busy.Load())
				}
				return err
			}, grpc.ChainStreamInterceptor(watch, guard.Stream))
			stream := must(dial(t, s, once).NewStream(t.Context(), bidi, method))
			<-timedOut
			if _, err := readAll(stream); status.Code(err) != codes.DeadlineExceeded || !reboundgrpc.OutcomeUnknown(err) {
				t.Error(err)
			}
		})
	}
}

func TestAStreamThatATimeLimitCutsShortDoesNotPassForWhole(t *testing.T) {
	guard := must(reboundgrpc.NewServer(rebound.MustParse("TIMEOUT(20ms) > CB(minCalls:1)")))
	s := serve(t, func(_ int, stream grpc.ServerStream) error {
		_ = stream.SendMsg(wrapperspb.String("first"))
		<-stream.Context().Done()
		return nil
	}, grpc.StreamInterceptor(guard.Stream))
	for range 2 { // a stream that is merely long opens no breaker
		if _, err := streaming(t.Context(), dial(t, s, once), method); status.Code(err) != codes.DeadlineExceeded {
			t.Error(err)
		}
	}
}

func TestAnUploadThatWasAnsweredInTimeSucceedsHoweverLateItsHandlerReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := must(reboundgrpc.NewServer(rebound.MustParse("TIMEOUT(1s)")))
		err := guard.Stream(nil, acceptingStream{contextOnly{ctx: t.Context()}}, &grpc.StreamServerInfo{IsClientStream: true}, func(_ any, stream grpc.ServerStream) error {
			err := stream.SendMsg(wrapperspb.String("stored"))
			<-stream.Context().Done()
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
}

type acceptingStream struct{ contextOnly }

func (acceptingStream) SendMsg(any) error { return nil }
