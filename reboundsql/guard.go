package reboundsql

import (
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"reflect"
)

// After a deadlock, MySQL and MariaDB roll the transaction back and carry on without one. If the function
// overlooks the error, each later statement commits by itself, and then COMMIT succeeds. So a transaction
// that may write runs with autocommit off, which holds those statements back, and under a savepoint, which
// is gone at the end if the transaction was.

var errEndedByServer = errors.New("reboundsql: the transaction ended before the function did, " +
	"by a deadlock whose error the function dropped, or by a statement that commits, such as CREATE TABLE")

// A guard is how far a transaction has got with those two.
type guard uint8

const (
	unguarded guard = iota
	wanted
	autocommitOff
	savepointSet
)

func (t *standardTx) chooseGuard() {
	if t.db.readOnly() {
		return
	}
	_ = t.conn.Raw(func(conn any) error { // if it is closed, BEGIN says so
		if isMySQL(reflect.ValueOf(conn), 0) {
			t.guard = wanted
		}
		return nil
	})
}

func (t *standardTx) setGuard(ctx context.Context) error {
	if t.guard != wanted {
		return nil
	}
	if _, err := t.tx.ExecContext(ctx, "SET @rebound_autocommit = @@autocommit, autocommit = 0"); err != nil {
		return unlessUnsupported(err) // it changed nothing, or the driver has closed the connection
	}
	t.guard = autocommitOff
	if _, err := t.tx.ExecContext(ctx, "SAVEPOINT rebound"); err != nil {
		return unlessUnsupported(err)
	}
	t.guard = savepointSet
	return nil
}

// unlessUnsupported lets a transaction go on unguarded, on a server that has MySQL's protocol but not its statements.
func unlessUnsupported(err error) error {
	if diagnose(err) == (diagnosis{unclear, mysql}) {
		return nil
	}
	return err
}

func (t *standardTx) checkGuard(ctx context.Context) error {
	if t.guard != savepointSet {
		return nil
	}
	_, err := t.tx.ExecContext(ctx, "RELEASE SAVEPOINT rebound")
	if err != nil && diagnose(err).kind == noSavepoint {
		return errEndedByServer
	}
	return err
}

func (t *standardTx) liftGuard(ctx context.Context) error {
	_, err := t.conn.ExecContext(ctx, "SET autocommit = @rebound_autocommit")
	return err
}

var connType = reflect.TypeFor[sqldriver.Conn]()

// isMySQL reports whether a driver's connection is MySQL's, or wraps one as those that trace or log do.
func isMySQL(conn reflect.Value, depth int) bool {
	if conn.Kind() == reflect.Interface {
		conn = conn.Elem()
	}
	conn = reflect.Indirect(conn)
	if conn.Kind() != reflect.Struct || depth > 8 {
		return false
	}
	if isFrom(conn.Type(), "mysql") {
		return true
	}
	for i := range conn.NumField() {
		if field := conn.Field(i); mayBeConn(field.Type()) && isMySQL(field, depth+1) {
			return true
		}
	}
	return false
}

// mayBeConn reports whether a field of this type could hold a driver's connection.
func mayBeConn(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		t = reflect.PointerTo(t)
	}
	return t.Implements(connType)
}
