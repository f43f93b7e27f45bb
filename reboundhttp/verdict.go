package reboundhttp

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/status"
)

// A failure is what is known of an attempt that did not succeed.
type failure struct {
	err       error
	transient func(*spec.Step) bool // whether another attempt might help
	answered  bool
	notActed  bool // the request never left, or the server said so
	verdict   adapter.Verdict
}

// failed judges an attempt that brought no response.
func (a *attempt) failed(ctx context.Context, err error, timedOut bool) *adapter.Verdict {
	if a.upload != nil {
		_ = a.upload.Close()
	}
	kind := kindOf(err)
	switch {
	case timedOut:
		err, kind = rebound.ErrTimeout, transient
	case a.trace.stoppedResend():
		err, kind = errResendStopped, transient
	case a.spool != nil && a.spool.broken():
		kind = local
	case kind == local && ctx.Err() != nil:
		kind = transient // cut short, with whatever cause; RETRY sees for itself that the context has ended
	}
	f := failure{
		err:       redact(err, a.req),
		transient: func(*spec.Step) bool { return kind == transient },
		notActed:  a.trace.neverLeft(kind) || refusedByPeer(err),
		verdict:   adapter.Verdict{Counts: breaker.Failure, TimedOut: timedOut},
	}
	if kind == local || kind == malformed {
		f.verdict.Counts = breaker.Neither
	}
	return a.result(f)
}

// answered judges a response. It returns nil for a success.
func (a *attempt) answered(resp *http.Response, classify Classifier) *adapter.Verdict {
	decision := Undecided
	if classify != nil {
		decision = classify(resp, func() []byte { return peek(resp) })
	}
	if resp.StatusCode < 400 && decision != Retry {
		return nil
	}
	signal := signalOf(resp)
	f := failure{
		err:      &StatusError{resp.StatusCode},
		answered: true,
		notActed: signal.NotActed,
		verdict:  adapter.Verdict{Wait: signal.Wait},
	}
	// The key is in use, so this attempt did nothing. If an earlier one is in doubt, that one is still running.
	running := false
	if a.keyed && stillRunning(signal) {
		f.notActed = true
		running = a.write.sent.Load()-1 > a.write.forwarded.Load()
	}
	if running {
		f.verdict.Counts = breaker.Neither
	}
	if status.Failure(signal.Code) || decision == Retry {
		f.verdict.Counts = breaker.Failure
	}
	f.transient = func(step *spec.Step) bool {
		if decision != Undecided {
			return decision == Retry
		}
		wanted := running || signal.Retry || status.Listed(step.Status, signal.Code) || status.Listed(step.Status, resp.StatusCode)
		return wanted && !signal.Stop && (signal.Code != status.TooManyRequests || !quotaSpent(peek(resp)))
	}
	return a.result(f)
}

func signalOf(resp *http.Response) status.Signal {
	return status.Read(resp.StatusCode, status.Header(resp.Header), time.Now())
}

// quotaSpent reports whether a 429 says that the account, and not the moment, is
// at its limit. These are the codes of OpenAI and Anthropic.
func quotaSpent(body []byte) bool {
	return bytes.Contains(body, []byte("insufficient_quota")) || bytes.Contains(body, []byte("enforced_spend_limit_reached"))
}

// result applies the rules that stop a resend: never a write twice, and never a
// body in part.
func (a *attempt) result(f failure) *adapter.Verdict {
	method := methodOf(a.req)
	inDoubt := !f.notActed && !a.keyed && !status.Idempotent(method)
	whole := a.spool == nil || a.spool.pin()
	switch {
	case a.trace == nil:
	case f.notActed:
		a.write.sent.Add(-1)
	case !f.answered:
		a.write.lost.Store(true)
		f.verdict.InDoubt = true
	case inDoubt:
		f.verdict.InDoubt = slices.ContainsFunc(a.steps, f.transient)
	}
	switch {
	case inDoubt && f.verdict.InDoubt:
		f.err = &writeError{err: f.err, method: method, advise: !listedEverywhere(a.steps, method)}
	case !whole && !a.spool.broken():
		f.err = fmt.Errorf("%w; the body is too long to keep, so it was sent once: set GetBody, or raise WithReplayLimit", f.err)
	}
	verdict, transient := f.verdict, f.transient
	verdict.Retry = func(step *spec.Step) adapter.Advice {
		switch {
		case !transient(step):
			return adapter.Stop
		case !whole || inDoubt && !slices.Contains(step.Methods, method):
			return adapter.Unsafe
		}
		return adapter.Again
	}
	verdict.Err, verdict.Final = f.err, inDoubt || verdict.Counts == breaker.Success
	return &verdict
}
