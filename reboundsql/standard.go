package reboundsql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"sync"
	"sync/atomic"
	"time"
)

// A standardDB is a call on database/sql. It has a pool, or the user's own connection.
type standardDB struct {
	pool *sql.DB
	conn *sql.Conn
	opts *sql.TxOptions
	fn   func(context.Context, *sql.Tx) error
}

func (d *standardDB) handle() any    { return d.pool }
func (d *standardDB) pooled() bool   { return d.pool != nil }
func (d *standardDB) readOnly() bool { return d.opts != nil && d.opts.ReadOnly }

func (d *standardDB) stats() poolStats {
	if !d.pooled() {
		return poolStats{}
	}
	s := d.pool.Stats()
	// The attempt that asks may have just left the last place.
	return poolStats{idle: s.Idle, full: s.WaitCount > 0 && s.MaxOpenConnections > 0 && s.InUse >= s.MaxOpenConnections-1}
}

// await leaves nothing behind on the user's own connection, where it could run into the next transaction.
func (d *standardDB) await(ctx context.Context, extra time.Duration, f, late func()) bool {
	if !d.pooled() {
		f()
		return true
	}
	return await(ctx, extra, f, late)
}

func (d *standardDB) begin(ctx context.Context) (transaction, error) {
	t := &standardTx{db: d, conn: d.conn}
	if !d.await(ctx, 0, func() { t.open(ctx) }, t.dismiss) {
		if !t.connected.Load() {
			return nil, connectError{ctx.Err()}
		}
		return nil, ctx.Err()
	}
	if t.notOpened != nil {
		return nil, t.notOpened
	}
	return t, nil
}

// A standardTx holds its connection until that has been left clean, which DB.BeginTx would not allow.
//
// database/sql rolls back when a transaction's context ends, and its errors then cannot tell that
// from a COMMIT that was cut short, or from one that the function sent. So the transaction has
// a context that lingers, and is rolled back from here.
type standardTx struct {
	db        *standardDB
	conn      *sql.Conn
	tx        *sql.Tx
	connected atomic.Bool
	notOpened error
	stop      func()      // ends the transaction's context
	unwatch   func() bool // keeps the end of the attempt's context from rolling back
	guard     guard

	once       sync.Once
	rolledBack error
}

func (t *standardTx) open(ctx context.Context) {
	if t.db.pooled() {
		var err error
		if t.conn, err = t.db.pool.Conn(ctx); err != nil {
			t.notOpened = connectError{err}
			return
		}
	}
	t.connected.Store(true)
	t.chooseGuard()
	var life context.Context
	life, t.stop = linger(ctx)
	if t.tx, t.notOpened = t.conn.BeginTx(life, t.db.opts); t.notOpened != nil {
		kind := diagnose(t.notOpened).kind
		t.release(t.db.pooled() && (kind == lost || kind == unsupported && !t.db.readOnly()))
	}
}

// dismiss ends a transaction that began too late.
func (t *standardTx) dismiss() {
	if t.notOpened == nil {
		_ = t.tx.Rollback() // it is empty
		t.release(false)
	}
}

func (t *standardTx) run(ctx context.Context) error {
	if ctx.Done() != nil { // its locks must not wait for a function that ignores the context
		t.unwatch = context.AfterFunc(ctx, func() { _ = t.rollBackOnce() })
	}
	if err := t.setGuard(ctx); err != nil {
		return err
	}
	if err := t.db.fn(ctx, t.tx); err != nil {
		return err
	}
	if err := t.checkGuard(ctx); err != nil {
		return err
	}
	if t.unwatch != nil {
		t.unwatch()
	}
	return ctx.Err()
}

func (t *standardTx) rollBackOnce() error {
	t.once.Do(func() { t.rolledBack = t.tx.Rollback() })
	return t.rolledBack
}

func (t *standardTx) commit(ctx context.Context) error {
	return t.end(ctx, t.tx.Commit, false)
}

func (t *standardTx) rollback(ctx context.Context, discard bool) error {
	if t.unwatch != nil {
		t.unwatch()
	}
	return t.end(ctx, t.rollBackOnce, discard)
}

// end returns what COMMIT or ROLLBACK did, even if the cleaning that follows gets stuck.
func (t *standardTx) end(ctx context.Context, send func() error, discard bool) error {
	answer := make(chan error, 1)
	t.db.await(ctx, grace, func() {
		err := send()
		answer <- err
		clean := t.clean(ctx, err)
		t.release(discard || !clean)
	}, nil)
	select {
	case err := <-answer:
		return err
	default:
		return ctx.Err()
	}
}

// clean readies the connection for its next user, after a COMMIT or a ROLLBACK that returned err. It reports false if it cannot.
func (t *standardTx) clean(ctx context.Context, err error) bool {
	var d diagnosis
	if err != nil {
		d = diagnose(err)
	}
	keep := !t.db.pooled() || d.kind != lost && d.kind != standby
	guarded := t.guard >= autocommitOff
	if d.dialect != sqlite && !guarded {
		return keep
	}
	ctx, stop := linger(ctx)
	defer stop()
	if err != nil {
		// SQLite keeps the transaction open when COMMIT fails, and not every driver ends it. If one has, this fails.
		if _, err := t.conn.ExecContext(ctx, "ROLLBACK"); err != nil && guarded {
			return false
		}
	}
	return keep && (!guarded || t.liftGuard(ctx) == nil)
}

func (t *standardTx) release(discard bool) {
	t.stop()
	if discard {
		_ = t.conn.Raw(func(any) error { return sqldriver.ErrBadConn }) // this closes it
	}
	if t.db.pooled() {
		_ = t.conn.Close() // it fails only if it is closed
	}
}
