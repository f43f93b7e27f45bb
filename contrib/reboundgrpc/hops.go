package reboundgrpc

import (
	"context"
	"errors"

	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// Only one hop of a chain of services retries. A guard whose handler's own call is spent sends negative
// pushback, and a client that gets it is spent in turn.

// A forbiddenError is the error of a call whose server said not to retry.
type forbiddenError struct{ error }

func (e forbiddenError) GRPCStatus() *status.Status { return status.Convert(e.error) }
func (e forbiddenError) Unwrap() error              { return e.error }

// passedOn reports whether a handler's error holds that of a spent call. Only then does it show whether
// that call is in doubt: an error made afresh has lost the mark.
func passedOn(err error) bool {
	_, gaveUp := errors.AsType[*rebound.ExhaustedError](err)
	_, forbidden := errors.AsType[forbiddenError](err)
	return gaveUp || forbidden || errors.Is(err, rebound.ErrRejected)
}

// bare is a policy that keeps no state and reports to nobody.
var bare = rebound.MustParse("RETRY(1, budget:none)").Engine()

// spend tells the guard above ctx, gRPC's or HTTP's, of a stream that must not be repeated. Such a stream fails
// after its policy's Call has returned, and only a Call can tell a guard, so this makes one that goes nowhere.
func spend(ctx context.Context, err error) {
	_, _, _ = bare.Call(context.WithoutCancel(ctx), lateFailure{err}, nil, driver.Mode{})
}

type lateFailure struct{ err error }

func (f lateFailure) Attempt(context.Context, any, *driver.Rules) (any, *driver.Outcome) {
	return nil, &driver.Outcome{Err: f.err, Forbidden: true}
}
