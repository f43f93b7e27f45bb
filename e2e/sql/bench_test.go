package sql_test

import (
	"context"
	"database/sql"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

// BenchmarkOverhead takes turns at a plain transaction of one UPDATE and the same under a policy, on the
// server's own socket, and reports the medians.
func BenchmarkOverhead(b *testing.B) {
	const update = "UPDATE counter SET n = n + 1"
	ctx, p := b.Context(), rebound.MustParse("TIMEOUT(5s) > RETRY(3) > CB(50%)")
	source := "user=test dbname=postgres sslmode=disable host=" + startPostgres(b).dir
	pool := must(pgxpool.New(ctx, source))
	defer pool.Close()

	for _, name := range []string{"pgx", "postgres", "mysql"} {
		if name == "mysql" {
			source = "test@unix(" + startMariaDB(b).socket + ")/test"
		}
		db := open(b, name, source)
		must(db.Exec("CREATE TABLE IF NOT EXISTS counter AS SELECT 0 AS n"))
		work := func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, update)
			return err
		}
		b.Run(name, takeTurns(func() error {
			tx := must(db.BeginTx(ctx, nil))
			check(work(ctx, tx))
			return tx.Commit()
		}, func() error { return reboundsql.Tx(ctx, p, db, nil, work) }))
	}

	work := func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, update)
		return err
	}
	b.Run("pgxpool", takeTurns(func() error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return work(ctx, tx) })
	}, func() error { return reboundsql.TxOf(ctx, p, pool, pgx.TxOptions{}, work) }))
}

func takeTurns(plain, underPolicy func() error) func(*testing.B) {
	return func(b *testing.B) {
		var times [2][]time.Duration
		for b.Loop() {
			for i, transact := range []func() error{plain, underPolicy} {
				began := time.Now()
				check(transact())
				times[i] = append(times[i], time.Since(began))
			}
		}
		for i, unit := range []string{"µs/plain", "µs/rebound"} {
			slices.Sort(times[i])
			b.ReportMetric(times[i][len(times[i])/2].Seconds()*1e6, unit)
		}
	}
}
