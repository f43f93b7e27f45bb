package reboundredis

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	pollEvery = 250 * time.Millisecond
	pollPage  = 1000
	// keepViews is how long a view is kept after its breaker closed, or could have.
	keepViews = 10 * time.Minute
)

// A watcher follows the fleet's breakers of one name, under every key, and tells the
// server what this replica's have done.
type watcher struct {
	*store
	lane      *lane[[]operation, []report]
	contacted context.Context // ends when the first sync has caught up or failed
	caughtUp  context.CancelFunc
	health    health
	wake      chan struct{}
	closed    atomic.Bool // the client is
	lastProbe atomic.Int64

	mu     sync.RWMutex
	epoch  int64
	cursor int64 // the latest spell that a poll has brought
	views  map[string]dated
	outbox map[string]*operation // until the server has them: trips and resets by key, results by probe
	swept  time.Time
}

type dated struct {
	view
	learnt, expires time.Time
}

func newWatcher(s *store, name string) *watcher {
	w := &watcher{store: s, wake: make(chan struct{}, 1), views: map[string]dated{}, outbox: map[string]*operation{}}
	w.lane = newLane(s.timeout, recheck, func(ctx context.Context, batch [][]operation) (answers [][]report, err error) {
		reports, err := operate(ctx, s.client, prefix("breaker", name), slices.Concat(batch...))
		if err != nil {
			w.closed.Store(errors.Is(err, redis.ErrClosed))
			return nil, err
		}
		if ctx.Err() == nil { // a late answer may be older than what is known by now
			w.learn(reports)
		}
		for _, ops := range batch {
			answers, reports = append(answers, reports[:len(ops)]), reports[len(ops):]
		}
		return answers, nil
	})
	contacted, cancel := context.WithCancel(context.Background())
	w.contacted, w.caughtUp = contacted, cancel
	repeat(w, pollEvery, w.wake, (*watcher).round)
	return w
}

func (w *watcher) round() progress {
	if w.sync() {
		return busy
	}
	if w.caughtUp(); w.closed.Load() {
		return finished
	}
	return idle
}

// sync sends the outbox and polls. It reports whether there is more to do at once.
func (w *watcher) sync() (more bool) {
	var ops []operation
	sent := map[string]*operation{}
	w.mu.Lock()
	now := time.Now()
	w.sweep(now)
	for name, op := range w.outbox {
		if op.expires.Before(now) {
			delete(w.outbox, name)
		} else if sent[name], ops = op, append(ops, *op); len(ops) == maxBatch {
			break
		}
	}
	epoch, cursor := w.epoch, w.cursor
	w.mu.Unlock()

	reports, err := w.lane.ask(context.Background(), append(ops, operation{verb: "poll", a: cursor, b: pollPage}))
	if err != nil {
		return false
	}
	poll := reports[len(ops)]
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.outbox, func(name string, op *operation) bool { return sent[name] == op })
	if n := len(poll.views); n > 0 && (w.epoch == epoch || cursor == 0) {
		w.cursor = poll.views[n-1].spell
	}
	return len(poll.views) == pollPage || len(w.outbox) > 0
}

func (w *watcher) learn(reports []report) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.health.observe(reports[0].condition)
	if epoch := reports[0].epoch; epoch != w.epoch { // the server has forgotten, so tell it what is open
		for key, v := range w.views {
			if v.until.After(now) && w.outbox[key] == nil {
				w.health.noteLoss(now)
				w.outbox[key] = &operation{verb: "trip", key: key, born: v.learnt, expires: v.until}
			}
		}
		w.epoch, w.cursor = epoch, 0
	}
	for _, r := range reports {
		for _, v := range r.views {
			if known := w.views[v.key]; v.spell != known.spell || v.until.Before(known.until) { // an update can shorten a spell
				w.views[v.key] = dated{v, now, now.Add(max(v.until.Sub(now), 0) + keepViews)}
			}
		}
	}
}

// sweep forgets what no longer matters. The caller holds the lock.
func (w *watcher) sweep(now time.Time) {
	if now.Sub(w.swept) > time.Minute {
		w.swept = now
		maps.DeleteFunc(w.views, func(_ string, v dated) bool { return v.expires.Before(now) })
	}
}

// post has an operation sent soon, and again until it arrives.
func (w *watcher) post(name string, op operation) {
	w.mu.Lock()
	w.outbox[name] = &op
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// trouble returns what is wrong with the server, if anything is.
func (w *watcher) trouble() error {
	if err := w.lane.trouble(); err != nil {
		return err
	}
	return w.health.trouble()
}

func (w *watcher) viewOf(key string) view {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.views[key].view
}
