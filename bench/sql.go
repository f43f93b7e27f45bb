package bench

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"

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

func sqlRows() []Row {
	return []Row{sqlRow("RETRY(3) > CB(50%)", "RETRY > CB"), sqlRow("TIMEOUT(5s) > RETRY(3) > CB(50%)", "TIMEOUT > RETRY > CB")}
}

func sqlRow(line, short string) Row {
	p := rebound.MustParse(line)
	return Row{Name: "Empty transaction under " + short, Targets: []Target{{Peer: "database/sql alone"}}, Contenders: []Contender{
		{"rebound", transactions(func(db *sql.DB) {
			_ = reboundsql.Tx(background, p, db, nil, func(context.Context, *sql.Tx) error { return nil })
		})},
		{"database/sql alone", transactions(func(db *sql.DB) {
			if tx, err := db.BeginTx(background, nil); err == nil {
				_ = tx.Commit()
			}
		})},
	}}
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
