package reboundredis

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// recheck is how long a breaker leaves the server alone after a failure.
	recheck = time.Second
	// maxBatch keeps one script from holding the server up for long.
	maxBatch = 512
	// linger is how long an idle carrier stays. Growing a new goroutine's stack to the depth of
	// go-redis takes a tenth of a round trip.
	linger = 100 * time.Millisecond
	// abandonAfter is how long past the timeout a client that obeys deadlines keeps its connection waiting.
	abandonAfter = 10 * time.Second
)

var errClosed = fmt.Errorf("reboundredis: %w", redis.ErrClosed)

// A lane carries one name's questions to the server. One batch is out at a time, and what
// arrives meanwhile forms the next, so an idle lane adds no delay. The timeout applies to a
// batch once it is out, so a backlog is no failure for as long as the server answers.
//
// The client may ignore deadlines, so it is called on another goroutine, which is left
// behind if it takes too long.
type lane[Q, A any] struct {
	timeout time.Duration
	rest    time.Duration // how long it refuses questions after a failure; with 0, it never does
	send    func(context.Context, []Q) ([]A, error)

	mu      sync.Mutex
	waiting []*batch[Q, A]
	out     *batch[Q, A]      // nil when the lane is idle
	idle    chan *batch[Q, A] // reaches a carrier that lingers
	down    error
	retryAt time.Time
}

type batch[Q, A any] struct {
	questions []Q
	left      atomic.Int32  // how many of its callers have stopped waiting
	done      chan struct{} // closed when answers or err is set

	answers []A
	err     error
}

func newLane[Q, A any](timeout, rest time.Duration, send func(context.Context, []Q) ([]A, error)) *lane[Q, A] {
	return &lane[Q, A]{timeout: timeout, rest: rest, send: send, idle: make(chan *batch[Q, A])}
}

// ask returns the server's answer, or why there is none.
func (l *lane[Q, A]) ask(ctx context.Context, question Q) (answer A, err error) {
	b, at, err := l.join(question)
	if err != nil {
		return answer, err
	}
	select {
	case <-ctx.Done():
		b.left.Add(1)
		return answer, ctx.Err()
	case <-b.done:
	}
	if b.err != nil {
		return answer, b.err
	}
	return b.answers[at], nil
}

func (l *lane[Q, A]) join(question Q) (b *batch[Q, A], at int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rest > 0 && l.down != nil && (l.out != nil || time.Now().Before(l.retryAt)) {
		return nil, 0, l.down
	}
	if n := len(l.waiting); n > 0 && len(l.waiting[n-1].questions) < maxBatch {
		b = l.waiting[n-1]
	} else {
		b = &batch[Q, A]{done: make(chan struct{})}
		l.waiting = append(l.waiting, b)
	}
	b.questions = append(b.questions, question)
	if l.out == nil {
		select {
		case l.idle <- l.next():
		default:
			go l.carry(l.out)
		}
	}
	return b, len(b.questions) - 1, nil
}

// next closes the oldest waiting batch to newcomers, and makes it the one that is out. It drops
// those that nobody waits for.
func (l *lane[Q, A]) next() *batch[Q, A] {
	l.out = nil
	for l.out == nil && len(l.waiting) > 0 {
		if b := l.waiting[0]; int(b.left.Load()) < len(b.questions) {
			l.out = b
		}
		l.waiting = l.waiting[1:]
	}
	return l.out
}

func (l *lane[Q, A]) carry(b *batch[Q, A]) {
	tick := time.NewTicker(linger)
	defer tick.Stop()
	for busy := true; ; {
		for ; b != nil; busy = true {
			b = l.deliver(b)
		}
		select {
		case b = <-l.idle:
		case <-tick.C:
			if !busy {
				return
			}
			busy = false
		}
	}
}

// deliver sends a batch, and returns the next one to send.
func (l *lane[Q, A]) deliver(b *batch[Q, A]) *batch[Q, A] {
	ctx, cancel := context.WithDeadline(context.Background(), time.Now().Add(l.timeout).Add(abandonAfter))
	defer cancel()
	dog := watch(l.timeout, func() {
		cancel()
		l.fail(fmt.Errorf("no answer within %v", l.timeout))
	})
	answers, err := l.send(ctx, b.questions)
	if !dog.stop() {
		return nil
	}
	if err != nil {
		l.fail(err)
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	b.answers, l.down = answers, nil
	close(b.done)
	return l.next()
}

// fail ends every batch, so that no caller goes on waiting.
func (l *lane[Q, A]) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The cause is kept as text, so that a deadline here is never taken for the caller's.
	l.down, l.retryAt = errors.New("reboundredis: "+err.Error()), time.Now().Add(l.rest)
	if errors.Is(err, redis.ErrClosed) {
		l.down = errClosed
	}
	for b := l.out; b != nil; b = l.next() {
		b.err = l.down
		close(b.done)
	}
}

// trouble returns why the latest batch failed, if it did.
func (l *lane[Q, A]) trouble() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.down
}
