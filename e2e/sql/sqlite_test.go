package sql_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

var sqliteAlone = cases{
	"BUSY at COMMIT is retried, and leaves no transaction open": func(s setup) {
		for _, tx := range []client{s.tx, standard(s.admin)} { // with a plain COMMIT, and with the driver's
			reader := must(s.admin.Begin())
			must(reader.Exec("SELECT count(*) FROM orders"))
			s.tx = tx
			s.expectRetried("locked", func(tx session) error {
				if !first(tx) {
					check(reader.Rollback())
				}
				check(order(tx))
				return nil
			})
			s.expect(1)
		}
	},
	"a deferred constraint is no doubt, and leaves no transaction open": func(s setup) {
		s.exec("CREATE TABLE parts (id int PRIMARY KEY, whole int REFERENCES parts DEFERRABLE INITIALLY DEFERRED)")
		s.expectReturned("FOREIGN KEY", func(tx session) error {
			check(order(tx))
			check(tx.exec("INSERT INTO parts VALUES (1, 2)"))
			return nil
		})
		s.expect(0)
	},
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	for _, c := range []cases{everyDatabase, sqliteAlone} {
		c.run(t, func(t *testing.T) setup { return connectSQLite(t, "_busy_timeout=0&_foreign_keys=on") })
	}
}

func Example() {
	ctx, db := context.Background(), must(sql.Open("sqlite3", ":memory:"))
	defer func() { _ = db.Close() }()
	must(db.Exec("CREATE TABLE accounts (id int, balance int); INSERT INTO accounts VALUES (1, 100), (2, 0)"))

	p := rebound.MustParse("TIMEOUT(5s) > RETRY(30, waitDuration:5ms, backoff:2, maxWait:250ms, jitter:full, budget:10%) > CB(50%)")

	err := reboundsql.Tx(ctx, p, db, &sql.TxOptions{Isolation: sql.LevelSerializable}, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance - 30 WHERE id = 1"); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + 30 WHERE id = 2")
		return err
	})

	var balances string
	check(db.QueryRow("SELECT group_concat(balance) FROM accounts").Scan(&balances))
	fmt.Println(balances, err)
	// Output: 70,30 <nil>
}
