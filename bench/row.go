// Package bench measures Rebound beside its peers. Each peer is set up once, in
// the fastest way that does the same work, and each call passes a closure that
// captures a local, as real code does.
package bench

import (
	"context"
	"errors"
	"slices"
	"testing"
)

// A Row is one piece of work, done by Rebound and by its peers.
type Row struct {
	Name string
	// Rebound is the first contender.
	Contenders []Contender
	// Bare do only the part of the work that no library could leave out.
	Bare []Contender
	// Floor, if set, is work that every contender shares, and is subtracted.
	Floor   func(*testing.B)
	Targets []Target
}

// A Contender is one library's way to do a Row's work.
type Contender struct {
	Name string
	Run  func(*testing.B)
}

// A Target is the least that a peer's time, divided by Rebound's, should be.
type Target struct {
	Peer  string // a contender's name, or Fastest
	Ratio float64
}

// Fastest stands, in a Target, for whichever peer did best in the run.
const Fastest = "fastest"

// Rows returns every row.
func Rows() []Row {
	return slices.Concat(retryRows(), breakerRows(), composedRows(), hedgeRows(), limitRows(), bulkheadRows(), []Row{pollRow()},
		observerRows(), httpRows(), middlewareRows(), grpcRows(), cacheRows(), sqlRows(), redisRows(), commandRows())
}

var (
	background = context.Background()
	errFlaky   = errors.New("flaky")
)

// expect fails a benchmark whose contender did not do the work.
func expect(b *testing.B, calls, perOp int) {
	b.Helper()
	if calls != perOp*b.N {
		b.Fatalf("made %d calls in %d operations, want %d each", calls, b.N, perOp)
	}
}
