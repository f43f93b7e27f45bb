package reboundgrpc

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound/driver"
)

// A boundedStream is a server's stream under a policy's time limits.
//
// RecvMsg and SendMsg use the handler's value until they return, so neither can be left
// behind. If one is blocked when a limit strikes, the whole stream is ended, which frees it.
type boundedStream struct {
	grpc.ServerStream
	info      *grpc.StreamServerInfo
	call      *driver.Server
	caller    callerContext
	patience  *driver.Patience
	ctx       *driver.Hop  // the handler's
	transfers atomic.Int32 // calls of RecvMsg and SendMsg in progress
	replied   atomic.Bool
	began     atomic.Bool // the handler has received or sent something
	drained   atomic.Bool // it has received all that the client will send
}

func newBoundedStream(ctx context.Context, patience *driver.Patience, stream grpc.ServerStream, info *grpc.StreamServerInfo, call *driver.Server) *boundedStream {
	return &boundedStream{ServerStream: stream, info: info, call: call, patience: patience, caller: callerContext{Context: ctx}}
}

// limitTo gives the stream the handler's context, and watches its deadline until stop is called.
func (s *boundedStream) limitTo(ctx *driver.Hop) (stop func() bool) {
	s.ctx = ctx
	ours, _ := ctx.Deadline()
	if callers, _ := s.caller.Deadline(); ours.Equal(callers) { // grpc-go keeps that one itself
		return func() bool { return false }
	}
	return context.AfterFunc(ctx, s.endIfBlocked)
}

// endIfBlocked sends the status that the call is bound to end with. grpc.ServerStream has no
// method for that, but grpc-go's transport stream has, and allows it during a transfer.
func (s *boundedStream) endIfBlocked() {
	transport, ok := grpc.ServerTransportStreamFromContext(s.ctx).(interface{ WriteStatus(*status.Status) error })
	if ok && s.transfers.Load() > 0 && errors.Is(s.ctx.Err(), context.DeadlineExceeded) {
		s.caller.timedOut.Store(true)
		if s.ctx.Spent() {
			_ = grpc.SetTrailer(s.ctx, metadata.Pairs(pushbackKey, noRetry))
		}
		_ = transport.WriteStatus(status.FromContextError(context.DeadlineExceeded))
	}
}

func (s *boundedStream) Context() context.Context { return s.ctx }

// mayLast reports whether running out of time shows only that the stream is long or quiet, or its client
// slow. It shows more if the handler never took the stream up, or owes its one reply.
func (s *boundedStream) mayLast() bool {
	uploading := s.info.IsClientStream && !s.drained.Load()
	return s.caller.timedOut.Load() || s.began.Load() && (s.info.IsServerStream || uploading)
}

// answer ends the caller's wait, and lets a breaker's probe pass, so that a long stream does not hold it up.
func (s *boundedStream) answer() {
	s.patience.Answered()
	if s.ctx.Err() != nil {
		return
	}
	s.began.Store(true)
	if s.call.Answered != nil {
		s.call.Answered()
	}
}

func (s *boundedStream) SendHeader(header metadata.MD) error {
	s.answer()
	return s.ServerStream.SendHeader(header)
}

func (s *boundedStream) RecvMsg(m any) error {
	s.patience.Pause()
	err := s.transfer(grpc.ServerStream.RecvMsg, m)
	if err != nil || !s.info.IsClientStream {
		s.patience.Resume()
	}
	if errors.Is(err, io.EOF) {
		s.drained.Store(true)
	}
	if err == nil || errors.Is(err, io.EOF) {
		s.began.Store(true)
	}
	return err
}

func (s *boundedStream) SendMsg(m any) error {
	s.answer()
	err := s.transfer(grpc.ServerStream.SendMsg, m)
	if err == nil {
		s.replied.Store(true)
	}
	return err
}

func (s *boundedStream) transfer(move func(grpc.ServerStream, any) error, m any) error {
	// It counts itself before it looks at the context, so that endIfBlocked cannot miss it.
	s.transfers.Add(1)
	defer s.transfers.Add(-1)
	if err := s.ctx.Err(); err != nil {
		return status.FromContextError(err).Err()
	}
	err := move(s.ServerStream, m)
	if err != nil && s.caller.timedOut.Load() {
		return status.FromContextError(context.DeadlineExceeded).Err()
	}
	return err
}

// A callerContext is a stream's own context. Ending the stream cancels it, and the policy
// must not take that for the caller's leaving when one of its time limits was the cause.
type callerContext struct {
	context.Context
	timedOut atomic.Bool
}

func (c *callerContext) Err() error {
	err := c.Context.Err()
	if err != nil && c.timedOut.Load() {
		return context.DeadlineExceeded
	}
	return err
}
