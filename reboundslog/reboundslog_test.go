package reboundslog_test

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundslog"
)

func Example() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	p := rebound.MustParse("RETRY(3, waitDuration:1ms, backoff:2) > CB(minCalls:3)", rebound.WithName("orders"), reboundslog.Option(logger))

	_ = p.For("a secret").Run(context.Background(), func(context.Context) error { return errors.New("no\nroute") })
	_ = p.Update("RETRY(5)")
	// Output:
	// level=WARN msg=retrying policy=orders key=3cddd694 attempt=1 error="no\nroute" wait=1ms
	// level=WARN msg=retrying policy=orders key=3cddd694 attempt=2 error="no\nroute" wait=2ms
	// level=WARN msg="breaker changed" policy=orders key=3cddd694 from=closed to=open
	// level=ERROR msg="giving up" policy=orders key=3cddd694 attempt=3 reason=attempts error="failed after 3 attempts: no\nroute"
	// level=INFO msg="policy updated" policy=orders line=RETRY(5)
}

func Example_rehearsal() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	p := rebound.MustParse("RETRY(2, waitDuration:1ms) > CB(minCalls:2, shadow:true) > FAULT(100%)", reboundslog.Option(logger))

	_ = p.Run(context.Background(), func(context.Context) error { return nil })
	// Output:
	// level=WARN msg=retrying attempt=1 error="injected fault" wait=1ms injected=true
	// level=INFO msg="shadow breaker changed" from=closed to=open shadow=true
	// level=ERROR msg="giving up" attempt=2 reason=attempts error="failed after 2 attempts: injected fault" injected=true
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}
