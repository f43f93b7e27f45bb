package reboundgrpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// replayLimit is how many bytes of a stream's messages are kept so that they can be
// sent again. It is grpc-go's own limit.
const replayLimit = 256 << 10

// StreamClient returns an interceptor for streams. A stream is retried only until the
// server's headers arrive, which is with its first reply at the latest, and only while
// what was sent is protobuf of at most 256 KiB. TIMEOUT limits the silence until then.
// DEADLINE and a BULKHEAD slot last for the whole stream, which is counted when it
// ends. A nil policy means rebound.Default.
func StreamClient(p *rebound.Policy, opts ...ClientOption) grpc.StreamClientInterceptor {
	c := newClient(p, opts)
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		s := &stream{rpc: rpc{client: c, policy: c.policyFor(ctx, conn, method), conn: conn, method: method}, ctx: ctx, desc: desc, opened: make(chan struct{}), settled: make(chan struct{})}
		s.open = func(a *answer) (grpc.ClientStream, error) {
			return open(a.ctx, desc, conn, method, append(slices.Clip(opts), a.onFinish())...)
		}
		// The attempts go on while the caller sends, so they have a goroutine.
		go func() {
			defer close(s.settled)
			_, interrupted, err := s.policy.Engine().Call(c.outgoing(ctx), s, nil, driver.Mode{OwnTimeout: true, HostKey: true})
			s.err = withStatus(err, interrupted)
			if s.answer != nil {
				s.watchForEnd()
			}
		}()
		select {
		case <-s.opened:
		case <-s.settled:
			if s.current == nil {
				return nil, s.err
			}
		}
		return s, nil
	}
}

type stream struct {
	rpc
	ctx     context.Context
	desc    *grpc.StreamDesc
	open    func(*answer) (grpc.ClientStream, error)
	opened  chan struct{} // closed when an attempt first has a stream
	settled chan struct{} // closed when there will be no more attempts
	err     error         // set by then
	answer  *answer       // likewise, if the server's headers arrived
	failure *driver.Outcome

	atEnd   []func(*driver.Outcome)
	ended   sync.Once
	sending atomic.Bool // a message is on its way into the current stream
	closed  atomic.Bool // the caller has sent its last

	mu       sync.Mutex
	current  grpc.ClientStream
	progress func() // restarts the current attempt's clock
	sent     []func(grpc.ClientStream) error
	size     int
	partial  bool // sent is no longer all that was sent
}

func (s *stream) Attempt(ctx context.Context, _ any, rules *driver.Rules) (any, *driver.Outcome) {
	failure := s.attempt(ctx, rules, func() (*driver.Outcome, ending) { return s.try(ctx, rules.Timeout) })
	if s.answer == nil {
		return nil, failure
	}
	return s.answer, nil
}

// try opens a stream, and waits for the server's headers.
func (s *stream) try(ctx context.Context, timeout time.Duration) (*driver.Outcome, ending) {
	a := newAnswer(withPatience(ctx, driver.WillWait(s.ctx, timeout)))
	var stalled atomic.Bool // the server took none of a message for the whole time
	stopClock, progress := clock(timeout, func() {
		stalled.Store(s.sending.Load())
		a.cancel(rebound.ErrTimeout)
	})
	defer stopClock()
	current, err := s.begin(a, progress)
	end := ending{err: err, opened: current != nil, manyRequests: s.desc.ClientStreams}
	if end.opened {
		if header, _ := current.Header(); header != nil {
			s.answer = a
			return nil, ending{}
		}
		// Without headers the stream is over, and this gives its status.
		end.err, end.trailer = current.RecvMsg(&emptypb.Empty{}), current.Trailer()
	}
	end.timedOut = errors.Is(context.Cause(a.ctx), rebound.ErrTimeout) && status.Code(end.err) == codes.Canceled
	end.mayLast = end.opened && s.mayLast() && !stalled.Load()
	a.cancel(nil)
	if errors.Is(end.err, io.EOF) {
		return nil, ending{}
	}
	if end.timedOut {
		end.err = status.Error(codes.DeadlineExceeded, "the server was silent")
	}
	s.failure = s.failed(ctx, end)
	s.failure.TimedOut = end.timedOut
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.partial {
		s.failure.Helps = nil
		return s.failure, ending{}
	}
	return s.failure, end
}

// clock calls expired after a silence of the limit, unless that is zero.
func clock(limit time.Duration, expired func()) (stop, progress func()) {
	if limit == 0 {
		return func() {}, func() {}
	}
	var mu sync.Mutex
	timer := time.AfterFunc(limit, expired)
	set := func(again bool) {
		mu.Lock()
		defer mu.Unlock()
		if timer.Stop() && again {
			timer.Reset(limit)
		}
	}
	return func() { set(false) }, func() { set(true) }
}

// begin opens a stream, and starts to send it all that the caller has sent so far. That can block
// until the caller reads replies, so it goes on in the background, holding the lock to keep the order.
func (s *stream) begin(a *answer, progress func()) (next grpc.ClientStream, err error) {
	s.mu.Lock()
	if s.partial { // the caller went on sending during the wait
		err = s.failure.Err
	} else {
		next, err = s.open(a)
	}
	if err != nil {
		s.mu.Unlock()
		return nil, err
	}
	if s.current == nil {
		defer close(s.opened)
	}
	s.current, s.progress = next, progress
	go func() {
		defer s.mu.Unlock()
		for _, send := range s.sent {
			if progress(); send(next) != nil {
				break // the status says why
			}
		}
	}()
	return next, nil
}

func (s *stream) SendMsg(m any) error {
	transfer := func(to grpc.ClientStream) error {
		s.sending.Store(true)
		defer s.sending.Store(false)
		return to.SendMsg(m)
	}
	err := s.send(transfer, func() {
		message, ok := m.(proto.Message)
		s.partial = !ok
		if ok {
			s.size += proto.Size(message) + 5 // with its frame, so that empty ones add up too
			s.partial = s.size > replayLimit
		}
		if !s.partial {
			m = proto.Clone(message) // the caller may change its own
		}
	})
	if err == nil || errors.Is(err, io.EOF) { // callers compare with io.EOF, and then ask RecvMsg why
		return err
	}
	return s.marked(ending{err: err, opened: true, manyRequests: s.desc.ClientStreams})
}

func (s *stream) CloseSend() error {
	s.closed.Store(true)
	return s.send(grpc.ClientStream.CloseSend, func() {})
}

// send does something to the current stream. While another attempt may come, it
// first has it prepared for keeping.
func (s *stream) send(do func(grpc.ClientStream) error, prepare func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.settled:
		s.sent = nil
		return do(s.current)
	default:
	}
	if !s.partial {
		prepare()
	}
	s.sent = append(s.sent, do)
	if s.partial {
		s.sent = nil
	}
	err := do(s.current)
	s.progress()
	if errors.Is(err, io.EOF) && !s.partial {
		return nil // the next attempt will send it, or RecvMsg will say why there is none
	}
	return err
}

func (s *stream) RecvMsg(m any) error {
	if <-s.settled; s.err != nil {
		return s.err
	}
	err := s.current.RecvMsg(m)
	if err != nil || !s.desc.ServerStreams { // a lone reply is returned only with the status
		s.end(err)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	end := ending{err: err, opened: true, headers: true}
	// grpc-go reports a reply too many as INTERNAL while the stream is live, and its trailer not safe to read.
	if status.Code(err) != codes.Internal {
		end.trailer = s.current.Trailer()
	}
	return s.marked(end)
}

// marked returns an error that goes to the caller without passing the engine, marked and passed up as the engine would.
func (s *stream) marked(end ending) error {
	if s.inDoubt.Load() || end.inDoubt() && !s.isIdempotent() {
		driver.Spend(s.ctx)
		return withStatus(rebound.Unknown(end.err), false)
	}
	if _, forbidden := pushback(end.trailer); forbidden {
		driver.Spend(s.ctx)
		return forbiddenError{end.err}
	}
	return end.err
}

func (s *stream) Header() (metadata.MD, error) {
	<-s.settled
	return s.current.Header()
}

func (s *stream) Trailer() metadata.MD {
	<-s.settled
	return s.current.Trailer()
}

// Context is the caller's until the last attempt is known, since an earlier one's ends with it.
func (s *stream) Context() context.Context {
	select {
	case <-s.settled:
		return s.current.Context()
	default:
		return s.ctx
	}
}
