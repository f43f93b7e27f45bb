package reboundhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/seam"
)

const (
	// After a piece of less than smallPiece comes a pause, so that a server which gives next to nothing is not hammered.
	smallPiece = 4 << 10
	smallPause = 50 * time.Millisecond
	// maxStarts is how many calls are made for one piece, if the budget or a step holds each of them back.
	maxStarts = 5
	// heldPause and maxHeldPause bound the wait between those calls.
	heldPause    = 250 * time.Millisecond
	maxHeldPause = time.Minute
)

// ErrChanged is matched by the error of a download that [WithResume] could not continue, because the server now has another version.
var ErrChanged = errors.New("the content has changed")

// WithResume continues a GET whose body breaks or goes idle, with Range and If-Range, if the response has a strong ETag or
// Last-Modified. Each continuation is a call of its own under the policy, so progress starts RETRY's count afresh, and a
// break after progress is no failure. Bytes of two versions are never joined: the read fails with [ErrChanged].
func WithResume() Option {
	return func(o *options) { o.resume, o.checkPiece = resume, checkPiece }
}

// A resumedBody is a response's body, made of as many pieces as it takes.
type resumedBody struct {
	sender  *sender
	req     *http.Request // a copy of the caller's, under a context that Close ends
	cancel  context.CancelFunc
	rest    remainder
	began   int64 // where the current piece did
	partial bool  // it is a range, so that its end need not be the content's
	ended   error // what has ended it
	err     error // what has ended the whole body

	mu    sync.Mutex
	piece io.ReadCloser
}

// resume gives a response a body that goes on after a break, if that can be done safely.
func resume(s *sender, req *http.Request, resp *http.Response) {
	if methodOf(req) != http.MethodGet || hasBody(req.Body) || !hasBody(resp.Body) || isEventStream(resp) {
		return
	}
	rest, ok := remainderOf(resp)
	if !ok {
		return
	}
	b := &resumedBody{sender: s, rest: rest}
	var ctx context.Context
	if deadline, bounded := resp.Request.Context().Deadline(); bounded { // DEADLINE bounds all of the pieces together
		ctx, b.cancel = context.WithDeadlineCause(req.Context(), deadline, rebound.ErrTimeout)
	} else {
		ctx, b.cancel = context.WithCancel(req.Context())
	}
	b.req = req.Clone(ctx)
	b.take(resp)
	resp.Body = b
}

// take makes a response the current piece. A break in it will not count against the server, if some of it comes first.
func (b *resumedBody) take(resp *http.Response) {
	if held, ok := resp.Body.(*heldBody); ok {
		held.resumable = true
	}
	if _, _, size, _ := extentOf(resp); b.rest.end < 0 {
		b.rest.end, b.rest.size = size, size
	}
	b.rest.from = stopOf(resp)
	b.began, b.partial, b.ended = b.rest.next, resp.StatusCode == http.StatusPartialContent, nil
	b.mu.Lock()
	defer b.mu.Unlock()
	b.piece = resp.Body
}

func (b *resumedBody) Read(p []byte) (n int, _ error) {
	for n == 0 && b.err == nil && len(p) > 0 {
		if b.ended == nil {
			n, b.ended = b.piece.Read(p)
			b.rest.next += int64(n)
		} else if b.err = b.goOn(); b.err != nil {
			_ = b.Close()
		}
	}
	return n, b.err
}

// goOn replaces the piece that has ended, or returns what ends the body.
func (b *resumedBody) goOn() error {
	ctx, ended := b.req.Context(), b.ended
	switch {
	case b.rest.next == b.rest.end, errors.Is(ended, io.EOF) && b.rest.end < 0 && !b.partial:
		return io.EOF
	case errors.Is(ended, io.EOF): // a server may send less than it is asked for
		ended = io.ErrUnexpectedEOF
	}
	if deadline, bounded := ctx.Deadline(); ctx.Err() != nil || bounded && time.Until(deadline) <= 0 {
		return ended
	}
	closeBody(b.piece)
	resp, err := b.fetch(ctx)   //nolint:bodyclose // it becomes the piece
	if errors.Is(err, io.EOF) { // a dropped connection, which no reader must take for the end
		err = errors.New(err.Error())
	}
	if err != nil {
		return fmt.Errorf("reboundhttp: the body broke at byte %d (%w), and could not be resumed: %w", b.rest.next, ended, err)
	}
	if resp == nil {
		return io.EOF
	}
	b.take(resp)
	return context.Cause(ctx) // Close may have missed the new piece
}

// fetch returns the next piece, or nothing if the content turns out to have ended.
func (b *resumedBody) fetch(ctx context.Context) (*http.Response, error) {
	var pause time.Duration
	if b.rest.next-b.began < smallPiece {
		pause = smallPause
	}
	for starts := 1; ; starts++ {
		if err := seam.Sleep(ctx, pause, nil); err != nil {
			return nil, context.Cause(ctx)
		}
		req := b.rest.request(b.sender, b.req)
		answer, _, err := b.sender.run(req, req)
		resp, _ := answer.(*http.Response)
		if err == nil {
			return resp, nil
		}
		if resp != nil {
			closeBody(resp.Body)
			if b.rest.isEmpty(resp) {
				return nil, nil
			}
		}
		var held bool
		if pause, held = heldBack(err); !held || starts == maxStarts {
			return nil, err
		}
	}
}

// heldBack reports whether a call failed because the policy kept it from making its attempts, and when to make another.
func heldBack(err error) (pause time.Duration, held bool) {
	if refusal, ok := errors.AsType[*rebound.RejectedError](err); ok {
		return max(refusal.RetryAfter(), heldPause), refusal.RetryAfter() <= maxHeldPause
	}
	if gaveUp, ok := errors.AsType[*rebound.ExhaustedError](err); ok {
		return max(gaveUp.RetryAfter(), heldPause), gaveUp.Reason == rebound.ReasonBudget || gaveUp.Reason == rebound.ReasonRefused
	}
	return 0, false
}

func (b *resumedBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cancel()
	return b.piece.Close()
}
