package extending

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// ErrBusy is the printer's answer when it has no room for a label.
var ErrBusy = errors.New("the printer is busy")

// Print sends a label to the printer at an address, under a policy, and returns its receipt.
func Print(ctx context.Context, p *rebound.Policy, address, label string) (string, error) {
	answer, _, err := p.Engine().Call(ctx, printer{address}, label, driver.Mode{})
	receipt, _ := answer.(string)
	return receipt, err
}

type printer struct{ address string }

// Key gives each printer a breaker and limits of its own.
func (p printer) Key(any) string { return p.address }

func (p printer) Attempt(ctx context.Context, label any, _ *driver.Rules) (any, *driver.Outcome) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.address)
	if err != nil { // the label never left
		return nil, &driver.Outcome{Err: err, Helps: driver.Always, Effect: driver.NoEffect, Trouble: driver.Failing}
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()

	var receipt string
	if _, err = fmt.Fprintf(conn, "%q\n", label); err == nil {
		receipt, err = bufio.NewReader(conn).ReadString('\n')
	}
	switch {
	case err != nil: // it may have been printed
		return nil, &driver.Outcome{Err: err, Helps: driver.Always, Effect: driver.Unknown, Trouble: driver.Failing}
	case receipt == "BUSY\n":
		return nil, &driver.Outcome{Err: ErrBusy, Helps: driver.Always, Effect: driver.NoEffect, Trouble: driver.Throttling}
	}
	return receipt, nil
}
