package virtual

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

func TestTasksWakeForTimeSignalsAndContexts(t *testing.T) {
	clock := New()
	world := seam.World{Virtual: clock}
	var log []string
	wait := func(ctx context.Context, name string, d time.Duration, signal seam.Signal) {
		world.Go(func() {
			err := world.Wait(ctx, d, signal)
			log = append(log, fmt.Sprint(name, " ", clock.Elapsed(), " ", err))
		})
	}
	clock.Run(func() {
		background := context.Background()
		outer := world.WithTimeout(background, world.Mark(), 3*time.Second)
		inner := world.WithTimeout(outer, world.Mark(), time.Hour)
		manual := world.WithCancel(background)
		early, late := seam.NewSignal(), seam.NewSignal()
		world.Notify(early)
		wait(background, "slept", time.Second, nil)
		wait(background, "early", time.Hour, early)
		wait(background, "late", seam.Forever, late)
		wait(inner, "inner", time.Hour, nil)
		wait(manual, "manual", seam.Forever, nil)
		_ = world.Wait(background, 2*time.Second, nil)
		world.Notify(late)
		manual.End()
	})
	want := []string{
		"early 0s <nil>", "slept 1s <nil>", "late 2s <nil>", "manual 2s context canceled", "inner 3s context deadline exceeded",
	}
	if !slices.Equal(log, want) || clock.Elapsed() != 3*time.Second {
		t.Errorf("ended at %v with %q", clock.Elapsed(), log)
	}
}

func TestTasksThatEndTogetherGiveBackTheirStacks(t *testing.T) {
	clock, ended, before := New(), 0, runtime.NumGoroutine()
	clock.Run(func() {
		for range 2 * mostIdle {
			clock.Go(func() {
				_ = clock.Sleep(context.Background(), time.Second)
				ended++
			})
		}
		_ = clock.Sleep(context.Background(), time.Minute)
		if kept := runtime.NumGoroutine() - before; ended != 2*mostIdle || kept > mostIdle+10 {
			t.Errorf("%d ended, and %d are kept", ended, kept)
		}
	})
}
