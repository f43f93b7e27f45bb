package reboundgrpc

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound/driver"
)

// OnEnd always keeps f, since nothing ends a stream until the engine's Call has returned.
func (s *stream) OnEnd(_ any, f func(*driver.Outcome)) bool {
	s.atEnd = append(s.atEnd, f)
	return true
}

// Discard has nothing to do, since a stream that has an answer is not retried.
func (*stream) Discard(_, _ any) {}

// An answer is an attempt's stream.
type answer struct {
	ctx      context.Context // the attempt's
	cancel   context.CancelCauseFunc
	finished chan error // has the status once grpc-go is done with the stream
}

func newAnswer(ctx context.Context) *answer {
	a := &answer{finished: make(chan error, 1)}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	return a
}

func (a *answer) onFinish() grpc.CallOption {
	return grpc.OnFinish(func(err error) {
		select {
		case <-a.finished: // an interceptor beneath has opened more than one
		default:
		}
		select {
		case a.finished <- err:
		default:
		}
	})
}

// watchForEnd ends a stream whose caller does not read it to its end.
func (s *stream) watchForEnd() {
	ctx := s.current.Context()
	context.AfterFunc(ctx, func() {
		select {
		case err := <-s.answer.finished:
			s.end(err)
		default:
			s.end(status.FromContextError(ctx.Err()).Err())
		}
	})
}

// end counts a stream that had its headers. It returns once that is done, whoever did it, so
// that the caller's next call finds the BULKHEAD slot free and the breaker told.
func (s *stream) end(err error) {
	if s.answer == nil {
		return
	}
	s.ended.Do(func() {
		failure := s.broke(err)
		s.answer.cancel(nil)
		for _, f := range s.atEnd {
			f(failure)
		}
	})
}

// broke says what the end of such a stream means. A caller that has had enough is no failure.
func (s *stream) broke(err error) *driver.Outcome {
	left := errors.Is(s.ctx.Err(), context.Canceled) || s.conn.GetState() == connectivity.Shutdown
	if err == nil || errors.Is(err, io.EOF) || left && status.Code(err) == codes.Canceled {
		return nil
	}
	end := ending{err: err, opened: true, headers: true, manyRequests: s.desc.ClientStreams, mayLast: s.mayLast()}
	if status.Code(err) == codes.Canceled && expired(s.answer.ctx) { // the server reset it on the same deadline
		end.err = status.FromContextError(context.DeadlineExceeded).Err()
	}
	failure := end.judge(false)
	failure.Err, failure.Effect = err, driver.Unknown
	return failure
}

// mayLast reports whether a healthy server could keep the stream open for any length of time: it has
// many replies, or the caller has yet to send its last message.
func (s *stream) mayLast() bool {
	return s.desc.ServerStreams || s.desc.ClientStreams && !s.closed.Load()
}
