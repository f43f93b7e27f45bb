package reboundsql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
)

// A diagnosis is what a driver's error says.
type diagnosis struct {
	kind    kind
	dialect dialect
}

type kind uint8

const (
	unclear     kind = iota // after COMMIT, it leaves the outcome unknown
	refused                 // the database said no, and would again
	unsupported             // the same, but after BEGIN it is how a PostgreSQL standby says that it is one
	conflict                // the transaction lost to another
	standby                 // the server takes no writes
	crowded                 // the server has no room for a connection
	noSavepoint             // MySQL has forgotten a savepoint
	lost                    // the connection has broken, or the server is going down or starting up
)

// A dialect is the kind of database whose code an error has.
type dialect uint8

const (
	none dialect = iota
	postgres
	mysql
	sqlite
	sqlServer
)

// diagnose goes by the first code in an error's tree, or else by any sign of a broken connection.
func diagnose(err error) (d diagnosis) {
	walk(err, func(e error) bool {
		if coded := byCode(e); coded.dialect != none {
			d = coded
			return true
		}
		if d.kind == unclear {
			d.kind = bySign(e)
		}
		return false
	})
	return d
}

// walk visits an error's tree until visit returns true.
func walk(err error, visit func(error) bool) bool {
	if v := reflect.ValueOf(err); err == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return false
	}
	if visit(err) {
		return true
	}
	switch e := err.(type) { //nolint:errorlint // this is the unwrapping
	case interface{ Unwrap() error }:
		return walk(e.Unwrap(), visit)
	case interface{ Unwrap() []error }:
		for _, branch := range e.Unwrap() {
			if walk(branch, visit) {
				return true
			}
		}
	}
	return false
}

// byCode reads the code of one error. MySQL's and SQLite's drivers have it in a field, or behind a
// method that anybody's error might have, so they are known by their types' names.
func byCode(err error) diagnosis {
	switch e := err.(type) { //nolint:errorlint // walk unwraps
	case interface{ SQLState() string }:
		return diagnosis{postgresKind(e.SQLState()), postgres}
	case interface{ SQLErrorNumber() int32 }:
		return diagnosis{sqlServerKind(e.SQLErrorNumber()), sqlServer}
	}
	v := reflect.Indirect(reflect.ValueOf(err))
	if v.Kind() != reflect.Struct {
		return diagnosis{}
	}
	switch t := v.Type(); {
	case t.Name() == "MySQLError":
		if number := v.FieldByName("Number"); number.CanUint() {
			return diagnosis{mysqlKind(number.Uint(), err.Error()), mysql}
		}
	case isFrom(t, "sqlite"):
		if e, ok := err.(interface{ Code() int }); ok {
			return diagnosis{sqliteKind(int64(e.Code())), sqlite}
		}
		if code := v.FieldByName("Code"); code.CanInt() {
			return diagnosis{sqliteKind(code.Int()), sqlite}
		}
	}
	return diagnosis{}
}

// isFrom reports whether a type or its package is named for a database.
func isFrom(t reflect.Type, database string) bool {
	return strings.Contains(t.PkgPath(), database) || strings.HasPrefix(t.Name(), database)
}

func postgresKind(state string) kind {
	switch state {
	case "40001", "40P01": // serialization_failure, deadlock_detected
		return conflict
	case "25006": // read_only_sql_transaction
		return standby
	case "0A000": // feature_not_supported
		return unsupported
	case "53300": // too_many_connections
		return crowded
	case "57P01", "57P02", "57P03", "57P05", "25P03": // shutdown, crash, cannot_connect_now, and an idle session's two timeouts
		return lost
	case "40003", "25P04": // statement_completion_unknown, transaction_timeout
		return unclear
	}
	switch state[:min(2, len(state))] {
	case "08": // connection exception
		return lost
	case "", "53", "57", "58", "XX": // resources, intervention, system and internal errors, which can strike half way through COMMIT
		return unclear
	}
	return refused // a deferred trigger may raise any code
}

func mysqlKind(number uint64, text string) kind {
	switch number {
	case 1213, 1205, 1020: // ER_LOCK_DEADLOCK, ER_LOCK_WAIT_TIMEOUT, and ER_CHECKREAD under MariaDB's snapshot isolation
		return conflict
	case 1792, 1836: // ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, ER_READ_ONLY_MODE
		return standby
	case 1290: // ER_OPTION_PREVENTS_STATEMENT, which names the option
		if strings.Contains(text, "read-only") {
			return standby
		}
	case 1305: // ER_SP_DOES_NOT_EXIST
		return noSavepoint
	case 1040, 1203, 1226: // ER_CON_COUNT_ERROR, ER_TOO_MANY_USER_CONNECTIONS, ER_USER_LIMIT_REACHED
		return crowded
	case 1053, 1927, 4031, 2006, 2013: // shutdown, killed, idle for too long, and a client's two codes, which proxies pass on
		return lost
	}
	return unclear
}

func sqliteKind(code int64) kind {
	switch code & 0xff {
	case 5, 6: // SQLITE_BUSY, SQLITE_LOCKED
		return conflict
	case 19: // SQLITE_CONSTRAINT
		return refused
	}
	return unclear
}

func sqlServerKind(number int32) kind {
	if number == 1205 || number == 3960 { // a deadlock's victim, and an update conflict under snapshot isolation
		return conflict
	}
	return unclear
}

// bySign reads one error that has no code. The drivers' own sentinels can be known only by their text.
func bySign(err error) kind {
	if slices.Contains([]error{sqldriver.ErrBadConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF}, err) {
		return lost
	}
	// A context's error passes for a net.Error.
	if _, ok := err.(net.Error); ok && !errors.Is(err, context.DeadlineExceeded) { //nolint:errorlint // walk unwraps
		return lost
	}
	switch strings.ToLower(err.Error()) {
	case "conn closed", "invalid connection": // pgconn.ErrConnClosed, mysql.ErrInvalidConn
		return lost
	case "commit unexpectedly resulted in rollback", "pq: could not complete operation in a failed transaction": // pgx.ErrTxCommitRollback, pq.ErrInFailedTransaction
		return refused
	}
	return unclear
}

// poolClosed is the text of database/sql's error after DB.Close.
const poolClosed = "sql: database is closed"

// isDone reports whether COMMIT or ROLLBACK found that the transaction had been ended already.
func isDone(err error) bool {
	return walk(err, func(e error) bool {
		return e == sql.ErrTxDone || e.Error() == "tx is closed" //nolint:errorlint // walk unwraps; the text is pgx.ErrTxClosed's
	})
}

// neverSent reports whether pgx says that it sent nothing. That is no proof if the connection was lost:
// from 5.9 to 5.12, it also says so of a COMMIT that it sent.
func neverSent(err error) bool {
	e, ok := errors.AsType[interface {
		error
		SafeToRetry() bool
	}](err)
	return ok && e.SafeToRetry()
}

// A connectError is a failure to get a connection, before BEGIN.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func cannotConnect(err error) bool {
	_, ok := err.(connectError) //nolint:errorlint // nothing has wrapped it
	return ok
}
