package rebound_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

func TestKeysAreNamesForStateOfTheirOwn(t *testing.T) {
	p := rebound.MustParse("CB(minCalls:1)")
	paths := [][]string{nil, {""}, {"a"}, {"a", "b"}, {"a/b"}, {"a%sb"}, {"a", ""}, {"a/b", "%p", "c"}}
	at := func(path []string) *rebound.Policy {
		q := p
		for _, key := range path {
			q = q.For(key)
		}
		return q
	}
	for _, path := range paths {
		wantIs(t, at(path).Run(t.Context(), fail), errBoom)
		wantIs(t, at(path).Run(t.Context(), fail), rebound.ErrOpen)
	}
	for _, path := range paths {
		if !slices.ContainsFunc(p.Breakers(), func(b rebound.BreakerStatus) bool { return slices.Equal(b.Key.Path(), path) }) {
			t.Errorf("%q is not listed", path)
		}
	}
	if got := p.For("a").Breakers(); len(got) != 3 {
		t.Errorf("beneath a: %v", got)
	}
}

func TestAKeyPrintsAsAHash(t *testing.T) {
	inBubble(t, "RETRY(1)", func(t *testing.T, r *rig) {
		_ = r.For("sk-secret").For("sk-secret").Run(t.Context(), succeed)
		e := r.seen(rebound.EventAttempt)[0]
		encoded, _ := json.Marshal(e)
		if text := fmt.Sprintf("%v %+v %#v %s", e, e, e, encoded); strings.Contains(text, "secret") || len(e.Key.String()) != 8 {
			t.Error(text)
		}
	})
}

func TestForcingReachesEveryKeyBeneathPresentAndFuture(t *testing.T) {
	inBubble(t, "CB(minCalls:1)", func(t *testing.T, r *rig) {
		eu, ctx := r.For("eu"), t.Context()
		_ = eu.For("old").Run(ctx, succeed)
		eu.ForceOpen()
		time.Sleep(time.Hour)
		wantState(t, eu.For("unseen"), breaker.ForcedOpen)
		for _, q := range []*rebound.Policy{eu, eu.For("old"), eu.For("new").For("deeper")} {
			wantIs(t, q.Run(ctx, succeed), rebound.ErrOpen)
		}
		wantIs(t, r.For("europe").Run(ctx, succeed), nil)
		wantIs(t, r.run(succeed), nil)

		eu.For("new").ResetBreaker()
		wantIs(t, eu.For("new").For("later").Run(ctx, succeed), nil)
		wantIs(t, eu.For("old").Run(ctx, succeed), rebound.ErrOpen)

		r.ForceClosed()
		r.update("RETRY(1)")
		r.update("CB(minCalls:1)")
		for range 3 {
			wantIs(t, eu.For("old").Run(ctx, fail), errBoom)
		}
		r.ResetBreaker()
		_ = eu.For("old").Run(ctx, fail)
		wantState(t, eu.For("old"), breaker.Open)
	})
}

func TestIdleKeysMakeRoomButAnOpenBreakerStays(t *testing.T) {
	inBubble(t, "CB(minCalls:1, wait:1h)", func(t *testing.T, r *rig) {
		ctx := t.Context()
		go func() { _ = r.For("busy").Run(ctx, hang) }()
		synctest.Wait()
		for i := range 8 {
			_ = r.For("idle"+strconv.Itoa(i)).Run(ctx, succeed)
		}
		time.Sleep(30 * time.Minute)
		_ = r.For("down").Run(ctx, fail)
		time.Sleep(31 * time.Minute)
		for i := range 8 {
			_ = r.For("new"+strconv.Itoa(i)).Run(ctx, fail)
			wantState(t, r.For("new"+strconv.Itoa(i)), breaker.Open)
		}
		r.wantCount(rebound.EventKeyOverflow, 0)

		for i := range 100 { // past the cap: no breaker
			wantIs(t, r.For("extra"+strconv.Itoa(i%3)).Run(ctx, fail), errBoom)
		}
		r.wantCount(rebound.EventKeyOverflow, 1)
		wantIs(t, r.For("down").Run(ctx, succeed), rebound.ErrOpen)
		if len(r.Breakers()) != 11 || len(r.For("busy").Breakers()) != 1 {
			t.Error(r.Breakers())
		}
		r.ForceOpen()
		wantIs(t, r.For("extra0").Run(ctx, succeed), rebound.ErrOpen)
	}, rebound.WithMaxKeys(10))
}

func TestKeysPastTheCapShareOneBudget(t *testing.T) {
	inBubble(t, "RETRY(9, waitDuration:0, budget:10%, reserve:2)", func(t *testing.T, r *rig) {
		for i, attempts := range []int{3, 3, 1, 1} {
			wantGaveUp(t, r.For(strconv.Itoa(i)).Run(t.Context(), fail), attempts, rebound.ReasonBudget)
		}
	}, rebound.WithMaxKeys(1))
}
