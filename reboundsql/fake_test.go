package reboundsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"
)

// A server is a scripted database, for what real ones cannot show in virtual time. e2e/sql has the real ones.
// Like lib/pq, its driver ignores contexts.
type server struct {
	answer func(statement string) error // also of CONNECT; nil answers everything well
	wrap   func(*conn) driver.Conn

	mu    sync.Mutex
	heard []string
}

func (s *server) hear(statement string) error {
	s.mu.Lock()
	s.heard = append(s.heard, statement)
	s.mu.Unlock()
	if s.answer == nil {
		return nil
	}
	return s.answer(statement)
}

// log returns the first word of each statement so far.
func (s *server) log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var words []string
	for _, statement := range s.heard {
		words = append(words, strings.Fields(statement)[0])
	}
	return strings.Join(words, " ")
}

// failing returns a server that answers each statement with its errors in turn, and then well.
func failing(script map[string][]error) *server {
	s := &server{}
	s.answer = func(statement string) (err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if errs := script[statement]; len(errs) > 0 {
			err, script[statement] = errs[0], errs[1:]
		}
		return err
	}
	return s
}

func (s *server) Driver() driver.Driver { return nil }

func (s *server) Connect(context.Context) (driver.Conn, error) {
	if err := s.hear("CONNECT"); err != nil {
		return nil, err
	}
	if s.wrap != nil {
		return s.wrap(&conn{s}), nil
	}
	return &conn{s}, nil
}

type conn struct{ server *server }

func (c *conn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c *conn) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }
func (c *conn) Close() error                        { return nil }
func (c *conn) Commit() error                       { return c.server.hear("COMMIT") }
func (c *conn) Rollback() error                     { return c.server.hear("ROLLBACK") }

func (c *conn) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	return c, c.server.hear("BEGIN")
}

func (c *conn) ExecContext(_ context.Context, statement string, _ []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(1), c.server.hear(statement)
}

func update(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, "UPDATE")
	return err
}

// These have the shapes of the drivers' errors.
type (
	pgError    string
	mssqlError int32
	MySQLError struct {
		Number  uint16
		Message string
	}
	sqliteError struct{ code int }
	// pgxError is what pgx returns when it believes that it sent nothing.
	pgxError string
	// statusError is an application's.
	statusError struct{ code int }
)

func (e pgError) Error() string            { return "SQLSTATE " + string(e) }
func (e pgError) SQLState() string         { return string(e) }
func (e mssqlError) Error() string         { return "mssql" }
func (e mssqlError) SQLErrorNumber() int32 { return int32(e) }
func (e *MySQLError) Error() string        { return e.Message }
func (e *sqliteError) Error() string       { return "sqlite" }
func (e *sqliteError) Code() int           { return e.code }
func (e pgxError) Error() string           { return string(e) }
func (e pgxError) SafeToRetry() bool       { return true }
func (e statusError) Error() string        { return "status" }
func (e statusError) Code() int            { return e.code }

type mysqlConn struct{ *conn }

// A tracedConn wraps a connection, as instrumentation does.
type tracedConn struct {
	*conn
	inner driver.Conn
}

// A nativePool has the shape of pgx's.
type nativePool struct {
	server *server
	inUse  chan struct{}
}

type (
	nativeOptions struct{}
	nativeTx      struct{ pool *nativePool }
	nativeStat    struct{ total, max int32 }
)

func newNativePool(s *server, size int) *nativePool { return &nativePool{s, make(chan struct{}, size)} }

func (p *nativePool) BeginTx(ctx context.Context, _ nativeOptions) (nativeTx, error) {
	select {
	case p.inUse <- struct{}{}:
	case <-ctx.Done():
		return nativeTx{}, ctx.Err()
	}
	_ = p.server.hear("CONNECT")
	return nativeTx{p}, p.server.hear("BEGIN")
}

func (p *nativePool) Stat() *nativeStat { return &nativeStat{int32(len(p.inUse)), int32(cap(p.inUse))} }
func (s *nativeStat) IdleConns() int32  { return 0 }
func (s *nativeStat) TotalConns() int32 { return s.total }
func (s *nativeStat) MaxConns() int32   { return s.max }

func (t nativeTx) Commit(context.Context) error   { return t.end("COMMIT") }
func (t nativeTx) Rollback(context.Context) error { return t.end("ROLLBACK") }

func (t nativeTx) end(statement string) error {
	defer func() { <-t.pool.inUse }()
	return t.pool.server.hear(statement)
}
