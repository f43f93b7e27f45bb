package reboundredis

import (
	"errors"
	"sync/atomic"
	"time"
)

// ErrStateLost is the Err of a [rebound.EventStoreDown] when the server has lost state that
// still counted. The replicas put back what they know.
var ErrStateLost = errors.New("reboundredis: the server lost shared state, by eviction, a flush or a restart")

var (
	errFull   = errors.New("reboundredis: the server is at maxmemory (OOM)")
	errNoTime = errors.New("reboundredis: the server refuses TIME, so its clock is read to the millisecond; allow the command")
)

const (
	// fullFor is how long a server counts as full, so that one which hovers at its limit is reported once.
	fullFor = 5 * time.Second
	// lossNotice is the least time between two reports of lost state.
	lossNotice = time.Minute
)

// health is what one name has to report of a server that answers.
type health struct {
	fullAt, lostAt   atomic.Pointer[time.Time]
	noTime           atomic.Bool
	lossDue, timeDue atomic.Bool // a notice waits for the next call
}

func (h *health) observe(c condition) {
	if c&serverFull != 0 {
		h.fullAt.Store(new(time.Now()))
	}
	if c&timeRefused != 0 && !h.noTime.Swap(true) {
		h.timeDue.Store(true)
	}
}

func (h *health) noteLoss(now time.Time) {
	if last := h.lostAt.Load(); last == nil || now.Sub(*last) >= lossNotice {
		h.lostAt.Store(new(now))
		h.lossDue.Store(true)
	}
}

// trouble returns an error for as long as the server is full.
func (h *health) trouble() error {
	if at := h.fullAt.Load(); at != nil && time.Since(*at) < fullFor {
		return errFull
	}
	return nil
}

// takeNotice returns something that is to be reported once, or nil.
func (h *health) takeNotice() error {
	switch {
	case h.lossDue.Load() && h.lossDue.Swap(false):
		return ErrStateLost
	case h.timeDue.Load() && h.timeDue.Swap(false):
		return errNoTime
	}
	return nil
}
