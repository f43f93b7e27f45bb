package reboundgrpc

import (
	"context"
	"time"

	"google.golang.org/grpc/connectivity"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
)

// resendPauses come before each resend of a call that a connection turned away unread. grpc-go resends
// such a call by itself, but only once, and not always when an interceptor is waiting for its headers.
var resendPauses = [...]time.Duration{0, 5 * time.Millisecond, 15 * time.Millisecond, 35 * time.Millisecond}

// redialTime is how long a probe waits for a connection.
const redialTime = 500 * time.Millisecond

// attempt sends a call, and again if it went nowhere for reasons that say nothing of the service. That costs
// no attempt, budget or failure. With a success, or a call that cannot be sent again, send returns no ending.
func (r *rpc) attempt(ctx context.Context, rules *driver.Rules, send func() (*driver.Outcome, ending)) *driver.Outcome {
	failure, end := send()
	if end.unconnected() && r.redialForProbe(ctx, rules) {
		failure, end = send()
	}
	for _, pause := range resendPauses {
		if !end.unread() || !sleep(ctx, pause) {
			break
		}
		failure, end = send()
	}
	return failure
}

// redialForProbe has a breaker's probe test the service as it is now, and reports whether that brought a connection.
// Between its dials, grpc-go fails every call with the error of the last, which would open the breaker again on a service that is back.
func (r *rpc) redialForProbe(ctx context.Context, rules *driver.Rules) bool {
	if r.policy.For(r.conn.Target()).BreakerState() != breaker.HalfOpen {
		return false
	}
	patience := redialTime
	if rules.Timeout > 0 {
		patience = min(patience, rules.Timeout/2)
	}
	if at, bounded := ctx.Deadline(); bounded {
		patience = min(patience, time.Until(at)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r.conn.ResetConnectBackoff()
	return r.conn.WaitForStateChange(ctx, connectivity.TransientFailure)
}

// sleep reports false if the context ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
