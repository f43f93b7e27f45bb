package sql_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
)

const insert = "INSERT INTO orders VALUES (1)"

var errOwn = errors.New("not enough money")

func unknown(err error) bool { return errors.Is(err, rebound.ErrOutcomeUnknown) }

func quick(opts ...rebound.Option) *rebound.Policy {
	return rebound.MustParse("RETRY(3, waitDuration:1ms)", opts...)
}

func first(tx session) bool { return rebound.Attempt(tx.ctx) == 1 }

// expect checks what was committed, and that the client still works.
func (s setup) expect(orders int) {
	s.Helper()
	if got := s.number("SELECT count(*) FROM orders"); got != orders {
		s.Errorf("%d orders, want %d", got, orders)
	}
	if err := s.tx(s.Context(), nil, func(tx session) error { return tx.exec("DELETE FROM orders") }); err != nil {
		s.Errorf("the next transaction: %v", err)
	}
}

// expectRetried checks that fn succeeds at its second attempt, after an error with some text.
func (s setup) expectRetried(text string, fn func(session) error) {
	s.Helper()
	var retried []string
	err := s.tx(s.Context(), quick(rebound.OnRetry(func(e rebound.Event) { retried = append(retried, e.Err.Error()) })), fn)
	if err != nil || len(retried) != 1 || !strings.Contains(retried[0], text) {
		s.Errorf("%v, after retrying %q", err, retried)
	}
}

// expectReturned checks that an error with some text comes back after one attempt, and in no doubt.
func (s setup) expectReturned(text string, fn func(session) error) {
	s.Helper()
	err := s.tx(s.Context(), quick(rebound.OnRetry(func(e rebound.Event) { s.Errorf("retried %v", e.Err) })), fn)
	if err == nil || unknown(err) || !strings.Contains(err.Error(), text) {
		s.Errorf("got %v, want %q", err, text)
	}
}

func order(tx session) error { return tx.exec(insert) }

type cases map[string]func(setup)

func (c cases) run(t *testing.T, connect func(*testing.T) setup) {
	for name, test := range c {
		t.Run(name, func(t *testing.T) {
			s := connect(t)
			s.exec("DROP TABLE IF EXISTS orders", "CREATE TABLE orders (id int)")
			test(s)
		})
	}
}

var everyDatabase = cases{
	"a network error of the function's own is returned as it is": func(s setup) {
		_, own := net.Dial("unix", home+"/no-such-service")
		err := s.tx(s.Context(), quick(), func(tx session) error {
			check(order(tx))
			return own
		})
		if err != own { //nolint:errorlint // as it is
			s.Error(err)
		}
		s.expect(0)
	},
	"the database's refusal is returned": func(s setup) {
		s.expectReturned("nowhere", func(tx session) error { return errors.Join(order(tx), tx.exec("DELETE FROM nowhere")) })
		s.expect(0)
	},
	"a panic rolls back": func(s setup) {
		defer func() {
			if got := recover(); got != any(errOwn) {
				s.Errorf("recovered %v", got)
			}
			s.expect(0)
		}()
		_ = s.tx(s.Context(), nil, func(tx session) error {
			check(order(tx))
			panic(errOwn)
		})
	},
	"a cancellation before COMMIT is in no doubt": func(s setup) {
		ctx, cancel := context.WithCancel(s.Context())
		defer cancel()
		err := s.tx(ctx, nil, func(tx session) error {
			defer cancel()
			return order(tx)
		})
		if !errors.Is(err, context.Canceled) || unknown(err) {
			s.Error(err)
		}
		s.expect(0)
	},
	"a lost answer is repeated by no policy": func(s setup) {
		s.arm(dropAnswer)
		if err := quick().Run(s.Context(), func(ctx context.Context) error { return s.tx(ctx, quick(), order) }); !unknown(err) {
			s.Error(err)
		}
		s.expect(1)
	},
	"a function that commits is not repeated": func(s setup) {
		for _, after := range []error{nil, net.ErrClosed} {
			err := s.tx(s.Context(), quick(), func(tx session) error { return errors.Join(order(tx), tx.commit(), after) })
			if !unknown(err) || !strings.Contains(err.Error(), "by itself") {
				s.Error(err)
			}
			s.expect(1)
		}
	},
}

var everyServer = cases{
	"a connection lost before COMMIT is retried": func(s setup) {
		s.expectRetried("", func(tx session) error {
			check(order(tx))
			if first(tx) {
				s.relay.cut()
			}
			return order(tx)
		})
		s.expect(2)
	},
	"connections that died in the pool cost no attempt": func(s setup) {
		var nest func(depth int) error
		nest = func(depth int) error {
			if depth == 0 {
				return nil
			}
			return s.tx(s.Context(), nil, func(session) error { return nest(depth - 1) })
		}
		check(nest(6))
		s.relay.cut()
		if err := s.tx(s.Context(), rebound.MustParse("RETRY(1)"), order); err != nil {
			s.Error(err)
		}
		s.expect(1)
	},
	"silence after COMMIT ends in doubt when the caller leaves": func(s setup) {
		s.arm(silence)
		ctx, cancel := context.WithCancel(s.Context())
		go func() {
			defer cancel()
			for began := time.Now(); time.Since(began) < time.Minute && s.number("SELECT count(*) FROM orders") == 0; {
				time.Sleep(5 * time.Millisecond)
			}
		}()
		if err := s.tx(ctx, quick(), order); !unknown(err) || !errors.Is(err, context.Canceled) {
			s.Error(err)
		}
		s.expect(1)
	},
}

// expectBreakerOpens stops the server.
func (s setup) expectBreakerOpens() {
	s.server.stop(s.server.quit)
	p := rebound.MustParse("CB(50%, wait:1h)")
	var err error
	for range 50 {
		if err = s.tx(s.Context(), p, order); unknown(err) {
			s.Error(err)
		}
	}
	if !errors.Is(err, rebound.ErrOpen) {
		s.Errorf("the breaker is closed: %v", err)
	}
}

// expectRoomAwaited fills the server's connections, and frees them when the client has been turned away.
func (s setup) expectRoomAwaited(text string) {
	var held []func() error
	for range 200 {
		conn, err := s.admin.Conn(s.Context())
		if err != nil {
			break
		}
		held = append(held, conn.Close)
	}
	s.admin.SetMaxIdleConns(0)
	var heard string
	p := rebound.MustParse("DEADLINE(1m) > RETRY(forever, waitDuration:5ms) > CB(50%)", rebound.OnRetry(func(e rebound.Event) {
		heard += fmt.Sprintln(e.Err)
		for _, release := range held {
			_ = release()
		}
	}))
	if err := s.tx(s.Context(), p, func(session) error { return nil }); err != nil || !strings.Contains(heard, text) {
		s.Errorf("%v, after %s", err, heard)
	}
}
