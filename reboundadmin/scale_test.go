package reboundadmin_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundadmin"
)

const manyKeys = 100_000

func heapInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAFloodOfKeysLeavesMemoryBounded(t *testing.T) {
	a := newAdmin(t)
	p, before := a.policy("p", "TIMEOUT(1m)"), heapInUse() // it keeps no state of its own
	for i := range manyKeys / 5 {
		_ = run(p.For(strconv.Itoa(i)), 1, fail)
	}
	if grown := heapInUse() - before; grown > 3<<20 {
		t.Errorf("the heap grew by %d KiB", grown>>10)
	}
	runtime.KeepAlive(p)
}

func TestAmongManyKeysTheWorstAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = manyKeys / 5 // BenchmarkReport has them all
		a := newAdmin(t)
		p := a.policy("p", touchy)
		for i := range keys - 3 {
			_ = run(p.For(strconv.Itoa(i)), 1, succeed)
		}
		_ = getter(p)("http://down1.test", "http://down1.test", "http://down2.test", "http://down2.test", "http://fine.test")
		got := a.report().Policies[0]
		expect(t, [...]int{len(got.Keys), got.MoreKeys, got.MoreTroubled}, [...]int{50, keys - 50, 0})
		expectIn(t, got.Reasons, "2 of 20000 keys are failing")
		for i, host := range []string{"down1.test:80", "down2.test:80", "fine.test:80"} {
			expect(t, got.Keys[i].Host, host)
		}
		expect(t, got.Keys[0].Rates.FailedAttempts, 2) // though it came when every series was taken

		last := p.For("777").Snapshot()[0].Key.String()
		expect(t, a.find(last).Policies[0].Keys[0].Key, last)
	})
}

func TestTheAnswerIsBoundedAndItsRoomGoesToTrouble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		for i := range 220 {
			p := rebound.MustParse(touchy, rebound.WithName(strconv.Itoa(i)))
			a.Add(p)
			for key := range 4 {
				_ = run(p.For(strconv.Itoa(key)), 1, succeed)
			}
			if i >= 100 {
				_ = run(p.For("bad"), 2, fail)
			}
		}
		r, rows, failing := a.report(), 0, 0
		for _, p := range r.Policies {
			rows += len(p.Keys)
			if p.Keys[0].Health == reboundadmin.Failing {
				failing++
			}
		}
		expect(t, [...]int{len(r.Policies), r.MorePolicies, rows, failing}, [...]int{200, 20, 500, 120})
	})
}

func TestReadersShareAReportThatIsSlowToMake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		a.policy("p", "CB")
		var reads atomic.Int32
		a.AddUnused(func() map[string]string {
			reads.Add(1)
			time.Sleep(100 * time.Millisecond)
			return nil
		})
		var readers sync.WaitGroup
		began := time.Now()
		for i := range 20 {
			readers.Go(func() {
				for ; time.Since(began) < time.Minute; time.Sleep(time.Second) {
					a.json([]string{"", "p"}[i/19])
				}
			})
		}
		readers.Wait()
		if busy := time.Duration(reads.Load()-1) * 100 * time.Millisecond; busy > time.Second+time.Since(began)/20 {
			t.Errorf("it was busy for %v", busy)
		}
		a.report()
		a.force("open", "p", "")
		expect(t, states(a.report()), "p forced open[forced]")
	})
}

func TestCountingAllocatesNothing(t *testing.T) {
	for name, fn := range map[string]func(context.Context) error{"success": succeed, "failure": fail} {
		for _, line := range []string{"TIMEOUT(1m)", touchy} {
			allocs := func(p *rebound.Policy) float64 {
				var keyed []*rebound.Policy
				for i := range 2000 { // more than have series
					keyed = append(keyed, p.For(strconv.Itoa(i)))
					_ = run(keyed[i], 3, fn)
				}
				next := 0
				return testing.AllocsPerRun(len(keyed)-1, func() { _ = run(keyed[next], 1, fn); next++ })
			}
			synctest.Test(t, func(t *testing.T) {
				without := allocs(rebound.MustParse(line, rebound.WithObserver(func(context.Context, rebound.Event) {})))
				if with := allocs(newAdmin(t).policy("p", line)); with != without {
					t.Errorf("%s under %s: %v allocations, and %v without the admin", name, line, with, without)
				}
			})
		}
	}
}

func TestNoCountIsLostWhileKeysComeAndGoAndAreReadAndForced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		p := a.policy("p", "CB", rebound.WithMaxKeys(600))
		var all sync.WaitGroup
		for worker := range 4 {
			all.Go(func() {
				for i := range 1000 {
					_ = run(p.For(fmt.Sprint(worker%2, i)), 1, succeed)
				}
			})
		}
		all.Go(func() {
			for range 10 {
				for _, row := range a.report().Policies[0].Keys {
					a.force("closed", "p", row.Key)
					break
				}
			}
		})
		all.Wait()
		expect(t, a.report().Policies[0].Rates.Calls, 4000)
		a.force("open", "p", "")
		expect(t, errors.Is(run(p.For("new"), 1, succeed), rebound.ErrOpen), true)
	})
}

// BenchmarkCall is a call that succeeds, under a key, with no observer, an empty one and the admin's.
func BenchmarkCall(b *testing.B) {
	for _, c := range []struct {
		name   string
		option rebound.Option
	}{{"none", nil}, {"empty", rebound.WithObserver(func(context.Context, rebound.Event) {})}, {"admin", reboundadmin.New().Option()}} {
		b.Run(c.name, func(b *testing.B) {
			p := rebound.MustParse("RETRY(3) > CB(50%)", c.option).For("api.example.com:443")
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					_ = p.Run(context.Background(), succeed)
				}
			})
		})
	}
}

// BenchmarkReport reads 100,000 keys, of which one in a hundred is open.
func BenchmarkReport(b *testing.B) {
	a := newAdmin(b)
	p := a.policy("p", "CB(50%, minCalls:2, window:2, wait:1h)")
	for i := range manyKeys {
		if i%100 == 0 {
			_ = run(p.For(strconv.Itoa(i)), 2, fail)
		}
		_ = run(p.For(strconv.Itoa(i)), 1, succeed)
	}
	b.ReportAllocs()
	for b.Loop() {
		a.Add() // which outdates the latest report
		b.ReportMetric(float64(len(a.json(""))), "B/answer")
	}
}
