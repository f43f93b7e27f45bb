package reboundsql

import (
	"context"
	"reflect"
	"strings"
)

// A nativeDB is a call on a driver's own API. What it knows beyond that API's three methods is pgx's.
type nativeDB[O any, T Transaction] struct {
	db   Beginner[O, T]
	opts O
	fn   func(context.Context, T) error
	tx   T // of the latest attempt
}

func (d *nativeDB[O, T]) pooled() bool {
	switch d.db.(type) {
	case interface{ IsClosed() bool }, interface{ Release() }: // pgx.Conn, pgxpool.Conn
		return false
	}
	return true
}

func (d *nativeDB[O, T]) readOnly() bool {
	opts := reflect.Indirect(reflect.ValueOf(d.opts))
	return opts.Kind() == reflect.Struct && opts.FieldByName("AccessMode").String() == "read only"
}

func (d *nativeDB[O, T]) handle() any      { return d.db }
func (d *nativeDB[O, T]) stats() poolStats { return statsOf(d.db) }

// statsOf asks a pgxpool.Pool, whose Stat method no interface can name without importing its result.
func statsOf(db any) poolStats {
	method := reflect.ValueOf(db).MethodByName("Stat")
	if !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return poolStats{}
	}
	s, ok := method.Call(nil)[0].Interface().(interface {
		IdleConns() int32
		MaxConns() int32
		TotalConns() int32
	})
	if !ok {
		return poolStats{}
	}
	// The attempt that asks may have just left the last place.
	return poolStats{idle: int(s.IdleConns()), full: s.TotalConns()-s.IdleConns() >= s.MaxConns()-1}
}

func (d *nativeDB[O, T]) begin(ctx context.Context) (transaction, error) {
	var err error
	switch d.tx, err = d.db.BeginTx(ctx, d.opts); {
	case err == nil:
		return d, nil
	case err == ctx.Err() || strings.HasPrefix(err.Error(), "failed to connect"): //nolint:errorlint // the pool's own, or a pgconn.ConnectError
		return nil, connectError{err}
	case diagnose(err).kind == unsupported && d.pooled() && !d.readOnly():
		d.discardLatest(ctx)
	}
	return nil, err
}

// discardLatest gets rid of a connection that refused BEGIN, and so went back to the top of the pool.
func (d *nativeDB[O, T]) discardLatest(ctx context.Context) {
	var plain O
	if tx, err := d.db.BeginTx(ctx, plain); err == nil {
		d.tx = tx
		_ = d.rollback(ctx, true) // it is meant to fail
	}
}

func (d *nativeDB[O, T]) run(ctx context.Context) error {
	if err := d.fn(ctx, d.tx); err != nil {
		return err
	}
	return ctx.Err()
}

func (d *nativeDB[O, T]) commit(ctx context.Context) error {
	ctx, stop := linger(ctx)
	defer stop()
	return d.tx.Commit(ctx)
}

func (d *nativeDB[O, T]) rollback(ctx context.Context, discard bool) error {
	if discard { // pgx closes a connection whose ROLLBACK fails
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		return d.tx.Rollback(cancelled)
	}
	ctx, stop := linger(ctx)
	defer stop()
	return d.tx.Rollback(ctx)
}
