package cookbook_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rebound-go/rebound"
)

type Job struct {
	Percent int
	Done    bool
}

// A job is polled until it is done, ever less often, for at most a quarter of an hour.
func Example_polling() {
	ctx := context.Background()
	fetchJob := func(ctx context.Context) (Job, error) {
		return Job{Percent: 50 * rebound.Attempt(ctx), Done: rebound.Attempt(ctx) == 2}, nil
	}

	p := rebound.MustParse("DEADLINE(15m) > RETRY(forever, waitDuration:500ms, backoff:1.5, maxWait:1m, jitter:equal)")

	job, err := rebound.Do(ctx, p, fetchJob, rebound.Until(func(j Job) bool { return j.Done }))

	fmt.Println(job.Percent, err)
	// Output: 100 <nil>
}

// A message says what its consumer does with it.
type message string

func (m message) Ack()                  { fmt.Println("done:", m) }
func (m message) Park(error)            { fmt.Println("parked:", m) }
func (m message) Requeue(time.Duration) { fmt.Println("back in the queue:", m) }

// A consumer gives a message back only if it is safe to handle again, and stops taking more while its breaker is open.
func Example_consumer() {
	ctx, messages := context.Background(), slices.Values([]message{"good", "malformed", "in doubt"})
	handle := func(_ context.Context, m message) error {
		return map[message]error{"malformed": rebound.Permanent(errors.New("no address")), "in doubt": rebound.Unknown(errors.New("no answer"))}[m]
	}
	p := rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)")

	for m := range messages {
		err := p.Run(ctx, func(ctx context.Context) error { return handle(ctx, m) })
		refusal, refused := errors.AsType[*rebound.RejectedError](err)
		switch {
		case err == nil:
			m.Ack()
		case rebound.IsPermanent(err), errors.Is(err, rebound.ErrOutcomeUnknown):
			m.Park(err) // another delivery would not help, or could act twice
		case refused:
			m.Requeue(0)
			time.Sleep(max(refusal.RetryAfter(), 100*time.Millisecond)) // or the whole queue would race through the refusals
		default:
			m.Requeue(time.Minute)
		}
	}

	// Output:
	// done: good
	// parked: malformed
	// parked: in doubt
}

// Each attempt of a batch sends only the items that are still to be done.
func Example_batch() {
	ctx, items := context.Background(), []string{"a", "b", "c"}
	errInvalid, errBusy := errors.New("invalid"), errors.New("busy")
	sendBatch := func(ctx context.Context, batch []string) (failures map[string]error, _ error) {
		fmt.Println("sending", batch)
		if rebound.Attempt(ctx) == 1 {
			failures = map[string]error{"b": errBusy, "c": errInvalid}
		}
		return failures, nil
	}
	p := rebound.Default()

	pending, failed := slices.Clone(items), map[string]error{}
	err := p.Run(ctx, func(ctx context.Context) error {
		failures, err := sendBatch(ctx, pending)
		if err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, func(item string) bool {
			if errors.Is(failures[item], errInvalid) {
				failed[item] = failures[item]
			}
			return failures[item] == nil || failed[item] != nil
		})
		if len(pending) > 0 {
			return fmt.Errorf("%d items are left: %w", len(pending), failures[pending[0]])
		}
		return nil
	})

	fmt.Println(pending, failed, err)
	// Output:
	// sending [a b c]
	// sending [b]
	// [] map[c:invalid] <nil>
}
