package reboundsql_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

// Whatever error a driver gives, a transaction runs again after COMMIT only for a code that proves a rollback, and
// succeeds only if a COMMIT did. An error with no code never passes for a clear answer to COMMIT.
func FuzzDriverErrors(f *testing.F) {
	for shape := range uint8(6) {
		f.Add(shape, uint8(3), uint8(0), int32(1213), "40001")
		f.Add(shape, shape, shape, int32(517), "08006")
	}
	f.Add(uint8(1), uint8(3), uint8(1), int32(1290), "--read-only")
	f.Add(uint8(5), uint8(3), uint8(2), int32(0), "conn closed")
	f.Fuzz(func(t *testing.T, shape, place, wrapping uint8, number int32, text string) {
		shapes := []struct {
			err        error
			rolledBack bool
		}{
			{pgError(text), slices.Contains([]string{"40001", "40P01", "25006"}, text)},
			{&MySQLError{uint16(number), text}, slices.Contains([]uint16{1213, 1205, 1020, 1792, 1836}, uint16(number)) || uint16(number) == 1290 && strings.Contains(text, "read-only")},
			{&sqliteError{int(number)}, uint8(number) == 5 || uint8(number) == 6},
			{mssqlError(number), number == 1205 || number == 3960},
			{statusError{int(number)}, false},
			{errors.New(text), false},
		}
		given := shapes[int(shape)%len(shapes)]
		failure := []error{given.err, fmt.Errorf("driver: %w", given.err), errors.Join(errors.New("traced"), given.err)}[wrapping%3]
		statement := []string{"CONNECT", "BEGIN", "UPDATE", "COMMIT"}[place%4]
		s := failing(map[string][]error{statement: {failure}})
		on(t, statement, s, func(t *testing.T, db *sql.DB) {
			err := reboundsql.Tx(t.Context(), rebound.MustParse("RETRY(3)"), db, nil, update)
			commits := strings.Count(s.log(), "COMMIT")
			switch clearNo := strings.Contains(strings.ToLower(text), "transaction") || strings.Contains(strings.ToLower(text), "rollback"); {
			case statement != "COMMIT":
				if unknown(err) || commits > 1 || (commits == 1) != (err == nil) {
					t.Errorf("%v after %s", err, s.log())
				}
			case given.rolledBack != (commits == 2), given.rolledBack != (err == nil), int(shape)%len(shapes) >= 4 && !clearNo && !unknown(err):
				t.Errorf("%v after %s", err, s.log())
			}
		})
	})
}
