package reboundsql

import (
	"context"
	"time"
)

// grace is how long COMMIT and ROLLBACK may outlast their context. Cutting a COMMIT short would turn a
// success into an unknown outcome, and cutting a ROLLBACK short would cost the connection.
const grace = time.Second

// linger returns a context that has ctx's values, and ends a grace after ctx does, or after now if that is later.
func linger(ctx context.Context) (_ context.Context, stop func()) {
	if ctx.Done() == nil {
		return ctx, func() {}
	}
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return later, func() {
		unwatch()
		cancel()
	}
}

// await calls f, and reports whether it returned by the time that ctx had been over for extra. If not, f is
// left to finish on its goroutine, and then late is called, if there is one. It is for the drivers that ignore a
// context while they connect, begin, commit or roll back, and would wait on a silent connection for many minutes.
func await(ctx context.Context, extra time.Duration, f, late func()) bool {
	if ctx.Done() == nil {
		f()
		return true
	}
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		f()
	}()
	select {
	case panicked := <-done:
		return rethrow(panicked)
	case <-ctx.Done():
	}
	if extra > 0 {
		select {
		case panicked := <-done:
			return rethrow(panicked)
		case <-time.After(extra):
		}
	}
	go func() {
		if rethrow(<-done) && late != nil {
			late()
		}
	}()
	return false
}

func rethrow(panicked any) bool {
	if panicked != nil {
		panic(panicked)
	}
	return true
}
