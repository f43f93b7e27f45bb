package sql_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

// Run a transaction that is retried on a conflict, and never committed twice.
func Example_transaction() {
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
