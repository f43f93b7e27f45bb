package seam

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type valueKey struct{}

// A subject is a deadline context and all that has been made from it.
type subject struct {
	ctx          context.Context
	end          func()
	cancelParent func(error)
	children     []context.Context
	fired        chan struct{}
}

func (s *subject) observe(op int) string {
	switch op {
	case 0:
		return fmt.Sprint(s.ctx.Err())
	case 1:
		return fmt.Sprint(context.Cause(s.ctx))
	case 2:
		at, ok := s.ctx.Deadline()
		return fmt.Sprint(at, ok, s.ctx.Value(valueKey{}), s.ctx.Value("absent"))
	case 3:
		select {
		case <-s.ctx.Done():
			return "done"
		default:
			return "live"
		}
	case 4:
		child, cancel := context.WithCancel(context.WithValue(s.ctx, valueKey{}, 2))
		context.AfterFunc(child, cancel)
		s.children = append(s.children, child)
	case 5:
		context.AfterFunc(s.ctx, func() { s.fired <- struct{}{} })
	}
	synctest.Wait()
	seen := fmt.Sprint(len(s.fired))
	for _, child := range s.children {
		seen += fmt.Sprint(child.Err(), context.Cause(child))
	}
	return seen
}

func TestLazyDeadlineBehavesAsTheStandardOne(t *testing.T) {
	errParent := errors.New("the parent's cause")
	for seed := range uint64(3000) {
		synctest.Test(t, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			at := time.Now().Add(3500 * time.Millisecond)
			parentLimit := time.Duration(rng.IntN(8)) * time.Second
			var both [2]subject
			for i := range both {
				s := &both[i]
				parent := context.WithValue(t.Context(), valueKey{}, 1)
				if parentLimit > 0 {
					var stop func()
					parent, stop = context.WithTimeout(parent, parentLimit)
					defer stop()
				}
				parent, s.cancelParent = context.WithCancelCause(parent)
				if s.fired = make(chan struct{}, 20); i == 0 {
					s.ctx, s.end = context.WithDeadlineCause(parent, at, ErrTimeout)
				} else {
					lazy := until(parent, at)
					s.ctx, s.end = lazy, lazy.End
				}
				defer s.end()
			}
			for step := range 14 {
				switch op := rng.IntN(16); {
				case op < 7:
					if want, got := both[0].observe(op), both[1].observe(op); got != want {
						t.Fatalf("seed %d, step %d, op %d: %s, want %s", seed, step, op, got, want)
					}
				case op == 7:
					both[0].end()
					both[1].end()
				case op == 8:
					// Someone looks on either side: see the one exception on lazyDeadline.
					for i := range both {
						_ = both[i].ctx.Err()
						both[i].cancelParent(errParent)
						_ = both[i].ctx.Err()
					}
				default:
					time.Sleep(time.Second)
					synctest.Wait()
				}
			}
		})
	}
}

func TestChildrenOfALazyDeadlineNeedNoGoroutine(t *testing.T) {
	ctx := until(t.Context(), time.Now().Add(time.Hour))
	defer ctx.End()
	before := runtime.NumGoroutine()
	for range 100 {
		_, cancel := context.WithCancel(context.WithValue(ctx, valueKey{}, 1))
		defer cancel()
	}
	if added := runtime.NumGoroutine() - before; added > 10 {
		t.Errorf("%d goroutines", added)
	}
}

func TestEndAlwaysReachesWaitersThatRaceWithIt(t *testing.T) {
	for range 2000 {
		ctx := until(context.Background(), time.Now().Add(time.Hour))
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() { <-ctx.Done() })
		}
		wg.Go(ctx.End)
		if wg.Wait(); !errors.Is(ctx.Err(), context.Canceled) {
			t.Fatal(ctx.Err())
		}
	}
}

func TestNowFollowsTheWorldIntoABubbleAndOut(t *testing.T) {
	var w World
	w.Now()
	synctest.Test(t, func(t *testing.T) {
		for range 5 {
			if time.Sleep(400 * time.Millisecond); !w.Now().Equal(time.Now()) {
				t.Errorf("%v at %v", w.Now(), time.Now())
			}
		}
	})
	if before, now, after := time.Now(), w.Now(), time.Now(); now.Before(before) || now.After(after) {
		t.Errorf("%v is not between %v and %v", now, before, after)
	}
}

func until(parent context.Context, at time.Time) Bounded {
	return new(World).WithTimeout(parent, Instant{base: &at}, 0)
}
