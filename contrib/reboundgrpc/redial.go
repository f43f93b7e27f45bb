package reboundgrpc

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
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

// earlyDialGap is the least time between the dials of early probes, which come too often for each to have one.
const earlyDialGap = time.Second

// outages has an *outage for each ClientConn that cannot connect.
var outages sync.Map

type outage struct {
	restarted chan struct{} // closed once the first dials are over
	probing   atomic.Bool   // an early probe has dialled within earlyDialGap
}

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
	if r.hasBreakerIn(breaker.HalfOpen) {
		return redial(ctx, r.conn, patience)
	}
	outage := outageOf(r.conn)
	if r.hasBreakerIn(breaker.Open) && outage.probing.CompareAndSwap(false, true) {
		time.AfterFunc(earlyDialGap, func() { outage.probing.Store(false) })
		return redial(ctx, r.conn, patience)
	}
	select {
	case <-outage.restarted:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return r.conn.GetState() == connectivity.Ready
}

// hasBreakerIn reports whether the target has a breaker that is in a state, and is no shadow.
func (r *rpc) hasBreakerIn(state breaker.State) bool {
	states := r.policy.For(r.conn.Target()).Snapshot()
	return len(states) > 0 && slices.ContainsFunc(states[0].Breakers, func(b driver.BreakerSnapshot) bool { return b.State == state && !b.Shadow })
}

// outageOf returns the connection's entry in outages. If it has none, the first dials begin.
func outageOf(conn *grpc.ClientConn) *outage {
	entry, known := outages.LoadOrStore(conn, &outage{restarted: make(chan struct{})})
	o := entry.(*outage)
	if known {
		return o
	}
	go func() {
		defer outages.Delete(conn)
		for _, wait := range restartWaits {
			if redial(context.Background(), conn, wait) {
				break
			}
		}
		close(o.restarted)
		outlastOutage(context.Background(), conn)
	}()
	return o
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
