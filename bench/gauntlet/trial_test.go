package gauntlet

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// A way is one adapter between the callers and the service.
type way struct {
	name   string
	server bool // the policy guards the service, and the callers have none
}

// A sender makes the call with the given id.
type sender func(ctx context.Context, id int) error

func (t *trial) open() sender {
	switch t.way {
	case viaDo:
		return t.openDo()
	case viaGRPC, viaGRPCServer:
		return t.openGRPC()
	}
	return t.openHTTP()
}

var (
	viaDo         = &way{name: "Do"}
	viaHTTP1      = &way{name: "HTTP/1.1"}
	viaHTTP2      = &way{name: "HTTP/2"}
	viaGRPC       = &way{name: "gRPC"}
	viaMiddleware = &way{name: "middleware", server: true}
	viaGRPCServer = &way{name: "gRPC server", server: true}

	ways = []*way{viaDo, viaHTTP1, viaHTTP2, viaGRPC, viaMiddleware, viaGRPCServer}
)

// A trial is one situation, run through one way under one policy. It is also the service.
type trial struct {
	*testing.T
	*situation
	way    *way
	policy *policy
	began  time.Time

	mu       sync.Mutex
	records  []record
	failures []time.Duration // when each attempt that failed or hung ended
	openedAt time.Duration   // when a breaker first opened, if that was observed
	arrivals map[time.Duration]int
}

// A record is what became of one call.
type record struct {
	start, end time.Duration
	attempts   int // that reached the service
	err        error
	refusal    error // by a server's guard, which the caller sees only as a status
}

func (r record) lost() bool { return r.err != nil }

func (r record) refusedBy(step error) bool { return errors.Is(cmp.Or(r.refusal, r.err), step) }

func run(t *testing.T, s *situation, w *way, p *policy) *trial {
	tr := &trial{situation: s, way: w, policy: p, records: make([]record, len(s.calls)), arrivals: map[time.Duration]int{}}
	if s.sockets {
		t.Run("sockets", tr.drive)
	} else {
		synctest.Test(t, tr.drive)
	}
	return tr
}

func (t *trial) now() time.Duration { return time.Since(t.began) }

// drive makes the calls, and returns when all have ended.
func (t *trial) drive(test *testing.T) {
	t.T, t.began = test, time.Now()
	if !t.sockets { // the last to run: the clock stops with the test, so let all timers fire first
		t.Cleanup(func() { time.Sleep(time.Hour) })
	}
	send := t.open()
	var callers sync.WaitGroup
	for worker := range t.workers {
		callers.Go(func() {
			for id := worker; id < len(t.calls); id += t.workers {
				t.makeCall(send, id)
			}
		})
	}
	for id := 0; id < len(t.calls) && t.workers == 0; id++ {
		callers.Add(1)
		// The nanoseconds put calls that are due together in an order, which is then the same in every run.
		time.AfterFunc(t.calls[id].at+time.Duration(id), func() {
			defer callers.Done()
			t.makeCall(send, id)
		})
	}
	callers.Wait()
}

func (t *trial) patienceFor(c call) time.Duration {
	if t.patience == 0 || c.shape == stream {
		return time.Minute
	}
	return t.patience
}

func (t *trial) makeCall(send sender, id int) {
	ctx, cancel := context.WithTimeout(context.Background(), t.patienceFor(t.calls[id]))
	defer cancel()
	start := t.now()
	err := send(ctx, id)
	t.note(id, func(r *record) { r.start, r.end, r.err = start, t.now(), err })
}

func (t *trial) note(id int, change func(*record)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.records[id])
}

// client names the host that a call is for, or the client that it comes from.
func (t *trial) client(id int) string {
	if t.keyed {
		return strconv.Itoa(t.calls[id].key)
	}
	return strconv.Itoa(id % cmp.Or(t.clients, 1000))
}

// receive decides an attempt's fate, and takes the time that a failure takes.
func (t *trial) receive(ctx context.Context, id int) fate {
	a := attempt{call: t.calls[id], id: id, now: t.now()}
	t.note(id, func(r *record) {
		r.attempts++
		second := a.now.Truncate(time.Second)
		t.arrivals[second]++
		a.number, a.inSecond = r.attempts, t.arrivals[second]
	})
	if t.answer == nil {
		return served
	}
	f := t.answer(a)
	switch f {
	case served:
		return served
	case hung:
		_ = sleep(ctx, 10*time.Minute)
	default:
		_ = sleep(ctx, failLatency)
	}
	t.note(id, func(*record) { t.failures = append(t.failures, t.now()) })
	return f
}

// produce takes a call's time, and emits each piece when it is due.
func produce(ctx context.Context, c call, emit func() error) error {
	for range max(c.pieces, 1) {
		if err := sleep(ctx, c.takes); err != nil {
			return err
		}
		if err := emit(); err != nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type idKey struct{}

// observe notes what callers cannot see. On a server, a request's context holds its call's id.
func (t *trial) observe(ctx context.Context, e rebound.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case e.Kind == rebound.EventRefusal && t.way.server:
		t.records[ctx.Value(idKey{}).(int)].refusal = e.Err
	case e.Kind == rebound.EventBreakerChange && e.To == breaker.Open && t.openedAt == 0:
		t.openedAt = t.now()
	}
}

// rebound returns a new instance of the trial's policy, or nil if that is none or a peer's.
func (t *trial) rebound() *rebound.Policy {
	if t.policy.line == "" {
		return nil
	}
	options := []rebound.Option{rebound.WithSeed(1)}
	if t.keyed {
		options = append(options, rebound.WithMaxKeys(maxKeys))
	}
	if t.way.server || t.kind == down {
		options = append(options, rebound.WithObserver(t.observe))
	}
	return rebound.MustParse(t.policy.line, options...)
}
