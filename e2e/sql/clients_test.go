package sql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/mattn/go-sqlite3"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

// A session is a transaction of either API. Its statements run under the attempt's context.
type session struct {
	ctx    context.Context
	exec   func(statement string) error
	number func(query string) (int, error)
	commit func() error
}

// A client runs serializable transactions with one driver.
type client func(ctx context.Context, p *rebound.Policy, fn func(session) error) error

func standard[DB *sql.DB | *sql.Conn](db DB) client {
	return func(ctx context.Context, p *rebound.Policy, fn func(session) error) error {
		return reboundsql.Tx(ctx, p, db, &sql.TxOptions{Isolation: sql.LevelSerializable}, func(ctx context.Context, tx *sql.Tx) error {
			return fn(session{
				ctx: ctx,
				exec: func(statement string) error {
					_, err := tx.ExecContext(ctx, statement)
					return err
				},
				number: func(query string) (n int, err error) {
					err = tx.QueryRowContext(ctx, query).Scan(&n)
					return n, err
				},
				commit: tx.Commit,
			})
		})
	}
}

func native(db reboundsql.Beginner[pgx.TxOptions, pgx.Tx], level pgx.TxIsoLevel) client {
	return func(ctx context.Context, p *rebound.Policy, fn func(session) error) error {
		return reboundsql.TxOf(ctx, p, db, pgx.TxOptions{IsoLevel: level}, func(ctx context.Context, tx pgx.Tx) error {
			return fn(session{
				ctx: ctx,
				exec: func(statement string) error {
					_, err := tx.Exec(ctx, statement)
					return err
				},
				number: func(query string) (n int, err error) {
					err = tx.QueryRow(ctx, query).Scan(&n)
					return n, err
				},
				commit: func() error { return tx.Commit(ctx) },
			})
		})
	}
}

func (r *relay) postgresURL() string {
	return "postgres://test@" + r.addr + "/postgres?sslmode=disable"
}
func (r *relay) mysqlDSN() string { return "test@tcp(" + r.addr + ")/test" }

func closing(t testing.TB, db *sql.DB) *sql.DB {
	db.SetMaxIdleConns(8)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func open(t testing.TB, driver, source string) *sql.DB {
	return closing(t, must(sql.Open(driver, source)))
}

func openPool(t testing.TB, r *relay, size string) *pgxpool.Pool {
	pool := must(pgxpool.New(context.Background(), r.postgresURL()+"&pool_max_conns="+size))
	t.Cleanup(func() {
		r.cut() // or it would wait for a silent connection
		pool.Close()
	})
	return pool
}

// A setup is a database, and a client whose COMMITs can be made to fail.
type setup struct {
	*testing.T
	*faults
	tx     client
	admin  *sql.DB // meets no faults
	relay  *relay  // nil for SQLite
	server *server
}

func (s setup) exec(statements ...string) {
	for _, statement := range statements {
		must(s.admin.Exec(statement))
	}
}

func (s setup) number(query string) (n int) {
	check(s.admin.QueryRow(query).Scan(&n))
	return n
}

var postgresDrivers = []string{"pgxpool", "pgx", "postgres"} // pgx's own API, pgx under database/sql, and lib/pq

func connect(t *testing.T, to *server, driver string) setup {
	r, direct := newRelay(t, to), newRelay(t, to)
	s := setup{T: t, faults: &r.faults, relay: r, server: to}
	switch driver {
	case "mysql":
		s.tx, s.admin = standard(open(t, driver, r.mysqlDSN())), open(t, driver, direct.mysqlDSN())
		return s
	case "pgxpool":
		s.tx = native(openPool(t, r, "8"), pgx.Serializable)
	default:
		s.tx = standard(open(t, driver, r.postgresURL()))
	}
	s.admin = open(t, "postgres", direct.postgresURL())
	return s
}

// sqliteFile connects to SQLite with a plain COMMIT, which does not roll back when it fails as mattn's
// own does. It also injects faults, since there is no connection for a relay to break.
type sqliteFile struct {
	faults
	source string
}

func (f *sqliteFile) Driver() driver.Driver { return &sqlite3.SQLiteDriver{} }

func (f *sqliteFile) Connect(context.Context) (driver.Conn, error) {
	conn, err := f.Driver().Open(f.source)
	if err != nil {
		return nil, err
	}
	return sqliteConn{conn.(*sqlite3.SQLiteConn), f}, nil
}

type sqliteConn struct {
	*sqlite3.SQLiteConn
	file *sqliteFile
}

func (c sqliteConn) send(statement string) error {
	_, err := c.ExecContext(context.Background(), statement, nil)
	return err
}

func (c sqliteConn) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	return c, c.send("BEGIN")
}

func (c sqliteConn) Rollback() error { return c.send("ROLLBACK") }

func (c sqliteConn) Commit() error {
	switch c.file.take() {
	case noFault:
		return c.send("COMMIT")
	case dropCommit:
		return sqlite3.Error{Code: sqlite3.ErrIoErr}
	default:
		_ = c.send("COMMIT")
		return io.ErrUnexpectedEOF
	}
}

func connectSQLite(t *testing.T, options string) setup {
	file := &sqliteFile{source: t.TempDir() + "/db?_sync=off&" + options}
	return setup{T: t, faults: &file.faults, tx: standard(closing(t, sql.OpenDB(file))), admin: open(t, "sqlite3", file.source)}
}
