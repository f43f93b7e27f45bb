package sql_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

// loseDeadlock has tx deadlock with a larger transaction, so that it is the victim, and returns its error.
func (s setup) loseDeadlock(tx session) error {
	s.exec("CREATE OR REPLACE TABLE locks (id int PRIMARY KEY, n int)", "INSERT INTO locks SELECT seq, 0 FROM seq_1_to_50")
	other := must(s.admin.Begin())
	must(other.Exec("INSERT INTO locks SELECT seq, 0 FROM seq_100_to_150"))
	must(other.Exec("UPDATE locks SET n = 1 WHERE id = 2"))
	check(tx.exec("UPDATE locks SET n = 1 WHERE id = 1"))
	done := make(chan struct{})
	go func() {
		defer close(done)
		must(other.Exec("UPDATE locks SET n = 1 WHERE id = 1"))
		check(other.Rollback())
	}()
	defer func() { <-done }()
	return tx.exec("UPDATE locks SET n = 1 WHERE id = 2")
}

var mariaDBAlone = cases{
	"a deadlock that the function drops commits nothing": func(s setup) {
		err := s.tx(s.Context(), quick(), func(tx session) error {
			check(order(tx))
			if err := s.loseDeadlock(tx); !strings.Contains(fmt.Sprint(err), "1213") {
				s.Errorf("no deadlock: %v", err)
			}
			return order(tx)
		})
		if !strings.Contains(fmt.Sprint(err), "ended before the function did") {
			s.Error(err)
		}
		s.expect(0)
	},
	"a deadlock that the function returns late is retried, and nothing is made twice": func(s setup) {
		s.expectRetried("1213", func(tx session) (err error) {
			if first(tx) {
				err = s.loseDeadlock(tx)
			}
			check(order(tx))
			return err
		})
		s.expect(1)
	},
	"a statement that commits is reported": func(s setup) {
		err := s.tx(s.Context(), quick(), func(tx session) error {
			check(order(tx))
			return tx.exec("CREATE TABLE other (id int)")
		})
		if !unknown(err) {
			s.Error(err)
		}
		s.expect(1)
	},
	"a lock that is not had in time is retried from the start": func(s setup) {
		s.exec("CREATE OR REPLACE TABLE locks (id int PRIMARY KEY)", "INSERT INTO locks VALUES (1)")
		other := must(s.admin.Begin())
		must(other.Exec("DELETE FROM locks"))
		s.expectRetried("1205", func(tx session) error {
			check(order(tx))
			if !first(tx) {
				check(other.Rollback())
			}
			return tx.exec("SELECT id FROM locks FOR UPDATE NOWAIT")
		})
		s.expect(1)
	},
	"a row that changed since the snapshot is a conflict": func(s setup) {
		if s.number("SELECT count(*) FROM information_schema.system_variables WHERE variable_name = 'innodb_snapshot_isolation'") == 0 {
			s.Skip("this MariaDB is too old")
		}
		s.exec(insert)
		db := open(s, "mysql", s.relay.mysqlDSN()+"?innodb_snapshot_isolation=1")
		var retried error
		err := reboundsql.Tx(s.Context(), quick(rebound.OnRetry(func(e rebound.Event) { retried = e.Err })), db, nil, func(ctx context.Context, tx *sql.Tx) error {
			must(tx.ExecContext(ctx, "SELECT * FROM orders"))
			if rebound.Attempt(ctx) == 1 {
				s.exec("UPDATE orders SET id = 2")
			}
			_, err := tx.ExecContext(ctx, "DELETE FROM orders")
			return err
		})
		if err != nil || !strings.Contains(fmt.Sprint(retried), "1020") {
			s.Errorf("%v, after %v", err, retried)
		}
		s.expect(0)
	},
	"a session that the server ends is retried": func(s setup) {
		s.expectRetried("", func(tx session) error {
			if first(tx) {
				s.exec(fmt.Sprint("KILL ", must(tx.number("SELECT connection_id()"))))
				return tx.exec("DO sleep(60)")
			}
			return order(tx)
		})
		s.expect(1)
	},
	"a connection that takes no writes is left": func(s setup) {
		db := open(s, "mysql", s.relay.mysqlDSN())
		must(db.Exec("SET SESSION TRANSACTION READ ONLY"))
		s.tx = standard(db)
		s.expectRetried("1792", order)
		s.expect(1)
	},
	"an option that is not read-only is no failover": func(s setup) {
		s.expectReturned("1290", func(tx session) error { return tx.exec("SHOW GRANTS") })
	},
	"autocommit is left as it was": func(s setup) {
		for _, want := range []int{0, 1} {
			conn := must(open(s, "mysql", fmt.Sprint(s.relay.mysqlDSN(), "?autocommit=", want)).Conn(s.Context()))
			for _, fn := range []func(context.Context, *sql.Tx) error{
				func(context.Context, *sql.Tx) error { return nil },
				func(context.Context, *sql.Tx) error { return errOwn },
				func(_ context.Context, tx *sql.Tx) error { return tx.Commit() },
			} {
				err, got := reboundsql.Tx(s.Context(), nil, conn, nil, fn), -1
				if check(conn.QueryRowContext(s.Context(), "SELECT @@autocommit").Scan(&got)); got != want {
					s.Errorf("autocommit is %d after %v", got, err)
				}
			}
			check(conn.Close())
		}
	},
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := startMariaDB(t)
	for _, c := range []cases{everyDatabase, everyServer, mariaDBAlone} {
		c.run(t, func(t *testing.T) setup { return connect(t, server, "mysql") })
	}
	connect(t, server, "mysql").expectBreakerOpens()

	s := connect(t, startMariaDB(t), "mysql")
	s.exec("SET GLOBAL max_connections = 10")
	s.expectRoomAwaited("1040")
}
