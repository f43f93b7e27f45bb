package reboundslog_test

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundslog"
)

// Wrap the observer to log only some events.
func ExampleObserver() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
	logEvent := reboundslog.Observer(logger)
	p := rebound.MustParse("RETRY(3, waitDuration:1ms)", rebound.WithObserver(func(ctx context.Context, e rebound.Event) {
		if e.Kind != rebound.EventRetry {
			logEvent(ctx, e)
		}
	}))

	_ = p.Run(context.Background(), func(context.Context) error { return errors.New("down") })
	// Output: level=ERROR msg="giving up" attempt=3 reason=attempts error="failed after 3 attempts: down"
}
