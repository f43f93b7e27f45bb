package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
)

func TestMain(m *testing.M) {
	if os.Getenv("REPLICA_OF") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestTheReplicasGetOneLimitBetweenThem(t *testing.T) {
	var out strings.Builder
	if err := fleet(&out); redistest.Skippable(err) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	var a, b int
	_, counts, _ := strings.Cut(out.String(), "\n")
	if _, err := fmt.Sscanf(counts, "A replica got %d\nA replica got %d\n", &a, &b); err != nil || a+b != 100 {
		t.Error(out.String(), err)
	}
}
