package reboundredis

import (
	"runtime"
	"sync/atomic"
	"time"
)

// watchSteps is how many steps a watchdog takes the second half of its time in.
const watchSteps = 20

// A watchdog times the server's silence. It leaves out the time in which this process was too
// busy to have read an answer, such as behind thousands of goroutines that are ready to run.
type watchdog struct {
	timer *time.Timer
	ended atomic.Bool
}

// watch calls expire when the timeout has passed, unless the watchdog is stopped first.
func watch(timeout time.Duration, expire func()) *watchdog {
	w, step := &watchdog{}, max(timeout/2/watchSteps, 1)
	w.timer = time.AfterFunc(timeout/2, func() {
		for left := timeout / 2; left > 0 && !w.ended.Load(); {
			began := time.Now()
			time.Sleep(min(step, left))
			runtime.Gosched() // to the back of the queue, where the reader of an answer would wait
			left -= min(time.Since(began), step+step/2)
		}
		if !w.ended.Swap(true) {
			expire()
		}
	})
	return w
}

// stop reports whether it came in time to keep expire from being called.
func (w *watchdog) stop() bool {
	w.timer.Stop()
	return !w.ended.Swap(true)
}
