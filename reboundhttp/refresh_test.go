package reboundhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

func bearer(token string) http.Header { return header("Authorization", "Bearer "+token) }

func renewTo(h http.Header) reboundhttp.Option {
	return reboundhttp.WithRefresh(func(context.Context, *http.Response) (http.Header, error) { return h, nil })
}

// door echoes the credentials in a header if they are good, after the delay that the path names.
func door(name string, good func(string) bool) roundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		delay, _ := time.ParseDuration(strings.TrimPrefix(req.URL.Path, "/"))
		time.Sleep(delay)
		resp := &http.Response{StatusCode: 401, Body: io.NopCloser(strings.NewReader("expired"))}
		if given := req.Header.Get(name); good(given) {
			resp.StatusCode, resp.Body = 200, io.NopCloser(strings.NewReader(given))
		}
		return resp, nil
	}
}

func isNew(credentials string) bool { return strings.HasSuffix(credentials, "new") }

func TestARefreshResendsAWriteOnceAndAtNoCost(t *testing.T) {
	for _, second := range []int{201, 401, 429} {
		for _, body := range []io.Reader{strings.NewReader("pay"), stream(strings.NewReader("pay"))} {
			server := scripted(t, reply{Status: 401}, reply{Status: second, Body: "second"})
			c := newClient(t, nil, "RETRY(1) > LIMIT(1/h, maxWait:0)", renewTo(bearer("new")))
			req := request(t, "POST", server.URL, body)
			req.Header = http.Header{"authorization": {"Bearer old"}}
			got, seen := c.do(req), server.Requests()
			if got.status != second || got.body != "second" || len(seen) != 2 || c.attempts() != 1 {
				t.Fatalf("%d: %v after %d requests", second, got, len(seen))
			}
			if fmt.Sprint(seen[1].Header["Authorization"], req.Header) != "[Bearer new] map[authorization:[Bearer old]]" || string(seen[1].Body) != "pay" {
				t.Error(seen[1], req.Header)
			}
		}
	}
}

func TestABodyThatCannotBeReplayedIsNotResentAfterARefresh(t *testing.T) {
	server := scripted(t, reply{Status: 401, Body: "expired"}, reply{})
	c := newClient(t, nil, quick, renewTo(bearer("new")), reboundhttp.WithReplayLimit(2))
	if got := c.do(request(t, "PUT", server.URL, stream(strings.NewReader("too long")))); got.body != "expired" || len(server.Requests()) != 1 {
		t.Error(got)
	}
	if c.get(server.URL); server.Requests()[1].Header.Get("Authorization") != "Bearer new" {
		t.Error("the next request did not have the renewed credentials")
	}
}

func TestCallersShareARefreshAndOneThatLeavesFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refreshes, valid atomic.Int32
		base := door("Authorization", func(given string) bool { return given == fmt.Sprint("Bearer ", valid.Load()) })
		c := newClient(t, base, quick, reboundhttp.WithRefresh(func(ctx context.Context, _ *http.Response) (http.Header, error) {
			time.Sleep(time.Second)
			return bearer(fmt.Sprint(refreshes.Add(1))), ctx.Err()
		}))
		for round := range int32(2) {
			valid.Store(round + 1)
			var callers sync.WaitGroup
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 100*ms)
				defer cancel()
				if got := c.do(request(t, "POST", "http://api.test", nil).WithContext(ctx)); !errors.Is(got.err, context.DeadlineExceeded) || reboundhttp.OutcomeUnknown(got.err) {
					t.Error(got)
				}
			})
			for i := range 200 { // some meet the 401 during the refresh, some after it, and some start after it
				time.Sleep(10 * ms)
				callers.Go(func() {
					if got := c.get(fmt.Sprintf("http://api.test/%ds", i%3)); got.status != 200 {
						t.Error(got)
					}
				})
			}
			if callers.Wait(); refreshes.Load() != round+1 {
				t.Errorf("%d refreshes after round %d", refreshes.Load(), round)
			}
		}
	})
}

func TestUsersNeverGetEachOthersCredentials(t *testing.T) {
	for _, name := range []string{"Authorization", "X-Session"} {
		synctest.Test(t, func(t *testing.T) {
			var refreshes atomic.Int32
			c := newClient(t, door(name, isNew), quick, reboundhttp.WithRefresh(func(_ context.Context, rejected *http.Response) (http.Header, error) {
				refreshes.Add(1)
				time.Sleep(time.Second)
				return header(name, rejected.Request.Header.Get(name)+" new"), nil
			}))
			var callers sync.WaitGroup
			for i := range 40 {
				callers.Go(func() {
					req, user := request(t, "GET", "http://api.test", nil), fmt.Sprint("user ", i%4)
					if req.Header.Set(name, user); c.do(req).body != user+" new" {
						t.Errorf("%s: %s got another's", name, user)
					}
				})
			}
			if callers.Wait(); refreshes.Load() != 4 {
				t.Errorf("%s: %d refreshes", name, refreshes.Load())
			}
		})
	}
}

func TestAFailedRefreshSaysSoAndIsTriedAgainByTheNextCall(t *testing.T) {
	revoked := errors.New("revoked")
	for want, fail := range map[string]func() error{
		"revoked":           func() error { return revoked },
		"panicked: no key":  func() error { panic("no key") },
		"deadline exceeded": func() error { time.Sleep(time.Hour); return nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			var refreshes atomic.Int32
			c := newClient(t, door("Authorization", isNew), quick+" > CB(minCalls:1)", reboundhttp.WithRefresh(func(context.Context, *http.Response) (http.Header, error) {
				if refreshes.Add(1) == 1 {
					return nil, fail()
				}
				return bearer("new"), nil
			}))
			err := ask(c).err
			status, _ := errors.AsType[*reboundhttp.StatusError](err)
			if !errors.Is(err, reboundhttp.ErrRefresh) || !strings.Contains(err.Error(), want) || status.StatusCode != 401 || reboundhttp.OutcomeUnknown(err) {
				t.Errorf("%s: %v", want, err)
			}
			if got := ask(c); got.status != 200 {
				t.Errorf("%s: %v", want, got)
			}
			time.Sleep(time.Hour)
		})
	}
}

func TestTimeoutLimitsTheWaitForARefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, door("Authorization", isNew), "TIMEOUT(1s) > "+quick, reboundhttp.WithRefresh(func(context.Context, *http.Response) (http.Header, error) {
			time.Sleep(1500 * ms)
			return bearer("new"), nil
		}))
		if got := ask(c); got.status != 200 || len(c.seen(rebound.EventTimeout)) != 1 {
			t.Error(got)
		}
	})
}

func TestARefreshMayUseTheSameClientAndDecline(t *testing.T) {
	var c *client
	c = newClient(t, door("Authorization", isNew), quick, reboundhttp.WithRefresh(func(ctx context.Context, rejected *http.Response) (http.Header, error) {
		why, _ := io.ReadAll(rejected.Body)
		if got := c.do(request(t, "POST", "http://model.test/token", nil).WithContext(ctx)); got.status != 401 || string(why) != "expired" {
			t.Error(got, why)
		}
		return nil, nil
	}))
	if got := ask(c); got.status != 401 || got.body != "expired" {
		t.Error(got)
	}
}

func TestARefreshThroughTheSameClientNeedsNoSlotOfItsWaitingCallers(t *testing.T) {
	for name, option := range map[string]reboundhttp.Option{
		"hosts":     reboundhttp.WithPaths(),
		"own keys":  reboundhttp.WithKey(func(*http.Request) string { return "" }),
		"endpoints": reboundhttp.WithEndpoints(endpoint{URL: "http://model.test"}),
	} {
		var c *client
		c = newClient(t, door("Authorization", isNew), "BULKHEAD(1)", reboundhttp.WithRefresh(func(ctx context.Context, _ *http.Response) (http.Header, error) {
			req := request(t, "POST", "http://model.test/token", nil).WithContext(ctx)
			req.Header = bearer("renew")
			return bearer("new"), c.do(req).err
		}), option)
		if got := ask(c); got.status != 200 {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestRenewedCredentialsFollowARedirectOnlyWithinTheirOrigin(t *testing.T) {
	other := scripted(t, reply{Status: 401})
	home := scripted(t, reply{Status: 401}, reply{Status: 302, Header: header("Location", "/next")}, reply{Status: 302, Header: header("Location", other.URL)})
	got := newClient(t, nil, quick, renewTo(header("X-Token", "new"))).get(home.URL)
	var seen []string
	for _, r := range append(home.Requests(), other.Requests()...) {
		seen = append(seen, r.Header.Get("X-Token"))
	}
	if got.status != 401 || strings.Join(seen, ",") != ",new,new," {
		t.Error(got, seen)
	}
}
