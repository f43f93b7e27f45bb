// Package runner runs a command under a policy. Each attempt gets the same input,
// only the last one's output is kept, and a time limit ends the whole process group.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/spec"
)

// The exit statuses that are not the command's own, as timeout(1) has them.
const (
	ExitTimedOut  = 124
	ExitOwnError  = 125
	ExitCannotRun = 126
	ExitNotFound  = 127
)

// Config is one run. The command uses this process's standard streams.
type Config struct {
	Steps      spec.Policy
	Args       []string
	Grace      time.Duration  // from TERM to KILL
	RetryMatch *regexp.Regexp // if set, a failure is retried only if a line of its output matches
	SpoolLimit int64          // the most input, and the most output, that is kept
	Stream     bool           // pass output on at once
	ShowFailed bool           // print discarded output to stderr
	Quiet      bool
}

type runner struct {
	adapter.Plain
	Config
	say     *reporter
	signals *relay
	input   input
	held    *heldOutput // of the latest attempt, or nil if output is not held
	status  int         // of the latest attempt
}

// Run returns the status to exit with.
func Run(cfg Config) int {
	r := &runner{Config: cfg, say: newReporter(cfg.Quiet), status: ExitOwnError}
	policy, err := rebound.Parse(cfg.Steps.String(), rebound.WithObserver(r.observe))
	if err != nil {
		r.say.problem("%v", err)
		return ExitOwnError
	}
	for _, s := range cfg.Steps {
		if s.Kind == spec.CB {
			r.say.line("warning: %s starts afresh with each run, so it sees only this run's attempts", s.Kind)
		}
	}
	r.input = newInput(os.Stdin, cfg.SpoolLimit)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r.signals = relaySignals(cancel)

	_, _, _ = adapter.Of(policy).Call(ctx, r, nil, adapter.Mode{}) // r.status says how it ended
	r.say.stopCountdown()
	r.signals.stop()
	if err := r.held.release(); err != nil {
		r.say.problem("writing the command's output: %v", err)
		return ExitOwnError
	}
	return r.signals.exitStatus(r.status)
}

func (r *runner) observe(_ context.Context, e rebound.Event) {
	switch e.Kind {
	case rebound.EventRetry:
		r.say.retrying(e, r.held.size())
	case rebound.EventGiveUp:
		if e.Reason != rebound.ReasonCancelled {
			r.say.stopCountdown()
			r.say.line("%v", e.Err)
		}
	default:
	}
}

// Attempt runs the command once.
func (r *runner) Attempt(ctx context.Context, _ any, _ *adapter.Rules) (any, int, *adapter.Verdict) {
	r.say.stopCountdown()
	status, matched, err := r.execute(ctx)
	if r.status = status; err == nil {
		return nil, status, nil
	}
	verdict := &adapter.Verdict{Err: err, Counts: breaker.Failure, Retry: adapter.Never}
	if own, ok := errors.AsType[ownError](err); ok {
		r.say.problem("%v", own.error)
		return nil, status, verdict
	}
	verdict.Retry = func(step *spec.Step) adapter.Advice {
		var obstacle string
		switch {
		case r.signals.received():
			return adapter.Stop
		case step.Exit != nil && !slices.Contains(step.Exit, strconv.Itoa(status)):
			obstacle = "RETRY's exit does not list " + strconv.Itoa(status)
		case r.RetryMatch != nil && !matched:
			obstacle = "its output does not match --retry-match"
		case r.input.lost() != nil:
			obstacle = "its input cannot be given again: " + r.input.lost().Error()
		case r.held.lost() != nil:
			obstacle = "its output could not be held back: " + r.held.lost().Error()
		default:
			return adapter.Again
		}
		if step.Attempts != 1 {
			r.say.line("attempt %d failed (%s), and is not retried: %s", rebound.Attempt(ctx), cause(err), obstacle)
		}
		return adapter.Stop
	}
	return nil, status, verdict
}

// An ownError is a failure to run the command, and not a failure of the command.
type ownError struct{ error }

func (r *runner) execute(ctx context.Context) (status int, matched bool, err error) {
	cmd := exec.Command(r.Args[0], r.Args[1:]...)
	cmd.Env = append(os.Environ(), "REBOUND_ATTEMPT="+strconv.Itoa(rebound.Attempt(ctx)))
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	stopFeeding, err := r.input.connect(cmd, func(err error) { abort(ownError{fmt.Errorf("reading standard input: %w", err)}) })
	if err != nil {
		return ExitOwnError, false, ownError{err}
	}
	defer stopFeeding()
	out, err := r.connectOutput(cmd)
	if err != nil {
		return ExitOwnError, false, ownError{err}
	}
	child, err := r.signals.start(cmd)
	out.closeChildEnds()
	if errors.Is(err, context.Canceled) { // a signal came first
		return r.status, false, err
	}
	if err != nil {
		return cannotStart(r.Args[0], err)
	}
	r.held.discard(r.ShowFailed)
	r.held = out.held
	out.start()

	ended := child.wait(ctx, r.Grace)
	if !ended && !out.wait(ctx.Done()) && ctx.Err() != nil {
		ended = true // what the command left behind was still writing at the time limit
		child.end(r.Grace)
	}
	if ended {
		rest, stop := context.WithTimeout(context.Background(), lingerTime)
		out.wait(rest.Done())
		stop()
	}
	r.signals.finished()
	matched = out.finish(r.say)
	if own, ok := errors.AsType[ownError](context.Cause(ctx)); ok {
		return ExitOwnError, matched, own
	}
	if ended {
		return ExitTimedOut, matched, context.DeadlineExceeded
	}
	if status = exitStatus(cmd.ProcessState); status != 0 {
		err = errors.New(cmd.ProcessState.String())
	}
	return status, matched, err
}

func cannotStart(name string, err error) (int, bool, error) {
	status := ExitCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = ExitNotFound
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return status, false, ownError{fmt.Errorf("cannot run %q: %w", name, err)}
}

func cause(err error) string {
	if err == context.DeadlineExceeded { //nolint:errorlint // a wrapped one names its limit
		return "timed out"
	}
	return err.Error()
}
