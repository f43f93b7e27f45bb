package reboundsql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

func ExampleTx() {
	ctx := context.Background()
	db := sql.OpenDB(failing(map[string][]error{"COMMIT": {conflict}})) // its first COMMIT meets a conflict

	err := reboundsql.Tx(ctx, nil, db, &sql.TxOptions{Isolation: sql.LevelSerializable}, func(ctx context.Context, tx *sql.Tx) error {
		fmt.Println("attempt", rebound.Attempt(ctx))
		_, err := tx.ExecContext(ctx, "UPDATE stock SET count = count - 1 WHERE item = $1", "tea")
		return err
	})
	fmt.Println(err)
	// Output:
	// attempt 1
	// attempt 2
	// <nil>
}

func ExampleTx_unknownOutcome() {
	ctx := context.Background()
	db := sql.OpenDB(failing(map[string][]error{"COMMIT": {io.EOF}})) // its connection breaks during COMMIT

	err := reboundsql.Tx(ctx, nil, db, nil, update)
	if errors.Is(err, rebound.ErrOutcomeUnknown) {
		fmt.Println("look the order up before placing it again")
	}
	// Output: look the order up before placing it again
}

func ExampleTxOf() {
	ctx := context.Background()
	pool := newNativePool(failing(map[string][]error{"COMMIT": {conflict}}), 4) // it stands in for a pgxpool.Pool

	err := reboundsql.TxOf(ctx, nil, pool, nativeOptions{}, func(ctx context.Context, _ nativeTx) error {
		fmt.Println("attempt", rebound.Attempt(ctx))
		return nil
	})
	fmt.Println(err)
	// Output:
	// attempt 1
	// attempt 2
	// <nil>
}
