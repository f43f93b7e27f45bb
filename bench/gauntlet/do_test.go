package gauntlet

import (
	"context"
	"errors"
	"time"

	"github.com/rebound-go/rebound"
)

var (
	errFailed    = errors.New("unavailable")
	errThrottled = rebound.RetryAfter(errors.New("too many requests"), time.Second)
)

func (t *trial) openDo() sender {
	serve := func(ctx context.Context, id int) error {
		switch t.receive(ctx, id) {
		case failed:
			return errFailed
		case throttled:
			return errThrottled
		case hung:
			return ctx.Err()
		default:
			return produce(ctx, t.calls[id], func() error { return nil })
		}
	}
	if peer := t.policy.peer; peer != nil {
		return peer.do(serve)
	}
	p := t.rebound()
	if p == nil {
		return serve
	}
	return func(ctx context.Context, id int) error {
		p := p
		if t.keyed {
			p = p.For(t.client(id))
		}
		_, err := rebound.Do(ctx, p, func(ctx context.Context) (struct{}, error) { return struct{}{}, serve(ctx, id) })
		return err
	}
}
