// Package runner runs a command under a policy. Each attempt gets the same input,
// only the last one's output is kept, and a time limit ends the whole process group.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// The exit statuses that are not the command's own, as timeout(1) has them.
const (
	ExitTimedOut  = 124
	ExitOwnError  = 125
	ExitCannotRun = 126
	ExitNotFound  = 127

	exitBrokenPipe = 128 + int(syscall.SIGPIPE)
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
	Config
	say       *reporter
	signals   *relay
	input     input
	extra     []*os.File    // the inherited descriptors from 3 on
	tracked   descriptors   // those that a retry depends on
	output    *output       // of the latest attempt
	earlier   []*tap        // of earlier attempts, and still passing output on
	signalled int           // how many signals had arrived when the latest attempt's command exited
	status    int           // of the latest attempt
	attempts  int           // but for those that a FAULT failed
	number    int           // of the latest of them, among all
	limit     time.Duration // the time limit that struck last
	obstacle  string        // why it was not retried
}

// Run returns the status to exit with.
func Run(cfg Config) int {
	r := &runner{Config: cfg, say: newReporter(cfg.Quiet), status: ExitOwnError, output: &output{}}
	policy, err := engine.New(cfg.Steps, engine.Apply([]rebound.Option{rebound.WithObserver(r.observe)}))
	if err != nil {
		r.say.problem("%s", strings.TrimPrefix(err.Error(), "rebound: "))
		return ExitOwnError
	}
	for _, s := range cfg.Steps {
		switch s.Kind {
		case builtin.CB, builtin.Limit:
			if builtin.BreakerOf(s).Initial == breaker.Closed {
				r.say.line("warning: %s starts afresh with each run, so it sees only this run's attempts", s.Kind)
			}
		case builtin.Bulkhead, builtin.Hedge:
			r.say.line("warning: %s does nothing here, since attempts run one at a time", s.Kind)
		default:
		}
	}
	r.input, r.extra = inherited{os.Stdin}, inheritedFiles()
	if slices.ContainsFunc(cfg.Steps, builtin.Retries) {
		r.input = newInput(os.Stdin, cfg.SpoolLimit)
		r.tracked = trackDescriptors(r.extra)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r.signals = relaySignals(cancel)

	_, _, err = policy.Call(ctx, r, nil, driver.Mode{})
	r.say.stopCountdown()
	r.explain(err)
	r.signals.stop()
	if err := r.finishOutput(); errors.Is(err, syscall.EPIPE) {
		return exitBrokenPipe
	} else if err != nil {
		r.say.problem("writing the command's output: %v", err)
		return ExitOwnError
	}
	return r.signals.exitStatus(r.status)
}

// finishOutput writes the last attempt's output, and hands over the pipes that are still in use. No
// time limit applies, since the command has exited, and a signal has its usual effect.
func (r *runner) finishOutput() error {
	if err := r.output.release(); err != nil {
		return err
	}
	taps := slices.Concat(r.earlier, r.output.taps)
	awaitEnd(taps, func(int) bool { return r.interrupted() })
	r.tracked.finish()
	for _, file := range r.extra { // a forwarder must not keep a lock that a daemon has let go
		_ = file.Close()
	}
	if err := r.input.handOver(); err != nil {
		return fmt.Errorf("a process that it left behind cannot be given the rest of the input: %w", err)
	}
	anyOpen := false
	for _, t := range taps {
		open, err := t.handOver()
		if err != nil {
			return fmt.Errorf("a process that it left behind cannot be followed: %w", err)
		}
		anyOpen = anyOpen || open
	}
	if anyOpen {
		r.say.line("a process that the command left behind still holds its output open; what it writes will be passed on in the background")
	}
	return r.output.writeErr()
}

// interrupted reports whether a signal has arrived since the latest attempt's command exited.
func (r *runner) interrupted() bool { return r.signals.count() > r.signalled }

func (r *runner) observe(_ context.Context, e rebound.Event) {
	switch e.Kind {
	case rebound.EventRetry:
		r.say.retrying(e, r.output.held.size())
	case rebound.EventTimeout:
		r.limit = e.Duration
	case rebound.EventFault:
		r.say.stopCountdown()
	case rebound.EventAttempt:
		if e.Injected {
			r.ranNothing(e.Err)
		}
	default:
	}
}

// ranNothing makes an attempt that a FAULT failed the latest. It has no output, and no status of the command's.
func (r *runner) ranNothing(err error) {
	r.earlier = append(r.earlier, r.output.discard(r.ShowFailed)...)
	r.output, r.obstacle, r.status = &output{}, "", ExitOwnError
	if errors.Is(err, context.DeadlineExceeded) {
		r.status = ExitTimedOut
	}
}

// explain says why a run failed, unless its status says it all.
func (r *runner) explain(err error) {
	_, gaveUp := errors.AsType[*rebound.ExhaustedError](err)
	switch {
	case err == nil || r.signals.count() > 0:
	case r.attempts == 0:
		r.say.problem("the command was not run: %v", err)
	case r.obstacle != "":
		r.say.line("attempt %d failed (%s), and is not retried: %s", r.number, cause(err), r.obstacle)
	case errors.Is(err, rebound.ErrInjected):
		r.say.line("%v", err)
	case gaveUp || errors.Is(err, rebound.ErrTimeout):
		r.say.line("%s", strings.Replace(err.Error(), context.DeadlineExceeded.Error(), "timed out after "+words.Duration(r.limit), 1))
	}
}

// Attempt runs the command once.
func (r *runner) Attempt(ctx context.Context, _ any, _ *driver.Rules) (any, *driver.Outcome) {
	r.say.stopCountdown()
	status, matched, err := r.execute(ctx)
	r.attempts++
	r.number, r.status = rebound.Attempt(ctx), status
	if err == nil {
		return nil, nil
	}
	failure := &driver.Outcome{Err: err, Effect: driver.Repeatable, Trouble: driver.Failing}
	if own, ok := errors.AsType[ownError](err); ok {
		r.say.problem("%v", own.error)
		return nil, failure
	}
	r.obstacle = ""
	failure.Helps = func(step *driver.Retry) bool {
		obstacle := r.obstacleTo(step, matched)
		if slices.ContainsFunc(r.Steps, builtin.Retries) {
			r.obstacle = obstacle
		}
		return obstacle == "" && r.signals.count() == 0
	}
	return nil, failure
}

// obstacleTo says why a step must not retry the latest attempt, or returns "".
func (r *runner) obstacleTo(step *driver.Retry, matched bool) string {
	switch {
	case step.Exit != nil && !slices.Contains(step.Exit, strconv.Itoa(r.status)):
		return "RETRY's exit does not list " + strconv.Itoa(r.status)
	case r.RetryMatch != nil && !matched:
		return "its output does not match --retry-match"
	case r.status == exitBrokenPipe && r.output.held == nil:
		return "what reads its output has gone"
	case r.output.writeErr() != nil:
		return "its output could not be written"
	case r.input.lost() != nil:
		return "its input cannot be given again: " + r.input.lost().Error()
	case r.output.held.lost() != nil:
		return "its output could not be held back: " + r.output.held.lost().Error()
	}
	if path := pipeIn(r.Args); path != "" {
		return path + " is a pipe, as from <(...), and cannot be used again; give it a file"
	}
	if err := r.tracked.spent(); err != nil {
		return err.Error()
	}
	return ""
}

// An ownError is a failure to run the command, and not a failure of the command.
type ownError struct{ error }

func (r *runner) execute(ctx context.Context) (status int, matched bool, err error) {
	cmd := &Command{Args: r.Args, extra: r.extra}
	if r.attempts > 0 {
		if cmd.extra, err = r.tracked.rewind(r.extra); err != nil {
			return ExitOwnError, false, ownError{err}
		}
	}
	cmd.Env = append(os.Environ(), "REBOUND_ATTEMPT="+strconv.Itoa(rebound.Attempt(ctx)))
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	err = r.input.connect(cmd, func(err error) { abort(ownError{fmt.Errorf("reading standard input: %w", err)}) })
	if err != nil {
		return ExitOwnError, false, ownError{err}
	}
	defer func() {
		if status != 0 { // after a success, what the command left behind may still be reading
			r.input.disconnect()
		}
	}()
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
		status, err = CannotStart(r.Args[0], err)
		return status, false, ownError{err}
	}
	r.earlier = append(r.earlier, r.output.discard(r.ShowFailed)...)
	r.output = out
	out.start()

	ended := child.wait(ctx, r.Grace)
	r.signalled = r.signals.finished()
	if ended || !child.state.Success() {
		matched = out.settle(r.RetryMatch != nil, r.interrupted)
	}
	out.pause()
	if own, ok := errors.AsType[ownError](context.Cause(ctx)); ok {
		return ExitOwnError, matched, own
	}
	if ended {
		return ExitTimedOut, matched, context.DeadlineExceeded
	}
	status = exitStatus(child.state)
	if status != 0 {
		err = errors.New(child.state.String())
	}
	return status, matched, err
}

func cause(err error) string {
	if err == context.DeadlineExceeded { //nolint:errorlint // a wrapped one names its limit
		return "timed out"
	}
	return err.Error()
}
