package status

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/reboundadmin"
)

// patience is how long an answer may take before a watcher is told that it is late.
const patience = 3 * time.Second

type late struct{}

func (late) Error() string { return "the service is not answering" }

// Watch reads a report at each interval, until ctx ends or show fails. show is given either a report, or why there is none.
func (c *Client) Watch(ctx context.Context, find string, interval time.Duration, show func(*reboundadmin.Report, error) error) error {
	type reading struct {
		report *reboundadmin.Report
		err    error
	}
	readings := make(chan reading, 1)
	readAfter := func(pause time.Duration) {
		select {
		case <-time.After(pause):
			report, err := c.Read(ctx, find)
			readings <- reading{report, err}
		case <-ctx.Done():
		}
	}
	go readAfter(0)
	for wait := patience; ; wait = interval + patience {
		r := reading{err: late{}}
		select {
		case r = <-readings:
			go readAfter(interval)
		case <-time.After(wait):
		case <-ctx.Done():
		}
		select {
		case <-ctx.Done():
			return nil
		default:
		}
		if err := show(r.report, r.err); err != nil {
			return err
		}
	}
}
