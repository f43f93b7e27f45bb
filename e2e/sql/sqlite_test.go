package sql_test

import "testing"

var sqliteAlone = cases{
	"BUSY at COMMIT is retried, and leaves no transaction open": func(s setup) {
		for _, tx := range []client{s.tx, standard(s.admin)} { // with a plain COMMIT, and with the driver's
			reader := must(s.admin.Begin())
			must(reader.Exec("SELECT count(*) FROM orders"))
			s.tx = tx
			s.expectRetried("locked", func(tx session) error {
				if !first(tx) {
					check(reader.Rollback())
				}
				check(order(tx))
				return nil
			})
			s.expect(1)
		}
	},
	"a deferred constraint is no doubt, and leaves no transaction open": func(s setup) {
		s.exec("CREATE TABLE parts (id int PRIMARY KEY, whole int REFERENCES parts DEFERRABLE INITIALLY DEFERRED)")
		s.expectReturned("FOREIGN KEY", func(tx session) error {
			check(order(tx))
			check(tx.exec("INSERT INTO parts VALUES (1, 2)"))
			return nil
		})
		s.expect(0)
	},
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	for _, c := range []cases{everyDatabase, sqliteAlone} {
		c.run(t, func(t *testing.T) setup { return connectSQLite(t, "_busy_timeout=0&_foreign_keys=on") })
	}
}
