package ratelimit_test

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAFloodOfKeysStaysInBoundsAndFreesNobody(t *testing.T) {
	keys := 10_000_000
	if testing.Short() {
		keys /= 10
	}
	before := heap()
	// A key of the flood is full again after a minute, and the client after ten hours.
	k := must(ratelimit.NewKeyed(ratelimit.Config{Limit: 1, Per: time.Minute, Burst: 600}))
	k.AllowN("client", start, 600)
	gained, shared := 0, 0
	const over = 30 * time.Minute
	for i := range keys {
		now := start.Add(over / time.Duration(keys) * time.Duration(i))
		if k.Take(strconv.Itoa(i), now, 1).Overflow {
			shared++
		}
		if i%1000 == 0 && k.AllowN("client", now, 1) {
			gained++
		}
		if i == 99_998 {
			if each := (heap() - before) / 100_000; each > 48 {
				t.Errorf("%d bytes a key", each)
			}
		}
	}
	if grew := heap() - before; grew > 4e6 || gained != 29 || !testing.Short() && (shared == 0 || keys-shared < 1_000_000) {
		t.Errorf("the heap grew by %d; the client gained %d calls; %d keys shared", grew, gained, shared)
	} else {
		t.Logf("the heap grew by %d", grew)
	}
	runtime.KeepAlive(k)
}

func TestKeysPastTheCapShareALimiterUntilThereIsRoom(t *testing.T) {
	for _, a := range algorithms {
		k := must(ratelimit.NewKeyed(ratelimit.Config{Algorithm: a, Limit: 1, MaxKeys: 2}))
		for i, want := range []bool{true, true, true, false} {
			if d := k.Take(strconv.Itoa(i), start, 1); d.OK != want || d.Overflow != (i > 1) {
				t.Errorf("%v, key %d: %+v", a, i, d)
			}
		}
		if d := k.Take("late", start.Add(sec), 1); !d.OK || d.Overflow {
			t.Errorf("%v: %+v", a, d)
		}
	}
}
