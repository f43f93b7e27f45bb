package extending_test

import (
	"bufio"
	"errors"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/extending"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// serve answers each label with the next reply, and with the last from then on. An empty reply hangs up.
func serve(t *testing.T, replies ...string) (address string, labels *atomic.Int32) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	labels = new(atomic.Int32)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = bufio.NewReader(conn).ReadString('\n')
			_, _ = conn.Write([]byte(replies[min(int(labels.Add(1)), len(replies))-1]))
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), labels
}

func TestABusyPrinterIsAskedAgainAndOpensNoBreaker(t *testing.T) {
	address, labels := serve(t, "BUSY\n", "BUSY\n", "OK 7\n")
	p := rebound.MustParse("RETRY(3, waitDuration:1ms) > CB(minCalls:1)")
	receipt, err := extending.Print(t.Context(), p, address, "parcel")
	if receipt != "OK 7\n" || err != nil || labels.Load() != 3 || p.For(address).BreakerState() != breaker.Closed {
		t.Errorf("%q, %v after %d labels", receipt, err, labels.Load())
	}
}

func TestALabelInDoubtIsNotSentAgain(t *testing.T) {
	address, labels := serve(t, "")
	_, err := extending.Print(t.Context(), rebound.MustParse("RETRY(3, waitDuration:1ms)"), address, "parcel")
	if !errors.Is(err, rebound.ErrOutcomeUnknown) || labels.Load() != 1 {
		t.Errorf("%v after %d labels", err, labels.Load())
	}
}

func TestCooldownRefusesAfterThrottlingAndOutlastsAnUpdate(t *testing.T) {
	busy, labels := serve(t, "BUSY\n")
	free, _ := serve(t, "OK 1\n")
	p, err := rebound.Parse("TIMEOUT(30s) > COOLDOWN(1h)", rebound.WithSteps(extending.Cooldown))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := extending.Print(t.Context(), p, busy, "first"); !errors.Is(err, extending.ErrBusy) {
		t.Fatal(err)
	}
	if err := p.Update("COOLDOWN(2h)"); err != nil {
		t.Fatal(err)
	}
	_, err = extending.Print(t.Context(), p, busy, "second")
	if !errors.Is(err, extending.ErrCooling) || !errors.Is(err, rebound.ErrRejected) || labels.Load() != 1 {
		t.Errorf("%v after %d labels", err, labels.Load())
	}
	if _, err := extending.Print(t.Context(), p, free, "third"); err != nil {
		t.Errorf("another printer: %v", err)
	}
}

func TestEachFileIsUnderSixtyLines(t *testing.T) {
	for _, name := range []string{"cooldown.go", "printer.go"} {
		if text, err := os.ReadFile(name); err != nil || strings.Count(string(text), "\n") >= 60 {
			t.Errorf("%s: %d lines, %v", name, strings.Count(string(text), "\n"), err)
		}
	}
}
