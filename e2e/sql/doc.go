// Package sql tests reboundsql with real drivers, against real PostgreSQL, MariaDB and SQLite.
package sql
