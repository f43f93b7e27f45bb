package config_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/reboundhttp"
)

var errBoom = errors.New("boom")

func Example() {
	profiles, err := config.LoadBytes([]byte("search: {timeout: 2s, maxAttempts: 2}"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(profiles.Policy("search"))
	// Output: TIMEOUT(2s) > RETRY(2) <nil>
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func tempFile(t *testing.T, text string) string {
	return write(t, filepath.Join(t.TempDir(), "rebound.yaml"), text)
}

// attempts returns how many attempts a call that always fails makes.
func attempts(ctx context.Context, p *rebound.Policy) (n int) {
	_ = p.Run(ctx, func(context.Context) error { n++; return errBoom })
	return n
}

func TestTheModeDecidesWhatTheBreakerCounts(t *testing.T) {
	text := string(must(os.ReadFile("testdata/rebound.yaml")))
	for mode, want := range map[string]string{"RETRY_FIRST": "[3 2 0 0 0 0 0]", "CB_FIRST": "[3 3 3 3 3 0 0]"} {
		synctest.Test(t, func(t *testing.T) {
			profiles := must(config.LoadBytes([]byte(strings.Replace(text, "mode: RETRY_FIRST", "mode: "+mode, 1))))
			var got []int
			for range 7 {
				got = append(got, attempts(t.Context(), must(profiles.Policy("production"))))
			}
			if fmt.Sprint(got) != want || fmt.Sprint(profiles.Names()) != "[production aggressive search]" {
				t.Errorf("%s: attempts %v in %v", mode, got, profiles.Names())
			}
		})
	}
}

func TestLoadErrors(t *testing.T) {
	if _, err := config.Load(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	_, err := config.LoadFS(fstest.MapFS{"p.yaml": {Data: []byte("a:\n  timeout: 600")}}, "p.yaml")
	if e, ok := errors.AsType[*config.Error](err); !ok || e.File != "p.yaml" || e.Line != 2 || e.Column != 12 {
		t.Error(err)
	}
	if _, err := must(config.LoadBytes([]byte("search: CB"))).Policy("serach"); err == nil || !strings.Contains(err.Error(), "did you mean search?") {
		t.Error(err)
	}
}

func TestOneNameIsOneStateWithOptionsApart(t *testing.T) {
	path := tempFile(t, "Orders: CB(minCalls:1)")
	profiles := must(config.Load(path))
	var seen []string
	observed := must(profiles.Policy("orders", rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		seen = append(seen, fmt.Sprint(e.Policy, " ", e.Kind, " ", len(profiles.Names()))) // hooks may use the profiles
	})))
	attempts(t.Context(), must(profiles.Policy("ORDERS")))
	write(t, path, "Orders: CB(minCalls:2)")
	check(t, profiles.Reload())
	if attempts(t.Context(), observed) != 0 || fmt.Sprint(seen) != "[Orders update 1 Orders refusal 1 Orders call 1]" {
		t.Error(seen)
	}
}

func TestAskingAgainCostsNoLastingMemory(t *testing.T) {
	profiles := must(config.LoadBytes([]byte("a: CB")))
	heapAfter := func(rounds int) int64 {
		for range rounds {
			for range 2000 {
				must(profiles.Policy("a", rebound.WithObserver(func(context.Context, rebound.Event) {})))
			}
			runtime.GC()
		}
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if before, after := heapAfter(5), heapAfter(50); after-before > 400<<10 {
		t.Errorf("the heap grew by %d bytes", after-before)
	}
	runtime.KeepAlive(profiles)
}

const interval = 10 * time.Second

func TestWatchFollowsRenamesAndSwappedLinksWithinOneInterval(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making a symbolic link needs a privilege")
	}
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "rebound.yaml")
		swap := func(n int) { // as the kubelet updates a ConfigMap
			version := fmt.Sprint("..v", n)
			check(t, os.Mkdir(filepath.Join(dir, version), 0o700))
			write(t, filepath.Join(dir, version, "rebound.yaml"), fmt.Sprintf("a: RETRY(%d)", n))
			check(t, os.Symlink(version, filepath.Join(dir, "..new")))
			check(t, os.Rename(filepath.Join(dir, "..new"), filepath.Join(dir, "..data")))
		}
		rename := func(n int) { check(t, os.Rename(write(t, path+".tmp", fmt.Sprintf("a: RETRY(%d)", n)), path)) }
		swap(1)
		check(t, os.Symlink("..data/rebound.yaml", path))
		t.Chdir(dir)
		profiles := must(config.Load("rebound.yaml"))
		t.Chdir(t.TempDir())
		p := must(profiles.Policy("a"))
		go profiles.Watch(t.Context(), interval)
		for i, change := range []func(int){swap, swap, rename, rename} {
			synctest.Wait() // the worst moment: just after a read
			change(i + 2)
			time.Sleep(interval)
			if synctest.Wait(); p.String() != fmt.Sprintf("RETRY(%d)", i+2) {
				t.Errorf("after change %d: %s", i+1, p)
			}
		}
	})
}

func TestWatchDoesNotApplyAFileCaughtMidSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempFile(t, "a: RETRY(1)")
		profiles := must(config.Load(path, config.OnError(func(err error) { t.Error(err) })))
		var lines []string
		p := must(profiles.Policy("a", rebound.WithObserver(func(_ context.Context, e rebound.Event) { lines = append(lines, e.Line) })))
		go profiles.Watch(t.Context(), interval)
		time.Sleep(interval - 140*time.Millisecond)
		for _, part := range []string{"", "a: RETRY(2)", "a: RETRY(2) > C", "a: RETRY(2) > CB"} {
			write(t, path, part)
			time.Sleep(90 * time.Millisecond)
		}
		time.Sleep(interval)
		if synctest.Wait(); len(lines) != 1 || p.String() != "RETRY(2) > CB" {
			t.Error(lines)
		}
	})
}

func TestABadFileChangesNothingAndIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempFile(t, "a: RETRY(1)\nb: CB")
		reported := make(chan error, 100)
		profiles := must(config.Load(path, config.OnError(func(err error) { reported <- err })))
		a := must(profiles.Policy("a"))
		must(profiles.Policy("b"))
		go profiles.Watch(t.Context(), 0)
		for want, spoil := range map[string]func(){
			"rebound.yaml": func() { check(t, os.Remove(path)) },
			"empty":        func() { write(t, path, "") },
			"yaml:3:7":     func() { write(t, path, "a: RETRY(2)\nb: CB\nc: CB(0)") },
			"in use":       func() { write(t, path, "a: RETRY(2)") },
			"1 MiB":        func() { write(t, path, "a: RETRY(2)\nb: CB\n"+strings.Repeat("\n", 1<<20)) },
		} {
			synctest.Wait()
			spoil()
			time.Sleep(5 * interval)
			if len(reported) != 1 || !strings.Contains((<-reported).Error(), want) || profiles.Reload() == nil || a.String() != "RETRY(1)" {
				t.Fatalf("%s: %v, with %s", want, profiles.Reload(), a)
			}
		}
		write(t, path, "a: RETRY(2)\nb: CB")
		if time.Sleep(2 * interval); a.String() != "RETRY(2)" {
			t.Error("watching did not go on")
		}
	})
}

func TestAReloadDoesNotRefillALimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempFile(t, "a: {limit: 1/min}")
		profiles := must(config.Load(path))
		p, began := must(profiles.Policy("a")), time.Now()
		for i, text := range []string{"a: {limit: 1/min}", "a: {limit: 1/min, timeout: 1s}", "a: {limit: 1/s}"} {
			want := []time.Duration{0, time.Minute, 61 * time.Second}[i]
			write(t, path, text)
			check(t, profiles.Reload())
			if attempts(t.Context(), p); time.Since(began) != want {
				t.Errorf("%s: admitted at %v", text, time.Since(began))
			}
		}
	})
}

func TestAReloadCannotGiveAServerARetry(t *testing.T) {
	path := tempFile(t, "a: CB\nserver: LIMIT(1/s)")
	profiles := must(config.Load(path))
	a := must(profiles.Policy("a"))
	must(reboundhttp.Middleware(must(profiles.Policy("server"))))
	write(t, path, "a: CB(60%)\nserver: RETRY(2)")
	if err := profiles.Reload(); err == nil || !strings.Contains(err.Error(), ":2:9: RETRY cannot guard a server") || a.String() != "CB" {
		t.Error(err, a)
	}
}

func TestWithNoHookErrorsGoToTheDefaultLogger(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	synctest.Test(t, func(t *testing.T) {
		path := tempFile(t, "a: CB")
		profiles := must(config.Load(path))
		write(t, path, "a: CB(0.5)")
		ctx, cancel := context.WithTimeout(t.Context(), interval)
		defer cancel()
		profiles.Watch(ctx, time.Second)
	})
	if !strings.Contains(logged.String(), "rebound.yaml:1:7") {
		t.Error(&logged)
	}
}

func TestEditsUnderLoadFailNoCallAndKeepABreakerOpen(t *testing.T) {
	text := func(maxAttempts, threshold int) string {
		return fmt.Sprintf("a:\n  maxAttempts: %d\n  waitDuration: 0\n  circuitBreaker: {failureRateThreshold: %d, minCalls: 10, wait: 1h}", maxAttempts, threshold)
	}
	path := tempFile(t, text(2, 90))
	profiles := must(config.Load(path, config.OnError(func(error) {})))
	p := must(profiles.Policy("a"))
	for range 5 {
		attempts(t.Context(), p.For("down"))
	}
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	var calls atomic.Int64
	wg.Go(func() { profiles.Watch(ctx, time.Millisecond) })
	for range 4 {
		wg.Go(func() {
			for ; ctx.Err() == nil; runtime.Gosched() {
				if err := p.Run(t.Context(), func(context.Context) error { calls.Add(1); return nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for i := 0; i < 60 || calls.Load() < 1000; i++ {
		maxAttempts, threshold := 2+i%3, 10+i%2*80
		write(t, path, text(maxAttempts, threshold))
		check(t, profiles.Reload())
		fresh := p.For(fmt.Sprint(i))
		made := attempts(t.Context(), fresh)
		for range 10 {
			_ = fresh.Run(t.Context(), func(context.Context) error { return nil })
		}
		if made != maxAttempts || (fresh.BreakerState() == breaker.Open) != (threshold == 10) || p.For("down").BreakerState() != breaker.Open {
			t.Errorf("under %s: %d attempts, and %v", p, made, fresh.BreakerState())
		}
	}
	stop()
	wg.Wait()
}

// A fullStore refuses every call.
type fullStore struct {
	driver.Store
	name string
}

func (s fullStore) Limiter(string) driver.Limiter                         { return s }
func (fullStore) Reserve(context.Context, driver.Reservation) driver.Turn { return driver.Turn{} }

func TestASharedProfileNeedsAStoreAndKeepsIt(t *testing.T) {
	path := tempFile(t, "a: LIMIT(5/s, shared:x)\nb: LIMIT(5/s)")
	profiles := must(config.Load(path))
	if _, err := profiles.Policy("a"); err == nil || !strings.Contains(err.Error(), "needs a store") {
		t.Error(err)
	}
	must(profiles.Policy("a", rebound.WithStore(fullStore{name: "first"})))
	if _, err := profiles.Policy("a", rebound.WithStore(fullStore{name: "second"})); err == nil || attempts(t.Context(), must(profiles.Policy("a"))) != 0 {
		t.Error("the first store does not serve every caller")
	}
	must(profiles.Policy("b"))
	write(t, path, "a: LIMIT(9/s)\nb: LIMIT(5/s, shared:y)")
	if err := profiles.Reload(); err == nil || !strings.Contains(err.Error(), ":2:4: LIMIT's shared:y needs a store") {
		t.Error(err)
	}
}

func TestOneHoldersCapOnKeysIsItsOwn(t *testing.T) {
	profiles, _ := config.LoadBytes([]byte("a: LIMIT(1/h, maxWait:0)"))
	roomy, _ := profiles.Policy("a")
	if _, err := profiles.Policy("a", rebound.WithMaxKeys(1)); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"x", "y", "z"} {
		if err := roomy.For(key).Run(t.Context(), context.Context.Err); err != nil {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestForcingThroughOneHolderIsHeardByAll(t *testing.T) {
	profiles, _ := config.LoadBytes([]byte("a: CB"))
	var heard []rebound.Event
	first, _ := profiles.Policy("a", rebound.WithObserver(func(_ context.Context, e rebound.Event) { heard = append(heard, e) }))
	second, _ := profiles.Policy("a", rebound.WithName("second"))
	second.ForceOpen()
	if len(heard) != 1 || heard[0].Kind != rebound.EventBreakerChange || heard[0].Policy != first.Name() {
		t.Errorf("%+v", heard)
	}
}

type shut struct{ driver.Gate }

func (shut) Enter(context.Context, driver.Call) (driver.Ticket, driver.Notice, error) {
	return driver.Ticket{}, nil, io.EOF
}

func TestAProfileMayNameAStepOfOnesOwn(t *testing.T) {
	step := driver.Step{Name: "SHUT", New: func(driver.Args, driver.Gate) driver.Gate { return shut{} }}
	profiles, err := config.LoadBytes([]byte("a: RETRY(2) > SHUT"), config.WithSteps(step))
	if err != nil {
		t.Fatal(err)
	}
	p, _ := profiles.Policy("a")
	if err := p.Run(t.Context(), context.Context.Err); !errors.Is(err, io.EOF) || !errors.Is(err, rebound.ErrRejected) {
		t.Error(err)
	}
}
