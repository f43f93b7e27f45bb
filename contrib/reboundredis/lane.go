package reboundredis

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// recheck is how long a lane leaves the server alone after a failure.
	recheck = time.Second
	// maxBatch keeps one script from holding the server up for long.
	maxBatch = 512
	// linger is how long an idle carrier stays. Growing a new goroutine's stack to the depth of
	// go-redis takes a tenth of a round trip.
	linger = 100 * time.Millisecond
)

// A lane carries one name's questions to the server. One batch is out at a time, and what
// arrives meanwhile forms the next, so an idle lane adds no delay.
//
// The client may ignore deadlines, so it is called on another goroutine, which is left
// behind if it takes too long.
type lane[Q, A any] struct {
	timeout time.Duration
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
	ctx       context.Context // ends when the batch is settled, or late
	cancel    context.CancelFunc

	// The lane's lock guards these, until one is set.
	answers []A
	err     error
}

func newLane[Q, A any](timeout time.Duration, send func(context.Context, []Q) ([]A, error)) *lane[Q, A] {
	return &lane[Q, A]{timeout: timeout, send: send, idle: make(chan *batch[Q, A])}
}

// ask returns the server's answer, or why there is none.
func (l *lane[Q, A]) ask(ctx context.Context, question Q) (answer A, err error) {
	b, at, err := l.join(question)
	if err != nil {
		return answer, err
	}
	select {
	case <-ctx.Done():
		return answer, ctx.Err()
	case <-b.ctx.Done():
	}
	if errors.Is(b.ctx.Err(), context.DeadlineExceeded) {
		l.settle(b, nil, l.late())
	}
	if b.err != nil {
		return answer, b.err
	}
	return b.answers[at], nil
}

func (l *lane[Q, A]) late() error { return fmt.Errorf("no answer within %v", l.timeout) }

func (l *lane[Q, A]) join(question Q) (b *batch[Q, A], at int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.out != nil && errors.Is(l.out.ctx.Err(), context.DeadlineExceeded) { // and its callers have left
		l.fail(l.late())
	}
	if l.down != nil && (l.out != nil || time.Now().Before(l.retryAt)) {
		return nil, 0, l.down
	}
	if n := len(l.waiting); n > 0 && len(l.waiting[n-1].questions) < maxBatch {
		b = l.waiting[n-1]
	} else {
		b = &batch[Q, A]{}
		b.ctx, b.cancel = context.WithTimeout(context.Background(), l.timeout)
		l.waiting = append(l.waiting, b)
	}
	if b.questions = append(b.questions, question); l.out == nil {
		select {
		case l.idle <- l.next():
		default:
			go l.carry(l.out)
		}
	}
	return b, len(b.questions) - 1, nil
}

// next closes the oldest waiting batch to newcomers, and makes it the one that is out.
func (l *lane[Q, A]) next() *batch[Q, A] {
	if l.out = nil; len(l.waiting) > 0 {
		l.out, l.waiting = l.waiting[0], l.waiting[1:]
	}
	return l.out
}

func (l *lane[Q, A]) carry(b *batch[Q, A]) {
	tick := time.NewTicker(linger)
	defer tick.Stop()
	for busy := true; ; {
		for ; b != nil; busy = true {
			answers, err := l.send(b.ctx, b.questions)
			b = l.settle(b, answers, err)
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

// settle ends a batch unless that has been done, and returns the next one to send.
func (l *lane[Q, A]) settle(b *batch[Q, A], answers []A, err error) *batch[Q, A] {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case b.answers != nil || b.err != nil:
		return nil
	case err != nil:
		l.fail(err)
		return nil
	}
	b.answers, l.down = answers, nil
	b.cancel()
	return l.next()
}

// fail ends every batch, so that no caller goes on waiting.
func (l *lane[Q, A]) fail(err error) {
	// The cause is kept as text, so that a deadline here is never taken for the caller's.
	l.down, l.retryAt = errors.New("reboundredis: "+err.Error()), time.Now().Add(recheck)
	for b := l.out; b != nil; b = l.next() {
		b.err = l.down
		b.cancel()
	}
}

// trouble returns why the latest batch failed, if it did.
func (l *lane[Q, A]) trouble() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.down
}
