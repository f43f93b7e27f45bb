package reboundhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

type endpoint = reboundhttp.Endpoint

// slowly would take a minute for any retry that waited.
const slowly = "RETRY(3, waitDuration:1m)"

// refusing returns a base that cannot connect to the host down.test, as if nothing listened there, nor find lost.test.
func refusing() http.RoundTripper {
	return &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		switch address {
		case "down.test:80":
			return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("connection refused")}
		case "lost.test:80":
			return nil, &net.OpError{Op: "dial", Net: network, Err: &net.DNSError{Err: "no such host", IsNotFound: true}}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
}

func TestARequestIsTranslatedForEachEndpoint(t *testing.T) {
	first, replica, other := scripted(t, reply{Status: 503}), scripted(t, reply{Status: 503}), scripted(t)
	c := newClient(t, nil, slowly, reboundhttp.WithEndpoints(
		endpoint{URL: first.URL + "/v1/?key=first-secret"},
		endpoint{URL: replica.URL, Replica: true, Header: header("X-Zone", "b")},
		endpoint{URL: strings.Replace(other.URL, "//", "//user:pass@", 1) + "/open%20ai?version=2", Header: http.Header{"x-api-key": {"theirs"}}},
	))
	req := request(t, "PUT", first.URL+"/v1/a%2Fb?limit=5&key=first-secret", stream(strings.NewReader("content")))
	req.Header = header("Authorization", "first-secret", "Cookie", "first-secret", "X-Api-Key", "first-secret", "X-Zone", "first-secret", "Content-Type", "text/plain")
	before := fmt.Sprint(req.URL, req.Header)
	if got := c.do(req); got.status != 200 || fmt.Sprint(req.URL, req.Header) != before {
		t.Fatal(got, req)
	}
	for server, want := range map[*reboundtest.Server]string{
		first:   "/v1/a%2Fb?limit=5&key=first-secret content text/plain first-secret first-secret first-secret first-secret",
		replica: "/a%2Fb?limit=5 content text/plain first-secret first-secret first-secret b",
		other:   "/open%20ai/a%2Fb?limit=5&version=2 content text/plain Basic dXNlcjpwYXNz  theirs ",
	} {
		r := server.Requests()[0]
		h := r.Header.Get
		if got := strings.Join([]string{r.URL, string(r.Body), h("Content-Type"), h("Authorization"), h("Cookie"), h("X-Api-Key"), h("X-Zone")}, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for i, e := range c.seen(rebound.EventAttempt) {
		if want := []string{first.URL, replica.URL, other.URL}[i]; "http://"+e.Host != want || "http://"+e.Key.Path()[0] != want {
			t.Errorf("attempt %d is reported for %s", i+1, e.Host)
		}
	}
}

func TestOnlyARequestUnderTheFirstURLIsMoved(t *testing.T) {
	first, second := scripted(t, reply{Status: 503}), scripted(t)
	for path, want := range map[string]int{"/v1": 200, "/v1/x": 200, "/v10": 503, "/": 503, "/v1/../admin": 503, "/v1/%2e%2e/admin": 503} {
		c := newClient(t, nil, quick, reboundhttp.WithEndpoints(endpoint{URL: first.URL + "/v1"}, endpoint{URL: second.URL}))
		if got := c.get(first.URL + path); got.status != want {
			t.Errorf("%s: %v", path, got)
		}
	}
}

func TestTheRuleForWritesHoldsAcrossEndpoints(t *testing.T) {
	lost, throttled := reply{Fault: reboundtest.Reset}, reply{Status: 429, Header: header("Retry-After", "3600")}
	for _, c := range []struct {
		line           string
		first          reply
		keyed, replica bool
		want           string // the requests at each, and whether the outcome is unknown
	}{
		{quick, lost, false, true, "1 0 true"},
		{quick, reply{Status: 503}, false, true, "1 0 false"},
		{quick, lost, true, true, "1 1 false"},
		{quick, lost, true, false, "3 0 true"},
		{quick, reply{Status: 503}, true, false, "3 0 false"},
		{quick, throttled, true, false, "1 0 false"},
		{"RETRY(3, waitDuration:1ms, methods:POST)", throttled, true, false, "1 1 false"},
		{"RETRY(3, waitDuration:1ms, methods:POST)", lost, true, false, "3 0 true"},
		{"RETRY(3, waitDuration:1ms, status:409)", reply{Status: 409}, true, false, "3 0 false"},
		{quick, throttled, false, false, "1 1 false"},
		{"RETRY(3, status:503)", reply{Status: 429, Body: "insufficient_quota"}, false, false, "1 1 false"},
		{"RETRY(3, methods:POST)", lost, false, false, "1 1 false"},
		{"HEDGE(1ms, methods:POST)", reply{Fault: reboundtest.Stall}, true, false, "2 0 false"},
	} {
		first, second := scripted(t, c.first), scripted(t)
		if c.first.Fault == reboundtest.Stall {
			first.Script(c.first, reply{})
		}
		req := request(t, "POST", first.URL, strings.NewReader("pay"))
		if c.keyed {
			req.Header.Set("Idempotency-Key", "k")
		}
		got := newClient(t, nil, c.line, reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: second.URL, Replica: c.replica})).do(req)
		if sent := fmt.Sprint(len(first.Requests()), len(second.Requests()), reboundhttp.OutcomeUnknown(got.err)); sent != c.want {
			t.Errorf("%+v: %s, and %v", c, sent, got)
		}
	}
}

func TestAKeyDoesNotCoverAWriteAtAnEndpointThatNeverSawIt(t *testing.T) {
	second := scripted(t, reply{Fault: reboundtest.Reset})
	c := newClient(t, refusing(), quick, reboundhttp.WithIdempotencyKeys("down.test"), reboundhttp.WithEndpoints(endpoint{URL: "http://down.test"}, endpoint{URL: second.URL}))
	got := c.do(request(t, "POST", "http://down.test/pay", strings.NewReader("pay")))
	if seen := second.Requests(); !reboundhttp.OutcomeUnknown(got.err) || len(seen) != 1 || seen[0].Header.Get("Idempotency-Key") != "" {
		t.Error(got, seen)
	}
}

func TestAnEndpointThatCannotBeFoundOrIsForcedOpenIsPassedOver(t *testing.T) {
	second, third := scripted(t, reply{Body: "second"}), scripted(t, reply{Body: "third"})
	c := newClient(t, refusing(), slowly+" > CB(50%)", reboundhttp.WithEndpoints(endpoint{URL: "http://lost.test"}, endpoint{URL: second.URL}, endpoint{URL: third.URL}))
	c.policy.For(strings.TrimPrefix(second.URL, "http://")).ForceOpen()
	for range 10 {
		if got := c.do(request(t, "POST", "http://lost.test/", strings.NewReader("pay"))); got.body != "third" {
			t.Fatal(got)
		}
	}
	if state := c.policy.For("lost.test:80").BreakerState(); state == breaker.Closed {
		t.Error("its breaker is closed")
	}
}

func TestEndpointsOnOneHostOrUnderOwnKeysKeepTheirStateApart(t *testing.T) {
	s := scripted(t)
	for _, opt := range []reboundhttp.Option{reboundhttp.WithKey(nil), reboundhttp.WithKey(func(*http.Request) string { return "" })} {
		c := newClient(t, nil, "LIMIT(1/h, maxWait:0)", opt, reboundhttp.WithEndpoints(endpoint{URL: s.URL}, endpoint{URL: s.URL, Header: bearer("spare")}))
		if a, b, refused := c.get(s.URL), c.get(s.URL), c.get(s.URL); a.status != 200 || b.status != 200 || !errors.Is(refused.err, rebound.ErrRateLimited) {
			t.Error(a, b, refused)
		}
	}
}

func TestARedirectFromAnotherProviderTakesNoCredentialsAlong(t *testing.T) {
	storage := scripted(t, reply{Body: "file"})
	other := scripted(t, reply{Status: 307, Header: header("Location", "moved", "Set-Cookie", "theirs=1")}, reply{Status: 302, Header: header("Location", storage.URL)})
	c := newClient(t, refusing(), slowly, reboundhttp.WithEndpoints(endpoint{URL: "http://down.test"}, endpoint{URL: other.URL + "/api", Header: bearer("theirs")}))
	c.Jar, _ = cookiejar.New(nil)
	req := request(t, "GET", "http://down.test/files/a?folder=secret", nil)
	req.Header = header("X-Api-Key", "first-secret", "Authorization", "first-secret")
	if got := c.do(req); got.body != "file" || len(c.Jar.Cookies(req.URL)) > 0 {
		t.Fatal(got, c.Jar.Cookies(req.URL))
	}
	moved, stored := other.Requests()[1], storage.Requests()[0]
	if moved.URL != "/api/files/moved" || moved.Header.Get("Authorization") != "Bearer theirs" || strings.Contains(fmt.Sprint(moved.Header, stored.Header), "secret") || stored.Header.Get("Authorization") != "" {
		t.Error(moved, stored)
	}
}

func TestARedirectFromAReplicaStaysAmongReplicas(t *testing.T) {
	other := scripted(t)
	replica := scripted(t, reply{Status: 303, Header: header("Location", "/b/orders/7")}, reply{Status: 503}, reply{Body: "order"})
	c := newClient(t, refusing(), "RETRY(5, waitDuration:1ms)", reboundhttp.WithEndpoints(endpoint{URL: "http://down.test/a"}, endpoint{URL: replica.URL + "/b", Replica: true}, endpoint{URL: other.URL}))
	req := request(t, "POST", "http://down.test/a/orders", nil)
	req.Header = bearer("ours")
	got := c.do(req)
	if last := replica.Requests()[2]; got.body != "order" || last.URL != "/b/orders/7" || last.Header.Get("Authorization") != "Bearer ours" || len(other.Requests()) > 0 {
		t.Error(got, last)
	}
}

func TestRenewedCredentialsNeverReachAnotherProvider(t *testing.T) {
	other := scripted(t, reply{Status: 401})
	refresh := reboundhttp.WithRefresh(func(context.Context, *http.Response) (http.Header, error) { return bearer("first-secret"), nil })
	c := newClient(t, refusing(), "RETRY(2)", refresh, reboundhttp.WithEndpoints(endpoint{URL: "http://down.test"}, endpoint{URL: other.URL}))
	if got := c.get("http://down.test"); got.status != 401 || len(other.Requests()) != 1 {
		t.Error(got, other.Requests())
	}
}

func TestReplicasAreOneOriginAndARedirectGoesWhereItSays(t *testing.T) {
	var refreshes atomic.Int32
	var leader string
	replica := func(leads bool) string {
		url, _ := plain(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Authorization") != "Bearer 1":
				w.WriteHeader(http.StatusUnauthorized)
			case r.URL.Path == "/old":
				http.Redirect(w, r, "/new", http.StatusTemporaryRedirect)
			case !leads:
				http.Redirect(w, r, leader+r.URL.Path, http.StatusTemporaryRedirect)
			}
		})
		return url
	}
	leader = replica(true)
	refresh := reboundhttp.WithRefresh(func(_ context.Context, rejected *http.Response) (http.Header, error) {
		if "http://"+rejected.Request.URL.Host != leader {
			return nil, nil
		}
		return bearer(fmt.Sprint(refreshes.Add(1))), nil
	})
	c := newClient(t, nil, slowly, refresh, reboundhttp.WithSpread(), reboundhttp.WithEndpoints(endpoint{URL: leader}, endpoint{URL: replica(false), Replica: true}))
	for range 20 {
		if got := c.do(request(t, "POST", leader+"/old", strings.NewReader("pay"))); got.status != 200 || refreshes.Load() != 1 {
			t.Fatal(got, refreshes.Load())
		}
	}
}

func TestARedirectFailsOverUnderAHedgeToo(t *testing.T) {
	first, second := scripted(t, reply{Status: 302, Header: header("Location", "/new")}, reply{Status: 503}), scripted(t)
	c := newClient(t, nil, slowly+" > HEDGE(1m)", reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: second.URL, Replica: true}))
	if got := c.get(first.URL); got.status != 200 || second.Requests()[0].URL != "/new" {
		t.Error(got)
	}
}

func TestTheFirstsQueryIsInNoLocation(t *testing.T) {
	replica := scripted(t, reply{Status: 201, Header: header("Location", "/orders/7?a=b")})
	c := newClient(t, refusing(), slowly, reboundhttp.WithEndpoints(endpoint{URL: "http://down.test?key=secret"}, endpoint{URL: replica.URL, Replica: true}))
	resp, err := c.Do(request(t, "POST", "http://down.test/orders", nil))
	if err != nil || resp.Body.Close() != nil || resp.Header.Get("Location") != "http://down.test/orders/7?a=b" {
		t.Error(resp, err)
	}
}

func TestAnotherProvidersRedirectIntoASecondServiceTakesNoCredentials(t *testing.T) {
	files := scripted(t)
	other := scripted(t, reply{Status: 302, Header: header("Location", files.URL)})
	c := newClient(t, refusing(), slowly, reboundhttp.WithEndpoints(endpoint{URL: files.URL}), reboundhttp.WithEndpoints(endpoint{URL: "http://down.test"}, endpoint{URL: other.URL}))
	req := request(t, "GET", "http://down.test", nil)
	req.Header.Set("X-Api-Key", "secret")
	if got := c.do(req); got.status != 200 || files.Requests()[0].Header.Get("X-Api-Key") != "" {
		t.Error(got, files.Requests())
	}
}

func TestASparesExpiredKeyDoesNotEndTheCall(t *testing.T) {
	first, spare := scripted(t, reply{Status: 503}, reply{}), scripted(t, reply{Status: 401})
	if got := newClient(t, nil, quick, reboundhttp.WithEndpoints(endpoint{URL: first.URL}, endpoint{URL: spare.URL})).get(first.URL); got.status != 200 {
		t.Error(got)
	}
}

func TestADownloadGoesOnAtAReplicaWithTheSameVersionAlone(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789"), 2000)
	serving := func(tag string, content []byte) string {
		url, _ := plain(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", tag)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		})
		return url
	}
	first := scripted(t, reply{Header: header("ETag", `"1"`), Body: string(content), Fault: reboundtest.Truncate}, reply{Status: 503})
	c := newClient(t, nil, "RETRY(4, waitDuration:1ms)", reboundhttp.WithResume(), reboundhttp.WithEndpoints(endpoint{URL: first.URL},
		endpoint{URL: serving(`"1"`, bytes.Repeat([]byte("x"), len(content)))},
		endpoint{URL: serving(`"2"`, bytes.Repeat([]byte("y"), len(content))), Replica: true},
		endpoint{URL: serving(`"1"`, content), Replica: true}))
	if got := c.get(first.URL); got.body != string(content) {
		t.Error(len(got.body), got.err, got.bodyErr)
	}
}

func TestABadEndpointFailsEveryRequestAndIsNotQuoted(t *testing.T) {
	for want, given := range map[string][]endpoint{
		"no endpoint":                     nil,
		"endpoint 2 of 2 must start with": {{URL: "http://down.test"}, {URL: "secret:8080/v1"}},
	} {
		_, err := reboundhttp.NewTransport(refusing(), nil, reboundhttp.WithEndpoints(given...)).RoundTrip(request(t, "GET", "http://down.test", nil)) //nolint:bodyclose // there is none
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Error(err)
		}
	}
}

// plain serves HTTP/1.1 on loopback until stop is called.
func plain(t *testing.T, handler http.HandlerFunc) (url string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	stop = func() { _ = server.Close() }
	t.Cleanup(stop)
	return "http://" + listener.Addr().String(), stop
}

func TestOneReplicaIsKilledAndOneSlowed(t *testing.T) {
	t.Parallel()
	for _, spread := range []bool{false, true} {
		t.Run(fmt.Sprint("spread ", spread), func(t *testing.T) {
			t.Parallel()
			var slowed atomic.Bool
			var writes sync.Map
			replica := func(name string) http.HandlerFunc {
				return func(w http.ResponseWriter, r *http.Request) {
					id, _ := io.ReadAll(r.Body)
					if _, again := writes.LoadOrStore(string(id), true); again && r.Method == "POST" {
						t.Errorf("POST %s was sent twice", id)
					}
					if name == "b" && slowed.Load() {
						<-r.Context().Done()
					}
					time.Sleep(ms)
					_, _ = io.WriteString(w, name)
				}
			}
			// The first comes back on another port, since its own may have been taken, and the base dials that in its place.
			var current atomic.Pointer[url.URL]
			startFirst := func() (kill func()) {
				address, kill := plain(t, replica("a"))
				u, _ := url.Parse(address)
				current.Store(u)
				return kill
			}
			base := &http.Transport{MaxIdleConnsPerHost: 8, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				if address == "a.test:80" {
					u := current.Load()
					if u == nil {
						return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("connection refused")}
					}
					address = u.Host
				}
				return new(net.Dialer).DialContext(ctx, network, address)
			}}
			kill := startFirst()
			b, _ := plain(t, replica("b"))
			third, _ := plain(t, replica("c"))
			opts := []reboundhttp.Option{reboundhttp.WithEndpoints(endpoint{URL: "http://a.test"}, endpoint{URL: b, Replica: true}, endpoint{URL: third, Replica: true})}
			if spread {
				opts = append(opts, reboundhttp.WithSpread())
			}
			c := newClient(t, base, "TIMEOUT(1s) > RETRY(5) > CB(50%)", opts...)

			var next, doubtful atomic.Int32
			var callers sync.WaitGroup
			for range 8 {
				callers.Go(func() {
					for id := next.Add(1); id <= 600; id = next.Add(1) {
						if id == 200 {
							current.Store(nil)
							kill()
							slowed.Store(true)
						}
						if got := c.get("http://a.test/"); got.status != 200 {
							t.Errorf("a GET failed: %v", got)
						}
						got := c.do(request(t, "POST", "http://a.test/", strings.NewReader(strconv.Itoa(int(id)))))
						if reboundhttp.OutcomeUnknown(got.err) {
							doubtful.Add(1)
						} else if got.status != 200 {
							t.Errorf("a POST failed: %v", got)
						}
					}
				})
			}
			callers.Wait()
			t.Logf("%d of 600 POSTs ended in doubt", doubtful.Load())

			startFirst()
			for began := time.Now(); c.get("http://a.test/").body != "a"; time.Sleep(20 * ms) {
				if time.Since(began) > time.Minute {
					t.Fatal("the first replica was never used again")
				}
			}
		})
	}
}

func replicasAt(urls ...string) reboundhttp.Option {
	var all []endpoint
	for _, url := range urls {
		all = append(all, endpoint{URL: url, Replica: true})
	}
	return reboundhttp.WithEndpoints(all...)
}

func TestACallGoesOnPastItsAttemptsWhileItReachesNoServer(t *testing.T) {
	for line, want := range map[string]string{
		slowly:                               "200 6 1",
		"TIMEOUT(1m) > RETRY(2) > CB(50%)":   "200 6 1",
		"RETRY(2) > RETRY(2) > BULKHEAD(1)":  "200 6 1",
		"RETRY(2) > HEDGE(1m, methods:POST)": "200 6 1",
		"RETRY(1)":                           "0 1 0",
		"CB":                                 "0 1 0",
	} {
		for _, method := range []string{"GET", "POST"} {
			first, healthy := refusingURL(t), scripted(t)
			c := newClient(t, refusing(), line, replicasAt(first, refusingURL(t), "http://lost.test", refusingURL(t), refusingURL(t), healthy.URL))
			got := c.do(request(t, method, first, strings.NewReader("pay")))
			if seen := fmt.Sprint(got.status, c.attempts(), len(healthy.Requests())); seen != want {
				t.Errorf("%s under %s: %s, and %v", method, line, seen, got)
			}
		}
	}
}

func TestACallThatGoesOnTriesEachEndpointOnce(t *testing.T) {
	first, forced := refusingURL(t), scripted(t)
	c := newClient(t, nil, "RETRY(2) > CB", replicasAt(first, refusingURL(t), refusingURL(t), forced.URL, refusingURL(t)))
	c.policy.For(strings.TrimPrefix(forced.URL, "http://")).ForceOpen()
	got := c.do(request(t, "POST", first, strings.NewReader("pay")))
	if got.err == nil || reboundhttp.OutcomeUnknown(got.err) || c.attempts() != 4 || len(forced.Requests()) != 0 {
		t.Error(got, c.attempts())
	}
}

func TestNoMoreServersSeeARequestThanRetryAllows(t *testing.T) {
	for _, failure := range []reply{{Status: 503}, {Status: 503, Header: header("Rebound-Refused", "true")}, {Status: 429}, {Fault: reboundtest.Reset}} {
		for _, method := range []string{"GET", "POST"} {
			server := scripted(t, failure)
			req := request(t, method, server.URL, strings.NewReader("harmful"))
			req.Header.Set("Idempotency-Key", "k")
			newClient(t, nil, quick, replicasAt(server.URL, server.URL, server.URL, server.URL, server.URL)).do(req)
			if sent := len(server.Requests()); sent != 3 {
				t.Errorf("%s, %+v: sent %d times", method, failure, sent)
			}
		}
	}
}

func TestAReadThatBringsItsServerDownGoesNoFurther(t *testing.T) {
	var victim *httptest.Server
	victim = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/fatal" {
			_ = victim.Listener.Close()
			panic(http.ErrAbortHandler)
		}
	}))
	defer victim.Close()
	first, spared := refusingURL(t), scripted(t)
	c := newClient(t, nil, "RETRY(2)", replicasAt(first, victim.URL, spared.URL))
	c.get(victim.URL) // which leaves a connection, so that net/http dials again when that drops
	if got := c.get(first + "/fatal"); got.err == nil || len(spared.Requests()) != 0 {
		t.Error(got, spared.Requests())
	}
}

func TestTheLastAttemptGoesToTheEndpointThatHasFailedLeast(t *testing.T) {
	failing, healthy := scripted(t, reply{Status: 503}), scripted(t)
	c := newClient(t, nil, slowly, replicasAt(failing.URL, failing.URL, failing.URL, failing.URL, healthy.URL))
	c.get(failing.URL) // nothing is known of them yet
	c.get(failing.URL)
	for i := range 10 {
		if got := c.get(failing.URL); got.status != 200 {
			t.Errorf("call %d: %v", i+3, got)
		}
	}
}

func TestACredentialInTheQueryReachesNoOtherProvider(t *testing.T) {
	for _, c := range []struct{ query, firsts, others, want string }{
		{"q=1&key=secret", "", "", ""},
		{"API_Key=secret", "", "", ""},
		{"access%5Ftoken=secret", "", "", ""},
		{"X-Amz-Signature=secret", "", "", ""},
		{"secret_key=secret", "", "", ""},
		{"privateKey=secret", "", "", ""},
		{"Authorization=secret", "", "", ""},
		{"user=a&pwd=secret", "", "", ""},
		{"JSESSIONID=secret", "", "", ""},
		{"key=secret&token=secret", "key=secret", "", ""},
		{"q=1&key=secret", "key=secret", "", "/?q=1"},
		{"q=1&key=secret", "", "key=theirs", "/?q=1&key=theirs"},
		{"sortKey=a&max_tokens=1&q=key", "", "", "/?sortKey=a&max_tokens=1&q=key"},
	} {
		first, other := scripted(t, reply{Status: 503}), scripted(t)
		newClient(t, nil, quick, reboundhttp.WithEndpoints(endpoint{URL: first.URL + "?" + c.firsts}, endpoint{URL: other.URL + "?" + c.others})).get(first.URL + "/?" + c.query)
		var seen string
		for _, r := range other.Requests() {
			seen += r.URL
		}
		if seen != c.want {
			t.Errorf("%+v: the other provider saw %q", c, seen)
		}
	}
	first, replica := scripted(t, reply{Status: 503}), scripted(t)
	if got := newClient(t, nil, quick, replicasAt(first.URL, replica.URL)).get(first.URL + "/?key=secret"); got.status != 200 {
		t.Error(got)
	}
}
