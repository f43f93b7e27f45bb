package reboundgrpc

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
)

// After a dial has failed, grpc-go fails every call with that error until its next, a second or more later. A
// breaker would take that for an outage, though the server was only restarting, or has been back for some time.

// restartWaits follow each of the dials that are made at the start of an outage.
var restartWaits = [...]time.Duration{20 * time.Millisecond, 30 * time.Millisecond, 100 * time.Millisecond, 100 * time.Millisecond}

// probeWait follows the dial that is made for a probe.
const probeWait = 500 * time.Millisecond

// outages has an entry for each ClientConn that cannot connect: a channel, which is closed once those first dials are over.
var outages sync.Map

// reconnect waits briefly for a connection, if the outage has only begun or the call is a breaker's
// probe, and reports whether there is one. It leaves the call half of its time.
func (r *rpc) reconnect(ctx context.Context, rules *driver.Rules) bool {
	patience := probeWait
	if rules.Timeout > 0 {
		patience = min(patience, rules.Timeout/2)
	}
	if at, bounded := ctx.Deadline(); bounded {
		patience = min(patience, time.Until(at)/2)
	}
	if r.isProbe() {
		return redial(ctx, r.conn, patience)
	}
	select {
	case <-restartOf(r.conn):
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return r.conn.GetState() == connectivity.Ready
}

// isProbe reports whether the target has a breaker that admits only probes, and is no shadow.
func (r *rpc) isProbe() bool {
	states := r.policy.For(r.conn.Target()).Snapshot()
	return len(states) > 0 && slices.ContainsFunc(states[0].Breakers, func(b driver.BreakerSnapshot) bool {
		return (b.State == breaker.HalfOpen || b.State == breaker.Open) && !b.Shadow
	})
}

// restartOf returns the connection's entry in outages. If it has none, the first dials begin.
func restartOf(conn *grpc.ClientConn) <-chan struct{} {
	entry, known := outages.LoadOrStore(conn, make(chan struct{}))
	over := entry.(chan struct{})
	if known {
		return over
	}
	go func() {
		defer outages.Delete(conn)
		for _, wait := range restartWaits {
			if redial(context.Background(), conn, wait) {
				break
			}
		}
		close(over)
		outlastOutage(context.Background(), conn)
	}()
	return over
}

// redial has grpc-go dial now, and reports whether the outage ended within the wait.
func redial(ctx context.Context, conn *grpc.ClientConn, wait time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	conn.ResetConnectBackoff()
	return outlastOutage(ctx, conn)
}

// outlastOutage waits until a ClientConn is connected, idle or closed. It reports false if the context ends first.
func outlastOutage(ctx context.Context, conn *grpc.ClientConn) bool {
	for state := conn.GetState(); state == connectivity.TransientFailure || state == connectivity.Connecting; state = conn.GetState() {
		if !conn.WaitForStateChange(ctx, state) {
			return false
		}
	}
	return true
}
