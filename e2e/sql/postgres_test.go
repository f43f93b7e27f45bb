package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

var postgresAlone = cases{
	"a conflict at COMMIT is retried": func(s setup) {
		s.expectRetried("40001", func(tx session) error {
			must(tx.number("SELECT count(*) FROM orders"))
			check(order(tx))
			if first(tx) { // each reads what the other writes, and this one commits first
				other := must(s.admin.BeginTx(s.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable}))
				must(other.Exec("INSERT INTO orders SELECT count(*) FROM orders"))
				check(other.Commit())
			}
			return nil
		})
		s.expect(2)
	},
	"a deferred constraint is no doubt": func(s setup) {
		s.exec("ALTER TABLE orders ADD UNIQUE (id) DEFERRABLE INITIALLY DEFERRED")
		s.expectReturned("23505", func(tx session) error {
			check(errors.Join(order(tx), order(tx)))
			return nil
		})
		s.expect(0)
	},
	"COMMIT of an aborted transaction is an error, and no doubt": func(s setup) {
		s.expectReturned("", func(tx session) error {
			check(order(tx))
			_ = tx.exec("SELECT 1/0")
			return nil
		})
		s.expect(0)
	},
	"a session that the server ends is retried": func(s setup) {
		s.expectRetried("", func(tx session) error {
			if first(tx) {
				return tx.exec("SELECT pg_terminate_backend(pg_backend_pid())")
			}
			return order(tx)
		})
		s.expect(1)
	},
	"TIMEOUT ends a statement, and it is retried": func(s setup) {
		err := s.tx(s.Context(), rebound.MustParse("DEADLINE(1m) > TIMEOUT(300ms) > RETRY(forever, waitDuration:1ms)"), func(tx session) error {
			if first(tx) {
				return errors.Join(order(tx), tx.exec("SELECT pg_sleep(5)"))
			}
			return errOwn
		})
		if !errors.Is(err, errOwn) {
			s.Error(err)
		}
		s.expect(0)
	},
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	for _, driver := range postgresDrivers {
		t.Run(driver, func(t *testing.T) {
			server := startPostgres(t)
			for _, c := range []cases{everyDatabase, everyServer, postgresAlone} {
				c.run(t, func(t *testing.T) setup { return connect(t, server, driver) })
			}
			connect(t, server, driver).expectBreakerOpens()
			connect(t, startPostgres(t, "max_connections=5"), driver).expectRoomAwaited("53300")
		})
	}
}

func TestAPoolLeavesAServerThatHasBecomeAStandby(t *testing.T) {
	t.Parallel()
	primary, standby := startPostgres(t), startPostgres(t)
	for _, server := range []*server{primary, standby} {
		connect(t, server, "postgres").exec("CREATE TABLE orders (id int)")
	}
	standby.stop(syscall.SIGINT)
	run("touch", standby.dir+"/standby.signal")
	standby.start()

	for _, driver := range append([]string{"pgxpool, read committed"}, postgresDrivers...) {
		t.Run(driver, func(t *testing.T) {
			s, code := connect(t, primary, "pgxpool"), "0A000" // from BEGIN
			if driver == "pgxpool, read committed" {
				s.tx, code = native(openPool(t, s.relay, "8"), pgx.ReadCommitted), "25006" // from INSERT
			} else {
				s = connect(t, primary, driver)
			}
			s.relay.to.Store(standby)
			var retried []error
			p := quick(rebound.OnRetry(func(e rebound.Event) {
				retried = append(retried, e.Err)
				s.relay.to.Store(primary)
			}))
			err := s.tx(t.Context(), p, order)
			if e, ok := errors.AsType[interface {
				error
				SQLState() string
			}](errors.Join(retried...)); err != nil || !ok || e.SQLState() != code {
				t.Errorf("%v, after %v", err, retried)
			}
			s.expect(1)
		})
	}
}

func TestOneConnection(t *testing.T) {
	t.Parallel()
	server := startPostgres(t)
	for _, driver := range postgresDrivers {
		cases{driver: func(s setup) {
			if driver == "pgxpool" {
				conn := must(pgx.Connect(s.Context(), s.relay.postgresURL()))
				defer func() { _ = conn.Close(s.Context()) }()
				s.tx = native(conn, pgx.Serializable)
			} else {
				conn := must(open(s, driver, s.relay.postgresURL()).Conn(s.Context()))
				defer func() { _ = conn.Close() }()
				s.tx = standard(conn)
			}
			postgresAlone["a conflict at COMMIT is retried"](s)
			everyDatabase["a cancellation before COMMIT is in no doubt"](s)
			everyDatabase["a panic rolls back"](s)
			s.expectReturned("", func(tx session) error {
				s.relay.cut()
				return order(tx)
			})
		}}.run(t, func(t *testing.T) setup { return connect(t, server, driver) })
	}
}

func TestPgxsOwnAPI(t *testing.T) {
	t.Parallel()
	s := connect(t, startPostgres(t), "pgxpool")
	s.exec("CREATE TABLE orders (id int)")
	ctx, p, pool := t.Context(), quick(), openPool(t, s.relay, "1")

	err := reboundsql.TxOf(ctx, p, pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "INSERT INTO orders VALUES ($1)", 42)
		return err
	})
	if err != nil {
		t.Error(err)
	}
	s.expect(1)

	s.arm(dropAnswer)
	err = reboundsql.TxOf(ctx, p, pool, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(context.Context, pgx.Tx) error { return nil })
	if err != nil || s.injected.Load() != 1 {
		t.Errorf("a read-only transaction whose answer was lost: %v", err)
	}

	err = reboundsql.TxOf(ctx, p, pool, pgx.TxOptions{}, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Query(ctx, "SELECT 1")
		return err
	})
	if fmt.Sprint(err) != "conn busy" {
		t.Errorf("rows that were left open, so that COMMIT was not sent: %v", err)
	}
}
