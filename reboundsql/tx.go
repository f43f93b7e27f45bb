// Package reboundsql runs a database transaction under a policy.
//
// The whole transaction is retried after a conflict, a deadlock, or a connection that was lost before
// COMMIT. A COMMIT that got no answer is never repeated: its error matches [rebound.ErrOutcomeUnknown].
// Any other error, the function's or the database's, is returned as it is. Conflicts count against
// neither a breaker nor a budget, and a database that is down counts against both.
//
// It knows the errors of PostgreSQL, MySQL, MariaDB, SQLite and SQL Server, and imports no driver.
package reboundsql

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/driver"
)

// Tx runs fn in a transaction, and commits if fn returns nil. Otherwise it rolls back, even if fn
// panics or the context has ended. opts may be nil.
//
// fn may run several times, never at once, so it should change nothing but the database. It must return
// the errors of its statements, as they are or wrapped with %w, and must not commit or roll back.
//
// A nil policy makes up to 50 quick attempts while they conflict, and 4 slower ones while the database
// is down. A COMMIT or a ROLLBACK may outlast the context by a second, so that its answer is not lost.
func Tx[DB *sql.DB | *sql.Conn](ctx context.Context, p *rebound.Policy, db DB, opts *sql.TxOptions, fn func(context.Context, *sql.Tx) error) error {
	d := &standardDB{opts: opts, fn: fn}
	switch db := any(db).(type) {
	case *sql.DB:
		d.pool = db
	case *sql.Conn:
		d.conn = db
	}
	return call(ctx, p, d)
}

// TxOf is [Tx] for a driver's own API, such as pgx's Conn and its pool. The types are inferred:
//
//	err := reboundsql.TxOf(ctx, p, pool, pgx.TxOptions{}, func(ctx context.Context, tx pgx.Tx) error { ... })
func TxOf[O any, T Transaction](ctx context.Context, p *rebound.Policy, db Beginner[O, T], opts O, fn func(context.Context, T) error) error {
	return call(ctx, p, &nativeDB[O, T]{db: db, opts: opts, fn: fn})
}

// A Beginner is a connection or a pool that begins transactions of type T, with options of type O.
type Beginner[O any, T Transaction] interface {
	BeginTx(ctx context.Context, opts O) (T, error)
}

// A Transaction is what a [Beginner] begins. Its methods must return when their context ends.
type Transaction interface {
	Commit(ctx context.Context) error
	Rollback(ctx context.Context) error
}

func call(ctx context.Context, p *rebound.Policy, db database) error {
	var a driver.Adapter = adapter{}
	if p == nil {
		p, a = forNil(), nilAdapter{}
	}
	_, _, err := p.Engine().Call(ctx, a, db, driver.Mode{})
	return err
}

// An adapter is no driver.Overlapper, so HEDGE never has a transaction in flight twice.
type adapter struct{}

func (adapter) Attempt(ctx context.Context, db any, _ *driver.Rules) (any, *driver.Outcome) {
	return nil, attempt(ctx, db.(database))
}

// forNil has a RETRY for a database that is down, which waits as rebound.Default does, around one for
// conflicts. A conflict is over in milliseconds, but a transaction on a busy row may lose many in a row.
var forNil = sync.OnceValue(func() *rebound.Policy {
	p, err := rebound.New([]rebound.Step{
		rebound.Retry{MaxAttempts: 4, WaitDuration: 200 * time.Millisecond, Multiplier: 2, Jitter: backoff.Full()},
		rebound.Retry{MaxAttempts: 50, WaitDuration: 5 * time.Millisecond, Multiplier: 2, MaxWait: 250 * time.Millisecond, Jitter: backoff.Full()},
	})
	if err != nil {
		panic(err)
	}
	return p
})

// A nilAdapter gives each failure to one of the two steps of forNil.
type nilAdapter struct{}

func (nilAdapter) Attempt(ctx context.Context, db any, rules *driver.Rules) (any, *driver.Outcome) {
	out := attempt(ctx, db.(database))
	if out != nil && out.Helps != nil {
		step := rules.Retries[0]
		if out.Trouble == driver.Nobody {
			step = rules.Retries[1]
		}
		out.Helps = func(r *driver.Retry) bool { return r == step }
	}
	return nil, out
}
