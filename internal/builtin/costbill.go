package builtin

import (
	"context"
	"slices"
	"sync"

	"github.com/rebound-go/rebound/internal/attempt"
)

// These bound what one context remembers. What it forgets stays as it was charged.
const (
	maxItems    = 256
	maxAttempts = 16
)

// A bill is the estimate of one context, and what its calls have been charged.
type bill struct {
	estimate int

	mu    sync.Mutex
	items []*item // oldest first
}

// An item is what one call's attempts have been charged at one LIMIT. A call that was refused has one
// with no charges, so that its Settle does not reach an earlier call.
type item struct {
	purse     *purse
	charges   []*charge
	forgotten int // how many came before those
	settled   bool
}

// WithCost is rebound.WithCost.
func WithCost(ctx context.Context, estimate int) context.Context {
	return &attempt.Cost{Context: ctx, Bill: &bill{estimate: estimate}}
}

// Settle is rebound.Settle.
func Settle(ctx context.Context, actual int) {
	found, number := attempt.HiddenBill(ctx)
	b, ok := found.(*bill)
	if !ok || actual < 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	due := b.due()
	b.items = slices.DeleteFunc(b.items, func(it *item) bool { return it.settled && !slices.Contains(due, it) })
	for _, it := range due {
		it.settled = true
		it.settle(number, actual)
	}
}

// due returns the items that a Settle is about: each LIMIT's latest that is open or, if none is, those of the last Settle.
func (b *bill) due() (due []*item) {
	for _, it := range slices.Backward(b.items) {
		if !it.settled && !slices.ContainsFunc(due, func(later *item) bool { return later.purse == it.purse }) {
			due = append(due, it)
		}
	}
	if due == nil {
		return slices.Clone(b.items)
	}
	return due
}

// settle gives the true cost to an attempt, or with a number of 0 to the one that answered. The call's other
// attempts sent the same request, so they get it too, unless they have settled for themselves.
func (it *item) settle(number, actual int) {
	if len(it.charges) == 0 {
		return
	}
	p := it.purse
	p.mu.Lock()
	defer p.mu.Unlock()
	meant := it.charges[len(it.charges)-1]
	for i, c := range it.charges {
		if it.forgotten+i+1 == number || number == 0 && c.progress == succeeded {
			meant = c
		}
	}
	meant.own = meant.own || number > 0
	p.learn(meant, actual)
	for _, c := range it.charges {
		if c == meant || !c.own {
			p.settle(c, actual)
		}
	}
}

// begin notes that a new call has come to a LIMIT, so that no Settle is about the last one, if that was settled or failed.
func (b *bill) begin(p *purse) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := b.latest(p); at >= 0 && b.items[at].failed() {
		b.items = slices.Delete(b.items, at, at+1)
	}
	b.items = slices.DeleteFunc(b.items, func(it *item) bool { return it.settled })
}

func (it *item) failed() bool {
	it.purse.mu.Lock()
	defer it.purse.mu.Unlock()
	return !slices.ContainsFunc(it.charges, func(c *charge) bool { return c.progress != failed })
}

// latest returns the position of a LIMIT's latest item, or -1.
func (b *bill) latest(p *purse) int {
	for at, it := range slices.Backward(b.items) {
		if it.purse == p {
			return at
		}
	}
	return -1
}

// add notes an attempt's charge, or with an error that it was refused.
func (b *bill) add(c *charge, repeat bool, refusal error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := -1
	if repeat {
		at = b.latest(c.purse)
	}
	if at < 0 {
		b.items = slices.Delete(b.items, 0, max(len(b.items)+1-maxItems, 0))
		b.items = append(b.items, &item{purse: c.purse})
		at = len(b.items) - 1
	}
	if refusal != nil {
		return
	}
	it := b.items[at]
	if len(it.charges) == maxAttempts {
		it.charges, it.forgotten = slices.Delete(it.charges, 0, 1), it.forgotten+1
	}
	it.charges, it.settled = append(it.charges, c), false
}

// remove forgets the charge of an attempt that was never made.
func (b *bill) remove(c *charge) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, it := range b.items {
		it.charges = slices.DeleteFunc(it.charges, func(other *charge) bool { return other == c })
	}
}
