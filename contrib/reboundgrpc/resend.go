package reboundgrpc

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/driver"
)

// resendPauses come before each resend of a call that a connection turned away unread. grpc-go resends
// such a call by itself, but only once, and not always when an interceptor is waiting for its headers.
var resendPauses = [...]time.Duration{0, 5 * time.Millisecond, 15 * time.Millisecond, 35 * time.Millisecond}

// attempt sends a call, and again if it went nowhere for reasons that say nothing of the service. That costs
// no attempt, budget or failure. With a success, or a call that cannot be sent again, send returns no ending.
func (r *rpc) attempt(ctx context.Context, rules *driver.Rules, send func() (*driver.Outcome, ending)) *driver.Outcome {
	failure, end := send()
	for _, pause := range resendPauses {
		again := end.unread() && sleep(ctx, pause) || end.unconnected() && r.reconnect(ctx, rules)
		if !again {
			break
		}
		failure, end = send()
	}
	return failure
}

// sleep reports false if the context ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
