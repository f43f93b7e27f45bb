package main

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	serveIfAsked()
	m.Run()
}

func TestBothServersAnswer(t *testing.T) {
	for _, policy := range []string{"", guard} {
		r, err := measure(t.Context(), settings{Hashes: 10, Policy: policy}, time.Minute, func(_ context.Context, call func()) {
			for range 5 {
				call()
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		if r.offered != 5 || r.refused != 0 || len(r.latencies) == 0 {
			t.Errorf("under %q, %d were offered, %d refused and %d served", policy, r.offered, r.refused, len(r.latencies))
		}
	}
}

func TestItPrintsARowForEachRun(t *testing.T) {
	var out strings.Builder
	if err := compare(t.Context(), &out, 5*time.Millisecond, 700*time.Millisecond); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"\npeak ", "\nno guard ", "\n" + guard} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestWorkOutOfRangeIsRefused(t *testing.T) {
	for _, work := range []time.Duration{0, time.Second} {
		if err := compare(t.Context(), io.Discard, work, time.Second); err == nil || !strings.Contains(err.Error(), "-work") {
			t.Errorf("for %v, got %v", work, err)
		}
	}
}
