package bench

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/timeout"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

// A stubDB is a driver, its connections and their transactions. It does nothing but count commits.
type stubDB struct{ commits int }

func (s *stubDB) Connect(context.Context) (driver.Conn, error) { return s, nil }
func (s *stubDB) Driver() driver.Driver                        { return nil }
func (s *stubDB) Prepare(string) (driver.Stmt, error)          { return nil, errors.ErrUnsupported }
func (s *stubDB) Close() error                                 { return nil }
func (s *stubDB) Begin() (driver.Tx, error)                    { return s, nil }
func (s *stubDB) Rollback() error                              { return nil }
func (s *stubDB) Commit() error                                { s.commits++; return nil }

// No peer runs transactions, so failsafe-go is put around one. It knows nothing of conflicts, or of a COMMIT that gets no answer.
func sqlRows() []Row {
	return []Row{
		sqlRow("RETRY(3) > CB(50%)", "RETRY > CB", failsafeRetry(), failsafeBreaker()),
		sqlRow(headline, "TIMEOUT > RETRY > CB", failsafeRetry(), failsafeBreaker(), timeout.New[any](3*time.Second)),
	}
}

func sqlRow(line, short string, policies ...failsafe.Policy[any]) Row {
	p, executor := rebound.MustParse(line), failsafe.With(policies...)
	return Row{Name: "Empty transaction under " + short, Targets: []Target{{"failsafe", 1}}, Contenders: []Contender{
		{"rebound", transactions(func(db *sql.DB) {
			_ = reboundsql.Tx(background, p, db, nil, func(context.Context, *sql.Tx) error { return nil })
		})},
		{"failsafe", transactions(func(db *sql.DB) {
			_ = executor.RunWithExecution(func(e failsafe.Execution[any]) error { return commitNothing(e.Context(), db) })
		})},
	}, Bare: []Contender{{"database/sql alone", transactions(func(db *sql.DB) { _ = commitNothing(background, db) })}}}
}

func commitNothing(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	return tx.Commit()
}

func transactions(transact func(*sql.DB)) func(*testing.B) {
	return func(b *testing.B) {
		stub := &stubDB{}
		db := sql.OpenDB(stub)
		defer func() { _ = db.Close() }()
		b.ResetTimer()
		for range b.N {
			transact(db)
		}
		expect(b, stub.commits, 1)
	}
}
