package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/e2e/drivers"
)

// A verdict is what a client makes of one answer or error.
type verdict struct {
	retried bool
	wait    time.Duration // before the retry
	unknown bool          // the call ends with the mark of an unknown outcome
}

const (
	agreementPolicy = "RETRY(2, waitDuration:1ms, maxWait:1m)"
	javaScript      = "fetch axios node-fetch2 node-fetch3"
	noon            = "Date: Sun, 01 Mar 2026 12:00:00 GMT\n"
)

var (
	final   = verdict{}
	retried = after(time.Millisecond)
	inDoubt = verdict{unknown: true}
)

func after(wait time.Duration) verdict { return verdict{retried: true, wait: wait} }

// A row is something that can happen to a request, and the verdict of every client.
type row struct {
	method string // GET if empty
	peer   peer
	want   verdict
	// differs names the clients that give otherwise. docs/generate.md lists each such difference.
	differs   string
	otherwise verdict
}

var headerRows = []row{
	{peer: answers(503, "Retry-After: 7"), want: after(7 * time.Second)},
	{peer: answers(503, "Retry-After: 007"), want: after(7 * time.Second)},
	{peer: answers(503, "Retry-After: 1.5"), want: after(1500 * time.Millisecond)},
	{peer: answers(503, "Retry-After: .5"), want: after(500 * time.Millisecond)},
	{peer: answers(503, "Retry-After: 0"), want: retried},
	{peer: answers(503, "Retry-After: 60"), want: after(time.Minute)},
	{peer: answers(503, "Retry-After: 7\nRetry-After: 9"), want: after(7 * time.Second)},
	{peer: answers(503, "Retry-After: 7, 9"), want: after(7 * time.Second)},
	{peer: answers(503, noon+"Retry-After: Sun, 01 Mar 2026 12:00:09 GMT"), want: after(9 * time.Second)},
	{peer: answers(503, noon+"Retry-After: Sunday, 01-Mar-26 12:00:09 GMT"), want: after(9 * time.Second)},
	{peer: answers(503, noon+"Retry-After: Sun Mar  1 12:00:09 2026"), want: after(9 * time.Second)},
	{peer: answers(503, "Date: Sun Mar  1 12:00:00 2026\nRetry-After: Sun, 01 Mar 2026 12:00:09 GMT"), want: after(9 * time.Second)},
	{peer: answers(503, noon+"Retry-After: Sun, 01 Mar 2026 11:00:00 GMT"), want: retried},
	{peer: answers(503, "Retry-After: Sun, 01 Mar 2020 12:00:09 GMT"), want: retried},
	{peer: answers(503, "Retry-After: Fri, 31 Dec 9999 23:59:59 GMT"), want: final},
	{peer: answers(503, "Retry-After: 61"), want: final},
	{peer: answers(503, "Retry-After: "+strings.Repeat("9", 400)), want: final},
	{peer: answers(503, "Retry-After: "), want: retried},
	{peer: answers(503, "Retry-After: -5"), want: retried},
	{peer: answers(503, "Retry-After: +5"), want: retried},
	{peer: answers(503, "Retry-After: 1e1"), want: retried},
	{peer: answers(503, "Retry-After: 0x10"), want: retried},
	{peer: answers(503, "Retry-After: 1.2.3"), want: retried},
	{peer: answers(503, "Retry-After: 5s"), want: retried},
	{peer: answers(503, "Retry-After: Infinity"), want: retried},
	{peer: answers(503, "Retry-After: in 2099 GMT"), want: retried},
	{peer: answers(503, noon+"Retry-After: Sun, 01 Mar 2026 12:00:09 PST"), want: retried},

	{peer: answers(429, "retry-after-ms: 1250.5\nRetry-After: 7"), want: after(1250500 * time.Microsecond)},
	{peer: answers(429, "retry-after-ms: 0\nRetry-After: 7"), want: retried},
	{peer: answers(429, "retry-after-ms: soon\nRetry-After: 7"), want: after(7 * time.Second)},
	{peer: answers(429, "x-ms-retry-after-ms: 1500"), want: after(1500 * time.Millisecond)},
	{peer: answers(503, "x-amz-retry-after: 1500"), want: after(1500 * time.Millisecond)},
	{peer: answers(503, "x-amz-retry-after: 61000"), want: final},
	{peer: answers(400, "x-amz-retry-after: 1500"), want: after(1500 * time.Millisecond)},
	{peer: answers(400, "x-acs-retry-after: 1500"), want: after(1500 * time.Millisecond)},
	{peer: answers(400, "Retry-After: 2"), want: final},
	{peer: answers(403, "Retry-After: 2"), want: after(2 * time.Second)},
	{peer: answers(403, "Retry-After: junk"), want: final},
	{peer: answers(404, "Retry-After: 2"), want: final},
	{method: "POST", peer: answers(429, "Retry-After: 2"), want: after(2 * time.Second)},
	{method: "POST", peer: answers(503, "Retry-After: 2"), want: final},
	{method: "POST", peer: answers(403, "Retry-After: 2"), want: final},
	{method: "POST", peer: answers(400, "x-amz-retry-after: 1500"), want: final},

	{peer: answers(500, "X-Should-Retry: true"), want: retried},
	{peer: answers(409, "Stripe-Should-Retry: TRUE"), want: retried},
	{peer: answers(200, "X-Should-Retry: true"), want: final},
	{peer: answers(503, "X-Should-Retry: false"), want: final},
	{peer: answers(503, "X-Should-Retry: true\nStripe-Should-Retry: false"), want: final},
	{peer: answers(503, "X-Should-Retry: perhaps"), want: retried},
	{method: "POST", peer: answers(500, "X-Should-Retry: true"), want: final},
	{method: "POST", peer: answers(429, "X-Should-Retry: false"), want: final},
	{method: "POST", peer: answers(503, "Rebound-Refused: true"), want: retried},

	{peer: answers(429, "X-RateLimit-Remaining: 3\nX-RateLimit-Reset: 6"), want: retried},
	{peer: answers(429, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 6"), want: after(6 * time.Second)},
	{peer: answers(429, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 6\nRetry-After: 2"), want: after(2 * time.Second)},
	{peer: answers(429, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 61"), want: final},
	{peer: answers(429, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: "+strings.Repeat("9", 400)), want: final},
	{peer: answers(429, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: tomorrow"), want: retried},
	{peer: answers(503, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 6"), want: retried},
	{peer: answers(403, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 6"), want: after(6 * time.Second)},
	{peer: answers(403, "X-RateLimit-Remaining: 0"), want: retried},
	{peer: answers(403, "X-RateLimit-Remaining: 4999\nX-RateLimit-Reset: 6"), want: final},
	{peer: answers(429, noon+"X-Rate-Limit-Remaining: 0\nX-Rate-Limit-Reset: 1772366430"), want: after(30 * time.Second)},
	{peer: answers(429, noon+"RateLimit-Remaining: 0\nRateLimit-Reset: 1772366430000"), want: after(30 * time.Second)},
	{peer: answers(429, noon+"RateLimit-Remaining: 0\nRateLimit-Reset: 1772366300"), want: retried},
	{peer: answers(429, noon+"RateLimit-Remaining: 0\nRateLimit-Reset: Sun, 01 Mar 2026 12:00:09 GMT"), want: after(9 * time.Second)},
	{peer: answers(429, noon+"anthropic-ratelimit-tokens-remaining: 0\nanthropic-ratelimit-tokens-reset: 2026-03-01T12:00:05Z"), want: after(5 * time.Second)},
	{peer: answers(429, "x-ratelimit-remaining-requests: 9\nx-ratelimit-reset-requests: 6m0s\nx-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 1.5s"), want: after(1500 * time.Millisecond)},
	{peer: answers(429, "x-ratelimit-remaining-requests: 0\nx-ratelimit-reset-requests: 0m3s\nx-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 20ms"), want: after(3 * time.Second)},
	{peer: answers(429, "x-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 750ms"), want: after(750 * time.Millisecond)},
	{peer: answers(429, "x-ms-user-quota-remaining: 0\nx-ms-user-quota-resets-after: 00:00:43"), want: after(43 * time.Second)},
	{peer: answers(429, `RateLimit: "day";r=5;t=900, "a,r=0;t=99\"";r=0;t=9`), want: after(9 * time.Second)},
	{peer: answers(429, "RateLimit: \"a\";r=0;t=9\nRateLimit: \"b\";r=0;t=12"), want: after(12 * time.Second)},
	{peer: answers(429, "RateLimit: limit=10, remaining=0, reset=4"), want: after(4 * time.Second)},
	{method: "POST", peer: answers(429, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 6"), want: after(6 * time.Second)},
	{method: "POST", peer: answers(403, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 6"), want: final},
}

func statusRows() (rows []row) {
	for _, code := range []int{200, 201, 400, 401, 403, 404, 408, 409, 425, 429, 500, 501, 502, 503, 504, 529} {
		listed := slices.Contains([]int{408, 429, 502, 503, 504, 529}, code)
		rows = append(rows, row{peer: answers(code, ""), want: map[bool]verdict{true: retried}[listed]},
			row{method: "POST", peer: answers(code, ""), want: map[bool]verdict{true: retried}[code == 429]})
	}
	for method, want := range map[string]verdict{"HEAD": retried, "OPTIONS": retried, "QUERY": retried, "PUT": retried, "DELETE": retried, "PATCH": final} {
		rows = append(rows, row{method: method, peer: answers(503, ""), want: want})
	}
	return rows
}

var errorRows = []row{
	{peer: says(""), want: retried},
	{peer: says("HTTP/1.1 200 OK\r\nContent-"), want: retried},
	{peer: says("SSH-2.0-OpenSSH\r\n\r\n"), want: retried},
	{method: "QUERY", peer: says(""), want: retried},
	{method: "POST", peer: says(""), want: inDoubt},
	{method: "POST", peer: says("SSH-2.0-OpenSSH\r\n\r\n"), want: inDoubt},
	{peer: closedPort, want: retried},
	{method: "POST", peer: closedPort, want: retried, differs: "fetch node-fetch2 node-fetch3", otherwise: inDoubt},
	{peer: untrusted, want: final},
	{peer: closedPort.byHTTP2(), want: retried},
	{peer: untrusted.byHTTP2(), want: final},

	{peer: overHTTP2(resetFrame, internalError), want: retried},
	{peer: overHTTP2(resetFrame, enhanceYourCalm), want: retried},
	{peer: overHTTP2(resetFrame, cancelled).but(javaScript), want: retried}, // Node reports no error, and waits
	{peer: overHTTP2(resetFrame, refusedStream), want: retried},
	{peer: overHTTP2(goAwayFrame, internalError), want: retried},
	{method: "POST", peer: overHTTP2(resetFrame, internalError), want: inDoubt},
	{method: "POST", peer: overHTTP2(resetFrame, protocolError), want: inDoubt},
	{method: "POST", peer: overHTTP2(goAwayFrame, internalError), want: inDoubt},
	{method: "POST", peer: overHTTP2(resetFrame, refusedStream), want: retried, differs: javaScript, otherwise: inDoubt},

	{peer: proxySays("429 Slow Down"), want: retried},
	{peer: proxySays("502 Tunnel Connection Failed"), want: retried},
	{peer: proxySays("503 Bitte warten"), want: retried},
	{peer: proxySays("504 Gateway Time-out"), want: retried},
	{method: "POST", peer: proxySays("503 Connect failed"), want: retried, differs: "axios", otherwise: final},
	{peer: proxySays("403 Access denied"), want: final},
	{peer: proxySays("407 Proxy Authentication Required"), want: final},
}

func TestEveryClientReadsHeadersStatusesAndErrorsAlike(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo") // a date without a zone is still in GMT
	for name, prepare := range clients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			modules, run := prepare(newWorkspace(t), []string{agreementPolicy})
			rows := slices.DeleteFunc(slices.Concat(headerRows, statusRows(), errorRows), func(r row) bool {
				return slices.Contains(strings.Fields(r.peer.beyond), name)
			})
			job, requests := drivers.Job{Module: modules[0], CA: testCA()}, make([]func() int, len(rows))
			for i, r := range rows {
				var c call
				c, requests[i] = r.peer.start(t)
				c.Method = cmp.Or(r.method, "GET")
				if c.Method == "POST" || c.Method == "QUERY" {
					c.Body = "pay 10 €"
				}
				if r.want.wait > time.Millisecond {
					c.Abort = "waiting" // the hook has told the wait by then
				}
				job.Calls = append(job.Calls, c)
			}
			var results [][]drivers.Result
			if err := json.Unmarshal(run(must(json.Marshal([]drivers.Job{job}))), &results); err != nil {
				t.Fatal(err)
			}
			for i, r := range rows {
				if slices.Contains(strings.Fields(r.differs), name) {
					r.want = r.otherwise
				}
				if got := verdictOf(results[0][i], requests[i]()); got != r.want {
					t.Errorf("%s, %.90q: %v, want %v: %+v", job.Calls[i].Method, r.peer.name, got, r.want, results[0][i])
				}
			}
		})
	}
}

func verdictOf(result drivers.Result, requests int) verdict {
	var v verdict
	if len(result.Retries) > 0 {
		v = after(time.Duration(result.Retries[0].Delay * 1e6))
	} else if requests > 1 {
		v = retried // beneath the hook
	}
	v.unknown = result.Unknown
	return v
}

func (v verdict) String() string {
	return fmt.Sprintf("{retried %v after %v, unknown %v}", v.retried, v.wait, v.unknown)
}
