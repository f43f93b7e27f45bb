package reboundgrpc

import (
	"errors"

	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound"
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
