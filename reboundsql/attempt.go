package reboundsql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rebound-go/rebound/driver"
)

// A database is one call's handle, options and function, for database/sql or for a driver's own API.
type database interface {
	begin(ctx context.Context) (transaction, error)
	// pooled reports whether another attempt can have another connection.
	pooled() bool
	// readOnly reports whether the options forbid writes.
	readOnly() bool
	stats() poolStats
	// handle returns the pool, if there is one.
	handle() any
}

// A transaction is ended by one call of commit or rollback, which also gives its connection back.
type transaction interface {
	// run calls the user's function. If it returns nil, nothing else will end the transaction.
	run(ctx context.Context) error
	commit(ctx context.Context) error
	// rollback also keeps the connection out of the pool, if it is told to discard it.
	rollback(ctx context.Context, discard bool) error
}

var errEndedByFunction = errors.New("reboundsql: the function committed or rolled back by itself")

// attempt runs a transaction once.
func attempt(ctx context.Context, db database) *driver.Outcome {
	began, count := time.Now(), begunOn(db.handle())
	before := count.Load()
	tx, err := begin(ctx, db)
	if err != nil {
		return notBegun(ctx, db, err, count.Load() != before)
	}
	count.Add(1)
	waited := time.Since(began)
	if err := ctx.Err(); err != nil {
		_ = tx.rollback(ctx, false) // it is empty
		return expired(db, err, true)
	}

	returned := false
	defer func() {
		if !returned {
			_ = tx.rollback(ctx, false) // the panic says more
		}
	}()
	err = tx.run(ctx)
	returned = true

	if err != nil {
		return rollBack(ctx, db, tx, err, waited > time.Since(began)/2)
	}
	if err := tx.commit(ctx); err != nil {
		return notConfirmed(db, err)
	}
	return nil
}

// begin passes over the connections that died while they were idle, as all do in a restart.
// That costs no attempt, since the function has not run.
func begin(ctx context.Context, db database) (transaction, error) {
	tx, err := db.begin(ctx)
	if err == nil || !db.pooled() {
		return tx, err
	}
	for spare := db.stats().idle + 1; spare > 0 && err != nil && ctx.Err() == nil; spare-- {
		if cannotConnect(err) || diagnose(err).kind != lost {
			break
		}
		tx, err = db.begin(ctx)
	}
	return tx, err
}

// notBegun judges the error of a connection or of BEGIN. moving says that other transactions began meanwhile.
func notBegun(ctx context.Context, db database, err error, moving bool) *driver.Outcome {
	connecting, d := cannotConnect(err), diagnose(err)
	if e, ok := err.(connectError); ok { //nolint:errorlint // nothing has wrapped it
		err = e.error
	}
	switch {
	case ctx.Err() != nil:
		return expired(db, err, connecting && moving)
	case d.kind == conflict:
		return retry(err, driver.Nobody)
	case d.kind == crowded:
		return retry(err, driver.Throttling)
	case d.kind == standby || d.kind == unsupported:
		return misdirected(db, err)
	case d.kind == lost, connecting && d.dialect == none && err.Error() != poolClosed:
		return reconnect(db, err, driver.Failing)
	case d.dialect == none:
		return final(err, driver.Ours)
	}
	return final(err, driver.Nobody)
}

// rollBack ends a transaction whose function failed, and judges that error. queued says that most of the
// attempt went in waiting for a connection.
func rollBack(ctx context.Context, db database, tx transaction, err error, queued bool) *driver.Outcome {
	d, ended := diagnose(err), ctx.Err() != nil
	broken := tx.rollback(ctx, d.kind == standby && db.pooled() && !db.readOnly())
	switch {
	case isDone(broken):
		return inDoubt(fmt.Errorf("%w: %w", errEndedByFunction, err), driver.Ours)
	case errors.Is(err, errEndedByServer):
		return inDoubt(err, driver.Nobody)
	case ended:
		out := expired(db, err, queued)
		if broken != nil && !db.pooled() {
			out.Helps = nil
		}
		return out
	case d.kind == conflict:
		return retry(err, driver.Nobody)
	case d.kind == standby:
		return misdirected(db, err)
	case d.kind == lost && broken != nil: // if ROLLBACK was answered, it was some other connection
		return reconnect(db, err, driver.Failing)
	case broken != nil:
		return final(err, driver.Ours)
	}
	return final(err, driver.Nobody)
}

// notConfirmed judges the error of COMMIT. The outcome is unknown unless the error proves otherwise.
func notConfirmed(db database, err error) *driver.Outcome {
	switch d := diagnose(err); {
	case isDone(err):
		return inDoubt(errEndedByFunction, driver.Ours)
	case d.kind == conflict:
		return retry(err, driver.Nobody)
	case d.kind == standby:
		return misdirected(db, err)
	case d.kind == refused || d.kind == unsupported:
		return final(err, driver.Nobody)
	case d.kind != lost && neverSent(err):
		return final(err, driver.Ours)
	case db.readOnly():
		return reconnect(db, err, driver.Failing)
	}
	return inDoubt(fmt.Errorf("reboundsql: COMMIT: %w", err), driver.Failing)
}

func final(err error, trouble driver.Trouble) *driver.Outcome {
	return &driver.Outcome{Err: err, Effect: driver.NoEffect, Trouble: trouble}
}

func retry(err error, trouble driver.Trouble) *driver.Outcome {
	return &driver.Outcome{Err: err, Helps: driver.Always, Effect: driver.NoEffect, Trouble: trouble}
}

func inDoubt(err error, trouble driver.Trouble) *driver.Outcome {
	return &driver.Outcome{Err: err, Helps: driver.Always, Effect: driver.Unknown, Trouble: trouble}
}

// reconnect is for a failure that only another connection can mend.
func reconnect(db database, err error, trouble driver.Trouble) *driver.Outcome {
	if !db.pooled() {
		return final(err, trouble)
	}
	return retry(err, trouble)
}

// misdirected is for a server that takes no writes, as the old primary after a failover. It may still
// serve reads, so it opens no breaker.
func misdirected(db database, err error) *driver.Outcome {
	if db.readOnly() {
		return final(err, driver.Nobody)
	}
	return reconnect(db, err, driver.Ours)
}

// expired is for a context that ended before COMMIT. Time in the queue of a full pool is not the database's.
func expired(db database, err error, queued bool) *driver.Outcome {
	if queued && db.stats().full {
		return retry(err, driver.Ours)
	}
	return retry(err, driver.Failing)
}
