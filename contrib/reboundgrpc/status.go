package reboundgrpc

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

const (
	pushbackKey = "grpc-retry-pushback-ms"
	noRetry     = "-1" // the pushback that forbids a retry
)

// serverFaults are the codes that a breaker counts as failures.
var serverFaults = []codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Internal, codes.Unknown, codes.DataLoss}

// judge says what a status means. A transient one is retried even if RETRY does not list its code.
func judge(err error, trailer metadata.MD, transient bool) *driver.Outcome {
	st := status.Convert(err)
	v := &driver.Outcome{Err: err, Effect: driver.NoEffect, Trouble: driver.Nobody}
	switch {
	case st.Code() == codes.ResourceExhausted:
		v.Trouble = driver.Throttling
	case slices.Contains(serverFaults, st.Code()):
		v.Trouble = driver.Failing
	}
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			v.Wait = info.GetRetryDelay().AsDuration()
		}
	}
	wait, forbidden := pushback(trailer)
	v.Wait = max(v.Wait, wait)
	if forbidden {
		v.Err, v.Forbidden = forbiddenError{err}, true
	}
	v.Helps = func(step *driver.Retry) bool {
		return !forbidden && (transient || slices.Contains(step.Codes, code.Code(st.Code()).String()))
	}
	return v
}

// pushback that is negative, garbled or repeated means not to retry (gRFC A6).
func pushback(trailer metadata.MD) (wait time.Duration, forbidden bool) {
	values := trailer.Get(pushbackKey)
	if len(values) == 0 {
		return 0, false
	}
	ms, err := strconv.ParseInt(values[0], 10, 64)
	return time.Duration(min(max(ms, 0), math.MaxInt64/1_000_000)) * time.Millisecond, err != nil || ms < 0 || len(values) > 1
}

// A statusError is one of the engine's errors, with the status that it stands for.
type statusError struct {
	error
	status *status.Status
}

func (e *statusError) GRPCStatus() *status.Status { return e.status }
func (e *statusError) Unwrap() error              { return e.error }

// An endedError is a status that reports the end of the call's context, and matches that context's error.
type endedError struct {
	statusError
	ended error
}

func (e *endedError) Is(target error) bool { return target == e.ended }

// withEnd makes a status match the error of ctx, if it reports that ctx has ended. That is how
// BULKHEAD(auto) tells a call that was abandoned, which speaks of load, from one that merely failed.
func withEnd(ctx context.Context, err error) error {
	switch st := status.Convert(err); {
	case st.Code() == codes.DeadlineExceeded && expired(ctx):
		return &endedError{statusError{err, st}, context.DeadlineExceeded}
	case st.Code() == codes.Canceled && errors.Is(ctx.Err(), context.Canceled):
		return &endedError{statusError{err, st}, context.Canceled}
	}
	return err
}

// withStatus gives an error the code that the caller would expect. When retries run
// out, that is the last attempt's, with its message and details.
func withStatus(err error, interrupted bool) error {
	type hasStatus interface {
		error
		GRPCStatus() *status.Status
	}
	if _, own := err.(hasStatus); own || err == nil { //nolint:errorlint // only an error that is untouched
		return err
	}
	last, attempted := errors.AsType[hasStatus](err)
	refusal, refused := errors.AsType[*rebound.RejectedError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return &statusError{err, status.New(codes.Canceled, err.Error())}
	case errors.Is(err, context.DeadlineExceeded) && (interrupted || !attempted):
		return &statusError{err, status.New(codes.DeadlineExceeded, err.Error())}
	case refused:
		return &statusError{err, refusalStatus(refusal)}
	case attempted:
		return &statusError{err, last.GRPCStatus()}
	}
	return err
}

func refusalStatus(refusal *rebound.RejectedError) *status.Status {
	st := status.New(codes.Unavailable, refusal.Error())
	if errors.Is(refusal, rebound.ErrRateLimited) {
		st = status.New(codes.ResourceExhausted, refusal.Error())
	}
	if wait := refusal.RetryAfter(); wait > 0 {
		st, _ = st.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	}
	return st
}
