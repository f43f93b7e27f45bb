package runner

import (
	"os"
	"time"
)

// heldOutput is an attempt's stdout, kept until it is known to be the last. If it
// cannot be kept it is passed on, and then the attempt has to be the last. A nil
// one holds nothing.
type heldOutput struct {
	kept     spool
	say      *reporter
	timer    *time.Timer
	err      error // why it is being passed on
	writeErr error
}

func (h *heldOutput) Write(p []byte) (int, error) {
	if h.timer == nil {
		h.timer = time.AfterFunc(longHold, func() {
			h.say.once("holding the command's output until the attempt ends, in case it is retried; --stream passes it on at once")
		})
	}
	if h.err == nil {
		if h.err = h.kept.keep(p); h.err == nil {
			return len(p), nil
		}
		h.stopTimer()
	}
	if h.release() == nil {
		_, h.writeErr = os.Stdout.Write(p)
	}
	return len(p), h.writeErr
}

// release writes out what is held.
func (h *heldOutput) release() error {
	if h.writeErr == nil {
		h.writeErr = h.kept.copyTo(os.Stdout)
	}
	h.kept.empty()
	return h.writeErr
}

func (h *heldOutput) discard(show bool) {
	if show {
		_ = h.kept.copyTo(os.Stderr)
	}
	h.kept.empty()
}

func (h *heldOutput) stopTimer() {
	if h.timer != nil {
		h.timer.Stop()
	}
}

func (h *heldOutput) size() int64 {
	if h == nil {
		return 0
	}
	return h.kept.size()
}

func (h *heldOutput) lost() error {
	if h == nil {
		return nil
	}
	return h.err
}
