package driver_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// A mailer is an Adapter. It makes one attempt, and says what a failure means.
type mailer struct{}

func (mailer) Attempt(ctx context.Context, letter any, _ *driver.Rules) (any, *driver.Outcome) {
	fmt.Println("sending", letter)
	if rebound.Attempt(ctx) == 1 {
		return nil, &driver.Outcome{Err: errors.New("connection refused"), Helps: driver.Always, Effect: driver.NoEffect, Trouble: driver.Failing}
	}
	return nil, &driver.Outcome{Err: errors.New("no answer"), Helps: driver.Always, Effect: driver.Unknown, Trouble: driver.Failing}
}

// The engine repeats an attempt that had no effect, and stops at one that may have had some.
func ExampleAdapter() {
	p := rebound.MustParse("RETRY(5, waitDuration:1ms)")
	_, _, err := p.Engine().Call(context.Background(), mailer{}, "an invoice", driver.Mode{})
	fmt.Println("the outcome is unknown:", errors.Is(err, rebound.ErrOutcomeUnknown))
	// Output:
	// sending an invoice
	// sending an invoice
	// the outcome is unknown: true
}

// An allowance is a Gate that admits only so many calls in all.
type allowance struct {
	size int64
	used *atomic.Int64
}

func (a allowance) Enter(context.Context, driver.Call) (driver.Ticket, driver.Notice, error) {
	if a.used.Add(1) > a.size {
		a.used.Add(-1)
		return driver.Ticket{}, nil, errors.New("the allowance is spent")
	}
	return driver.Ticket{}, nil, nil
}

func (allowance) Leave(driver.Ticket, *driver.Outcome, time.Duration) driver.Notice { return nil }

// AtRest keeps the count from being forgotten between calls.
func (a allowance) AtRest(time.Time) bool { return a.used.Load() == 0 }

// A step of your own can stand in a policy line.
func ExampleStep() {
	step := driver.Step{
		Name: "ALLOWANCE",
		Keys: []driver.Key{{Name: "calls", Type: driver.Count}},
		New: func(args driver.Args, previous driver.Gate) driver.Gate {
			gate := allowance{size: int64(args.Count("calls")), used: new(atomic.Int64)}
			if previous != nil { // an update changed the size
				gate.used = previous.(allowance).used
			}
			return gate
		},
	}
	p, err := rebound.Parse("ALLOWANCE(2)", rebound.WithSteps(step))
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		fmt.Println(p.Run(context.Background(), func(context.Context) error { return nil }))
	}
	// Output:
	// <nil>
	// <nil>
	// rejected: the allowance is spent
}
