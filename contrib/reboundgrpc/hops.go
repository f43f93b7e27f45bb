package reboundgrpc

import (
	"context"
	"errors"
	"strconv"
	"time"

	"google.golang.org/grpc/metadata"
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

// patienceKey is the metadata that says, in milliseconds, how long a caller will wait for the answer to begin.
const patienceKey = "rebound-patience"

// withPatience adds such a wait, if there is one, to the context that an attempt is sent under.
func withPatience(ctx context.Context, wait time.Duration) context.Context {
	if wait == 0 {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, patienceKey, strconv.FormatInt(max(wait.Milliseconds(), 1), 10))
}

// await returns the context for a call to the server, and its Patience if its caller will not wait for ever.
func await(ctx context.Context) (context.Context, *driver.Patience) {
	var wait time.Duration
	if values := metadata.ValueFromIncomingContext(ctx, patienceKey); len(values) > 0 { // a proxy may have copied the earlier ones
		if ms, err := strconv.ParseUint(values[len(values)-1], 10, 32); err == nil {
			wait = time.Duration(ms) * time.Millisecond
		}
	}
	if patience := driver.Await(ctx, wait, false); patience != nil {
		return patience, patience
	}
	return ctx, nil
}
