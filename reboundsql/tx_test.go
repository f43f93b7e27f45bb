package reboundsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundsql"
)

var (
	errOwn     = errors.New("not enough money")
	errRefused = &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	conflict   = pgError("40001")
)

// on runs a test in virtual time, and checks that it leaves no connection in use.
func on(t *testing.T, name string, s *server, test func(*testing.T, *sql.DB)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			db := sql.OpenDB(s)
			defer func() { _ = db.Close() }()
			test(t, db)
			time.Sleep(1000 * time.Hour)
			if synctest.Wait(); db.Stats().InUse != 0 {
				t.Errorf("%d connections are still in use", db.Stats().InUse)
			}
		})
	})
}

func expect(t *testing.T, s *server, log string) {
	t.Helper()
	if got := s.log(); got != log {
		t.Errorf("the server heard %q, want %q", got, log)
	}
}

func unknown(err error) bool { return errors.Is(err, rebound.ErrOutcomeUnknown) }

func TestWhatEachErrorLeadsTo(t *testing.T) {
	const retried, returned, inDoubt = "retried", "returned", "in doubt"
	readOnly := &MySQLError{1290, "running with the --read-only option"}
	for outcome, places := range map[string]map[string][]error{
		retried: {
			"CONNECT": {errRefused, pgError("57P03"), pgError("53300"), &MySQLError{Number: 1040}, errors.New("session is read-only")},
			"BEGIN":   {io.ErrUnexpectedEOF, pgError("0A000"), &sqliteError{5}},
			"UPDATE": {
				conflict, pgError("40P01"), pgError("25006"), &MySQLError{Number: 1213}, &MySQLError{Number: 1205}, readOnly, mssqlError(1205), mssqlError(3960),
				&sqliteError{517}, &sqliteError{6}, fmt.Errorf("paying: %w", conflict), errors.Join(errOwn, conflict),
			},
			"COMMIT": {conflict, &MySQLError{Number: 1213}, &sqliteError{5}, readOnly},
		},
		returned: {
			"CONNECT": {pgError("28P01"), &MySQLError{Number: 1045}},
			"BEGIN":   {errors.New("unsupported isolation")},
			"UPDATE": {
				errOwn, sql.ErrNoRows, pgError("23505"), pgError("55P03"), pgError("08006"), &MySQLError{1290, "--secure-file-priv"}, statusError{5},
				errRefused, io.EOF, context.DeadlineExceeded, rebound.Permanent(conflict), (*MySQLError)(nil),
			},
			"COMMIT": {pgError("23503"), pgError("P0001"), &sqliteError{787}, pgxError("conn busy"), errors.New("commit unexpectedly resulted in rollback")},
		},
		inDoubt: {
			"UPDATE": {errors.Join(conflict, rebound.Unknown(errOwn))},
			"COMMIT": {
				driver.ErrBadConn, io.EOF, errRefused, errOwn, pgxError("conn closed"), pgError("40003"), pgError("08007"), pgError("57P01"), pgError("53100"),
				&MySQLError{Number: 1180}, &sqliteError{10}, mssqlError(0),
			},
		},
	} {
		for place, errs := range places {
			for _, cause := range errs {
				s := failing(map[string][]error{place: {cause}})
				on(t, fmt.Sprintf("%s at %s", outcome, place), s, func(t *testing.T, db *sql.DB) {
					var fn = update
					if e, ok := cause.(*MySQLError); ok && e == nil { //nolint:errorlint // database/sql cannot carry this one
						fn = func(context.Context, *sql.Tx) error { return cause }
					}
					err := reboundsql.Tx(t.Context(), rebound.MustParse("RETRY(3)"), db, nil, fn)
					ok := map[string]bool{
						retried:  err == nil,
						returned: err == cause, //nolint:errorlint // as it is
						inDoubt:  unknown(err) && errors.Is(err, cause) && strings.Count(s.log(), "BEGIN") == 1,
					}
					if !ok[outcome] {
						t.Errorf("%#v gave %v, after %s", cause, err, s.log())
					}
				})
			}
		}
	}
}

func TestANetworkErrorIsTheDatabasesOnlyIfItsConnectionIsLost(t *testing.T) {
	for cause, retried := range map[error]bool{errRefused: true, driver.ErrBadConn: true, pgError("57P01"): true, errOwn: false, context.DeadlineExceeded: false} {
		s := failing(map[string][]error{"UPDATE": {cause}, "ROLLBACK": {driver.ErrBadConn}})
		on(t, cause.Error(), s, func(t *testing.T, db *sql.DB) {
			if err := reboundsql.Tx(t.Context(), nil, db, nil, update); (err == nil) != retried {
				t.Errorf("%v, after %s", err, s.log())
			}
		})
	}
}

func TestNoPolicyRepeatsACommitWithNoAnswer(t *testing.T) {
	s := failing(map[string][]error{"COMMIT": {io.EOF}})
	on(t, "", s, func(t *testing.T, db *sql.DB) {
		err := rebound.MustParse("RETRY(5)").Run(t.Context(), func(ctx context.Context) error {
			return reboundsql.Tx(ctx, rebound.MustParse("RETRY(forever, methods:POST)"), db, nil, update)
		})
		if !unknown(err) {
			t.Error(err)
		}
		expect(t, s, "CONNECT BEGIN UPDATE COMMIT")
	})
}

func TestAReadOnlyTransactionIsNeverInDoubt(t *testing.T) {
	s := failing(map[string][]error{"COMMIT": {io.EOF}, "UPDATE": {nil, nil, pgError("25006")}})
	on(t, "", s, func(t *testing.T, db *sql.DB) {
		opts := &sql.TxOptions{ReadOnly: true}
		if err := reboundsql.Tx(t.Context(), nil, db, opts, update); err != nil {
			t.Error(err)
		}
		if err := reboundsql.Tx(t.Context(), nil, db, opts, update); !errors.Is(err, pgError("25006")) {
			t.Errorf("a write in it gave %v", err)
		}
	})
}

func TestAPanicRollsBackAndGoesOnUp(t *testing.T) {
	for name, leave := range map[string]func(){"panic": func() { panic(errOwn) }, "Goexit": runtime.Goexit} {
		s := &server{}
		on(t, name, s, func(t *testing.T, db *sql.DB) {
			var wg sync.WaitGroup
			wg.Go(func() {
				defer func() {
					if got := recover(); (got == any(errOwn)) != (name == "panic") {
						t.Errorf("recovered %v", got)
					}
				}()
				t.Error(reboundsql.Tx(t.Context(), nil, db, nil, func(context.Context, *sql.Tx) error { leave(); return nil }))
			})
			wg.Wait()
			expect(t, s, "CONNECT BEGIN ROLLBACK")
		})
	}
}

func TestATimeoutBeforeCommitRollsBackAtOnceAndIsRetried(t *testing.T) {
	s := &server{}
	on(t, "", s, func(t *testing.T, db *sql.DB) {
		err := reboundsql.Tx(t.Context(), rebound.MustParse("TIMEOUT(1s) > RETRY(2)"), db, nil, func(ctx context.Context, _ *sql.Tx) error {
			if rebound.Attempt(ctx) == 1 {
				time.Sleep(1001 * time.Millisecond)
				expect(t, s, "CONNECT BEGIN ROLLBACK")
				time.Sleep(time.Minute)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
		expect(t, s, "CONNECT BEGIN ROLLBACK BEGIN COMMIT")
	})
}

func TestACancellationAroundCommit(t *testing.T) {
	for name, test := range map[string]struct {
		at          string
		commitTakes time.Duration
		took        time.Duration
		log         string
	}{
		"before it, nothing is committed":    {"UPDATE", 0, 0, "ROLLBACK"},
		"during it, its answer is awaited":   {"COMMIT", 900 * time.Millisecond, 900 * time.Millisecond, "COMMIT"},
		"during it, silence ends in a doubt": {"COMMIT", time.Hour, time.Second, "COMMIT"},
	} {
		s := &server{}
		on(t, name, s, func(t *testing.T, db *sql.DB) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			s.answer = func(statement string) error {
				if statement == test.at {
					cancel()
					time.Sleep(test.commitTakes)
				}
				return nil
			}
			began := time.Now()
			err := reboundsql.Tx(ctx, nil, db, nil, update)
			answered := test.at == "COMMIT" && test.commitTakes < time.Second
			if (err == nil) != answered || errors.Is(err, context.Canceled) == answered || unknown(err) != (test.commitTakes > time.Second) || time.Since(began) != test.took {
				t.Errorf("%v after %v", err, time.Since(began))
			}
			expect(t, s, "CONNECT BEGIN UPDATE "+test.log)
		})
	}
}

func TestATimeoutEndsASilenceThatTheDriverWouldSitOut(t *testing.T) {
	for silent, log := range map[string]string{
		"BEGIN":    "CONNECT BEGIN CONNECT BEGIN UPDATE ROLLBACK BEGIN UPDATE COMMIT",
		"ROLLBACK": "CONNECT BEGIN UPDATE ROLLBACK CONNECT BEGIN UPDATE COMMIT",
	} {
		s := failing(map[string][]error{"UPDATE": {conflict}, silent: {errOwn}})
		scripted := s.answer
		s.answer = func(statement string) error {
			if err := scripted(statement); !errors.Is(err, errOwn) {
				return err
			}
			time.Sleep(time.Hour)
			return nil
		}
		on(t, silent, s, func(t *testing.T, db *sql.DB) {
			began := time.Now()
			if err := reboundsql.Tx(t.Context(), rebound.MustParse("TIMEOUT(1s) > RETRY(3, waitDuration:0)"), db, nil, update); err != nil || time.Since(began) > 2*time.Second {
				t.Errorf("%v after %v", err, time.Since(began))
			}
			expect(t, s, log)
		})
	}
}

func TestAFunctionThatEndsItsTransactionIsNeverRepeated(t *testing.T) {
	for name, fn := range map[string]func(context.Context, *sql.Tx) error{
		"commit":   func(_ context.Context, tx *sql.Tx) error { return tx.Commit() },
		"rollback": func(_ context.Context, tx *sql.Tx) error { return tx.Rollback() },
		"commit, then a conflict": func(_ context.Context, tx *sql.Tx) error {
			return errors.Join(tx.Commit(), conflict)
		},
		"commit, then a timeout": func(ctx context.Context, tx *sql.Tx) error {
			_ = tx.Commit()
			time.Sleep(time.Minute)
			return ctx.Err()
		},
	} {
		s := &server{}
		on(t, name, s, func(t *testing.T, db *sql.DB) {
			err := reboundsql.Tx(t.Context(), rebound.MustParse("TIMEOUT(1s) > RETRY(3)"), db, nil, fn)
			if !unknown(err) || !strings.Contains(err.Error(), "by itself") || strings.Count(s.log(), "BEGIN") != 1 {
				t.Errorf("%v, after %s", err, s.log())
			}
		})
	}
}

func TestHedgeNeverOverlapsATransaction(t *testing.T) {
	s := &server{}
	on(t, "", s, func(t *testing.T, db *sql.DB) {
		err := reboundsql.Tx(t.Context(), rebound.MustParse("HEDGE(1ms, budget:100%)"), db, nil, func(context.Context, *sql.Tx) error {
			time.Sleep(time.Minute)
			return nil
		})
		if err != nil {
			t.Error(err)
		}
		expect(t, s, "CONNECT BEGIN COMMIT")
	})
}

func TestOnlyADatabaseThatIsDownOpensTheBreakerAndSpendsTheBudget(t *testing.T) {
	for name, test := range map[string]struct {
		at           string
		err          error
		opens, spent bool
	}{
		"conflicts":            {"COMMIT", conflict, false, false},
		"down":                 {"CONNECT", errRefused, true, true},
		"too many connections": {"CONNECT", pgError("53300"), false, true},
		"read-only":            {"UPDATE", pgError("25006"), false, true},
	} {
		s := failing(map[string][]error{test.at: slices.Repeat([]error{test.err}, 1000)})
		on(t, name, s, func(t *testing.T, db *sql.DB) {
			breaker, budget := rebound.MustParse("CB(50%)"), rebound.MustParse("RETRY(3, waitDuration:0, budget:10%)")
			var err error
			for range 100 {
				_ = reboundsql.Tx(t.Context(), breaker, db, nil, update)
				err = reboundsql.Tx(t.Context(), budget, db, nil, update)
			}
			e, _ := errors.AsType[*rebound.ExhaustedError](err)
			if state := breaker.BreakerState().String(); (state == "open") != test.opens || e == nil || (e.Reason == rebound.ReasonBudget) != test.spent {
				t.Errorf("the breaker is %s, and the last error is %v", state, err)
			}
		})
	}
}

func TestANilPolicyIsPatientWithConflictsAndSparingWithADatabaseThatIsDown(t *testing.T) {
	for at, test := range map[string]struct {
		err      error
		attempts int
	}{"COMMIT": {conflict, 50}, "CONNECT": {errRefused, 4}} {
		on(t, at, failing(map[string][]error{at: slices.Repeat([]error{test.err}, 1000)}), func(t *testing.T, db *sql.DB) {
			err := reboundsql.Tx(t.Context(), nil, db, nil, update)
			if e, ok := errors.AsType[*rebound.ExhaustedError](err); !ok || e.Attempts != test.attempts || !errors.Is(err, test.err) {
				t.Error(err)
			}
		})
	}
}

func TestConnectionsThatDiedWhileIdleCostNoAttempt(t *testing.T) {
	on(t, "", failing(map[string][]error{"BEGIN": slices.Repeat([]error{io.EOF}, 20)}), func(t *testing.T, db *sql.DB) {
		db.SetMaxIdleConns(20)
		var conns []*sql.Conn
		for range 20 {
			conn, _ := db.Conn(t.Context())
			conns = append(conns, conn)
		}
		for _, conn := range conns {
			_ = conn.Close()
		}
		if err := reboundsql.Tx(t.Context(), rebound.MustParse("CB(50%)"), db, nil, update); err != nil {
			t.Error(err)
		}
	})
}

func TestTheQueueOfAFullPoolOpensNoBreakerButSilenceDoes(t *testing.T) {
	work := func() error { time.Sleep(100 * time.Millisecond); return nil }
	for silent, state := range map[string]string{"nothing": "closed", "CONNECT": "open", "BEGIN": "open"} {
		s := &server{answer: func(statement string) error {
			if statement == silent {
				time.Sleep(time.Hour)
			}
			return nil
		}}
		on(t, silent, s, func(t *testing.T, db *sql.DB) {
			db.SetMaxOpenConns(4)
			pool := newNativePool(s, 4)
			for name, transact := range map[string]func(*rebound.Policy) error{
				"Tx": func(p *rebound.Policy) error {
					return reboundsql.Tx(t.Context(), p, db, nil, func(context.Context, *sql.Tx) error { return work() })
				},
				"TxOf": func(p *rebound.Policy) error {
					return reboundsql.TxOf(t.Context(), p, pool, nativeOptions{}, func(context.Context, nativeTx) error { return work() })
				},
			} {
				p := rebound.MustParse("TIMEOUT(950ms) > CB(50%, wait:1h)")
				var wg sync.WaitGroup
				for range 300 {
					wg.Go(func() { _ = transact(p) })
				}
				if wg.Wait(); p.BreakerState().String() != state {
					t.Errorf("%s: the breaker is %v", name, p.BreakerState())
				}
			}
		})
	}
}

func TestTheUsersOwnConnectionIsKeptAndNotRetriedOnceLost(t *testing.T) {
	s := failing(map[string][]error{"UPDATE": {conflict, pgError("25006"), driver.ErrBadConn}, "ROLLBACK": {nil, nil, driver.ErrBadConn}})
	on(t, "", s, func(t *testing.T, db *sql.DB) {
		conn, _ := db.Conn(t.Context())
		for _, want := range []error{pgError("25006"), driver.ErrBadConn, sql.ErrConnDone} {
			if err := reboundsql.Tx(t.Context(), nil, conn, nil, update); err != want { //nolint:errorlint // as it is
				t.Errorf("got %v, want %v", err, want)
			}
		}
		expect(t, s, "CONNECT"+strings.Repeat(" BEGIN UPDATE ROLLBACK", 3))
	})
}

func TestAClosedPoolIsNotRetried(t *testing.T) {
	on(t, "", &server{}, func(t *testing.T, db *sql.DB) {
		_ = db.Close()
		if err := reboundsql.Tx(t.Context(), nil, db, nil, update); err == nil || err.Error() != db.Ping().Error() {
			t.Error(err)
		}
	})
}

func TestATransactionThatSQLiteLeavesOpenIsRolledBack(t *testing.T) {
	s := failing(map[string][]error{"COMMIT": {&sqliteError{5}}})
	on(t, "", s, func(t *testing.T, db *sql.DB) {
		if err := reboundsql.Tx(t.Context(), nil, db, nil, update); err != nil {
			t.Error(err)
		}
		expect(t, s, "CONNECT BEGIN UPDATE COMMIT ROLLBACK BEGIN UPDATE COMMIT")
	})
}

func TestMySQLIsGuardedThroughAWrapperAndAsFarAsItsServerAllows(t *testing.T) {
	const guarded = "BEGIN SET SAVEPOINT UPDATE RELEASE COMMIT SET"
	for log, script := range map[string]map[string][]error{
		guarded + " " + guarded:                                              nil,
		"BEGIN SET SAVEPOINT UPDATE COMMIT SET " + guarded:                   {"SAVEPOINT rebound": {&MySQLError{Number: 1064}}},
		guarded + " CONNECT " + guarded:                                      {"SET autocommit = @rebound_autocommit": {errOwn}},
		"BEGIN SET SAVEPOINT UPDATE ROLLBACK SET " + guarded + " " + guarded: {"UPDATE": {&MySQLError{Number: 1213}}},
	} {
		s := failing(script)
		s.wrap = func(c *conn) driver.Conn { return &tracedConn{c, &mysqlConn{c}} }
		on(t, "", s, func(t *testing.T, db *sql.DB) {
			for range 2 {
				if err := reboundsql.Tx(t.Context(), nil, db, nil, update); err != nil {
					t.Error(err)
				}
			}
			expect(t, s, "CONNECT "+log)
		})
	}
}

func TestMySQLIsGuardedHoweverAWrapperHoldsItsConnection(t *testing.T) {
	type (
		richConn interface {
			driver.Conn
			driver.ConnBeginTx
			driver.ExecerContext
		}
		byInterface struct{ richConn }
		byPointer   struct{ *tracedConn }
		byValue     struct{ mysqlConn }
	)
	for _, wrap := range []func(*conn) driver.Conn{
		func(c *conn) driver.Conn { return byInterface{&mysqlConn{c}} },
		func(c *conn) driver.Conn { return &byPointer{&tracedConn{c, &mysqlConn{c}}} },
		func(c *conn) driver.Conn { return byValue{mysqlConn{c}} },
	} {
		s := &server{wrap: wrap}
		on(t, "", s, func(t *testing.T, db *sql.DB) {
			if err := reboundsql.Tx(t.Context(), nil, db, nil, update); err != nil {
				t.Error(err)
			}
			expect(t, s, "CONNECT BEGIN SET SAVEPOINT UPDATE RELEASE COMMIT SET")
		})
	}
}

func TestAFaultBeginsNoTransactionAndLeavesNoDoubt(t *testing.T) {
	s := &server{}
	on(t, "always", s, func(t *testing.T, db *sql.DB) {
		err := reboundsql.Tx(t.Context(), rebound.MustParse("RETRY(3) > FAULT(100%, status:503)"), db, nil, func(context.Context, *sql.Tx) error { return errOwn })
		if gaveUp, ok := errors.AsType[*rebound.ExhaustedError](err); !ok || gaveUp.Attempts != 3 || !errors.Is(err, rebound.ErrInjected) || unknown(err) {
			t.Error(err)
		}
		expect(t, s, "")
	})
}
