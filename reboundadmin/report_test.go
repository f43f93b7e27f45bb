package reboundadmin_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundhttp"
)

func TestTroubleComesFirstAndSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		a.policy("quiet", touchy)
		_ = run(a.policy("fine", touchy), 5, succeed)
		_ = getter(a.policy("partly", touchy))("http://a.test", "https://down.test", "https://down.test", "http://a.test", "http://a.test")
		_ = getter(a.policy("wholly", touchy))("https://down.test", "https://down.test")
		time.Sleep(10 * time.Second)

		r := a.report()
		expect(t, states(r), "wholly failing, > down.test:443 open, partly degraded, > down.test:443 open, > a.test:80 ok, quiet idle, fine ok")
		expect(t, r.Summary, "Failing: wholly (down.test:443 is open). Degraded: partly (down.test:443 is open).")
		host := r.Policies[1].Keys[0]
		expectIn(t, host.Reasons, "the last failure was HTTP 503")
		expect(t, host.Steps[0].Text, "open, probes in 20s")
		expect(t, host.Steps[0].ReopensAt.Sub(r.At), 20*time.Second)
		expect(t, len(r.Policies[1].Steps), 0) // its own breaker is closed, and has nothing to do
		expect(t, r.Changes[0].Host, "down.test:443")

		time.Sleep(time.Hour)
		expect(t, a.report().Health, reboundadmin.OK) // they are half-open only because no call has come
	})
}

func TestRatesAreThoseOfTheLastMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		p := a.policy("p", "RETRY(2, waitDuration:0)")
		traffic := func(seconds, good, bad int) reboundadmin.Policy {
			for range seconds {
				_, _ = run(p, good, succeed), run(p, bad, fail)
				time.Sleep(time.Second)
			}
			return a.report().Policies[0]
		}
		expect(t, traffic(3, 10, 0).Rates.Calls, 10) // it has not been up for a minute
		now := traffic(397, 8, 2)
		r := now.Rates
		expect(t, [...]float64{r.Calls, r.FailedCalls, r.Attempts, r.FailedAttempts, r.Retries}, [...]float64{10, 2, 12, 4, 2})
		expect(t, [...][3]int{r.History[0], r.History[59]}, [...][3]int{{40, 20, 0}, {40, 20, 0}})
		expect(t, now.Health, reboundadmin.Degraded)
		expect(t, traffic(15, 0, 10).State, "failing")
		expect(t, traffic(15, 10, 0).State, "recovered")
		expect(t, traffic(60, 10, 0).State, "ok")
		idle := traffic(310, 0, 0)
		expect(t, idle.State, "idle")
		expect(t, slices.Equal(idle.Rates.History, make([][3]int, 60)), true)
	})
}

func TestAReplicaThatIsDownShowsThoughNoCallFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		get := getter(a.policy("p", "RETRY(2)"), reboundhttp.WithEndpoints(reboundhttp.Endpoint{URL: "http://down.test"}, reboundhttp.Endpoint{URL: "http://b.test", Replica: true}))
		expect(t, get("http://down.test", "http://down.test"), nil)
		r := a.report()
		expect(t, states(r), "p degraded, > down.test:80 failing, > b.test:80 ok")
		expect(t, r.Policies[0].Rates.FailedCalls, 0)
	})
}

func TestLimitsQueuesAndBudgetsAreShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		p := a.policy("p", "RETRY(2, budget:10%) > LIMIT(100/min) > BULKHEAD(2, queue:5, maxWait:1m)")
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() { _ = run(p, 1, func(context.Context) error { time.Sleep(time.Second); return nil }) })
		}
		synctest.Wait()
		got := a.report().Policies[0]
		expect(t, got.State, "queueing")
		expectIn(t, got.Steps, "100/min, 95 left, 0 queued", "2 of 2 running, 3 queued", "20 of 20 left")
		callers.Wait()

		_ = run(a.policy("strict", "LIMIT(1/h, maxWait:0)"), 5, succeed)
		got = a.report().Policies[0]
		expectIn(t, got, "strict", "LIMIT is refusing most calls", "1/h, 0 left")
		expect(t, got.Rates.Refusals, 4)
	})
}

func TestShadowsFaultsAndForcingAreMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		_ = run(a.policy("trial", "LIMIT(1/h, maxWait:0, shadow:true)"), 3, succeed)
		_ = run(a.policy("drill", "FAULT(100%)"), 1, succeed)
		a.policy("switched", "CB(force:open)")
		a.policy("pinned", "CB").For("k").ForceClosed()
		r := a.report()
		expect(t, states(r), "drill failing[injected], switched forced open[forced], trial ok[shadow], pinned idle[forced], >  forced closed[forced]")
		expectIn(t, r.Policies[0].Reasons, "last with an injected fault")
		expectIn(t, r.Policies[2].Reasons, "a shadow reported 2 refusals")
		expect(t, r.Policies[2].Rates.Refusals, 0)
	})
}

func TestOneBadClientIsNotAServerThatIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		guard := must(reboundhttp.Middleware(a.policy("p", touchy), reboundhttp.LimitBy(func(r *http.Request) string { return r.URL.Path })))
		server := guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/sk-secret" {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}))
		for _, path := range append(slices.Repeat([]string{"/good"}, 9), "/sk-secret", "/sk-secret", "/sk-secret") {
			server.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", path, nil))
		}
		got := a.report().Policies[0]
		expect(t, got.Health, reboundadmin.Degraded)
		expect(t, got.Steps[0].Text, "open for 1 client")
		expect(t, strings.Contains(a.json(""), "sk-secret"), false)
	})
}

func TestFailuresAreNamedByTheirKind(t *testing.T) {
	for want, err := range map[string]error{
		"an error":            errDown,
		"a timeout":           context.DeadlineExceeded,
		"no connection":       &net.OpError{Op: "dial", Err: errDown},
		"a broken connection": &net.OpError{Op: "read", Err: errDown},
		"a failed DNS lookup": &net.OpError{Op: "dial", Err: &net.DNSError{}},
		"":                    context.Canceled,
	} {
		a := newAdmin(t)
		_ = run(a.policy("p", "CB"), 1, func(context.Context) error { return fmt.Errorf("wrapped: %w", err) })
		expect(t, a.report().Policies[0].Rates.LastFailure, want)
	}
}

func TestNoKeyOrErrorTextIsShown(t *testing.T) {
	const secret = "sk-dummy"
	a := newAdmin(t)
	p := a.policy("p", touchy)
	_ = run(p.For(secret).For(secret+strings.Repeat("x", 500)), 3, func(context.Context) error { return errors.New(secret) })
	byKey := reboundhttp.WithKey(func(*http.Request) string { return secret + ":443" })
	url := "https://" + secret + ":" + secret + "@down.test/" + secret + "?" + secret
	_ = getter(p, byKey, reboundhttp.WithPaths())(url, url, url)
	_ = getter(p, byKey, reboundhttp.WithEndpoints(reboundhttp.Endpoint{URL: "https://down.test"}))(url, url, url)
	_ = getter(p.For(secret))(url, url, url)
	_ = getter(a.policy("stateless", "TIMEOUT(1m)"), byKey)(url)

	all := a.json("") + a.force("open", "p", secret) + a.force("open", secret, "") + a.force("open", secret, secret) + a.force(secret, "p", "")
	if strings.Contains(all, secret) {
		t.Error(all)
	}
	expect(t, len(a.find(secret).Policies), 0) // or a key could be guessed letter by letter
	expectIn(t, all, `"host":"down.test:443","under":"`)
}

func TestPoliciesWithOneNameOrNoneKeepTheirOwnRates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		option := a.Option()
		var sourced []*rebound.Policy
		for _, name := range []string{"same", "same", "", ""} {
			sourced = append(sourced, rebound.MustParse("CB", rebound.WithName(name), option))
		}
		a.Add(sourced[0], sourced[0], nil)
		a.AddSource(func() []*rebound.Policy { return sourced })
		hidden := rebound.MustParse("CB", rebound.WithName("same"), option)
		a.Add(rebound.MustParse("CB", rebound.WithName("same"), reboundadmin.New().Option()))
		for range 120 { // and nobody looks
			for i, p := range append(slices.Clone(sourced), hidden) {
				_ = run(p, i+1, succeed)
			}
			time.Sleep(time.Second)
		}
		got := map[string]string{}
		for _, p := range a.report().Policies {
			if got[p.Name] = p.NoRates; p.Rates != nil {
				got[p.Name] = fmt.Sprint(p.Rates.Calls)
			}
		}
		expect(t, fmt.Sprint(got), "map[same#1:1 same#2:It has no rates, because it was not given the admin's Option. same#3:2 unnamed#1:3 unnamed#2:4]")
		expect(t, a.force("open", "same#3", ""), "200 forced open: same#3")
		expect(t, a.force("open", "unnamed", ""), "200 forced open: unnamed#1; forced open: unnamed#2")
		expect(t, run(sourced[0], 1, succeed), nil)
		expect(t, errors.Is(run(sourced[1], 1, succeed), rebound.ErrOpen), true)
	})
}

func TestAPolicyUnderAKeyShowsAndForcesOnlyThat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		p := rebound.MustParse(touchy, a.Option())
		a.Add(p.For("eu"))
		expect(t, states(a.report()), "unnamed ok")
		_, _ = run(p.For("eu"), 2, succeed), run(p.For("us"), 5, fail)
		expect(t, a.report().Policies[0].Rates.Calls, 2)
		a.force("open", "unnamed", "")
		expect(t, states(a.report()), "unnamed forced open[forced]")
		expect(t, run(p, 1, succeed), nil)
	})
}

func TestProfilesAreListedWithoutBeingUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "rebound.yaml")
		write := func(text string) { expect(t, os.WriteFile(path, []byte(text), 0o600), nil) }
		write("Asked: CB\nrouted: {match: [/a/], pipeline: CB}\nspare: RETRY(2)")
		a, profiles := newAdmin(t), must(config.Load(path))
		a.AddSource(profiles.InUse)
		a.AddUnused(profiles.Unused)
		routes := must(profiles.Routes(a.Option()))
		_ = run(routes.Match("GET", "h", "/a/b"), 3, succeed)
		for range 5 { // a holder for each call, and none is left by the time anyone looks
			_ = run(must(profiles.Policy("asked", a.Option())), 1, succeed)
		}
		runtime.GC()
		r := a.report()
		expect(t, states(r), "Asked ok, routed ok")
		expect(t, [...]float64{r.Policies[0].Rates.Calls, r.Policies[1].Rates.Calls}, [...]float64{5, 3})
		expect(t, fmt.Sprint(r.Unused), "[{spare RETRY(2)}]")
		expect(t, a.force("open", "spare", ""), "409 spare is not in use, so it has no breaker to force")
		expect(t, a.force("closed", "routed", ""), "200 forced closed: routed")

		holders := []*rebound.Policy{must(profiles.Policy("asked", a.Option())), must(profiles.Policy("asked", a.Option()))}
		a.Add(holders...)
		write("Asked: CB(60%)")
		expect(t, profiles.Reload(), nil)
		r = a.report()
		expect(t, states(r), "Asked ok")
		expect(t, len(r.Unused), 0)
		expect(t, fmt.Sprint(a.changes()), "[the policy became CB(60%) x1 +0]")
	})
}

func TestRepeatsDoNotPushOutHowTheTroubleBegan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t)
		p := a.policy("p", touchy)
		_ = run(p, 2, fail)
		for range 100 {
			time.Sleep(31 * time.Second)
			_ = run(p, 5, fail)
		}
		for i := range 100 {
			_ = run(p.For(fmt.Sprint(i)), 2, fail)
		}
		const opened = "the breaker opened x1 +"
		expect(t, strings.Join(a.changes(), "|"), opened+"97|"+opened+"0|"+opened+"0|a probe failed, so the breaker stays open x100 +0|"+opened+"0")
	})
}

func TestAStoreThatIsLostIsShownUntilItIsBack(t *testing.T) {
	a := newAdmin(t)
	p := a.policy("p", "LIMIT(5/s)")
	reporter := p.Engine().(interface {
		Report(context.Context, rebound.Event)
	})
	reporter.Report(t.Context(), rebound.Event{Kind: rebound.EventStoreDown, Line: "LIMIT(5/s)", Err: errors.New("redis://:sk-dummy@host")})
	expectIn(t, a.report().Policies[0].Reasons, "LIMIT(5/s) has lost its store")
	expect(t, strings.Contains(a.json(""), "sk-dummy"), false)
	reporter.Report(t.Context(), rebound.Event{Kind: rebound.EventStoreUp, Line: "LIMIT(5/s)"})
	expect(t, a.report().Health, reboundadmin.OK)
}
