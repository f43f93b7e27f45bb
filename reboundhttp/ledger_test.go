package reboundhttp_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

var (
	ledgerCalls = flag.Int("ledger.calls", 3000, "the calls that the ledger test makes")
	ledgerSeed  = flag.Uint64("ledger.seed", 1, "the ledger test's seed")
)

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// An account is what the ledger knows of one call.
type account struct {
	sync.Mutex
	rng      *rand.Rand
	keys     map[string]bool
	refresh  bool // its client takes a 401 for word that nothing was done
	arrivals int
	writes   int
	disowned int // the writes that the server then said it had not made
	story    []string
}

type connKey struct{}

// A ledger carries out a write or not, once for each key, and then answers as it pleases.
type ledger []account

func (l ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(r.URL.Path[1:])
	answer, hangUp := l[id].receive(r)
	if hangUp {
		_ = r.Context().Value(connKey{}).(net.Conn).Close()
	}
	answer.ServeHTTP(w, r)
}

func (a *account) receive(r *http.Request) (answer reply, hangUp bool) {
	a.Lock()
	defer a.Unlock()
	key := r.Header.Get("Idempotency-Key")
	acts := r.Method == "POST" && !a.keys[key] && a.rng.IntN(3) > 0
	answer.Status = pick(a.rng, 200, 200, 201, 301, 302, 303, 307, 308, 400, 401, 404, 408, 409, 425, 429, 500, 502, 503, 504, 529)
	answer.Fault = pick(a.rng, 0, 0, 0, 0, 0, 0, reboundtest.Reset, reboundtest.Reset, reboundtest.Stall, reboundtest.StallBody, reboundtest.Truncate)
	answer.Header = header("Location", r.URL.Path, pick(a.rng, "A", "A", "A", "A", "X-Should-Retry", "Rebound-Refused"), "true")
	if answer.Status == 200 {
		answer.Header.Set(pick(a.rng, "Content-Type", "Content-Type", "B"), "text/event-stream")
		answer.Header.Set("ETag", `"1"`)
		answer.Body = pick(a.rng, "data: paid\n\n", "data: paid\n\n", ": wait\n\n", overloaded, "data: {\"error\": {\"code\": 429}}\n\n")
	}
	hangUp = a.rng.IntN(300) == 0
	heard := !hangUp && answer.Fault != reboundtest.Reset && answer.Fault != reboundtest.Stall
	a.arrivals++
	a.story = append(a.story, fmt.Sprintf("%s key %.4s acts %v: %d %v %v", r.Method, key, acts, answer.Status, answer.Fault, answer.Header))
	if !acts {
		return answer, hangUp
	}
	a.writes++
	a.keys[key] = key != ""
	if heard && (saysNotDone(answer.Status, answer.Header) || answer.Status == 307 || answer.Status == 308 || answer.Status == 409 && key != "" ||
		answer.Status == 401 && a.refresh) {
		a.disowned++
	}
	return answer, hangUp
}

func saysNotDone(status int, h http.Header) bool {
	return status == 425 || status == 429 || status >= 400 && h.Get("Rebound-Refused") != ""
}

func randomPolicy(rng *rand.Rand) (line string, resendsPOST bool) {
	methods := pick(rng, "", "", "", "", "", ", methods:POST")
	retry := fmt.Sprintf("RETRY(%d, waitDuration:1ms%s%s)", 1+rng.IntN(4), pick(rng, "", ", status:5xx", ", status:4xx|5xx", ", budget:10%"), methods)
	line = pick(rng, "TIMEOUT(40ms) > ", "DEADLINE(80ms) > ", "DEADLINE(80ms) > TIMEOUT(20ms) > ") +
		pick(rng, retry, retry, retry, "RETRY(2, waitDuration:0s) > "+retry, "CB(minCalls:2) > "+retry, "LIMIT(1000/s)") +
		pick(rng, "", "", " > CB(minCalls:1)", " > LIMIT(2/h, maxWait:0)", " > BULKHEAD(1)", " > HEDGE(5ms)")
	return line, methods != ""
}

// A payment is one call, made in a random way.
type payment struct {
	how     string
	allowed bool // a policy said that a POST may be sent twice
	status  int
	notDone bool // the response says that the write was not made
	err     error
}

type route struct {
	name        string
	base        http.RoundTripper
	url, viaURL string
	deadURL     string
}

func (p *payment) make(t *testing.T, rng *rand.Rand, id int, via route, refresh bool) {
	line, allowed := randomPolicy(rng)
	keys, outer, proxy := pick(rng, "no", "no", "added", "own"), rng.IntN(2) == 0, ""
	target := via.url + "/" + strconv.Itoa(id)
	var opts []reboundhttp.Option
	if keys == "added" {
		opts = append(opts, addKeys)
	}
	if rng.IntN(2) == 0 {
		opts = append(opts, reboundhttp.WithEventStreams(), reboundhttp.WithResume())
	}
	if refresh {
		failure := pick(rng, nil, nil, io.ErrClosedPipe)
		opts = append(opts, reboundhttp.WithRefresh(func(context.Context, *http.Response) (http.Header, error) { return bearer("new"), failure }))
	}
	if rng.IntN(4) == 0 {
		var also bool
		proxy, also = randomPolicy(rng)
		proxy += pick(rng, "", " with keys")
		target, allowed = via.viaURL+"/"+strconv.Itoa(id), allowed || also
	}
	if proxy == "" && rng.IntN(2) == 0 { // one that is no replica gets no key, so the ledger takes its write for another
		endpoints := []endpoint{{URL: via.url}}
		for range rng.IntN(4) { // these can use up the attempts
			endpoints = append(endpoints, endpoint{URL: via.deadURL, Replica: rng.IntN(2) == 0})
		}
		endpoints = append(endpoints, endpoint{URL: via.url, Replica: rng.IntN(2) == 0}, endpoint{URL: via.url, Transport: pick(rng, nil, via.base)})
		opts = append(opts, reboundhttp.WithEndpoints(endpoints...))
		if rng.IntN(2) == 0 {
			opts = append(opts, reboundhttp.WithSpread())
		}
	}
	streamed := rng.IntN(4) == 0
	text := pick(rng, "", "pay 10", "pay 10")
	p.how, p.allowed = fmt.Sprintf("%s, %s, %s keys, outer %v, proxy %q, %d options", via.name, line, keys, outer, proxy, len(opts)), allowed
	client := &http.Client{Transport: reboundhttp.NewTransport(via.base, rebound.MustParse(line), opts...)}
	send := func(ctx context.Context) error {
		var body io.Reader = strings.NewReader(text)
		if streamed {
			body = stream(body)
		}
		req := request(t, "POST", target, body).WithContext(ctx)
		req.Header.Set("Proxy-Policy", proxy)
		if keys == "own" { // as an SDK makes one, for each call
			req.Header.Set("Idempotency-Key", strconv.Itoa(rebound.Attempt(ctx)))
		}
		p.status, p.notDone = 0, false
		client.CheckRedirect = func(_ *http.Request, hops []*http.Request) error {
			if len(hops) > 5 {
				return http.ErrUseLastResponse
			}
			return nil
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if _, err = io.Copy(io.Discard, resp.Body); err != nil {
			return err
		}
		p.status, p.notDone = resp.StatusCode, saysNotDone(resp.StatusCode, resp.Header)
		if p.notDone && outer {
			return errors.New("try later")
		}
		return nil
	}
	if outer {
		p.err = rebound.MustParse(pick(rng, quick, "TIMEOUT(30ms) > "+quick)).Run(t.Context(), send)
	} else {
		p.err = send(t.Context())
	}
}

// serveOver returns a server and its client for a protocol.
func serveOver(protocol string, handler http.Handler) (*httptest.Server, *http.Transport) {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	switch protocol {
	case "h2":
		s.EnableHTTP2 = true
		s.StartTLS()
	case "h2c":
		s.Config.Protocols = &h2c
		s.Start()
		return s, &http.Transport{Protocols: &h2c}
	default:
		s.Start()
	}
	base := s.Client().Transport.(*http.Transport)
	base.MaxIdleConnsPerHost = 64
	return s, base
}

func proxyTo(upstream string, base http.RoundTripper) http.HandlerFunc {
	target, _ := url.Parse(upstream)
	return func(w http.ResponseWriter, r *http.Request) {
		var opts []reboundhttp.Option
		line, keyed := strings.CutSuffix(r.Header.Get("Proxy-Policy"), " with keys")
		if keyed {
			opts = append(opts, addKeys)
		}
		proxy := httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport: reboundhttp.NewTransport(base, rebound.MustParse(line), opts...),
			ErrorLog:  log.New(io.Discard, "", 0),
		}
		proxy.ServeHTTP(w, r)
	}
}

func TestNoWriteIsMadeTwiceOrDenied(t *testing.T) {
	books, payments := make(ledger, *ledgerCalls), make([]payment, *ledgerCalls)
	for id := range books {
		books[id].rng, books[id].keys = rand.New(rand.NewPCG(*ledgerSeed, uint64(2*id))), map[string]bool{}
		books[id].refresh = id%3 == 0
	}
	var routes []route
	var servers []*httptest.Server
	for _, protocol := range []string{"h1", "h2", "h2c"} {
		server, base := serveOver(protocol, books)
		proxy, _ := serveOver(protocol, proxyTo(server.URL, base))
		routes, servers = append(routes, route{protocol, base, server.URL, proxy.URL, refusingURL(t)}), append(servers, proxy, server)
	}
	var next atomic.Int64
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			for id := int(next.Add(1)) - 1; id < len(books); id = int(next.Add(1)) - 1 {
				rng := rand.New(rand.NewPCG(*ledgerSeed, uint64(2*id+1)))
				payments[id].make(t, rng, id, pick(rng, routes...), books[id].refresh)
			}
		})
	}
	callers.Wait()
	for _, s := range servers {
		s.CloseClientConnections()
		s.Close()
	}

	var written, resent, unknown int
	for id := range books {
		a, p := &books[id], &payments[id]
		a.Lock()
		standing, inDoubt := a.writes-a.disowned, errors.Is(p.err, rebound.ErrOutcomeUnknown)
		var fault string
		switch {
		case errors.Is(p.err, rebound.ErrRejected) && a.arrivals > 0:
			fault = "said not to have been called"
		case standing > 1 && !p.allowed:
			fault = "made twice"
		case standing > 0 && p.notDone:
			fault = "said not to have been made"
		case standing > 0 && p.err != nil && !inDoubt:
			fault = "not reported as unknown"
		}
		if fault != "" {
			t.Errorf("call %d was %s (%s): %d, %v\n%s", id, fault, p.how, p.status, p.err, strings.Join(a.story, "\n"))
		}
		written += min(a.writes, 1)
		resent += min(max(a.arrivals-1, 0), 1)
		a.Unlock()
		if inDoubt {
			unknown++
		}
	}
	t.Logf("of %d calls, %d were carried out, %d arrived more than once, and %d were reported as unknown", len(books), written, resent, unknown)
	if least := len(books) / 50; min(written, resent, unknown) < least {
		t.Errorf("too few calls of some kind: %d carried out, %d resent, %d unknown", written, resent, unknown)
	}
}
