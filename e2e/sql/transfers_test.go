package sql_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
)

const workers, transfers, accounts = 8, 800, 4

// patient loses no call, however slow the machine.
const patient = "DEADLINE(3m) > RETRY(forever, waitDuration:5ms, backoff:2, maxWait:250ms, jitter:full, budget:10%) > CB(50%, wait:200ms)"

// transfer writes back balances that it has read, so only serializable isolation keeps the books right.
func transfer(tx session, id int) error {
	dice := rand.New(rand.NewPCG(1, uint64(id)))
	from := dice.IntN(accounts)
	to := (from + 1 + dice.IntN(accounts-1)) % accounts
	for _, side := range [][2]int{{from, -id}, {to, id}} {
		balance, err := tx.number(fmt.Sprint("SELECT balance FROM accounts WHERE id = ", side[0]))
		if err == nil {
			err = tx.exec(fmt.Sprintf("UPDATE accounts SET balance = %d WHERE id = %d", balance+side[1], side[0]))
		}
		if err != nil {
			return fmt.Errorf("account %d: %w", side[0], err)
		}
	}
	return tx.exec(fmt.Sprintf("INSERT INTO ledger VALUES (%d, %d, %d)", id, from, to))
}

type tally struct{ made, unknown, failed, attempts int }

// transferAll makes the transfers, calls before ahead of each, and checks the books against what the callers were told.
func (s setup) transferAll(p *rebound.Policy, before func(id int)) (sum tally) {
	s.exec("DROP TABLE IF EXISTS accounts", "DROP TABLE IF EXISTS ledger",
		"CREATE TABLE accounts (id int PRIMARY KEY, balance int)", "INSERT INTO accounts VALUES (0, 0), (1, 0), (2, 0), (3, 0)",
		"CREATE TABLE ledger (amount int, payer int, payee int)") // no key, which would hide a transfer made twice
	var (
		next, attempts atomic.Int64
		results        [transfers + 1]error
		wg             sync.WaitGroup
	)
	began := time.Now()
	for range workers {
		wg.Go(func() {
			for id := int(next.Add(1)); id <= transfers; id = int(next.Add(1)) {
				before(id)
				results[id] = s.tx(s.Context(), p, func(tx session) error {
					attempts.Add(1)
					return transfer(tx, id)
				})
			}
		})
	}
	wg.Wait()
	took := time.Since(began)

	var times [transfers + 1]int
	var balances [accounts]int
	rows := must(s.admin.Query("SELECT amount, payer, payee FROM ledger"))
	for rows.Next() {
		var amount, from, to int
		check(rows.Scan(&amount, &from, &to))
		times[amount]++
		balances[from] -= amount
		balances[to] += amount
	}
	check(rows.Err())
	for id, want := range balances {
		if got := s.number(fmt.Sprint("SELECT balance FROM accounts WHERE id = ", id)); got != want {
			s.Errorf("account %d has %d, and the ledger says %d", id, got, want)
		}
	}
	var failure error
	for id := 1; id <= transfers; id++ {
		least, most := 0, 1
		switch err := results[id]; {
		case err == nil:
			sum.made, least = sum.made+1, 1
		case errors.Is(err, rebound.ErrOutcomeUnknown):
			sum.unknown++
		default:
			sum.failed, most, failure = sum.failed+1, 0, cmp.Or(failure, err)
		}
		if times[id] < least || times[id] > most {
			s.Errorf("transfer %d was made %d times, and returned %v", id, times[id], results[id])
		}
	}
	sum.attempts = int(attempts.Load())
	s.Logf("%+v in %v; the first failure: %v", sum, took.Round(time.Millisecond), failure)
	return sum
}

// transferThroughFaults loses some COMMITs and some answers, and restarts the server with each signal.
func (s setup) transferThroughFaults(signals ...syscall.Signal) {
	var restarting sync.Mutex
	sum := s.transferAll(rebound.MustParse(patient), func(id int) {
		switch {
		case id%100 == 10:
			s.arm(dropCommit)
		case id%25 == 0:
			s.arm(dropAnswer)
		case id%300 == 280 && id/300 < len(signals):
			restarting.Lock()
			defer restarting.Unlock()
			s.server.stop(signals[id/300])
			s.server.start()
		}
	})
	// A restart may catch a COMMIT on each connection.
	if lost := int(s.injected.Load()); sum.failed > 0 || lost < 10 || sum.unknown < lost || sum.unknown > lost+2*workers*len(signals) {
		s.Errorf("%+v, with %d COMMITs or answers lost", sum, lost)
	}
}

func TestTheBooksBalanceThroughRestartsAndLostCommits(t *testing.T) {
	t.Parallel()
	for _, driver := range postgresDrivers {
		t.Run(driver, func(t *testing.T) {
			connect(t, startPostgres(t), driver).transferThroughFaults(syscall.SIGINT, syscall.SIGQUIT) // a shutdown, and a crash
		})
	}
	t.Run("mysql", func(t *testing.T) { connect(t, startMariaDB(t), "mysql").transferThroughFaults(syscall.SIGKILL) })
	t.Run("sqlite", func(t *testing.T) { connectSQLite(t, "_journal=WAL").transferThroughFaults() })
}

var compare = flag.Bool("sql.compare", false, "make the transfers under rebound.Default too, and with every driver")

// A starved machine can make a transfer lose 50 times, so this allows for a few.
func TestANilPolicyCopesWithContention(t *testing.T) {
	t.Parallel()
	drivers := []string{"pgxpool"}
	if *compare {
		drivers = append(drivers, "pgx", "postgres", "mysql", "sqlite")
	}
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) {
			var s setup
			switch driver {
			case "sqlite":
				s = connectSQLite(t, "_journal=WAL")
			case "mysql":
				s = connect(t, startMariaDB(t), driver)
			default:
				s = connect(t, startPostgres(t), driver)
			}
			if sum := s.transferAll(nil, func(int) {}); sum.made < transfers*99/100 || sum.unknown > 0 {
				t.Errorf("%+v", sum)
			}
			if *compare {
				s.transferAll(rebound.Default(), func(int) {})
			}
		})
	}
}
