// This is a user's program, which the install test builds against the published module.
package main

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/adaptive"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundsql"
)

// A database loses its first transaction to a conflict.
type database struct {
	sqldriver.Conn
	commits int
}

func (d *database) Connect(context.Context) (sqldriver.Conn, error) { return d, nil }
func (d *database) Driver() sqldriver.Driver                        { return nil }
func (d *database) Begin() (sqldriver.Tx, error)                    { return d, nil }
func (d *database) Rollback() error                                 { return nil }

func (d *database) Commit() error {
	if d.commits++; d.commits == 1 {
		return conflict{errors.New("could not serialize access")}
	}
	return nil
}

type conflict struct{ error }

func (conflict) SQLState() string { return "40001" }

// A sender is an adapter whose first two attempts never leave.
type sender struct{ attempts int }

func (s *sender) Attempt(context.Context, any, *driver.Rules) (any, *driver.Outcome) {
	if s.attempts++; s.attempts < 3 {
		return nil, &driver.Outcome{Err: errors.New("no route"), Helps: driver.Always, Effect: driver.NoEffect}
	}
	return "sent", nil
}

func main() {
	ctx, admin := context.Background(), reboundadmin.New()
	p := rebound.MustParse("RETRY(3, waitDuration:1ms) > CB(50%)", rebound.WithName("orders"), admin.Option())
	admin.Add(p)

	db := &database{}
	err := reboundsql.Tx(ctx, p, sql.OpenDB(db), nil, func(context.Context, *sql.Tx) error { return nil })
	fmt.Printf("reboundsql: %d commits, %v\n", db.commits, err)

	s := &sender{}
	answer, _, err := p.Engine().Call(ctx, s, nil, driver.Mode{})
	fmt.Printf("driver: %q after %d attempts, %v\n", answer, s.attempts, err)

	page, report := httptest.NewRecorder(), httptest.NewRecorder()
	admin.ServeHTTP(page, httptest.NewRequest("GET", "/", nil))
	admin.ServeHTTP(report, httptest.NewRequest("GET", "/?format=json", nil))
	fmt.Printf("reboundadmin: %d, a page: %v, names the policy: %v\n",
		page.Code, strings.Contains(page.Body.String(), "<script"), strings.Contains(report.Body.String(), `"orders"`))

	var limit adaptive.Concurrency
	limit.SetBounds(adaptive.Bounds{Max: 2})
	admitted := 0
	for range 3 {
		if limit.Acquire(time.Now()).OK() {
			admitted++
		}
	}
	fmt.Printf("adaptive: %d of 3 admitted\n", admitted)
}
